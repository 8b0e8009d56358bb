"""`bleu(counts)` and `chrf(counts)`: a corpus's score from its segments' n-gram counts, as sacreBLEU computes it.

The limits add one segment of the usual length that matches nothing, or everything. A missing one could be of any
length, so it leaves no bounds.
"""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from touchstone.estimators.clusters import Sums
from touchstone.estimators.interface import Contrast, Estimator, Family, Unfit
from touchstone.estimators.intervals import Floats, Intervals
from touchstone.estimators.smooth import smooth

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample


class CorpusScore(Estimator):
    """Its columns are `matched_n` and `written_n` for each order n, and then the reference's counts."""

    kind, span, higher_is_better = "index", (0.0, 100.0), True
    title: ClassVar[str]
    orders: ClassVar[int]
    reference_orders: ClassVar[int]

    def __init__(self, counts: Family) -> None:
        parts = (("matched", self.orders), ("written", self.orders), ("reference", self.reference_orders))
        self.columns = tuple(counts[f"{part}_{n + 1}"] for part, orders in parts for n in range(orders))
        self._rows, self.words = np.stack([each.values for each in self.columns]), f"the corpus {self.title}"
        matched, written, _ = self._parts(self._rows)
        if (self._rows < 0).any() or (matched > written).any():
            raise Unfit("a count is negative, or more matched than was written.", "Correct the counts.")

    @abstractmethod
    def score(self, matched: Floats, written: Floats, reference: Floats) -> Floats: ...

    def estimate(self, sample: "Sample") -> Intervals:
        sums = sample.sums(self._rows)
        return smooth(sums, lambda x, _: self._of(x), self._segments(sums), self.span, sample.tail)

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        sums, rows = pair.sums(base._rows, self._rows), len(self._rows)
        before, after = (self._segments(sums.of(*side)) for side in np.split(sums.x, 2))
        kinds = np.concatenate([np.repeat(before, 3, axis=1), np.tile(after, (1, 3, 1))])
        found = smooth(
            sums, lambda x, _: self._of(x[rows:]) - self._of(x[:rows]), kinds, (-100, 100), pair.tail
        )
        return Contrast(found, self._of(sums.totals[:rows]), self._of(sums.totals[rows:]), sums.items)

    @cached_property
    def values(self) -> Floats:
        """A segment's matches of the first order, less its share of them all."""
        matched, written = self._rows[0] + 0 * self._rows.sum(axis=0), self._rows[self.orders]
        return np.asarray(matched - written * np.nansum(matched) / max(np.nansum(written), 1))

    def _parts(self, x: Floats) -> list[Floats]:
        return np.split(x, [self.orders, 2 * self.orders])

    def _of(self, totals: Floats) -> Floats:
        matched, written, reference = self._parts(totals)
        with np.errstate(all="ignore"):
            return np.where(
                reference[0] > 0, np.minimum(self.score(matched, written, reference), 100), np.nan
            )

    def _segments(self, sums: Sums) -> Floats:
        """For each cell, a cluster of the usual length that is all wrong, one that is empty, and one that is right."""
        length = self._parts(sums.x)[2][0]
        with np.errstate(all="ignore"):
            usual = np.nan_to_num(sums.total(length * length) / sums.total(length))
        shares = np.repeat(
            [[0, 0, 1], [1, 0, 1], [1, 1, 1]], [self.orders] * 2 + [self.reference_orders], axis=0
        )
        return np.asarray(shares[:, :, None] * usual)


class Bleu(CorpusScore):
    title, orders, reference_orders = "BLEU", 4, 1

    def score(self, matched: Floats, written: Floats, reference: Floats) -> Floats:
        """The kth order with no match counts as 1 / 2^k of one."""
        smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched <= 0, axis=0))
        brevity = np.minimum(1 - reference[0] / written[0], 0)
        found = 100 * np.exp(brevity + np.log(smoothed / written).mean(axis=0))
        return np.where((written > 0).all(axis=0) & (matched > 0).any(axis=0), found, 0)


class Chrf(CorpusScore):
    title, orders, reference_orders = "chrF", 6, 6

    def score(self, matched: Floats, written: Floats, reference: Floats) -> Floats:
        """Over the orders that both sides have, with recall weighing twice as much as precision."""
        used = (written > 0) & (reference > 0)
        precision, recall = (
            np.where(used, matched / each, 0).sum(axis=0) / used.sum(axis=0) for each in (written, reference)
        )
        return np.asarray(np.nan_to_num(500 * precision * recall / (4 * precision + recall)))
