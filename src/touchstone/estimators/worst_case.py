"""Limits that hold each tail: add one cluster as bad as can be, and match three moments to a beta distribution.

On passes and failures this is exactly Clopper and Pearson's interval. Nothing is resampled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from touchstone.estimators.clusters import Clusters, power_of_two, totals
from touchstone.estimators.intervals import ADAPTED, Deciding, Floats, Ints, Method, Range

WORST_CASE = Method(
    "worst-case/1",
    "worst_case_beta",
    f"Clopper and Pearson (1934), Biometrika 26:404; Learned-Miller and Thomas (2019), arXiv:1905.06208; {ADAPTED}",
)

_MOST_STEPS = 100
_CLOSE = 1e-13  # of the distance from the figure to its worst value


def lower_edge(centre: Floats, second: Floats, third: Floats, count: Floats, tail: float) -> Floats:
    """From the mean square and the mean cube of `count` centred influence values, the added one included."""
    from touchstone.estimators.special import betaincinv

    with np.errstate(all="ignore"):
        spread = np.sqrt(np.maximum(second, 0))
        skew = third / spread**3
        root = np.sqrt(skew * skew + 4)
        # The lesser of pi and 1 - pi, without the subtraction that would lose its digits.
        share = 2 / (root * (root + np.abs(skew)))
        quantile = betaincinv(count * share, count * (1 - share), np.where(skew < 0, 1 - tail, tail))
        offset = spread * root * np.where(skew < 0, share - quantile, quantile - share)
    return np.where(spread**3 > 0, centre + offset, centre)


def mean_limits(clusters: Clusters, point: Floats, worst: Range) -> Deciding:
    """For each cell's mean, `point`. `worst` holds the least and greatest value; either may be infinite."""

    @cache
    def summed() -> tuple[Moments, float]:
        reach = max(
            np.abs(clusters.value).max(initial=0), *(abs(end) for end in worst if np.isfinite(end)), 0
        )
        scale = float(power_of_two(np.array(reach)))
        if clusters.size is None:
            return EvenMoments.about(clusters, point / scale, scale), scale
        a = clusters.value / scale * clusters.size
        return Moments.of(a, clusters.size, clusters.cell, clusters.cells, clusters.copies), scale

    @cache
    def at(tail: float) -> Floats:
        moments, scale = summed()
        with np.errstate(over="ignore"):
            low, high = moments.limits((worst[0] / scale, worst[1] / scale), tail) * scale
        return np.array([low.clip(worst[0], point), high.clip(point, worst[1])])

    return Deciding(WORST_CASE, at)


@dataclass(frozen=True)
class Moments:
    """Of each cell's clusters (a, b), whose figure is sum a / sum b. With u = a - figure b, sums of u^i b^j."""

    figure: Floats
    count: Floats
    sums: dict[tuple[int, int], Floats]
    added: Floats  # the size b of the cluster that is added

    @classmethod
    def of(cls, a: Floats, b: Floats, cell: Ints, cells: int, copies: Floats | None = None) -> "Moments":
        """`a` and `b` are scaled to about 1, so that their cubes stay in range."""
        weight = ((a != 0) | (b != 0)) * (1.0 if copies is None else copies)
        with np.errstate(all="ignore"):
            size = totals(cell, b * weight, cells)
            figure = np.where(size > 0, totals(cell, a * weight, cells) / size, np.nan)
            u = a - figure[cell] * b
            sums = {}
            for i in range(4):
                term = weight
                for j in range(4 - i):
                    sums[i, j] = totals(cell, term, cells)
                    term = term * b
                weight = weight * u
            return cls(figure, sums[0, 0], sums, sums[0, 2] / sums[0, 1])

    def limits(self, worst: Range, tail: float) -> Floats:
        """`worst` holds the least and the greatest figure that one cluster can have. Either may be infinite."""
        return np.array([self._limit(worst[0], 1, tail), self._limit(worst[1], -1, tail)])

    def _limit(self, worst: float, sign: int, tail: float) -> Floats:
        """The figure at which the limit of the mean of a - figure b is zero. `sign` -1 mirrors the data."""
        if not np.isfinite(worst):
            return self.figure + worst
        reach, count = np.minimum(sign * (worst - self.figure), 0), self.count + 1
        mean = {
            (i, j): (sign**i * each + (reach * self.added) ** i * self.added**j) / count
            for (i, j), each in self.sums.items()
        }

        def edge(shift: Floats, at: Ints) -> Floats:
            m = {key: each[at] for key, each in mean.items()}
            first = m[1, 0] - shift * m[0, 1]
            second = m[2, 0] - shift * (2 * m[1, 1] - shift * m[0, 2])
            third = m[3, 0] - shift * (3 * m[2, 1] - shift * (3 * m[1, 2] - shift * m[0, 3]))
            return _edge_about_zero(first, second, third, count[at], tail)

        limit = self.figure + sign * _root(edge, reach, mean[1, 0] / mean[0, 1])
        # Clusters that vary about a figure at or past the worst show that it is not the worst.
        return np.where((reach == 0) & (self.sums[2, 0] > 1e-20), -sign * np.inf, limit)


class EvenMoments(Moments):
    """Where every b is 1, the limit needs no search."""

    @classmethod
    def about(cls, clusters: Clusters, mean: Floats, scale: float) -> "EvenMoments":
        u = clusters.value / scale - clusters.spread(mean)
        square = u * u
        sums = {(2, 0): clusters.total(square), (3, 0): clusters.total(square * u)}
        return cls(mean, clusters.items.astype(np.float64), sums, np.ones(clusters.cells))

    def _limit(self, worst: float, sign: int, tail: float) -> Floats:
        if not np.isfinite(worst):
            return self.figure + worst
        reach, count = np.minimum(sign * (worst - self.figure), 0), self.count + 1
        second, third = self.sums[2, 0] + reach**2, sign * self.sums[3, 0] + reach**3
        return self.figure + sign * _edge_about_zero(
            reach / count, second / count, third / count, count, tail
        )


def _edge_about_zero(first: Floats, second: Floats, third: Floats, count: Floats, tail: float) -> Floats:
    """As `lower_edge`, from moments that are not centred."""
    return lower_edge(first, second - first**2, third - first * (3 * second - 2 * first**2), count, tail)


def _root(falling: Callable[[Floats, Ints], Floats], low: Floats, high: Floats) -> Floats:
    """Where each cell's function crosses zero, by the Illinois method. `low` if it starts at or below it."""
    found, close = low.copy(), _CLOSE * np.abs(low)
    at = np.flatnonzero(low < high)
    at = at[falling(low[at], at) > 0]
    old, new = low[at], high[at]
    old_value, new_value = falling(old, at), falling(new, at)
    for _ in range(_MOST_STEPS):
        if len(at) == 0:
            break
        found[at] = guess = new - new_value * (new - old) / (new_value - old_value)
        value = falling(guess, at)
        crossed, going = value * new_value < 0, (np.abs(guess - new) > close[at]) & (value != 0)
        old, old_value = (
            np.where(crossed, new, old)[going],
            np.where(crossed, new_value, old_value / 2)[going],
        )
        new, new_value, at = guess[going], value[going], at[going]
    return found
