"""How far groups differ: impact ratios and equalised odds, from the deciding limits of their cells.

Every pair of groups is tried, since the group that looks best may only have been lucky. The limit that awards
a grade needs no allowance for their number, as every pair must pass. The other limit does.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from touchstone.contracts import limits
from touchstone.contracts.base import Cell
from touchstone.contracts.estimates import Disparity, Estimate, Estimates, Group
from touchstone.contracts.figure import Bounds, Figure, Limits
from touchstone.errors import TouchstoneError
from touchstone.figures.combinations import CITATION, difference, least, ratio, scaled, stretched, within
from touchstone.figures.decision import Known, Span
from touchstone.figures.findings import OF_ONE_CELL
from touchstone.text import cell_label, listing, normal_form, suggestion

_ANY_SIZE, _ANY_SHARE = Span(0, math.inf), Span(0, 1)

_Pairwise = Callable[[Known, Known], Known]


class NoDisparity(Exception):
    """The three arguments are the choice that is at fault, the cause and the remedy."""


@dataclass(frozen=True, kw_only=True)
class GroupChoices:
    reference: Cell | None = None  # None for the best group, whichever that is
    exclude: Sequence[str] = ()  # stratum values
    exclude_below: float = 0.0  # a share of the items
    higher_is_better: bool | None = None
    optional: bool = False


class _Groups:
    """The cells of one figure, sorted into those that are compared and those that are only shown."""

    def __init__(
        self,
        estimates: Estimates,
        cells: Sequence[Estimate],
        choices: GroupChoices,
        sizes: Sequence[Sequence[Estimate]] = (),
    ) -> None:
        """`sizes` are the figures whose items together give a group's size; by default this one."""
        first, self._choices = cells[0], choices
        self.cells, self.keys = cells, tuple(first.stratum)
        self.independent = {*self.keys} <= {*estimates.keys_apart.get(first.pack_id or "", ())}
        self.independent &= not any(cell.has_unknown_clusters for cell in cells)
        self.possible = _ANY_SHARE if first.is_rate else _ANY_SIZE
        self._check()
        rows = list(zip(*sizes or [cells], strict=True))
        bar = choices.exclude_below * sum(each.placed for row in rows for each in row)
        named = [not {*map(normal_form, choices.exclude)}.isdisjoint(cell.stratum.values()) for cell in cells]
        stated = [None not in cell.stratum.values() for cell in cells]
        small = [sum(each.placed for each in row) < bar for row in rows]
        # What is missing could have lifted a small group over the bar, so the limits still allow for it.
        counts = [
            (cell.applies or not choices.optional)
            and not left
            and sum(each.items + self._missing(each) for each in row) >= bar
            for cell, row, left in zip(cells, rows, named, strict=True)
        ]
        self.stated = [at for at in range(len(cells)) if stated[at]]
        self.possibly = [at for at in self.stated if counts[at]]
        self.compared = [at for at in self.possibly if not small[at]]
        self.hidden = any(counts[at] and cell.may_hide_group for at, cell in enumerate(cells))
        self.known = [self._known(cell) for cell in cells]
        self.points = [cell.limits(optional=choices.optional).point for cell in cells]
        if len(self.possibly) < 2 and not self.hidden:
            cause = f"{first.metric!r} has fewer than two groups to compare by {' and '.join(self.keys)}."
            raise NoDisparity("keys", cause, "Test a second group, or leave out fewer.")

    def _check(self) -> None:
        name = self.cells[0].metric
        if len(self.cells) > limits.DISPARITY_GROUPS:
            cause = f"There are {len(self.cells):,} groups, past the limit of {limits.DISPARITY_GROUPS:,}."
            raise NoDisparity("keys", cause, "Use fewer keys, or keys with fewer values.")
        if any((cell.point or 0) < 0 for cell in self.cells):
            cause = f"{name!r} is negative in some group, so a ratio of it means nothing."
            raise NoDisparity("name", cause, "Read its largest_gap.")

    def _missing(self, cell: Estimate) -> int:
        return cell.limits(optional=self._choices.optional).missing

    def _known(self, cell: Estimate) -> Known:
        found = Known.of(cell, optional=self._choices.optional)
        return Known(
            within(found.point, self.possible), within(found.assured or found.interval, self.possible)
        )

    def contenders(self, among: int = 1) -> dict[int, Known]:
        """By cell, what the limits must allow for. A negative key is a group that no row shows."""
        found = {at: stretched(self.known[at], among, self.possible) for at in self.possibly}
        return found | dict.fromkeys((-1, -2) if self.hidden else (), Known(self.possible, self.possible))

    def reference(self) -> int | None:
        wanted = self._choices.reference
        if wanted is None:
            return None
        wanted = {normal_form(key): value and normal_form(value) for key, value in wanted.items()}
        for at in self.compared:
            if self.cells[at].stratum == wanted:
                return at
        labels = (cell_label(self.cells[at].stratum) for at in self.compared)
        cause = f"The reference {cell_label(wanted)} is not among the groups that are compared."
        raise NoDisparity("reference", cause, suggestion(cell_label(wanted), labels))

    def shared(self) -> dict[str, Any]:
        """The fields that every disparity of these groups has."""
        cells, first = [self.cells[at] for at in self.possibly], self.cells[0]
        unstated = sum(cell.items for cell in self.cells if None in cell.stratum.values())
        found = {
            "groups_share_clusters": not self.independent,
            "groups_excluded": len(self.compared) < len(self.stated),
            "cells_empty": any(cell.point is None for cell in cells),
            "stratum_unstated": unstated > 0,
            "group_may_be_hidden": self.hidden,
        }
        unsaid = OF_ONE_CELL | ({"blanks_excused"} if self._choices.optional else set())
        flags = [code for cell in cells for code in cell.flags if code not in unsaid]
        return {
            "pack_id": first.pack_id,
            "keys": self.keys,
            "reference": CITATION,
            "n": sum(cell.n for cell in cells),
            "items": sum(cell.items for cell in cells),
            "missing": sum(self._missing(cell) - cell.missing + cell.placed - cell.items for cell in cells)
            + first.missing_anywhere
            + unstated,
            "unstated_items": unstated,
            "excluded": tuple(self.cells[at].stratum for at in self.stated if at not in self.compared),
            "flags": tuple(dict.fromkeys([*flags, *filter(found.get, found)])),
        }


def impact_ratio(estimates: Estimates, cells: Sequence[Estimate], choices: GroupChoices) -> Disparity:
    """The lowest of the groups' ratios to the reference. Where lower is better, each ratio is inverted."""
    groups, lower = _Groups(estimates, cells, choices), choices.higher_is_better is False
    reference, points, first = groups.reference(), groups.points, cells[0]
    quotient, less = (partial(each, independent=groups.independent) for each in (ratio, difference))
    over: _Pairwise = (lambda own, other: quotient(other, own)) if lower else quotient
    gap: _Pairwise = (lambda own, other: less(other, own)) if lower else less
    seen = {at: point for at in groups.compared if (point := points[at]) is not None}
    best = (
        (min if lower else max)(seen, key=seen.__getitem__, default=None) if reference is None else reference
    )

    def observed(at: int) -> tuple[float | None, float | None]:
        if at not in seen or best not in seen:
            return None, None
        top, bottom = (seen[best], seen[at]) if lower else (seen[at], seen[best])
        return top / bottom if bottom else None, seen[at] - seen[best]

    def lowest(
        own: Sequence[int], compare: _Pairwise, even: float, near: dict[int, Known], far: dict[int, Known]
    ) -> Known:
        """Over each of these groups against each that may be the reference."""
        pairs = [
            (at, other) for at in own for other in (near if reference is None else [reference]) if at != other
        ]
        itself = [Known(Span(even, even), Span(even, even))] * (reference is None)
        low, high = (least([*(compare(each[a], each[b]) for a, b in pairs), *itself]) for each in (near, far))
        return Known(low.point, Span(low.interval.low, high.interval.high))

    plain = groups.contenders()
    others = len(plain) - 1
    wide, shared = groups.contenders(others), groups.shared()

    def row(at: int) -> Group:
        cell, compared = cells[at], at in groups.compared and at != reference
        figures: list[Figure | None] = [None, None]
        if compared:
            near = plain if reference is None else wide
            known = (
                lowest([at], over, 1, near, wide),
                scaled(lowest([at], gap, 0, near, wide), -1 if lower else 1),
            )
            figures = [
                Figure(
                    **_fields(first.metric, kind, point, each, cell.missing), items=0, stratum=cell.stratum
                )
                for kind, point, each in zip(("ratio", first.kind), observed(at), known, strict=True)
            ]
        return Group(
            stratum=cell.stratum,
            items=cell.items,
            k=cell.k,
            point=points[at],
            ratio=figures[0],
            difference=figures[1],
        )

    ratios = {at: each for at in seen if at != best and (each := observed(at)[0]) is not None}
    worst = min(ratios, key=ratios.__getitem__, default=None)
    far = groups.contenders(others * len(plain)) if reference is None else wide
    known = lowest(list(plain), over, 1, plain, far)
    against = "the best group" if reference is None else cell_label(cells[reference].stratum)
    return Disparity(
        **_fields(
            first.metric, "ratio", None if worst is None else ratios[worst], known, shared.pop("missing")
        ),
        **shared,
        which="impact_ratio",
        estimator="mover_r",
        definition=f"the lowest impact ratio of {first.metric} by {' and '.join(groups.keys)}, against {against}",
        against=None if reference is None else cells[reference].stratum,
        named=() if worst is None or best is None else (cells[worst].stratum, cells[best].stratum),
        groups=tuple(map(row, groups.stated)),
    )


def equalised_odds(
    estimates: Estimates, rates: Sequence[Sequence[Estimate]], choices: GroupChoices
) -> Disparity:
    """The largest gap between two groups in any of the rates, which are those of true and false positives."""
    each = [_Groups(estimates, cells, choices, rates) for cells in rates]

    def shortfalls(groups: _Groups, allowing: bool) -> Iterator[Known]:
        size = len(groups.contenders())
        found = groups.contenders(len(rates) * size * (size - 1) if allowing else 1)
        return (
            difference(found[a], found[b], independent=groups.independent)
            for a in found
            for b in found
            if a != b
        )

    near, far = (
        scaled(least(k for groups in each for k in shortfalls(groups, wide)), -1) for wide in (False, True)
    )
    known = Known(
        within(near.point, _ANY_SHARE), within(Span(far.interval.low, near.interval.high), _ANY_SHARE)
    )
    gaps = [
        (high - low, groups, a, b)
        for groups in each
        if len(seen := sorted((p, at) for at in groups.compared if (p := groups.points[at]) is not None)) > 1
        for (low, b), (high, a) in [(seen[0], seen[-1])]
    ]
    point, widest, *ends = max(gaps, key=lambda gap: gap[0]) if gaps else (None, each[0])
    parts = [groups.shared() for groups in each]
    shared: dict[str, Any] = widest.shared() | {
        "flags": tuple(dict.fromkeys(code for part in parts for code in part["flags"]))
    }
    del shared["missing"]
    names = " or ".join(cells[0].metric for cells in rates)
    return Disparity(
        **_fields(widest.cells[0].metric, "rate", point, known, max(part["missing"] for part in parts)),
        **shared,
        which="equalised_odds",
        estimator="mover",
        definition=f"the largest gap in {names} by {' and '.join(widest.keys)}",
        named=tuple(widest.cells[at].stratum for at in ends),
    )


def _fields(metric: str, kind: str, point: float | None, known: Known, missing: int) -> dict[str, Any]:
    """The interval is the deciding one, and already allows for what is missing."""
    (low, high), (point_low, point_high) = known.interval.ends, known.point.ends
    ends = {"point_low": point_low, "point_high": point_high, "low": low, "high": high}
    return {
        "metric": metric,
        "kind": kind,
        "method": "mover/1",
        "point": point,
        "low": low,
        "high": high,
        "missing": missing,
        "bounds": Bounds.of(*known.point, *known.interval) if missing and None not in ends.values() else None,
        "deciding": Limits(method="mover/1", point=point, missing=missing, **ends),
    }


def chosen_disparities(estimates: Estimates) -> Iterator[Disparity]:
    """Those that the settings ask for: each metric in each of its groupings."""
    settings = estimates.settings
    if not settings.disparities:
        return
    directions = {(each.pack_id, each.metric): each.higher_is_better for each in estimates.metrics}
    groupings: dict[tuple[str | None, str, tuple[str, ...]], list[Estimate]] = {}
    for cell in estimates.estimates:
        if cell.stratum and cell.metric in settings.disparities:
            groupings.setdefault((cell.pack_id, cell.metric, tuple(cell.stratum)), []).append(cell)
    _check_names(estimates, [cell for cells in groupings.values() for cell in cells])
    for (pack_id, metric, keys), cells in groupings.items():
        named = settings.reference.keys() >= {*keys}
        choices = GroupChoices(
            reference={key: settings.reference[key] for key in keys} if named else None,
            exclude=settings.exclude,
            exclude_below=settings.exclude_below,
            higher_is_better=directions[pack_id, metric],
            optional=metric in settings.optional,
        )
        try:
            yield impact_ratio(estimates, cells, choices)
        except NoDisparity as error:
            raise TouchstoneError.of("estimate_error", *error.args[1:]) from None


def _check_names(estimates: Estimates, cells: Sequence[Estimate]) -> None:
    settings, metrics = estimates.settings, {each.metric for each in estimates.metrics}
    keys, values = (
        {key for cell in cells for key in cell.stratum},
        {v for cell in cells for v in cell.stratum.values() if v},
    )
    for name in settings.disparities:
        if name not in metrics:
            raise TouchstoneError.of(
                "estimate_error", f"There is no metric {name!r}.", suggestion(name, metrics)
            )
        if not any(cell.metric == name for cell in cells):
            cause = f"A disparity is between groups, and {name!r} is not grouped."
            raise TouchstoneError.of("estimate_error", cause, "Name the groups' key with --by.")
    for given, known, noun in ((settings.reference, keys, "key"), (settings.exclude, values, "value")):
        if unknown := [each for each in given if each not in known]:
            cause = f"No group has the {noun} {listing(unknown)}."
            raise TouchstoneError.of("estimate_error", cause, suggestion(unknown[0], known))
