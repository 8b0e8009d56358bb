"""A candidate against a base."""

from collections import defaultdict

from touchstone.bundle.record import RunRecord
from touchstone.contracts.comparison import Comparison, Difference, ItemList, Side
from touchstone.present.evidence import Evidence
from touchstone.present.model import Badge, Block, Column, Paragraph, Section, Table, Text, Value
from touchstone.present.ordering import worst_first
from touchstone.present.plots import Span
from touchstone.present.sections.intervals import KEY, Line, interval_table
from touchstone.present.sections.subject import systems
from touchstone.present.sections.verdicts import gate_row
from touchstone.text import cell_label, count, figure, interval, listing

_MOST = 20
_LEADING = 3
_FINDINGS = {
    "worse": Badge("Worse", "bad"),
    "unsettled": Badge("Not settled", "unsettled"),
    "better": Badge("Better", "good"),
}


def sides(evidence: Evidence, comparison: Comparison) -> list[tuple[str, str]]:
    both = zip(("Base", "Candidate"), (comparison.base, comparison.candidate), evidence.compared, strict=True)
    return [(label, _spelled_side(side, record)) for label, side, record in both]


def title(comparison: Comparison) -> str:
    base, candidate = comparison.base, comparison.candidate
    if base.name == candidate.name:
        return f"{candidate.name}: {candidate.pack_id} against {base.pack_id}"
    return f"{candidate.name} against {base.name}"


def findings(comparison: Comparison) -> Section:
    """Each overall difference, followed by the worst of the cells that are shown to be worse."""
    rows = [gate_row(comparison.gate)] if comparison.gate else []
    for metric, (overall, *cells) in _by_metric(comparison).items():
        worse = [each for each in cells if each.finding == "worse"]
        rows += map(_finding_row, [overall, *worse[:_LEADING]])
        if rest := worse[_LEADING:]:
            rows.append([Text(f"{metric}, in {count(len(rest), 'more cell')}"), _FINDINGS["worse"]])
    note = "These intervals allow for missing values and for the number of cells. Rates change by percentage points."
    return Section(
        "Findings", [Table([Column("Candidate against base"), Column("Finding", "short")], rows, note=note)]
    )


def differences(comparison: Comparison) -> Section:
    blocks: list[Block] = [Paragraph("Each is the candidate minus the base.")]
    for metric, found in _by_metric(comparison).items():
        note = (
            f"These are the worst {_MOST} of {len(found):,}; comparison.json holds them all."
            if found[_MOST:]
            else ""
        )
        lines, rate = list(map(_line, found[:_MOST])), found[0].kind == "rate"
        blocks.append(interval_table("Cell", lines, rate=rate, title=metric, note=note, reference=0))
    return Section("Differences", blocks, f"The dashed line is no change. {KEY}")


def changed_items(comparison: Comparison) -> Section:
    lists = {
        f"{each.metric} {way}": ids
        for each in comparison.flips
        for way, ids in (("fell", each.fell), ("rose", each.rose))
    }
    lists |= {
        "Only in the base": comparison.only_in_base,
        "Only in the candidate": comparison.only_in_candidate,
    }
    rows: list[list[Value]] = [
        [Text(what, _some(ids)), Text(f"{ids.count:,}")] for what, ids in lists.items() if ids.count
    ]
    return Section(
        "Items that changed", [Table([Column("Change"), Column("Items", "number")], rows)] if rows else []
    )


def _by_metric(comparison: Comparison) -> dict[str, list[Difference]]:
    grouped: defaultdict[str, list[Difference]] = defaultdict(list)
    for each in comparison.differences:
        grouped[each.metric].append(each)
    return {metric: sorted(found, key=worst_first) for metric, found in grouped.items()}


def _spelled_side(side: Side, record: RunRecord | None) -> str:
    tested = systems(record, side.pack_id) if record else ""
    pack = f", pack {side.pack_id}" if side.pack_id else ""
    run = f"{side.name}{pack}, {count(side.items, 'item')} ({side.verified or 'not sealed'})"
    return f"{tested}, in {run}" if tested else run


def _finding_row(each: Difference) -> list[Value]:
    rate, ends = each.kind == "rate", each.adjusted
    name = f"{each.metric}, {cell_label(each.stratum)}" if each.stratum else each.metric
    change = f"{figure(each.point, rate=rate)} ({interval(ends.low, ends.high, rate=rate)})"
    margin = {True: " It is within the margin.", False: " It is past the margin.", None: ""}[
        each.within_margin
    ]
    return [
        Text(name, f"{_from_to(each)}: a change of {change}.{margin}"),
        _FINDINGS.get(each.finding, Badge(each.finding.capitalize())),
    ]


def _from_to(each: Difference) -> str:
    rate = each.kind == "rate"
    unpaired = "" if each.paired else ", unpaired"
    return f"From {figure(each.base, rate=rate)} to {figure(each.candidate, rate=rate)}{unpaired}"


def _line(each: Difference) -> Line:
    label = Text(cell_label(each.stratum), f"{_from_to(each)}. {each.reason or ''}".strip())
    return Line(label, Span(each.point, each.low, each.high, each.bounds), each.items, each.missing)


def _some(ids: ItemList) -> str:
    return listing(ids.ids[:_MOST], _MOST) + (" and more" if ids.count > _MOST else "")
