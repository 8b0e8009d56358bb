"""Data that must settle nothing, and ordinary gaps that must not stand in the way."""

import pytest

from tests.support.grading import (
    AT_LEAST,
    AT_MOST,
    card,
    indicator,
    lock,
    record,
    rows,
    rules,
    scorecard,
    scores,
    verdict,
)
from touchstone.cards.reader import read_card
from touchstone.cards.scope import check_against_lock
from touchstone.errors import TouchstoneError

RANGED = {"metrics": {"quality": {"range": [0, 1]}}}
WORST = {"source": "worst_stratum", "name": "correct", "keys": ["language"]}


@pytest.mark.parametrize("condition", [AT_LEAST, "greater_equal"])
def test_a_score_outside_its_declared_range_earns_no_grade(condition):
    found = verdict(scores([0.5, 0.6] * 20 + [99]), "quality", rules(condition, 0.4), record(lock(RANGED)))
    assert (found.label, found.ungraded_cause) == ("ungraded", "outside_range")


def test_a_score_past_its_range_by_rounding_is_in_it():
    plain, rounded = (
        verdict(scores([0.9] * 60 + [last]), "quality", run=record(lock(RANGED))) for last in (1, 1.0000001)
    )
    assert (rounded.label, rounded.low) == (plain.label, pytest.approx(plain.low))


def test_a_summary_outside_its_declared_range_earns_no_grade():
    run = record(lock(RANGED | {"emits_items": False}), summaries={"qa-0": {"quality": 55.0}})
    assert verdict([], "quality", rules("greater_equal", 0.9), run).ungraded_cause == "outside_range"


def test_an_optional_metric_is_graded_on_the_cells_where_it_applies():
    records = rows(100, 100, "en") + rows(99, 100, "yo") + rows(5, 9, "ha", name="other")
    assert verdict(records, WORST, optional=["correct"]).level is None  # the card has to agree
    found = verdict(records, WORST | {"optional": True}, optional=["correct"])
    assert found.level == "A" and "leaving out 1 cell where it does not apply" in found.reason
    assert verdict(
        records,
        WORST | {"source": "largest_gap", "optional": True},
        rules(AT_MOST, 0.1),
        optional=["correct"],
    ).level
    assert verdict(records, WORST).level is None


def test_an_optional_metric_excuses_neither_an_error_nor_a_declared_cell_without_rows():
    failed = {"item_id": "x", "stratum": {"language": "ha"}, "error": "timeout"}
    assert verdict([*rows(100, 100, "en"), failed], WORST | {"optional": True}, optional=["correct"]).low == 0
    run = record(lock({"strata": {"language": ["en", "yo"]}}))
    assert verdict(rows(100, 100, "en"), WORST | {"optional": True}, run=run, optional=["correct"]).low == 0


def test_an_error_of_unknown_stratum_says_how_to_place_it_and_then_costs_little():
    records, failed = rows(490, 500, "en") + rows(490, 500, "yo"), {"item_id": "x", "error": "timeout"}
    unplaced = verdict([*records, failed], WORST)
    assert unplaced.level is None and "It needs the language of every missing value" in unplaced.reason
    assert verdict([*records, failed | {"stratum": {"language": "yo"}}], WORST).level == "A"
    declared = record(lock({"strata": {"language": ["en", "yo"]}}))
    assert verdict([*records, failed], WORST, run=declared).level == "A"


def test_the_rows_of_a_worst_stratum_are_those_of_the_cell_that_it_names():
    (measured,) = verdict(rows(100, 100, "en") + rows(30, 40, "yo"), WORST).measured
    assert (measured.stratum, measured.n) == ({"language": "yo"}, 40)


def test_labels_that_were_not_drawn_at_random_settle_no_plain_comparison_either():
    gold = "item_id,correct\n" + "".join(f"q{n},true\n" for n in range(100))
    metric = {"source": "judge_corrected", "name": "correct"}
    found = verdict(rows(200, 400), metric, rules("greater_equal", 0.9), gold=gold)
    assert found.verdict == "indeterminate" and "It needs labels drawn at random." in found.reason


@pytest.mark.parametrize(("k", "chance"), [(1, 0.8), (4, 0.2), (5, 0)])
def test_any_small_number_of_tries_can_be_graded(k, chance):
    records = [each for n in range(5) for each in rows(20 * bool(n), 20, replicate=n)]
    assert verdict(records, {"source": "pass_all_k", "name": "correct", "k": k}).value == pytest.approx(
        chance
    )


def test_tries_that_will_not_be_estimated_are_refused_before_the_run():
    document = read_card(card(indicator({"source": "pass_at_k", "name": "correct", "k": 11})), "card.yaml")
    assert [each.code for each in check_against_lock(document, lock({"seeds": [*range(12)]}))] == [
        "metric_not_found"
    ]
    assert check_against_lock(document, lock({"seeds": [*range(11)]})) == []


@pytest.mark.parametrize("condition", [AT_LEAST, "greater_equal"])
def test_leaving_the_stratum_off_every_row_does_not_hide_the_worst_one(condition):
    records, run = rows(990, 1000, "en") + rows(0, 29, "yo"), record(lock({"strata": {"language": None}}))
    assert verdict(records, WORST, rules(condition, 0.9), run).label == "ungraded"
    found = verdict([each | {"stratum": {}} for each in records], WORST, rules(condition, 0.9), run)
    assert found.level is None and "It needs rows that state their language." in found.reason


@pytest.mark.parametrize("condition", ["greater_equal", "greater_equal_ci_lower"])
def test_failures_that_state_no_stratum_still_count_against_a_cell(condition):
    cell, assessment = {"name": "correct", "stratum": {"language": "yo"}}, rules(condition, 0.9)
    assert verdict(rows(200, 200, "yo") + rows(0, 50), cell, assessment).verdict == "indeterminate"
    assert verdict(rows(200, 200, "yo") + rows(48, 50), cell, assessment).level == "A"
    unset = cell | {"stratum": {"language": None}}
    assert verdict(rows(0, 200, "yo") + rows(50, 50), unset, assessment).level == "A"


def test_scores_without_a_range_or_a_stratum_leave_a_cell_open():
    records = scores(range(100, 150), "yo") + scores([0])
    cell = {"name": "quality", "stratum": {"language": "yo"}}
    assert verdict(records, cell, rules("greater_equal", 1)).verdict == "indeterminate"


def test_an_interval_widened_for_unstated_strata_earns_nothing_by_its_width():
    run = record(lock({"strata": {"language": None}}))
    worst = {"name": "correct", "source": "worst_stratum", "keys": ["language"], "higher_is_better": True}
    found = verdict(rows(100, 100), worst, rules("threshold_crossed_by_interval", 0.5), run, by=["language"])
    assert found.verdict == "indeterminate"


def test_a_rule_for_a_worse_level_does_not_choose_which_stratum_is_worst():
    assessment = [
        {"level": "A", "condition": "equal_to", "threshold": 1},
        {"level": "C", "condition": "less_than", "threshold": 1},
    ]
    worst = {"name": "correct", "source": "worst_stratum", "keys": ["language"]}
    with pytest.raises(TouchstoneError, match="its worst stratum is not known"):
        verdict(rows(50, 50, "en") + rows(0, 50, "yo"), worst, assessment)


@pytest.mark.parametrize("nothing", ["null", "~", ""])
def test_an_audit_response_without_evidence_earns_nothing(nothing):
    question = indicator({"source": "audit", "question": "Is it?"})
    audit = "audit_name: a\nassessor: b\nassessed_utc: c\nresponses:\n  it:\n    level: A\n    evidence: "
    with pytest.raises(TouchstoneError, match="evidence must be text"):
        scorecard(rows(1, 1), card(question), audit=audit + nothing)


@pytest.mark.parametrize(("statistic", "level"), [("mean", None), ("p50", None), ("total", "A")])
def test_failing_quickly_earns_no_grade_for_speed(statistic, level):
    slow = [{"item_id": f"slow{n}", "cost": {"ms": 900 + n}} for n in range(20)]
    failed = [{"item_id": f"failed{n}", "cost": {"ms": 3}, "error": "refused"} for n in range(80)]
    metric = {"source": "cost", "name": "ms", "statistic": statistic}
    assert verdict(slow + failed, metric, rules("less_equal", 500 if level is None else 1e5)).level == level
