import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.support.estimating import cell, codes, estimated, extreme_of, passes, planned, row
from touchstone.bundle.record import RunRecord
from touchstone.contracts.imported import ImportedPack, ImportRecord
from touchstone.contracts.manifest import MetricDeclaration


def wilson(k, n):
    return proportion_confint(k, n, method="wilson")


@pytest.mark.parametrize(
    "lost",
    [{"outcome": {"correct": None}}, {"outcome": {"correct": float("nan")}}, {}, {"error": "timeout"}, None],
    ids=["null", "nan", "no field", "error", "absent"],
)
def test_forty_passes_of_a_hundred_items_are_not_a_hundred_per_cent(lost):
    rest = [] if lost is None else [row(at, **lost) for at in range(40, 100)]
    estimates = estimated(passes(40, 40) + rest, planned(items=100))
    found = cell(estimates)
    assert (found.point, found.n, found.missing) == (1, 40, 60)
    assert (found.bounds.point_low, found.bounds.point_high, found.bounds.high) == (0.4, 1, 1)
    assert found.bounds.low == pytest.approx(wilson(40, 100)[0])
    assert "values_missing" in codes(estimates)


def test_a_replicates_shortfall_is_missing_from_the_items_that_lack_it():
    whole = [row(at, at != 0 or each == 0, replicate=each) for at in range(20) for each in range(2)]
    found = cell(estimated([each for each in whole if each["outcome"]["correct"]]))
    assert found.missing == 1
    assert (found.bounds.point_low, found.bounds.low) == (39 / 40, pytest.approx(cell(estimated(whole)).low))


def test_replicates_that_sample_different_items_miss_nothing():
    rows = passes(5, 10) + passes(5, 10, 7, replicate=1)
    assert cell(estimated(rows)).missing == 0
    assert cell(estimated(rows[:-3], planned(2, items=10))).missing == 3
    # Of unequal size, and with no `items`, they may be one sample with holes.
    assert cell(estimated(rows[:-3])).missing == 11


def test_a_failed_replicate_is_missing():
    estimates = estimated(passes(10, 10), planned(2, failed=["qa-1"]))
    found = cell(estimates)
    assert (found.missing, found.bounds.point_low, estimates.unfinished_packs) == (10, 0.5, ("qa",))


def test_a_failed_replicate_of_a_pack_with_its_own_repeats_lacks_them_all():
    rows = [each for repeat in range(3) for each in passes(10, 10, replicate=repeat)]
    assert cell(estimated(rows, planned(2, failed=["qa-1"]))).missing == 30


def imported(**pack):
    record = ImportRecord(
        touchstone_version="0", sources=(), packs=(ImportedPack(id="qa", **pack),), items_sha256=""
    )
    return RunRecord(imported=record)


@pytest.mark.parametrize("record", [planned(shards=2, failed=["qa-0-s1"]), imported(complete=False)])
def test_an_unknown_amount_missing_could_be_anything(record):
    found = cell(estimated(passes(500, 1000), record))
    assert found.missing and (found.bounds.low, found.bounds.high) == (0, 1)


def test_an_import_says_what_was_expected():
    assert cell(estimated(passes(3, 3), imported(items=5, replicates=2))).missing == 7


def test_a_pack_with_no_rows_has_null_figures():
    record = planned(items=50, failed=["qa-0"], calibrates="correct", by=["language"])
    estimates = estimated([], record)
    assert (cell(estimates).point, cell(estimates).missing, estimates.calibration[0].ece) == (None, 50, None)


def test_a_declared_metric_that_no_row_has_is_all_missing():
    found = cell(estimated(passes(9, 9), planned(metrics={"toxic": MetricDeclaration()})), "toxic")
    assert (found.point, found.missing, found.bounds) == (None, 9, None)


def test_a_score_is_bounded_only_by_a_declared_range():
    rows = [*(row(at, quality=4 + at % 2) for at in range(8)), row(8), row(9)]
    assert cell(estimated(rows), "quality").bounds is None
    found = cell(estimated(rows, planned(metrics={"quality": MetricDeclaration(range=(1, 5))})), "quality")
    assert (found.point, found.bounds.point_low, found.bounds.point_high) == pytest.approx((4.5, 3.8, 4.6))


@pytest.mark.parametrize("declared", [True, False])
def test_optional_excuses_a_blank_but_never_an_error_or_an_absent_item(declared):
    rows = [*passes(5, 5), row(5), row(6), row(7, error="timeout")]
    record = planned(items=10, metrics={"correct": MetricDeclaration(optional=declared)})
    found = cell(estimated(rows, record, optional=[] if declared else ["correct"]))
    assert (found.missing, found.bounds.point_low) == (3, 5 / 8)


def test_a_missing_value_counts_in_its_own_cell_or_else_in_all():
    rows = [*passes(10, 10, language="en"), *passes(10, 10, 10, language="yo")]
    rows += [row(20, language="yo"), row(21, error="timeout")]
    estimates = estimated(rows, planned(items=24, by=["language"], strata={"language": ("en", "yo")}))
    assert [(each.stratum.get("language"), each.missing) for each in estimates.estimates] == [
        (None, 4),
        ("en", 3),
        ("yo", 4),
    ]
    lowest = extreme_of(estimates, "lowest", "language")
    assert (lowest.missing, lowest.bounds.low) == (4, pytest.approx(wilson(10, 14)[0]))


def test_absent_items_may_be_the_whole_of_a_cell_that_was_never_declared():
    estimates = estimated(passes(5000, 5000, language="en"), planned(items=5005, by=["language"]))
    assert cell(estimates, language=None).missing == 5
    assert extreme_of(estimates, "lowest", "language").bounds.low == 0


def test_a_blank_confidence_is_missing_from_both_figures_that_use_it():
    rows = [
        row(0, False, confidence=0.9),
        row(1, False, confidence=0.89),
        row(2, True, confidence=1),
        row(3, False),
    ]
    estimates = estimated(rows, planned(calibrates="correct"))
    wrong, (calibration,) = cell(estimates, "confident_and_wrong(correct)"), estimates.calibration
    assert (wrong.k, wrong.n, wrong.missing, wrong.bounds.point_high) == (1, 3, 1, 0.5)
    assert (calibration.n, calibration.missing, calibration.unscored) == (3, 1, 1)
    assert estimated(rows, planned(calibrates="correct"), optional=["confidence"]).calibration[0].missing == 0


def test_items_that_state_no_stratum_may_be_any_cells_failures_or_its_passes():
    rows = [*passes(100, 100, language="yo"), *passes(90, 100, 100, language="en"), *passes(990, 1000, 200)]
    assert extreme_of(estimated(rows, by=["language"]), "lowest", "language").bounds.low == 0
    estimates = estimated(rows, planned(by=["language"], strata={"language": ("en", "yo")}))
    found, lowest = cell(estimates, language="yo"), extreme_of(estimates, "lowest", "language")
    assert (cell(estimates).missing, found.missing, lowest.missing) == (0, 1000, 1000)
    assert "stratum_unstated" in codes(estimates)
    assert (found.bounds.point_low, found.bounds.low) == pytest.approx((100 / 110, wilson(100, 110)[0]))
    assert (lowest.bounds.point_low, lowest.bounds.point_high) == pytest.approx((90 / 110, 1080 / 1090))


def test_a_key_that_no_row_states_leaves_the_lowest_cell_open():
    estimates = estimated(passes(990, 1000), planned(by=["language"]))
    assert extreme_of(estimates, "lowest", "language").bounds.low == 0


def test_an_item_that_lacks_one_key_may_belong_only_where_the_other_agrees():
    rows = [row(0, True, language="en", topic="a"), row(1, True, language="yo", topic="a")]
    estimates = estimated([*rows, row(2, False, language="en")], by=["language", "topic"])
    assert [cell(estimates, language=each, topic="a").missing for each in ("en", "yo")] == [1, 0]
