"""Items by cell: the one owner of replicates, clusters, weights and gaps, so that no estimator sets them up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from touchstone.caching import cached_property
from touchstone.estimators.clusters import (
    Clusters,
    Sums,
    cluster_numbers,
    padded,
    to_sums,
    totals,
)
from touchstone.estimators.intervals import TAIL, Bools, Floats, Intervals, Ints, Range, further
from touchstone.estimators.rates import to_share
from touchstone.figures.cells import Grouping
from touchstone.figures.gaps import Gaps, with_strays, worst_placing
from touchstone.figures.pack_rows import PackRows, Tally

_ROUNDING = 1e-6  # of an item


@dataclass(frozen=True, kw_only=True)
class Sample:
    pack: PackRows
    tally: Tally  # of the figure: which rows have all that it needs
    grouping: Grouping
    cluster: Ints | None  # of each item, -1 for one in none
    unmatched: Ints | int = 0  # in each cell, items that only the other side of a pair has
    tail: float = TAIL
    seed: int = 0
    resamples: int | None = None

    @property
    def cells(self) -> int:
        return len(self.grouping.cells)

    @property
    def has_strays(self) -> bool:
        """Some absent rows may be of any item, seen or not."""
        return self.pack.shortfall.stray > 0

    @property
    def is_plain(self) -> bool:
        """Each row is an item, each item a cluster, and all weigh the same."""
        pack = self.pack
        single = len(pack.rows) == len(pack.item) and pack.shortfall.replicates == 1
        return single and self.cluster is None and pack.weight is None

    def total(self, by_item: Floats | Ints | Bools) -> Ints:
        """A count, for each cell."""
        return totals(self.grouping.cell, by_item.astype(np.float64, copy=False), self.cells).astype(np.int64)

    def clusters(self, means: Floats, rows: Ints | None = None) -> Clusters:
        """From each item's mean over `rows` rows. An item with NaN is left out."""
        return self.grouping.clusters(means, self.cluster, rows)

    @cached_property
    def observed(self) -> Clusters:
        return self.clusters(self.tally.mean, self.tally.observed)

    def items_by_cell(self, chosen: Bools | None = None) -> list[Ints]:
        items = np.arange(len(self.pack.rows)) if chosen is None else np.flatnonzero(chosen)
        return _split(items, self.grouping.cell[items], self.cells)

    def rows_by_cell(self) -> Iterator[tuple[Ints | slice, Ints | None, Ints | None]]:
        """Each cell's rows, with their items if those repeat, and their clusters if there are any."""
        item, repeated = self.pack.item, len(self.pack.rows) < len(self.pack.item)
        whole = self.cells == 1 and isinstance(self.tally.due, slice)
        due = np.arange(0 if whole else len(item))[self.tally.due]
        for rows in [slice(None)] if whole else _split(due, self.grouping.cell[item[due]], self.cells):
            yield (
                rows,
                item[rows] if repeated else None,
                None if self.cluster is None else self.cluster[item[rows]],
            )

    def sorted_by_cell(self, rows: Ints) -> tuple[Ints, Ints]:
        """Of these rows, those with a value: cell by cell, and otherwise in their order. And each one's cell."""
        if not isinstance(self.tally.seen, slice):
            rows = rows[self.tally.seen[rows]]
        if self.cells == 1:
            return rows, np.zeros(len(rows), np.intp)
        cell = self.grouping.cell.astype(np.min_scalar_type(self.cells))[self.pack.item][rows]
        order = np.argsort(cell, kind="stable")  # in linear time, for so narrow a type
        return rows[order], cell[order].astype(np.intp)

    def row_weights(self, *, filled: bool = False) -> Floats:
        """Each row's share of its item's weight, as `sums` weighs it. `filled` counts the item's missing rows too."""
        size = self.tally.expected if filled else self.tally.observed
        return np.asarray(self.weight / np.maximum(size, 1))[self.pack.item]

    def cluster_sizes(self, *, filled: bool = False) -> tuple[Sums, Ints]:
        """The clusters of `sums`, and the place among them of each item that has a value."""
        chosen = (self.tally.expected > 0) & ~self.gaps.loose if filled else self.tally.observed > 0
        place = np.cumsum(chosen) - 1
        if self.cluster is not None:
            place[chosen] = cluster_numbers(self.cluster[chosen], self.grouping.cell[chosen])[0]
        return self.with_gaps(np.ones((1, len(chosen))), chosen, np.ones(1) if filled else None), place

    def sums_of_kinds(self, kind: Ints, columns: Floats) -> Sums:
        """As `sums(columns[:, kind])`. Rows that are each a cluster are only counted, which is far quicker."""
        kinds, seen = columns.shape[1], self.tally.seen
        if not self.is_plain or kinds * self.cells > 4 * len(kind) + 4096:
            return self.sums(columns[:, kind])
        code = kind if self.cells == 1 else self.grouping.cell[self.pack.item] * kinds + kind
        counts = np.bincount(code[seen], minlength=kinds * self.cells).reshape(self.cells, kinds)
        cell, which = np.nonzero(counts)
        return Sums(
            x=columns[:, which],
            cell=cell,
            copies=counts[cell, which].astype(np.float64),
            items=counts.sum(axis=1),
        )

    @cached_property
    def gaps(self) -> Gaps:
        grouping, shortfall, tally = self.grouping, self.pack.shortfall, self.tally
        if (
            tally.missing is None
            and grouping.unset is None
            and not (shortfall.unplaced or np.any(self.unmatched))
        ):
            return Gaps.none(self.cells, len(self.pack.rows), shortfall.replicates)
        unset = False if grouping.unset is None else grouping.unset
        missing = np.zeros(len(self.pack.rows), np.intp) if tally.missing is None else tally.missing
        lacking = missing > 0
        blank = lacking & (tally.observed == 0)
        homeless = blank & unset
        loose = homeless | (blank & (False if self.cluster is None else self.cluster < 0))
        none, placed = np.zeros(self.cells, np.int64), np.flatnonzero(lacking & ~homeless)
        return Gaps(
            placed=np.bincount(grouping.cell[placed], missing[placed], self.cells).astype(np.int64)
            + self.unmatched,
            unplaced=shortfall.unplaced + int(missing[homeless].sum()),
            unstated=none if unset is False else grouping.from_unset(tally.observed > 0).astype(np.int64),
            loose=loose,
            loose_items=np.bincount(grouping.cell[loose & ~homeless], minlength=self.cells)
            + (shortfall.items + int(homeless.sum()) + self.unmatched),
            loose_rows=int(missing[loose].min(initial=shortfall.replicates)),
        )

    def may_join(self, chosen: Bools) -> Ints:
        """For each cell, how many of the chosen items lack a key and may belong to it."""
        if self.grouping.unset is None:
            return np.zeros(self.cells, np.int64)
        stated = self.grouping.from_unset(chosen & (self.tally.observed > 0)).astype(np.int64)
        return np.asarray(stated + (chosen & self.gaps.loose & self.grouping.unset).sum())

    def at_end(
        self,
        means: Floats,
        rows: Ints | None,
        span: Range,
        end: int,
        estimate: Callable[[Clusters], Intervals],
        *,
        neutral: float | None = None,
        more: int = 0,
    ) -> Intervals:
        """Every cell's interval for a mean, with all that is missing, and `more` items, at one end of the span.

        `means` are the items' means over `rows` rows, with their own missing values already there.
        An item that lacks a key joins a cell as far as it lies from `neutral`, by default the other end.
        """
        gaps, shortfall, value = self.gaps, self.pack.shortfall, span[end]
        known = np.where(gaps.loose, np.nan, means)
        seen, start = self.clusters(known, rows), span[1 - end] if neutral is None else neutral
        joining, each = (
            np.zeros_like(gaps.unstated),
            1 if shortfall.stray or rows is None else gaps.loose_rows,
        )
        if gaps.unstated.any():
            # In a cluster any item does harm, by making the clusters less even.
            pull = (
                np.clip(to_share(known, (start, value)), 0, 1) if self.cluster is None else ~np.isnan(known)
            )
            joining = np.ceil(self.grouping.from_unset(np.nan_to_num(pull)) - _ROUNDING).astype(np.int64)
            joining, each = np.maximum(joining, (seen.items == 0) & (gaps.unstated > 0)), 1
        loose = gaps.loose_items + more + joining
        added = loose + shortfall.stray
        grown = padded(seen, added, value, each) if added.any() else seen
        tried = [estimate(grown)]
        if (idle := np.maximum(gaps.unstated - joining, 0)).any():
            tried.append(estimate(padded(grown, idle, start)))
        if self.cluster is not None:
            tried += worst_placing(seen, added, each, span, end, estimate)
        found = reduce(lambda one, other: further(one, other, end), tried)
        return with_strays(found, seen, loose, shortfall, end) if shortfall.stray else found

    def item_means(self, columns: Floats, unknown: Floats | None = None) -> Floats:
        """From a row for each column, the same with an entry for each item; NaN for one with no value.

        With `unknown`, the values of an absent row, missing rows count too, as `columns` has filled them.
        """
        tally, item = self.tally, self.pack.item
        rows, size = (tally.seen, tally.observed) if unknown is None else (tally.due, tally.expected)
        sums = np.stack([np.bincount(item[rows], each[rows], len(size)) for each in columns]).astype(
            np.float64
        )
        if unknown is not None:
            absent = size - np.bincount(item[rows], minlength=len(size))
            sums += np.where(absent > 0, unknown[:, None] * absent, 0)
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / size)

    def sums(self, columns: Floats, unknown: Floats | None = None) -> Sums:
        """As `item_means`, summed within clusters. Whatever may belong to a cell joins it as `unknown`."""
        chosen = (self.tally.observed if unknown is None else self.tally.expected) > 0
        return self.with_gaps(self.item_means(columns, unknown), chosen, unknown)

    def with_gaps(self, by_item: Floats, chosen: Bools, unknown: Floats | None) -> Sums:
        if unknown is None:
            return self.summed(by_item, chosen)
        found, (added, heaviest) = (
            self.summed(by_item, chosen & ~self.gaps.loose),
            self.unplaced(self.gaps.loose),
        )
        cell = np.flatnonzero(added)
        # Together they do most harm, so with clusters they form one. A stray row could move any item.
        size = np.full(len(cell), heaviest) if self.cluster is None else added[cell]
        copies = added[cell] / size
        extra = unknown[:, None] * (np.nan * size if self.has_strays else size)
        return replace(
            found,
            x=np.hstack([found.x, extra]),
            cell=np.append(found.cell, cell),
            copies=np.append(np.ones(len(found.cell)), copies),
        )

    @cached_property
    def weight(self) -> Floats:
        return np.ones(len(self.pack.rows)) if self.pack.weight is None else self.pack.weight

    @cached_property
    def unset(self) -> Bools:
        """The items that lack a key."""
        return np.zeros(len(self.pack.rows), np.bool_) if self.grouping.unset is None else self.grouping.unset

    def unplaced(self, loose: Bools) -> tuple[Floats, float]:
        """The weight that may yet join each cell, NaN if it is not known, and the most that one such item has.

        It is that of the `loose` items, of absent ones, and of those that lack a key.
        """
        weight, unset, shortfall = self.weight, self.unset, self.pack.shortfall
        unstated = unset & (self.tally.observed > 0) & ~loose
        absent = shortfall.items + shortfall.stray + np.asarray(self.unmatched)
        added = (
            totals(self.grouping.cell, np.where(loose & ~unset, weight, 0), self.cells)
            + weight[loose & unset].sum()
            + self.grouping.from_unset(np.where(unstated, weight, 0))
            + (absent if self.pack.weight is None else np.where(absent, np.nan, 0))
        )
        return added, np.fmax.reduce(weight[loose | unstated], initial=0) or 1.0

    def summed(self, by_item: Floats, chosen: Bools) -> Sums:
        cluster, weight = None if self.cluster is None else self.cluster[chosen], self.pack.weight
        x = by_item[:, chosen] if weight is None else by_item[:, chosen] * weight[chosen]
        found = to_sums(x, self.grouping.cell[chosen], self.cells, cluster)
        return replace(found, weighted=weight is not None)


def _split(members: Ints, cell: Ints, cells: int) -> list[Ints]:
    return np.split(
        members[np.argsort(cell, kind="stable")], np.cumsum(np.bincount(cell, minlength=cells))[:-1]
    )
