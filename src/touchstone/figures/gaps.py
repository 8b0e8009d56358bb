"""Where a figure's missing values fall, and the worst that they could do to a mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from touchstone.estimators.clusters import Clusters, padded
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, Range, further
from touchstone.estimators.rates import clopper_pearson, from_share, to_share, wilson
from touchstone.figures.pack_rows import Shortfall

_FEW_CLUSTERS = 12


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """Where one metric's missing values fall in one grouping."""

    placed: Ints  # values, in each cell
    unplaced: int  # values that may belong to any cell
    unstated: Ints  # for each cell, the items with a value that lack a key and may belong to it
    loose: Bools  # items with no value, whose cell or cluster is unknown
    loose_items: Ints  # how many of those, and of absent items, each cell may hold
    loose_rows: int  # for each of them

    @classmethod
    def none(cls, cells: int, items: int, replicates: int) -> "Gaps":
        zero, loose = np.zeros(cells, np.int64), np.zeros(items, np.bool_)
        return cls(
            placed=zero, unplaced=0, unstated=zero, loose=loose, loose_items=zero, loose_rows=replicates
        )

    @property
    def missing(self) -> Ints:
        return self.placed + self.unplaced + self.unstated


def worst_placing(
    seen: Clusters, added: Ints, rows: int, span: Range, end: int, estimate: Callable[[Clusters], Intervals]
) -> Iterator[Intervals]:
    """With the added items inside each of the clusters where they might do most harm."""
    for host in _hosts(seen, span, span[end]) if added.any() else ():
        yield estimate(_joined(seen, host, added, span[end], rows))


def _hosts(clusters: Clusters, span: Range, value: float) -> Iterator[Ints]:
    """For each cell, a cluster to try all its missing items in, since together they do most harm.

    Few clusters are each tried. Of many, the largest and the most one-sided are.
    """
    size = np.ones(len(clusters.value)) if clusters.size is None else clusters.size
    share = to_share(clusters.value, span if value == span[1] else (span[1], span[0]))
    # Rounded, so that the order of the rows cannot break a tie.
    lean = np.round(size * (share - clusters.spread(clusters.mean(share))), 9)
    count = clusters.count[clusters.count > 0]
    last = np.cumsum(count) - 1
    yield np.lexsort((size, lean, clusters.cell))[last]
    by_size = np.lexsort((lean, size, clusters.cell))
    tried = np.where(count <= _FEW_CLUSTERS, count, 1)
    for rank in range(tried.max(initial=0)):
        yield by_size[last - np.minimum(rank, tried - 1)]


def _joined(clusters: Clusters, host: Ints, added: Ints, value: float, rows: int) -> Clusters:
    """With each cell's added items inside its host cluster."""
    size = np.ones(len(clusters.value)) if clusters.size is None else clusters.size.copy()
    means, guests = clusters.value.copy(), added[clusters.cell[host]]
    size[host] += guests
    means[host] = means[host] * (1 - guests / size[host]) + value * (guests / size[host])
    hosted = np.where(clusters.items > 0, added, 0)
    grown = replace(
        clusters,
        value=means,
        size=size,
        rows=clusters.rows + hosted * rows,
        items=clusters.items + hosted,
        inverse_rows=clusters.inverse_rows + hosted / rows,
    )
    return padded(grown, added - hosted, value, rows)


def with_strays(
    found: Intervals, clusters: Clusters, loose: Ints, shortfall: Shortfall, end: int
) -> Intervals:
    """`found` takes each stray row for a new item. As a repeat instead, it moves an item by up to half."""
    assert found.span is not None
    towards = found.span if end else (found.span[1], found.span[0])
    items = np.maximum(clusters.items + loose, 1)
    reached = np.nan_to_num(to_share(clusters.mean(clusters.value), towards)) * clusters.items + loose
    sway = np.inf if shortfall.open_ended else shortfall.stray / 2
    share = np.clip(np.maximum((reached + sway) / items, to_share(found.point, towards)), 0, 1)
    # Nothing is known of how the repeats would have agreed, so they add no certainty.
    effective = np.minimum(found.effective, np.maximum(clusters.independent, 1))
    ends = [from_share(end, towards) for end in wilson(share, effective)]
    low, high = np.minimum(*ends), np.maximum(*ends)
    moved = replace(found, point=from_share(share, towards), low=low, high=high, effective=effective)
    if found.deciding:

        def at(tail: float) -> Floats:
            return np.sort(from_share(clopper_pearson(share, effective, tail), towards), axis=0)

        moved = replace(moved, deciding=found.deciding._replace(at=at))
    return further(found, moved, end)
