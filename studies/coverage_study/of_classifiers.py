"""The figures of classifiers, errors, quantiles and corpus scores, alone and paired, under each way of sampling.

Every row has a standard normal `ease`, part of which it shares with its cluster or its item's other repeats.
A figure's columns follow from that, so its true value is the same under every design.
"""

from functools import lru_cache, partial
from math import sqrt

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

from studies.coverage_study.trials import awards_by, column, study
from touchstone.compare.pair import Matching, Pair
from touchstone.compare.pairing import Pairing
from touchstone.estimators.auc import Auc
from touchstone.estimators.balanced_accuracy import BalancedAccuracy
from touchstone.estimators.brier import Brier
from touchstone.estimators.conditional_rate import ConditionalRate
from touchstone.estimators.corpus_scores import Bleu, Chrf
from touchstone.estimators.f1 import F1
from touchstone.estimators.interface import ClassNames, Family
from touchstone.estimators.intervals import TAIL
from touchstone.estimators.macro_f1 import MacroF1
from touchstone.estimators.mcc import Matthews
from touchstone.estimators.quantile import Quantile
from touchstone.estimators.risk_calibration import ObservedToExpected, RiskCalibration
from touchstone.estimators.rmse import Rmse
from touchstone.figures.cells import grouping
from touchstone.figures.pack_rows import Expected, PackRows
from touchstone.figures.readings import Bracket, Fit
from touchstone.figures.sample import Sample
from touchstone.items.frames import items_from_frame

RUNS = 1000
SHARED = 0.5  # of the variance of ease, within a cluster or an item, and between two systems
BASE = 0.8  # the base's skill, as a share of the candidate's
_GRID = ndtri((np.arange(20_000) + 0.5) / 20_000)


class Design:
    """The rows of all runs, as one pack with a cell for each run."""

    def __init__(self, runs, items, name):
        self.name, repeats = name, 3 if name == "3 repeats" else 1
        item = np.repeat(np.arange(runs * items), repeats)
        # Uneven clusters hold 1, 2, 3, 4 and 10 items.
        of_twenty = {"clusters of 5": [5] * 4, "uneven clusters": [1, 2, 3, 4, 10]}.get(name)
        self.item = self.source = item
        columns = {"item_id": item, "replicate": np.arange(len(item)) % repeats, "stratum.run": item // items}
        if of_twenty:
            sizes = np.tile(of_twenty, len(item) // 20)
            self.source = columns["cluster"] = np.repeat(np.arange(len(sizes)), sizes)
        if name == "weights":
            columns["weight"] = np.random.default_rng(0).lognormal(0, 0.75, len(item))
        self.pack = PackRows(None, items_from_frame(pl.DataFrame(columns)), Expected())
        self.cells = grouping(self.pack, ("run",))
        self.pairing = Pairing(self.pack, self.pack, ("run",))
        self.paired_cells = grouping(self.pairing.union, ("run",))

    def normal(self, rng):
        own, shared = rng.normal(size=(2, len(self.item)))
        return sqrt(1 - SHARED) * own + sqrt(SHARED) * shared[self.source]

    def uniform_by_item(self, rng):
        return ndtr(self.normal(rng))[np.searchsorted(self.item, self.item)]

    def blanked(self, values, ease):
        """The hardest rows are the ones that go missing."""
        return np.where(ease < ndtri(0.02), np.nan, values) if self.name == "missing" else values


design = lru_cache(maxsize=None)(Design)


def _yes_no(values):
    found = column(values == 1)
    found.values[np.isnan(values)] = np.nan
    return found


def of_answers(make, formula):
    def figure(d, kind, ease, skill, share):
        truth, right = kind < share, ndtr(skill)
        answer = d.blanked((truth == (ease > -skill)) * 1.0, ease)
        counts = np.outer([1 - share, share], [right, 1 - right])
        return make(column(truth), _yes_no(answer)), formula(*counts[0], *counts[1, ::-1])

    return figure


def auc(d, kind, ease, skill, share):
    truth = kind < share
    risk = d.blanked((2 * truth - 1) * (skill + ease), ease)
    return Auc(column(risk), column(truth)), ndtr(skill * sqrt(2))


def of_risks(make, formula, scale=1.0):
    """The risks are the true chances times `scale`."""

    def figure(d, kind, ease, skill, share):
        def risks(truth, ease):
            return scale * expit(logit(share) + 2 * skill * (2 * truth - 1) * (skill + ease))

        brier = sum(p * np.mean((risks(y, _GRID) - y) ** 2) for y, p in ((1, share), (0, 1 - share)))
        made = make(column(d.blanked(risks(kind < share, ease), ease)), column(kind < share))
        return made, formula(share, scale, brier)

    return figure


def macro_f1(d, kind, ease, skill, share):
    """Four classes, of which one is rare. A mistake names the next."""
    shares = np.array([share / 2, *[(1 - share / 2) / 3] * 3])
    truth, right = np.searchsorted(np.cumsum(shares)[:3], kind), ndtr(skill)
    answer = d.blanked((truth + (ease < -skill)) % 4.0, ease)
    columns = (ClassNames(name="x", values=each * 1.0, classes=tuple("abcd")) for each in (truth, answer))
    return MacroF1(*columns), np.mean(
        2 * shares * right / (shares * (1 + right) + np.roll(shares, 1) * (1 - right))
    )


def quantile(d, kind, ease, skill, share):
    q = 1 - share / 2
    return Quantile(column(d.blanked(np.exp(-ease / skill), ease)), q), np.exp(ndtri(q) / skill)


def rmse(d, kind, ease, skill, share):
    power = skill / share
    errors = column(d.blanked(ndtr(-ease) ** power, ease), span=(0, 1))
    return Rmse(column(ease * 0, span=(0, 1)), errors), sqrt(1 / (2 * power + 1))


def of_segments(make):
    """A segment's quality is the share of its n-grams that match, to the power n."""

    def figure(d, kind, ease, skill, share):
        length, power = np.exp(3 + 0.6 * ndtri(kind)), share * 3 / skill
        parts = {
            "matched": lambda n: length * ndtr(ease) ** (power * n),
            "written": lambda _: length,
            "reference": lambda _: length * 1.05,
        }
        made = make(Family("x", lambda name: column(parts[name[2:-2]](int(name[-1])))))
        matched = 1 / (power * np.arange(1, make.orders + 1)[:, None] + 1)
        return made, made.score(matched, matched * 0 + 1, matched * 0 + 1.05)[0]

    return figure


def _awards(bracket, truth):
    floor, ceiling = bracket.deciding
    return awards_by(
        np.where(bracket.observed.flags.get("few_in_class", False), np.nan, [floor.low, ceiling.high]), truth
    )


def alone(figure, rng, runs, *, sampling, case):
    items, share, skill = case
    d = design(runs, items, sampling)
    estimator, truth = figure(d, d.uniform_by_item(rng), d.normal(rng), skill, share)
    sample = Sample(
        pack=d.pack, tally=d.pack.tally(estimator.values), grouping=d.cells, cluster=d.pack.cluster
    )
    return _awards(Fit(estimator, sample).bracket, truth)


def paired(figure, rng, runs, *, sampling, case):
    items, share, skill = case
    d = design(runs, items, sampling)
    kind, common = d.uniform_by_item(rng), sqrt(SHARED) * d.normal(rng)
    (base, before), (candidate, after) = (
        figure(d, kind, common + sqrt(1 - SHARED) * d.normal(rng), skill * each, share) for each in (BASE, 1)
    )
    pair = Pair(
        Matching(d.pairing, [d.pack.tally(each.values) for each in (base, candidate)]), d.paired_cells, TAIL
    )
    found = candidate.paired(base, pair).difference
    return _awards(
        Bracket.of(found, pair.missing, partial(candidate.paired_at_end, base, pair)), after - before
    )


EVERY_WAY = ["items", "clusters of 5", "uneven clusters", "3 repeats", "missing", "weights"]
UNWEIGHTED, WHOLE = EVERY_WAY[:5], EVERY_WAY[:4]
# Items, the share of the rare class, and skill: an answer is right with the chance Φ(skill).
CASES = [(60, 0.4, 0.6), (200, 0.1, 1.8), (200, 0.4, 1.0)]
FIGURES = {
    "Precision": (
        of_answers(lambda y, p: ConditionalRate(y, given=p), lambda tn, fp, fn, tp: tp / (tp + fp)),
        EVERY_WAY,
    ),
    "Recall": (
        of_answers(lambda y, p: ConditionalRate(p, given=y), lambda tn, fp, fn, tp: tp / (tp + fn)),
        EVERY_WAY,
    ),
    "F1": (of_answers(F1, partial(F1.figure, None)), EVERY_WAY),
    "Balanced accuracy": (of_answers(BalancedAccuracy, partial(BalancedAccuracy.figure, None)), EVERY_WAY),
    "MCC": (of_answers(Matthews, partial(Matthews.figure, None)), EVERY_WAY),
    "Macro-F1": (macro_f1, EVERY_WAY),
    "AUC and Gini": (auc, EVERY_WAY),
    "Brier score": (of_risks(Brier, lambda share, scale, brier: brier), UNWEIGHTED),
    "Calibration error by tenths": (
        of_risks(RiskCalibration, lambda share, scale, _: (1 - scale) * share, 0.1),
        WHOLE,
    ),
    "Observed to expected": (of_risks(ObservedToExpected, lambda share, scale, _: 1 / scale, 0.5), EVERY_WAY),
    "Quantile": (quantile, EVERY_WAY),
    "RMSE with a range": (rmse, UNWEIGHTED),
    "BLEU": (of_segments(Bleu), WHOLE[:2]),
    "chrF": (of_segments(Chrf), WHOLE[:2]),
}

STUDIES = [
    each
    for name, (figure, ways) in FIGURES.items()
    for each in (
        study(name, partial(alone, figure), RUNS, sampling=ways, case=CASES),
        study(f"{name}, paired", partial(paired, figure), RUNS, sampling=ways, case=CASES[:2]),
    )
]
