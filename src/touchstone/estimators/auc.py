"""`auc(risk, truth)`: the chance that a positive has a higher risk than a negative, with ties counting half.

An item's placement is the share of the other class that it is rightly ordered against (DeLong and others, 1988).
The limits add to the smaller class one cluster that is ordered wrongly, or rightly, against all. So is a missing row.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.clusters import Sums, totals
from touchstone.estimators.interface import Column, Contrast, Estimator
from touchstone.estimators.intervals import ADAPTED, Bools, Floats, Intervals, Ints, Method, Range, combined
from touchstone.estimators.rates import as_outcome
from touchstone.estimators.smooth import Edge, between, edge_from, thin, usual_size, with_cluster

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample

PLACEMENTS = Method(
    "placements/1",
    "auc_worst_case",
    f"DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44:837; {ADAPTED}",
)

# The rows of a cluster's sums: for negatives and positives, their placements, their count, and those with no
# risk; then the rows with no truth.
_PLACED, _COUNT, _LOST, _OPEN = slice(0, 2), slice(2, 4), slice(4, 6), 6
_ABSENT = np.eye(7)[_OPEN]


class Auc(Estimator):
    kind, higher_is_better, weighs = "index", True, True
    span: Range = (0.0, 1.0)

    def __init__(self, risk: Column, truth: Column) -> None:
        self.columns, self.words = (risk, as_outcome(truth)), f"the AUC of {risk.name} for {truth.name}"
        self._risk, self._truth = risk.values, truth.values
        self._seen: Bools = ~np.isnan(risk.values + truth.values)

    def estimate(self, sample: "Sample") -> Intervals:
        if sample.is_plain:  # each row is a cluster, so those of one class and one risk are alike
            rows, cell = sample.sorted_by_cell(self._order)
            sums = Ties(self._risk[rows], self._truth[rows], cell, sample.cells).sums()
        else:
            sums = sample.sums(self._rows(sample, sample.row_weights())[:4])
        return self._scaled(_flagged(areas(sums, (0, 1), sample.tail), sums))

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        sums = sample.sums(self._rows(sample, sample.row_weights(filled=True)), _ABSENT)
        return self._scaled(areas(_with_lost(sums, end), (0, 1), sample.tail))

    def paired(self, base: Self, pair: "Pair") -> Contrast:
        shared = pair.matching.seen[0] & pair.matching.seen[1]
        sums = pair.sums(*self._both(base, pair, shared))
        before, after = sums.of(*sums.x[:4]), sums.of(*sums.x[4:])
        if not np.allclose(before.x[_COUNT], after.x[_COUNT]):
            return self.unpaired(base, pair)  # the method needs one truth for both
        found = areas(sums.of(*(after.x - before.x)[_PLACED], *after.x[_COUNT]), (-1, 1), pair.tail)
        points = [self._scale(_area(each.totals)) for each in (before, after)]
        return Contrast(self._scaled(_flagged(found, after), shift=False), points[0], points[1], sums.items)

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        """An item that lacks a row on either side is wrong against all for one, and right for the other."""
        whole = pair.complete
        before, after = np.split(pair.item_means(*self._both(base, pair, whole)), 2)
        if not np.allclose(before[_COUNT, whole], after[_COUNT, whole]):
            return self.unpaired_at_end(base, pair, end)
        means = np.vstack([(after - before)[_PLACED], after[_COUNT], np.zeros((3, len(whole)))])
        sums = pair.with_gaps(np.where(whole, means, _ABSENT[:, None]), _ABSENT)
        return self._scaled(areas(_with_lost(sums, 2 * end - 1), (-1, 1), pair.tail), shift=False)

    @cached_property
    def values(self) -> Floats:
        """Each risk's rank less the mean of its class, turned so that higher is better."""
        rank, sign = np.full(len(self._risk), np.nan), 2 * self._truth - 1
        ordered, truth = self._risk[self._order], self._truth[self._order].astype(np.intp)
        first = _firsts(ordered)
        last = np.append(first[1:], len(ordered))
        share = np.repeat((first + last) / (2 * max(len(ordered), 1)), last - first)
        means = np.bincount(truth, share, 2) / np.maximum(np.bincount(truth, minlength=2), 1)
        rank[self._order] = share - means[truth]
        return np.asarray(rank * sign)

    @cached_property
    def _order(self) -> Ints:
        """The rows that have both columns, by risk."""
        order = np.argsort(self._risk)
        return order if self._seen.all() else order[self._seen[order]]

    def _rows(self, sample: "Sample", weight: Floats) -> Floats:
        """What each row adds to its cluster's sums. One that weighs nothing has no part in any placement."""
        rows, cell = sample.sorted_by_cell(self._order[weight[self._order] > 0])
        ties = Ties(self._risk[rows], self._truth[rows], cell, sample.cells, weight[rows])
        found, truth = np.zeros((7, len(weight))), self._truth[rows].astype(np.intp)
        found[truth, rows], found[2 + truth, rows] = ties.placements[truth, ties.of_row], 1
        found[_LOST] = (self._truth == np.array([[0], [1]])) & ~self._seen
        found[_OPEN] = np.isnan(self._truth)
        return found

    def _both(self, base: Self, pair: "Pair", chosen: Bools) -> tuple[Floats, Floats]:
        """Each side's rows, placed among the chosen items alone."""
        before, after = (
            side._rows(sample, sample.row_weights() * chosen[place][sample.pack.item])[:4]
            for side, sample, place in zip(
                (base, self), (pair.base, pair.candidate), pair.matching.pairing.places, strict=True
            )
        )
        return before, after

    def _scale(self, area: Floats, *, shift: bool = True) -> Floats:
        return area * (self.span[1] - self.span[0]) + self.span[0] * shift

    def _scaled(self, found: Intervals, *, shift: bool = True) -> Intervals:
        assert found.span is not None
        low, high = self._scale(np.array(found.span, np.float64), shift=shift).tolist()
        return replace(combined(lambda each: self._scale(each, shift=shift), found), span=(low, high))


class Gini(Auc):
    """Twice the AUC, less 1."""

    span = (-1.0, 1.0)

    def __init__(self, risk: Column, truth: Column) -> None:
        super().__init__(risk, truth)
        self.words = f"the Gini coefficient of {risk.name} for {truth.name}"


class Ties:
    """Rows sorted by cell and then by risk, as runs of equal risk."""

    def __init__(
        self, risk: Floats, truth: Floats, cell: Ints, cells: int, weight: Floats | None = None
    ) -> None:
        starts = np.ones(len(risk), np.bool_)
        starts[1:] = (risk[1:] != risk[:-1]) | (cell[1:] != cell[:-1])
        self.of_row, self.cell, self.cells = np.cumsum(starts) - 1, cell[starts], cells
        by_class = np.bincount(2 * self.of_row + truth.astype(np.intp), weight, 2 * len(self.cell))
        self.counts: Floats = np.ascontiguousarray(by_class.reshape(-1, 2).T, np.float64)
        size = np.stack([totals(self.cell, each, cells) for each in self.counts])
        below = (
            np.cumsum(self.counts, axis=1) - self.counts / 2 - (np.cumsum(size, axis=1) - size)[:, self.cell]
        )
        share = below / np.where(size > 0, size, 1)[:, self.cell]
        self.placements: Floats = np.stack([1 - share[1], share[0]])

    def sums(self) -> Sums:
        """For rows that are each a cluster."""
        truth, run = np.nonzero(self.counts)
        x, at, copies = np.zeros((4, len(run))), np.arange(len(run)), self.counts[truth, run]
        x[truth, at], x[2 + truth, at] = self.placements[truth, run], 1
        items = totals(self.cell[run], copies, self.cells).astype(np.int64)
        return Sums(x=x, cell=self.cell[run], copies=copies, items=items)


def areas(sums: Sums, span: Range, tail: float) -> Intervals:
    """`span` holds the worst placement and the best."""
    return between(
        _area(sums.totals), _edge(sums, span[0], 0), _edge(sums, span[1], 1), span, tail, PLACEMENTS
    )


def _area(totals: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(totals[2] > 0, totals[1] / totals[3], np.nan)


def _edge(sums: Sums, value: float, end: int) -> Edge:
    count = sums.totals[_COUNT]
    smaller = np.stack([count[0] < count[1], count[0] >= count[1]])
    added = smaller * np.stack([usual_size(sums, each) for each in sums.x[_COUNT]])
    placed = replace(sums, x=np.vstack([_placed_against(sums, added, value), sums.x[_COUNT]]))
    grown = with_cluster(placed, np.vstack([added * value, added]))
    centre, moves = _area(grown.totals), np.zeros(len(grown.cell))
    for own, size, total in zip(grown.x[_PLACED], grown.x[_COUNT], grown.totals[_COUNT], strict=True):
        others = total[grown.cell] - size
        moves += (own - centre[grown.cell] * size) / np.where(others > 1e-9, others, np.inf)
    return edge_from(grown, centre, moves, end)


def _placed_against(sums: Sums, more: Floats, value: float) -> Floats:
    """The clusters' placements once each class of each cell has `more` items, against which all score `value`."""
    grown = sums.totals[_COUNT] + more
    new = (more / np.where(grown > 0, grown, 1))[::-1, sums.cell]
    return np.asarray(sums.x[_PLACED] * (1 - new) + sums.x[_COUNT] * (new * value))


def _with_lost(sums: Sums, value: float) -> Sums:
    """Rows with no truth move the area most when they even out the classes."""
    known, rows = sums.totals[_COUNT] + sums.totals[_LOST], sums.totals[_OPEN]
    positive = np.clip((known[0] + rows - known[1]) / 2, 0, rows) / np.where(rows > 0, rows, 1)
    lost = sums.x[_LOST] + sums.x[_OPEN] * np.stack([1 - positive, positive])[:, sums.cell]
    placed = _placed_against(sums, sums.of(*lost).totals, value)
    return sums.of(*(placed + lost * value), *(sums.x[_COUNT] + lost))


def _flagged(found: Intervals, sums: Sums) -> Intervals:
    return found.of_classes(thin(sums, sums.x[_COUNT]) & (sums.items > 0))


def _firsts(ordered: Floats) -> Ints:
    return np.flatnonzero(np.diff(ordered, prepend=-np.inf))
