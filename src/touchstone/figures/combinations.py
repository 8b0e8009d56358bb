"""Limits for a sum or a ratio of figures, from the limits of each (Zou and Donner's MOVER). No rows are needed.

Independent figures' arms add as squares. Where nothing shows two to be independent, their arms simply add.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist

from touchstone.figures.decision import UNKNOWN, Known, Span

TAIL = 0.025
CITATION = "Zou and Donner (2008), Statistics in Medicine 27:1693; adapted in docs/methods.md"


def scaled(known: Known, factor: float, shift: float = 0.0) -> Known:
    point, interval = (
        Span(*sorted(end * factor + shift if factor else shift for end in each)) for each in known[:2]
    )
    return Known(point, interval)


def total(terms: Sequence[Known], *, independent: bool) -> Known:
    point, interval = (
        Span(*map(sum, zip(*spans, strict=True))) for spans in zip(*(each[:2] for each in terms), strict=True)
    )
    if not independent or None in point.ends:
        return Known(point, interval)
    below, above = zip(*map(_arms, terms), strict=True)
    low, high = point.low - _joined(below, above), point.high + _joined(above, below)
    return Known(point, Span(max(low, interval.low), min(high, interval.high)))


def difference(first: Known, second: Known, *, independent: bool) -> Known:
    return total([first, scaled(second, -1)], independent=independent)


def ratio(top: Known, bottom: Known, *, independent: bool) -> Known:
    """Of two figures that cannot be negative."""
    point = Span(_over(top.point.low, bottom.point.high), _inverse(_over(bottom.point.low, top.point.high)))
    lowest = _lowest_ratio if independent else _plain_ratio
    return Known(point, Span(lowest(top, bottom), _inverse(lowest(bottom, top))))


def stretched(known: Known, among: int, possible: Span = UNKNOWN) -> Known:
    """At the tail that allows for `among` intervals. What skew adds to an arm grows faster than the rest of it."""
    if among <= 1 or None in known.point.ends:
        return known
    normal = NormalDist().inv_cdf(TAIL / among) / NormalDist().inv_cdf(TAIL)
    skewed, arms = math.log(TAIL / among) / math.log(TAIL), _arms(known)
    even = min(arms)
    below, above = (arm if math.isinf(arm) else even * normal + (arm - even) * skewed for arm in arms)
    return Known(known.point, within(Span(known.point.low - below, known.point.high + above), possible))


def within(span: Span, possible: Span) -> Span:
    return Span(*(min(max(end, possible.low), possible.high) for end in span))


def least(figures: Iterable[Known]) -> Known:
    """Each end is the least of theirs. The upper limit holds only if theirs allow for their number."""
    points, intervals = zip(*(each[:2] for each in figures), strict=True)
    point, interval = (Span(*map(min, zip(*spans, strict=True))) for spans in (points, intervals))
    return Known(point, interval)


def _arms(known: Known) -> tuple[float, float]:
    return max(known.point.low - known.interval.low, 0), max(known.interval.high - known.point.high, 0)


def _joined(arms: Sequence[float], opposite: Sequence[float]) -> float:
    """A sum of rare counts is less skewed than its terms, so their short arms would understate it."""
    short = [0 < arm < other < math.inf for arm, other in zip(arms, opposite, strict=True)]
    if sum(short) < 2:
        return math.hypot(*arms)
    return math.hypot(
        *(math.sqrt(a * b) if each else a for a, b, each in zip(arms, opposite, short, strict=True))
    )


def _lowest_ratio(top: Known, bottom: Known) -> float:
    (p, low), (q, high) = (top.point.low, top.interval.low), (bottom.point.high, bottom.interval.high)
    if low <= 0 or not 0 < high < math.inf:
        return 0.0
    low, q = min(low / p, 1), min(q / high, 1)  # scaled, so that no square leaves the range of a float
    x = low * (2 - low)
    return p / high * x / (q + math.sqrt(max(q * q - x * (2 * q - 1), 0)))


def _plain_ratio(top: Known, bottom: Known) -> float:
    return _over(top.interval.low, bottom.interval.high)


def _over(top: float, bottom: float) -> float:
    return 0.0 if top <= 0 else top / bottom if bottom > 0 else math.inf


def _inverse(value: float) -> float:
    return 1 / value if value else math.inf
