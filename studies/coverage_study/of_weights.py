"""Weighted rates, mixes and composites, from rows through the estimators that `estimate` builds."""

from statistics import NormalDist

import numpy as np
import polars as pl

from studies.coverage_study.trials import awards_by, study
from touchstone.contracts.definitions import Definition
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.estimators.interface import Mix
from touchstone.figures.cells import grouping
from touchstone.figures.editions import current
from touchstone.figures.expectations import Expected
from touchstone.figures.measures import Columns, build, tally_of
from touchstone.figures.pack_rows import PackRows
from touchstone.figures.readings import Fit
from touchstone.figures.sample import Sample
from touchstone.items.assembly import assemble

_HEAVY = NormalDist().inv_cdf(0.8)
DESIGNS = ["plain", "3 replicates", "clusters", "failures missing", "paired"]


def _limits(rng, rate, design, cluster, mix=None, **fields):
    """`rate` is each item's chance, with a row for each run. A paired design has changes whose mean is rate - 1."""
    runs, items = rate.shape
    if design in ("3 replicates", "clusters"):
        source = cluster if design == "clusters" else np.arange(items)
        # A shared draw makes the rows alike, and leaves each one's chance as it was.
        shared, alike = rng.random((runs, source.max() + 1))[:, source], 0.6
    else:
        shared, alike = rng.random(rate.shape), 0
    item, run = np.arange(rate.size).reshape(rate.shape), np.repeat(np.arange(runs), items)
    frames = []
    for replicate in range(3 if design == "3 replicates" else 1):
        value = 1.0 * (np.where(rng.random(rate.shape) < alike, shared, rng.random(rate.shape)) < rate)
        if design == "paired":
            value += (rng.random(rate.shape) < 0.02) * value - 1
        if design == "failures missing":
            value[(value == 0) & (rng.random(rate.shape) < 0.3)] = np.nan
        columns = {
            "item_id": item,
            "score.x": value,
            "cluster": cluster + items * run.reshape(rate.shape),
            **fields,
        }
        frame = pl.DataFrame(
            {name: np.broadcast_to(each, rate.shape).ravel() for name, each in columns.items()}
        )
        frames.append(
            frame.with_columns(pl.Series("stratum.run", run), replicate=pl.lit(replicate, pl.UInt32))
        )
    frame = pl.concat(frames).with_columns(
        pl.col("item_id", "cluster", "^stratum.*$").cast(pl.String), pl.col("score.x").fill_nan(None)
    )
    if design == "failures missing" and mix:  # and nothing says which stratum they were in
        frame = frame.with_columns(pl.when(pl.col("score.x").is_not_null()).then("stratum.part"))
    rows = assemble((frame if design == "clusters" else frame.drop("cluster")).with_row_index("line"), ())
    span = (-1.0 if design == "paired" else 0.0, 1.0)
    pack = PackRows(None, rows, Expected(metrics={"x": MetricDeclaration(range=span)}, mix=mix))
    estimator = build(Definition("x", "mean", ("x",)), Columns(pack), current())
    sample = Sample(
        pack=pack,
        tally=tally_of(estimator, pack),
        grouping=grouping(pack, ("run",)),
        cluster=pack.declared_cluster,
    )
    floor, ceiling = Fit(estimator, sample).bracket.deciding
    return floor.low, ceiling.high


def _truth(rate, design):
    return 1.02 * rate - 1 if design == "paired" else rate


def weighted(rng, runs, items, rate, heavy, design):
    """Lognormal weights. Where the heaviest fifth is harder, it fails three times as often."""
    size = rng.normal(size=(runs, items))
    failing = (1 - rate) * np.array([1, 3 if heavy == "harder" else 1])
    truth = 1 - np.interp(NormalDist().cdf(1 - _HEAVY), [0, 1], failing)
    limits = _limits(
        rng, 1 - failing[1 * (size > _HEAVY)], design, np.arange(items) // 3, weight=np.exp(size)
    )
    return awards_by(limits, _truth(truth, design))


def mixed(rng, runs, strata, items, rate, design):
    """Each stratum has a third of the last one's share. Clusters span the strata, as shared items do in a composite."""
    sizes = np.linspace(10, 60, strata).astype(int) if items == "10-60" else np.full(strata, items)
    stratum, shares = np.repeat(np.arange(strata), sizes), 3.0 ** -np.arange(strata)
    rates = 1 - (1 - rate) * np.linspace(1.5, 0.5, strata)
    mix = Mix("part", {str(at): share for at, share in enumerate(shares)}, in_cells=True)
    cluster = np.concatenate([np.arange(size) for size in sizes])
    limits = _limits(
        rng, np.tile(rates[stratum], (runs, 1)), design, cluster, mix, **{"stratum.part": stratum}
    )
    return awards_by(limits, _truth(np.average(rates, weights=shares), design))


STUDIES = [
    study(
        "Weighted rate",
        weighted,
        600,
        items=[30, 150],
        rate=[0.7, 0.95],
        heavy=["alike", "harder"],
        design=DESIGNS,
    ),
    study(
        "Mix and composite", mixed, 400, strata=[2, 5], items=[40, "10-60"], rate=[0.6, 0.95], design=DESIGNS
    ),
]
