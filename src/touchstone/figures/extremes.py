"""The lowest cell, the highest, and the largest gap, from the cells of estimates.json alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from touchstone.contracts.base import Cell
from touchstone.contracts.estimates import Estimate, Extreme
from touchstone.contracts.figure import Bounds
from touchstone.estimators.extremes import gap_bounds, highest, largest_gap, lowest
from touchstone.estimators.intervals import Floats, Intervals, Span, labels
from touchstone.estimators.methods import Reason
from touchstone.text import cell_label, count

Which = Literal["lowest", "highest", "gap"]

_FIND = {"lowest": lowest, "highest": highest, "gap": largest_gap}
_MOST_UNSEEN = 10_000
_TIE = 1e-9  # rounding must not decide which cell is named


def extremes(cells: Sequence[Estimate]) -> list[Extreme]:
    """`cells` are all those of one pack, metric and set of keys, thin and empty ones included."""
    columns = _Cells([cell for cell in cells if cell.applies])
    with np.errstate(over="ignore"):  # a gap past the largest float is reported as having no limit
        return [columns.extreme("lowest"), columns.extreme("highest"), columns.extreme("gap")]


class _Cells:
    def __init__(self, cells: Sequence[Estimate]) -> None:
        self.cells = cells
        declared = (0.0, 1.0) if cells[0].kind == "rate" else cells[0].parameters.get("range")
        self.span: Span | None = (declared[0], declared[1]) if declared else None
        self.items = np.array([cell.items for cell in cells])
        self.rows = sum(cell.n for cell in cells)
        self.unplaced: int = cells[0].parameters.get("missing_in_any_cell", 0)
        unstated = sum(cell.parameters.get("unstated_items", 0) for cell in cells)
        # The items of the other cells lack a key, and may all belong elsewhere.
        self.stated = [cell for cell in cells if not (cell.items and None in cell.stratum.values())]
        # What may belong to several cells is counted once.
        self.missing = self.unplaced + sum(cell.missing - self.unplaced for cell in cells) - unstated
        self.missing += int(self.items.sum()) - sum(cell.items for cell in self.stated)
        self.empty = np.flatnonzero(self.items == 0)
        self.observed = Intervals(
            point=_floats([cell.point for cell in cells]),
            low=_floats([cell.low for cell in cells]),
            high=_floats([cell.high for cell in cells]),
            effective=self._parameter("effective_n"),
            error=None if self.span else self._parameter("standard_error"),
            acceleration=None if self.span else self._parameter("acceleration"),
            method=labels(len(cells), None),
            reason=labels(
                len(cells), None, (np.array([cell.unreliable for cell in cells]), Reason.FEW_UNITS)
            ),
            span=self.span,
        )

    def _parameter(self, name: str) -> Floats:
        return _floats([cell.parameters.get(name) for cell in self.cells])

    def extreme(self, which: Which) -> Extreme:
        first, found = self.cells[0], _FIND[which](self.observed)
        point, low, high = (float(each) if np.isfinite(each) else None for each in found[:3])
        reason = found.reason.value if found.reason else None
        if found.unreliable:
            reason = next(cell.reason for cell in self.cells if cell.unreliable)
        if len(self.stated) < len(self.cells) and point is not None:
            reason = (
                reason or "some items state no value for a key, and may belong to any cell: give them one"
            )
        if len(self.empty) and point is not None:
            example = cell_label(self.cells[self.empty[0]].stratum)
            reason = f"nothing was observed in {count(len(self.empty), 'cell')}, such as {example}"
        return Extreme(
            metric=first.metric,
            pack_id=first.pack_id,
            kind=first.kind,
            which=which,
            keys=tuple(first.stratum),
            cells=len(self.cells),
            named=() if point is None else self._named(which),
            estimator=found.method.estimator,
            method=found.method.id,
            reference=found.method.reference,
            parameters={"confidence": 0.95},
            reason=reason,
            n=self.rows,
            items=int(self.items.sum()),
            missing=self.missing,
            point=point,
            low=low,
            high=high,
            bounds=self._bounds(which),
            # With no range, nothing limits what an empty cell could have held.
            unreliable=found.unreliable or (self.span is None and len(self.empty) > 0),
        )

    def _named(self, which: Which) -> tuple[Cell, ...]:
        named = []
        free = self.items > 0
        for sign in {"lowest": (1,), "highest": (-1,), "gap": (-1, 1)}[which]:
            points = np.where(free, sign * self.observed.point, np.inf)
            tied = points <= points.min() + _TIE * np.abs(points[np.isfinite(points)]).max()
            at = int(np.argmax(np.where(tied, self.items, -1)))
            free[at] = False
            named.append(self.cells[at].stratum)
        return tuple(named)

    def _bounds(self, which: Which) -> Bounds | None:
        if (
            self.span is None
            or not (self.missing or len(self.empty))
            or (which == "gap" and len(self.cells) < 2)
        ):
            return None
        ends = np.array([_reach(which, self.span, *each) for each in self._readings])
        if not np.isfinite(ends).all():
            return None
        (least, _, low, _), (_, most, _, high) = ends.min(axis=0).tolist(), ends.max(axis=0).tolist()
        return Bounds.of(least, most, min(low, least), max(high, most))

    @cached_property
    def _readings(self) -> list[tuple[Intervals, Intervals]]:
        """With the cells of items that lack a key, and without."""
        if 0 < len(self.stated) < len(self.cells):
            return [self._ends(self.cells), self._ends(self.stated)]
        return [self._ends(self.cells)]

    def _ends(self, cells: Sequence[Estimate]) -> tuple[Intervals, Intervals]:
        """The cells with all that is missing at its minimum, and at its maximum."""
        rows = list(map(_at_bounds, cells))
        # A cell with no value stands for those that no row shows, and each of its items could have its own.
        unseen = sum(cell.items for cell in cells if "values_undeclared" in cell.parameters)
        unseen += sum(
            self.unplaced - (not cell.items) for cell in cells if set(cell.stratum.values()) == {None}
        )
        rows += [(None,) * 6] * min(unseen, _MOST_UNSEEN)
        least, most, low, high, floor_size, ceiling_size = np.array(rows, dtype=np.float64).T
        widest = replace(self.observed, low=low, high=high, reason=labels(len(rows), None))
        floor = replace(widest, point=least, effective=floor_size)
        return floor, replace(widest, point=most, effective=ceiling_size)


def _at_bounds(cell: Estimate) -> tuple[float | None, ...]:
    """The least and greatest point, the limits, and the effective size at either end."""
    if bounds := cell.bounds:
        sizes = cell.parameters["effective_n_at_bounds"]
        return bounds.point_low, bounds.point_high, bounds.low, bounds.high, *sizes
    return cell.point, cell.point, cell.low, cell.high, *[cell.parameters.get("effective_n")] * 2


def _reach(which: Which, span: Span, floor: Intervals, ceiling: Intervals) -> tuple[float, ...]:
    """The least and greatest point, then the lower and upper limit."""
    if which == "gap":
        return gap_bounds(floor, ceiling) if len(floor) > 1 else (0, 0, 0, 0)
    pick = np.min if which == "lowest" else np.max
    return (
        pick(np.nan_to_num(floor.point, nan=span[0])),
        pick(np.nan_to_num(ceiling.point, nan=span[1])),
        np.nan_to_num(_FIND[which](floor).low, nan=span[0]),
        np.nan_to_num(_FIND[which](ceiling).high, nan=span[1]),
    )


def _floats(values: list[float | None]) -> Floats:
    return np.array(values, dtype=np.float64)
