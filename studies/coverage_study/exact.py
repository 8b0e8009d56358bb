"""Exact sums over every count that plain rates, and pairs of them, can give."""

from functools import lru_cache
from types import SimpleNamespace

import numpy as np
from scipy.stats import binom

from studies.coverage_study.trials import Awards, column, limits_of, met
from touchstone.estimators.clusters import Clusters
from touchstone.estimators.intervals import TAIL
from touchstone.estimators.rates import Rate
from touchstone.figures.decision import Bar

RATE = Rate(column(np.array([True])))
SAMPLE = SimpleNamespace(tail=TAIL, seed=0, resamples=None)  # all that a mean over items reads of its sample
_RARE = 1e-9


def counted(values, *counts):
    """One cell for each entry of the counts, which say how many items have each value."""
    items = np.sum(counts, axis=0)
    return Clusters(
        value=np.tile(np.array(values, float), len(items)),
        cell=np.repeat(np.arange(len(items)), len(values)),
        size=None,
        copies=np.column_stack(counts).ravel().astype(float),
        rows=items,
        items=items,
        inverse_rows=items.astype(float),
    )


@lru_cache(maxsize=1)
def rate_limits(items):
    passes = np.arange(items + 1)
    return limits_of(RATE.intervals(counted((1, 0), passes, items - passes), SAMPLE))


def pair_counts(items, gain, loss):
    """Every number of gains and of losses that is not very rare, and its chance."""
    gains, losses = (
        np.flatnonzero(binom.pmf(np.arange(items + 1), items, each) > _RARE) for each in (gain, loss)
    )
    chance = binom.pmf(losses, items, loss) * np.nan_to_num(
        binom.pmf(gains[:, None], items - losses, gain / (1 - loss))
    )
    row, place = np.nonzero(chance > _RARE)
    return gains[row], losses[place], chance[row, place]


def pair_limits(items, gains, losses):
    changes = counted((1, -1, 0), gains, losses, items - gains - losses)
    return limits_of(RATE.differences(changes, RATE, SAMPLE))


def summed(limits, chance, truth):
    """What is left out as too rare counts as awarded."""
    likely = chance > _RARE
    limits, chance = limits[:, likely], chance[likely]
    return Awards(
        *(100 * (1 - chance[~met(limits, Bar(truth, side, strict=True))].sum()) for side in (1, -1))
    )
