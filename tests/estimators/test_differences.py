import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.proportion import confint_proportions_2indep

from tests.support.stats import cells_of, limits, rate_of
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.differences import paired_clusters, paired_rates, unpaired
from touchstone.estimators.edition_1 import bonett_price
from touchstone.estimators.intervals import Reason
from touchstone.estimators.means import means, paired_scores

pytestmark = pytest.mark.filterwarnings("error")


def table(*counts, **codes):
    """Both pass, the candidate only, the base only, neither."""
    return paired_clusters(np.repeat([1, 0, 1, 0], counts), np.repeat([1, 1, 0, 0], counts), **codes)


def test_the_published_bonett_price_example():
    assert bonett_price(table(59, 6, 16, 80))[0][:3] == approx((-10 / 161, -0.1195, -0.0032), abs=5e-5)


def test_twenty_unchanged_pairs_do_not_show_equality():
    assert paired_rates(table(15, 0, 0, 5))[0][:3] == approx((0, 0.025**0.05 - 1, 1 - 0.025**0.05))


def test_fifteen_gains_to_five_losses_is_just_a_gain():
    assert paired_rates(table(40, 15, 5, 40))[0][1:3] == approx((0.004160, 0.196723), abs=1e-6)


def test_a_cluster_of_alike_pairs_counts_once():
    clustered = table(590, 60, 160, 800, cluster=np.arange(1610) // 10)
    assert limits(paired_rates(clustered)) == approx(limits(paired_rates(table(59, 6, 16, 80))))


@pytest.mark.parametrize("n", [1, 2, 30])
def test_the_interval_holds_the_point_when_every_pair_flips(n):
    found = paired_rates(table(0, n, 0, 0))[0]
    assert -1 <= found.low < found.point == found.high == 1


@pytest.mark.parametrize(
    ("candidate", "base", "expected"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
    ],
)
def test_newcombes_unpaired_examples(candidate, base, expected):
    found = unpaired(rate_of(base), rate_of(candidate))[0][1:3]
    assert found == approx(expected, abs=5e-5)
    assert found == approx(confint_proportions_2indep(*candidate, *base, method="newcomb"))


def test_unpaired_scores_keep_the_graver_reason():
    fine, few, flat = range(20), range(5), [1] * 20
    found = unpaired(means(cells_of(fine, few, fine, flat, few)), means(cells_of(fine, fine, few, few, flat)))
    assert list(found.reason) == [None, *[Reason.FEW_CLUSTERS] * 2, *[Reason.CONSTANT] * 2]
    assert list(np.isnan(found.low)) == [False, False, False, True, True]


def test_a_constant_shift_has_no_interval_unless_a_range_is_declared():
    base = np.random.default_rng(0).uniform(0, 900, 50)
    clusters = paired_clusters(base, base + 0.1)
    assert paired_scores(clusters)[0].reason is Reason.CONSTANT
    found = paired_scores(clusters, (0, 1000))[0]
    assert found.low < -10 < 10 < found.high and found.point == approx(0.1)


def test_a_smaller_tail_widens():
    base, candidate = np.random.default_rng(1).random((2, 60))
    clusters = paired_clusters(base, candidate)
    for interval in (paired_rates, paired_scores, lambda *given, tail: paired_scores(*given, (0, 1), tail)):
        usual, strict = interval(clusters, tail=0.025)[0], interval(clusters, tail=0.0005)[0]
        assert strict.low < usual.low < usual.high < strict.high


@pytest.mark.parametrize("tail", [0.025, 0.001])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_candidates_failure_never_raises_the_paired_lower_limit(clustered, tail):
    rng, runs = np.random.default_rng(0), 300
    cluster = np.repeat(np.arange(20), np.ceil(rng.lognormal(1.5, 1, 20)).astype(int) if clustered else 1)
    gains = (rng.random((runs, 20)) < 0.1)[:, cluster] * 1.0 - (rng.random((runs, len(cluster))) < 0.02)
    worse = gains.copy()
    worse[np.arange(runs), gains.argmax(axis=1)] -= 1 if clustered else 0.2
    places = {"cell": np.repeat(np.arange(runs), len(cluster)), "cluster": np.tile(cluster, runs)}
    before, after, mirrored = (
        paired_rates(to_clusters(d.ravel(), **places), tail) for d in (gains, worse, -worse)
    )
    # Far into the tail, uneven clusters allow a slight rise.
    assert (after.low - before.low).max() <= (0.002 if clustered and tail < 0.025 else 1e-12)
    assert mirrored.high == approx(-after.low)
