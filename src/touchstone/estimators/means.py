"""Means. With no declared range: expanded BCa, never inside its analytic form or the t interval."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.bootstrap import bca
from touchstone.estimators.clusters import Clusters, power_of_two
from touchstone.estimators.differences import change_range
from touchstone.estimators.interface import Column, ItemMean
from touchstone.estimators.intervals import (
    TAIL,
    Bools,
    Floats,
    Intervals,
    Method,
    Range,
    Reason,
    labels,
    numbers,
    only_where,
)
from touchstone.estimators.rates import ranged

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

_EXPANDED = "expanded as in Hesterberg (2015), The American Statistician 69:371"
BCA = Method("bca-expanded/1", "bootstrap_bca", f"Efron (1987), JASA 82:171; {_EXPANDED}")
ABC = Method("bca-analytic/1", "bca_analytic", f"DiCiccio and Efron (1992), Biometrika 79:231; {_EXPANDED}")

RESAMPLES = 2000
RELIABLE_FROM = 8
ANALYTIC_FROM = 200
DOMINANCE = 0.1  # sum d^4 / (sum d^2)^2, about one over the number of items that matter

_LOPSIDED = 0.1  # BCa's acceleration; a single outlier takes it to 1/6
# Past any of these, resampling is too slow and the analytic form stands in.
_LARGEST_CELL = 2000
_MOST_CELLS = 200
_MOST_DRAWS = 5000  # the sum of the distinct cell sizes
# Further out than this, too few of the resamples lie beyond a limit to place it.
_SMALLEST_TAIL = 0.01
# Values that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 2.0**-46


class Mean(ItemMean):
    kind = "mean"
    correction: str | None = "judge_corrected_mean"

    def __init__(self, score: Column) -> None:
        super().__init__(score)
        self.words = f"the mean of {score.name}"

    def intervals(self, clusters: Clusters, sample: "Sample") -> Intervals:
        if self.span is None:
            found = means(clusters, sample.tail, seed=sample.seed, resamples=sample.resamples)
        else:
            recorded = {"range": [list(self.span)] * clusters.cells}
            found = replace(ranged(clusters, self.span, sample.tail), parameters=recorded)
        return replace(found, deciding=self.deciding(clusters, found, self.columns[0].possible))

    def misfit(self, whole: Intervals) -> tuple[bool | None, str]:
        if np.isnan(whole.low[0]):
            return None, "There is no interval."
        if whole.acceleration is None:
            return False, "Every value lies in the declared range."
        if whole.flags["dominated"][0] or abs(whole.acceleration[0]) > _LOPSIDED:
            return True, "A few items carry most of the spread. Declare a range if there is one."
        return False, "No few items carry most of the spread."

    def differences(self, clusters: Clusters, base: Self, sample: "Sample") -> Intervals:
        found = paired_scores(clusters, self.span, sample.tail)
        worst = change_range(base.columns[0].possible, self.columns[0].possible)
        return replace(found, deciding=self.deciding(clusters, found, worst))


def paired_scores(clusters: Clusters, span: Range | None = None, tail: float = TAIL) -> Intervals:
    """`span` is the score's own range."""
    if span is None:
        return means(clusters, tail)
    return ranged(clusters, change_range(span, span), tail)


def means(
    clusters: Clusters, tail: float = TAIL, *, seed: int = 0, resamples: int | None = None
) -> Intervals:
    """`resamples` forces resampling in every cell."""
    with np.errstate(all="ignore"):  # cells with no interval pass through as NaN
        top, bottom = clusters.largest(clusters.value), -clusters.largest(-clusters.value)
        size = np.where(clusters.items > 0, np.maximum(np.abs(top), np.abs(bottom)), 0)
        constant = top - bottom <= _ROUNDING * (size if clusters.magnitude is None else clusters.magnitude)
        # Keeps the fourth powers of 1e200 and 1e-200 in range.
        scale = power_of_two(size)
        away = clusters.value / clusters.spread(scale)
        centre = np.clip(clusters.mean(away), bottom / scale, top / scale)
        centre[clusters.items == 0] = np.nan
        away -= clusters.spread(centre)
        error, acceleration, dominance = _shape(clusters, away)
        error[constant] = np.nan
        z = expanded_z(clusters.independent, tail)
        below, above = analytic_limits(error, acceleration, z)

        dominated = (dominance > DOMINANCE) & (clusters.count >= ANALYTIC_FROM) & ~constant
        drawn = ~constant if resamples else _worth_resampling(clusters, ~constant, dominated, tail)
        if drawn.any():
            low, high = _resample(clusters, away, drawn, acceleration, z, resamples or RESAMPLES, seed)
            # Resamples stop short on heavy tails, and a lucky seed must not buy a narrower interval.
            below[drawn] = np.minimum(low, below)[drawn]
            above[drawn] = np.maximum(high, above)[drawn]
        low, high = (centre + below) * scale, (centre + above) * scale

    unbounded = ~(np.isfinite(low) & np.isfinite(high))
    return Intervals(
        point=centre * scale,
        low=np.where(unbounded, np.nan, low),
        high=np.where(unbounded, np.nan, high),
        effective=clusters.independent,
        method=labels(clusters.cells, ABC, (drawn, BCA)),
        reason=labels(
            clusters.cells,
            None,
            (clusters.independent < RELIABLE_FROM, Reason.FEW_CLUSTERS),
            (unbounded, Reason.UNBOUNDED),
            (constant, Reason.CONSTANT),
            (clusters.count == 1, Reason.ONE_CLUSTER),
            (clusters.count == 0, Reason.NO_ITEMS),
        ),
        error=error * scale,
        acceleration=acceleration,
        tail=tail,
        flags={"dominated": dominated},
        parameters={
            "standard_error": numbers(np.where(unbounded, np.nan, error * scale)),
            "acceleration": numbers(np.where(unbounded, np.nan, acceleration)),
            "resamples": only_where(drawn, resamples or RESAMPLES),
            "seed": only_where(drawn, seed),
            "dominated": only_where(dominated, True),
        },
    )


def expanded_z(n: Floats, tail: float) -> Floats:
    """t(1 - tail, n - 1) sqrt(n / (n - 1)), which makes up for the bootstrap's narrowness."""
    # Through the beta distribution: stdtrit's accuracy depends on SciPy's version.
    from touchstone.estimators.special import betainccinv, betaincinv

    sizes, index = np.unique(np.where(n > 1, n, np.nan), return_inverse=True)
    share = betainccinv(0.5, (sizes - 1) / 2, 2 * tail)
    rest = betaincinv((sizes - 1) / 2, 0.5, 2 * tail)  # 1 - share, without the cancellation
    with np.errstate(divide="ignore", over="ignore"):
        z: Floats = np.sqrt(sizes * share / rest)[index]
    return z


def analytic_limits(error: Floats, acceleration: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The ABC limits less the mean, widened to the t interval. A side with no limit is infinite."""
    with np.errstate(all="ignore"):
        u = acceleration + np.array([-z, z])
        low, high = u / np.maximum(1 - acceleration * u, 0) ** 2
        return error * np.minimum(low, -z), error * np.maximum(high, z)


def _shape(clusters: Clusters, away: Floats) -> tuple[Floats, Floats, Floats]:
    pull = clusters.weighted(away)
    square = pull * pull
    second = clusters.total(square)
    acceleration = clusters.total(square * pull) / (6 * second**1.5)
    return np.sqrt(second), acceleration, clusters.total(square * square) / second**2


def _worth_resampling(clusters: Clusters, varied: Bools, dominated: Bools, tail: float) -> Bools:
    wanted: Bools = varied & (clusters.count == clusters.items) & (clusters.count <= _LARGEST_CELL)
    wanted &= (clusters.count < ANALYTIC_FROM) | dominated
    sizes = clusters.count[wanted]
    affordable = len(sizes) <= _MOST_CELLS and sum(set(sizes.tolist())) <= _MOST_DRAWS
    return wanted & (affordable and tail >= _SMALLEST_TAIL)


def _resample(
    clusters: Clusters, away: Floats, drawn: Bools, acceleration: Floats, z: Floats, resamples: int, seed: int
) -> Floats:
    chosen = np.flatnonzero(clusters.spread(drawn))
    # Sorted, so that the order of the rows cannot matter.
    keys = (away, clusters.cell) if clusters.size is None else (away, clusters.size, clusters.cell)
    chosen = chosen[np.lexsort([key[chosen] for key in keys])]
    counts = np.where(drawn, clusters.count, 0)
    start = np.cumsum(counts) - counts
    limits = np.full((2, clusters.cells), np.nan)
    for count in set(counts[drawn].tolist()):
        cells = np.flatnonzero(counts == count)
        members = chosen[start[cells, None] + np.arange(count)]
        weight = None if clusters.size is None else clusters.size[members]
        limits[:, cells] = bca(away[members], weight, acceleration[cells], z[cells], resamples, seed)
    return limits
