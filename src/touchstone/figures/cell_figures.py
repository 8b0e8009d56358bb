"""One figure in every cell of a grouping."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import asdict

from touchstone.contracts.estimates import Estimate
from touchstone.contracts.figure import Bounds, PackFigure
from touchstone.estimators.interface import Estimator
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, Reason, combined, numbers
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.measures import Measure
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
        ends = self.floor.point + self.ceiling.point * 0 + self.floor.low * 0 + self.ceiling.high * 0
        return np.asarray((self.missing > 0) & np.isfinite(ends))

    def bounds(self) -> list[Bounds | None]:
        found: list[Bounds | None] = [None] * len(self.missing)
        ends = np.stack([self.floor.point, self.ceiling.point, self.floor.low, self.ceiling.high])
        for at, each in zip(
            np.flatnonzero(self.bounded).tolist(), ends.T[self.bounded].tolist(), strict=True
        ):
            found[at] = Bounds.of(*each)
        return found

    def flags(self, *shared: str) -> dict[str, Bools]:
        """By code, the cells that each is true of. `shared` are true of all that have a figure."""
        observed = self.observed
        return {
            **dict.fromkeys(shared, ~np.isnan(observed.point)),
            **{reason.value: observed.reason == reason for reason in set(observed.reason.tolist()) - {None}},
            **observed.flags,
            "missing_unbounded": (self.missing > 0) & ~self.bounded,
        }


class Reading:
    """One estimator applied to one sample."""

    def __init__(self, estimator: Estimator, sample: Sample) -> None:
        self.estimator, self.sample, self.counted = estimator, sample, estimator.counted(sample)
        observed, missing = estimator.estimate(sample), estimator.missing(sample)
        self.bracket = Bracket.of(observed, missing, lambda end: estimator.at_end(sample, end))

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


def cell_estimates(measure: Measure, reading: Reading) -> list[Estimate]:
    facts, bracket, sample, counted = measure.facts, reading.bracket, reading.sample, reading.counted
    found, cells = bracket.observed, sample.grouping.cells
    flags = by_cell({"inapplicable": reading.inapplicable} | bracket.flags(*measure.flags), len(cells))
    parameters, bounds = _parameters(reading), bracket.bounds()
    passes = (
        sample.total(sample.tally.total).tolist() if reading.estimator.counts_passes else [None] * len(cells)
    )
    points, lows, highs = numbers(found.point), numbers(found.low), numbers(found.high)
    rows, items, missing = counted.rows.tolist(), counted.items.tolist(), bracket.missing.tolist()
    unreliable = (counted.items > 0 if _UNRELIABLE & {*measure.flags} else found.unreliable).tolist()
    return [
        Estimate(
            metric=facts.metric,
            pack_id=facts.pack_id,
            kind=facts.kind,
            stratum=cells[at],
            definition=reading.estimator.words,
            estimator=method.estimator,
            method=method.id,
            reference=method.reference,
            parameters=parameters[at],
            flags=flags[at],
            reason=reason_of(flags[at]),
            n=rows[at],
            k=passes[at],
            items=items[at],
            missing=missing[at],
            point=points[at],
            low=lows[at],
            high=highs[at],
            bounds=bounds[at],
            unreliable=unreliable[at],
        )
        for at, method in enumerate(found.method.tolist())
    ]


def shared_fields(figure: PackFigure, *parameters: str, **more: Any) -> dict[str, Any]:
    """For a list of estimates.json that has fields of its own, and records only these parameters."""
    fields = asdict(figure)
    kept = (
        {name: figure.parameters[name] for name in ("confidence", *parameters)}
        if parameters
        else figure.parameters
    )
    return {name: fields[name] for name in PackFigure.__struct_fields__} | {"parameters": kept | more}


def by_cell(flags: Mapping[str, Bools], cells: int) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = [()] * cells
    for code, chosen in flags.items():
        for at in np.flatnonzero(chosen).tolist():
            found[at] += (code,)
    return found


def reason_of(flags: Sequence[str]) -> str | None:
    """The first flag that explains a number which is absent or unreliable."""
    return next((CATALOGUE[code].message for code in flags if code in _EXPLAINING), None) if flags else None


_UNRELIABLE = {"outside_range", "random_gold_sample_violated"}
_EXPLAINING = {"inapplicable", "dominated", *_UNRELIABLE, *(reason.value for reason in Reason)}


def _parameters(reading: Reading) -> list[dict[str, Any]]:
    bracket, counted, gaps = reading.bracket, reading.counted, reading.sample.gaps
    confidence = round(1 - 2 * reading.sample.tail, 12)
    found = [{"confidence": confidence, "effective_n": size} for size in numbers(bracket.observed.effective)]
    for name, column in bracket.observed.parameters.items():
        for each, value in zip(found, column, strict=True):
            if value is not ...:
                each[name] = value
    sizes = np.column_stack([bracket.floor.effective, bracket.ceiling.effective])
    sparse = {
        "clusters": (counted.count != counted.items, counted.count),
        "missing_in_any_cell": (np.full(len(found), gaps.unplaced),) * 2,
        "unstated_items": (gaps.unstated,) * 2,
        "effective_n_at_bounds": (bracket.bounded & np.isfinite(sizes).all(axis=1), sizes),
        "values_undeclared": (reading.undeclared,) * 2,
        "inapplicable": (reading.inapplicable,) * 2,
    }
    for name, (chosen, values) in sparse.items():
        for at in np.flatnonzero(chosen).tolist():
            found[at][name] = values[at].tolist()
    return found
