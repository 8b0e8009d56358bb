import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.proportion import proportion_confint

from tests.support.stats import cells_of, limits, rate_of, row_clusters
from touchstone.estimators.clusters import Clusters, padded, to_clusters
from touchstone.estimators.intervals import Reason
from touchstone.estimators.rates import WILSON, WILSON_EFFECTIVE, ranged, rates, wilson

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(
    ("passes", "n", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)],
)
def test_newcombes_wilson_examples(passes, n, low, high):
    found = rate_of((passes, n))[0]
    assert (found.low, found.high) == approx((low, high), abs=5e-5)
    assert (found.point, found.method) == (passes / n, WILSON)


@pytest.mark.parametrize("tail", [0.025, 0.0001])
def test_wilson_matches_statsmodels(tail):
    passes, n = np.array([(k, n) for n in (1, 2, 7, 50) for k in range(n + 1)]).T
    expected = proportion_confint(passes, n, 2 * tail, "wilson")
    assert np.array(wilson(passes / n, n, tail)) == approx(np.array(expected), abs=1e-12)


def test_the_ends_are_exact():
    found = rate_of((0, 37), (37, 37))
    assert (found.low[0], found.high[1]) == (0, 1)


def test_one_failure_among_replicated_passes_lowers_the_limit():
    outcome, item = np.ones(200), np.arange(200) // 10
    assert rates(row_clusters(outcome, item=item)).low[0] == approx(0.839, abs=5e-4)
    outcome[0] = 0
    found = rates(row_clusters(outcome, item=item))[0]
    assert (found.point, found.method) == (0.995, WILSON_EFFECTIVE)
    assert found.low == approx(0.837, abs=5e-4)


def rows_of_a_run(seed, n=150):
    rng = np.random.default_rng(seed)
    item = rng.integers(0, 50, n)
    outcome = 1.0 * (rng.random(n) < rng.beta(2, 1, 50)[item])
    return outcome, item, rng.integers(-3, 12, 50)[item], rng.integers(0, 3, 50)[item]


@given(seeds)
def test_effective_size_matches_a_slow_reading_of_the_formula(seed):
    outcome, item, cluster, _ = rows_of_a_run(seed)
    members = {}
    for each in set(item):
        label = cluster[item == each][0]
        members.setdefault(label if label >= 0 else f"item {each}", []).append(outcome[item == each].mean())
    items = len(set(item))
    w, y = np.array([(len(each) / items, np.mean(each)) for each in members.values()]).T
    p, g = w @ y, 1 / (w @ w)
    q = (g * p + 2) / (g + 4)
    d = (g * (g * w**2 @ (y - p) ** 2 + (p - q) ** 2) + 2 * q**2 + 2 * (1 - q) ** 2) / ((g + 4) * q * (1 - q))
    size = np.clip(g / d, g, items**2 / sum(1 / (item == each).sum() for each in set(item)))
    found = rates(row_clusters(outcome, item=item, cluster=cluster))
    assert found.effective[0] == approx(size)
    assert limits(found)[:, 0] == approx([p, *proportion_confint(p * size, size, method="wilson")])


@given(seeds)
def test_order_and_labels_change_nothing(seed):
    outcome, item, cluster, cell = rows_of_a_run(seed)
    rng = np.random.default_rng(seed + 1)
    order, names, cells = rng.permutation(len(item)), rng.permutation(50) * 10**9, rng.permutation(3)
    before = rates(row_clusters(outcome, item=item, cluster=cluster, cell=cell, cells=3))
    renamed = np.where(cluster < 0, -1, names[cluster])
    after = rates(
        row_clusters(
            outcome[order], item=names[item][order], cluster=renamed[order], cell=cells[cell][order], cells=3
        )
    )
    assert limits(after)[:, cells] == approx(limits(before), rel=1e-12)


@given(seeds)
def test_cells_together_match_cells_alone(seed):
    outcome, item, cluster, cell = rows_of_a_run(seed)
    together = limits(rates(row_clusters(outcome, item=item, cluster=cluster, cell=cell, cells=3)))
    for each in range(3):
        alone = rates(row_clusters(np.where(cell == each, outcome, np.nan), item=item, cluster=cluster))
        assert limits(alone)[:, 0] == approx(together[:, each])


def uneven_runs(rng, runs, clusters):
    """Hard cases: a few huge clusters that pass or fail almost throughout, and unequal replicates."""
    shape = (runs, clusters)
    size = np.ceil(rng.lognormal(1.5, rng.choice([0, 0.6, 1.3], (runs, 1)), shape)).clip(1, 300)
    repeats = rng.integers(1, 1 + rng.choice([1, 1, 10], (runs, 1)), shape)
    rows = (size * repeats).astype(int)
    odd = rng.random(shape) < rng.choice([1, 2, 4], (runs, 1)) / clusters
    chance = np.where(odd, rng.choice([0, 0.8, 0.95, 1], shape), rng.random((runs, 1)))

    def estimate(passes):
        cell = np.repeat(np.arange(runs), clusters)
        counts = {
            "rows": rows.sum(1),
            "items": size.sum(1).astype(int),
            "inverse_rows": (size / repeats).sum(1),
        }
        return rates(Clusters(value=(passes / rows).ravel(), cell=cell, size=size.ravel(), **counts))

    return rng.binomial(rows, chance), np.argmax(size * (chance - 0.5), axis=1), estimate


def test_a_failure_never_raises_either_limit():
    rng = np.random.default_rng(11)
    raised_without_the_guard = 0
    for clusters in (2, 3, 6, 20, 60, 150, 400):
        passes, heaviest, estimate = uneven_runs(rng, 2000, clusters)
        chosen = np.where(rng.random(2000) < 0.5, heaviest, rng.integers(0, clusters, 2000))
        before, after = estimate(passes), estimate((passes - np.eye(clusters)[chosen]).clip(0))
        assert (limits(after) <= limits(before) + 1e-12).all()
        unguarded = [wilson(each.point, each.effective)[0] for each in (before, after)]
        raised_without_the_guard += (unguarded[1] > unguarded[0] + 1e-12).sum()
    assert raised_without_the_guard > 0


@given(st.integers(0, 60), st.integers(1, 60), st.integers(2, 20))
def test_copies_as_replicates_add_nothing(passes, failures, copies):
    outcome = np.repeat([1.0, 0.0], [passes, failures])
    copied = row_clusters(np.tile(outcome, copies), item=np.tile(np.arange(len(outcome)), copies))
    assert limits(rates(copied)) == approx(limits(rates(to_clusters(outcome))), abs=1e-12)


@given(seeds, st.sampled_from([0.0, 1.0]), st.sampled_from([1, 3]))
def test_padding_matches_adding_the_rows(seed, value, rows):
    outcome, item, cluster, cell = rows_of_a_run(seed)
    counts = [0, 2, 40, 5]
    found = rates(
        padded(row_clusters(outcome, item=item, cluster=cluster, cell=cell, cells=4), counts, value, rows)
    )
    extra = np.repeat(np.arange(47), rows)
    whole = row_clusters(
        np.append(outcome, np.full(len(extra), value)),
        item=np.append(item, 50 + extra),
        cluster=np.append(cluster, np.full(len(extra), -1)),
        cell=np.append(cell, np.repeat(np.arange(4), counts)[extra]),
    )
    assert limits(found) == approx(limits(rates(whole)))


def test_an_empty_cell_is_undefined():
    found = rate_of((3, 4), (0, 0))
    assert np.isnan(limits(found)[:, 1]).all()
    assert list(found.reason) == [None, Reason.NO_ITEMS]


@pytest.mark.parametrize("scores", [[0.95], [0.95] * 5, [1.0] * 5, [0.0] * 5])
def test_a_ranged_score_has_an_interval_however_flat(scores):
    found = ranged(to_clusters(scores), (0, 1))[0]
    assert 0 <= found.low <= found.point == scores[0] <= found.high <= 1
    assert found.high - found.low > 0.3


@pytest.mark.parametrize("scale", [1e-5, 1e200, 3e307])
def test_a_ranged_score_scales(scale):
    scores = np.random.default_rng(0).integers(1, 6, (3, 40))
    expected = limits(ranged(cells_of(*scores), (-5, 5)))
    assert limits(ranged(cells_of(*scores * scale), (-5 * scale, 5 * scale))) / scale == approx(expected)


def test_a_mean_on_a_threshold_stays_on_it():
    scores = np.tile([0.1, 0.7, 0.4, 0.8], 25_000)
    found = ranged(cells_of(scores, np.sort(scores)), (0, 1))
    assert list(found.point) == [0.5, 0.5]
