"""The one decision: whether what is known of a figure meets a bar. Grades and gates all ask it here."""

import math
from enum import Enum
from typing import NamedTuple

from touchstone.contracts.figure import Figure
from touchstone.figures.findings import Finding


class Span(NamedTuple):
    """Where a number lies. An end that nothing limits is infinite."""

    low: float
    high: float

    @classmethod
    def of(cls, low: float | None, high: float | None) -> "Span":
        return cls(-math.inf if low is None else low, math.inf if high is None else high)

    @property
    def ends(self) -> tuple[float | None, float | None]:
        return (
            self.low if math.isfinite(self.low) else None,
            self.high if math.isfinite(self.high) else None,
        )

    def hull(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high))


UNKNOWN = Span(-math.inf, math.inf)
# What is said of a bar that is left open.
NO_BOUND = (
    "with no declared range, a rare extreme value could change the mean: "
    "declare its range, in the manifest or with `--range NAME LOW HIGH`, or use a quantile"
)
NO_TOPPING_UP = "adding items to this run instead would make a pass by luck too likely"


class Bar(NamedTuple):
    threshold: float
    direction: int  # 1 for at least, -1 for at most, 0 for exactly
    on_interval: bool = True
    strict: bool = False


class Known(NamedTuple):
    """What is known of a figure, whichever way its missing values would have gone."""

    point: Span
    interval: Span
    blockers: tuple[Finding, ...] = ()  # these let a bar be missed, and never met
    incomplete: bool = False
    # A mean with no bound on one side has no deciding limit there. Its printed limit is in `interval`,
    # and can show that a bar is missed. To be met, the bar must be cleared by this too.
    assured: Span | None = None

    @classmethod
    def of(cls, figure: Figure, blockers: tuple[Finding, ...] = (), *, optional: bool = False) -> "Known":
        limits = figure.limits(optional=optional)
        interval = assured = UNKNOWN if figure.unreliable else Span.of(limits.low, limits.high)
        if not (figure.unreliable or limits.missing) and limits.point == figure.point:
            low, high = (
                own if end is None else end
                for end, own in zip(assured.ends, (figure.low, figure.high), strict=True)
            )
            interval = Span.of(low, high)
        return cls(
            Span.of(limits.point_low, limits.point_high), interval, blockers, limits.missing > 0, assured
        )


class Decision(Enum):
    MET = "met"
    NOT_MET = "not_met"
    OPEN = "inconclusive"


def decide(known: Known, bar: Bar) -> Decision:
    span = known.interval if bar.on_interval else known.point
    holds = _clears(span, bar) if bar.direction else None if known.incomplete else _hits(span, bar)
    if holds and bar.on_interval and bar.direction and known.assured:
        holds = _clears(known.assured, bar) or None
    if holds is None or (holds and known.blockers):
        return Decision.OPEN
    return Decision.MET if holds else Decision.NOT_MET


def order(a: float, b: float) -> int:
    """-1, 0 or 1. Rounding must not decide a grade: 0.9 - 0.8 is at least 0.1."""
    return 0 if math.isclose(a, b, rel_tol=1e-12) else 1 if a > b else -1


def _clears(span: Span, bar: Bar) -> bool | None:
    at_low, at_high = (order(end, bar.threshold) * bar.direction >= bar.strict for end in span)
    return at_low if at_low == at_high else None


def _hits(span: Span, bar: Bar) -> bool | None:
    """An interval has to include the threshold, and a point to equal it."""
    low, high = (order(end, bar.threshold) for end in span)
    if bar.on_interval:
        return None if None in span.ends else low <= 0 <= high
    return True if low == high == 0 else None if low <= 0 <= high else False
