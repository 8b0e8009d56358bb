"""What repeats of an item show. Each function takes every item's passes and observed rows."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.clusters import Clusters
from touchstone.estimators.interface import Column, Unfit
from touchstone.estimators.intervals import Floats, Intervals, Ints, Method, labels
from touchstone.estimators.rates import CITATION, Rate

if TYPE_CHECKING:
    from touchstone.figures.pack_rows import Tally
    from touchstone.figures.sample import Sample

COMPONENTS = Method(
    "one-way-anova/1", "anova_moment", "Searle, Casella and McCulloch (1992), Variance Components, chapter 3"
)
PASS_AT_K = Method(
    "pass-at-k/1",
    "unbiased_pass_at_k",
    f"Chen et al. (2021), arXiv:2107.03374; Yao et al. (2024), arXiv:2406.12045; {CITATION}",
)
_MOST_TRIES = 100_000


class Components(NamedTuple):
    """Variances of one outcome. The rate's variance is about (item + completion / trials) / items."""

    completion: float  # between repeats of one item
    item: float  # between items
    trials: float  # rows for each item; slightly under the mean where they differ
    items: int


def variance_components(passes: ArrayLike, rows: ArrayLike) -> Components | None:
    """One-way analysis of variance. None without two items, one of them repeated."""
    k, r = np.asarray(passes, dtype=np.float64), np.asarray(rows, dtype=np.float64)
    k, r = k[r > 0], r[r > 0]
    items, total = len(r), float(r.sum())
    if items < 2 or total == items:
        return None
    within = float((k * (r - k) / r).sum()) / (total - items)
    between = float((r * (k / r - k.sum() / total) ** 2).sum()) / (items - 1)
    trials = (total - float((r * r).sum()) / total) / (items - 1)
    return Components(within, max(0.0, (between - within) / trials), trials, items)


def all_pass(passes: ArrayLike, rows: ArrayLike, k: int) -> Floats:
    """pass^k of each item: the chance that k of its rows all pass. NaN with fewer than k rows."""
    c, r = np.asarray(passes, dtype=np.float64), np.asarray(rows, dtype=np.float64)
    chance = np.where(r >= k, 1.0, np.nan)
    for drawn in range(k):
        chance *= np.maximum(c - drawn, 0) / np.maximum(r - drawn, 1)
    return chance


def any_passes(passes: ArrayLike, rows: ArrayLike, k: int) -> Floats:
    """pass@k of each item: the chance that one of k of its rows passes. NaN with fewer than k rows."""
    failures = np.asarray(rows, dtype=np.float64) - np.asarray(passes, dtype=np.float64)
    return 1 - all_pass(failures, rows, k)


class PassAtK(Rate):
    """Over the items that have at least k observed rows."""

    counts_passes, correction = False, None
    _chance, _tries = staticmethod(any_passes), "at least one"

    def __init__(self, outcome: Column, k: int) -> None:
        if not 1 <= k <= _MOST_TRIES:
            raise Unfit(f"{k} is no number of tries.", f"Give 1 to {_MOST_TRIES:,}.")
        super().__init__(outcome)
        self.k, self.words = k, f"the chance of {outcome.name} in {self._tries} of {k} tries"

    def by_item(self, tally: "Tally", fill: float | None = None) -> tuple[Floats, None]:
        if fill is None:
            return self._chances(tally.total, tally.observed), None
        return self._chances(tally.total + fill * (tally.expected - tally.observed), tally.expected), None

    def _chances(self, passes: Floats, rows: Ints) -> Floats:
        """Many items share few counts, so each pair of counts is worked out once."""
        counts = np.arange(rows.max(initial=0) + 1)
        if len(counts) ** 2 > len(rows):
            return self._chance(passes, rows, self.k)
        table = self._chance(np.tile(counts, len(counts)), np.repeat(counts, len(counts)), self.k)
        return table.take(rows * len(counts) + passes.astype(np.intp))

    def counted(self, sample: "Sample") -> Clusters:
        return sample.clusters(self.by_item(sample.tally)[0])

    def intervals(self, clusters: Clusters, sample: "Sample") -> Intervals:
        return replace(super().intervals(clusters, sample), method=labels(clusters.cells, PASS_AT_K))

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        # A stray row could lift any item to k rows, and so bring it into the figure.
        return None if sample.has_strays else super().at_end(sample, end)


class PassAllK(PassAtK):
    _chance, _tries = staticmethod(all_pass), "all"
