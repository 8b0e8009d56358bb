import jsonschema
import pytest
import yaml
from msgspec import structs

from tests.support.grading import AT_LEAST, AT_MOST, estimated, rows, scorecard, scores
from touchstone.bundle.record import RunRecord
from touchstone.cards.reader import read_card
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.schemas import json_schema
from touchstone.errors import TouchstoneError
from touchstone.grade.compute import compute_scorecard

THREE = "levels: [A, B, C]\n"


def one(*lines, top=""):
    return top + "indicators:\n  - " + "\n    ".join(lines) + "\n"


def graded(records, *lines, top=""):
    return scorecard(records, one(*lines, top=top)).indicators[0]


def refusal(records, *lines, **options):
    with pytest.raises(TouchstoneError) as error:
        graded(records, *lines, **options)
    (problem,) = error.value.problems
    return problem


@pytest.mark.parametrize(
    ("passes", "label", "sentence"),
    [
        (95, "pass", "That meets the 80% needed for a pass."),
        (60, "fail", "That misses the 80% needed for a pass."),
        (
            78,
            "indeterminate: pass or fail",
            "It is not settled whether that meets the 80% needed for a pass.",
        ),
    ],
)
def test_the_shortest_card(passes, label, sentence):
    found = graded(rows(passes, 100), "metric: correct", "at_least: 80%")
    assert (found.id, found.label, found.otherwise) == ("correct", label, "fail")
    assert f"). {sentence}" in found.reason and "for fail" not in found.reason


@pytest.mark.parametrize(
    "bars",
    [
        ["at_least: {A: 90%, B: 57.1 %}"],
        ["at_least: {A: 0.9, B: '57.1%'}", "otherwise: C"],
        ["assessment: [{level: A, at_least: 90%}, {level: B, at_least: .571}]", "otherwise: C"],
        [
            f"assessment: [{{level: A, condition: {AT_LEAST}, threshold: 90%}}, {{level: B, at_least: 57.1%}}]",
            "otherwise: C",
        ],
    ],
)
def test_every_spelling_gives_the_same_rules_and_fits_the_schema(bars):
    text = one("metric: correct", *bars, top=THREE)
    document = read_card(text, "card.yaml")
    (found,) = document.value.indicators
    assert not document.problems and found.otherwise == "C"
    assert [(r.level, r.condition, r.threshold) for r in found.assessment] == [
        ("A", AT_LEAST, 0.9),
        ("B", AT_LEAST, 0.571),
    ]
    jsonschema.validate(yaml.safe_load(text), json_schema("card"))


def test_at_most_is_on_the_interval():
    found = graded(rows(4, 100), "metric: correct", "at_most: 5%")
    assert (found.rules[0].condition, found.verdict) == (AT_MOST, "indeterminate")


def test_a_list_of_rules_has_no_otherwise_unless_it_says_so():
    found = graded(rows(10, 100), "metric: correct", "assessment: [{level: pass, at_least: 80%}]")
    assert (found.verdict, found.ungraded_cause) == ("ungraded", "no_rule_holds")


def test_a_rule_that_only_catches_the_rest_is_not_given_as_the_reason():
    rules = (
        "assessment: [{level: pass, at_least: 80%}, {level: fail, condition: greater_equal, threshold: 0}]"
    )
    found = graded(rows(10, 100), "metric: correct", rules)
    assert found.level == "fail" and "That misses the 80% needed for a pass." in found.reason
    assert "for fail" not in found.reason


@pytest.mark.parametrize(("otherwise", "label"), [("B", "indeterminate: B or none"), ("C", "C")])
def test_a_finding_that_blocks_every_rule_leaves_only_the_worst_level(otherwise, label):
    text = one("metric: correct", "at_least: 80%", f"otherwise: {otherwise}", top=THREE)
    sound = estimated(rows(10, 100))
    edited = structs.replace(sound, caveats=(Caveat("scores_edited", "Edited."),))
    labels = [compute_scorecard(each, text, RunRecord()).indicators[0].label for each in (sound, edited)]
    assert labels == [otherwise, label]


def test_ids_that_are_left_out_are_made_and_never_clash():
    metrics = [
        "correct",
        "correct",
        "{source: impact_ratio, name: Hired, keys: sex}",
        "正确",
        "x" * 40,
        "x" * 41,
    ]
    text = "indicators:\n" + "".join(f"  - {{metric: {each}, at_least: 80%}}\n" for each in metrics)
    card = read_card(text + "  - {id: correct_2, metric: m, at_most: 5%}", "card.yaml").value
    assert [each.id for each in card.indicators] == [
        *("correct", "correct_3", "impact_ratio_hired_sex", "indicator"),
        *("x" * 32, "x" * 30 + "_6", "correct_2"),
    ]


def test_a_share_of_items_may_be_a_percentage():
    text = one("metric: {source: impact_ratio, name: s, keys: k, exclude_below: 2%}", "at_least: 80%")
    assert read_card(text, "card.yaml").value.indicators[0].metric.exclude_below == 0.02


GAP = "metric: {expression: a - b, values: {a: {name: NAME}, b: {name: NAME}}}"


@pytest.mark.parametrize(
    ("lines", "line", "advice"),
    [
        (["metric: correct", "at_least: 80"], 3, "If you mean 80%, write the percent sign."),
        (["metric: correct", "at_most: 1"], 3, "If you mean 1%, write the percent sign."),
        (["metric: correct", "at_least:", "  pass: 800%"], 4, "Give a bar in that range."),
        (["metric: correct", "at_least: 80,5%"], 3, "Write it like 80%"),
        (["metric: correct", "at_least: eighty"], 3, "Write it like 80%"),
        (["metric: quality", "at_least: 80%"], 3, "in the figure's own units"),
        (["metric: {source: cost, name: usd}", "at_most: 5%"], 3, "in the figure's own units"),
        ([GAP.replace("NAME", "correct"), "at_most: 5"], 3, "If you mean 5%"),
        ([GAP.replace("NAME", "quality"), "at_least: 5%"], 3, "in the figure's own units"),
        (["metric: {source: impact_ratio, name: correct, exclude_below: 2}", "at_least: 80%"], 2, "like 2%"),
        (["metric: correct", "at_least:", "  A: 90%"], 4, "like `levels: [A, B, C]`"),
        (["metric: correct", "at_least: 80%", "otherwise: pass"], 4, "Name a worse level"),
        (["metric: correct", "at_least: 80%", "otherwise: Fail"], 4, "Did you mean 'fail'?"),
        (["metric: correct", "at_least: 80%", "at_most: 90%"], 4, "an indicator of its own"),
        (["metric: correct", "assessment:", "  - {level: pass}"], 4, "at_least: 80%"),
        (["metric: correct"], 2, "at_least: 80%"),
    ],
)
def test_a_mistake_names_its_line_and_the_cure(lines, line, advice):
    marks = scores(range(100))
    records = [row | {"score": mark["score"]} for row, mark in zip(rows(90, 100), marks, strict=True)]
    problem = refusal(records, *lines)
    assert problem.line == line and advice in problem.remedy


def test_a_score_from_0_to_1_takes_a_percentage():
    assert graded(scores([0.9, 1] * 50), "metric: quality", "at_least: 80%").level == "pass"
