"""Means of scores with no declared range: expanded BCa, never inside its analytic form or the t interval."""

import numpy as np

from touchstone.estimators.bootstrap import bca
from touchstone.estimators.intervals import TAIL, Bools, Floats, Intervals, labels
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.units import Units, power_of_two

RESAMPLES = 2000
RELIABLE_FROM = 8
ANALYTIC_FROM = 200
DOMINANCE = 0.1  # sum d^4 / (sum d^2)^2, about one over the number of items that matter

# Past any of these, resampling is too slow and the analytic form stands in.
_LARGEST_CELL = 2000
_MOST_CELLS = 200
_MOST_DRAWS = 5000  # the sum of the distinct cell sizes
# Further out than this, too few of the resamples lie beyond a limit to place it.
_SMALLEST_TAIL = 0.01
# Values that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 2.0**-46


def means(units: Units, tail: float = TAIL, *, seed: int = 0, resamples: int | None = None) -> Intervals:
    """`resamples` forces resampling in every cell. Imports scipy.special."""
    with np.errstate(all="ignore"):  # cells with no interval pass through as NaN
        top, bottom = units.largest(units.value), -units.largest(-units.value)
        size = np.where(units.items > 0, np.maximum(np.abs(top), np.abs(bottom)), 0)
        constant = top - bottom <= _ROUNDING * (size if units.magnitude is None else units.magnitude)
        # Keeps the fourth powers of 1e200 and 1e-200 in range.
        scale = power_of_two(size)
        away = units.value / units.spread(scale)
        centre = np.clip(units.mean(away), bottom / scale, top / scale)
        centre[units.items == 0] = np.nan
        away -= units.spread(centre)
        error, acceleration, dominance = _shape(units, away)
        error[constant] = np.nan
        z = expanded_z(units.independent, tail)
        below, above = analytic_limits(error, acceleration, z)

        dominated = (dominance > DOMINANCE) & (units.count >= ANALYTIC_FROM) & ~constant
        drawn = ~constant if resamples else _worth_resampling(units, ~constant, dominated, tail)
        if drawn.any():
            low, high = _resample(units, away, drawn, acceleration, z, resamples or RESAMPLES, seed)
            # Resamples stop short on heavy tails, and a lucky seed must not buy a narrower interval.
            below[drawn] = np.minimum(low, below)[drawn]
            above[drawn] = np.maximum(high, above)[drawn]
        low, high = (centre + below) * scale, (centre + above) * scale

    unbounded = ~(np.isfinite(low) & np.isfinite(high))
    return Intervals(
        point=centre * scale,
        low=np.where(unbounded, np.nan, low),
        high=np.where(unbounded, np.nan, high),
        effective=units.independent,
        method=labels(units.cells, Method.ABC, (drawn, Method.BCA)),
        reason=labels(
            units.cells,
            None,
            (units.independent < RELIABLE_FROM, Reason.FEW_UNITS),
            (unbounded, Reason.UNBOUNDED),
            (constant, Reason.CONSTANT),
            (units.count == 1, Reason.ONE_UNIT),
            (units.count == 0, Reason.NO_ITEMS),
        ),
        error=error * scale,
        acceleration=acceleration,
        dominated=dominated,
        resamples=resamples or RESAMPLES,
    )


def expanded_z(n: Floats, tail: float) -> Floats:
    """t(1 - tail, n - 1) sqrt(n / (n - 1)), which makes up for the bootstrap's narrowness."""
    # Through the beta distribution: stdtrit's accuracy depends on SciPy's version.
    from scipy.special import betainccinv, betaincinv

    sizes, index = np.unique(np.where(n > 1, n, np.nan), return_inverse=True)
    share = betainccinv(0.5, (sizes - 1) / 2, 2 * tail)
    rest = betaincinv((sizes - 1) / 2, 0.5, 2 * tail)  # 1 - share, without the cancellation
    with np.errstate(divide="ignore", over="ignore"):
        z: Floats = np.sqrt(sizes * share / rest)[index]
    return z


def analytic_limits(error: Floats, acceleration: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The ABC limits less the mean, widened to the t interval. A side with no limit is infinite."""
    with np.errstate(all="ignore"):
        u = acceleration + np.stack([-z, z])
        low, high = u / np.maximum(1 - acceleration * u, 0) ** 2
        return error * np.minimum(low, -z), error * np.maximum(high, z)


def _shape(units: Units, away: Floats) -> tuple[Floats, Floats, Floats]:
    pull = units.weighted(away)
    square = pull * pull
    second = units.total(square)
    acceleration = units.total(square * pull) / (6 * second**1.5)
    return np.sqrt(second), acceleration, units.total(square * square) / second**2


def _worth_resampling(units: Units, varied: Bools, dominated: Bools, tail: float) -> Bools:
    wanted: Bools = varied & (units.count == units.items) & (units.count <= _LARGEST_CELL)
    wanted &= (units.count < ANALYTIC_FROM) | dominated
    sizes = units.count[wanted]
    affordable = len(sizes) <= _MOST_CELLS and sum(set(sizes.tolist())) <= _MOST_DRAWS
    return wanted & (affordable and tail >= _SMALLEST_TAIL)


def _resample(
    units: Units, away: Floats, drawn: Bools, acceleration: Floats, z: Floats, resamples: int, seed: int
) -> Floats:
    chosen = np.flatnonzero(units.spread(drawn))
    # Sorted, so that the order of the rows cannot matter.
    keys = (away, units.cell) if units.size is None else (away, units.size, units.cell)
    chosen = chosen[np.lexsort([key[chosen] for key in keys])]
    counts = np.where(drawn, units.count, 0)
    start = np.cumsum(counts) - counts
    limits = np.full((2, units.cells), np.nan)
    for count in set(counts[drawn].tolist()):
        cells = np.flatnonzero(counts == count)
        members = chosen[start[cells, None] + np.arange(count)]
        weight = None if units.size is None else units.size[members]
        limits[:, cells] = bca(away[members], weight, acceleration[cells], z[cells], resamples, seed)
    return limits
