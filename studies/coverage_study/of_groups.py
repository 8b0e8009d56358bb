"""Impact ratios, equalised odds, and a card's sums and ratios of independent cells."""

from statistics import NormalDist

import numpy as np

from studies.coverage_study.trials import as_cells, awards_by, chances, study
from touchstone.contracts.estimates import Estimate, Estimates, Settings
from touchstone.contracts.figure import Limits
from touchstone.estimators.rates import clopper_pearson
from touchstone.estimators.worst_case import mean_limits
from touchstone.figures.decision import Span
from touchstone.figures.disparities import GroupChoices, equalised_odds, impact_ratio
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.formulas import interval_of

DESIGNS = ["plain", "3 replicates", "clusters of 5", "failures missing"]


def _estimates(apart=True):
    keys = {"": ("group",)} if apart else {}
    blank = {
        "touchstone_version": "",
        "items": 0,
        "items_sha256": None,
        "grouped_by": (),
        "packs": (),
        "estimates": (),
    }
    return Estimates(estimates_format=2, settings=Settings(), keys_apart=keys, **blank)


def _ends(rng, runs, items, rate, design):
    """One group's least and greatest point, and its deciding limits, in each run."""
    if design in ("3 replicates", "clusters of 5"):
        size, count = (3, items) if design == "3 replicates" else (5, items // 5)
        clusters = as_cells(rng.binomial(size, chances(rng, rate, 0.3, (runs, count))) / size)
        point = clusters.mean(clusters.value)
        return np.vstack([point, point, mean_limits(clusters, point, (0.0, 1.0)).at(0.025)])
    passes = rng.binomial(items, rate, runs)
    return _of_counts(passes, items, rng.binomial(items - passes, 0.05 * (design == "failures missing")))


def _of_counts(passes, items, missing=0):
    least, most, size = passes / items, (passes + missing) / items, np.full(len(passes), float(items))
    return np.stack(
        [least, most, clopper_pearson(least, size, 0.025)[0], clopper_pearson(most, size, 0.025)[1]]
    )


def _cells(groups):
    """From each group's `_ends`, each run's cells."""
    blank = {
        "metric": "x",
        "kind": "rate",
        "method": "",
        "pack_id": None,
        "estimator": "",
        "n": 1,
        "k": None,
        "items": 1,
    }
    for run in np.transpose(groups, (2, 0, 1)).tolist():
        yield [
            Estimate(
                stratum={"group": str(at)},
                point=least,
                low=low,
                high=high,
                deciding=Limits(method="", point=least, point_low=least, point_high=most, low=low, high=high),
                **blank,
            )
            for at, (least, most, low, high) in enumerate(run)
        ]


def _awards(found, truth):
    return awards_by(np.array([(each.low, each.high) for each in found], dtype=float).T, truth)


def impact(rng, runs, against, groups, items, rate, design):
    """One group is at four fifths of the best. The others are alternately as high and in between."""
    rates = rate * np.array([0.8, 1, 0.9, 1][:groups])
    choices, estimates = GroupChoices(reference={"group": "1"} if against == "named" else None), _estimates()
    cells = _cells([_ends(rng, runs, items, each, design) for each in rates])
    return _awards([impact_ratio(estimates, each, choices) for each in cells], 0.8)


def matched(rng, runs, items, rate, link):
    """Each cluster has one item of each group, and their results go together or against each other."""
    draw = rng.random((runs, items))
    other = np.where(
        rng.random(draw.shape) < 0.7, draw if link == "together" else 1 - draw, rng.random(draw.shape)
    )
    cells = _cells(
        [_of_counts((each < p).sum(axis=1), items) for each, p in ((draw, 0.8 * rate), (other, rate))]
    )
    return _awards([impact_ratio(_estimates(apart=False), each, GroupChoices()) for each in cells], 0.8)


def scoring(rng, runs, items, share, spread):
    """The smaller group scores lower. Both are held against the median of the sample."""
    small, shapes = int(items * share), (NormalDist(-0.3, spread), NormalDist())
    scores = rng.normal(size=(runs, items))
    scores[:, :small] = scores[:, :small] * spread - 0.3
    above = scores > np.median(scores, axis=1, keepdims=True)
    median = min(
        np.linspace(-1, 1, 4001),
        key=lambda x: abs(share * shapes[0].cdf(x) + (1 - share) * shapes[1].cdf(x) - 0.5),
    )
    cells = _cells([_of_counts(part.sum(axis=1), part.shape[1]) for part in np.split(above, [small], axis=1)])
    found = [impact_ratio(_estimates(), each, GroupChoices()) for each in cells]
    return _awards(found, (1 - shapes[0].cdf(median)) / (1 - shapes[1].cdf(median)))


def odds(rng, runs, groups, items, gap_in, design):
    drop = 0.1 * (np.arange(groups) == 0)
    rates = (0.85 - drop * (gap_in != "fpr"), 0.05 + drop * (gap_in != "recall"))
    both = zip(
        *(_cells([_ends(rng, runs, items, each, design) for each in own]) for own in rates), strict=True
    )
    return _awards([equalised_odds(_estimates(), each, GroupChoices()) for each in both], 0.1)


def expression(rng, runs, text, items, rate, design):
    names = [name for name in "abcde" if name in text]
    rates = dict(zip(names, rate * np.linspace(0.8, 1, len(names)), strict=True))
    limits = []
    for run in np.transpose(
        [_ends(rng, runs, items, each, design) for each in rates.values()], (2, 0, 1)
    ).tolist():
        parts = {
            name: Evidence(
                subject="",
                value=ends[0],
                point=Span(*ends[:2]),
                interval=Span(*ends[2:]),
                measured=(),
                sample=Basis(items),
            )
            for name, ends in zip(names, run, strict=True)
        }
        limits.append(interval_of(text, parts, lambda one, other: one != other))
    return awards_by(np.transpose(limits), eval(text, {}, rates))


STUDIES = [
    study(
        "Impact ratio",
        impact,
        400,
        against=["best", "named"],
        groups=[2, 4],
        items=[40, 400],
        rate=[0.1, 0.9],
        design=DESIGNS[:1],
    ),
    study(
        "Impact ratio, with replicates, clusters or gaps",
        impact,
        400,
        against=["best"],
        groups=[2],
        items=[50, 400],
        rate=[0.1, 0.5, 0.9],
        design=DESIGNS[1:],
    ),
    study(
        "Impact ratio of matched pairs",
        matched,
        400,
        items=[40, 400],
        rate=[0.5, 0.9],
        link=["together", "against"],
    ),
    study(
        "Impact ratio of scoring rates", scoring, 600, items=[100, 1000], share=[0.1, 0.5], spread=[0.5, 1, 2]
    ),
    study(
        "Equalised odds",
        odds,
        400,
        groups=[2, 3],
        items=[300],
        gap_in=["recall", "fpr", "both"],
        design=["plain", "clusters of 5"],
    ),
    study(
        "Sum, difference or ratio in an expression",
        expression,
        400,
        text=["a - b", "a / b", "(a + b + c + d + e) / 5"],
        items=[40, 400],
        rate=[0.03, 0.5, 0.97],
        design=["plain", "clusters of 5"],
    ),
]
