"""Rates and their differences."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from studies.coverage_study import exact
from studies.coverage_study.exact import RATE, SAMPLE
from studies.coverage_study.trials import as_cells, awards, chances, cluster_of_item, repeats, study
from touchstone.estimators.differences import unpaired
from touchstone.estimators.replicates import all_pass, any_passes


def plain(rng, runs, items, rate):
    return exact.summed(exact.rate_limits(items), binom.pmf(np.arange(items + 1), items, rate), rate)


def plain_pairs(rng, runs, items, margin, gains):
    """The candidate gains this share of the items, and loses as many and the margin."""
    *counts, chance = exact.pair_counts(items, gains, gains + margin)
    return exact.summed(exact.pair_limits(items, *counts), chance, -margin)


def rates_of(rng, runs, items, rate, replicates=1, correlation=0):
    if replicates == 1:
        passes = rng.binomial(items, rate, runs)
        return RATE.intervals(exact.counted((1, 0), passes, items - passes), SAMPLE)
    rows = repeats(rng, replicates, (runs, items))
    passes = rng.binomial(rows, chances(rng, rate, correlation, rows.shape))
    return RATE.intervals(as_cells(passes / rows, rows=rows), SAMPLE)


def replicated(rng, runs, items, rate, **repeated):
    return awards(rates_of(rng, runs, items, rate, **repeated), rate)


def _in_clusters(rng, runs, cluster, rate, correlation):
    chance = chances(rng, rate, correlation, (runs, cluster[-1] + 1))[:, cluster]
    return 1.0 * (rng.random(chance.shape) < chance)


def clustered(rng, runs, clusters, sizes, rate, correlation):
    cluster = cluster_of_item(rng, clusters, sizes)
    passed = _in_clusters(rng, runs, cluster, rate, correlation)
    return awards(RATE.intervals(as_cells(passed, cluster=cluster), SAMPLE), rate)


def pass_at_k(rng, runs, items, rate, correlation, k, figure):
    weight = 1 / correlation - 1
    side = rate if figure == "pass^k" else 1 - rate
    moment = np.prod([(side * weight + each) / (weight + each) for each in range(k)])
    passes = rng.binomial(8, chances(rng, rate, correlation, (runs, items)))
    each = (all_pass if figure == "pass^k" else any_passes)(passes, np.full(passes.shape, 8), k)
    clusters = as_cells(each, rows=8)  # so that it is not taken for a plain rate
    return awards(RATE.intervals(clusters, SAMPLE), moment if figure == "pass^k" else 1 - moment)


def paired(rng, runs, items, rate, change, shared, replicates):
    """`shared` of the latent variance is the item's own, and so the same for both systems."""
    rows, difficulty = repeats(rng, replicates, (runs, items)), rng.normal(size=(runs, items))
    base, candidate = (
        rng.binomial(rows, ndtr((ndtri(each) - np.sqrt(shared) * difficulty) / np.sqrt(1 - shared))) / rows
        for each in (rate, rate + change)
    )
    return awards(RATE.differences(as_cells(candidate - base), RATE, SAMPLE), change)


def paired_clustered(rng, runs, clusters, sizes, rate, change):
    cluster = cluster_of_item(rng, clusters, sizes)
    base, candidate = (_in_clusters(rng, runs, cluster, each, 0.3) for each in (rate, rate + change))
    return awards(RATE.differences(as_cells(candidate - base, cluster=cluster), RATE, SAMPLE), change)


def two_samples(rng, runs, items, other_items, rate, change):
    sides = rates_of(rng, runs, items, rate), rates_of(rng, runs, other_items, rate + change)
    return awards(unpaired(*sides), change)


_RATES = [0.6, 0.85, 0.95, 0.99]  # both sides are measured, so a low rate would only mirror one of these
_CLUSTERS = {"clusters": [6, 20, 60], "sizes": [4, "uneven"]}
STUDIES = [
    study(
        "Rate",
        plain,
        0,
        items=[*range(1, 60), *range(60, 400, 11), 500, 1000, 5000],
        rate=[0.001, 0.01, 0.05, 0.1, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.999],
    ),
    study(
        "Paired rates",
        plain_pairs,
        0,
        items=[5, 10, 20, 30, 50, 80, 137, 183, 300, 500, 1000],
        margin=[0, 0.01, 0.02, 0.05, 0.1, 0.2],
        gains=[0, 0.002, 0.01, 0.03, 0.1, 0.2, 0.35],
    ),
    study(
        "Rate, replicates",
        replicated,
        1000,
        items=[15, 60, 300],
        rate=_RATES,
        replicates=[3, 10, "1-8"],
        correlation=[0, 0.2, 0.8, "hard"],
    ),
    study("Rate, clusters", clustered, 1000, **_CLUSTERS, rate=_RATES, correlation=[0, 0.15, 0.6]),
    study(
        "pass@k and pass^k",
        pass_at_k,
        1000,
        items=[20, 150],
        rate=[0.3, 0.85],
        correlation=[0.1, 0.7],
        k=[2, 8],
        figure=["pass@k", "pass^k"],
    ),
    study(
        "Paired rates, replicates",
        paired,
        1000,
        items=[20, 200],
        rate=[0.6, 0.97],
        change=[0, -0.03, -0.15],
        shared=[0.3, 0.95],
        replicates=[4, "1-8"],
    ),
    study("Paired rates, clusters", paired_clustered, 1000, **_CLUSTERS, rate=[0.6, 0.95], change=[0, -0.1]),
    study(
        "Unpaired rates",
        two_samples,
        4000,
        items=[20, 200],
        other_items=[30, 300],
        rate=[0.6, 0.9, 0.98],
        change=[0, -0.1],
    ),
]
