import subprocess
import sys

import pytest

from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, rules
from touchstone.cards.reader import read_audit, read_card
from touchstone.errors import TouchstoneError


def problems(text):
    try:
        return read_card(text, "card.yaml").problems
    except TouchstoneError as error:
        return list(error.problems)


def expression(text, names="a"):
    return {"expression": text, "values": {name: {"name": "correct"} for name in names}}


def test_every_mistake_is_reported_at_once_with_its_line():
    text = """\
score_card_name: Many mistakes
levels: [A, B, A]
tier_ceilings: {black_box: b}
indicators:
  - id: one
    metric: {name: correct, sorce: estimate}
    assessment:
      - {level: B, condition: greater_equal, threshold: 0.7}
      - {level: A, condition: greater_equal, threshold: 0.9}
  - id: one
    metric: {source: calibration, name: correct}
    assessment:
      - {level: A, condition: less_equal, threshold: 5}
"""
    found = problems(text)
    assert [(each.line, each.code) for each in found] == [
        (2, "score_card_error"),
        (3, "score_card_error"),
        (6, "key_unknown"),
        (9, "rules_out_of_order"),
        (10, "score_card_error"),
        (13, "threshold_out_of_range"),
    ]
    assert found[1].remedy == "Did you mean 'B'?"
    assert found[-1].remedy == "If you mean 5%, write the percent sign."


@pytest.mark.parametrize(
    ("metric", "assessment", "code"),
    [
        ("correct", rules(AT_LEAST, 0.7, 0.9), "rules_out_of_order"),
        ("harm", rules(AT_MOST, 0.1, 0.01), "rules_out_of_order"),
        ("correct", rules(AT_LEAST, float("nan")), "value_invalid"),
        ({"source": "estimate"}, None, "key_missing"),
        ({"name": "c", "source": "pass_at_k"}, None, "key_missing"),
        ({"name": "c", "keys": ["language"]}, None, "score_card_error"),
        ({"name": "c", "source": "calibration", "stratum": {"language": "yo"}}, None, "score_card_error"),
        ({"name": "c", "source": "paired_difference", "bundle": "prior"}, None, "score_card_error"),
        ({"name": "c", "source": "worst_stratum", "higher_is_better": False}, None, "direction_unknown"),
        (
            {"name": "c", "source": "replicate_variance"},
            rules(AT_MOST, 0.1),
            "interval_condition_without_interval",
        ),
        (
            {"name": "c", "source": "cost", "statistic": "total"},
            rules(AT_MOST, 9),
            "interval_condition_without_interval",
        ),
        ({"source": "audit"}, None, "score_card_error"),
        ({"source": "audit", "question": "Logs?"}, rules(AT_LEAST, 0.9), "score_card_error"),
        (expression("a + b"), None, "expression_name_undeclared"),
        (expression("a", "ab"), None, "expression_value_unused"),
        (expression("a") | {"pack_id": "qa"}, None, "score_card_error"),
        ({"expression": "a", "values": {"a": {"source": "audit"}}}, None, "score_card_error"),
    ],
)
def test_a_mistake_is_refused(metric, assessment, code):
    assert [each.code for each in problems(card(indicator(metric, assessment)))] == [code]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "a.real",
            "a[0]",
            "len(a)",
            "a ** 2",
            "a % 2",
            "'a'",
            "True + a",
            "[a]",
            "(b := a)",
            "a in a",
            "a +",
        ),
        *(
            "abs(a, a)",
            "max(*a)",
            "round(a, ndigits=1)",
            "a * 1e999",
            "a\0",
            "",
            "a, a",
            "a) + (a",
            "lambda: a",
        ),
        pytest.param("-" * 200 + "a", id="deep"),
        pytest.param("(" * 4000 + "a" + ")" * 4000, id="bracketed"),
        pytest.param("a" + "+a" * 4000, id="chained"),
        pytest.param("a" + " " * 20_000, id="long"),
    ],
)
def test_an_expression_outside_the_language_is_refused(text):
    (problem,) = problems(card(indicator(expression(text))))
    assert problem.message.startswith("The expression ")


def test_an_expression_may_run_over_lines_and_hold_a_comment():
    assert problems(card(indicator(expression("  a +\n  1  # why\n")))) == []


def test_audit_responses_must_answer_the_cards_questions_in_its_levels():
    text = card(indicator(), indicator({"source": "audit", "question": "Logs?"}, id="logs"))
    audit = """\
audit_name: Visit
assessor: Internal audit
assessed_utc: 2026-01-01
responses:
  it: {level: A, evidence: seen}
  log: {level: A, evidence: seen}
  logs: {level: Z, evidence: seen}
"""
    found = read_audit(audit, "audit.yaml", read_card(text, "card.yaml").value).problems
    assert [(each.line, each.code) for each in found] == [
        (5, "audit_indicator_computed"),
        (6, "audit_indicator_undeclared"),
        (7, "score_card_error"),
    ]


def test_checking_and_applying_a_card_load_no_numerical_library():
    code = "import sys, touchstone.cards.scope, touchstone.api.grade; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "polars", "scipy"} & set(loaded.split())
