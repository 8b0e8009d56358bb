import numpy as np
import pytest
from pytest import approx
from scipy.stats import beta, binom

from studies.coverage_study.of_rates import rates_of
from tests.support.stats import cells_of
from touchstone.estimators import power
from touchstone.estimators.differences import paired_rates, unpaired
from touchstone.estimators.planned_samples import Tries, discordance_behind
from touchstone.estimators.worst_case import mean_limits

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("threshold", "rate", "sizes"),
    [(0.8, 0.9, [113, 149]), (0.9, 0.95, [255, 316]), (0.95, 0.98, [338, 440])],
)
def test_sizes_for_a_threshold(threshold, rate, sizes):
    assert [power.items_for_threshold(rate, threshold, wanted) for wanted in (0.8, 0.9)] == sizes


def exact_power(n, rate, threshold):
    passes = np.arange(n + 1)
    low = np.nan_to_num(beta.ppf(0.025, passes, n - passes + 1))
    return binom.pmf(passes, n, rate)[low >= threshold].sum()


def low_of(runs):
    clusters = cells_of(*runs)
    return mean_limits(clusters, runs.mean(axis=1), (0, 1)).at(0.025)[0]


@pytest.mark.parametrize("n", [1, 30, 108, 239])
def test_power_is_the_chance_that_the_exact_limit_clears(n):
    assert power.threshold_power(n, 0.9, 0.8) == approx(exact_power(n, 0.9, 0.8))


@pytest.mark.parametrize(("threshold", "rate"), [(0.01, 0.05), (0.5, 0.53), (0.99, 0.999), (0.2, 0.99)])
@pytest.mark.parametrize("wanted", [0.3, 0.8, 0.999])
def test_power_stays_up_from_the_size_given_and_no_sooner(threshold, rate, wanted):
    size = power.items_for_threshold(rate, threshold, wanted)
    sizes = np.arange(size - 1, size + 1000)
    chances = binom.sf(binom.isf(0.025, sizes, threshold), sizes, rate)
    assert chances[0] < wanted <= chances[1:].min()


def test_flawless_runs():
    for threshold, size in [(0.9, 36), (0.95, 72), (0.99, 368)]:
        assert power.flawless_items(threshold) == power.items_for_threshold(1, threshold) == size
        assert [exact_power(each, 1, threshold) for each in (size - 1, size)] == [0, 1]


def test_questions_that_no_size_settles():
    assert power.items_for_threshold(0.9, 0.9) is None
    assert power.flawless_items(1) is None
    assert power.items_if_spread_holds(100, 1, 0) is None
    assert power.items_for_paired(-0.02, 0.1, margin=0.02) is None
    assert power.items_for_unpaired(Tries.of(0.8), Tries.of(0.8)) is None


def test_halving_a_distance_takes_four_times_the_items():
    assert power.items_if_spread_holds(100, 4, 2, power=0.5) == 400
    assert power.items_if_spread_holds(100, 4, -2) == 818


def test_a_tiny_margin_is_answered():
    assert power.items_for_threshold(0.9 + 1e-7, 0.9) == approx(7.064e13, rel=1e-3)


@pytest.mark.parametrize(
    ("rate", "threshold", "replicates", "correlation"),
    [(0.9, 0.8, 5, 0.25), (0.97, 0.9, 3, 0.7), (0.6, 0.5, 10, 0.05)],
)
def test_replicated_size_gives_its_power(rate, threshold, replicates, correlation):
    items = power.items_for_threshold(rate, threshold, replicates=replicates, correlation=correlation)
    rng, weight = np.random.default_rng(0), 1 / correlation - 1
    passes = rng.binomial(replicates, rng.beta(rate * weight, (1 - rate) * weight, (2000, items)))
    assert items < power.items_for_threshold(rate, threshold)
    assert 0.78 < (low_of(passes / replicates) >= threshold).mean() < 0.92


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
    assert 0.78 < (paired_rates(cells_of(*runs)).low > -margin).mean() < 0.93


@pytest.mark.parametrize(
    ("base", "candidate", "margin"), [(0.8, 0.9, 0), (0.95, 0.99, 0), (0.9, 0.9, 0.05), (0.99, 0.99, 0.03)]
)
def test_unpaired_size_gives_its_power(base, candidate, margin):
    n = power.items_for_unpaired(Tries.of(base), Tries.of(candidate), margin=margin)
    rng = np.random.default_rng(0)
    sides = (rates_of(rng, 4000, n, each) for each in (base, candidate))
    assert 0.78 < (unpaired(*sides).as_deciding().low > -margin).mean() < 0.88


def test_a_paired_limit_gives_away_the_share_of_pairs_that_differ():
    found = paired_rates(cells_of(np.repeat([1.0, -1.0, 0.0], [15, 5, 80])))
    assert discordance_behind(100, found.point[0], found.low[0]) == approx(0.2)
