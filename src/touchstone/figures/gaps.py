"""Figures that hold whichever way the missing values would have gone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, Span
from touchstone.estimators.rates import from_share, to_share, wilson
from touchstone.estimators.units import Units, padded, to_units, totals
from touchstone.figures.cells import Grouping
from touchstone.figures.missing import PackRows, Tally

_FEW_CLUSTERS = 12
_ROUNDING = 1e-6  # of an item


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """Where one metric's missing values fall in one grouping."""

    placed: Ints  # values, in each cell
    unplaced: int  # values that may belong to any cell
    unstated: Ints  # for each cell, the items with a value that lack a key and may belong to it
    loose: Bools  # items with no value, whose cell or cluster is unknown
    loose_items: Ints  # how many of those, and of absent items, each cell may hold
    loose_rows: int  # for each of them

    @property
    def missing(self) -> Ints:
        return self.placed + self.unplaced + self.unstated


def find_gaps(pack: PackRows, tally: Tally, grouping: Grouping) -> Gaps:
    cells, shortfall = len(grouping.cells), pack.shortfall
    missing = np.zeros(len(pack.rows), np.intp) if tally.missing is None else tally.missing
    blank = (missing > 0) & (tally.observed == 0)
    homeless = blank & (False if grouping.unset is None else grouping.unset)
    unclustered = blank & ~homeless & (False if pack.cluster is None else pack.cluster < 0)
    loose = homeless | unclustered
    anywhere = shortfall.items + int(homeless.sum())
    return Gaps(
        placed=totals(grouping.cell, np.where(homeless, 0.0, missing), cells).astype(np.int64),
        unplaced=shortfall.unplaced + int(missing[homeless].sum()),
        unstated=grouping.from_unset(tally.observed > 0).astype(np.int64),
        loose=loose,
        loose_items=anywhere + np.bincount(grouping.cell[unclustered], minlength=cells),
        loose_rows=int(missing[loose].min(initial=shortfall.replicates)),
    )


def at_extreme(
    pack: PackRows,
    grouping: Grouping,
    gaps: Gaps,
    means: Floats,
    rows: Ints | None,
    *,
    span: Span,
    value: float,
    estimate: Callable[[Units], Intervals],
    neutral: float | None = None,
) -> Intervals:
    """Every cell's interval with all that is missing at `value`, one end of the span.

    `means` are the items' means over `rows` rows, with their own missing values already at `value`.
    An item that lacks a key joins a cell as far as it lies from `neutral`, by default the span's other end.
    """
    known = np.where(gaps.loose, np.nan, means)
    units = to_units(known, cell=grouping.cell, cells=len(grouping.cells), cluster=pack.cluster, rows=rows)
    start = span[value == span[0]] if neutral is None else neutral
    joining = np.zeros_like(gaps.unstated)
    if gaps.unstated.any():
        # In a cluster any item does harm, by making the clusters less even.
        pull = np.clip(to_share(known, (start, value)), 0, 1) if pack.cluster is None else ~np.isnan(known)
        joining = np.ceil(grouping.from_unset(np.nan_to_num(pull)) - _ROUNDING).astype(np.int64)
        joining = np.maximum(joining, (units.items == 0) & (gaps.unstated > 0))
        gaps = replace(gaps, loose_items=gaps.loose_items + joining, loose_rows=1)
    stray = pack.shortfall.stray
    added = gaps.loose_items + stray
    each = 1 if stray or rows is None else gaps.loose_rows
    grown = padded(units, added, value, each) if added.any() else units
    found = estimate(grown)
    if (idle := np.maximum(gaps.unstated - joining, 0)).any():
        found = _further(found, estimate(padded(grown, idle, start)), value)
    if pack.cluster is not None and added.any():
        for host in _hosts(units, span, value):
            found = _further(found, estimate(_joined(units, host, added, value, each)), value)
    return _with_strays(found, units, gaps, pack, value) if stray else found


def _hosts(units: Units, span: Span, value: float) -> Iterator[Ints]:
    """For each cell, a cluster to try all its missing items in, since together they do most harm.

    Few clusters are each tried. Of many, the largest and the most one-sided are.
    """
    size = np.ones(len(units.value)) if units.size is None else units.size
    share = to_share(units.value, span if value == span[1] else (span[1], span[0]))
    # Rounded, so that the order of the rows cannot break a tie.
    lean = np.round(size * (share - units.spread(units.mean(share))), 9)
    count = units.count[units.count > 0]
    last = np.cumsum(count) - 1
    yield np.lexsort((size, lean, units.cell))[last]
    by_size = np.lexsort((lean, size, units.cell))
    tried = np.where(count <= _FEW_CLUSTERS, count, 1)
    for rank in range(tried.max(initial=0)):
        yield by_size[last - np.minimum(rank, tried - 1)]


def _joined(units: Units, host: Ints, added: Ints, value: float, rows: int) -> Units:
    """With each cell's added items inside its host cluster."""
    size = np.ones(len(units.value)) if units.size is None else units.size.copy()
    means, guests = units.value.copy(), added[units.cell[host]]
    size[host] += guests
    means[host] = means[host] * (1 - guests / size[host]) + value * (guests / size[host])
    hosted = np.where(units.items > 0, added, 0)
    grown = replace(
        units,
        value=means,
        size=size,
        rows=units.rows + hosted * rows,
        items=units.items + hosted,
        inverse_rows=units.inverse_rows + hosted / rows,
    )
    return padded(grown, added - hosted, value, rows)


def _further(one: Intervals, other: Intervals, value: float) -> Intervals:
    """Whichever lies nearer `value`. That goes for both limits: the inner one shows a cell to be worse."""
    assert one.span is not None
    nearer = np.fmin if value == one.span[0] else np.fmax
    return replace(
        one,
        point=nearer(one.point, other.point),
        low=nearer(one.low, other.low),
        high=nearer(one.high, other.high),
        effective=np.fmin(one.effective, other.effective),
    )


def _with_strays(found: Intervals, units: Units, gaps: Gaps, pack: PackRows, value: float) -> Intervals:
    """`found` takes each stray row for a new item. As a repeat instead, it moves an item by up to half."""
    assert found.span is not None
    towards = found.span if value == found.span[1] else (found.span[1], found.span[0])
    items = np.maximum(units.items + gaps.loose_items, 1)
    reached = np.nan_to_num(to_share(units.mean(units.value), towards)) * units.items + gaps.loose_items
    sway = np.inf if pack.shortfall.open_ended else pack.shortfall.stray / 2
    share = np.clip(np.maximum((reached + sway) / items, to_share(found.point, towards)), 0, 1)
    # Nothing is known of how the repeats would have agreed, so they add no certainty.
    effective = np.minimum(found.effective, np.maximum(units.independent, 1))
    ends = [from_share(end, towards) for end in wilson(share, effective)]
    low, high = np.minimum(*ends), np.maximum(*ends)
    moved = replace(found, point=from_share(share, towards), low=low, high=high, effective=effective)
    return _further(found, moved, value)
