"""The shapes that results take. An undefined number is NaN, beside a reason."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from touchstone.estimators.methods import Method, Reason

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]
Span = tuple[float, float]

TAIL = 0.025  # the chance allowed on each side of a 95% interval


@lru_cache
def z_for(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


class Interval(NamedTuple):
    point: float
    low: float
    high: float
    method: Method
    reason: Reason | None = None

    @property
    def unreliable(self) -> bool:
        return self.reason is Reason.FEW_UNITS


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """One entry for each cell."""

    point: Floats
    low: Floats
    high: Floats
    effective: Floats  # the number of independent observations that the data are worth
    method: Objects
    reason: Objects
    span: Span | None = None  # the values possible, for a rate or a ranged score
    # For means alone:
    error: Floats | None = None
    acceleration: Floats | None = None
    dominated: Bools | None = None  # a few of many items carry most of the spread
    resamples: int = 0  # in the cells whose method is BCA

    @cached_property
    def unreliable(self) -> Bools:
        return np.asarray(self.reason == Reason.FEW_UNITS, dtype=np.bool_)

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, cell: int) -> Interval:
        numbers = (float(each[cell]) for each in (self.point, self.low, self.high))
        point, low, high = numbers
        return Interval(point, low, high, self.method[cell], self.reason[cell])


def labels(cells: int, default: Method | None, *cases: tuple[Bools, Method | Reason]) -> Objects:
    """A method or reason for each cell. A later case overrides an earlier one."""
    chosen = np.full(cells, default, dtype=object)
    for where, label in cases:
        chosen[where] = label
    return chosen
