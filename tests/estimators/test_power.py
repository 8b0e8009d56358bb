import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom

from tests.support.stats import cells_of, rate_of
from touchstone.estimators import power
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.differences import paired_rates, unpaired
from touchstone.estimators.rates import rates, wilson

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("threshold", "rate", "sizes"),
    [(0.8, 0.9, [112, 142]), (0.9, 0.95, [254, 315]), (0.95, 0.98, [337, 440])],
)
def test_sizes_for_a_threshold(threshold, rate, sizes):
    assert [power.items_for_threshold(rate, threshold, wanted) for wanted in (0.8, 0.9)] == sizes


@pytest.mark.parametrize("n", [1, 30, 108, 239])
def test_power_is_the_chance_that_the_shipped_interval_clears(n):
    passes = np.arange(n + 1)
    clears = wilson(passes / n, np.full(n + 1, n))[0] >= 0.8
    assert power.threshold_power(n, 0.9, 0.8) == approx(binom.pmf(passes, n, 0.9)[clears].sum())


@pytest.mark.parametrize(("threshold", "rate"), [(0.01, 0.05), (0.5, 0.53), (0.99, 0.999), (0.2, 0.99)])
@pytest.mark.parametrize("wanted", [0.3, 0.8, 0.999])
def test_power_stays_up_from_the_size_given_and_no_sooner(threshold, rate, wanted):
    size = power.items_for_threshold(rate, threshold, wanted)
    assert power.threshold_power(np.arange(size, 3 * size + 500), rate, threshold).min() >= wanted
    assert size == 1 or power.threshold_power(size - 1, rate, threshold) < wanted


def test_flawless_runs():
    for threshold, size in [(0.9, 35), (0.95, 73), (0.99, 381)]:
        assert power.items_if_rate_holds(1, threshold) == power.items_for_threshold(1, threshold) == size
        assert list(rate_of((size - 1, size - 1), (size, size)).low >= threshold) == [False, True]


def test_questions_that_no_size_settles():
    assert power.items_for_threshold(0.9, 0.9) is None
    assert power.items_if_rate_holds(0.9, 0.9) is None
    assert power.items_if_spread_holds(100, 1, 0) is None
    assert power.items_for_paired(-0.02, 0.1, margin=0.02) is None
    assert power.items_for_unpaired(0.8, 0.8) is None


def test_halving_a_distance_takes_four_times_the_items():
    assert power.items_if_spread_holds(100, 4, 2, power=0.5) == 400
    assert power.items_if_spread_holds(100, 4, -2) == 818


def test_a_tiny_margin_is_answered():
    assert power.items_for_threshold(0.9 + 1e-7, 0.9) == approx(7.064e13, rel=1e-3)


def test_replicated_size_gives_its_power():
    items = power.items_for_threshold(0.9, 0.8, replicates=5, correlation=0.25)
    rng = np.random.default_rng(0)
    passes = rng.binomial(5, rng.beta(2.7, 0.3, 2000 * items))
    found = rates(to_clusters(passes / 5, cell=np.arange(len(passes)) // items, rows=np.full(len(passes), 5)))
    assert items < 112 and 0.78 < (found.low >= 0.8).mean() < 0.9


@pytest.mark.parametrize(
    ("difference", "discordant", "margin"),
    [
        (0.05, 0.15, 0),
        (0.1, 0.1, 0),
        (0, 0.2, 0.05),
        (0, 0.01, 0.02),
        (0.02, 0.03, 0.05),
        (-0.01, 0.02, 0.05),
    ],
)
def test_paired_size_gives_its_power(difference, discordant, margin):
    n = power.items_for_paired(difference, discordant, margin=margin)
    chances = [(discordant + difference) / 2, (discordant - difference) / 2, 1 - discordant]
    runs = np.random.default_rng(0).choice([1.0, -1.0, 0.0], (1500, n), p=chances)
    assert 0.75 < (paired_rates(cells_of(*runs)).low > -margin).mean() < 0.93


@pytest.mark.parametrize(
    ("base", "candidate", "margin"), [(0.8, 0.9, 0), (0.95, 0.99, 0), (0.9, 0.9, 0.05), (0.99, 0.99, 0.03)]
)
def test_unpaired_size_gives_its_power(base, candidate, margin):
    n, rng = power.items_for_unpaired(base, candidate, margin=margin), np.random.default_rng(0)
    sides = (rates(cells_of(*(rng.random((1500, n)) < each))) for each in (base, candidate))
    assert 0.75 < (unpaired(*sides).low > -margin).mean() < 0.88
