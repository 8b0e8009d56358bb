"""How many items a question needs, for the limits that decide it. None means that no number would do.

A threshold is one that the lower limit must reach. For an upper limit, pass 1 - rate and 1 - threshold.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from math import ceil, inf, isfinite, log, sqrt
from statistics import NormalDist

import numpy as np

from touchstone.estimators.intervals import TAIL, Bools, Floats, z_for
from touchstone.estimators.planned_samples import Tries, mean_arm, paired_low, solved, step_of

_MOST_ITEMS = 2**62
_NORMAL_FROM = 1e7  # the variance of a count; past it the exact sums are slow, and add nothing
_REACH = 7  # standard deviations, and as many items again, beyond which a count is never seen
_MOST_TERMS = 128
_MOST_TEETH = 2000
_SIZES_CHECKED = 16


def flawless_items(threshold: float) -> int | None:
    """The shortest run without a failure that clears the threshold."""
    if threshold in (0, 1):
        return None if threshold else 1
    return max(1, ceil(log(TAIL) / log(threshold) - 1e-9))


def threshold_power(
    n: int, rate: float, threshold: float, *, replicates: float = 1, correlation: float = 1.0
) -> float:
    """The chance that n items give a lower limit at or above the threshold."""
    tries = Tries.of(rate, replicates, correlation)
    if n * tries.variance > _NORMAL_FROM:
        return _normal_power(n, rate - threshold, tries.variance)
    size = np.array([float(n)])
    return float(_chance(size, tries.chance, lambda good: tries.low(good, size) >= threshold)[0])


def items_for_threshold(
    rate: float, threshold: float, power: float = 0.8, *, replicates: float = 1, correlation: float = 1.0
) -> int | None:
    """The fewest items beyond which power stays at or above `power`."""
    if rate <= threshold:
        return None
    if rate == 1 or threshold == 0:
        return flawless_items(threshold)
    tries = Tries.of(rate, replicates, correlation)
    if tries.is_plain and (z_for(TAIL) * tries.variance / (rate - threshold)) ** 2 < _NORMAL_FROM:
        return _past_the_last_dip(rate, threshold, power)
    return _enough(
        lambda n: threshold_power(n, rate, threshold, replicates=replicates, correlation=correlation),
        power,
        tooth=1 / max(min(tries.chance, 1 - tries.chance), rate - threshold),
    )


def _past_the_last_dip(rate: float, threshold: float, power: float) -> int:
    """Power is at its lowest one item before the size that allows one more failure."""

    def dips(failures: Floats) -> tuple[Floats, Bools]:
        most = np.ceil(2 * (failures + 4) / (1 - threshold))
        size = _least(failures + 1, most, lambda n: _at_least(n - failures, n, threshold) <= TAIL)
        return size, _at_least(size - failures, size - 1, rate) < power

    start = _fewest(lambda failures: not dips(np.array([float(failures)]))[1][0]) or 1
    later = min(ceil(_REACH / (rate - threshold)), _MOST_TEETH)
    sizes, short = dips(start - 1 + np.arange(later, dtype=np.float64))
    return int(sizes[short][-1])


def paired_power(n: int, difference: float, discordant: float, *, margin: float = 0.0) -> float:
    """The chance of showing a difference above -margin. `discordant` is the mean squared difference."""
    if n * discordant > _NORMAL_FROM:
        return _normal_power(n, difference + margin, discordant - difference**2)
    step = step_of(difference, discordant)
    gain, loss = (min(max(discordant / step + sign * difference, 0) / step / 2, 1) for sign in (1, -1))
    losses, chances = _likely_counts(n, loss)
    of_the_rest = min(gain / (1 - loss), 1) if loss < 1 else 0
    cleared = _chance(n - losses, of_the_rest, lambda gains: paired_low(gains, losses, n, step) > -margin)
    return float((chances * cleared).sum())


def items_for_paired(
    difference: float, discordant: float, power: float = 0.8, *, margin: float = 0.0
) -> int | None:
    if difference + margin <= 0:
        return None
    tooth = 1 / (difference + margin)
    return _enough(lambda n: paired_power(n, difference, discordant, margin=margin), power, tooth)


def unpaired_power(n: int, base: Tries, candidate: Tries, *, margin: float = 0.0) -> float:
    """With n items on each side, the chance of showing that candidate - base is above -margin."""
    if n * (variance := base.variance + candidate.variance) > _NORMAL_FROM:
        return _normal_power(n, candidate.rate - base.rate + margin, variance)
    good, chances = _likely_counts(n, base.chance)
    size = np.full(len(good), float(n))
    before = base.point(good, size)
    rise = base.high(good, size) - before

    def clears(own: Floats) -> Bools:
        after = candidate.point(own, size)
        return np.asarray(after - before - np.hypot(after - candidate.low(own, size), rise) > -margin)

    return float((chances * _chance(size, candidate.chance, clears)).sum())


def items_for_unpaired(
    base: Tries, candidate: Tries, power: float = 0.8, *, margin: float = 0.0
) -> int | None:
    if (effect := candidate.rate - base.rate + margin) <= 0:
        return None
    return _enough(lambda n: unpaired_power(n, base, candidate, margin=margin), power, 1 / effect)


def mean_power(n: int, lead: float, spread: float, reach: float) -> float:
    """For scores with no skew, whose mean is `lead` from the threshold and `reach` from the worst value."""
    clear = lead - mean_arm(n, spread, reach)
    return NormalDist().cdf(clear * sqrt(n) / spread) if spread else float(clear >= 0)


def items_for_mean(lead: float, spread: float, reach: float, power: float = 0.8) -> int | None:
    return _fewest(lambda n: mean_power(n, lead, spread, reach) >= power) if lead > 0 else None


def spread_behind(n: float, arm: float, reach: float) -> float:
    """The standard deviation at which n scores with no skew have a limit `arm` from their mean."""
    if not isfinite(reach):
        return arm * sqrt(n) / z_for(TAIL)
    return solved(lambda spread: mean_arm(n, spread, reach) >= arm, 0, 2 * arm * sqrt(n))


def items_if_spread_holds(items: int, arm: float, lead: float, power: float = 0.8) -> int | None:
    """For any figure: the items at which a limit `arm` from the point clears a threshold `lead` from it."""
    reach = abs(arm) * max(1 + z_for(1 - power) / z_for(TAIL), 0)
    ratio = reach / abs(lead) if lead else inf
    return max(1, ceil(items * ratio * ratio)) if ratio < 1e100 else None


def _normal_power(n: int, lead: float, variance: float) -> float:
    return NormalDist().cdf(lead * sqrt(n / variance) - z_for(TAIL)) if variance > 0 else float(lead > 0)


def _at_least(count: Floats, n: Floats, rate: float) -> Floats:
    """The binomial's upper tail."""
    from touchstone.estimators.special import betainc

    chance = betainc(np.maximum(count, 1), np.maximum(n - count + 1, 1), rate)
    return np.where(count > n, 0.0, np.where(count <= 0, 1.0, chance))


def _ends(n: Floats, rate: float) -> tuple[Floats, Floats]:
    """The least count that could be seen, and one past the greatest."""
    reach = _REACH * (np.sqrt(n * rate * (1 - rate)) + 1)
    return np.maximum(np.floor(n * rate - reach), 0), np.minimum(np.ceil(n * rate + reach), n) + 1


def _likely_counts(n: int, rate: float) -> tuple[Floats, Floats]:
    """With their chances. Where there are many, the middle one of each run stands for its neighbours."""
    size = np.array(float(n))
    first, last = map(float, _ends(size, rate))
    width = ceil((last - first) / _MOST_TERMS) | 1
    edges = np.arange(first, last + width, width, dtype=np.float64)
    return np.minimum(edges[:-1] + width // 2, size), -np.diff(_at_least(edges, size, rate))


def _chance(n: Floats, rate: float, clears: Callable[[Floats], Bools]) -> Floats:
    """That a binomial count clears a bar which a higher one would clear too."""
    return _at_least(_least(*_ends(n, rate), lambda count: clears(np.minimum(count, n))), n, rate)


def _least(low: Floats, high: Floats, holds: Callable[[Floats], Bools]) -> Floats:
    """For each entry, the least whole number from `low` at which `holds` is true; `high` if none below it is."""
    while (going := low < high).any():
        middle = low + np.floor((high - low) / 2)
        true = holds(middle)
        low, high = np.where(going & ~true, middle + 1, low), np.where(going & true, middle, high)
    return low


def _enough(chance: Callable[[int], float], power: float, tooth: float) -> int | None:
    """Power rises in teeth of about this many items, so a size must keep it over the next tooth."""
    reaches = cache(lambda n: chance(n) >= power)
    size, step = _fewest(reaches), ceil(tooth / _SIZES_CHECKED)
    while size:
        later = range(size + _SIZES_CHECKED * step, size, -step)
        if (short := next((n for n in later if not reaches(n)), None)) is None:
            break
        size = _fewest(reaches, short)
    return size


def _fewest(enough: Callable[[int], bool], after: int = 0) -> int | None:
    width = 1
    while not enough(after + width):
        if (width := 2 * width) > _MOST_ITEMS:
            return None
    first = after + width // 2 + 1
    return first + bisect_left(range(first, after + width), True, key=enough)
