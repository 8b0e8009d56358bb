"""Means of scores and costs, ratios, and their differences."""

from collections import defaultdict

import numpy as np

from studies.coverage_study.exact import SAMPLE
from studies.coverage_study.trials import (
    as_cells,
    awards_by,
    cluster_of_item,
    column,
    limits_of,
    sample_for,
    study,
)
from touchstone.estimators.clusters import to_sums
from touchstone.estimators.differences import unpaired
from touchstone.estimators.means import Mean
from touchstone.estimators.ratio import Ratio, ratios

_RUBRIC = [0.04, 0.06, 0.15, 0.3, 0.45]


def _with_zeros(a, b):
    return lambda rng, shape: rng.beta(a, b, shape) * (rng.random(shape) >= 0.05)


def _rarely_fifty_times(usual):
    def draw(rng, shape):
        return usual * rng.uniform(0.5, 1.5, shape) * np.where(rng.random(shape) < 0.01, 50, 1)

    return draw, 1.49 * usual, (0, 75 * usual)


# Name: (draw, mean, range).
SHAPES = {
    "uniform": (lambda rng, shape: rng.random(shape), 0.5, (0, 1)),
    "5-point rubric": (lambda rng, shape: 1.0 + rng.choice(5, shape, p=_RUBRIC), 4.06, (1, 5)),
    "U-shaped": (lambda rng, shape: rng.beta(0.6, 0.2, shape), 0.75, (0, 1)),
    "near 0.9, 5% zeros": (_with_zeros(18, 2), 0.855, (0, 1)),
    "very near 0.9, 5% zeros": (_with_zeros(45, 5), 0.855, (0, 1)),
    "exponential": (lambda rng, shape: rng.exponential(5, shape), 5, None),
    "lognormal": (lambda rng, shape: rng.lognormal(0, 2, shape), np.exp(2), None),
    **{f"near {usual}, 1% fifty times more": _rarely_fifty_times(usual) for usual in (0.002, 0.2, 20)},
}


def by_kind(kinds, limits):
    """A bound that is read off the rows is each run's own, so runs share a call only if they share the bound."""
    alike = defaultdict(list)
    for run, kind in enumerate(kinds):
        alike[kind].append(run)
    return np.hstack([limits(runs) for runs in alike.values()])


def _means(sides, contrast, **facts):
    def limits(runs):
        return limits_of(contrast(*((Mean(column(each[runs], **facts)), each[runs]) for each in sides)))

    return by_kind(
        zip(*([column(run, **facts).possible for run in each] for each in sides), strict=True), limits
    )


def _alone(side, cluster=None):
    return side[0].intervals(as_cells(side[1], **{} if cluster is None else {"cluster": cluster}), SAMPLE)


def mean(rng, runs, items, shape, declared=False, **facts):
    draw, truth, span = SHAPES[shape]
    return awards_by(
        _means([draw(rng, (runs, items))], _alone, span=span if declared else None, **facts), truth
    )


def cost(rng, runs, items, shape):
    return mean(rng, runs, items, shape, is_cost=True)


def clustered_mean(rng, runs, clusters, sizes, shape, shared):
    """`shared` is the chance that an item takes its cluster's score."""
    (draw, truth, span), cluster = SHAPES[shape], cluster_of_item(rng, clusters, sizes)
    own = draw(rng, (runs, len(cluster)))
    scores = np.where(rng.random(own.shape) < shared, draw(rng, (runs, clusters))[:, cluster], own)
    return awards_by(_means([scores], lambda side: _alone(side, cluster), span=span), truth)


def difference(rng, runs, items, shape, design):
    """The candidate scores 0.9 times a fresh draw. Or it scores as the base does, but for zeros on 3% of items."""
    draw, truth, span = SHAPES[shape]
    base, rare = draw(rng, (runs, items)), design == "rare breaks"
    candidate = base * (rng.random(base.shape) >= 0.03) if rare else 0.9 * draw(rng, base.shape)

    def contrast(before, after):
        if design == "unpaired":
            return unpaired(_alone(before), _alone(after))
        return after[0].differences(as_cells(after[1] - before[1]), before[0], SAMPLE)

    return awards_by(_means([base, candidate], contrast, span=(0, span[1])), -(0.03 if rare else 0.1) * truth)


def _errors(rng, words, rate, runaway):
    """Utterances differ in difficulty, and a share of them comes out three times as long, all wrong."""
    errors = rng.binomial(words, rng.beta(4 * rate, 4 * (1 - rate), words.shape))
    return np.where(rng.random(words.shape) < runaway, 3 * words, errors), rate + runaway * (3 - rate)


def _words(rng, runs, items):
    return np.ceil(rng.lognormal(2.3, 0.7, (runs, items))).astype(int)


def word_errors(rng, runs, items, rate, runaway):
    words = _words(rng, runs, items)
    errors, truth = _errors(rng, words, rate, runaway)

    def limits(chosen):
        estimator = Ratio(column(errors[chosen]), column(words[chosen]))
        return limits_of(estimator.estimate(sample_for(estimator, len(chosen))))

    return awards_by(by_kind((errors > words).any(axis=1), limits), truth)


def paired_word_errors(rng, runs, items, rate, runaway):
    """Only the candidate runs away."""
    words = _words(rng, runs, items)
    (before, base), (after, candidate) = (
        _errors(rng, words, rate, 0),
        _errors(rng, words, 1.2 * rate, runaway),
    )

    def limits(chosen):
        worst = max(1, (after[chosen] / words[chosen]).max())
        changes = np.stack([(after - before)[chosen].ravel(), words[chosen].ravel()]).astype(float)
        sums = to_sums(changes, np.repeat(np.arange(len(chosen)), items), len(chosen))
        return limits_of(ratios(sums, (-worst, worst), SAMPLE.tail))

    return awards_by(by_kind((after > words).any(axis=1), limits), candidate - base)


_SIZES = [10, 30, 100, 500]
_BOUNDED = ["uniform", "5-point rubric", "U-shaped", "near 0.9, 5% zeros", "very near 0.9, 5% zeros"]
_DEAR = [name for name in SHAPES if "fifty" in name]
_UNBOUNDED = ["exponential", "lognormal"]
_SPEECH = {"items": [20, 100, 400], "rate": [0.03, 0.25]}
STUDIES = [
    study(
        "Mean, declared range", mean, 2000, items=[3, *_SIZES], shape=[*_BOUNDED, _DEAR[-1]], declared=[True]
    ),
    study("Mean, no range", mean, 2000, items=_SIZES, shape=[*_BOUNDED, *_UNBOUNDED, _DEAR[0], _DEAR[-1]]),
    study("Mean cost, no range", cost, 2000, items=_SIZES, shape=[*_UNBOUNDED, *_DEAR]),
    study(
        "Mean, clusters",
        clustered_mean,
        1000,
        clusters=[10, 25, 60],
        sizes=[4, "uneven"],
        shape=["uniform", "near 0.9, 5% zeros", "exponential"],
        shared=[0.3, 0.9],
    ),
    *(
        study(name, difference, 1000, items=[10, 40, 250], shape=_BOUNDED, design=designs)
        for name, designs in [("Paired scores", ["paired", "rare breaks"]), ("Unpaired scores", ["unpaired"])]
    ),
    study("Word error rate", word_errors, 1000, **_SPEECH, runaway=[0]),
    study("Paired word error rate", paired_word_errors, 1000, **_SPEECH, runaway=[0]),
    study("Score with no range, rarely above 1", mean, 2000, items=_SIZES, shape=_DEAR[1:2], exception=True),
    *(
        study(f"{name}, rarely above 100%", simulate, 1000, **_SPEECH, runaway=[0.02], exception=True)
        for name, simulate in [
            ("Word error rate", word_errors),
            ("Paired word error rate", paired_word_errors),
        ]
    ),
]
