"""The lowest and highest cell, and the largest gap, allowing for the number of cells.

Each takes the intervals of all the cells. An empty cell could hold any value in the range.
"""

from math import inf, isfinite, nan
from typing import Literal

import numpy as np

from touchstone.estimators.differences import NEWCOMBE
from touchstone.estimators.intervals import ADAPTED, Floats, Interval, Intervals, Ints, Method, Reason
from touchstone.estimators.means import analytic_limits, expanded_z
from touchstone.estimators.rates import CITATION, clopper_pearson, from_share, to_share, wilson

Which = Literal["lowest", "highest", "gap"]
Ends = tuple[float, float, float, float]  # the least and greatest point, then the lower and upper limit

EXTREME_RATE = Method(
    "extreme-rate/1",
    "wilson_clopper_pearson",
    f"{CITATION}; Clopper and Pearson (1934), Biometrika 26:404; {ADAPTED}",
)
EXTREME_MEAN = Method("extreme-mean/1", "bca_bonferroni", f"Efron (1987), JASA 82:171; {ADAPTED}")
EXTREME_LIMITS = Method("extreme-limits/1", "bonferroni", f"Berger (1982), Technometrics 24:295; {ADAPTED}")
GAP = Method("largest-gap/1", "newcombe_bonferroni", f"{NEWCOMBE}; {ADAPTED}")

_PAIRS_AT_ONCE = 1 << 20
_FEW_CELLS = 32  # trying every pair is quicker than sorting them out


def extreme(which: Which, cells: Intervals) -> Interval:
    """As observed."""
    method, seen = method_for(which, cells), cells.point[~np.isnan(cells.point)]
    if len(seen) == 0 or (which == "gap" and len(cells) < 2):
        return Interval(nan, nan, nan, method, Reason.ONE_CELL if len(seen) else Reason.NO_ITEMS)
    point = point_of(which, cells.point)
    _, _, low, high = extreme_ends(which, cells, cells)
    reason = Reason.FEW_CLUSTERS if cells.unreliable.any() else None
    if not (isfinite(low) and isfinite(high)):
        reason = Reason.CELL_WITHOUT_INTERVAL if np.isnan(cells.low).any() else Reason.UNBOUNDED
        low = high = nan
    found = Interval(point, min(low, point), max(high, point), method, reason)
    return (
        found._replace(point=nan, reason=reason or Reason.ONE_CELL)
        if which == "gap" and len(seen) < 2
        else found
    )


def point_of(which: Which, points: Floats) -> float:
    lowest, highest = np.fmin.reduce(points, initial=nan), np.fmax.reduce(points, initial=nan)
    return float({"lowest": lowest, "highest": highest, "gap": highest - lowest}[which])


def method_for(which: Which, cells: Intervals) -> Method:
    if which == "gap":
        return GAP
    return EXTREME_LIMITS if cells.prints_deciding else EXTREME_RATE if cells.span else EXTREME_MEAN


def extreme_ends(which: Which, floor: Intervals, ceiling: Intervals) -> Ends:
    """`floor` holds the cells with all that is missing at its lowest, and `ceiling` at its highest."""
    if which == "gap":
        return _gap(floor, ceiling) if len(floor) > 1 else (0, 0, 0, 0)
    least, most = floor.span or (-inf, inf)
    # Only the truly lowest cell's lower limit has to hold, so only the far limit allows for the others.
    limits = (
        (floor.low, _far_limits(ceiling)[1]) if which == "lowest" else (_far_limits(floor)[0], ceiling.high)
    )
    ends = _filled(least, most, (floor.point, ceiling.point), limits)
    point_low, point_high, low, high = (ends.min(axis=1) if which == "lowest" else ends.max(axis=1)).tolist()
    return point_low, point_high, low, high


def _gap(floor: Intervals, ceiling: Intervals) -> Ends:
    least, most = floor.span or (-inf, inf)
    tail = floor.tail / (len(floor) * (len(floor) - 1))
    far = _limits_at(floor, tail)
    far_ends = far[0], (far if ceiling is floor else _limits_at(ceiling, tail))[1]
    lower, upper, low, high, far_low, far_high = _filled(
        least, most, (floor.point, ceiling.point), (floor.low, ceiling.high), far_ends
    )
    # The narrowest gap takes the higher cell from the floor and the lower one from the ceiling.
    return (
        max(0.0, float(lower.max() - upper.min())),
        _best_pair(upper, upper, -lower, -lower, 1),
        max(0.0, _best_pair(lower, far_low, -upper, -far_high, -1)),
        min(_best_pair(upper, high, -lower, -low, 1), most - least),
    )


def _filled(least: float, most: float, *pairs: tuple[Floats, Floats]) -> Floats:
    """A row for each side of each pair. What is not known is `least` on the lower side, and `most` on the upper."""
    sides = np.array(pairs)
    return np.where(np.isnan(sides), [[least], [most]], sides).reshape(2 * len(pairs), -1)


def _far_limits(cells: Intervals) -> Floats:
    tail = cells.tail / len(cells)
    if cells.prints_deciding or cells.span is None:
        return _limits_at(cells, tail)
    # Wilson's interval fails this far into the tail.
    return from_share(clopper_pearson(to_share(cells.point, cells.span), cells.effective, tail), cells.span)


def _limits_at(cells: Intervals, tail: float) -> Floats:
    """Each cell's limits at a smaller tail; never inside its own interval."""
    if cells.prints_deciding and cells.deciding:
        low, high = cells.deciding.at(tail)
    elif cells.span:
        shares = wilson(to_share(cells.point, cells.span), cells.effective, tail)
        low, high = (from_share(each, cells.span) for each in shares)
    else:
        assert cells.error is not None and cells.acceleration is not None
        offsets = analytic_limits(cells.error, cells.acceleration, expanded_z(cells.effective, tail))
        low, high = (cells.point + each for each in offsets)
    return np.array([np.minimum(low, cells.low), np.maximum(high, cells.high)])


def _best_pair(first: Floats, first_end: Floats, second: Floats, second_end: Floats, sign: int) -> float:
    """The largest square-and-add limit of first[i] + second[j], over i != j."""
    rows, columns = _contenders(first, first_end), _contenders(second, second_end)
    step = max(1, _PAIRS_AT_ONCE // len(columns))
    best = -inf
    for start in range(0, len(rows), step):
        row = rows[start : start + step, None]
        with np.errstate(invalid="ignore"):  # a cell that nothing limits leaves its pairs unlimited
            reach = np.hypot(first_end[row] - first[row], second_end[columns] - second[columns])
            limits = first[row] + second[columns] + sign * reach
        limits[np.isnan(limits)] = sign * inf
        limits[row == columns] = -inf
        best = max(best, float(limits.max()))
    return best


def _contenders(point: Floats, end: Floats) -> Ints:
    """A pair's limit rises with a cell's point and with its end, so a cell that two others match on
    both is never needed: one of the two is free to take its place."""
    if len(point) <= _FEW_CELLS:
        return np.arange(len(point))
    order = np.lexsort((-end, -point))
    ends = end[order]
    best = np.maximum.accumulate(ends)
    runner_up = np.maximum.accumulate(np.minimum(ends[1:], best[:-1]))
    return np.concatenate([order[:2], order[2:][ends[2:] > runner_up[:-1]]])
