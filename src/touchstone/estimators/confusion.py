"""What the figures of a two-by-two table share: its counts, their worst case, and the paired form.

A missing answer is wrong for the lower limit and right for the upper, and so is an answer whose truth is missing.
Rows that lack both are split between the two classes in the way that moves the figure furthest.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, reduce
from itertools import product
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from touchstone.estimators.clusters import Sums
from touchstone.estimators.interface import Column, Contrast, Estimator
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, Range, further
from touchstone.estimators.rates import as_outcome
from touchstone.estimators.smooth import smooth, thin, usual_size

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample

TN, FP, FN, TP, OPEN = range(5)
# By 3 * truth + answer, with 2 for a blank: where a row counts for the lower limit, and for the upper.
_PLACES = ((TN, FP, FP, FN, TP, FN, FN, FP, OPEN), (TN, FP, TN, FN, TP, TP, TN, TP, OPEN))
_COUNTS = [np.eye(5)[:, list(places)] for places in _PLACES]
_OPEN_AS = ((FP, FN), (TN, TP))
_PARTS = 1024  # of an item, where rows weigh less or more than one
_KINDS = np.eye(4)
_PAIRED_KINDS = np.stack(
    [np.append(_KINDS[a], _KINDS[b]) for same in ((TN, FP), (FN, TP)) for a, b in product(same, same)], axis=1
)


class TwoByTwo(Estimator):
    span: Range
    weighs = True
    guarded: ClassVar[bool] = True  # it needs enough items of each class

    def __init__(self, truth: Column, predicted: Column) -> None:
        self.columns, self.higher_is_better = (as_outcome(truth), as_outcome(predicted)), True
        self._kind = 3 * _coded(truth.values) + _coded(predicted.values)

    @abstractmethod
    def figure(self, tn: Floats, fp: Floats, fn: Floats, tp: Floats) -> Floats: ...

    def intervals(self, sums: Sums, tail: float) -> Intervals:
        size = usual_size(sums, sums.x.sum(axis=0))
        return smooth(sums, lambda totals, _: self.figure(*totals), _KINDS, self.span, tail, size=size)

    def differences(self, sums: Sums, tail: float) -> Intervals:
        """The base's four counts come first."""
        width, size = self.span[1] - self.span[0], usual_size(sums, sums.x[:4].sum(axis=0))
        return smooth(
            sums,
            lambda totals, _: self.figure(*totals[4:]) - self.figure(*totals[:4]),
            self.paired_kinds,
            (-width, width),
            tail,
            size=size,
        )

    paired_kinds: ClassVar[Floats] = _PAIRED_KINDS

    def rows_in(self, place: int) -> Bools:
        """Those with both columns that count in one corner of the table."""
        return np.asarray(self._kind == place + place // 2)

    def counts(self, sample: "Sample") -> Sums:
        return sample.sums_of_kinds(self._kind, _COUNTS[0][:4])

    def estimate(self, sample: "Sample") -> Intervals:
        sums = self.counts(sample)
        return self._flagged(self.intervals(sums, sample.tail), sums)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        sums = sample.sums(_COUNTS[end][:, self._kind], _COUNTS[end][:, -1])
        worst = self._worst_share(sums, end)
        shares = [worst, worst * 0, worst * 0 + 1] if sums.x[OPEN].any() else [worst]
        tried = (self.intervals(_split(sums, 0, share, end), sample.tail) for share in shares)
        return reduce(lambda one, other: further(one, other, end), tried)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        sums = pair.sums(_COUNTS[0][:4, base._kind], _COUNTS[0][:4, self._kind])
        found = self._flagged(self.differences(sums, pair.tail), sums)
        with np.errstate(all="ignore"):
            return Contrast(found, self.figure(*sums.totals[:4]), self.figure(*sums.totals[4:]), sums.items)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        before, after = _COUNTS[1 - end], _COUNTS[end]
        sums = pair.sums(before[:, base._kind], after[:, self._kind], (before[:, -1], after[:, -1]))
        old, new = (
            self._worst_share(sums.of(*sums.x[:5]), 1 - end),
            self._worst_share(sums.of(*sums.x[5:]), end),
        )
        return self.differences(_split(_split(sums, 5, new, end), 0, old, 1 - end), pair.tail)

    @cached_property
    def values(self) -> Floats:
        """Each answer less the mean of its true class, so that a table sorted by class does not look dependent."""
        counts = np.bincount(self._kind, minlength=9)
        of_no, of_yes = (counts[at + 1] / max(counts[at] + counts[at + 1], 1) for at in (0, 3))
        by_kind = np.array([of_no, of_no - 1, np.nan, -of_yes, 1 - of_yes, *[np.nan] * 4])
        return np.asarray(by_kind[self._kind])

    def _flagged(self, found: Intervals, sums: Sums) -> Intervals:
        few = np.isnan(found.point) & (sums.items > 0)
        for tn, fp, fn, tp in sums.x.reshape(len(sums.x) // 4, 4, -1) if self.guarded else ():
            few |= thin(sums, (tn + fp, fn + tp, tn + fn, fp + tp)) & (sums.items > 0)
        return found.of_classes(few)

    def _worst_share(self, sums: Sums, end: int) -> Floats:
        """Of the open rows, the share whose truth is yes. The figure has one turning point along the splits."""
        parts = _PARTS if (sums.x[OPEN] % 1).any() else 1
        totals = sums.totals * parts
        rows, (as_no, as_yes) = np.nan_to_num(totals[OPEN]), _OPEN_AS[end]

        def harm(yes: Floats) -> Floats:
            counts = totals[:4].copy()
            counts[as_no] += rows - yes
            counts[as_yes] += yes
            with np.errstate(all="ignore"):
                return np.asarray(np.nan_to_num(self.figure(*counts) * (1 if end else -1), nan=-np.inf))

        low, high = np.zeros_like(rows), np.ceil(rows)
        while (going := low < high).any():
            middle = (low + high) // 2
            rising = harm(np.minimum(middle + 1, rows)) >= harm(np.minimum(middle, rows))
            low, high = np.where(going & rising, middle + 1, low), np.where(going & ~rising, middle, high)
        return np.asarray(np.minimum(low, rows) / np.where(rows > 0, rows, 1))


def _coded(values: Floats) -> Ints:
    return np.asarray(np.fmin(values, 2).astype(np.uint8))


def _split(sums: Sums, first: int, share: Floats, end: int) -> Sums:
    """The open rows of the table that starts at row `first` are yes in `share` of their clusters' copies."""
    open_rows, (as_no, as_yes) = sums.x[first + OPEN], _OPEN_AS[end]
    having, x = np.flatnonzero(open_rows), np.delete(sums.x, first + OPEN, axis=0)
    copies = np.ones(len(sums.cell)) if sums.copies is None else sums.copies.copy()
    twins, moved = x[:, having], copies[having] * share[sums.cell[having]]
    twins[first + as_yes] += open_rows[having]
    x[first + as_no] += open_rows
    copies[having] -= moved
    return replace(
        sums,
        x=np.hstack([x, twins]),
        cell=np.append(sums.cell, sums.cell[having]),
        copies=np.append(copies, moved),
    )
