"""A figure: the one type that estimates, grades, gates and every output read."""

from typing import Any, Self

from touchstone.contracts.base import Cell, Model

# Fields that format 1 of any file lacks, though edition 1 can work them out.
SINCE_FORMAT_2 = frozenset({"flags", "blockers", "variable"})


class Bounds(Model, frozen=True, kw_only=True):
    """The point and the interval with every missing value at its minimum, and at its maximum."""

    point_low: float
    point_high: float
    low: float
    high: float

    @classmethod
    def of(cls, point_low: float, point_high: float, low: float, high: float) -> Self:
        return cls(point_low=point_low, point_high=point_high, low=low, high=high)


class Limits(Model, frozen=True, kw_only=True):
    """What a grade or a gate rests on. None is no limit."""

    method: str
    point: float | None  # differs from the figure's where trusted labels correct it
    point_low: float | None  # the point, whichever way the missing values would have gone
    point_high: float | None
    low: float | None
    high: float | None
    missing: int = 0


class Figure(Model, frozen=True, kw_only=True):
    """An undefined number is None, and `reason` says why."""

    metric: str
    kind: str = "rate"
    stratum: Cell = {}
    definition: str = ""  # in words
    method: str  # versioned, such as "wilson/1"
    parameters: dict[str, Any] = {}  # a record for the reader, which decides nothing
    items: int  # observed
    missing: int = 0  # values that belong, or may belong, here and were not observed
    point: float | None = None
    low: float | None
    high: float | None
    bounds: Bounds | None = None  # where values are missing and have a range
    deciding: Limits | None = None  # None where the interval and its bounds decide
    if_optional: Limits | None = None  # for a card that excuses the metric's blanks
    excused: int = 0  # the items that it then leaves out
    unreliable: bool = False  # printed, and never enough to settle a grade
    flags: tuple[str, ...] = ()  # codes from the catalogue of findings
    reason: str | None = None

    @property
    def is_rate(self) -> bool:
        """It is printed as a percentage."""
        return self.kind == "rate"

    @property
    def effective_items(self) -> float:
        """How many independent items its data are worth."""
        return float(self.parameters.get("effective_n") or 0)

    @property
    def printed(self) -> Limits:
        """The printed interval, with missing values allowed for."""
        ends: tuple[float | None, ...] = (self.point, self.point, self.low, self.high)
        if bounds := self.bounds:
            ends = (bounds.point_low, bounds.point_high, bounds.low, bounds.high)
        elif self.missing:
            ends = (None,) * 4
        named = dict(zip(("point_low", "point_high", "low", "high"), ends, strict=True))
        return Limits(method=self.method, point=self.point, missing=self.missing, **named)

    def limits(self, *, optional: bool = False) -> Limits:
        return (self.if_optional if optional else None) or self.deciding or self.printed


class PackFigure(Figure, frozen=True, kw_only=True):
    """A figure of one pack, as opposed to a difference between two."""

    pack_id: str | None
    n: int  # rows observed
    estimator: str
    reference: str = ""
