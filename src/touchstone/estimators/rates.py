"""Rates and ranged scores: the Wilson interval on an effective number of items."""

from dataclasses import replace

import numpy as np

from touchstone.estimators.intervals import TAIL, Floats, Intervals, Span, labels, z_for
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.monotone import monotone_limits
from touchstone.estimators.units import Units


def wilson(rate: Floats, n: Floats, tail: float = TAIL) -> tuple[Floats, Floats]:
    """`n` may be an effective, fractional size."""
    z = z_for(tail)
    return _wilson_low(rate, n, z), np.maximum(1 - _wilson_low(1 - rate, n, z), rate)


def _wilson_low(rate: Floats, n: Floats, z: float) -> Floats:
    # The usual formula with the subtraction taken out, so that a rate of 0 gives exactly 0.
    half = z * z / (2 * n)
    low: Floats = rate * rate / (rate + half + np.sqrt(2 * half * rate * (1 - rate) + half * half))
    return low


def effective_size(rate: Floats, variance: Floats, units: Floats) -> Floats:
    """Before clamping. Two all-pass and two all-fail units are added: a sample can miss rare ones."""
    q = (units * rate + 2) / (units + 4)
    squares = units * (variance + (rate - q) ** 2) + 2 * q**2 + 2 * (1 - q) ** 2
    size: Floats = units * (units + 4) * q * (1 - q) / squares
    return size


def rates(units: Units, tail: float = TAIL) -> Intervals:
    """For values in [0, 1]. One row an item with no clusters is the plain Wilson interval."""
    most = units.items.astype(np.float64) ** 2 / np.where(units.items > 0, units.inverse_rows, np.nan)
    plain = (units.rows == units.count) & (units.count == units.items)
    method = labels(units.cells, Method.WILSON_EFFECTIVE, (plain, Method.WILSON))
    return replace(_bounded(units, most, tail, plain=bool(plain.all())), method=method)


def ranged(units: Units, span: Span, tail: float = TAIL) -> Intervals:
    """For scores that lie within `span`."""
    least, most = span
    scaled = replace(units, value=np.clip(to_share(units.value, span), 0, 1))
    found = _bounded(scaled, np.full(units.cells, np.inf), tail, plain=False)
    # Not the rescaled point, which loses digits when the range is far wider than the scores.
    point = units.mean(units.value)
    flat = units.largest(units.value)
    point = np.clip(np.where(flat == -units.largest(-units.value), flat, point), least, most)
    low, high = from_share(found.low, span), from_share(found.high, span)
    return replace(found, point=point, low=np.minimum(low, point), high=np.maximum(high, point), span=span)


def to_share(value: Floats, span: Span) -> Floats:
    return (value / 2 - span[0] / 2) / (span[1] / 2 - span[0] / 2)


def from_share(share: Floats, span: Span) -> Floats:
    return span[0] * (1 - share) + span[1] * share


def _rate(units: Units) -> Floats:
    """Where the mean of item means is passes / rows but for rounding, give that: 0.9 must meet 0.9."""
    rate = np.clip(units.mean(units.value), 0, 1)
    fraction = np.rint(rate * units.rows) / np.maximum(units.rows, 1)
    return np.where(np.abs(fraction - rate) < 1e-14 * rate, fraction, rate)


def _bounded(units: Units, most: Floats, tail: float, *, plain: bool) -> Intervals:
    rate = _rate(units)
    fewest = size = np.where(units.items > 0, units.independent, np.nan)
    low, high = wilson(rate, fewest, tail)
    if not plain:
        variance, z = units.variance(rate), z_for(tail)
        unclamped = effective_size(rate, variance, fewest)
        size = np.clip(unclamped, fewest, most)
        inner_low, inner_high = wilson(rate, size, tail)
        error = np.sqrt(rate * (1 - rate) / unclamped)
        outer_low, outer_high = monotone_limits(
            units, rate, variance, error, z, lambda p, v, n: _wilson_low(p, effective_size(p, v, n), z)
        )
        low = np.maximum(low, np.minimum(inner_low, outer_low))
        high = np.minimum(high, np.maximum(inner_high, outer_high))
    return Intervals(
        point=rate,
        low=low,
        high=high,
        effective=size,
        method=labels(units.cells, Method.WILSON_RANGED),
        reason=labels(units.cells, None, (units.items == 0, Reason.NO_ITEMS)),
        span=(0.0, 1.0),
    )
