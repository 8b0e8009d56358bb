import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from tests.support.stats import cells_of, limits, row_clusters
from touchstone.estimators.bootstrap import bca
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.intervals import Reason
from touchstone.estimators.means import ABC, BCA, analytic_limits, expanded_z, means

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32)

R_BOOT = np.array([10, 12, 12.5, 12.5, 13.9, 15, 21, 22, 23, 34, 50, 81, 89, 121, 134, 213])
AIRCONDIT = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
Z = np.array([1.959964])


def test_plain_bca_matches_r_boot():
    found = means(to_clusters(R_BOOT))
    offsets = bca((R_BOOT - R_BOOT.mean())[None], None, found.acceleration, Z, 1_000_000, 0)
    assert R_BOOT.mean() + np.ravel(offsets) == approx([32.31, 91.43], rel=0.005)


def test_the_analytic_upper_limit_is_close_to_r_boot():
    found = means(to_clusters(R_BOOT))
    assert found.point + analytic_limits(found.error, found.acceleration, Z)[1] == approx(91.53, abs=0.005)


def test_acceleration_of_davison_and_hinkleys_example():
    assert means(to_clusters(AIRCONDIT)).acceleration[0] == approx(0.0938, abs=5e-5)


@pytest.mark.parametrize("tail", [0.025, 1e-9])
def test_expanded_z_matches_scipy(tail):
    n = np.array([2, 3, 7.5, 30, 1e4, 5e6])
    assert expanded_z(n, tail) == approx(stats.t.isf(tail, n - 1) * np.sqrt(n / (n - 1)), rel=1e-7)


@pytest.mark.parametrize("n", [40, 400])
def test_the_long_side_matches_scipys_bca_and_the_short_side_the_t_interval(n):
    scores = np.random.default_rng(n).exponential(size=n)
    level = 2 * stats.norm.cdf(expanded_z(np.array([n]), 0.025)[0]) - 1
    expected = stats.bootstrap([scores], np.mean, confidence_level=level, n_resamples=20_000, random_state=1)
    found = means(to_clusters(scores), resamples=20_000 if n < 200 else None)[0]
    assert found.high == approx(expected.confidence_interval.high, abs=0.1 * stats.sem(scores))
    assert found.low == approx(stats.ttest_1samp(scores, 0).confidence_interval().low)


@given(seeds, st.integers(2, 60))
def test_never_inside_the_t_interval(seed, n):
    scores = np.random.default_rng(seed).standard_t(2, n)
    found, t = means(to_clusters(scores), seed=seed)[0], stats.ttest_1samp(scores, 0).confidence_interval()
    assert found.low <= t.low + 1e-7 and found.high >= t.high - 1e-7


@given(seeds, st.sampled_from([None, 500]), st.booleans())
def test_order_labels_and_copies_change_nothing(seed, resamples, clustered):
    rng = np.random.default_rng(seed)
    scores, cell, cluster = rng.integers(0, 8, 90) / 10, np.arange(90) % 3, rng.integers(0, 20, 90)
    before = means(
        to_clusters(scores, cell=cell, cluster=cluster if clustered else None), resamples=resamples
    )
    order = rng.permutation(np.tile(np.arange(90), 3))
    renamed = rng.permutation(20)[cluster][order] if clustered else None
    copied = row_clusters(
        scores[order], cell=2 - cell[order], item=rng.permutation(90)[order], cluster=renamed
    )
    assert limits(means(copied, resamples=resamples))[:, ::-1] == approx(limits(before), rel=1e-10)


def test_the_draws_are_pinned():
    """Sealed bundles are recomputed, so these digits may change only with the method's version."""
    assert means(to_clusters(AIRCONDIT), seed=7)[0][1:3] == approx(
        (21.525611802134634, 262.97440970412606), rel=1e-10
    )


@pytest.mark.parametrize("scale", [1e-200, 1e-5, 1e200, -1e300])
@pytest.mark.parametrize("n", [30, 300])
def test_scale_does_not_matter(scale, n):
    scores = np.random.default_rng(2).lognormal(size=n) * np.sign(scale)
    assert limits(means(to_clusters(scores * abs(scale)))) / abs(scale) == approx(
        limits(means(to_clusters(scores)))
    )


def test_a_large_offset_loses_nothing():
    scores = np.random.default_rng(3).integers(0, 50, 300)
    assert limits(means(to_clusters(scores + 1e10))) - 1e10 == approx(
        limits(means(to_clusters(scores))), abs=1e-5
    )


def test_replicates_near_the_largest_float_do_not_overflow():
    assert means(to_clusters([1.5e308] * 4, cluster=[0, 0, 1, 1])).point[0] == 1.5e308


def test_too_little_data_gives_a_reason_and_never_zero_width():
    found = means(cells_of([], [0.95], [0.95] * 5, [0.3, 0.1 + 0.2] * 10, [0.0] * 9, range(7), range(8)))
    assert list(found.reason) == [
        Reason.NO_ITEMS,
        Reason.ONE_CLUSTER,
        *[Reason.CONSTANT] * 3,
        Reason.FEW_CLUSTERS,
        None,
    ]
    assert list(np.isnan(found.low)) == list(np.isnan(found.high)) == [True] * 5 + [False] * 2
    assert list(found.unreliable) == [False] * 5 + [True, False]
    assert found.point[1] == found.point[2] == 0.95


def test_one_cluster_is_one_unit():
    assert means(to_clusters(range(50), cluster=[4] * 50))[0].reason is Reason.ONE_CLUSTER


def test_equal_clusters_give_the_interval_of_their_means():
    scores = np.random.default_rng(4).exponential(size=(30, 5))
    clustered = to_clusters(scores.ravel(), cluster=np.arange(150) // 5)
    assert means(clustered).method[0] is ABC
    assert limits(means(clustered, resamples=999)) == approx(
        limits(means(to_clusters(scores.mean(1)), resamples=999))
    )


def test_the_switch_to_the_analytic_form():
    rng = np.random.default_rng(5)
    outlier = [np.append(rng.random(n), 1e4) for n in (500, 5000)]
    clusters = cells_of(rng.random(199), rng.random(200), *outlier)
    found = means(clusters)
    assert list(found.method) == [BCA, ABC, BCA, ABC]
    assert list(found.flags["dominated"]) == [False, False, True, True]
    assert set(means(clusters, resamples=1000).method) == {BCA}


def test_a_cell_gets_the_same_draws_beside_others():
    samples = [np.random.default_rng(n).lognormal(size=20 + n % 2) for n in range(6)]
    alone = np.hstack([limits(means(to_clusters(each))) for each in samples])
    assert limits(means(cells_of(*samples))) == approx(alone, rel=1e-12)


def test_ten_thousand_small_cells_take_the_analytic_form():
    found = means(to_clusters(np.random.default_rng(6).normal(size=120_000), cell=np.arange(120_000) // 12))
    assert set(found.method) == {ABC}
    assert ((found.low < 0) & (found.high > 0)).mean() == approx(0.955, abs=0.01)
