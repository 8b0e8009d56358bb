"""Whether predicted probabilities match what happens, however small they are.

Ten bins of equal width would hold every probability under 0.1 in one, so `calibration_error` takes tenths of the rows.
`observed_to_expected` is a ratio, so it shows a risk of 1% that should be 2% as plainly as 40% against 80%.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.brier import as_probability
from touchstone.estimators.calibration import CalibrationError
from touchstone.estimators.clusters import Sums
from touchstone.estimators.interface import Column, Contrast, Estimator
from touchstone.estimators.intervals import Floats, Intervals
from touchstone.estimators.rates import as_outcome
from touchstone.estimators.smooth import smooth, usual_size

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample

# As (happened, risk, 1): a certain event that did not happen, and an impossible one that did.
_SURPRISES = np.array([[0.0, 1, 1], [1, 0, 1]]).T
_PAIRED_SURPRISES = np.array([[each, old, 1, each, 1 - old, 1] for each in (0.0, 1) for old in (0, 1)]).T


class RiskCalibration(CalibrationError):
    by_rank = True

    def __init__(self, risk: Column, truth: Column) -> None:
        super().__init__(truth, confidence=as_probability(risk))
        self.words = f"the calibration error of {risk.name} for {truth.name}, by tenths of the rows"

    @cached_property
    def values(self) -> Floats:
        truth, risk = (column.values for column in self.columns)
        return _surprise(truth, risk)


class ObservedToExpected(Estimator):
    kind, weighs = "ratio", True

    def __init__(self, risk: Column, truth: Column) -> None:
        self.columns = (as_outcome(truth), as_probability(risk))
        self.words = f"the cases of {truth.name} over the number that {risk.name} predicts"

    def estimate(self, sample: "Sample") -> Intervals:
        return _ratios(sample.sums(self._rows()), sample.tail)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        rows, unknown = self._rows(), _SURPRISES[:, end]
        return _ratios(sample.sums(np.where(np.isnan(rows), unknown[:, None], rows), unknown), sample.tail)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        sums = pair.sums(base._rows(), self._rows())
        found = smooth(
            sums,
            lambda x, _: _ratio(x[3:]) - _ratio(x),
            _PAIRED_SURPRISES,
            (-np.inf, np.inf),
            pair.tail,
            size=usual_size(sums, sums.x[2]),
        )
        return Contrast(replace(found, span=None), _ratio(sums.totals), _ratio(sums.totals[3:]), sums.items)

    @cached_property
    def values(self) -> Floats:
        return _surprise(*(column.values for column in self.columns))

    def _rows(self) -> Floats:
        truth, risk = (column.values for column in self.columns)
        return np.stack([truth, risk, np.ones(len(truth))])


def _ratio(totals: Floats) -> Floats:
    return np.asarray(totals[0] / np.where(totals[1] > 0, totals[1], np.nan))


def _ratios(sums: Sums, tail: float) -> Intervals:
    found = smooth(
        sums, lambda x, _: _ratio(x), _SURPRISES, (0, np.inf), tail, size=usual_size(sums, sums.x[2])
    )
    return replace(found, span=None)


def _surprise(truth: Floats, risk: Floats) -> Floats:
    """Less the mean of each true class, so that a table sorted by class does not look dependent."""
    away, yes = truth - risk, truth == 1
    seen = ~np.isnan(away)
    means = np.bincount(yes[seen], away[seen], 2) / np.maximum(np.bincount(yes[seen], minlength=2), 1)
    return np.asarray(away - np.where(yes, means[1], means[0]))
