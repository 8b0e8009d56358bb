import random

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

WORST = {"source": "worst_stratum", "name": "correct", "keys": ["language"]}
GAP = WORST | {"source": "largest_gap"}


@pytest.mark.parametrize("condition", [AT_LEAST, "greater_equal"])
def test_a_thin_cell_stays_in_the_bound_and_min_n_only_picks_the_name(condition):
    found = verdict(rows(100, 100, "en") + rows(0, 29, "yo"), WORST, rules(condition, 0.9))
    assert (found.label, found.value, found.measured[0].stratum) == ("ungraded", 0, {"language": "en"})
    assert "language=yo with 29 items" in found.reason


def test_the_least_certain_cell_sets_the_bound_though_its_rate_is_higher():
    found = verdict(rows(1860, 2000, "en") + rows(28, 30, "yo"), WORST)
    assert (found.label, found.low) == ("indeterminate: A or B", pytest.approx(0.7868, abs=1e-4))
    assert "more items for language=yo" in found.reason


@pytest.mark.parametrize(
    ("metric", "assessment"),
    [(WORST, rules(AT_LEAST, 0.9)), (WORST, rules("greater_equal", 0.9)), (GAP, rules("less_equal", 0.1))],
)
def test_a_declared_language_without_rows_earns_no_a(metric, assessment):
    run = record(lock({"strata": {"language": ["en", "ha", "yo"]}}))
    found = verdict(rows(500, 500, "en") + rows(500, 500, "ha"), metric, assessment, run)
    assert found.label == "indeterminate: A or none"
    assert "needs items for language=yo" in found.reason


@pytest.mark.parametrize("condition", [AT_MOST, "less_than"])
def test_the_worst_of_a_harm_is_its_highest_cell(condition):
    records = rows(0, 200, "en", name="harm") + rows(80, 200, "yo", name="harm")
    found = verdict(records, WORST | {"name": "harm"}, rules(condition, 0.05))
    assert (found.label, found.value, found.measured[0].stratum) == ("ungraded", 0.4, {"language": "yo"})


def test_a_worst_stratum_without_keys_takes_the_only_grouping():
    metric, records = {"source": "worst_stratum", "name": "correct"}, rows(99, 99, "en") + rows(40, 80, "yo")
    assert verdict(records, metric, by=["language"]).value == 0.5
    with pytest.raises(TouchstoneError, match="keys"):
        verdict(records, metric)


def test_the_worst_stratum_of_a_score():
    records = scores([4 + n % 3 / 2 for n in range(60)], "en") + scores(
        [2 + n % 3 / 2 for n in range(60)], "yo"
    )
    found = verdict(records, WORST | {"name": "quality"}, rules(AT_LEAST, 4, 2))
    assert (found.level, found.value, found.measured[0].stratum) == (
        "B",
        pytest.approx(2.5),
        {"language": "yo"},
    )


def test_the_largest_gap_has_newcombes_upper_limit():
    found = verdict(rows(56, 70, "en") + rows(48, 80, "yo"), GAP, rules(AT_MOST, 0.01, 0.35))
    assert (found.level, found.value, found.high) == (
        "B",
        pytest.approx(0.2),
        pytest.approx(0.3339, abs=1e-4),
    )
    assert "language=yo at 60.0% against language=en at 80.0%" in found.reason


@pytest.mark.parametrize(("typed", "value"), [("(unset)", 0.25), (None, 0.25), ("Yoru\u0300ba\u0301 ", 0.5)])
def test_a_cell_is_found_as_people_write_it(typed, value):
    found = verdict(
        rows(10, 40) + rows(20, 40, "Yorùbá"), {"name": "correct", "stratum": {"language": typed}}
    )
    assert found.value == value


def test_a_value_that_is_spelt_unset_is_never_taken_for_the_unset_cell():
    records = rows(10, 40) + rows(40, 40, "(unset)")
    with pytest.raises(TouchstoneError) as error:
        verdict(records, {"name": "correct", "stratum": {"language": "(unset)"}})
    assert codes(error) == ["stratum_ambiguous"]
    assert verdict(records, {"name": "correct", "stratum": {"language": '"(unset)"'}}).value == 1


def test_all_that_the_run_lacks_is_reported_at_once():
    text = card(
        indicator("corect"), indicator(WORST, id="w"), indicator({"name": "ms", "source": "cost"}, id="c")
    )
    with pytest.raises(TouchstoneError) as error:
        scorecard(rows(9, 9, "en"), text, also_by=())
    assert codes(error) == ["metric_not_found", "grouping_not_estimated", "metric_not_found"]
    assert error.value.problems[0].remedy == "Did you mean 'correct'?"
    assert "touchstone estimate DIR --also-by language" in error.value.problems[1].remedy


def confident(count, seed, shift=0.0):
    draw = random.Random(seed)
    levels = [draw.random() for _ in range(count)]
    return [
        {"item_id": f"q{n}", "confidence": level, "outcome": {"correct": draw.random() < level - shift}}
        for n, level in enumerate(levels)
    ]


@pytest.mark.parametrize("condition", ["less_equal", AT_MOST])
def test_calibration_is_not_failed_on_noise(condition):
    def label(records):
        metric = {"source": "calibration", "name": "correct"}
        return verdict(records, metric, rules(condition, 0.05), calibrate=["correct"]).label

    assert {label(confident(100, seed)) for seed in range(8)} <= {"A", "indeterminate: A or none"}
    assert label(confident(1000, 0, shift=0.3)) == "ungraded"
    assert label(confident(8000, 0)) == "A"


def test_figures_of_replicates():
    records = rows(80, 100, replicate=0) + rows(60, 100, replicate=1)
    metrics = [
        {"source": "replicate_variance"},
        {"source": "pass_at_k", "k": 2},
        {"source": "pass_all_k", "k": 2},
    ]
    text = card(
        *(indicator(m | {"name": "correct"}, rules("less_equal", 1), id=m["source"]) for m in metrics)
    )
    assert [each.value for each in scorecard(records, text).indicators] == pytest.approx([0.2, 0.8, 0.6])


@pytest.mark.parametrize(("statistic", "value"), [(None, 850.5), ("total", 85050), ("max", 900)])
def test_a_cost(statistic, value):
    records = [row | {"cost": {"ms": 801 + n}} for n, row in enumerate(rows(100, 100))]
    found = verdict(
        records, {"source": "cost", "name": "ms", "statistic": statistic}, rules("less_equal", 899, 1e6)
    )
    assert (found.value, found.is_rate) == (pytest.approx(value), False)
    assert found.level == ("B" if statistic else "A")


def test_a_lenient_judge_earns_no_a_once_it_is_corrected():
    truth = [n < 980 and n % 50 != 0 for n in range(0, 1000, 10)]
    gold = "item_id,correct\n" + "".join(f"q{n * 10},{label}\n" for n, label in enumerate(truth))
    text = card(indicator(), indicator({"source": "judge_corrected", "name": "correct"}, id="true"))
    judged, corrected = scorecard(rows(980, 1000), text, gold=gold).indicators
    assert (judged.label, judged.value) == (corrected.label, corrected.value)
    assert corrected.value == pytest.approx(0.78, abs=0.02)
    assert corrected.label == "indeterminate: B or none"
    assert "trusted labels would probably settle it" in corrected.reason


def test_the_items_asked_for_cover_every_cell_that_is_open():
    def languages(size):
        return [row for name in ("en", "ha", "yo") for row in rows(size * 95 // 100, size, name)]

    found = verdict(languages(100), WORST)
    assert "over 3 cells" in found.reason
    assert found.more_items > 3 * verdict(rows(95, 100)).more_items
    assert verdict(languages(100 + found.more_items // 3), WORST).level == "A"
