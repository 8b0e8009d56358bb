"""The lowest cell, the highest, and the largest gap. Thin and empty cells count."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from msgspec.structs import replace

from touchstone.caching import cached_property
from touchstone.contracts.base import Cell
from touchstone.contracts.estimates import Estimate, Extreme
from touchstone.contracts.figure import Bounds, Limits
from touchstone.estimators.extremes import Ends, Which, extreme, extreme_ends, method_for, point_of
from touchstone.estimators.intervals import Intervals, Ints, number, numbers
from touchstone.figures.cell_figures import reason_of
from touchstone.figures.findings import CATALOGUE, OF_ONE_CELL
from touchstone.figures.readings import Fit, Fits
from touchstone.text import cell_label, count

_MOST_UNSEEN = 10_000
_TIE = 1e-9  # rounding must not decide which cell is named
_WORDS = {"lowest": "the lowest cell of", "highest": "the highest cell of", "gap": "the largest gap in"}


class _Cells:
    """Those of one reading that its metric applies to."""

    def __init__(self, reading: Fit) -> None:
        self.reading, bracket, gaps = reading, reading.bracket, reading.sample.gaps
        self.at = np.flatnonzero(~reading.inapplicable)
        self.items = reading.counted.items[self.at]
        lacking = np.array(
            [[value is None for value in cell.values()] for cell in reading.sample.grouping.cells]
        )
        # The items of the other cells lack a key, and may all belong elsewhere.
        self.stated = ~(lacking[self.at].any(axis=1) & (self.items > 0))
        # What may belong to several cells is counted once.
        own = (bracket.missing - gaps.unplaced - gaps.unstated)[self.at]
        self.missing = int(gaps.unplaced + own.sum() + self.items[~self.stated].sum())
        # A cell with no value stands for those that no row shows, and each of its items could have its own.
        self._unseen = np.where(reading.undeclared, reading.counted.items, 0)
        self._unseen += lacking.all(axis=1) * (gaps.unplaced - (reading.counted.items == 0))

    def ends(self, which: Which, floor: Intervals, ceiling: Intervals) -> Ends:
        """Whichever way the missing values would have gone, and wherever their items belong."""
        ends = np.array([extreme_ends(which, floor.take(at), ceiling.take(at)) for at in self._readings])
        (least, _, low, _), (_, most, _, high) = ends.min(axis=0).tolist(), ends.max(axis=0).tolist()
        return least, most, min(low, least), max(high, most)

    def limits(self, which: Which) -> Limits:
        bracket = self.reading.bracket
        floor, ceiling = bracket.deciding
        seen = bracket.observed.point[self.at]
        least, most, low, high = numbers(np.array(self.ends(which, floor, ceiling)))
        return Limits(
            method=method_for(which, floor).id,
            point=number(point_of(which, seen)),
            point_low=least,
            point_high=most,
            low=low,
            high=high,
            missing=self.missing,
        )

    @cached_property
    def _readings(self) -> list[Ints]:
        """With the cells of items that lack a key, and without."""
        chosen = [self.at, self.at[self.stated]] if 0 < self.stated.sum() < len(self.at) else [self.at]
        return [np.append(at, np.full(np.clip(self._unseen[at].sum(), 0, _MOST_UNSEEN), -1)) for at in chosen]


def extremes(fits: Fits, estimates: Sequence[Estimate]) -> list[Extreme]:
    cells = _Cells(fits.printed)
    deciding = {
        name: cells if fit is fits.printed else _Cells(fit)
        for name, fit in (("deciding", fits.deciding), ("if_optional", fits.if_optional))
        if fit and fits.states_limits(fit)
    }
    excused = sum(cell.excused for cell in estimates)
    with np.errstate(over="ignore"):  # a gap past the largest float is reported as having no limit
        found = [
            _extreme(which, cells, [estimates[at] for at in cells.at.tolist()]) for which in get_args(Which)
        ]
        return [
            replace(
                each,
                excused=excused,
                flags=tuple(dict.fromkeys([*each.flags, *["blanks_excused"] * ("if_optional" in deciding)])),
                **{name: own.limits(each.which) for name, own in deciding.items()},
            )
            for each in found
        ]


def _extreme(which: Which, cells: _Cells, estimates: list[Estimate]) -> Extreme:
    first, bracket = estimates[0], cells.reading.bracket
    observed = bracket.observed.take(cells.at)
    found, empty = extreme(which, observed), np.flatnonzero(cells.items == 0)
    shaky = next((cell for cell in estimates if cell.unreliable), None) if np.isfinite(found.low) else None
    flags = [found.reason.value] if found.reason else []
    flags += [code for cell in estimates for code in cell.flags if code not in OF_ONE_CELL]
    reason = shaky.reason if shaky else reason_of(flags[:1] if found.reason else ())
    if not cells.stated.all() and np.isfinite(found.point):
        flags.append("stratum_unstated")
        reason = reason or f"{CATALOGUE['stratum_unstated'].message}: give them one"
    if len(empty) and np.isfinite(found.point):
        flags.append("cells_empty")
        example = cell_label(estimates[empty[0]].stratum)
        unseen = f"nothing was observed in {count(len(empty), 'cell')}, such as {example}"
        reason = f"{CATALOGUE['cells_empty'].message}: {unseen}"
    ends = (np.nan,) * 4
    if (cells.missing or len(empty)) and (which != "gap" or len(estimates) > 1):
        ends = cells.ends(which, bracket.floor, bracket.ceiling)
    return Extreme(
        metric=first.metric,
        pack_id=first.pack_id,
        kind=first.kind,
        which=which,
        keys=tuple(first.stratum),
        cells=len(estimates),
        named=_named(which, observed, estimates) if np.isfinite(found.point) else (),
        definition=f"{_WORDS[which]} {first.definition}, by {' and '.join(first.stratum)}",
        estimator=found.method.estimator,
        method=found.method.id,
        reference=found.method.reference,
        parameters={"confidence": first.parameters["confidence"]},
        flags=tuple(dict.fromkeys(flags)),
        reason=reason,
        n=sum(cell.n for cell in estimates),
        items=int(cells.items.sum()),
        missing=cells.missing,
        point=number(found.point),
        low=number(found.low),
        high=number(found.high),
        bounds=Bounds.of(*ends) if np.isfinite(ends).all() else None,
        # With no range, nothing limits what an empty cell could have held.
        unreliable=shaky is not None or (observed.span is None and len(empty) > 0),
    )


def _named(which: Which, observed: Intervals, estimates: list[Estimate]) -> tuple[Cell, ...]:
    named, items = [], np.array([cell.items for cell in estimates])
    free = ~np.isnan(observed.point)
    for sign in {"lowest": (1,), "highest": (-1,), "gap": (-1, 1)}[which]:
        points = np.where(free, sign * observed.point, np.inf)
        tied = points <= points.min() + _TIE * np.abs(points[np.isfinite(points)]).max()
        at = int(np.argmax(np.where(tied, items, -1)))
        free[at] = False
        named.append(estimates[at].stratum)
    return tuple(named)
