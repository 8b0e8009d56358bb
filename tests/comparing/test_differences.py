import random

import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import touchstone
from tests.support.comparing import by_language, codes, directories, passes, table
from touchstone.bundle.record_reader import read_record
from touchstone.compare.compute import differences_for
from touchstone.errors import TouchstoneError


def test_paired_rates_agree_with_the_exact_mcnemar_test(compare):
    # 16 losses to 6 gains has p = 0.052, so the interval just takes in zero.
    found = compare(*table(59, 16, 6, 80))
    (each,) = found.differences
    assert (each.low, each.high) == approx((-0.1264, 0.0002), abs=5e-5)
    assert (each.base, each.candidate, each.point) == approx((75 / 161, 65 / 161, -10 / 161))
    assert (each.paired, each.items, each.finding) == (True, 161, "unsettled")
    assert found.flips[0].fell.ids == tuple(f"i{n:04}" for n in range(59, 75))
    assert found.flips[0].rose.count == 6


def test_different_items_fall_back_to_the_published_newcombe_interval(compare):
    found = compare(passes([1] * 48 + [0] * 32), passes([1] * 56 + [0] * 14, first=100))
    (each,) = found.differences
    assert (each.low, each.high) == approx((0.0524, 0.3339), abs=5e-5)
    assert not each.paired and "unpaired" in codes(found)
    assert (found.only_in_base.count, found.only_in_candidate.count) == (80, 70)


def test_scores_are_never_narrower_than_the_paired_t_interval(compare):
    rng = random.Random(0)
    before = [rng.gauss(50, 20) for _ in range(300)]
    after = [value + rng.gauss(1, 2) for value in before]
    sides = (
        [{"item_id": n, "score": {"s": value}} for n, value in enumerate(side)] for side in (before, after)
    )
    (each,) = compare(*sides).differences
    low, high = stats.ttest_rel(after, before).confidence_interval()
    assert each.low <= low and each.high >= high
    assert (each.low, each.high) == approx((low, high), abs=0.02)
    assert each.finding == "higher"


def test_replicates_are_averaged_and_add_no_items(compare):
    base, candidate = table(59, 16, 6, 80)
    copied = [row | {"replicate": n} for row in candidate for n in range(3)]
    assert compare(base, copied).differences == compare(base, candidate).differences


def test_clusters_of_either_side_count(compare):
    base, candidate = table(50, 0, 20, 10)

    def clustered(rows, size, shift=0):
        return [row | {"cluster": (n + shift) // size} for n, row in enumerate(rows)]

    def worth(*sides):
        return compare(*sides).differences[0].parameters["effective_n"]

    assert worth(base, candidate) == 80
    assert worth(base, clustered(candidate, 10)) == worth(clustered(base, 5), clustered(candidate, 10)) == 8
    assert worth(clustered(base, 10), clustered(candidate, 10, 5)) == 1


def test_row_order_changes_nothing(compare):
    rng = random.Random(1)
    sides = [
        [
            {
                "item_id": n,
                "stratum": {"k": n % 3},
                "outcome": {"o": rng.random() < 0.7},
                "score": {"s": rng.random()},
            }
            for n in range(60)
        ]
        for _ in range(2)
    ]
    first, second = compare(*sides, by=["k"]), compare(*(rng.sample(side, 60) for side in sides), by=["k"])
    assert first.flips == second.flips
    for one, other in zip(first.differences, second.differences, strict=True):
        assert (one.point, one.low, one.high) == approx((other.point, other.low, other.high), rel=1e-9)


def test_naming_a_cell_allows_for_the_number_of_cells(compare):
    sides = by_language(yo=(59, 17, 6, 80), **{f"l{n}": (20, 1, 1, 5) for n in range(9)})
    cell = compare(*sides, by=["language"]).differences[-1]
    assert (cell.stratum, cell.adjusted.cells, cell.finding) == ({"language": "yo"}, 10, "unsettled")
    assert cell.high < 0 < cell.adjusted.high


def test_an_item_on_one_side_only_is_bounded_as_missing(compare):
    base, candidate = table(60, 20, 0, 20)
    found = compare(base, candidate[:60])
    (each,) = found.differences
    assert (each.point, each.items, each.missing, found.only_in_base.count) == (0, 60, 40, 40)
    assert (each.bounds.point_low, each.bounds.point_high) == approx((-0.2, 0.2))
    assert each.bounds.low == approx(compare(base, candidate).differences[0].low)


def test_the_base_decides_an_items_cell(compare):
    base, candidate = by_language(en=(30, 0, 0, 0), yo=(0, 30, 0, 0))
    found = compare(base, [row | {"stratum": {"language": "en"}} for row in candidate], by="language")
    assert [each.point for each in found.differences] == [-0.5, 0, -1]
    assert "strata_differ" in codes(found)


def test_two_packs_of_one_run(tmp_path):
    base, candidate = table(59, 16, 6, 80)
    rows = [row | {"pack_id": pack} for pack, side in (("old", base), ("new", candidate)) for row in side]
    run, _ = directories(tmp_path, rows, [])
    assert (
        touchstone.compare(run, run, base_pack="old", candidate_pack="new").differences[0].point == -10 / 161
    )
    with pytest.raises(TouchstoneError, match="--candidate-pack"):
        touchstone.compare(run, run, base_pack="old")
    with pytest.raises(TouchstoneError, match="Did you mean 'new'"):
        touchstone.compare(run, run, base_pack="old", candidate_pack="neww")


def test_frames(compare):
    base, candidate = table(59, 16, 6, 80)
    found = touchstone.compare(pl.DataFrame(base), pd.DataFrame(candidate))
    assert found.differences == compare(base, candidate).differences


def test_a_frame_whose_only_metric_was_passed_over_says_so():
    frame = pd.DataFrame({"item_id": [1, 2], "correct": [0, 1]})
    with pytest.raises(TouchstoneError, match=r"rename it as in outcome\.correct"):
        touchstone.compare(frame, frame)


def test_a_cost_is_compared_when_it_is_named(compare):
    sides = [
        [row | {"cost": {"ms": n + slow * (n % 3)}} for n, row in enumerate(passes([1] * 30))]
        for slow in (0, 9)
    ]
    assert [each.metric for each in compare(*sides).differences] == ["correct"]
    latency = compare(*sides, lower_is_better=["ms"]).differences[1]
    assert (latency.metric, latency.point, latency.finding) == ("ms", 9, "worse")


def test_differences_for_a_score_card(tmp_path):
    base, candidate = by_language(en=(30, 0, 0, 0), yo=(59, 16, 6, 80))
    sides = ([row | {"confidence": 0.95} for row in side] for side in (base, candidate))
    wanted = [("correct", {"language": "yo"}), ("confident_and_wrong(correct)", {}), ("other", {})]
    records = map(read_record, directories(tmp_path, *sides))
    cell, wrong, absent = differences_for(*records, base_pack=None, candidate_pack=None, wanted=wanted)
    assert (cell.low, cell.high) == approx((-0.1264, 0.0002), abs=5e-5)
    assert (wrong.point, absent) == (approx(10 / 191), None)


@pytest.mark.parametrize("prefix", ["", "other"], ids=["paired", "unpaired"])
def test_items_copied_under_new_ids_are_noticed_unless_they_share_a_cluster(compare, prefix):
    def copied(clustered):
        rng = random.Random(0)
        for start in ("", prefix):
            outcomes = [rng.random() < 0.6 for _ in range(30)]
            yield [
                {
                    "item_id": f"{start}{n}-{copy}",
                    "outcome": {"correct": each},
                    "cluster": n if clustered else None,
                }
                for n, each in enumerate(outcomes)
                for copy in range(10)
            ]

    assert "independent_items_violated" in codes(compare(*copied(False)))
    assert "independent_items_violated" not in codes(compare(*copied(True)))


def test_scores_whose_differences_would_overflow_are_refused(compare):
    sides = ([{"item_id": n, "score": {"s": sign * 1e308}} for n in range(9)] for sign in (1, -1))
    with pytest.raises(TouchstoneError, match="too large to take differences"):
        compare(*sides)
