import pytest

from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, lock, rules
from touchstone.cards import references
from touchstone.cards.reader import read_card
from touchstone.cards.scope import check_against_lock, groupings

PACK = {
    "calibrates": "correct",
    "strata": {"language": ["en", "Yorùbá"], "topic": None},
    "metrics": {"quality": {"range": [1, 5]}, "harm": {"higher_is_better": False}},
}
WORST = {"source": "worst_stratum", "name": "correct"}


def found(text, locked=None):
    document = read_card(text, "card.yaml")
    assert document.problems == []
    return [(each.severity, each.code) for each in check_against_lock(document, locked or lock(PACK))]


@pytest.mark.parametrize(
    "metric",
    [
        {"name": "correct"},
        {"name": "undeclared", "pack_id": "qa"},
        {"name": "correct", "stratum": {"language": "Yoru\u0300ba\u0301 ", "topic": "anything"}},
        {"name": "correct", "stratum": {"language": "(unset)"}},
        {"name": "correct", "pack_id": "older_name", "bundle": "prior"},
        WORST | {"keys": ["language"]},
    ],
)
def test_what_the_lock_can_give_passes(metric):
    assert found(card(indicator(metric))) == []


@pytest.mark.parametrize(
    ("metric", "assessment", "code"),
    [
        ({"name": "correct", "pack_id": "aq"}, None, "metric_not_found"),
        ({"name": "correct", "stratum": {"langauge": "en"}}, None, "stratum_undeclared"),
        ({"name": "correct", "stratum": {"language": "ha"}}, None, "stratum_undeclared"),
        (WORST | {"keys": ["age"]}, None, "stratum_undeclared"),
        (WORST, None, "metric_not_found"),
        (WORST | {"name": "harm", "keys": ["language"]}, None, "direction_unknown"),
        ("correct", rules(AT_LEAST, 90), "threshold_out_of_range"),
        ("quality", rules(AT_LEAST, 0.9), "threshold_out_of_range"),
        (
            {"name": "quality", "source": "largest_gap", "keys": ["topic"]},
            rules(AT_MOST, 4.5),
            "threshold_out_of_range",
        ),
        ({"name": "other", "source": "calibration"}, rules(AT_MOST, 0.1), "metric_not_found"),
    ],
)
def test_what_it_cannot_is_refused(metric, assessment, code):
    assert found(card(indicator(metric, assessment))) == [("error", code)]


def test_a_tier_without_a_ceiling_is_reported_once():
    text = card(indicator(), indicator(id="other"), tier_ceilings={"white_box": "A"})
    assert found(text) == [("error", "tier_without_ceiling")]


def test_packs_are_never_pooled():
    assert found(card(), lock(PACK, {"id": "other"})) == [("error", "metric_not_found")]


def test_likely_mistakes_are_warnings():
    assert found(card(indicator("qualty"))) == [("warning", "metric_undeclared")]
    assert found(card(indicator({"name": "c", "source": "pass_at_k", "k": 3}))) == [
        ("warning", "too_few_replicates")
    ]
    assert found(card(), lock({"emits_items": False})) == [("warning", "interval_condition_without_interval")]


def test_a_worst_stratum_takes_the_plans_only_key():
    assert found(card(indicator(WORST)), lock(PACK, analysis={"by": ["language"]})) == []


def test_groupings_are_the_distinct_sets_of_keys():
    crossed = {"expression": "a", "values": {"a": {"name": "c", "stratum": {"topic": "x", "language": "en"}}}}
    text = card(
        indicator(), indicator(WORST | {"keys": ["language", "topic"]}, id="w"), indicator(crossed, id="x")
    )
    assert groupings(read_card(text, "card.yaml").value) == (("language", "topic"),)


@pytest.mark.parametrize(
    ("expression", "condition", "expected"),
    [
        ("overall - worst", "less_equal", True),
        ("worst - overall", "less_equal", False),
        ("worst / overall", "greater_equal", True),
        ("(1 - worst) * 100 + 0 * overall", "greater_equal", False),
        ("-2 * worst + overall", "greater_equal", False),
        ("0 if worst > overall else 1", "greater_equal", False),
        ("abs(worst - overall)", "less_equal", None),
    ],
)
def test_the_worst_end_follows_from_how_the_expression_uses_it(expression, condition, expected):
    metric = {"expression": expression, "values": {"worst": WORST, "overall": {"name": "correct"}}}
    use = next(references.uses(read_card(card(indicator(metric, rules(condition, 0.5))), "card.yaml").value))
    if expected is None:
        with pytest.raises(references.CardMistake, match="direction_unknown"):
            references.higher_is_better(use, None)
    else:
        assert references.higher_is_better(use, None) is expected


def test_an_indicator_that_the_tier_leaves_out_asks_nothing_of_the_run():
    text = card(indicator(WORST | {"keys": ["layer"]}, tier_ceilings={"black_box": None}))
    assert found(text) == []
    assert groupings(read_card(text, "card.yaml").value, "black_box") == ()


@pytest.mark.parametrize(
    ("tier", "own", "of_card", "refused"),
    [
        ("blackbox", {"black_box": "C"}, {}, True),
        ("api_only", {"black_box": "C"}, {}, False),
        ("level_2", {"level_1": "C"}, {}, False),
        ("black_box", {"Black-Box": "C"}, {"black_box": "A"}, True),
        ("gray_box", {"grey_box": "C"}, {}, True),
        ("white_box", {"black_box": "C"}, {}, False),
        ("level_2", {"level_1": "C"}, {"level_1": "A", "level_2": "A"}, False),
    ],
)
def test_a_tier_that_is_misspelt_escapes_no_ceiling(tier, own, of_card, refused):
    document = read_card(card(indicator(tier_ceilings=own), tier_ceilings=of_card), "card.yaml")
    problems = check_against_lock(document, lock(access_tier=tier))
    assert [problem.code for problem in problems] == ["tier_without_ceiling"] * refused
