"""Runs that break an assumption, and clean ones, each taken through the checks that a real run meets."""

from copy import copy
from functools import lru_cache

import numpy as np
import polars as pl

from studies.coverage_study.exact import RATE, SAMPLE
from studies.coverage_study.of_judges import labels_of
from studies.coverage_study.of_scores import SHAPES
from studies.coverage_study.trials import as_cells, awards_by, chances, limits_of, study
from touchstone.contracts.definitions import Definition
from touchstone.contracts.estimates import Settings
from touchstone.figures.cells import grouping
from touchstone.figures.decision import Known
from touchstone.figures.editions import current
from touchstone.figures.expectations import Expected
from touchstone.figures.findings import BLOCKS, WIDENS
from touchstone.figures.pack_figures import PackFigures
from touchstone.figures.pack_rows import PackRows
from touchstone.items.frames import items_from_frame

_RATE = Definition("x", "rate", ("outcome.x",))
_MEAN = Definition("y", "mean", ("score.y",))


class _Rows(PackRows):
    """The same ids in every run, with new values."""

    values = None

    def column(self, name):
        return self.values if name in ("outcome.x", "score.y") else super().column(name)


@lru_cache(maxsize=1)
def _blank(items, replicates):
    ids = [f"q{number}" for number in range(items)] * replicates
    frame = {"item_id": ids, "replicate": np.repeat(np.arange(replicates), items), "outcome.x": True}
    pack = _Rows(None, items_from_frame(pl.DataFrame(frame)), Expected())
    for shared in ("id_order", "cluster", "shortfall", "replicate"):
        getattr(pack, shared)
    return pack, [grouping(pack, ())]


def _figures(passed, labels=None):
    """`passed` has a row for each replicate."""
    pack, groupings = _blank(passed.shape[1], len(passed))
    pack = copy(pack)
    pack.values = passed.ravel().astype(float)
    return PackFigures(pack, groupings, Settings(), {"x": labels} if labels else {}, current())


def _awards(runs, truth):
    """A check can only widen the limits, so it is made of the runs that would be awarded without it."""
    limits = limits_of(RATE.intervals(as_cells(runs.mean(axis=1), rows=runs.shape[1]), SAMPLE))
    for run in np.flatnonzero((limits[0] > truth) | (limits[1] < truth)):
        figures = _figures(runs[run])
        limits[:, run] = Known.of(figures.whole(figures.measure(_RATE))[0]).interval
    return awards_by(limits, truth)


def undeclared(rng, runs, items, rate, correlation):
    """Clusters of 10 neighbouring ids, which the rows do not declare."""
    chance = np.repeat(chances(rng, rate, correlation, (runs, 1, items // 10)), 10, axis=2)
    return _awards(rng.random(chance.shape) < chance, rate)


def drifting(rng, runs, items, replicates, fall):
    """The last replicate loses a share of its passes, and the bar is at what the system has become."""
    chance = chances(rng, 0.85, 0.5, (runs, 1, items)) * np.append(np.ones(replicates - 1), 1 - fall)[:, None]
    return _awards(rng.random(chance.shape) < chance, 0.85 * (1 - fall))


def _is_held_back(figures, definition):
    flags = {*figures.measure(definition).flags} - {"labels_decide"}
    return bool(current().findings(flags, WIDENS, BLOCKS))


def clean_rates(rng, runs, items, rate, replicates=1, labels=0):
    """The percent of runs in which a check widens the limits or blocks a rule."""
    held = 0
    for passed in rng.random((runs, replicates, items)) < chances(rng, rate, 0.5, (runs, 1, items)):
        given = labels_of(passed[0], rng.permutation(items) < labels) if labels else None
        held += _is_held_back(_figures(passed, given), _RATE)
    return 100 * held / runs


def clean_scores(rng, runs, items, shape, replicates):
    every = SHAPES[shape][0](rng, (runs, replicates, items))
    return 100 * sum(_is_held_back(_figures(scores), _MEAN) for scores in every) / runs


CLEAN = [
    study("One row an item", clean_rates, 1000, items=[50, 300, 2000], rate=[0.6, 0.95]),
    study("Replicates", clean_rates, 1000, items=[50, 300], rate=[0.6, 0.95], replicates=[3, 10]),
    study("Scores", clean_scores, 1000, items=[200], shape=["uniform", "lognormal"], replicates=[1, 5]),
    study("Trusted labels", clean_rates, 1000, items=[300], rate=[0.6, 0.95], labels=[60]),
]
_RATES = {"rate": [0.6, 0.9]}
_REPEATS = {"items": [100, 500], "replicates": [3, 8]}
STUDIES = [
    study(
        "Undeclared clusters of 10, in 1,000 items",
        undeclared,
        1000,
        items=[1000],
        **_RATES,
        correlation=[0.15, 0.5],
    ),
    study(
        "A replicate of 500 items that loses 30%", drifting, 600, items=[500], replicates=[3, 8], fall=[0.3]
    ),
    study(
        "A replicate of 100 items that loses 30%",
        drifting,
        600,
        items=[100],
        replicates=[3, 8],
        fall=[0.3],
        exception=True,
    ),
    study(
        "Undeclared clusters of 10, in a short run",
        undeclared,
        1000,
        items=[100, 300],
        **_RATES,
        correlation=[0.15, 0.5],
        exception=True,
    ),
    study(
        "Undeclared clusters of 10, barely alike",
        undeclared,
        1000,
        items=[100, 1000],
        **_RATES,
        correlation=[0.05],
        exception=True,
    ),
    study("A replicate that loses 10%", drifting, 200, **_REPEATS, fall=[0.1], exception=True),
]
