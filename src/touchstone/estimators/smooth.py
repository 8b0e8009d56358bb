"""Limits for any smooth function of sums: add the worst cluster, then see how far leaving each one out moves it.

The moves are matched to a beta distribution as in `worst_case`. Nothing is resampled, and no derivative is needed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from touchstone.estimators.clusters import Sums
from touchstone.estimators.intervals import ADAPTED, Bools, Deciding, Floats, Intervals, Ints, Method, Range
from touchstone.estimators.worst_case import lower_edge

SMOOTH = Method(
    "smooth/1", "jackknife_worst_case", f"Efron and Stein (1981), Annals of Statistics 9:586; {ADAPTED}"
)

# With fewer clusters than this in a class, one more mistake can raise a lower limit.
FEWEST_IN_CLASS = 8

# From totals, with a column for each case, and the cell that each case is of. NaN where it is undefined.
OfTotals = Callable[[Floats, Ints], Floats]
Edge = Callable[[float], Floats]  # from a tail to one limit of each cell


def smooth(
    sums: Sums, figure: OfTotals, kinds: Floats, span: Range, tail: float, *, size: Floats | float = 1.0
) -> Intervals:
    """`kinds` has a column for each item that could be added, and may have a third axis for the cell.

    `size` copies of the worst kind are added to each cell as one cluster.
    """
    with np.errstate(all="ignore"):
        point = figure(sums.totals, np.arange(sums.cells))
    lower, upper = (edge(sums, figure, kinds, end, size) for end in (0, 1))
    return between(point, lower, upper, span, tail)


def between(
    point: Floats, lower: Edge, upper: Edge, span: Range, tail: float, method: Method = SMOOTH
) -> Intervals:
    def limits(at: float) -> Floats:
        low, high = np.fmax(lower(at), span[0]), np.fmin(upper(at), span[1])
        return np.stack([np.minimum(low, point), np.maximum(high, point)])

    return Intervals.decided(point, Deciding(method, cache(limits)), tail, span=span)


def edge(sums: Sums, figure: OfTotals, kinds: Floats, end: int, size: Floats | float = 1.0) -> Edge:
    """The lower limit (end 0) or the upper (end 1)."""
    cells, sign = np.arange(sums.cells), -1 if end else 1
    options = np.broadcast_to(np.atleast_3d(kinds) * size, (*kinds.shape[:2], sums.cells))
    with np.errstate(all="ignore"):
        tried = np.stack([figure(sums.totals + options[:, at], cells) for at in range(kinds.shape[1])])
        worst = np.where(np.isnan(tried), np.inf, sign * tried).argmin(axis=0)
        grown, centre = with_cluster(sums, options[:, worst, cells]), tried[worst, cells]
        without = figure(grown.totals[:, grown.cell] - grown.x, grown.cell) - centre[grown.cell]
    return edge_from(grown, centre, -np.where(np.isfinite(without), without, 0), end)


def edge_from(grown: Sums, centre: Floats, moves: Floats, end: int) -> Edge:
    """`moves` holds how much higher the figure is with each cluster than without it."""
    sign, count = -1 if end else 1, grown.total(np.ones(len(moves)))
    with np.errstate(all="ignore"):
        pull = (moves - (grown.total(moves) / count)[grown.cell]) * (sign * (count - 1))[grown.cell]
        square = pull * pull
        second, third = grown.total(square) / count, grown.total(square * pull) / count
    return lambda tail: sign * lower_edge(sign * centre, second, third, count, tail)


def with_cluster(sums: Sums, added: Floats) -> Sums:
    """`added` has a column for each cell."""
    return replace(
        sums,
        x=np.hstack([sums.x, added]),
        cell=np.append(sums.cell, np.arange(sums.cells)),
        copies=None if sums.copies is None else np.append(sums.copies, np.ones(sums.cells)),
    )


def usual_size(sums: Sums, size: Floats) -> Floats:
    """The size of the cluster that an item picked at random is in. 1 in an empty cell.

    With weights it is a heavier one, since heavy items may be the harder ones.
    """
    share = size * size if sums.weighted else size
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(sums.total(size * share) / sums.total(share), nan=1.0))


def thin(sums: Sums, classes: Any) -> Bools:
    """The cells where some class is in too few clusters. `classes` holds each one's count in each cluster."""
    return np.asarray(np.min([sums.total((each > 0) * 1.0) for each in classes], axis=0) < FEWEST_IN_CLASS)
