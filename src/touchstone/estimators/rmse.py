"""`rmse(actual, predicted)`: the root of the mean squared error, and of that mean's limits.

Heavy tails hide large errors from a sample, so its upper limit decides only where both columns have a range.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.clusters import Sums
from touchstone.estimators.interface import Column, Contrast, Estimator, Unfit
from touchstone.estimators.intervals import Floats, Intervals, combined
from touchstone.estimators.means import means
from touchstone.estimators.ratio import ratios

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample

_LARGEST = 1e150  # its square is still a number


class Rmse(Estimator):
    kind, higher_is_better = "error", False

    def __init__(self, actual: Column, predicted: Column) -> None:
        self.columns = (actual, predicted)
        self.words = f"the root mean squared error of {predicted.name} against {actual.name}"
        if any((np.abs(each) > _LARGEST).any() for c in self.columns for each in (c.values, c.span or 0)):
            raise Unfit(f"a value is beyond {_LARGEST:g}, too large to square.", "Give it in larger units.")
        self._most = np.inf
        if actual.span and predicted.span:
            self.span = (0.0, max(actual.span[1] - predicted.span[0], predicted.span[1] - actual.span[0]))
            self._most = self.span[1] ** 2

    @cached_property
    def values(self) -> Floats:
        return (self.columns[0].values - self.columns[1].values) ** 2

    def estimate(self, sample: "Sample") -> Intervals:
        found = self._roots(sample.sums(self._rows()), sample.tail)
        if self.span:
            return found
        squares = means(sample.observed, sample.tail, seed=sample.seed, resamples=sample.resamples)
        assert squares.error is not None
        with np.errstate(all="ignore"):
            error = squares.error / (2 * found.point)
        return replace(_root(squares), deciding=found.deciding, error=error, parameters={})

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        return self._roots(sample.sums(*self._filled(end)), sample.tail) if self.span else None

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        sums = pair.sums(base._rows(), self._rows())
        before, after = _sides(sums)
        found = self._changes(sums, pair.tail)
        if not self.span:
            changes = pair.changes(pair.base.tally.mean, pair.candidate.tally.mean)[0]
            found = replace(_divided(means(changes, pair.tail), before + after), deciding=found.deciding)
        return Contrast(found, before, after, sums.items)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        if not self.span:
            return None
        (before, old), (after, new) = base._filled(1 - end), self._filled(end)
        return self._changes(pair.sums(before, after, (old, new)), pair.tail)

    def _rows(self) -> Floats:
        return np.stack([self.values, np.ones(len(self.values))])

    def _filled(self, end: int) -> tuple[Floats, Floats]:
        return np.nan_to_num(self._rows(), nan=self._most * end), np.array([self._most * end, 1])

    def _roots(self, sums: Sums, tail: float) -> Intervals:
        return replace(_root(ratios(sums, (0, self._most), tail)), span=self.span)

    def _changes(self, sums: Sums, tail: float) -> Intervals:
        """A difference of roots is the difference of their squares over their sum."""
        squares = ratios(sums.of(sums.x[2] - sums.x[0], sums.x[1]), (-self._most, self._most), tail)
        return _divided(squares, np.add(*_sides(sums)))


def _sides(sums: Sums) -> tuple[Floats, Floats]:
    with np.errstate(invalid="ignore"):
        return np.sqrt(sums.totals[0] / sums.totals[1]), np.sqrt(sums.totals[2] / sums.totals[3])


def _root(squares: Intervals) -> Intervals:
    return replace(combined(lambda each: np.sqrt(np.maximum(each, 0)), squares), effective=squares.effective)


def _divided(squares: Intervals, roots: Floats) -> Intervals:
    def divided(each: Floats) -> Floats:
        with np.errstate(all="ignore"):  # where neither side has any error
            return np.where(roots > 0, each / roots, np.sign(each) * np.sqrt(np.abs(each)))

    return replace(combined(divided, squares), effective=squares.effective)
