"""The estimators of edition 1, kept to verify what it stored. Their printed intervals decide.

They fall short on one tail: Wilson's limit awards some bars up to 16% of the time, and Bonett and Price's
passes a regression up to 6.7% of the time, where both should be 2.5%.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from touchstone.estimators import calibration, judge, means, rates, replicates
from touchstone.estimators.clusters import Clusters
from touchstone.estimators.intervals import TAIL, Floats, Intervals, Method, Reason, labels, z_for
from touchstone.estimators.monotone import monotone_limits

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

BONETT_PRICE = Method(
    "bonett-price/1",
    "bonett_price",
    "Bonett and Price (2012), Journal of Educational and Behavioral Statistics 37:479",
)


class _PrintedDecides:
    def deciding(self, *_: Any) -> None:
        return None


class Rate(_PrintedDecides, rates.Rate):
    def differences(self, clusters: Clusters, base: Self, sample: "Sample") -> Intervals:
        return bonett_price(clusters, sample.tail)


class Mean(_PrintedDecides, means.Mean):
    pass


class ConfidentAndWrong(calibration.ConfidentAndWrong, Rate):
    pass


class PassAtK(replicates.PassAtK, Rate):
    pass


class PassAllK(replicates.PassAllK, Rate):
    pass


class JudgeCorrected(_PrintedDecides, judge.JudgeCorrected):
    pass


def bonett_price(clusters: Clusters, tail: float = TAIL) -> Intervals:
    """Bonett and Price's interval, on differences that lie in [-1, 1]."""
    point = clusters.mean(clusters.value)
    n, variance, z = clusters.independent, clusters.variance(point), z_for(tail)
    _, error = _centre_and_error(point, variance, n)

    def lower_limit(share: Floats, share_variance: Floats, count: Floats) -> Floats:
        middle, spread = _centre_and_error(2 * share - 1, 4 * share_variance, count)
        return (middle - z * spread + 1) / 2

    shares = replace(clusters, value=(clusters.value + 1) / 2)
    low, high = monotone_limits(shares, (point + 1) / 2, variance / 4, error / 2, z, lower_limit)
    return Intervals(
        point=point,
        low=np.maximum(2 * low - 1, -1),
        high=np.minimum(2 * high - 1, 1),
        effective=n,
        method=labels(clusters.cells, BONETT_PRICE),
        reason=labels(clusters.cells, None, (clusters.items == 0, Reason.NO_ITEMS)),
        span=(-1.0, 1.0),
        tail=tail,
    )


def _centre_and_error(point: Floats, variance: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The centre and standard error, with one pair added that differs each way."""
    centre = n * point / (n + 2)
    return centre, np.sqrt(((n * (variance + point**2) + 2) / (n + 2) - centre**2) / (n + 2))
