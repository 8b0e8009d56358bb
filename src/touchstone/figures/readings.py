"""An estimator applied to a sample: as observed, at the extremes of what is missing, and as it decides."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from touchstone.caching import cached_property
from touchstone.contracts.figure import Bounds, Limits
from touchstone.estimators.interface import Estimator
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, combined, further, numbers
from touchstone.figures.sample import Sample


@dataclass(frozen=True)
class Bracket:
    """The cells as observed, and with all that is missing at either extreme."""

    observed: Intervals
    missing: Ints
    floor: Intervals
    ceiling: Intervals

    @classmethod
    def of(cls, observed: Intervals, missing: Ints, at_end: Callable[[int], Intervals | None]) -> "Bracket":
        """A cell that lacks nothing is as observed, and one that nothing bounds is NaN."""
        if not missing.any():
            return cls(observed, missing, observed, observed)

        def chosen(seen: Floats, filled: Floats) -> Floats:
            return np.where(missing > 0, filled, seen)

        unknown = combined(lambda each: each * np.nan, observed)
        floor, ceiling = (combined(chosen, observed, found or unknown) for found in map(at_end, (0, 1)))
        return cls(observed, missing, floor, ceiling)

    @cached_property
    def bounded(self) -> Bools:
        ends = (self.floor.point, self.ceiling.point, self.floor.low, self.ceiling.high)
        return np.asarray((self.missing > 0) & np.isfinite(ends).all(axis=0))

    def bounds(self) -> list[Bounds | None]:
        found: list[Bounds | None] = [None] * len(self.missing)
        ends = np.array([self.floor.point, self.ceiling.point, self.floor.low, self.ceiling.high])
        for at, each in zip(
            np.flatnonzero(self.bounded).tolist(), ends.T[self.bounded].tolist(), strict=True
        ):
            found[at] = Bounds.of(*each)
        return found

    @property
    def has_own_limits(self) -> bool:
        return self.observed.deciding is not None and not self.observed.prints_deciding

    def widened(self, others: Sequence["Bracket"], *, points: bool = False) -> "Bracket":
        """With deciding limits that take in those of other readings of the same items, and if asked their points."""

        def hull(end: int) -> Intervals:
            own, *rest = ((each.floor, each.ceiling)[end] for each in (self, *others))
            widest = reduce(lambda one, other: further(one, other, end), rest, own)
            withheld = np.where(np.isnan(own.point), np.nan, 0)
            known = combined(lambda each: each + withheld, widest)
            return replace(own, deciding=known.deciding, point=known.point if points else own.point)

        return replace(self, floor=hull(0), ceiling=hull(1))

    @cached_property
    def deciding(self) -> tuple[Intervals, Intervals]:
        """The floor and the ceiling with their deciding limits. A cell that prints no interval has none."""
        withheld = np.where(np.isnan(self.observed.low) & ~np.isnan(self.observed.point), np.nan, 0)

        def decided(end: Intervals) -> Intervals:
            return replace(combined(lambda each: each + withheld, end), point=end.point).as_deciding()

        floor = decided(self.floor)
        return floor, floor if self.ceiling is self.floor else decided(self.ceiling)

    def limits(self) -> list[Limits]:
        (floor, ceiling), method = self.deciding, self.observed.deciding
        columns = map(numbers, (self.observed.point, floor.point, ceiling.point, floor.low, ceiling.high))
        name = method.method.id if method else ""
        return [
            Limits(
                method=name,
                point=point,
                point_low=least,
                point_high=most,
                low=low,
                high=high,
                missing=missing,
            )
            for point, least, most, low, high, missing in zip(*columns, self.missing.tolist(), strict=True)
        ]

    def flags(self, *shared: str) -> dict[str, Bools]:
        """By code, the cells that each is true of. `shared` are true of all that have a figure."""
        observed = self.observed
        return {
            **dict.fromkeys(shared, ~np.isnan(observed.point)),
            **{reason.value: observed.reason == reason for reason in set(observed.reason.tolist()) - {None}},
            **observed.flags,
            "missing_unbounded": (self.missing > 0) & ~self.bounded,
        }


class Fit:
    """One estimator applied to one sample."""

    def __init__(self, estimator: Estimator, sample: Sample) -> None:
        estimator = estimator.within(sample.grouping.keys)
        self.estimator, self.sample, self.counted = estimator, sample, estimator.counted(sample)
        observed, missing = estimator.estimate(sample), estimator.missing(sample)
        self.bracket = Bracket.of(observed, missing, lambda end: estimator.at_end(sample, end))

    def widened(self, others: Sequence[Bracket], *, points: bool = False) -> Self:
        found = copy(self) if others else self
        found.bracket = self.bracket.widened(others, points=points) if others else self.bracket
        return found

    @cached_property
    def inapplicable(self) -> Bools:
        """The cells that have items, none of them missing, and none that an optional metric applies to."""
        blank = self.counted.items + self.bracket.missing == 0
        if (
            not blank.any()
            or not self.counted.items.any()
            or not any(c.optional for c in self.estimator.columns)
        ):
            return np.zeros(len(blank), np.bool_)
        return np.asarray(blank & (np.bincount(self.sample.grouping.cell, minlength=len(blank)) > 0))

    @cached_property
    def undeclared(self) -> Bools:
        """The cells whose items lack a key that could have values which no row shows."""
        grouping = self.sample.grouping
        if grouping.unset is None:
            return np.zeros(len(grouping.cells), np.bool_)
        lacking = [any(cell[key] is None for key in grouping.undeclared) for cell in grouping.cells]
        return np.asarray(lacking & (self.counted.items > 0))


class Fits(NamedTuple):
    printed: Fit
    deciding: Fit
    if_optional: Fit | None = None  # what decides for a card that excuses blanks, where there are any

    def states_limits(self, fit: Fit) -> bool:
        """Whether its limits are other than the printed ones."""
        return fit is not self.printed or fit.bracket.has_own_limits
