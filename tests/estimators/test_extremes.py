import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from tests.support.stats import cells_of, rate_of
from touchstone.estimators.clusters import padded, to_clusters
from touchstone.estimators.extremes import extreme, extreme_ends
from touchstone.estimators.intervals import Reason
from touchstone.estimators.means import means
from touchstone.estimators.rates import clopper_pearson, ranged, rates, wilson

pytestmark = pytest.mark.filterwarnings("error")
lowest, highest, largest_gap = (partial(extreme, which) for which in ("lowest", "highest", "gap"))
seeds = st.integers(0, 2**32)


def random_counts(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, rng.choice([4, 300]), rng.integers(2, 80))
    return list(zip(rng.binomial(n, rng.beta(3, 1, len(n))), n, strict=True))


@pytest.mark.parametrize(("passes", "n", "high"), [(15, 148, 0.1617), (0, 20, 0.1684), (1, 29, 0.1776)])
def test_published_clopper_pearson_limits(passes, n, high):
    assert lowest(rate_of((passes, n))).high == approx(high, abs=5e-5)


def test_the_exact_limit_matches_scipy_from_one_item_to_millions():
    rng = np.random.default_rng(0)
    for _ in range(200):
        cells, tail = rng.choice([1, 3, 40]), 0.025 / rng.choice([1, 30, 10_000])
        n = 1 + 10 ** rng.uniform(-2, rng.choice([1, 3, 7]), cells)
        rate = (rng.choice([0, 0.3, 0.9, 0.9999]) + rng.normal(size=cells) / n).clip(0, 1 - 1e-9)
        expected = stats.beta.isf(tail, rate * n + 1, n * (1 - rate))
        assert clopper_pearson(rate, n, tail)[1] == approx(expected, rel=1e-8)


@given(seeds)
def test_lowest_and_highest_mirror_each_other(seed):
    counts = random_counts(seed)
    low, high = (
        lowest(rate_of(*counts)),
        highest(rate_of(*[(n - k, n) for k, n in counts])),
    )
    assert (low.point, low.low, low.high) == approx((1 - high.point, 1 - high.high, 1 - high.low))


@given(seeds)
def test_the_gap_matches_trying_every_pair(seed):
    cells = rate_of(*random_counts(seed))
    p, k = cells.point, len(cells)
    low, high = wilson(p, cells.effective, 0.025 / (k * (k - 1)))
    pairs = [(i, j) for i in range(k) for j in range(k) if i != j]
    least = max(p[i] - p[j] - np.hypot(p[i] - low[i], high[j] - p[j]) for i, j in pairs)
    most = max(p[i] - p[j] + np.hypot(cells.high[i] - p[i], p[j] - cells.low[j]) for i, j in pairs)
    assert largest_gap(cells)[:3] == approx((np.ptp(p), max(least, 0), most))


def test_thin_and_empty_cells_stay_in_the_bound():
    assert lowest(rate_of((100, 100), (0, 29))).high < 0.2
    assert lowest(rate_of((1860, 2000), (28, 30))).low == approx(0.787, abs=5e-4)
    with_empty = rate_of((990, 1000), (980, 1000), (0, 0))
    assert lowest(with_empty)[:2] == (0.98, 0)
    assert highest(with_empty).high == 1
    assert largest_gap(with_empty).high == approx(with_empty.high[0])


def test_undefined_extremes_give_their_reason():
    assert lowest(rate_of((0, 0))).reason is Reason.NO_ITEMS
    assert largest_gap(rate_of((3, 4))).reason is Reason.ONE_CELL
    assert np.isnan(largest_gap(rate_of((3, 4), (0, 0))).point)
    for figure in (lowest, highest, largest_gap):
        for unknown in ([], [5], [5] * 20):
            found = figure(means(cells_of(range(30), range(40), unknown)))
            assert found.reason is Reason.CELL_WITHOUT_INTERVAL and np.isnan([found.low, found.high]).all()
        assert figure(means(cells_of(range(30), range(5)))).unreliable


@pytest.mark.parametrize("scale", [1, 1e-5, 1e200])
def test_symmetric_scores_get_bonferroni_t_limits(scale):
    samples = [np.linspace(0, 1, 300) + shift for shift in (0, 1, 2)]
    t = [stats.ttest_1samp(samples[0], 0).confidence_interval(level) for level in (0.95, 1 - 0.05 / 3)]
    cells = means(cells_of(*(each * scale for each in samples)))
    assert np.divide(lowest(cells)[:3], scale) == approx((0.5, t[0].low, t[1].high))
    assert np.divide(highest(cells)[:3], scale) == approx((2.5, 2 + t[1].low, 2 + t[0].high))
    assert largest_gap(cells).high / scale == approx(2 + np.sqrt(2) * (t[0].high - 0.5))


def test_a_ranged_score_at_its_ends_behaves_as_a_rate():
    scores = ranged(cells_of([5] * 30 + [1] * 10, [5] * 12 + [1] * 18), (1, 5))
    shares = rate_of((30, 40), (12, 30))
    for figure, offset in ((lowest, 1), (highest, 1), (largest_gap, 0)):
        assert figure(scores)[:3] == approx(offset + 4 * np.array(figure(shares)[:3]))


@given(seeds)
def test_gap_bounds_hold_however_the_missing_values_went(seed):
    rng = np.random.default_rng(seed)
    counts = random_counts(seed)
    missing = rng.integers(0, 6, len(counts))
    clusters = cells_of(*(np.arange(n) < k for k, n in counts))
    least, most, low, high = extreme_ends(
        "gap", *(rates(padded(clusters, missing, value)) for value in (0, 1))
    )
    whole = extreme(
        "gap", rate_of(*[(k + rng.integers(m + 1), n + m) for (k, n), m in zip(counts, missing, strict=True)])
    )
    assert least - 1e-12 <= whole.point <= most + 1e-12
    assert low - 1e-12 <= whole.low and whole.high <= high + 1e-12


def test_a_gap_over_ten_thousand_cells_needs_little_memory():
    cells = ranged(to_clusters(np.random.default_rng(1).random(50_000), cell=np.arange(50_000) // 5), (0, 1))
    tracemalloc.start()
    found = largest_gap(cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.low == 0 and peak < 80e6
