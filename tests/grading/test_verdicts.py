import pytest

from tests.support.grading import (
    AT_LEAST,
    AT_MOST,
    card,
    codes,
    indicator,
    lock,
    record,
    rows,
    rules,
    scorecard,
    scores,
    verdict,
)
from touchstone.errors import TouchstoneError

QUESTION = indicator({"source": "audit", "question": "Are there logs?"}, id="logs")
AUDIT = "{audit_name: V, assessor: Internal audit, assessed_utc: today, responses: {logs: {level: A, evidence: e}}}"


def blanks(count):
    return [{"item_id": f"blank{n}", "outcome": {}} for n in range(count)]


@pytest.mark.parametrize(
    ("passes", "assessment", "label"),
    [
        (98, rules(AT_LEAST, 0.9, 0.7), "A"),
        (92, rules(AT_LEAST, 0.9, 0.7), "indeterminate: A or B"),
        (82, rules(AT_LEAST, 0.9, 0.7), "B"),
        (72, rules(AT_LEAST, 0.9, 0.7), "indeterminate: B or none"),
        (50, rules(AT_LEAST, 0.9, 0.7), "ungraded"),
        (88, rules(AT_LEAST, 0.9, 0.85, 0.5), "indeterminate: A or C"),
        (2, rules(AT_MOST, 0.1), "A"),
        (9, rules(AT_MOST, 0.1, 0.3), "indeterminate: A or B"),
        (90, rules("greater_equal", 0.9, 0), "A"),
        (90, rules("greater_than", 0.9, 0), "B"),
        (10, rules("less_equal", 0.1, 1), "A"),
        (10, rules("less_than", 0.1, 1), "B"),
        (50, rules("equal_to", 0.4, 0.5), "B"),
        (50, rules("threshold_crossed_by_interval", 0.9, 0.55), "B"),
    ],
)
def test_each_condition(passes, assessment, label):
    assert verdict(rows(passes, 100), assessment=assessment).label == label


def test_the_reason_gives_the_figure_its_range_and_the_rules():
    assert verdict(rows(95, 100), run=record(lock({"items": 100}))).reason == (
        "correct is 95.0% (95% interval 88.8% to 97.8%). That meets the 70% needed for B. It is not settled "
        "whether it meets the 90% needed for A. A fresh run with about 260 items would probably settle it; "
        "adding items to this run instead would make a pass by luck too likely."
    )


def test_a_figure_never_prints_like_the_threshold_it_misses():
    assert "89.98%" in verdict(rows(4499, 5000), assessment=rules("greater_equal", 0.9, 0)).reason


@pytest.mark.parametrize(("passes", "label"), [(95, "A"), (86, "B")])
def test_the_items_that_a_verdict_asks_for_do_settle_it(passes, label):
    total = 100 + verdict(rows(passes, 100)).more_items
    assert verdict(rows(round(total * passes / 100), total)).label == label


@pytest.mark.parametrize(
    ("records", "threshold"), [(rows(90, 100), 0.9), (rows(100, 100), 1), (rows(40, 40) + blanks(60), 0.9)]
)
def test_it_says_when_no_number_of_items_would_do(records, threshold):
    found = verdict(records, assessment=rules(AT_LEAST, threshold))
    assert (found.verdict, found.more_items) == ("indeterminate", None)
    assert "No number of items would settle it" in found.reason


@pytest.mark.parametrize(
    "condition", [AT_LEAST, "greater_equal", "equal_to", "threshold_crossed_by_interval"]
)
def test_forty_passes_of_a_hundred_items_earn_no_a(condition):
    assessment = rules(condition, 1 if condition == "equal_to" else 0.95)
    short = verdict(rows(40, 40), assessment=assessment, run=record(lock({"items": 100})))
    for found in (verdict(rows(40, 40) + blanks(60), assessment=assessment), short):
        assert (found.label, found.measured[0].missing) == ("indeterminate: A or none", 60)
        assert "60 missing values" in found.reason


def test_a_point_condition_holds_when_it_does_at_both_extremes():
    found = verdict(rows(95, 98) + blanks(2), assessment=rules("greater_equal", 0.95))
    assert found.level == "A"
    assert "95.0% to 97.0%, allowing for 2 missing values" in found.reason


def test_a_missing_score_without_a_range_could_be_anything():
    found = verdict(scores([5 + n / 9 for n in range(50)]) + blanks(1), "quality", rules("greater_equal", 1))
    assert found.verdict == "indeterminate"


@pytest.mark.parametrize("values", [[0.95], [0.95] * 5, [0.95, 0.96, 0.97, 0.96]])
def test_too_few_or_identical_scores_settle_nothing(values):
    found = verdict(scores(values), "quality")
    assert (found.label, found.low, found.high) == ("indeterminate: A or none", None, None)


def test_one_failed_row_does_not_raise_the_lower_bound():
    flawless = [row for replicate in range(10) for row in rows(20, 20, replicate=replicate)]
    flawed = [flawless[0] | {"outcome": {"correct": False}}, *flawless[1:]]
    assert verdict(flawed).low <= verdict(flawless).low < 0.9


def test_five_on_a_rate_is_refused():
    with pytest.raises(TouchstoneError) as error:
        verdict(rows(1, 100), assessment=rules("less_equal", 5))
    assert codes(error) == ["threshold_out_of_range"]


def test_a_card_without_pack_id_reads_the_only_pack_and_never_pools_two():
    assert verdict(rows(99, 100, pack_id="qa")).measured[0].pack_id == "qa"
    with pytest.raises(TouchstoneError, match="pack_id"):
        verdict(rows(99, 100, pack_id="qa") + rows(1, 100, pack_id="other"))


def test_a_pack_with_an_unfinished_unit_is_ungraded_and_its_gate_inconclusive():
    run = record(lock({"seeds": [1, 2]}, {"id": "other"}), failed=["qa-1"])
    text = card(*(indicator({"name": "correct", "pack_id": pack}, id=pack) for pack in ("qa", "other")))
    found = scorecard(rows(99, 99) + rows(99, 99, pack_id="other"), text, run, require="C")
    assert [each.label for each in found.indicators] == ["ungraded", "A"]
    assert found.gate.result == "inconclusive"


@pytest.mark.parametrize(
    ("passes", "ceiling", "label"),
    [
        (98, "B", "B"),
        (92, "B", "B"),
        (92, "C", "C"),
        (82, "A", "B"),
        (72, "C", "indeterminate: C or none"),
        (50, "C", "ungraded"),
    ],
)
def test_a_ceiling_lowers_a_grade_and_never_grants_one(passes, ceiling, label):
    (found,) = scorecard(
        rows(passes, 100), card(tier_ceilings={"black_box": ceiling}), record(lock())
    ).indicators
    assert found.label == label


def test_a_capped_grade_says_what_it_would_have_been():
    (found,) = scorecard(rows(98, 100), card(tier_ceilings={"black_box": "B"}), record(lock())).indicators
    assert (found.uncapped_level, found.ceiling, found.ceiling_reason) == ("A", "B", "access_tier")


def test_an_indicators_own_ceiling_wins_and_null_leaves_its_metric_unread():
    own = indicator(tier_ceilings={"black_box": "A"})
    unread = indicator("absent", id="unread", tier_ceilings={"black_box": None})
    found = scorecard(
        rows(98, 100), card(own, unread, tier_ceilings={"black_box": "C"}), record(lock()), require="C"
    )
    assert [each.label for each in found.indicators] == ["A", "ungraded"]
    assert found.gate.result == "inconclusive"


def test_with_no_known_tier_the_lowest_ceiling_applies():
    found = scorecard(rows(98, 100), card(tier_ceilings={"white_box": "A", "none": "C", "black_box": "B"}))
    assert found.indicators[0].level == "C"
    assert "tier_unknown" in [caveat.code for caveat in found.caveats]


@pytest.mark.parametrize(
    ("condition", "fields", "label", "reason"),
    [
        ("greater_equal", {}, "B", "summary_only"),
        ("greater_equal", {"summary_only_ceiling": "C"}, "C", "summary_only"),
        ("greater_equal", {"tier_ceilings": {"black_box": "B"}}, "B", "access_tier"),
        (AT_LEAST, {}, "indeterminate: B or none", "summary_only"),
    ],
)
def test_a_summary_is_always_capped(condition, fields, label, reason):
    run = record(lock({"emits_items": False}), summaries={"qa-0": {"uptime": 0.99}})
    (found,) = scorecard([], card(indicator("uptime", rules(condition, 0.9)), **fields), run).indicators
    assert (found.label, found.ceiling_reason) == (label, reason)


def test_an_audit_response_is_capped_and_an_unanswered_question_is_ungraded():
    text = card(QUESTION, QUESTION | {"id": "open"}, tier_ceilings={"black_box": "B"})
    found = scorecard(rows(1, 1), text, record(lock()), audit=AUDIT)
    assert [each.label for each in found.indicators] == ["B", "ungraded"]
    assert (found.audit_assessor, found.indicators[0].audit.evidence) == ("Internal audit", "e")


@pytest.mark.parametrize(
    ("passes", "level", "result"),
    [
        (98, "A", "met"),
        (92, "A", "inconclusive"),
        (92, "B", "met"),
        (82, "A", "not_met"),
        (72, "A", "not_met"),
        (72, "C", "inconclusive"),
        (50, "C", "not_met"),
    ],
)
def test_the_gate(passes, level, result):
    assert scorecard(rows(passes, 100), card(), require=level).gate.result == result


def test_a_failure_outweighs_an_open_question_at_the_gate():
    assert scorecard(rows(50, 100), card(QUESTION, indicator()), require="B").gate.result == "not_met"


@pytest.mark.parametrize(
    ("frozen", "labels"),
    [
        ("# a comment\n" + card(), []),
        (card(indicator(assessment=rules(AT_LEAST, 0.99))), ["card_replaced_after_run"]),
        (None, ["card_chosen_after_run"]),
    ],
)
def test_a_card_other_than_the_frozen_one_is_labelled(frozen, labels):
    found = scorecard(rows(98, 100), card(), record(lock(score_card=frozen)))
    assert found.score_card_frozen == (not labels)
    assert [caveat.code for caveat in found.caveats if caveat.code.startswith("card_")] == labels


def test_an_open_rule_is_not_explained_by_meeting_the_worst_level():
    assessment = [*rules(AT_LEAST, 0.9), {"level": "C", "condition": "less_than", "threshold": 0.9}]
    found = verdict(rows(88, 100), assessment=assessment)
    assert found.between == ("A", "C") and "for C" not in found.reason
    assert "not settled whether that meets the 90% needed for A" in found.reason
