"""`quantile(x, q)`. "p95 is at most t" means that 95% of rows are, so the limits are those of a rate, inverted.

A missing value, or the cost of an error row, lies above every other for the upper limit and below for the lower.
So no range is needed, as long as few enough are missing.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from touchstone.estimators.clusters import Sums, totals
from touchstone.estimators.interface import Column, Estimator, Unfit
from touchstone.estimators.intervals import ADAPTED, Bools, Deciding, Floats, Intervals, Ints, Method
from touchstone.estimators.smooth import edge_from, usual_size, with_cluster

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

ORDER_STATISTICS = Method(
    "order-statistics/1",
    "order_statistics",
    f"Thompson (1936), Annals of Mathematical Statistics 7:122; {ADAPTED}",
)
_TRACE = 1e-6


class Quantile(Estimator):
    kind, weighs = "quantile", True

    def __init__(self, score: Column, q: float) -> None:
        if not 0 < q < 1:
            raise Unfit(f"{q:g} is not between 0 and 1.", "Write 0.95 for the 95th percentile.")
        if score.failed is not None:  # a request that timed out would have taken longer
            score = replace(score, values=np.where(score.failed, np.nan, score.values), error_rows=0)
        self.columns, self.span, self.higher_is_better = (score,), score.span, score.higher_is_better
        self._q, self.words = q, f"the {q:g} quantile of {score.name}"
        # Blanks are sorted last.
        self._order: Ints = np.argsort(score.values)[: np.count_nonzero(~np.isnan(score.values))]

    def estimate(self, sample: "Sample") -> Intervals:
        return self._found(sample, None)

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        return None if sample.has_strays else self._found(sample, end)

    @cached_property
    def values(self) -> Floats:
        """Whether each row lies above the quantile. A trace of its value tells which copy of an item is the highest."""
        values = self.columns[0].values
        level = values[self._order[int(self._q * len(self._order))]] if len(self._order) else np.nan
        return np.asarray(
            (values > level) + _TRACE * values / (np.fmax.reduce(np.abs(values), initial=0) or 1)
        )

    def _found(self, sample: "Sample", end: int | None) -> Intervals:
        rows, cell = sample.sorted_by_cell(self._order)
        seen = np.bincount(cell, minlength=sample.cells)
        values, gaps, q = self.columns[0].values, sample.gaps, self._q
        least, most = self.span or (-np.inf, np.inf)
        repeats = sample.pack.shortfall.replicates
        lost = seen * 0 if end is None else gaps.missing + gaps.unstated * (repeats - 1)
        below, start = lost * (end == 0), np.cumsum(seen) - seen

        def nth(rank: Ints) -> Floats:
            """Of the cell's observed rows, from 1."""
            found = values[rows[np.clip(start + rank - 1, 0, len(rows) - 1)]] if len(rows) else np.nan
            return np.where(rank < 1, least, np.where(rank > seen, most, found))

        whole, part = np.divmod(q * (seen + lost - 1), 1)
        rank: Ints = whole.astype(np.int64) + 1 - below
        known = seen + lost > 0
        if sample.pack.weight is not None:
            (rank, known), part = _weighted_rank(sample, rows, cell, end, q), part * 0
        under, over = nth(rank), nth(rank + (part > 0))
        with np.errstate(invalid="ignore"):
            point = np.where(under == over, under, np.clip(under * (1 - part) + over * part, under, over))
        point = np.where(known, point, np.nan)

        def limits(tail: float) -> Floats:
            if sample.is_plain:
                ranks = _ranks_of_items(seen + lost, q, tail) - below
            else:
                ranks = _ranks_of_clusters(sample, rows, seen, end, q, tail)
            return np.stack([np.minimum(nth(ranks[0]), point), np.maximum(nth(ranks[1]), point)])

        return Intervals.decided(
            point, Deciding(ORDER_STATISTICS, cache(limits)), sample.tail, span=self.span
        )


def _weighted_rank(sample: "Sample", rows: Ints, cell: Ints, end: int | None, q: float) -> tuple[Ints, Bools]:
    """The first row by which q of its cell's weight is reached, and whether that weight is known."""
    weight = sample.row_weights(filled=end is not None)[rows]
    whole, seen = (
        sample.cluster_sizes(filled=end is not None)[0].totals[0],
        totals(cell, weight, sample.cells),
    )
    wanted = q * whole * (1 - 1e-12) - (whole - seen) * (end == 0)
    short = np.cumsum(weight) - (np.cumsum(seen) - seen)[cell] < wanted[cell]
    return np.bincount(cell[short], minlength=sample.cells) + (wanted > 0), whole > 0


def _first(holds: Callable[[Ints, Ints], Bools], most: Ints) -> Ints:
    """Each cell's least count at which something holds, or `most` + 1. It is told the last count that failed."""
    failed, held = np.full_like(most, -1), most + 1
    while (going := held - failed > 1).any():
        middle = np.where(going, (failed + held) // 2, np.maximum(failed, 0))
        now = holds(failed, middle) & going
        failed, held = np.where(going & ~now, middle, failed), np.where(now, middle, held)
    return held


def _ranks_of_items(n: Ints, q: float, tail: float) -> Ints:
    from touchstone.estimators.special import betainc

    lower = _first(
        lambda _, k: np.asarray((k >= n) | (betainc(np.maximum(n - k, 1), k + 1, 1 - q) >= tail)), n
    )
    upper = _first(lambda _, k: np.asarray((k > 0) & (betainc(np.maximum(k, 1), n - k + 1, q) <= tail)), n)
    return np.stack([lower, upper])


def _ranks_of_clusters(
    sample: "Sample", rows: Ints, seen: Ints, end: int | None, q: float, tail: float
) -> Ints:
    """Where the limits of the share of rows so far pass q. Each step adds only the rows since the last that failed."""
    sizes, cluster = sample.cluster_sizes(filled=end is not None)
    cluster, weight = cluster[sample.pack.item[rows]], sample.row_weights(filled=end is not None)[rows]
    size, start = sizes.x[0], np.cumsum(seen) - seen
    added = usual_size(sizes, size)
    below = size - np.bincount(cluster, weight, len(size)) if end == 0 else 0

    def search(side: int) -> Ints:
        grown: Sums = with_cluster(sizes.of(below - q * size), (added * (side - q))[None])
        count, excess = grown.total(np.ones(len(grown.cell))), grown.x[0]

        def holds(failed: Ints, middle: Ints) -> Bools:
            nonlocal excess
            more = middle - np.maximum(failed, 0)
            new = np.arange(more.sum()) + np.repeat(start + middle - np.cumsum(more), more)
            tried = excess + np.bincount(cluster[new], weight[new], len(excess))
            limit = edge_from(
                grown, grown.total(tried) / count, tried / np.maximum(count - 1, 1)[grown.cell], side
            )
            passed = limit(tail) >= 0
            excess = np.where(passed[grown.cell], excess, tried)
            return passed

        return _first(holds, seen)

    return np.stack([search(1), search(0)])
