"""Figures that pick among several: the lowest cell, the largest gap, and min and max in an expression."""

import numpy as np

from studies.coverage_study.exact import RATE, SAMPLE, counted
from studies.coverage_study.of_rates import rates_of
from studies.coverage_study.of_scores import SHAPES
from studies.coverage_study.trials import awards_by, column, limits_of, study
from touchstone.estimators.clusters import to_clusters
from touchstone.estimators.extremes import extreme_ends
from touchstone.estimators.means import Mean
from touchstone.figures.decision import Span
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.formulas import interval_of


def extreme(rng, runs, figure, cells, items, layout, shape):
    drop = {"equal": np.zeros(cells), "one low": np.arange(cells) == 0, "spread": np.linspace(0, 1, cells)}
    sizes = rng.integers(10, 150, cells) if items == "10-150" else np.full(cells, items)
    found, truth = _cells(rng, shape, np.tile(sizes, runs), np.tile(1 - 0.15 * drop[layout], runs))
    found = found.as_deciding()
    each_run = (found.take(at) for at in np.arange(runs * cells).reshape(runs, cells))
    limits = [extreme_ends(figure, each, each)[2:] for each in each_run]
    return awards_by(np.transpose(limits), truth.min() if figure == "lowest" else np.ptp(truth))


def _cells(rng, shape, sizes, scale):
    if shape.startswith("rate"):
        truth = float(shape.split()[1]) * scale
        passes = rng.binomial(sizes, truth)
        return RATE.intervals(counted((1, 0), passes, sizes - passes), SAMPLE), truth
    (draw, centre, span), cell = SHAPES[shape], np.repeat(np.arange(len(sizes)), sizes)
    scores = draw(rng, len(cell)) * scale[cell]
    return Mean(column(scores, span=span)).intervals(to_clusters(scores, cell=cell), SAMPLE), centre * scale


def selected(rng, runs, figure, cells, items, rate):
    """The best or worst of equal rates, as a score card's expression picks it."""
    found = rates_of(rng, runs * cells, items, rate)
    names = [f"x{at}" for at in range(cells)]
    parts = [
        Evidence(
            subject="",
            value=point,
            point=Span(point, point),
            interval=Span(low, high),
            measured=(),
            sample=Basis(items),
            is_proportion=True,
        )
        for point, low, high in zip(found.point.tolist(), *limits_of(found).tolist(), strict=True)
    ]
    named = (dict(zip(names, parts[at : at + cells], strict=True)) for at in range(0, len(parts), cells))
    return awards_by(
        np.transpose([interval_of(f"{figure}({', '.join(names)})", each) for each in named]), rate
    )


STUDIES = [
    *(
        study(
            name,
            extreme,
            400,
            figure=[figure],
            cells=[2, 12],
            items=[25, "10-150"],
            layout=["equal", "one low", "spread"],
            shape=["rate 0.65", "rate 0.95", "near 0.9, 5% zeros", "exponential"],
        )
        for name, figure in [("Lowest cell", "lowest"), ("Largest gap", "gap")]
    ),
    study(
        "min and max in an expression",
        selected,
        500,
        figure=["min", "max"],
        cells=[2, 6, 20],
        items=[25, 150],
        rate=[0.65, 0.95, 0.99],
    ),
]
