"""Differences between two systems, as candidate minus base."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.clusters import Clusters, to_clusters
from touchstone.estimators.intervals import TAIL, Deciding, Floats, Intervals, Method, Range, Reason, labels
from touchstone.estimators.worst_case import mean_limits

NEWCOMBE = "Newcombe (1998), Statistics in Medicine 17:873"
SQUARE_AND_ADD = Method("square-and-add/1", "newcombe", NEWCOMBE)
_FEW = Reason.FEW_IN_CLASS.value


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


def change_range(before: Range, after: Range) -> Range:
    """The values that a difference can take, from those of its two sides."""
    return after[0] - before[1], after[1] - before[0]


def paired_rates(clusters: Clusters, tail: float = TAIL) -> Intervals:
    """Of differences that lie in [-1, 1]."""
    point, span = clusters.mean(clusters.value), (-1.0, 1.0)
    return Intervals.decided(
        point, mean_limits(clusters, point, span), tail, effective=clusters.independent, span=span
    )


def unpaired(base: Intervals, candidate: Intervals) -> Intervals:
    """Newcombe's square-and-add of two independent intervals, at the level that they have."""
    point = candidate.point - base.point
    reason = np.where(np.isnan(candidate.low), candidate.reason, base.reason)
    reason[candidate.unreliable & ~np.isnan(base.low)] = Reason.FEW_CLUSTERS

    def joined(before: Floats, after: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # a quantile is infinite where too much is missing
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
        flags={
            code: few | base.flags.get(code, False) for code, few in candidate.flags.items() if code == _FEW
        },
        deciding=before
        and after
        and Deciding(SQUARE_AND_ADD, cache(lambda tail: joined(before.at(tail), after.at(tail)))),
    )
