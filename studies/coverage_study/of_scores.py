"""Set-ups for scores, and for the lowest cell and largest gap."""

import numpy as np

from studies.coverage_study.trials import as_cells, chances, cluster_of_item, score, score_each, split
from touchstone.estimators import extremes
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.differences import unpaired
from touchstone.estimators.means import means, paired_scores
from touchstone.estimators.rates import ranged, rates

_RUBRIC = [0.04, 0.06, 0.15, 0.3, 0.45]


def _with_zeros(a, b):
    return lambda rng, shape: rng.beta(a, b, shape) * (rng.random(shape) >= 0.05)


# Name: (draw, mean, range).
SHAPES = {
    "normal": (lambda rng, shape: rng.normal(size=shape), 0, None),
    "uniform": (lambda rng, shape: rng.random(shape), 0.5, (0, 1)),
    "exponential": (lambda rng, shape: rng.exponential(size=shape), 1, None),
    "5-point rubric": (lambda rng, shape: 1.0 + rng.choice(5, shape, p=_RUBRIC), 4.06, (1, 5)),
    "U-shaped": (lambda rng, shape: rng.beta(0.6, 0.2, shape), 0.75, (0, 1)),
    "lognormal 1": (lambda rng, shape: rng.lognormal(0, 1, shape), np.exp(0.5), None),
    "lognormal 2": (lambda rng, shape: rng.lognormal(0, 2, shape), np.exp(2), None),
    "near 0.9, 5% zeros": (_with_zeros(18, 2), 0.855, (0, 1)),
    "very near 0.9, 5% zeros": (_with_zeros(45, 5), 0.855, (0, 1)),
}


def _in_batches(rng, runs, batch, interval):
    """Fresh resamples for each batch, so that no figure hangs on one seed."""
    found = [interval(batch, int(rng.integers(2**32))) for _ in range(-(-runs // batch))]
    return np.concatenate([each.low for each in found]), np.concatenate([each.high for each in found])


def mean(rng, runs, items, shape, batch=100):
    """A batch of more than 200 cells takes the analytic form."""
    draw, truth, _ = SHAPES[shape]
    limits = _in_batches(rng, runs, batch, lambda n, seed: means(as_cells(draw(rng, (n, items))), seed=seed))
    return score(*limits, truth)


def analytic_mean(rng, runs, items, shape):
    return mean(rng, runs, items, shape, batch=max(runs, 201))


def clustered_mean(rng, runs, clusters, sizes, shape, correlation):
    draw, truth, _ = SHAPES[shape]
    cluster = cluster_of_item(rng, clusters, sizes)
    shared, own = draw(rng, (runs, clusters))[:, cluster] - truth, draw(rng, (runs, len(cluster))) - truth
    found = means(as_cells(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own, cluster=cluster))
    return score(found.low, found.high, 0)


def ranged_mean(rng, runs, items, shape):
    draw, truth, span = SHAPES[shape]
    found = ranged(as_cells(draw(rng, (runs, items))), span)
    return score(found.low, found.high, truth)


def score_difference(rng, runs, items, shape, design):
    """The candidate's scores are 0.9 times a fresh draw."""
    draw, truth, span = SHAPES[shape]

    def interval(n, seed):
        base, candidate = draw(rng, (n, items)), 0.9 * draw(rng, (n, items))
        if design == "unpaired":
            return unpaired(means(as_cells(base), seed=seed), means(as_cells(candidate), seed=seed))
        declared = (0, span[1]) if design == "ranged" else None
        return paired_scores(as_cells(candidate - base), declared)

    return score(*_in_batches(rng, runs, 100, interval), -0.1 * truth)


def extreme(rng, runs, figure, cells, items, layout, shape):
    drop = {"equal": np.zeros(cells), "one low": np.arange(cells) == 0, "spread": np.linspace(0, 1, cells)}
    drop = 0.15 * drop[layout]
    sizes = rng.integers(10, 150, cells) if items == "10-150" else np.full(cells, items)
    batch = max(1, 200 // cells)
    cell = np.repeat(np.arange(batch * cells), np.tile(sizes, batch))
    found = []
    while len(found) < runs:
        intervals, truth = _cells(rng, shape, cell, drop[cell % cells])
        found += [
            extremes.extreme("lowest" if figure == "lowest" else "gap", each)
            for each in split(intervals, cells)
        ]
    return score_each(found, truth.min() if figure == "lowest" else np.ptp(truth))


def _cells(rng, shape, cell, drop):
    if shape.startswith("rate"):
        truth = (0.65 if shape == "rate 0.65" else 0.95) - drop
        rows = np.full(len(cell), 4 if "repeated" in shape else 1)
        passes = rng.binomial(rows, chances(rng, truth, 0.4, len(cell)))
        return rates(to_clusters(passes / rows, cell=cell, rows=rows)), truth
    draw, centre, span = SHAPES[shape.removeprefix("ranged ")]
    if shape.startswith("ranged"):
        clusters = to_clusters(draw(rng, len(cell)) * (1 - drop), cell=cell)
        return ranged(clusters, (0, span[1])), centre * (1 - drop)
    clusters = to_clusters(draw(rng, len(cell)) - 3 * drop, cell=cell)
    return means(clusters, seed=int(rng.integers(2**32))), centre - 3 * drop
