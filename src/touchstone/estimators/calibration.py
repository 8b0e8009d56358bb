"""Expected calibration error, with an interval and the level that noise alone would give."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.intervals import TAIL, Floats, Interval, Ints, z_for
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.units import group, totals

BINS = 10
EDGES = np.arange(BINS + 1) / BINS
# The first three cumulants of the absolute value of a standard normal variable.
_HALF_NORMAL = (0.7979, 0.3634, 0.2180)


class Calibration(NamedTuple):
    ece: Interval
    noise_floor: float  # what a perfectly calibrated system would be expected to show
    items: int
    # For each bin, NaN where it is empty. Each item weighs the same, however many rows it has.
    rows: Ints
    confidence: Floats
    accuracy: Floats


def calibration(
    outcome: ArrayLike,
    confidence: ArrayLike,
    *,
    item: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
) -> Calibration:
    """One entry a row; a row with a NaN is left out. A bin holds its lower edge, and the last holds 1."""
    y, c = np.asarray(outcome, dtype=np.float64), np.asarray(confidence, dtype=np.float64)
    seen = ~np.isnan(y + c)
    keep = slice(None) if seen.all() else seen
    y, c = y[keep], c[keep]
    if len(y) == 0:
        nothing = Interval(nan, nan, nan, Method.CALIBRATION, Reason.NO_ITEMS)
        return Calibration(nothing, nan, 0, np.zeros(BINS, np.intp), np.full(BINS, nan), np.full(BINS, nan))
    bin_of = np.minimum((c * BINS).astype(np.intp), BINS - 1)
    unit = None if item is None else _numbered(np.asarray(item, dtype=np.intp)[keep])
    weight, chance_weight = (np.ones(len(y)),) * 2 if unit is None else _row_weights(unit, y, c)
    items = len(y) if unit is None else int(unit.max()) + 1
    independent = float(items)
    if cluster is not None:
        clusters = np.asarray(cluster, dtype=np.intp)[keep]
        alone = clusters.max(initial=0) + 1 + (np.arange(len(y)) if unit is None else unit)
        unit = _numbered(np.where(clusters < 0, alone, clusters))
        independent = items**2 / float((np.bincount(unit, weight) ** 2).sum())

    mass, passes, stated = (totals(bin_of, each, BINS) for each in (weight, weight * y, weight * c))
    by_bin, by_unit = _squared_errors(weight * (y - c), bin_of, unit)
    by_chance = totals(bin_of, chance_weight * c * (1 - c), BINS)
    ece = float(np.abs(passes - stated).sum()) / items
    floor, noise = _noise(np.sqrt(np.maximum(by_bin, by_chance)) / items)
    z = z_for(TAIL)
    half = z * z / (2 * independent)
    high = min(1.0, ece + half + sqrt(z * z * by_unit / items**2 + half * half))
    mass[mass == 0] = nan
    interval = Interval(ece, max(0.0, ece - noise), high, Method.CALIBRATION)
    return Calibration(
        interval, floor, items, np.bincount(bin_of, minlength=BINS), stated / mass, passes / mass
    )


def _numbered(code: Ints) -> Ints:
    return group(code, np.zeros(len(code), np.intp))[0]


def _row_weights(item: Ints, y: Floats, c: Floats) -> tuple[Floats, Floats]:
    """A row's share of its item, and its weight in the variance that chance alone would give."""
    rows = np.bincount(item)
    example = np.empty(len(rows), np.intp)
    example[item] = np.arange(len(item))
    twin = example[item]
    # Identical rows may be copies, so they count as one draw.
    varied = np.bincount(item, (y != y[twin]) | (c != c[twin])) > 0
    return (1 / rows)[item], (1 / np.where(varied, rows * rows, rows))[item]


def _squared_errors(error: Floats, bin_of: Ints, unit: Ints | None) -> tuple[Floats, float]:
    """With R a unit's summed error in a bin: each bin's sum of R^2, and the sum of (sum of |R|)^2."""
    if unit is None:
        by_bin = totals(bin_of, error * error, BINS)
        return by_bin, float(by_bin.sum())
    units = int(unit.max()) + 1
    by_bin, absolute = np.zeros(BINS), np.zeros(units)
    for index in range(BINS):
        inside = np.flatnonzero(bin_of == index)
        summed = totals(unit[inside], error[inside], units)
        by_bin[index] = (summed * summed).sum()
        absolute += np.abs(summed)
    return by_bin, float((absolute * absolute).sum())


def _noise(errors: Floats) -> tuple[float, float]:
    """The mean and the 97.5% point (Cornish-Fisher) of the summed absolute errors of the bins."""
    k1, k2, k3 = (factor * float((errors**power).sum()) for power, factor in enumerate(_HALF_NORMAL, 1))
    z = z_for(TAIL)
    return k1, (k1 + z * sqrt(k2) + (z * z - 1) * k3 / (6 * k2)) if k2 else 0.0
