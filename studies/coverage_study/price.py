"""The items for 80% power under today's deciding limits, against those of 0.1.0. Both are exact."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from studies.coverage_study import exact
from touchstone.estimators.edition_1 import bonett_price
from touchstone.estimators.power import items_for_paired, items_for_threshold
from touchstone.estimators.rates import wilson

_POWER = 0.8


class Price(NamedTuple):
    question: str
    before: int
    now: int
    allowed: int | None  # percent more; None for an exception

    @property
    def more(self):
        return 100 * (self.now / self.before - 1)


def _last_short(chance, top):
    """Power rises in teeth, so the size is the one beyond which it stays up."""
    return next(size for size in range(top, 0, -1) if chance(size) < _POWER) + 1


def of_rate(bar, rate):
    def chance(items):
        passes = np.arange(items + 1)
        return binom.sf(np.count_nonzero(wilson(passes / items, np.array(items))[0] < bar) - 1, items, rate)

    now = items_for_threshold(rate, bar)
    return Price(f"Rate {rate:g}, bar {bar:g}", _last_short(chance, now + now // 4), now, 10)


def of_gate(gain, loss, margin):
    def chance(items):
        gains, losses, chances = exact.pair_counts(items, gain, loss)
        changes = exact.counted((1, -1, 0), gains, losses, items - gains - losses)
        return chances[bonett_price(changes).low > -margin].sum()

    now = items_for_paired(gain - loss, gain + loss, margin=margin)
    first = bisect_left(range(1, now), True, key=lambda items: chance(items) >= _POWER) + 1
    question = f"Gate: gains {gain:g}, losses {loss:g}, margin {margin:g}"
    return Price(question, _last_short(chance, first + 10), now, 15)


def prices():
    for bar, rate in [
        (0.5, 0.6),
        (0.7, 0.8),
        (0.8, 0.9),
        (0.9, 0.95),
        (0.95, 0.98),
        (0.99, 0.995),
        (0.99, 1),
    ]:
        yield of_rate(bar, rate)
    for setting in [(0.15, 0.05, 0), (0.04, 0.01, 0), (0.05, 0.05, 0.05), (0.025, 0.025, 0.02)]:
        yield of_gate(*setting)
    for price in (of_rate(0.5, 0.8), of_gate(0.005, 0.005, 0.02), of_gate(0, 0, 0.02)):
        yield price._replace(question=f"{price.question} (exception)", allowed=None)
