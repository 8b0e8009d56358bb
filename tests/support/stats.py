"""Small inputs for the statistics."""

import numpy as np

from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.rates import rates


def cells_of(*samples):
    cell = np.repeat(np.arange(len(samples)), [len(each) for each in samples])
    return to_clusters(np.concatenate(samples), cell=cell, cells=len(samples))


def rate_of(*counts):
    """One cell for each (passes, items)."""
    return rates(cells_of(*(np.arange(n) < passes for passes, n in counts)))


def limits(intervals):
    return np.array([intervals.point, intervals.low, intervals.high])


def row_clusters(values, *, item=None, cells=None, **codes):
    """As `to_clusters`, from rows: those of one item are averaged first."""
    if item is None:
        return to_clusters(values, cells=cells, **codes)
    seen = ~np.isnan(np.asarray(values, dtype=float))
    _, first, number = np.unique(np.asarray(item)[seen], return_index=True, return_inverse=True)
    rows = np.bincount(number)
    of_items = {name: np.asarray(each)[seen][first] for name, each in codes.items() if each is not None}
    return to_clusters(
        np.bincount(number, np.asarray(values)[seen]) / rows, rows=rows, cells=cells, **of_items
    )
