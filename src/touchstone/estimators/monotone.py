"""Keeping a failure from raising a lower limit, or a pass from lowering an upper one.

A failure in a cluster far above the rest can shrink the variance by more than it lowers the rate.
Never going above the lower limit that better data would get stops that.
"""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from touchstone.estimators.clusters import Clusters
from touchstone.estimators.intervals import Floats, Ints

# It takes 1 / z^2 of the variance to bend a limit, so three clusters at most do; twice that are tried.
_SUSPECTS = 6
# The sieve multiplies a weight by at most 2, so in large cells no cluster need be looked at.
_PAST_THE_SIEVE = 2.001

# From a rate, the variance of its clusters and their number. One less the rate must give the mirror image.
LowerLimit = Callable[[Floats, Floats, Floats], Floats]


class _Moments(NamedTuple):
    rate: Floats
    clusters: Floats
    first: Floats  # sum of w^2 (y - rate)
    second: Floats  # sum of w^2 (y - rate)^2


def monotone_limits(
    clusters: Clusters, rate: Floats, variance: Floats, error: Floats, z: float, limit: LowerLimit
) -> tuple[Floats, Floats]:
    """For values in [0, 1]. `error` is about the rate's standard error, and only saves work."""
    count = np.where(clusters.items > 0, clusters.independent, np.nan)
    largest = 1 if clusters.size is None else clusters.size.max(initial=0)
    if not (_PAST_THE_SIEVE * largest > clusters.items * error / z).any():
        spread = count * (variance / count)
        return limit(rate, spread, count), 1 - limit(1 - rate, spread, count)
    weight = clusters.weighted(np.ones(len(clusters.value)))
    away = clusters.value - clusters.spread(rate)
    moments = _Moments(rate, count, clusters.total(weight * weight * away), variance / count)
    mirrored = moments._replace(rate=1 - rate, first=-moments.first)
    return (
        _least_if_better(clusters, weight, away, moments, error / z, limit),
        1 - _least_if_better(clusters, weight, -away, mirrored, error / z, limit),
    )


def _least_if_better(
    clusters: Clusters, weight: Floats, away: Floats, moments: _Moments, leverage: Floats, limit: LowerLimit
) -> Floats:
    """The lowest lower limit that these data would get if some clusters had passed throughout."""
    rate, count, _, second = moments
    least = limit(rate, count * second, count)
    top = clusters.spread(1 - rate)
    # Half the leverage that it takes: a quick sieve, which most clusters of most data do not pass.
    sieve = weight * (top + away) > clusters.spread(leverage)
    suspects = np.flatnonzero(sieve & (top - away > 1e-12))
    if len(suspects) == 0:
        return least
    cell, w, d, top = clusters.cell[suspects], weight[suspects], away[suspects], top[suspects]
    change = np.stack([w * (top - d), w * w * (top - d), w * w * (top * top - d * d)])
    alone = limit(*_after(moments, cell, change))
    bent = np.zeros(clusters.cells, dtype=np.bool_)
    bent[cell[alone < least[cell]]] = True
    if bent.any():
        kept = bent[cell]
        cells, table = _foremost(cell[kept], alone[kept], change[:, kept])
        subsets = np.array(list(product((0.0, 1.0), repeat=table.shape[1])))
        least[cells] = limit(*_after(moments, cells, subsets @ table)).min(axis=0)
    return least


def _after(moments: _Moments, cell: Ints, change: Floats) -> tuple[Floats, Floats, Floats]:
    """`change` holds what is added to the rate and to the first and second moments."""
    rate, count, first, second = (each[cell] for each in moments)
    shift = change[0]
    variance = count * (second + change[2] - 2 * shift * (first + change[1])) + shift * shift
    return np.minimum(rate + shift, 1), np.maximum(variance, 0), count


def _foremost(cell: Ints, alone: Floats, change: Floats) -> tuple[Ints, Floats]:
    """The changes that lower each cell's limit most when made alone, as [3, rank, cell]."""
    order = np.lexsort((alone, cell))
    cells, start, column = np.unique(cell[order], return_index=True, return_inverse=True)
    rank = np.arange(len(order)) - start[column]
    kept = rank < _SUSPECTS
    table = np.zeros((3, min(_SUSPECTS, int(rank.max()) + 1), len(cells)))
    table[:, rank[kept], column[kept]] = change[:, order[kept]]
    return cells, table
