"""The lowest and highest cell, and the largest gap, allowing for the number of cells.

Each takes the 95% intervals of all the cells. An empty cell could hold any value in the range.
"""

from math import inf, isfinite, nan

import numpy as np

from touchstone.estimators.clopper_pearson import least_upper_limit
from touchstone.estimators.intervals import TAIL, Floats, Interval, Intervals, Ints
from touchstone.estimators.means import analytic_limits, expanded_z
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.rates import from_share, to_share, wilson

_PAIRS_AT_ONCE = 1 << 20
_FEW_CELLS = 32  # trying every pair is quicker than sorting them out


def lowest(cells: Intervals) -> Interval:
    """Only the truly lowest cell's lower limit has to hold, so only the upper limit is adjusted."""
    return _extreme(cells, 1)


def highest(cells: Intervals) -> Interval:
    return _extreme(cells, -1)


def _extreme(cells: Intervals, sign: int) -> Interval:
    method = Method.EXTREME_RATE if cells.span else Method.EXTREME_MEAN
    seen = ~np.isnan(cells.point)
    if not seen.any():
        return Interval(nan, nan, nan, method, Reason.NO_ITEMS)
    point = sign * float((sign * cells.point[seen]).min())
    near = cells.low if sign > 0 else cells.high
    tail = TAIL / len(cells)
    if cells.span:
        span = cells.span if sign > 0 else (cells.span[1], cells.span[0])
        near = np.where(seen, near, span[0])
        share = least_upper_limit(to_share(cells.point[seen], span), cells.effective[seen], tail)
        far = float(from_share(np.array(share), span))
    else:
        far = sign * float((sign * _limits_at(cells, tail)[sign > 0]).min())
    ends = (sign * float((sign * near).min()), far)
    return _checked(cells, point, *(ends if sign > 0 else ends[::-1]), method)


def largest_gap(cells: Intervals) -> Interval:
    """The highest cell less the lowest."""
    seen = cells.point[~np.isnan(cells.point)]
    if len(cells) < 2 or len(seen) == 0:
        return Interval(nan, nan, nan, Method.GAP, Reason.ONE_CELL if len(seen) else Reason.NO_ITEMS)
    _, _, low, high = gap_bounds(cells, cells)
    gap = _checked(cells, float(seen.max() - seen.min()), low, high, Method.GAP)
    return gap if len(seen) > 1 else gap._replace(point=nan, reason=gap.reason or Reason.ONE_CELL)


def gap_bounds(floor: Intervals, ceiling: Intervals) -> tuple[float, float, float, float]:
    """The least and greatest gap, then its lower and upper limit, where values are missing.

    `floor` holds two or more cells with every missing value at the minimum, `ceiling` at the maximum.
    """
    if floor.span is None and np.isnan(floor.low).any():
        return nan, nan, nan, nan
    least, most = floor.span or (-inf, inf)
    tail = TAIL / (len(floor) * (len(floor) - 1))
    # The narrowest gap takes the higher cell from the floor and the lower one from the ceiling.
    top, bottom = _filled(floor.point, least), _filled(ceiling.point, most)
    top_end, bottom_end = _limits_at(floor, tail)
    if ceiling is not floor:
        bottom_end = _limits_at(ceiling, tail)[1]
    point_low = max(0.0, float(top.max() - bottom.min()))
    low = max(0.0, _best_pair(top, _filled(top_end, least), -bottom, -_filled(bottom_end, most), -1))
    top, bottom = _filled(ceiling.point, most), _filled(floor.point, least)
    point_high = _best_pair(top, top, -bottom, -bottom, 1)
    high = _best_pair(top, _filled(ceiling.high, most), -bottom, -_filled(floor.low, least), 1)
    return point_low, point_high, low, min(high, most - least)


def _filled(values: Floats, otherwise: float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def _limits_at(cells: Intervals, tail: float) -> tuple[Floats, Floats]:
    """Each cell's limits at a smaller tail; never inside its 95% interval."""
    if cells.span:
        shares = wilson(to_share(cells.point, cells.span), cells.effective, tail)
        low, high = (from_share(each, cells.span) for each in shares)
    else:
        assert cells.error is not None and cells.acceleration is not None
        offsets = analytic_limits(cells.error, cells.acceleration, expanded_z(cells.effective, tail))
        low, high = (cells.point + each for each in offsets)
    return np.minimum(low, cells.low), np.maximum(high, cells.high)


def _best_pair(first: Floats, first_end: Floats, second: Floats, second_end: Floats, sign: int) -> float:
    """The largest square-and-add limit of first[i] + second[j], over i != j."""
    rows, columns = _contenders(first, first_end), _contenders(second, second_end)
    step = max(1, _PAIRS_AT_ONCE // len(columns))
    best = -inf
    for start in range(0, len(rows), step):
        row = rows[start : start + step, None]
        reach = np.hypot(first_end[row] - first[row], second_end[columns] - second[columns])
        limits = np.where(row == columns, -inf, first[row] + second[columns] + sign * reach)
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


def _checked(cells: Intervals, point: float, low: float, high: float, method: Method) -> Interval:
    if not (isfinite(low) and isfinite(high)):
        reason = Reason.CELL_WITHOUT_INTERVAL if np.isnan(cells.low).any() else Reason.UNBOUNDED
        return Interval(point, nan, nan, method, reason)
    flag = Reason.FEW_UNITS if cells.unreliable.any() else None
    return Interval(point, min(low, point), max(high, point), method, flag)
