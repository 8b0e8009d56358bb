"""What the simulations share. A simulated evaluation is one cell, so a setting is one call."""

import zlib
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from touchstone.estimators.clusters import to_clusters


class Result(NamedTuple):
    coverage: float  # percent of the runs that gave an interval
    withheld: float  # percent of runs that gave none


def generator(*name):
    """Each setting has its own stream, so adding one changes no other."""
    return np.random.default_rng(zlib.crc32(repr(name).encode()))


def grid(**axes):
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def score(low, high, truth):
    low, high = np.asarray(low), np.asarray(high)
    given = ~np.isnan(low)
    held = (low <= truth + 1e-12) & (truth - 1e-12 <= high)
    return Result(100 * held.sum() / given.sum(), 100 * (1 - given.mean()))


def score_each(intervals, truth):
    return score([each.low for each in intervals], [each.high for each in intervals], truth)


def as_cells(values, **per_value):
    """`values` has one row for each cell."""
    cells, n = values.shape
    flat = {name: np.broadcast_to(each, values.shape).ravel() for name, each in per_value.items()}
    if "cluster" in flat:
        flat["cluster"] = flat["cluster"] + n * np.repeat(np.arange(cells), n)
    return to_clusters(values.ravel(), cell=np.repeat(np.arange(cells), n), cells=cells, **flat)


def split(intervals, cells):
    """One set of intervals for each run of `cells` cells."""
    arrays = {name: each for name, each in vars(intervals).items() if isinstance(each, np.ndarray)}
    for start in range(0, len(intervals), cells):
        yield replace(intervals, **{name: each[start : start + cells] for name, each in arrays.items()})


def chances(rng, rate, correlation, shape):
    """Each unit's own chance of passing, with this mean and this correlation between its rows."""
    if correlation == "hard":  # half of the failures come from clusters that always fail
        broken = (1 - rate) / 2
        return np.where(rng.random(shape) < broken, 0.0, rate / (1 - broken))
    if correlation == 0:
        return np.full(shape, rate)
    weight = 1 / correlation - 1
    return rng.beta(rate * weight, (1 - rate) * weight, shape)


def repeats(rng, replicates, shape):
    return rng.integers(1, 9, shape) if replicates == "1-8" else np.full(shape, replicates)


def cluster_of_item(rng, clusters, sizes):
    uneven = np.ceil(rng.lognormal(1.5, 1, clusters)).astype(int)
    return np.repeat(np.arange(clusters), uneven if sizes == "uneven" else sizes)
