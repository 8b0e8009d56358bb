"""Items as independent clusters, which is what every statistic is computed from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from touchstone.caching import cached_property
from touchstone.estimators.intervals import Bools, Floats, Ints

_SPLIT = 1.5 * 2.0**28  # adding it rounds to a multiple of 2^-24


@dataclass(frozen=True, kw_only=True)
class Clusters:
    """An item in no declared cluster is one by itself. Each cluster lies in one cell."""

    value: Floats  # the mean of the cluster's item means
    cell: Ints
    size: Floats | None  # items in each cluster; None when every cluster is one item
    copies: Floats | None = None  # how many alike clusters each stands for; set by `padded`
    # For each cell:
    rows: Ints
    items: Ints
    inverse_rows: Floats  # the sum over items of 1 / rows
    magnitude: Floats | None = None  # of the numbers subtracted, if values are differences

    @property
    def cells(self) -> int:
        return len(self.items)

    def total(self, each: Floats) -> Floats:
        return totals(self.cell, each if self.copies is None else each * self.copies, self.cells)

    def spread(self, by_cell: NDArray[Any]) -> NDArray[Any]:
        """A figure of each cell, at each of its clusters."""
        if self.cells == 1:
            return np.broadcast_to(by_cell, self.value.shape)
        return by_cell.take(self.cell)

    def mean(self, each: Floats) -> Floats:
        """Weighted by items; NaN in an empty cell."""
        scale = power_of_two(np.maximum(self.largest(np.abs(each)), 0))
        fine = each / self.spread(scale)
        # The leading bits add up exactly, so row order cannot tip a mean across a threshold.
        coarse = (fine + _SPLIT) - _SPLIT
        fine -= coarse
        if self.size is not None:
            coarse, fine = coarse * self.size, fine * self.size
        return (self.total(coarse) + self.total(fine)) / np.where(self.items > 0, self.items, np.nan) * scale

    def weighted(self, each: Floats) -> Floats:
        """Each cluster's figure times its share of the cell's items."""
        shared: Floats = (each if self.size is None else each * self.size) / self.spread(self.items)
        return shared

    def variance(self, mean: Floats) -> Floats:
        """Of one independent cluster, about each cell's mean."""
        return self.independent * self.total(self.weighted(self.value - self.spread(mean)) ** 2)

    def largest(self, each: Floats) -> Floats:
        if self.cells == 1:
            return np.array([each.max(initial=-np.inf)])
        found = np.full(self.cells, -np.inf)
        np.maximum.at(found, self.cell, each)
        return found

    @cached_property
    def count(self) -> Ints:
        return self.items if self.size is None else self.total(np.ones(len(self.cell))).astype(np.int64)

    @cached_property
    def independent(self) -> Floats:
        """Kish's count of clusters: fewer than `count` where their sizes differ."""
        items = self.items.astype(np.float64)
        return items if self.size is None else items**2 / np.maximum(self.total(self.size**2), 1)


@dataclass(frozen=True, kw_only=True)
class Sums:
    """For a statistic of several columns: each item's mean of them, summed within its cluster."""

    x: Floats  # a row for each column, and a column for each cluster
    cell: Ints
    copies: Floats | None = None
    items: Ints  # in each cell
    weighted: bool = False  # each item was multiplied by its weight

    @property
    def cells(self) -> int:
        return len(self.items)

    @cached_property
    def totals(self) -> Floats:
        """A row for each column, and a column for each cell."""
        return np.stack([self.total(each) for each in self.x])

    def of(self, *rows: Floats) -> "Sums":
        return replace(self, x=np.stack(rows))

    def total(self, each: Floats) -> Floats:
        return totals(self.cell, each if self.copies is None else each * self.copies, self.cells)


def to_sums(x: Floats, cell: Ints, cells: int, cluster: Ints | None = None) -> Sums:
    """`x` has a column for each item."""
    items = np.bincount(cell, minlength=cells)
    if cluster is not None:
        number, cell = cluster_numbers(cluster, cell)
        x = np.stack([np.bincount(number, row, len(cell)).astype(np.float64) for row in x])
    return Sums(x=x, cell=cell, items=items)


def cluster_numbers(cluster: Ints, cell: Ints) -> tuple[Ints, Ints]:
    """Each item's place among the clusters of `to_sums`, and each cluster's cell."""
    return group(own_cluster_if_none(cluster), cell)


def padded(clusters: Clusters, count: ArrayLike, value: float, rows: int = 1) -> Clusters:
    """Add `count` items (a number, or one for each cell) of one value, each a cluster with `rows` rows.

    For bounding missing values with `rates`, `ranged` and `paired_rates`. The cost ignores `count`.
    """
    added = np.broadcast_to(np.asarray(count, dtype=np.int64), clusters.items.shape)
    # A few stand alone, since a rate's limits look at single clusters.
    copies = np.stack([added > 0, added > 1, added > 2, np.maximum(added - 3, 0)]).astype(np.float64)
    cell = np.nonzero(copies)[1]
    return replace(
        clusters,
        value=np.append(clusters.value, np.full(len(cell), value)),
        cell=np.append(clusters.cell, cell),
        size=None if clusters.size is None else np.append(clusters.size, np.ones(len(cell))),
        copies=np.append(
            np.ones(len(clusters.cell)) if clusters.copies is None else clusters.copies, copies[copies > 0]
        ),
        rows=clusters.rows + added * rows,
        items=clusters.items + added,
        inverse_rows=clusters.inverse_rows + added / rows,
    )


def power_of_two(size: Floats) -> Floats:
    """Dividing by it is exact, and brings `size` into [1, 2)."""
    scale: Floats = np.ldexp(1.0, np.frexp(size)[1] - 1)
    return scale


def totals(code: Ints, each: Floats, length: int) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        if length == 1:
            return np.array([each.sum()], dtype=np.float64)
        found = np.zeros(length)
        np.add.at(found, code, each.astype(np.float64, copy=False))  # quicker than bincount
        return found


def group(code: Ints, cell: Ints) -> tuple[Ints, Ints]:
    """Number the (cell, code) pairs from 0. Gives each entry's number, and each number's cell."""
    if len(code) == 0:
        return code, cell
    width = int(code.max()) + 1
    if width <= 16 * len(code):
        home = np.full(width, -1, dtype=np.intp)
        home[code] = cell
        # If each code lies in one cell, no sort is needed.
        if not cell.any() or np.array_equal(home.take(code), cell):
            used = home >= 0
            return (code, home) if used.all() else ((np.cumsum(used) - 1).take(code), home[used])
    else:
        code = np.unique(code, return_inverse=True)[1]
        width = int(code.max()) + 1
    pairs, number = np.unique(cell.astype(np.int64) * width + code, return_inverse=True)
    return number, pairs // width


def joined(one: Ints | None, other: Ints | None) -> Ints | None:
    """Items that share a cluster in either share one here. -1 is no cluster."""
    if one is None or other is None or np.array_equal(one, other):
        return other if one is None else one
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    width = int(max(one.max(), other.max())) + 1
    both = (one >= 0) & (other >= 0)
    links = coo_array((np.ones(both.sum()), (one[both], other[both] + width)), shape=(2 * width, 2 * width))
    component = connected_components(links, directed=False)[1]
    return np.where(one >= 0, component[one], np.where(other >= 0, component[other + width], -1))


def to_clusters(
    values: ArrayLike,
    *,
    cell: ArrayLike | None = None,
    cells: int | None = None,
    cluster: ArrayLike | None = None,
    rows: ArrayLike | None = None,
) -> Clusters:
    """Average items within clusters. Each value is an item's mean over `rows` rows; NaN is left out.

    `cell` and `cluster` hold an integer code for each item, and a negative cluster means none.
    """
    value = np.asarray(values, dtype=np.float64)
    home = np.zeros(len(value), np.intp) if cell is None else _codes(cell)
    cells = int(home.max(initial=0)) + 1 if cells is None else cells
    repeats, shared = (None if each is None else np.asarray(each) for each in (rows, cluster))
    return Membership(~np.isnan(value), home, cells, shared, repeats).of(value)


class Membership:
    """The cluster of each item that is `seen`. Figures that lack the same items can share one."""

    def __init__(self, seen: Bools, cell: Ints, cells: int, cluster: Ints | None, rows: Ints | None) -> None:
        self._given = seen, cluster, rows
        self._keep = keep = slice(None) if seen.all() else seen
        home, repeats = cell[keep], None if rows is None else rows[keep].astype(np.float64)
        items = np.array([len(home)]) if cells == 1 else np.bincount(home, minlength=cells)
        self._number: Ints | None = None
        self._clusters = Clusters(
            value=np.empty(0),
            cell=home,
            size=None,
            items=items,
            rows=items if repeats is None else totals(home, repeats, cells).astype(np.int64),
            inverse_rows=items.astype(np.float64) if repeats is None else totals(home, 1 / repeats, cells),
        )
        if cluster is not None:
            number, home = group(own_cluster_if_none(_codes(cluster)[keep]), home)
            if len(home) < len(number):
                size = np.bincount(number, minlength=len(home)).astype(np.float64)
                self._number, self._clusters = number, replace(self._clusters, cell=home, size=size)

    def is_for(self, seen: Bools, cluster: Ints | None, rows: Ints | None) -> bool:
        return all(
            own is other or (own is not None and other is not None and np.array_equal(own, other))
            for own, other in zip(self._given, (seen, cluster, rows), strict=True)
        )

    def of(self, by_item: Floats) -> Clusters:
        value, number, size = by_item[self._keep], self._number, self._clusters.size
        if number is None or size is None:
            return replace(self._clusters, value=value)
        mean = totals(number, value, len(size)) / size
        if not np.isfinite(mean).all():  # the sum overflowed
            mean = totals(number, value / size[number], len(size))
        return replace(self._clusters, value=mean)


def own_cluster_if_none(cluster: Ints) -> Ints:
    alone = cluster < 0
    return np.where(alone, cluster.max(initial=0) + np.cumsum(alone), cluster) if alone.any() else cluster


def _codes(codes: ArrayLike) -> Ints:
    return np.asarray(codes).astype(np.intp, copy=False)
