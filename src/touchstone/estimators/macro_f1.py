"""`macro_f1(truth, predicted)`: the mean of each class's F1 score.

The point is over the classes that the cell has, as truth or as an answer. A class with no true item there
scores 0 for the lower limit and 1 for the upper. For the lower limit a missing answer is a miss for its own
class and a false alarm for every other.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.clusters import Sums
from touchstone.estimators.interface import ClassNames, Contrast, Estimator
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints
from touchstone.estimators.smooth import FEWEST_IN_CLASS, OfTotals, between, edge, usual_size

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample


class MacroF1(Estimator):
    """A cluster's sums are three blocks with a row for each class: its hits, its true items and its answers."""

    kind, span, higher_is_better = "index", (0.0, 1.0), True
    weighs = True

    def __init__(self, truth: ClassNames, predicted: ClassNames) -> None:
        self.columns = self._sides = (truth, predicted)
        self.words = f"the macro-F1 of {predicted.name} against {truth.name}"
        self.classes = sorted({*truth.classes, *predicted.classes})

    def estimate(self, sample: "Sample") -> Intervals:
        sums = sample.sums_of_kinds(*self._kinds(self.classes, 0))
        return _scores(sums, _size(sample), sample.tail).of_classes(_thin(sums))

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        kind, counts = self._kinds(self.classes, end)
        return _scores(sample.sums(counts[:, kind], counts[:, -1]), _size(sample, filled=True), sample.tail)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        classes = sorted({*base.classes, *self.classes})
        (old, earlier), (new, later) = base._kinds(classes, 0), self._kinds(classes, 0)
        sums = pair.sums(earlier[:, old], later[:, new])
        before, after = (sums.of(*side) for side in np.split(sums.x, 2))
        found = _changes(sums, _size(pair.both), pair.tail).of_classes(_thin(before) | _thin(after))
        return Contrast(found, _point(before.totals), _point(after.totals), sums.items)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        classes = sorted({*base.classes, *self.classes})
        (old, before), (new, after) = base._kinds(classes, 1 - end), self._kinds(classes, end)
        sums = pair.sums(before[:, old], after[:, new], (before[:, -1], after[:, -1]))
        return _changes(sums, _size(pair.both, filled=True), pair.tail)

    @cached_property
    def values(self) -> Floats:
        """Whether each answer is right, less the recall of its class."""
        truth, answer = self._codes(self.classes)
        seen = np.maximum(truth, answer) < len(self.classes)
        recall = np.bincount(truth, seen & (truth == answer)) / np.maximum(np.bincount(truth, seen), 1)
        return np.where(seen, (truth == answer) - recall[truth], np.nan)

    def _codes(self, classes: list[str]) -> list[Ints]:
        """A blank comes after the last class."""
        return [
            np.nan_to_num(each.coded_as(classes), nan=len(classes)).astype(np.intp) for each in self._sides
        ]

    def _kinds(self, classes: list[str], end: int) -> tuple[Ints, Floats]:
        """Each row's kind, and the counts of each kind. The last is a row of which nothing is known."""
        blank, (truth, answer) = len(classes), self._codes(classes)
        pair = truth * (blank + 1) + answer
        occurs = np.bincount(pair, minlength=(blank + 1) ** 2) > 0
        occurs[-1] = True
        true, said = np.divmod(np.flatnonzero(occurs), blank + 1)
        is_true, is_said = (np.arange(blank)[:, None] == each for each in (true, said))
        hit, lacking = is_true & is_said, np.maximum(true, said) == blank
        if end:  # right, in whichever class it could have been
            right = is_true | is_said | (np.minimum(true, said) == blank)
            hit, is_true, is_said = (np.where(lacking, right, each) for each in (hit, is_true, is_said))
        else:
            is_said = np.where(lacking, ~is_true, is_said)
        return (np.cumsum(occurs) - 1)[pair], np.vstack([hit, is_true, is_said]).astype(np.float64)


def _by_class(totals: Floats, more: Floats | float = 0.0, *, right: bool = False) -> Floats:
    """Each class's F1, after `more` hits or mistakes."""
    hit, true, said = np.split(totals, 3)
    size = true + said + more * (1 + right)
    return np.asarray(2 * (hit + more * right) / np.where(size > 1e-9, size, np.inf))


def _present(totals: Floats) -> Bools:
    _, true, said = np.split(totals, 3)
    return np.asarray(true + said > 0)


def _point(totals: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(_by_class(totals).sum(axis=0) / _present(totals).sum(axis=0))


def _item(classes: int, true: Ints, said: Ints) -> Floats:
    """The counts of one item for each cell."""
    is_true, is_said = (np.arange(classes)[:, None] == each for each in (true, said))
    return np.vstack([is_true & is_said, is_true, is_said]).astype(np.float64)


def _best_two(own: Floats, other: Floats) -> tuple[Ints, Ints]:
    """For each cell, the two different classes with the least sum."""
    ranked = np.argsort(other, axis=0, kind="stable")[:2]
    partner = np.where(np.arange(len(own))[:, None] == ranked[0], ranked[-1], ranked[0])
    first = (own + np.take_along_axis(other, partner, axis=0)).argmin(axis=0)
    return first, partner[first, np.arange(own.shape[1])]


def _size(sample: "Sample", *, filled: bool = False) -> Floats:
    sizes = sample.cluster_sizes(filled=filled)[0]
    return usual_size(sizes, sizes.x[0])


def _scores(sums: Sums, size: Floats, tail: float) -> Intervals:
    totals, classes = sums.totals, len(sums.x) // 3
    now, tested = _by_class(totals), totals[classes : 2 * classes] > 0
    loss, gain = _by_class(totals, size) - now, (_by_class(totals, size, right=True) - now) * tested
    added = _item(classes, *_best_two(loss, loss)), _item(classes, *[gain.argmax(axis=0)] * 2)

    def with_untested_at(end: int) -> OfTotals:
        return lambda each, cell: np.where(tested[:, cell], _by_class(each), end).mean(axis=0)

    lower, upper = (edge(sums, with_untested_at(end), added[end][:, None], end, size) for end in (0, 1))
    return between(_point(totals), lower, upper, (0.0, 1.0), tail)


def _changes(sums: Sums, size: Floats, tail: float) -> Intervals:
    """The base's sums come first. The added cluster is one that one system gets right and the other wrong."""
    sides, classes = np.split(sums.totals, 2), len(sums.x) // 6
    weights = [_present(each) / np.maximum(_present(each).sum(axis=0), 1) for each in sides]

    def change(totals: Floats, cell: Ints) -> Floats:
        before, after = (
            _by_class(each) * w[:, cell] for each, w in zip(np.split(totals, 2), weights, strict=True)
        )
        return np.asarray((after - before).sum(axis=0))

    def added(end: int) -> Floats:
        winner, loser = sides[end], sides[1 - end]
        gain = (_by_class(winner, size, right=True) - _by_class(winner)) * weights[end]
        loss = (_by_class(loser, size) - _by_class(loser)) * weights[1 - end]
        true, said = _best_two(loss - gain, loss)
        both = [_item(classes, true, true), _item(classes, true, said)]
        return np.vstack(both[::-1] if end else both)[:, None]

    lower, upper = (edge(sums, change, added(end), end, size) for end in (0, 1))
    return between(_point(sides[1]) - _point(sides[0]), lower, upper, (-1.0, 1.0), tail)


def _thin(sums: Sums) -> Bools:
    """A class that is only ever an answer scores 0 whatever happens, so it needs no items."""
    _, true, said = np.split(sums.of(*(sums.x > 0)).totals, 3)
    few = (np.minimum(true, said) < FEWEST_IN_CLASS) & true.any(axis=1, keepdims=True)
    return np.asarray(few.any(axis=0) & (sums.items > 0))
