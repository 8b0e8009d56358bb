"""Rates and ranged scores: the Wilson interval on an effective number of items."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.clusters import Clusters
from touchstone.estimators.differences import paired_rates
from touchstone.estimators.interface import Column, ItemMean, Unfit
from touchstone.estimators.intervals import (
    ADAPTED,
    TAIL,
    Deciding,
    Floats,
    Intervals,
    Method,
    Range,
    Reason,
    labels,
    z_for,
)
from touchstone.estimators.monotone import monotone_limits
from touchstone.estimators.worst_case import WORST_CASE

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

CITATION = "Wilson (1927), JASA 22:209"
WILSON = Method("wilson/1", "wilson", CITATION)
WILSON_EFFECTIVE = Method("wilson-effective/1", "wilson_clustered", f"{CITATION}; {ADAPTED}")
WILSON_RANGED = Method("wilson-ranged/1", "wilson_ranged", f"{CITATION}; {ADAPTED}")


class Rate(ItemMean):
    kind, counts_passes = "rate", True
    correction: str | None = "judge_corrected"

    def __init__(self, outcome: Column) -> None:
        super().__init__(as_outcome(outcome))
        self.words = f"the rate of {outcome.name}"

    def intervals(self, clusters: Clusters, sample: "Sample") -> Intervals:
        found = rates(clusters, sample.tail)
        return replace(found, deciding=self.deciding(clusters, found, (0.0, 1.0)))

    def deciding(self, clusters: Clusters, found: Intervals, worst: Range) -> Deciding | None:
        if self.counts_passes and (found.method == WILSON).all():
            return exact_limits(found.point, found.effective)  # the same limits, with no pass over the items
        return super().deciding(clusters, found, worst)

    def differences(self, clusters: Clusters, base: Self, sample: "Sample") -> Intervals:
        return paired_rates(clusters, sample.tail)


def as_outcome(column: Column) -> Column:
    if not column.is_outcome and not np.isnan(column.values).all():
        raise Unfit(f"{column.name!r} is a number, not a pass or a fail.", "Name an outcome.")
    return replace(column, span=(0.0, 1.0))


def wilson(rate: Floats, n: Floats, tail: float = TAIL) -> tuple[Floats, Floats]:
    """`n` may be an effective, fractional size."""
    z = z_for(tail)
    return _wilson_low(rate, n, z), np.maximum(1 - _wilson_low(1 - rate, n, z), rate)


def _wilson_low(rate: Floats, n: Floats, z: float) -> Floats:
    # The usual formula with the subtraction taken out, so that a rate of 0 gives exactly 0.
    half = z * z / (2 * n)
    low: Floats = rate * rate / (rate + half + np.sqrt(2 * half * rate * (1 - rate) + half * half))
    return low


def clopper_pearson(rate: Floats, n: Floats, tail: float) -> Floats:
    """The exact lower and upper limits. Each distinct count is worked out once, as many cells share few."""
    from touchstone.estimators.special import betaincinv

    share = np.clip(np.array([rate, 1 - rate]), 0, 1)
    counts, index = np.unique(np.nan_to_num(share * n + 1j * n).ravel(), return_inverse=True)
    passes, size = counts.real, counts.imag
    lower = np.where(passes > 0, betaincinv(passes, size - passes + 1, tail), 0)[index].reshape(share.shape)
    return np.where(np.isnan(rate + n), np.nan, np.array([lower[0], 1 - lower[1]]))


def exact_limits(rate: Floats, n: Floats) -> Deciding:
    return Deciding(WORST_CASE, cache(lambda tail: clopper_pearson(rate, n, tail)))


def effective_size(rate: Floats, variance: Floats, clusters: Floats) -> Floats:
    """Before clamping. Two all-pass and two all-fail clusters are added: a sample can miss rare ones."""
    q = (clusters * rate + 2) / (clusters + 4)
    squares = clusters * (variance + (rate - q) ** 2) + 2 * q**2 + 2 * (1 - q) ** 2
    size: Floats = clusters * (clusters + 4) * q * (1 - q) / squares
    return size


def rates(clusters: Clusters, tail: float = TAIL) -> Intervals:
    """For values in [0, 1]. One row an item with no clusters is the plain Wilson interval."""
    most = clusters.items.astype(np.float64) ** 2 / np.where(
        clusters.items > 0, clusters.inverse_rows, np.nan
    )
    plain = (clusters.rows == clusters.count) & (clusters.count == clusters.items)
    method = labels(clusters.cells, WILSON_EFFECTIVE, (plain, WILSON))
    return replace(_bounded(clusters, most, tail, plain=bool(plain.all())), method=method)


def ranged(clusters: Clusters, span: Range, tail: float = TAIL) -> Intervals:
    """For scores that lie within `span`."""
    least, most = span
    scaled = replace(clusters, value=np.clip(to_share(clusters.value, span), 0, 1))
    found = _bounded(scaled, np.full(clusters.cells, np.inf), tail, plain=False)
    # Not the rescaled point, which loses digits when the range is far wider than the scores.
    point = clusters.mean(clusters.value)
    flat = clusters.largest(clusters.value)
    point = np.clip(np.where(flat == -clusters.largest(-clusters.value), flat, point), least, most)
    low, high = from_share(found.low, span), from_share(found.high, span)
    return replace(found, point=point, low=np.minimum(low, point), high=np.maximum(high, point), span=span)


def to_share(value: Floats, span: Range) -> Floats:
    return (value / 2 - span[0] / 2) / (span[1] / 2 - span[0] / 2)


def from_share(share: Floats, span: Range) -> Floats:
    return span[0] * (1 - share) + span[1] * share


def _rate(clusters: Clusters) -> Floats:
    """Where the mean of item means is passes / rows but for rounding, give that: 0.9 must meet 0.9."""
    rate = np.clip(clusters.mean(clusters.value), 0, 1)
    fraction = np.rint(rate * clusters.rows) / np.maximum(clusters.rows, 1)
    return np.where(np.abs(fraction - rate) < 1e-14 * rate, fraction, rate)


def _bounded(clusters: Clusters, most: Floats, tail: float, *, plain: bool) -> Intervals:
    rate = _rate(clusters)
    fewest = size = np.where(clusters.items > 0, clusters.independent, np.nan)
    low, high = wilson(rate, fewest, tail)
    if not plain:
        variance, z = clusters.variance(rate), z_for(tail)
        unclamped = effective_size(rate, variance, fewest)
        size = np.clip(unclamped, fewest, most)
        inner_low, inner_high = wilson(rate, size, tail)
        error = np.sqrt(rate * (1 - rate) / unclamped)
        outer_low, outer_high = monotone_limits(
            clusters, rate, variance, error, z, lambda p, v, n: _wilson_low(p, effective_size(p, v, n), z)
        )
        low = np.maximum(low, np.minimum(inner_low, outer_low))
        high = np.minimum(high, np.maximum(inner_high, outer_high))
    return Intervals(
        point=rate,
        low=low,
        high=high,
        effective=size,
        method=labels(clusters.cells, WILSON_RANGED),
        reason=labels(clusters.cells, None, (clusters.items == 0, Reason.NO_ITEMS)),
        span=(0.0, 1.0),
        tail=tail,
    )
