"""What is known of one figure, and whether that settles a rule."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from touchstone.contracts.base import Cell
from touchstone.contracts.card import Rule
from touchstone.contracts.scorecard import Measured
from touchstone.text import cell_label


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


class Sample(NamedTuple):
    """What there would have to be more of for the interval to narrow."""

    size: int
    noun: str = "item"
    cell: Cell | None = None
    point: Span = UNKNOWN  # these two where the sample is one cell of several
    interval: Span = UNKNOWN

    @property
    def place(self) -> str:
        return f" for {cell_label(self.cell)}" if self.cell else ""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    subject: str
    value: float | None  # as observed
    point: Span  # the value, whichever way the missing ones would have gone
    interval: Span  # the 95% interval, likewise
    measured: tuple[Measured, ...]
    sample: Sample
    cells: tuple[Sample, ...] = ()  # of a worst stratum, the least certain first
    is_rate: bool = False  # printed as a percentage
    is_proportion: bool = False  # its interval is Wilson's
    noisy: bool = False  # noise alone pushes the value up, so `point` reaches down to the interval's end
    missing: int = 0
    empty_cells: int = 0
    obstacle: str | None = None  # why no interval can be used
    needs: str | None = None  # what would settle a rule, where more items would not
    aside: str = ""

    @property
    def incomplete(self) -> bool:
        return bool(self.missing or self.empty_cells)

    @property
    def summary_only(self) -> bool:
        return any(each.summary_only for each in self.measured)

    def span_for(self, rule: Rule) -> Span:
        return self.interval if rule.needs_interval else self.point


def order(a: float, b: float) -> int:
    """-1, 0 or 1. Rounding must not decide a grade: 0.9 - 0.8 is at least 0.1."""
    return 0 if math.isclose(a, b, rel_tol=1e-12) else 1 if a > b else -1


def holds(rule: Rule, evidence: Evidence) -> bool | None:
    """None where the evidence does not settle it."""
    span = evidence.span_for(rule)
    low, high = order(span.low, rule.threshold), order(span.high, rule.threshold)
    if not rule.direction:
        if evidence.incomplete or evidence.needs or span == UNKNOWN:
            return None
        if rule.needs_interval:
            return None if None in span.ends else low <= 0 <= high
        return True if low == high == 0 else None if low <= 0 <= high else False
    least = 1 if rule.condition.endswith("_than") else 0
    at_low, at_high = (end * rule.direction >= least for end in (low, high))
    return at_low if at_low == at_high else None
