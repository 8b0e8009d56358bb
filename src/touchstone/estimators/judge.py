"""A judged rate corrected with a random sample of trusted labels: PPI++ in a Wilson interval."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from math import nan
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.interface import Column, Estimator, Unfit
from touchstone.estimators.intervals import (
    ADAPTED,
    Deciding,
    Floats,
    Interval,
    Intervals,
    Ints,
    Method,
    Range,
    Reason,
    labels,
)
from touchstone.estimators.rates import as_outcome, rates, wilson
from touchstone.estimators.worst_case import WORST_CASE

if TYPE_CHECKING:
    from touchstone.figures.pack_rows import Tally
    from touchstone.figures.sample import Sample

PPI = Method(
    "ppi-wilson/1", "ppi_wilson", f"Angelopoulos, Duchi and Zrnic (2023), arXiv:2311.01453; {ADAPTED}"
)


class LabelCorrected(Estimator):
    """What a corrected rate and a corrected mean share."""

    reads_labels = True

    def __init__(self, judged: Column) -> None:
        if judged.labels is None:
            raise Unfit(f"{judged.name!r} has no trusted labels.", "Give them with --gold.")
        self.columns, self.labels, self.span = (judged,), judged.labels, judged.span
        self.higher_is_better = judged.higher_is_better
        self.words = f"the {self.kind} of {judged.name}, corrected with trusted labels"

    def missing(self, sample: "Sample") -> Ints:
        return sample.gaps.missing + sample.total(self.labels.blank * (sample.tally.expected > 0))

    def verdicts(self, sample: "Sample") -> Floats:
        """Of each item in the sample. Where the file names the response that was labelled, that one's verdict."""
        every, labelled = sample.tally.mean, self._on_labelled(sample).mean
        return np.where(np.isnan(every + labelled), every, labelled)

    def _on_labelled(self, sample: "Sample") -> "Tally":
        return sample.pack.tally(np.where(self.labels.rows, self.values, np.nan), excused=~self.labels.rows)


class JudgeCorrected(LabelCorrected):
    kind = "rate"

    def __init__(self, outcome: Column) -> None:
        super().__init__(as_outcome(outcome))

    def estimate(self, sample: "Sample") -> Intervals:
        verdict, gold = self.verdicts(sample), self.labels.mean()
        found = [
            judge_corrected(
                verdict[at], gold[at], cluster=None if sample.cluster is None else sample.cluster[at]
            )
            for at in sample.items_by_cell()
        ]
        rate, size = np.array([(each.rate.point, each.effective) for each in found]).T
        return self.intervals(rate, size, np.array([each.gold_items for each in found]), sample.tail, found)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        if sample.cluster is not None or sample.has_strays:
            return None  # a missing value would also change how much the other items are worth
        tally, on_labelled, gaps = sample.tally, self._on_labelled(sample), sample.gaps
        named = sample.pack.count(self.labels.rows) > 0
        verdict = np.array([np.where(named, on_labelled.filled(each), tally.filled(each)) for each in (0, 1)])
        # A label left blank could have been for any one of its item's responses.
        verdict = np.where(
            self.labels.blank > 0, [np.floor(tally.filled(0)), np.ceil(tally.filled(1))], verdict
        )
        gold, placed = (
            np.array([self.labels.mean(0), self.labels.mean(1)]),
            (tally.expected > 0) & ~gaps.loose,
        )
        # A labelled item that may belong to a cell could bring it any label, and not only a verdict.
        strays, bounds = sample.may_join(~np.isnan(gold[0])), []
        absent = gaps.loose_items + gaps.unstated - strays
        for at, stray, others in zip(sample.items_by_cell(placed), strays, absent, strict=True):
            unknown = np.tile([[0.0], [1.0]], stray)
            bounds.append(
                corrected_bounds(
                    np.hstack([verdict[:, at], unknown]), np.hstack([gold[:, at], unknown]), others
                )
            )
        found = np.array(bounds).T
        return self.intervals(found[end], found[2], sample.total(placed & ~np.isnan(gold[0])), sample.tail)

    def intervals(
        self, rate: Floats, size: Floats, labelled: Ints, tail: float, details: Sequence["Corrected"] = ()
    ) -> Intervals:
        low, high = wilson(rate, size, tail)
        return Intervals(
            point=rate,
            low=low,
            high=high,
            effective=size,
            method=labels(len(rate), PPI),
            reason=labels(len(rate), None, (np.isnan(rate), Reason.NO_LABELS)),
            span=self.span,
            tail=tail,
            deciding=self.deciding(rate, size, labelled),
            parameters={"judge_weight": [each.weight for each in details]},
            details=details,
        )

    def deciding(self, rate: Floats, size: Floats, labelled: Ints) -> Deciding | None:
        """The exact limits add one failure. Here it is a label's worth: the labels may have missed a judge's error."""
        added, share = np.maximum(size / np.maximum(labelled, 1), 1), np.stack([rate, 1 - rate])

        def at(tail: float) -> Floats:
            from touchstone.estimators.special import betaincinv

            low = np.where(share == 0, 0, betaincinv(share * size, (1 - share) * size + added, tail))
            return np.stack([low[0], 1 - low[1]])

        return Deciding(WORST_CASE, cache(at))


class Corrected(NamedTuple):
    rate: Interval
    judged_rate: float
    items: int
    gold_items: int
    agreement: float
    kappa: float  # Cohen's; NaN when judge and labels are the same constant
    weight: float  # how far the judge is relied on, from 0 to 1
    effective: float


def judge_corrected(verdict: ArrayLike, gold: ArrayLike, *, cluster: ArrayLike | None = None) -> Corrected:
    """One entry an item: the judge's verdict (its mean over replicates), and the label or NaN."""
    judged, label = np.asarray(verdict, dtype=np.float64), np.asarray(gold, dtype=np.float64)
    seen = ~np.isnan(judged)
    judged, label = judged[seen], label[seen]
    labelled = ~np.isnan(label)
    y, f, rest = label[labelled], judged[labelled], judged[~labelled]
    overall = float(judged.mean()) if len(judged) else nan
    if len(y) == 0:
        nothing = Interval(nan, nan, nan, PPI, Reason.NO_LABELS)
        return Corrected(nothing, overall, len(judged), 0, nan, nan, 0.0, nan)

    weight, rate, size = 0.0, float(y.mean()), float(len(y))
    if len(rest) and 0 < overall < 1:
        covariance = float(((y - y.mean()) * (f - f.mean())).mean())
        weight = min(max(covariance / ((1 + len(y) / len(rest)) * overall * (1 - overall)), 0.0), 1.0)
        rate = min(max(rate + weight * float(rest.mean() - f.mean()), 0.0), 1.0)
        size = _effective_size(y, f, rest, weight)
    if cluster is not None:
        clusters = np.asarray(cluster)[seen]
        size = 1 / (1 / size + max(_cost_of_clusters(each, clusters) for each in (judged, label)))
    low, high = (float(each[0]) for each in wilson(np.array([rate]), np.array([size])))

    agreement = float((y * f + (1 - y) * (1 - f)).mean())
    chance = float(y.mean() * f.mean() + (1 - y.mean()) * (1 - f.mean()))
    kappa = (agreement - chance) / (1 - chance) if chance < 1 else nan
    interval = Interval(rate, low, high, PPI)
    return Corrected(interval, overall, len(judged), len(y), agreement, kappa, weight, size)


def _effective_size(y: Floats, f: Floats, rest: Floats, weight: float) -> float:
    counts, truth, said = _smoothed(y, f)
    variances = np.cov([truth, truth - weight * said], aweights=counts, ddof=0).diagonal()
    variance = variances[1] / len(y) + weight**2 * rest.mean() * (1 - rest.mean()) / len(rest)
    return float(np.clip(variances[0] / variance, len(y), len(y) + len(rest)))


def _smoothed(y: Floats, f: Floats) -> tuple[Floats, Floats, Floats]:
    """Half an item in each cell of the 2x2 table: a small sample may show none of the judge's errors."""
    return np.append(np.ones(len(y)), [0.5] * 4), np.append(y, [0, 0, 1, 1]), np.append(f, [0, 1, 0, 1])


def _cost_of_clusters(values: Floats, cluster: ArrayLike) -> float:
    """The variance that clustering adds to a mean, as a multiple of one item's."""
    clusters = to_clusters(values, cluster=cluster)
    return float(1 / rates(clusters).effective[0] - 1 / clusters.items[0])


def corrected_bounds(verdict: Floats, gold: Floats, absent: int = 0) -> tuple[float, float, float]:
    """The least and greatest corrected rate, and the least effective size, where values are missing.

    Each array has two rows, an item's least and greatest value. `absent` items have neither a verdict nor
    a label. A verdict also moves the judge's weight, so each step is bounded in turn. Not for clusters.
    """
    labelled = ~np.isnan(gold[0])
    if not labelled.any():
        return nan, nan, nan
    y, f = gold[:, labelled], verdict[:, labelled]
    n, others = y.shape[1], verdict.shape[1] - y.shape[1] + absent
    rate, size = y.mean(axis=1), float(n)
    if others:
        rest = (verdict[:, ~labelled].sum(axis=1) + np.array([0, absent])) / others
        said = f.mean(axis=1)
        covariance = (y * f).mean(axis=1) - (rate * said)[::-1]
        least, most = _variance_within((n * said + others * rest) / (n + others))
        weight = np.clip(covariance / ((1 + n / others) * np.maximum([most, least], 1e-300)), 0, 1)
        shifts = np.outer(weight, rest - said[::-1])
        rate = np.clip(rate + np.array([shifts.min(), shifts.max()]), 0, 1)
        of_rest = weight[1] ** 2 * _variance_within(rest)[1] / others
        size = min(_least_size(y, f, weight, of_rest), n + others)
    return float(rate[0]), float(rate[1]), size


def _variance_within(rate: Floats) -> Range:
    """The least and greatest p (1 - p) for a p between two rates."""
    middle = float(np.clip(0.5, rate[0], rate[1]))
    return float((rate * (1 - rate)).min()), middle * (1 - middle)


def _least_size(y: Floats, f: Floats, weight: Floats, of_rest: float) -> float:
    """No more than `_effective_size` for any labels, verdicts and weight between these."""
    n = y.shape[1]
    (counts, least, _), (_, most, _) = ends = _smoothed(y[0], f[0]), _smoothed(y[1], f[1])
    of_truth = np.average(least**2, weights=counts) - np.average(most, weights=counts) ** 2
    corners = np.array([a[1] - each * b[2] for a, b, each in product(ends, ends, weight)])
    # A variance is at most the mean square about any centre, and a square is greatest at a corner.
    squares = (corners - np.average(corners.mean(axis=0), weights=counts)) ** 2
    return max(float(of_truth / (np.average(squares.max(axis=0), weights=counts) / n + of_rest)), n)
