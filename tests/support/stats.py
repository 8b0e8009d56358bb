"""Small inputs for the statistics."""

import numpy as np

from touchstone.estimators.rates import rates
from touchstone.estimators.units import to_units


def cells_of(*samples):
    cell = np.repeat(np.arange(len(samples)), [len(each) for each in samples])
    return to_units(np.concatenate(samples), cell=cell, cells=len(samples))


def rate_of(*counts):
    """One cell for each (passes, items)."""
    return rates(cells_of(*(np.arange(n) < passes for passes, n in counts)))


def limits(intervals):
    return np.array([intervals.point, intervals.low, intervals.high])


def row_units(values, *, item=None, cells=None, **codes):
    """As `to_units`, from rows: those of one item are averaged first."""
    if item is None:
        return to_units(values, cells=cells, **codes)
    seen = ~np.isnan(np.asarray(values, dtype=float))
    _, first, number = np.unique(np.asarray(item)[seen], return_index=True, return_inverse=True)
    rows = np.bincount(number)
    of_items = {name: np.asarray(each)[seen][first] for name, each in codes.items() if each is not None}
    return to_units(np.bincount(number, np.asarray(values)[seen]) / rows, rows=rows, cells=cells, **of_items)
