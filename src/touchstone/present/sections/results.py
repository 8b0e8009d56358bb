"""The estimates: over whole packs, and by stratum."""

import math
from collections import defaultdict

from touchstone.contracts.estimates import Estimate, Estimates, Extreme
from touchstone.present.evidence import Evidence
from touchstone.present.model import Block, Column, Paragraph, Section, Table, Text, Value
from touchstone.present.plots import Span
from touchstone.present.sections.intervals import (
    KEY,
    Line,
    interval_table,
    line_of,
    noting_missing,
    spelled,
)
from touchstone.text import cell_label, count, figure, interval

# These keep a report on thousands of cells readable, and a few megabytes at most.
_CELLS_PLOTTED = 20
_TABLES = 48
_CELLS_FOLDED = 12_000

_Group = tuple[str | None, str, tuple[str, ...]]


def overall(evidence: Evidence, estimates: Estimates) -> Section:
    rates = [each for each in evidence.overall if each.kind == "rate" and not each.summary_only]
    others = [each for each in evidence.overall if each.kind != "rate" or each.summary_only]
    blocks: list[Block] = []
    if rates:
        lines = [line_of(evidence.label(each.pack_id, each.metric), each) for each in rates]
        blocks.append(interval_table("Rate", lines, rate=True))
    if estimates.judged:
        blocks.append(_judged(evidence, estimates))
    if others:
        columns = [Column("Mean"), Column("Estimate", "number"), Column("Items", "number")]
        blocks.append(Table(columns, [_mean_row(evidence, each) for each in others]))
    nothing = Paragraph("There are no figures: no unit produced a row.")
    return Section("Results", blocks or [nothing], KEY if rates else "")


def strata(evidence: Evidence, estimates: Estimates) -> Section:
    groups: defaultdict[_Group, list[Estimate]] = defaultdict(list)
    for each in estimates.estimates:
        if each.stratum:
            groups[each.pack_id, each.metric, tuple(each.stratum)].append(each)
    gaps = {(e.pack_id, e.metric, frozenset(e.keys)): e for e in estimates.extremes if e.which == "gap"}
    whole = {(each.pack_id, each.metric): each.point for each in evidence.overall}
    indicators = evidence.scorecard.indicators if evidence.scorecard else ()
    graded = {(each.ref.name, frozenset(each.stratum)) for verdict in indicators for each in verdict.measured}
    # The tables behind a verdict come first, so that they are never the ones left out.
    shown = sorted(groups, key=lambda group: (group[1], frozenset(group[2])) not in graded)[:_TABLES]
    blocks: list[Block] = []
    room = _CELLS_FOLDED
    for group in shown:
        pack_id, metric, keys = group
        table = _strata_table(
            evidence,
            group,
            groups[group],
            whole.get((pack_id, metric)),
            gaps.get((pack_id, metric, frozenset(keys))),
            room,
        )
        room -= len(table.folded)
        blocks.append(table)
    if len(groups) > len(shown):
        blocks.append(Paragraph(f"estimates.json holds {count(len(groups) - len(shown), 'further table')}."))
    legend = "The dashed line is the estimate over the whole pack. estimates.json holds every cell."
    return Section("By stratum", blocks, legend)


def _strata_table(
    evidence: Evidence,
    group: _Group,
    cells: list[Estimate],
    whole: float | None,
    gap: Extreme | None,
    room: int,
) -> Table:
    pack_id, metric, keys = group
    direction, rate = evidence.higher_is_better(pack_id, metric), cells[0].kind == "rate"
    sign = -1 if direction is False else 1
    cells = sorted(cells, key=lambda each: -math.inf if each.point is None else sign * each.point)
    title = f"{evidence.label(pack_id, metric)} by {' and '.join(keys)}"
    rest: list[Estimate] = []
    if (total := len(cells)) > _CELLS_PLOTTED:
        head = _CELLS_PLOTTED // 2 if direction is None else _CELLS_PLOTTED
        tail = total - (_CELLS_PLOTTED - head)
        cells, rest = cells[:head] + cells[tail:], cells[head:tail]
        which = "lowest and highest" if direction is None else "weakest"
        title += f": the {which} {len(cells)} of {total:,} cells"
    return interval_table(
        "Cell",
        [line_of(cell_label(each.stratum), each) for each in cells],
        rate=rate,
        title=title,
        note=_spelled_gap(gap, rate) if gap and gap.point is not None else "",
        reference=whole,
        folded=[_unnoted(each) for each in rest] if len(rest) <= room else (),
    )


def _unnoted(each: Estimate) -> Line:
    line = line_of(cell_label(each.stratum), each)
    return line._replace(label=Text(line.label.text, "Too few items to rely on." if each.unreliable else ""))


def _spelled_gap(gap: Extreme, rate: bool) -> str:
    ends = gap.bounds or gap
    size = f"{figure(gap.point, rate=rate)} ({interval(ends.low, ends.high, rate=rate)})"
    return f"The largest gap between two cells is {size}."


def _mean_row(evidence: Evidence, each: Estimate) -> list[Value]:
    return [
        Text(evidence.label(each.pack_id, each.metric), each.reason or ""),
        spelled(Span(each.point, each.low, each.high, each.bounds), rate=False),
        Text("summary only") if each.summary_only else noting_missing(f"{each.items:,}", each.missing),
    ]


def _judged(evidence: Evidence, estimates: Estimates) -> Table:
    lines = []
    for each in estimates.judged:
        label = evidence.label(each.pack_id, each.metric)
        note = (
            f"The judge alone said {figure(each.judged_rate, rate=True)}, and agreed with "
            f"{figure(each.agreement, rate=True)} of {count(each.gold_items, 'trusted label')}."
        )
        lines.append(line_of(label, each)._replace(label=Text(label, note)))
    return interval_table("Rate, corrected with trusted labels", lines, rate=True)
