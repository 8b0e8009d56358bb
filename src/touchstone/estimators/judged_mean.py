"""A judge's mean score corrected with a random sample of trusted labels: PPI++ with worst-case limits."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from touchstone.estimators.clusters import totals
from touchstone.estimators.interface import Column
from touchstone.estimators.intervals import (
    ADAPTED,
    Deciding,
    Floats,
    Intervals,
    Ints,
    Method,
    Range,
    Reason,
    labels,
    z_for,
)
from touchstone.estimators.judge import LabelCorrected
from touchstone.estimators.means import RELIABLE_FROM
from touchstone.estimators.worst_case import Moments

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

PPI_MEAN = Method(
    "ppi-mean/1", "ppi_worst_case", f"Angelopoulos, Duchi and Zrnic (2023), arXiv:2311.01453; {ADAPTED}"
)


class CorrectedMean(NamedTuple):
    """Of one cell. Each labelled item stands for its label, less `weight` times the judge's lead over the rest."""

    point: float
    weight: float  # how far the judge is relied on, from 0 to 1
    moments: Moments
    leads: Range  # the least and the most that is taken from a label
    rest_error: float  # the standard error that the unlabelled items add
    clustered: bool
    gold_items: int
    agreement: float  # the share of labels that equal the judge's score
    kappa: float = np.nan

    def limits(self, span: Range, tail: float, further_error: float = 0.0, scale: float = 1.0) -> Floats:
        """How far below and above the point they lie, were this cell `scale` of a larger whole."""
        worst = (span[0] - self.leads[1], span[1] - self.leads[0])
        reach = scale * np.abs(self.moments.limits(worst, tail)[:, 0] - self.moments.figure[0])
        added = z_for(tail) * (scale * self.rest_error + further_error)
        # Labelled and unlabelled items of one cluster may err together, which at worst adds their errors.
        return np.asarray(reach + added if self.clustered else np.hypot(reach, added))


def corrected_mean(
    verdict: Floats, gold: Floats, cluster: Ints | None, weight: float | None = None
) -> CorrectedMean:
    """One entry for each judged item: its score, its label or NaN, and its cluster or -1."""
    labelled = ~np.isnan(gold)
    y, f, rest = gold[labelled], verdict[labelled], verdict[~labelled]
    if weight is None or not len(rest):
        varies = len(rest) and len(y) and verdict.var() > 1e-24
        slope = np.cov(y, f, ddof=0)[0, 1] / ((1 + len(y) / len(rest)) * verdict.var()) if varies else 0.0
        weight = float(np.clip(slope, 0, 1))
    centre = float(rest.mean()) if len(rest) else 0.0
    lead = weight * (verdict - centre)
    own = np.arange(len(verdict))
    code = (
        own
        if cluster is None
        else np.unique(np.where(cluster < 0, -1 - own, cluster), return_inverse=True)[1]
    )
    clusters = int(code.max(initial=-1)) + 1
    sums, sizes = (totals(code[labelled], each, clusters) for each in (y - lead[labelled], np.ones(len(y))))
    moments = Moments.of(sums, sizes, np.zeros(clusters, np.intp), 1)
    pulls = totals(code[~labelled], lead[~labelled], clusters)
    return CorrectedMean(
        point=float(moments.figure[0]),
        weight=weight,
        moments=moments,
        leads=(float(lead.min(initial=0)), float(lead.max(initial=0))),
        rest_error=float(np.sqrt((pulls**2).sum()) / max(len(rest), 1)),
        clustered=clusters < len(verdict),
        gold_items=len(y),
        agreement=float(np.isclose(y, f).mean()) if len(y) else np.nan,
    )


class JudgeCorrectedMean(LabelCorrected):
    kind = "mean"

    def __init__(self, score: Column) -> None:
        super().__init__(score)
        seen = np.concatenate([score.values, self.labels.mean()])
        self._seen = (float(np.nanmin(seen)), float(np.nanmax(seen)))
        self._possible = replace(score, values=seen).possible

    def estimate(self, sample: "Sample") -> Intervals:
        found = self._cells(sample, self.labels.mean())
        return self._intervals(found, sample.tail, np.zeros(sample.cells), np.ones(sample.cells), 0.0)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        """Blank labels go to that end, and so does the true score of whatever has no verdict."""
        if self.span is None or sample.has_strays:
            return None
        tally, gaps, value = sample.tally, sample.gaps, self.span[end]
        weights = [each.weight for each in self._cells(sample, self.labels.mean())]
        found = self._cells(sample, self.labels.mean(value), weights)
        placed = (tally.expected > 0) & ~gaps.loose
        seen = np.where(placed, tally.observed / np.maximum(tally.expected, 1), 0.0)
        items = sample.total(placed) + gaps.loose_items + gaps.unstated
        absent = 1 - totals(sample.grouping.cell, seen, sample.cells) / np.maximum(items, 1)
        # Labelled items that may belong to a cell would be a larger share of its labels than of its items.
        labelled = ~np.isnan(self.labels.mean(value))
        strays = sample.may_join(labelled)
        absent = np.maximum(absent, strays / np.maximum(sample.total(labelled & placed) + strays, 1))
        # With clusters, whole ones may be absent, so the share is only as sure as their number allows.
        independent = items if sample.cluster is None else np.minimum(items, sample.observed.count + 1)
        return self._intervals(found, sample.tail, absent, np.maximum(independent, 1), value)

    def _cells(
        self, sample: "Sample", gold: Floats, weights: list[float] | None = None
    ) -> list[CorrectedMean]:
        verdict = self.verdicts(sample)
        return [
            corrected_mean(
                verdict[at],
                gold[at],
                None if sample.cluster is None else sample.cluster[at],
                weights[cell] if weights else None,
            )
            for cell, at in enumerate(sample.items_by_cell(~np.isnan(verdict)))
        ]

    def _intervals(
        self, found: list[CorrectedMean], tail: float, absent: Floats, items: Floats | Ints, value: float
    ) -> Intervals:
        """`absent` is the share of each cell's items that count as `value`."""
        shown = self.span or self._seen
        observed = np.clip([each.point for each in found], *shown)
        point = observed + absent * (value - observed)
        errors = np.abs(value - observed) * np.sqrt(absent * (1 - absent) / items)

        @cache
        def limits(span: Range, tail: float) -> Floats:
            reach = [
                each.limits(span, tail, *more) for each, *more in zip(found, errors, 1 - absent, strict=True)
            ]
            return np.asarray(np.clip(point + np.array(reach).T * [[-1], [1]], *span))

        low, high = limits(shown, tail)
        clusters = np.array([each.moments.count[0] for each in found])
        return Intervals(
            point=point,
            low=low,
            high=high,
            effective=clusters,
            method=labels(len(found), PPI_MEAN),
            reason=labels(
                len(found),
                None,
                (clusters < RELIABLE_FROM, Reason.FEW_CLUSTERS),
                (clusters == 0, Reason.NO_LABELS),
            ),
            span=self.span,
            tail=tail,
            deciding=Deciding(PPI_MEAN, lambda tail: limits(self._possible, tail)),
            prints_deciding=self.span is not None,
            error=np.maximum(point - low, high - point) / z_for(tail),
            acceleration=np.zeros(len(found)),
            parameters={"judge_weight": [each.weight for each in found]},
            details=found,
        )
