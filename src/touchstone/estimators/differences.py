"""Differences between two systems, as candidate minus base."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.clusters import Clusters, to_clusters
from touchstone.estimators.intervals import (
    TAIL,
    Deciding,
    Floats,
    Intervals,
    Method,
    Reason,
    labels,
    z_for,
)
from touchstone.estimators.monotone import monotone_limits

NEWCOMBE = "Newcombe (1998), Statistics in Medicine 17:873"
SQUARE_AND_ADD = Method("square-and-add/1", "newcombe", NEWCOMBE)
BONETT_PRICE = Method(
    "bonett-price/1",
    "bonett_price",
    "Bonett and Price (2012), Journal of Educational and Behavioral Statistics 37:479",
)


def paired_clusters(
    base: ArrayLike,
    candidate: ArrayLike,
    *,
    cell: ArrayLike | None = None,
    cells: int | None = None,
    cluster: ArrayLike | None = None,
) -> Clusters:
    """From each item's mean on both sides. A pair with a NaN is left out."""
    first, second = np.asarray(base, dtype=np.float64), np.asarray(candidate, dtype=np.float64)
    clusters = to_clusters(second - first, cell=cell, cells=cells, cluster=cluster)
    # A constant shift leaves differences that vary by rounding, which is no evidence of their spread.
    sizes = to_clusters(np.maximum(np.abs(first), np.abs(second)), cell=cell, cells=clusters.cells)
    return replace(clusters, magnitude=2 * sizes.largest(sizes.value))


def paired_rates(clusters: Clusters, tail: float = TAIL) -> Intervals:
    """Bonett and Price's interval, on differences that lie in [-1, 1]."""
    point = clusters.mean(clusters.value)
    n, variance, z = clusters.independent, clusters.variance(point), z_for(tail)
    _, error = _bonett_price(point, variance, n)

    def lower_limit(share: Floats, share_variance: Floats, count: Floats) -> Floats:
        middle, spread = _bonett_price(2 * share - 1, 4 * share_variance, count)
        return (middle - z * spread + 1) / 2

    shares = replace(clusters, value=(clusters.value + 1) / 2)
    low, high = monotone_limits(shares, (point + 1) / 2, variance / 4, error / 2, z, lower_limit)
    return Intervals(
        point=point,
        low=np.maximum(2 * low - 1, -1),
        high=np.minimum(2 * high - 1, 1),
        effective=n,
        method=labels(clusters.cells, BONETT_PRICE),
        reason=labels(clusters.cells, None, (clusters.items == 0, Reason.NO_ITEMS)),
        span=(-1.0, 1.0),
        tail=tail,
    )


def _bonett_price(point: Floats, variance: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The centre and standard error, with one pair added that differs each way."""
    centre = n * point / (n + 2)
    return centre, np.sqrt(((n * (variance + point**2) + 2) / (n + 2) - centre**2) / (n + 2))


def unpaired(base: Intervals, candidate: Intervals) -> Intervals:
    """Newcombe's square-and-add of two independent intervals, at the level that they have."""
    point = candidate.point - base.point
    reason = np.where(np.isnan(candidate.low), candidate.reason, base.reason)
    reason[candidate.unreliable & ~np.isnan(base.low)] = Reason.FEW_CLUSTERS

    def joined(before: Floats, after: Floats) -> Floats:
        arms = np.hypot(after - candidate.point, before[::-1] - base.point)
        return np.stack([point - arms[0], point + arms[1]])

    before, after = base.deciding, candidate.deciding
    low, high = joined(np.stack([base.low, base.high]), np.stack([candidate.low, candidate.high]))
    return Intervals(
        point=point,
        low=low,
        high=high,
        effective=np.minimum(base.effective, candidate.effective),
        method=labels(len(point), SQUARE_AND_ADD),
        reason=reason,
        tail=candidate.tail,
        deciding=before
        and after
        and Deciding(SQUARE_AND_ADD, cache(lambda tail: joined(before.at(tail), after.at(tail)))),
    )
