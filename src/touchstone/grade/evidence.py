"""What is known of one figure, with the words for it."""

from dataclasses import dataclass
from typing import NamedTuple

from touchstone.contracts.base import Cell
from touchstone.contracts.card import Rule
from touchstone.contracts.scorecard import Measured
from touchstone.figures.decision import UNKNOWN, Bar, Decision, Known, Span, decide
from touchstone.figures.findings import Finding
from touchstone.text import cell_label


class Basis(NamedTuple):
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
    interval: Span  # the deciding limits, likewise
    assured: Span | None = None  # as in Known
    # The printed interval, where the deciding limits differ from it by method alone.
    shown: Span | None = None
    measured: tuple[Measured, ...]
    sample: Basis
    cells: tuple[Basis, ...] = ()  # of a worst stratum, the least certain first
    is_rate: bool = False  # printed as a percentage
    is_proportion: bool = False  # its interval is Wilson's
    noisy: bool = False  # noise alone pushes the value up, so `point` reaches down to the interval's end
    blockers: tuple[Finding, ...] = ()
    missing: int = 0
    empty_cells: int = 0
    obstacle: str | None = None  # why no interval can be used
    needs: str | None = None  # what would settle a rule, where more items would not
    aside: str = ""
    way_out: str = ""  # of what has widened the limits

    @property
    def incomplete(self) -> bool:
        return bool(self.missing or self.empty_cells)

    @property
    def summary_only(self) -> bool:
        return any(each.summary_only for each in self.measured)

    def decide(self, rule: Rule) -> Decision:
        known = Known(
            self.point, self.interval, self.blockers, self.incomplete or bool(self.needs), self.assured
        )
        return decide(
            known, Bar(rule.threshold, rule.direction, rule.needs_interval, rule.condition.endswith("_than"))
        )
