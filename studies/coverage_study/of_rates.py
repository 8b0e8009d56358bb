"""Set-ups for rates, their differences, calibration and the judge-corrected rate."""

import numpy as np
from scipy.special import ndtr, ndtri

from studies.coverage_study.trials import as_cells, chances, cluster_of_item, repeats, score, score_each
from touchstone.estimators.calibration import BINS, calibration
from touchstone.estimators.differences import paired_rates, unpaired
from touchstone.estimators.judge import judge_corrected
from touchstone.estimators.rates import rates
from touchstone.estimators.replicates import all_pass, any_passes
from touchstone.figures.decision import Span
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.formulas import interval_of


def _rates(rng, runs, items, rate, replicates=1, correlation=0):
    rows = repeats(rng, replicates, (runs, items))
    passes = rng.binomial(rows, chances(rng, rate, correlation, rows.shape))
    return rates(as_cells(passes / rows, rows=rows))


def replicated(rng, runs, items, rate, **repeated):
    found = _rates(rng, runs, items, rate, **repeated)
    return score(found.low, found.high, rate)


def clustered(rng, runs, clusters, sizes, rate, correlation):
    cluster = cluster_of_item(rng, clusters, sizes)
    chance = chances(rng, rate, correlation, (runs, clusters))[:, cluster]
    found = rates(as_cells(rng.random(chance.shape) < chance, cluster=cluster))
    return score(found.low, found.high, rate)


def pass_at_k(rng, runs, items, rate, correlation, k, figure):
    weight = 1 / correlation - 1
    side = rate if figure == "pass^k" else 1 - rate
    moment = np.prod([(side * weight + each) / (weight + each) for each in range(k)])
    passes = rng.binomial(8, chances(rng, rate, correlation, (runs, items)))
    each = (all_pass if figure == "pass^k" else any_passes)(passes, np.full(passes.shape, 8), k)
    found = rates(as_cells(each))
    return score(found.low, found.high, moment if figure == "pass^k" else 1 - moment)


def _pair(rng, difficulty, rate, change, shared, rows):
    """Both systems meet the same items; `shared` of the latent variance is the item's."""
    base, candidate = (
        rng.binomial(rows, ndtr((ndtri(each) - np.sqrt(shared) * difficulty) / np.sqrt(1 - shared))) / rows
        for each in (rate, rate + change)
    )
    return candidate - base


def paired(rng, runs, items, rate, change, shared, replicates):
    rows = repeats(rng, replicates, (runs, items))
    found = paired_rates(as_cells(_pair(rng, rng.normal(size=rows.shape), rate, change, shared, rows)))
    return score(found.low, found.high, change)


def paired_clustered(rng, runs, clusters, sizes, rate, change):
    cluster = cluster_of_item(rng, clusters, sizes)
    base, candidate = (
        rng.random((runs, len(cluster))) < chances(rng, each, 0.3, (runs, clusters))[:, cluster]
        for each in (rate, rate + change)
    )
    found = paired_rates(as_cells(1.0 * candidate - base, cluster=cluster))
    return score(found.low, found.high, change)


def two_samples(rng, runs, items, other_items, rate, change):
    found = unpaired(_rates(rng, runs, items, rate), _rates(rng, runs, other_items, rate + change))
    return score(found.low, found.high, change)


_CONFIDENCE = {"flat": (1, 1), "high": (6, 2), "near 1": (15, 1)}
_CURVE = {
    "calibrated": lambda c: c,
    "overconfident": lambda c: 0.85 * c,
    "underconfident": lambda c: c**0.6,
    "crossing": lambda c: 0.35 + 0.5 * c,
}


def calibrated(rng, runs, items, confidence, curve, design):
    from scipy.stats import beta

    population = beta.ppf((np.arange(20_000) + 0.5) / 20_000, *_CONFIDENCE[confidence])
    errors = np.bincount((population * BINS).astype(int), _CURVE[curve](population) - population)
    index = np.arange(items if design != "replicates" else 3 * items)
    codes = {"plain": {}, "replicates": {"item": index // 3}, "clusters": {"cluster": index // 5}}[design]
    unit = next(iter(codes.values()), index)
    found = []
    for _ in range(runs):
        stated = rng.beta(*_CONFIDENCE[confidence], unit[-1] + 1)[unit]
        luck = np.where(rng.random(len(unit)) < 0.7, rng.random(unit[-1] + 1)[unit], rng.random(len(unit)))
        found.append(calibration(luck < _CURVE[curve](stated), stated, **codes).ece)
    return score_each(found, np.abs(errors).sum() / len(population))


# The chance that the judge passes a true pass, and that it passes a true failure.
_JUDGE = {"sharp": (0.97, 0.03), "lenient": (0.98, 0.4), "harsh": (0.75, 0.05), "useless": (0.7, 0.7)}


def judged(rng, runs, items, gold, rate, judge, cluster_size=1):
    cluster = np.arange(items) // cluster_size
    found = []
    for _ in range(runs):
        truth = rng.random(items) < chances(rng, rate, 0.4 * (cluster_size > 1), cluster[-1] + 1)[cluster]
        verdict = rng.random(items) < np.where(truth, *_JUDGE[judge])
        labels = np.where(rng.permutation(items) < gold, truth, np.nan)
        found.append(judge_corrected(verdict, labels, cluster=cluster if cluster_size > 1 else None).rate)
    return score_each(found, rate)


def selected(rng, runs, figure, cells, items, rate):
    """The best or worst of equal rates, as a score card's expression picks it."""
    found = _rates(rng, runs * cells, items, rate)
    expression = f"{figure}({', '.join(f'x{at}' for at in range(cells))})"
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
        for point, low, high in zip(
            found.point.tolist(), found.low.tolist(), found.high.tolist(), strict=True
        )
    ]
    runs_of_cells = (parts[start : start + cells] for start in range(0, len(parts), cells))
    named = ({f"x{at}": part for at, part in enumerate(each)} for each in runs_of_cells)
    return score_each([interval_of(expression, each) for each in named], rate)
