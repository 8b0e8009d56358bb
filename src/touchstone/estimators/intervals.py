"""The shapes that results take. An undefined number is NaN, beside a reason."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from touchstone.caching import cached_property

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]
Range = tuple[float, float]

TAIL = 0.025  # the chance allowed on each side of a 95% interval
ADAPTED = "adapted in docs/methods.md"


@lru_cache
def z_for(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


@dataclass(frozen=True, eq=False)
class Method:
    """A change to any number that a method gives needs a new version in its id."""

    id: str
    estimator: str
    reference: str


class Reason(Enum):
    """Why a number is withheld. Each value is a code in the catalogue of findings."""

    NO_ITEMS = "no_items"
    ONE_CLUSTER = "one_cluster"
    CONSTANT = "constant"
    UNBOUNDED = "unbounded"
    FEW_CLUSTERS = "few_clusters"
    CELL_WITHOUT_INTERVAL = "cell_without_interval"
    ONE_CELL = "one_cell"
    NO_LABELS = "no_labels"
    FEW_IN_CLASS = "few_in_class"


class Interval(NamedTuple):
    point: float
    low: float
    high: float
    method: Method
    reason: Reason | None = None

    @property
    def unreliable(self) -> bool:
        return self.reason is Reason.FEW_CLUSTERS


class Deciding(NamedTuple):
    """The limits that a grade rests on. A side with no limit is infinite."""

    method: Method
    at: Callable[[float], Floats]  # from a tail to the cells' lower limits and their upper limits


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """One entry for each cell."""

    point: Floats
    low: Floats
    high: Floats
    effective: Floats  # the number of independent observations that the data are worth
    method: Objects
    reason: Objects
    span: Range | None = None  # the values possible, if both ends are known
    tail: float = TAIL
    deciding: Deciding | None = None  # None where `low` and `high` decide
    prints_deciding: bool = False  # `low` and `high` are the deciding limits
    flags: Mapping[str, Bools] = field(default_factory=dict)  # by code, the cells that it is true of
    parameters: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # to record, where not `...`
    details: Sequence[Any] = ()  # whatever else the method found in each cell
    # For a mean with no range:
    error: Floats | None = None
    acceleration: Floats | None = None

    @classmethod
    def decided(cls, point: Floats, deciding: Deciding, tail: float, **more: Any) -> "Intervals":
        """For a method that prints its deciding limits."""
        low, high = deciding.at(tail)
        unlimited = ~(np.isfinite(low) & np.isfinite(high))
        reason = labels(len(point), None, (unlimited, Reason.UNBOUNDED), (np.isnan(point), Reason.NO_ITEMS))
        found = cls(
            point=point,
            low=low,
            high=high,
            effective=np.full(len(point), np.nan),
            method=labels(len(point), deciding.method),
            reason=reason,
            tail=tail,
            deciding=deciding,
            prints_deciding=True,
        )
        return replace(found, **more)

    @cached_property
    def unreliable(self) -> Bools:
        return np.asarray(self.reason == Reason.FEW_CLUSTERS, dtype=np.bool_)

    def of_classes(self, few: Bools) -> "Intervals":
        """With the cells marked where a class has too few items."""
        reason = np.where(few & np.isnan(self.point), Reason.FEW_IN_CLASS, self.reason)  # type: ignore[call-overload]
        return replace(self, reason=reason, flags={**self.flags, Reason.FEW_IN_CLASS.value: few})

    def as_deciding(self) -> "Intervals":
        """With the deciding limits in place of the printed ones."""
        if self.deciding is None:
            return self
        low, high = self.deciding.at(self.tail)
        return replace(self, low=low, high=high, prints_deciding=True)

    def take(self, cells: Ints) -> "Intervals":
        """These cells alone. -1 stands for one of which nothing is known."""
        if cells.tolist() == list(range(len(self))):
            return self

        def taken(each: Any) -> Any:
            return each if each is None else np.where(cells < 0, np.nan, each[..., cells])

        return replace(
            combined(taken, self),
            reason=np.where(cells < 0, None, self.reason[cells]),  # type: ignore[call-overload]
            method=self.method[cells],
            error=taken(self.error),
            acceleration=taken(self.acceleration),
        )

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, cell: int) -> Interval:
        point, low, high = (float(each[cell]) for each in (self.point, self.low, self.high))
        return Interval(point, low, high, self.method[cell], self.reason[cell])


def combined(function: Callable[..., Floats], first: Intervals, *others: Intervals) -> Intervals:
    """The first, with each of its numbers a function of the same number of them all."""
    parts = (first, *others)
    numbers: dict[str, Any] = {
        name: function(*(getattr(each, name) for each in parts))
        for name in ("point", "low", "high", "effective")
    }
    if first.deciding is None:
        return replace(first, **numbers)
    sources = [each.deciding.at for each in parts if each.deciding]
    at = cache(lambda tail: function(*(each(tail) for each in sources)))
    return replace(first, deciding=Deciding(first.deciding.method, at), **numbers)


def further(one: Intervals, other: Intervals, end: int) -> Intervals:
    """Whichever lies lower (end 0) or higher (end 1), at both limits: the inner one shows a cell to be worse."""
    found = combined(np.fmax if end else np.fmin, one, other)
    return replace(found, effective=np.fmin(one.effective, other.effective))


def labels(cells: int, default: Method | None, *cases: tuple[Bools, Method | Reason]) -> Objects:
    """A method or reason for each cell. A later case overrides an earlier one."""
    chosen = np.full(cells, default, dtype=object)
    for where, label in cases:
        chosen[where] = label
    return chosen


def numbers(values: Floats) -> list[float | None]:
    """As a file holds them."""
    listed: list[float | None] = values.tolist()
    for at in (~np.isfinite(values)).nonzero()[0].tolist():
        listed[at] = None
    return listed


def number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def only_where(chosen: Bools, value: object) -> list[Any]:
    """A parameter that only some cells record."""
    return [value if each else ... for each in chosen.tolist()]
