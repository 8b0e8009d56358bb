"""What repeats of an item show. Each function takes every item's passes and observed rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.intervals import Floats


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
