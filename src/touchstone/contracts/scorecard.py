"""scorecard.json: a verdict for each indicator."""

from typing import Any, Literal

from touchstone.contracts.base import Cell, Model
from touchstone.contracts.card import Ref, Response, Rule
from touchstone.contracts.figure import Bounds, Limits
from touchstone.contracts.tabular import Tabular

GateResult = Literal["met", "not_met", "inconclusive"]
# Only the first is a finding about the system; the others are a lack of evidence.
UngradedCause = Literal[
    "no_rule_holds",
    "unfinished",
    "rows_altered",
    "outside_range",
    "no_prior",
    "no_labels",
    "unanswered",
    "access_tier",
]


class Gate(Model, frozen=True, kw_only=True):
    requirement: str  # for a grade, the level
    result: GateResult
    blockers: tuple[str, ...] = ()  # the findings that keep it from being met
    reason: str

    def __str__(self) -> str:
        return f"Gate ({self.requirement}): {self.result.replace('_', ' ')}. {self.reason}"


class DifferenceMethod(Model, frozen=True, kw_only=True):
    comparison: Literal["paired", "unpaired"]
    reason: str
    estimator: str
    parameters: dict[str, Any] = {}
    reference: str


class Measured(Model, frozen=True, kw_only=True):
    ref: Ref
    variable: str | None = None  # its name in an expression
    definition: str = ""  # in words
    value: float | None
    low: float | None
    high: float | None
    n: int  # rows; for a worst stratum, those of the cell in `stratum`
    items: int
    missing: int = 0
    bounds: Bounds | None = None
    deciding: Limits | None = None
    flags: tuple[str, ...] = ()
    stratum: Cell = {}  # for a worst stratum or a gap, the worst cell that has `min_n` items
    pack_id: str | None = None
    summary_only: bool = False
    is_rate: bool = False
    difference: DifferenceMethod | None = None


class Verdict(Model, frozen=True, kw_only=True):
    id: str
    name: str | None = None
    clause: str | None = None
    verdict: Literal["graded", "indeterminate", "ungraded"]
    level: str | None = None
    rule: Rule | None = None
    between: tuple[str, ...] = ()
    reason: str
    ungraded_cause: UngradedCause | None = None
    uncapped_level: str | None = None
    ceiling: str | None = None
    ceiling_reason: Literal["access_tier", "summary_only"] | None = None
    value: float | None = None
    low: float | None = None  # low and high are the interval, with missing values allowed for
    high: float | None = None
    is_rate: bool = False
    rules: tuple[Rule, ...] = ()
    otherwise: str | None = None  # the level where none of the rules holds
    more_items: int | None = None  # about how many would settle an indeterminate verdict
    expression: str | None = None
    audit: Response | None = None
    measured: tuple[Measured, ...] = ()

    @property
    def label(self) -> str:
        """The grade in a few words, such as `B` or `indeterminate: A or B`."""
        if self.verdict == "indeterminate":
            return f"indeterminate: {' or '.join((*self.between, 'none')[:2])}"
        return self.level or "ungraded"


class Scorecard(Tabular, frozen=True, kw_only=True):
    scorecard_format: Literal[1, 2]
    edition: int = 1
    touchstone_version: str
    method: str
    score_card_name: str
    score_card_sha256: str
    score_card_frozen: bool
    access_tier: str | None
    levels: tuple[str, ...]
    plan_sha256: str | None = None
    estimates_sha256: str | None = None
    prior_sha256: str | None = None  # of prior.json
    prior_plan_sha256: str | None = None
    prior_items_sha256: str | None = None
    audit_name: str | None = None
    audit_assessor: str | None = None
    audit_sha256: str | None = None
    copied: tuple[str, ...] = ()  # the files that `grade` put beside this one, and may replace
    indicators: tuple[Verdict, ...]
    gate: Gate | None = None

    def rows(self) -> list[dict[str, Any]]:
        shown = ("id", "verdict", "level", "value", "low", "high", "reason")
        return [
            {name: getattr(each, name) for name in shown}
            | {"missing": sum(part.missing for part in each.measured)}
            | {"flags": " ".join(dict.fromkeys(flag for part in each.measured for flag in part.flags))}
            for each in self.indicators
        ]
