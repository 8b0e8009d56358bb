"""The evidence on a worst stratum or a largest gap. Every cell counts, however thin, even an empty one."""

from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from msgspec import structs

from touchstone.cards import references
from touchstone.cards.references import Use
from touchstone.contracts.estimates import Estimate
from touchstone.figures.decision import UNKNOWN, Span
from touchstone.grade import sources
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.figure_index import FigureIndex, Which
from touchstone.text import cell_label, count, figure


class _Ranking:
    def __init__(self, group: list[Estimate], high_is_bad: bool, optional: bool) -> None:
        self._high_is_bad = high_is_bad
        group = [_as_decided(cell, optional) for cell in group]
        self.inapplicable = sum(not cell.applies for cell in group)
        self.empty = [cell for cell in group if cell.point is None and cell.applies]
        observed = (cell for cell in group if cell.point is not None)
        self.worst_first = sorted(observed, key=self._rounded_point, reverse=high_is_bad) or self.empty
        # Keys that no row gives a value for: their one cell is the average of all that they would have had.
        self.unstated = [
            key for key in group[0].stratum if all(cell.stratum[key] is None for cell in self.worst_first)
        ]
        self._most_items_so_far = list(accumulate((cell.items for cell in self.worst_first), max))

    @staticmethod
    def _rounded_point(cell: Estimate) -> float:
        # The last digits of a sum must not decide which of two equal cells is named.
        return float(f"{cell.point:.10g}")

    def named(self, min_n: int) -> Estimate:
        """The worst cell with that many items, or else the worst of all."""
        return self.worst_first[bisect_left(self._most_items_so_far, min_n) % len(self.worst_first)]

    @cached_property
    def least_certain_first(self) -> tuple[Basis, ...]:
        samples, end = map(_sample, self.worst_first), self._high_is_bad
        return tuple(sorted(samples, key=lambda sample: sample.interval[end], reverse=end))


class CellEvidence:
    """Each set of cells is ranked once, however many indicators read it."""

    def __init__(self, figures: FigureIndex) -> None:
        self._figures = figures
        self._rankings: dict[tuple[int, bool, bool], _Ranking] = {}

    def evidence(self, use: Use) -> Evidence:
        figures, group = self._figures, self._figures.group(use)
        high_is_bad = self._high_is_bad(use)
        which: Which = "gap" if use.ref.source == "largest_gap" else "highest" if high_is_bad else "lowest"
        if (key := (id(group), high_is_bad, use.ref.optional)) not in self._rankings:
            self._rankings[key] = _Ranking(group, high_is_bad, use.ref.optional)
        ranking, extreme = self._rankings[key], figures.extreme(use, which)
        worst, best, named = ranking.worst_first[0], ranking.worst_first[-1], ranking.named(use.ref.min_n)
        if which == "gap" and extreme.cells < 2:
            cause = f"{use.name!r} has only one cell, {cell_label(worst.stratum)}, so it has no gap."
            raise use.mistake("source", "metric_not_found", cause, "Test a second stratum, or remove this.")
        kind, rows = ("largest gap in", extreme.n) if which == "gap" else (which, named.n)
        subject = f"the {kind} {use.name} by {' and '.join(extreme.keys)}"
        found = sources.evidence_of(use, figures, extreme, subject, n=rows, stratum=named.stratum)
        if which == "gap":
            ends = (f"{cell_label(c.stratum)} at {figure(c.point, rate=c.is_rate)}" for c in (worst, best))
            found = replace(found, aside=" against ".join(ends), is_proportion=False)
        else:
            found = replace(
                found,
                aside="; ".join(filter(None, (_aside(worst, named, use.ref.min_n), found.aside))),
                sample=_sample(worst),
                cells=ranking.least_certain_first if use.ref.source == "worst_stratum" else (),
            )
        if ranking.inapplicable and "blanks_excused" not in found.measured[0].flags:
            left_out = f"leaving out {count(ranking.inapplicable, 'cell')} where it does not apply"
            found = replace(found, aside=f"{found.aside}; {left_out}")
        return self._with_unseen_cells(use, found, which, ranking)

    def _high_is_bad(self, use: Use) -> bool:
        facts = self._figures.facts.get((self._figures.pack(use), use.name))
        declared = facts.higher_is_better if facts else None
        if use.ref.source == "largest_gap":
            return False in (declared, use.ref.higher_is_better)
        if self._figures.edition.effect("best_cell_as_worst"):
            references.refuse_best_as_worst(use, declared)
        return references.higher_is_better(use, declared) == (use.ref.source == "best_stratum")

    def _with_unseen_cells(self, use: Use, found: Evidence, which: Which, ranking: _Ranking) -> Evidence:
        """A cell that no row shows could hold anything."""
        empty = ranking.empty
        if not all(cell.hypothetical for cell in empty):
            found = replace(found, empty_cells=len(empty), sample=Basis(0, cell=empty[0].stratum))
        elif ranking.unstated:
            found = replace(found, needs=f"rows that state their {' and '.join(ranking.unstated)}")
        elif empty:
            found = replace(found, needs=_placing(empty[0]))
        else:
            return found
        possible = Span(*references.range_of(use.ref, self._figures.metric_range(use)) or UNKNOWN)

        def opened(span: Span) -> Span:
            return Span(possible.low, span.high) if which == "lowest" else Span(span.low, possible.high)

        spans: dict[str, Any] = {
            name: opened(span)
            for name in ("point", "interval", "assured", "shown")
            if (span := getattr(found, name))
        }
        return replace(found, **spans)


def _as_decided(cell: Estimate, optional: bool) -> Estimate:
    """So that cells are ranked by what decides, as when trusted labels correct them."""
    limits = cell.limits(optional=optional)
    if limits.point in (None, cell.point) and cell.if_optional is None:
        return cell
    return structs.replace(cell, point=cell.point if limits.point is None else limits.point, deciding=limits)


def _sample(cell: Estimate) -> Basis:
    limits = cell.limits()
    point, interval = Span.of(limits.point_low, limits.point_high), Span.of(limits.low, limits.high)
    return Basis(cell.items, "item", cell.stratum, point, interval)


def _placing(unseen: Estimate) -> str:
    keys = " and ".join(unseen.stratum)
    return (
        f"the {keys} of every missing value, or the possible values declared in the pack's manifest, "
        "since what is missing may be all there was of a cell"
    )


def _aside(worst: Estimate, named: Estimate, min_n: int) -> str:
    if worst is named:
        return f"{cell_label(named.stratum)}, {count(named.items, 'item')}"
    value = figure(named.point, rate=named.is_rate)
    return (
        f"in a thin cell, {cell_label(worst.stratum)} with {count(worst.items, 'item')}; "
        f"of those with {min_n:,} or more the worst is {cell_label(named.stratum)} at {value}"
    )
