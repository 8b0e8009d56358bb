"""A judged rate corrected with a random sample of trusted labels: PPI++ in a Wilson interval."""

from itertools import product
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.intervals import Floats, Interval, Span
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.rates import rates, wilson
from touchstone.estimators.units import to_units


class Corrected(NamedTuple):
    rate: Interval
    judged_rate: float
    items: int
    gold_items: int
    agreement: float
    kappa: float  # Cohen's; NaN when judge and labels are the same constant
    weight: float  # how far the judge is relied on, from 0 to 1
    effective: float


def judge_corrected(verdict: ArrayLike, gold: ArrayLike, *, cluster: ArrayLike | None = None) -> Corrected:
    """One entry an item: the judge's verdict (its mean over replicates), and the label or NaN."""
    judged, label = np.asarray(verdict, dtype=np.float64), np.asarray(gold, dtype=np.float64)
    seen = ~np.isnan(judged)
    judged, label = judged[seen], label[seen]
    labelled = ~np.isnan(label)
    y, f, rest = label[labelled], judged[labelled], judged[~labelled]
    overall = float(judged.mean()) if len(judged) else nan
    if len(y) == 0:
        nothing = Interval(nan, nan, nan, Method.JUDGE, Reason.NO_GOLD)
        return Corrected(nothing, overall, len(judged), 0, nan, nan, 0.0, nan)

    weight, rate, size = 0.0, float(y.mean()), float(len(y))
    if len(rest) and 0 < overall < 1:
        covariance = float(((y - y.mean()) * (f - f.mean())).mean())
        weight = min(max(covariance / ((1 + len(y) / len(rest)) * overall * (1 - overall)), 0.0), 1.0)
        rate = min(max(rate + weight * float(rest.mean() - f.mean()), 0.0), 1.0)
        size = _effective_size(y, f, rest, weight)
    if cluster is not None:
        clusters = np.asarray(cluster)[seen]
        size = 1 / (1 / size + max(_cost_of_clusters(each, clusters) for each in (judged, label)))
    low, high = (float(each[0]) for each in wilson(np.array([rate]), np.array([size])))

    agreement = float((y * f + (1 - y) * (1 - f)).mean())
    chance = float(y.mean() * f.mean() + (1 - y.mean()) * (1 - f.mean()))
    kappa = (agreement - chance) / (1 - chance) if chance < 1 else nan
    interval = Interval(rate, low, high, Method.JUDGE)
    return Corrected(interval, overall, len(judged), len(y), agreement, kappa, weight, size)


def _effective_size(y: Floats, f: Floats, rest: Floats, weight: float) -> float:
    counts, truth, said = _smoothed(y, f)
    variances = np.cov([truth, truth - weight * said], aweights=counts, ddof=0).diagonal()
    variance = variances[1] / len(y) + weight**2 * rest.mean() * (1 - rest.mean()) / len(rest)
    return float(np.clip(variances[0] / variance, len(y), len(y) + len(rest)))


def _smoothed(y: Floats, f: Floats) -> tuple[Floats, Floats, Floats]:
    """Half an item in each cell of the 2x2 table: a small sample may show none of the judge's errors."""
    return np.append(np.ones(len(y)), [0.5] * 4), np.append(y, [0, 0, 1, 1]), np.append(f, [0, 1, 0, 1])


def _cost_of_clusters(values: Floats, cluster: ArrayLike) -> float:
    """The variance that clustering adds to a mean, as a multiple of one item's."""
    units = to_units(values, cluster=cluster)
    return float(1 / rates(units).effective[0] - 1 / units.items[0])


def corrected_bounds(verdict: Floats, gold: Floats, absent: int = 0) -> tuple[float, float, float, float]:
    """The least and greatest corrected rate, then its lower and upper limit, where values are missing.

    Each array has two rows, an item's least and greatest value. `absent` items have neither a verdict nor
    a label. A verdict also moves the judge's weight, so each step is bounded in turn. Not for clusters.
    """
    labelled = ~np.isnan(gold[0])
    y, f = gold[:, labelled], verdict[:, labelled]
    n, others = y.shape[1], verdict.shape[1] - y.shape[1] + absent
    rate, size = y.mean(axis=1), float(n)
    if others:
        rest = (verdict[:, ~labelled].sum(axis=1) + np.array([0, absent])) / others
        said = f.mean(axis=1)
        covariance = (y * f).mean(axis=1) - (rate * said)[::-1]
        least, most = _variance_within((n * said + others * rest) / (n + others))
        weight = np.clip(covariance / ((1 + n / others) * np.maximum([most, least], 1e-300)), 0, 1)
        shifts = np.outer(weight, rest - said[::-1])
        rate = np.clip(rate + np.array([shifts.min(), shifts.max()]), 0, 1)
        of_rest = weight[1] ** 2 * _variance_within(rest)[1] / others
        size = min(_least_size(y, f, weight, of_rest), n + others)
    low, high = wilson(rate, np.full(2, size))
    return float(rate[0]), float(rate[1]), float(low[0]), float(high[1])


def _variance_within(rate: Floats) -> Span:
    """The least and greatest p (1 - p) for a p between two rates."""
    middle = float(np.clip(0.5, rate[0], rate[1]))
    return float((rate * (1 - rate)).min()), middle * (1 - middle)


def _least_size(y: Floats, f: Floats, weight: Floats, of_rest: float) -> float:
    """No more than `_effective_size` for any labels, verdicts and weight between these."""
    n = y.shape[1]
    (counts, least, _), (_, most, _) = ends = _smoothed(y[0], f[0]), _smoothed(y[1], f[1])
    of_truth = np.average(least**2, weights=counts) - np.average(most, weights=counts) ** 2
    corners = np.array([a[1] - each * b[2] for a, b, each in product(ends, ends, weight)])
    # A variance is at most the mean square about any centre, and a square is greatest at a corner.
    squares = (corners - np.average(corners.mean(axis=0), weights=counts)) ** 2
    return max(float(of_truth / (np.average(squares.max(axis=0), weights=counts) / n + of_rest)), n)
