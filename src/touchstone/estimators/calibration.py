"""Expected calibration error, with an interval and the level that noise alone would give."""

from collections.abc import Callable
from functools import cache, cached_property
from math import nan, sqrt
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.clusters import group, totals
from touchstone.estimators.interface import Column, Estimator
from touchstone.estimators.intervals import (
    ADAPTED,
    TAIL,
    Deciding,
    Floats,
    Interval,
    Intervals,
    Ints,
    Method,
    Range,
    Reason,
    z_for,
)
from touchstone.estimators.rates import Rate, as_outcome

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

BINNED_ECE = Method(
    "binned-ece/1", "ece_equal_width", f"Naeini, Cooper and Hauskrecht (2015), AAAI; {ADAPTED}"
)
RANKED_ECE = Method("ranked-ece/1", "ece_equal_mass", BINNED_ECE.reference)
CONFIDENT_FROM = 0.9
BINS = 10
EDGES = np.arange(BINS + 1) / BINS
# The first three cumulants of the absolute value of a standard normal variable.
_HALF_NORMAL = (0.7979, 0.3634, 0.2180)


class ConfidentAndWrong(Rate):
    correction = None

    def __init__(self, outcome: Column, *, confidence: Column) -> None:
        super().__init__(outcome)
        self.columns, self.higher_is_better = (*self.columns, confidence), False
        self.words = (
            f"the share of answers that are not {outcome.name}, with confidence of {CONFIDENT_FROM} or more"
        )

    @cached_property
    def values(self) -> Floats:
        passed, confidence = (column.values for column in self.columns)
        return np.where(np.isnan(confidence), np.nan, (confidence >= CONFIDENT_FROM) * (1 - passed))


class CalibrationError(Estimator):
    kind, span, higher_is_better = "calibration", (0.0, 1.0), False
    by_rank: ClassVar[bool] = False  # each bin holds a tenth of the rows, and not of the scale

    def __init__(self, outcome: Column, *, confidence: Column) -> None:
        self.columns, self.words = (
            (as_outcome(outcome), confidence),
            f"the calibration error of {outcome.name}",
        )

    def estimate(self, sample: "Sample") -> Intervals:
        passed, stated = (column.values for column in self.columns)
        found = [
            calibration(passed[rows], stated[rows], item=item, cluster=cluster, by_rank=self.by_rank)
            for rows, item, cluster in sample.rows_by_cell()
        ]
        deciding = Deciding(
            RANKED_ECE if self.by_rank else BINNED_ECE,
            cache(lambda tail: np.array([each.limits(tail) for each in found]).T),
        )
        point = np.array([each.ece.point for each in found])
        more = {"flags": {"noisy": ~np.isnan(point)}, "parameters": {"bins": [BINS] * len(found)}}
        return Intervals.decided(point, deciding, sample.tail, span=self.span, details=found, **more)


class Binned(NamedTuple):
    ece: Interval
    limits: Callable[[float], Range]  # at any tail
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
    by_rank: bool = False,
) -> Binned:
    """One entry a row; a row with a NaN is left out. A bin holds its lower edge, and the last holds 1."""
    y, c = np.asarray(outcome, dtype=np.float64), np.asarray(confidence, dtype=np.float64)
    seen = ~np.isnan(y + c)
    keep = slice(None) if seen.all() else seen
    y, c = y[keep], c[keep]
    if len(y) == 0:
        nothing = Interval(nan, nan, nan, BINNED_ECE, Reason.NO_ITEMS)
        unknown = np.full(BINS, nan)
        return Binned(nothing, lambda _: (nan, nan), nan, 0, np.zeros(BINS, np.intp), unknown, unknown)
    bin_of = np.minimum((c * BINS).astype(np.intp), BINS - 1)
    if by_rank:  # equal values share a bin
        bin_of = np.searchsorted(np.sort(c)[np.arange(1, BINS) * len(c) // BINS], c, side="right")
    member = None if item is None else _numbered(np.asarray(item, dtype=np.intp)[keep])
    weight, chance_weight = (np.ones(len(y)),) * 2 if member is None else _row_weights(member, y, c)
    items = len(y) if member is None else int(member.max()) + 1
    independent = float(items)
    if cluster is not None:
        clusters = np.asarray(cluster, dtype=np.intp)[keep]
        alone = clusters.max(initial=0) + 1 + (np.arange(len(y)) if member is None else member)
        member = _numbered(np.where(clusters < 0, alone, clusters))
        independent = items**2 / float((np.bincount(member, weight) ** 2).sum())

    mass, passes, stated = (totals(bin_of, each, BINS) for each in (weight, weight * y, weight * c))
    by_bin, by_cluster = _squared_errors(weight * (y - c), bin_of, member)
    by_chance = totals(bin_of, chance_weight * c * (1 - c), BINS)
    ece = float(np.abs(passes - stated).sum()) / items
    errors = np.sqrt(np.maximum(by_bin, by_chance)) / items
    k1, k2, k3 = (factor * float((errors**power).sum()) for power, factor in enumerate(_HALF_NORMAL, 1))

    def limits(tail: float) -> Range:
        z = z_for(tail)
        # How large the bins' summed absolute errors could be by chance (Cornish-Fisher).
        noise = k1 + z * sqrt(k2) + (z * z - 1) * k3 / (6 * k2) if k2 else 0.0
        half = z * z / (2 * independent)
        return max(0.0, ece - noise), min(1.0, ece + half + sqrt(z * z * by_cluster / items**2 + half * half))

    mass[mass == 0] = nan
    interval = Interval(ece, *limits(TAIL), BINNED_ECE)
    return Binned(
        interval, limits, k1, items, np.bincount(bin_of, minlength=BINS), stated / mass, passes / mass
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


def _squared_errors(error: Floats, bin_of: Ints, member: Ints | None) -> tuple[Floats, float]:
    """With R a cluster's summed error in a bin: each bin's sum of R^2, and the sum of (sum of |R|)^2."""
    if member is None:
        by_bin = totals(bin_of, error * error, BINS)
        return by_bin, float(by_bin.sum())
    clusters = int(member.max()) + 1
    by_bin, absolute = np.zeros(BINS), np.zeros(clusters)
    for index in range(BINS):
        inside = np.flatnonzero(bin_of == index)
        summed = totals(member[inside], error[inside], clusters)
        by_bin[index] = (summed * summed).sum()
        absolute += np.abs(summed)
    return by_bin, float((absolute * absolute).sum())
