"""How many items a question needs. None means that no number would do.

A threshold is one that the lower limit must reach. For an upper limit, pass 1 - rate and 1 - threshold.
"""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil, hypot, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from touchstone.estimators.intervals import TAIL, Floats, z_for
from touchstone.estimators.rates import effective_size, wilson

# Passes by which rounding and skew can move the binomial's quantile from the normal one.
_SLACK = 4
_LONGEST_SEARCH = 200_000
_MOST_ITEMS = 2**62


def threshold_power(n: ArrayLike, rate: float, threshold: float) -> Floats:
    """The chance that n items give a lower limit at or above the threshold."""
    from touchstone.estimators.special import betainc

    size = np.asarray(n, dtype=np.float64)
    needed = np.ceil(size * threshold + z_for(TAIL) * np.sqrt(size * threshold * (1 - threshold)))
    chance = betainc(np.maximum(needed, 1), np.maximum(size - needed + 1, 1), rate)
    return np.where(needed > size, 0.0, np.where(needed == 0, 1.0, chance))


def items_for_threshold(
    rate: float, threshold: float, power: float = 0.8, *, replicates: int = 1, correlation: float = 1.0
) -> int | None:
    """The fewest items beyond which power stays at or above `power`."""
    if rate <= threshold:
        return None
    margin = rate - threshold
    noise = z_for(TAIL) * sqrt(threshold * (1 - threshold)) + z_for(1 - power) * sqrt(rate * (1 - rate))
    size = ceil(((noise + sqrt(noise**2 + 4 * margin * _SLACK)) / (2 * margin)) ** 2)
    # Power saw-tooths, so look for the last size that falls short.
    sizes = size - np.arange(min(size, _LONGEST_SEARCH), dtype=np.float64)
    short = sizes[threshold_power(sizes, rate, threshold) < power]
    size = int(short[0]) + 1 if len(short) else int(sizes[-1])
    return items_worth(size, rate, replicates, correlation)


def effective_items(items: int, rate: float, replicates: int, correlation: float) -> float:
    """What this many items, each repeated, are expected to be worth."""
    variance = rate * (1 - rate) * (1 + (replicates - 1) * correlation) / replicates
    size = effective_size(np.array(rate), np.array(variance), np.array(float(items)))
    return float(np.clip(size, items, items * replicates))


def items_worth(size: int, rate: float, replicates: int, correlation: float) -> int:
    """The fewest repeated items that are worth `size` independent ones."""
    return _fewest(lambda items: effective_items(items, rate, replicates, correlation) >= size) or size


def items_if_rate_holds(rate: float, threshold: float) -> int | None:
    """The independent items at which exactly this rate clears the threshold, on the side where it lies.

    At a rate of 1, this is the shortest flawless run that does.
    """
    if rate == threshold:
        return None
    return max(1, ceil(z_for(TAIL) ** 2 * threshold * (1 - threshold) / (rate - threshold) ** 2))


def items_if_spread_holds(items: int, arm: float, lead: float, power: float = 0.8) -> int | None:
    """For any figure: the items at which a limit `arm` from the point clears a threshold `lead` from it."""
    reach = abs(arm) * max(1 + z_for(1 - power) / z_for(TAIL), 0)
    ratio = reach / abs(lead) if lead else np.inf
    return max(1, ceil(items * ratio * ratio)) if ratio < 1e100 else None


def items_for_paired(
    difference: float, discordant: float, power: float = 0.8, *, margin: float = 0.0
) -> int | None:
    """Pairs needed to show a difference above -margin. `discordant` is the mean squared difference."""
    if difference + margin <= 0:
        return None
    return _fewest(lambda n: paired_power(n, difference, discordant, margin=margin) >= power)


def paired_power(n: int, difference: float, discordant: float, *, margin: float = 0.0) -> float:
    # Against a margin there may be few disagreements, so the two that the interval adds count.
    tested = discordant + (2 / n if margin else 0)
    lead = (difference + margin) * sqrt(n) - z_for(TAIL) * sqrt(tested)
    spread = sqrt(max(discordant - difference**2, 0))
    return NormalDist().cdf(lead / spread) if spread else float(lead >= 0)


def items_for_unpaired(
    base: float, candidate: float, power: float = 0.8, *, margin: float = 0.0
) -> int | None:
    """Items on each side to show that candidate - base is above -margin."""
    effect = candidate - base + margin
    if effect <= 0:
        return None
    variances = np.array([base * (1 - base), candidate * (1 - candidate)])
    # The rates as they come out when the difference falls as short as `power` allows.
    shortfall = z_for(1 - power) * variances * [1, -1] / (sqrt(variances.sum()) or 1)

    def enough(n: int) -> bool:
        seen = np.clip([base, candidate] + shortfall / sqrt(n), 0, 1)
        low, high = wilson(seen, np.full(2, float(n)))
        return bool(seen[1] - seen[0] - hypot(high[0] - seen[0], seen[1] - low[1]) >= -margin)

    return _fewest(enough)


def _fewest(enough: Callable[[int], bool]) -> int | None:
    found = 1 + bisect_left(range(1, _MOST_ITEMS), True, key=enough)
    return found if found < _MOST_ITEMS else None
