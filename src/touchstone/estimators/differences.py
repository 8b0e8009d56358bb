"""Differences between two systems, as candidate minus base."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.intervals import TAIL, Floats, Intervals, Span, labels, z_for
from touchstone.estimators.means import means
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.monotone import monotone_limits
from touchstone.estimators.rates import ranged
from touchstone.estimators.units import Units, to_units


def paired_units(
    base: ArrayLike,
    candidate: ArrayLike,
    *,
    cell: ArrayLike | None = None,
    cells: int | None = None,
    cluster: ArrayLike | None = None,
) -> Units:
    """From each item's mean on both sides. A pair with a NaN is left out."""
    first, second = np.asarray(base, dtype=np.float64), np.asarray(candidate, dtype=np.float64)
    units = to_units(second - first, cell=cell, cells=cells, cluster=cluster)
    # A constant shift leaves differences that vary by rounding, which is no evidence of their spread.
    sizes = to_units(np.maximum(np.abs(first), np.abs(second)), cell=cell, cells=units.cells)
    return replace(units, magnitude=2 * sizes.largest(sizes.value))


def paired_rates(units: Units, tail: float = TAIL) -> Intervals:
    """Bonett and Price's interval, on differences that lie in [-1, 1]."""
    point = units.mean(units.value)
    n, variance, z = units.independent, units.variance(point), z_for(tail)
    _, error = _bonett_price(point, variance, n)

    def lower_limit(share: Floats, share_variance: Floats, count: Floats) -> Floats:
        middle, spread = _bonett_price(2 * share - 1, 4 * share_variance, count)
        return (middle - z * spread + 1) / 2

    shares = replace(units, value=(units.value + 1) / 2)
    low, high = monotone_limits(shares, (point + 1) / 2, variance / 4, error / 2, z, lower_limit)
    return Intervals(
        point=point,
        low=np.maximum(2 * low - 1, -1),
        high=np.minimum(2 * high - 1, 1),
        effective=n,
        method=labels(units.cells, Method.BONETT_PRICE),
        reason=labels(units.cells, None, (units.items == 0, Reason.NO_ITEMS)),
        span=(-1.0, 1.0),
    )


def _bonett_price(point: Floats, variance: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The centre and standard error, with one pair added that differs each way."""
    centre = n * point / (n + 2)
    return centre, np.sqrt(((n * (variance + point**2) + 2) / (n + 2) - centre**2) / (n + 2))


def paired_scores(
    units: Units, span: Span | None = None, tail: float = TAIL, *, seed: int = 0, resamples: int | None = None
) -> Intervals:
    """`span` is the score's own range. Without one, this imports scipy.special."""
    if span is None:
        return means(units, tail, seed=seed, resamples=resamples)
    return ranged(units, (span[0] - span[1], span[1] - span[0]), tail)


def unpaired(base: Intervals, candidate: Intervals) -> Intervals:
    """Newcombe's square-and-add of two independent intervals, at the level that they have."""
    point = candidate.point - base.point
    reason = np.where(np.isnan(candidate.low), candidate.reason, base.reason)
    reason[candidate.unreliable & ~np.isnan(base.low)] = Reason.FEW_UNITS
    return Intervals(
        point=point,
        low=point - np.hypot(candidate.point - candidate.low, base.high - base.point),
        high=point + np.hypot(candidate.high - candidate.point, base.point - base.low),
        effective=np.minimum(base.effective, candidate.effective),
        method=labels(len(point), Method.SQUARE_AND_ADD),
        reason=reason,
    )
