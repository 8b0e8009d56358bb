"""The estimates: over whole packs, and by stratum."""

import math
from collections import defaultdict

from touchstone.contracts.estimates import Estimate
from touchstone.contracts.scorecard import Scorecard
from touchstone.present.model import Block, Paragraph, Row, Section, Table, TableColumn, Text
from touchstone.present.plots import KEY, plotted
from touchstone.present.wording import Glossary, meaning
from touchstone.text import cell_label, count

# These keep a report on thousands of cells readable, and a few megabytes at most.
_CELLS_PLOTTED = 20
_TABLES = 48
_CELLS_FOLDED = 12_000
_ESTIMATE = TableColumn("Estimate", "figure")


def overall(glossary: Glossary, title: str = "Results") -> Section:
    """A table for each kind of figure. Only rates share a scale, so only they are plotted."""
    kinds: defaultdict[tuple[bool, str], list[Row]] = defaultdict(list)
    for each in glossary.estimates.estimates:
        if not each.stratum:
            words = meaning(glossary.definition(each.pack_id, each.metric))
            label = Text(glossary.label(each.pack_id, each.metric), words)
            kinds[each.is_rate, each.kind].append([label, glossary.worded(each)])
    blocks: list[Block] = []
    for (is_rate, kind), rows in sorted(kinds.items(), key=lambda entry: not entry[0][0]):
        table = Table([TableColumn(kind.replace("_", " ").capitalize()), _ESTIMATE], rows)
        blocks.append(plotted(table) if is_rate else table)
    nothing = Paragraph("There are no figures: no unit produced a row.")
    return Section(title, blocks or [nothing], KEY if any(is_rate for is_rate, _ in kinds) else "")


def strata(glossary: Glossary, scorecard: Scorecard | None) -> Section:
    groups: defaultdict[tuple[str | None, str, tuple[str, ...]], list[Estimate]] = defaultdict(list)
    for each in glossary.estimates.estimates:
        groups[each.pack_id, each.metric, tuple(each.stratum)].append(each)
    whole = {group[:2]: groups.pop(group)[0].point for group in list(groups) if not group[2]}
    indicators = scorecard.indicators if scorecard else ()
    graded = {(each.ref.name, frozenset(each.stratum)) for verdict in indicators for each in verdict.measured}
    # The tables behind a verdict come first, so that they are never the ones left out.
    shown = sorted(groups, key=lambda group: (group[1], frozenset(group[2])) not in graded)[:_TABLES]
    blocks: list[Block] = []
    room = _CELLS_FOLDED
    for group in shown:
        table = _strata_table(glossary, groups[group], room)
        room -= len(table.folded)
        blocks.append(plotted(table, whole.get(group[:2])))
    if len(groups) > len(shown):
        blocks.append(Paragraph(f"estimates.json holds {count(len(groups) - len(shown), 'further table')}."))
    legend = "The dashed line is the estimate over the whole pack. estimates.json holds every cell."
    return Section("By stratum", blocks, legend)


def weakest(
    cells: list[Estimate], room: int, higher_is_better: bool | None
) -> tuple[list[Estimate], list[Estimate]]:
    """The cells to show, weakest first, and the others. With no known direction, both ends are shown."""
    sign = -1 if higher_is_better is False else 1
    # Among equal points, the cell with the most items is the surest to be bad.
    ordered = sorted(
        cells, key=lambda each: (-math.inf if each.point is None else sign * each.point, -each.items)
    )
    if len(cells) <= room:
        return ordered, []
    # Empty cells come first, and one of them stands for all, or they would crowd out the rest.
    empty = sum(each.point is None for each in cells)
    further_empty, ordered = ordered[1:empty], ordered[:1] + ordered[max(empty, 1) :]
    head = room if higher_is_better is not None else (room + 1 + bool(empty and room)) // 2
    tail = max(head, len(ordered) - (room - head))
    return ordered[:head] + ordered[tail:], further_empty + ordered[head:tail]


def _strata_table(glossary: Glossary, cells: list[Estimate], room: int) -> Table:
    def rows(some: list[Estimate]) -> list[Row]:
        return [[Text(cell_label(each.stratum)), glossary.worded(each)] for each in some]

    first = cells[0]
    direction = glossary.higher_is_better(first.pack_id, first.metric)
    chosen, others = weakest(cells, _CELLS_PLOTTED, direction)
    title = f"{glossary.label(first.pack_id, first.metric)} by {' and '.join(first.stratum)}"
    if others:
        which = "lowest and highest" if direction is None else "weakest"
        title += f": the {which} {len(chosen)} of {len(cells):,} cells"
    folded = rows(others) if len(others) <= room else []
    return Table([TableColumn("Cell"), _ESTIMATE], rows(chosen), title, folded=folded)
