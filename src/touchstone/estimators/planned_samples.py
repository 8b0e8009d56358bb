"""The deciding limits of samples that are only planned: given as counts of a few values, and not as rows."""

from collections.abc import Callable, Sequence
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from touchstone.estimators.intervals import TAIL, Floats, Range, z_for
from touchstone.estimators.worst_case import EvenMoments

_HALVINGS = 40


class Tries(NamedTuple):
    """Two values that stand for an item's mean over its tries, with the same mean, variance and skew."""

    bottom: float
    top: float
    chance: float  # of the top one

    @classmethod
    def of(cls, rate: float, tries: float = 1, correlation: float = 1.0) -> "Tries":
        """Items differ in their chances as a beta distribution does."""
        if tries == 1 or correlation == 1 or rate in (0, 1):
            return cls(0.0, 1.0, rate)
        variance = rate * (1 - rate) * (1 + (tries - 1) * correlation) / tries
        skew = (
            (1 - 2 * rate) * (1 + (2 * tries - 1) * correlation) / (1 + correlation) / tries / sqrt(variance)
        )
        root = sqrt(skew * skew + 4)
        chance, gap = (1 - skew / root) / 2, sqrt(variance) * root
        return cls(rate - gap * chance, rate + gap * (1 - chance), chance)

    @property
    def is_plain(self) -> bool:
        return (self.bottom, self.top) == (0, 1)

    @property
    def rate(self) -> float:
        return self.bottom + (self.top - self.bottom) * self.chance

    @property
    def variance(self) -> float:
        return (self.top - self.bottom) ** 2 * self.chance * (1 - self.chance)

    def point(self, good: Floats, n: Floats) -> Floats:
        """Of n items, `good` have the top value."""
        return self.bottom + (self.top - self.bottom) * good / n

    def low(self, good: Floats, n: Floats) -> Floats:
        return np.asarray(np.maximum(_limits(self[:2], (n - good, good), (0, inf))[0], 0))

    def high(self, good: Floats, n: Floats) -> Floats:
        return np.asarray(_limits(self[:2], (n - good, good), (-inf, 1))[1])

    def expected_low(self, n: float) -> float:
        """If n items come out just as expected."""
        return float(self.low(np.array([n * self.chance]), np.array([n]))[0])


def step_of(difference: float, discordant: float) -> float:
    """The size of one change. It is 1, unless the mean square shows that changes are fractions of a pass."""
    return discordant / abs(difference) if 0 < discordant < abs(difference) else 1.0


def paired_low(gains: Floats, losses: Floats, n: float, step: float = 1.0) -> Floats:
    return np.asarray(_limits((step, -step, 0), (gains, losses, n - gains - losses), (-1, inf))[0])


def discordance_behind(n: float, difference: float, low: float) -> float:
    """The mean squared difference at which n pairs of rates have this point and this lower limit."""

    def wide_enough(discordant: float) -> bool:
        step = step_of(difference, discordant)
        gains, losses = (
            np.array([n * (discordant / step + each * difference) / step / 2]) for each in (1, -1)
        )
        return bool(paired_low(gains, losses, n, step)[0] <= low)

    return solved(wide_enough, difference**2, 1)


def mean_arm(n: float, spread: float, reach: float) -> float:
    """From the mean of scores with no skew to its limit. With no bound, `reach` is infinite and the limit printed."""
    if not isfinite(reach):
        return z_for(TAIL) * spread / sqrt(n)
    half, scale = np.array([n / 2]), max(spread, reach) or 1
    values, worst = (-spread / scale, spread / scale), (-reach / scale, inf)
    return -float(_limits(values, (half, half), worst)[0, 0]) * scale


def solved(holds: Callable[[float], bool], low: float, high: float) -> float:
    """The least number between these at which `holds` is true."""
    if holds(low):
        return low
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _limits(values: Sequence[float], counts: Sequence[Floats], worst: Range) -> Floats:
    value, count = np.array(values)[:, None], np.array(counts)
    n = count.sum(axis=0)
    mean = (value * count).sum(axis=0) / n
    sums = {(power, 0): (count * (value - mean) ** power).sum(axis=0) for power in (2, 3)}
    return EvenMoments(mean, n, sums, np.ones(len(n))).limits(worst, TAIL)
