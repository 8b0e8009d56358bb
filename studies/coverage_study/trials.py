"""What the simulations share. A simulated evaluation is one cell, so a setting is one call.

To add a figure, write a module `of_NAME.py` beside this one, with a list `STUDIES` made by `study`.
"""

import zlib
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.interface import Column
from touchstone.figures.cells import Grouping
from touchstone.figures.decision import Bar, Decision, Known, Span, decide
from touchstone.figures.expectations import Expected
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.readings import Bracket
from touchstone.figures.sample import Sample
from touchstone.items.frames import items_from_frame


class Study(NamedTuple):
    name: str
    simulate: Callable  # (rng, runs, **setting) -> Awards
    runs: int  # 0 for an exact sum
    settings: list[dict]
    exception: bool = False  # it is known to miss the target, and is published apart


class Awards(NamedTuple):
    """The percent of runs that were awarded a rule whose bar is the truth. None where no rule can be."""

    at_least: float | None
    at_most: float | None


def study(name, simulate, runs, *, exception=False, **axes):
    """With one setting for each combination of the axes' values."""
    settings = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return Study(name, simulate, runs, settings, exception)


def generator(*name):
    """Each setting has its own stream, so adding one changes no other."""
    return np.random.default_rng(zlib.crc32(repr(name).encode()))


def limits_of(found):
    """The deciding limits of an estimator's `Intervals`, as a grade reads them. NaN is no limit."""
    floor, ceiling = Bracket.of(found, np.zeros(len(found), np.intp), None).deciding
    return np.where(found.unreliable, np.nan, [floor.low, ceiling.high])


def met(limits, bar):
    """For each run, whether `decide` awards the bar."""
    low, high = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
    # No other run can be awarded, and asking about them all would take most of the time.
    chosen = ((low if bar.direction > 0 else high) - bar.threshold) * bar.direction > -1e-9
    spans = map(Span, low[chosen].tolist(), high[chosen].tolist())
    chosen[chosen] = [decide(Known(span, span), bar) is Decision.MET for span in spans]
    return chosen


def awards_by(limits, truth):
    """`limits` holds each run's lower deciding limit, and then each run's upper one."""
    limits = np.asarray(limits, dtype=float)
    return Awards(
        *(
            100 * met(limits, Bar(truth, side, strict=True)).mean() if np.isfinite(ends).any() else None
            for side, ends in zip((1, -1), limits, strict=True)
        )
    )


def awards(found, truth):
    """`found` is an estimator's `Intervals`, with one cell for each run."""
    return awards_by(limits_of(found), truth)


def column(values, **facts):
    """An estimator's argument, from one row of values for each run."""
    return Column(name="x", values=np.ravel(values).astype(float), is_outcome=values.dtype == bool, **facts)


@lru_cache(maxsize=4)
def _pack(items):
    frame = pl.DataFrame({"item_id": pl.arange(items, eager=True).cast(pl.String), "score.x": 0.0})
    return PackRows(None, items_from_frame(frame), Expected())


def sample_for(estimator, runs, cluster=None, seed=0):
    """What `estimator.estimate` takes. `cluster` has a code for each item of one run."""
    pack = _pack(len(estimator.values))
    items = len(pack.item) // runs
    cell, of_rows = np.empty((2, len(pack.item)), np.intp)
    cell[pack.item] = np.repeat(np.arange(runs), items)
    if cluster is not None:
        of_rows[pack.item] = np.tile(cluster, runs) + items * cell[pack.item]
    grouping = Grouping(
        keys=(), cells=[{}] * runs, cell=cell, unset=None, kin=np.empty((2, 0), np.intp), undeclared=()
    )
    return Sample(
        pack=pack,
        tally=pack.tally(estimator.values),
        grouping=grouping,
        cluster=None if cluster is None else of_rows,
        seed=seed,
    )


def as_cells(values, **per_value):
    """The clusters of a mean over items. `values` has one row for each cell."""
    cells, n = values.shape
    flat = {name: np.broadcast_to(each, values.shape).ravel() for name, each in per_value.items()}
    if "cluster" in flat:
        flat["cluster"] = flat["cluster"] + n * np.repeat(np.arange(cells), n)
    return to_clusters(values.ravel(), cell=np.repeat(np.arange(cells), n), cells=cells, **flat)


def chances(rng, rate, correlation, shape):
    """Each cluster's own chance of passing, with this mean and this correlation between its rows."""
    if correlation == "hard":  # half of the failures come from clusters that always fail
        broken = (1 - rate) / 2
        return np.where(rng.random(shape) < broken, 0.0, rate / (1 - broken))
    if correlation == 0:
        return np.full(shape, rate)
    weight = 1 / correlation - 1
    return rng.beta(rate * weight, (1 - rate) * weight, shape)


def repeats(rng, replicates, shape):
    return rng.integers(1, 9, shape) if replicates == "1-8" else np.full(shape, replicates)


def cluster_of_item(rng, clusters, sizes):
    uneven = np.ceil(rng.lognormal(1.5, 1, clusters)).astype(int)
    return np.repeat(np.arange(clusters), uneven if sizes == "uneven" else sizes)
