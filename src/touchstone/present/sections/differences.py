"""A candidate against a base."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from touchstone.contracts.comparison import Comparison, Difference, ItemList, Side
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.scorecard import Gate
from touchstone.present.dossier import Dossier
from touchstone.present.model import Badge, Digest, Row, Section, Table, TableColumn, Text, badge
from touchstone.present.plain import Heading
from touchstone.present.plots import KEY, plotted
from touchstone.present.sections.subject import systems
from touchstone.present.sections.verdicts import gate_rows
from touchstone.present.wording import SUPPRESSED, Worded
from touchstone.text import cell_label, count, figure, listing

_MOST = 20
_LEADING = 3
_IDS_ON_A_LINE = 4
_CHANGE, _FINDING = TableColumn("Change", "figure"), TableColumn("Finding", "short")
DIRECTIONS = {True: "higher is better", False: "lower is better", None: "direction not stated"}


def comparison_digest(
    comparison: Comparison,
    most: int = 30,
    rest: str = "comparison.json and --json hold them all",
    *,
    named: bool = True,
) -> Digest:
    comparison, others = _of_interest(comparison)
    if gate := comparison.gate:
        yield from (Heading(f"Gate ({gate.requirement}): {gate.result.replace('_', ' ')}"), gate.reason, "")
    yield f"Base:      {_described(comparison.base)}"
    yield f"Candidate: {_described(comparison.candidate)}"
    for table in _tables(comparison, most, rest):
        yield from ("", Heading(table.title), table)
    changed = [
        f"{what}: {count(items.count, 'item')}" + f": {_some(items, _IDS_ON_A_LINE)}" * named
        for what, items in _changed(comparison).items()
    ]
    unshown = [f"Also compared, and not shown to be worse: {listing(others)}."] * bool(others)
    if notes := changed + _multiplicity(comparison) + unshown:
        yield from ("", *notes)


def _of_interest(comparison: Comparison) -> tuple[Comparison, list[str]]:
    """Where metrics are named, those and any that got worse. Then the names of the others."""
    metrics = _by_metric(comparison.differences)
    if not (shown := metrics.keys() & comparison.settings.metrics):
        return comparison, []
    shown |= {each.metric for each in comparison.differences if each.finding == "worse"}
    differences = tuple(each for each in comparison.differences if each.metric in shown)
    flips = tuple(each for each in comparison.flips if each.metric in shown)
    return replace(comparison, differences=differences, flips=flips), [
        each for each in metrics if each not in shown
    ]


def inputs_line(comparison: Comparison) -> str:
    return f"Inputs: the base is {_level(comparison.base)}; the candidate is {_level(comparison.candidate)}."


def runs_line(drawn: AnyComparison) -> str:
    return f"Inputs: {runs_by_level(drawn)}."


def runs_by_level(drawn: AnyComparison) -> str:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for _, side in drawn.sides:
        names[_level(side)].append(side.name)
    return "; ".join(f"{listing(each, _LEADING)} ({level})" for level, each in names.items())


def sides(dossier: Dossier, comparison: Comparison) -> list[tuple[str, str]]:
    facts = []
    both = {"Base": comparison.base, "Candidate": comparison.candidate}
    for (role, side), record in zip(both.items(), dossier.compared, strict=True):
        tested = systems(record, side.pack_id) if record else ""
        facts.append((role, f"{tested and f'{tested}, in '}{_described(side)} ({_level(side)})"))
    return facts


def title(comparison: Comparison) -> str:
    base, candidate = comparison.base, comparison.candidate
    if base.name == candidate.name:
        return f"{candidate.name}: {candidate.pack_id} against {base.pack_id}"
    return f"{candidate.name} against {base.name}"


def findings(comparison: Comparison) -> Section:
    table = findings_table(
        "Candidate against base", comparison.gate, comparison.differences, comparison.edition
    )
    return Section("Findings", [table])


def findings_table(heading: str, gate: Gate | None, differences: Iterable[Difference], edition: int) -> Table:
    """Each overall difference, followed by the worst of the cells that are shown to be worse."""
    rows = gate_rows(gate)
    for metric, found in _by_metric(differences).items():
        overall, *cells = sorted(found, key=_worst_first)
        worse = [each for each in cells if each.finding == "worse"]
        for each in (overall, *worse[:_LEADING]):
            name = f"{metric}, {cell_label(each.stratum)}" if each.stratum else metric
            change = Worded(each, edition, ends=(each.adjusted.low, each.adjusted.high), signed=True)
            sides = "" if SUPPRESSED in each.flags else "From {} to {}".format(*_sides(each))
            rows.append([Text(name, sides), finding_badge(each), change])
        if rest := worse[_LEADING:]:
            rows.append([Text(f"{metric}, in {count(len(rest), 'more cell')}"), badge("worse"), Text("")])
    note = "These intervals allow for missing values and for the number of cells. Rates change by percentage points."
    return Table([TableColumn(heading), _FINDING, _CHANGE], rows, notes=[note])


def differences(comparison: Comparison) -> Section:
    tables = [
        plotted(each, reference=0) for each in _tables(comparison, _MOST, "comparison.json holds them all")
    ]
    legend = " ".join(("The dashed line is no change.", KEY, *_multiplicity(comparison)))
    return Section("Differences", tables, legend)


def changed_items(comparison: Comparison, *, named: bool) -> Section:
    rows = [
        [Text(what, _some(ids, _MOST) if named else ""), Text(f"{ids.count:,}")]
        for what, ids in _changed(comparison).items()
    ]
    return Section(
        "Items that changed", [Table([TableColumn("Change"), TableColumn("Items", "number")], rows)]
    )


def _tables(comparison: Comparison, most: int, rest: str) -> list[Table]:
    columns = [
        TableColumn("Cell"),
        TableColumn("Base", "number"),
        TableColumn("Candidate", "number"),
        _CHANGE,
        _FINDING,
    ]
    tables = []
    for metric, found in _by_metric(comparison.differences).items():
        first = found[0]
        plain = first.definition in (
            "",
            *(f"the change in the {kind} of {metric}" for kind in ("rate", "mean")),
        )
        notes = [] if plain else [f"{metric}: {first.definition}"]
        if found[most:]:
            notes.append(f"These are the worst {most} of {len(found):,}; {rest}.")
            found = sorted(found, key=_worst_first)[:most]
        rows: list[Row] = [
            [
                Text(cell_label(each.stratum)),
                *map(Text, _sides(each)),
                Worded(each, comparison.edition, signed=True),
                finding_badge(each),
            ]
            for each in found
        ]
        heading = (
            f"{metric} ({DIRECTIONS[first.higher_is_better]}; {'paired' if first.paired else 'unpaired'})"
        )
        tables.append(Table(columns, rows, heading, notes))
    return tables


def _by_metric(differences: Iterable[Difference]) -> dict[str, list[Difference]]:
    grouped: defaultdict[str, list[Difference]] = defaultdict(list)
    for each in differences:
        grouped[each.metric].append(each)
    return grouped


def _worst_first(each: Difference) -> tuple[bool, bool, float]:
    """The whole sample, then the cells that are shown to be worse, each by how much it lost."""
    gain = (each.point or 0) * (-1 if each.higher_is_better is False else 1)
    return bool(each.stratum), each.finding != "worse", gain


def _sides(each: Difference) -> list[str]:
    return [
        "" if SUPPRESSED in each.flags else figure(value, rate=each.is_rate)
        for value in (each.base, each.candidate)
    ]


def finding_badge(each: Difference) -> Badge:
    found = badge(each.finding)
    if each.finding == "better" or each.within_margin is None:
        return found
    margin = "within margin" if each.within_margin else "beyond margin"
    return Badge(f"{found.text},\n{margin}", found.tone, f"{found.term}, {margin}")


def _multiplicity(comparison: Comparison) -> list[str]:
    cells = max((each.adjusted.cells for each in comparison.differences), default=1)
    note = f"A cell's finding allows for all {cells:,} cells, so it needs more evidence than its 95% interval shows."
    return [note] if cells > 1 else []


def _changed(comparison: Comparison) -> dict[str, ItemList]:
    lists: dict[str, ItemList] = {}
    for each in comparison.flips:
        lists |= {f"{each.metric} fell": each.fell, f"{each.metric} rose": each.rose}
    lists |= {
        "Only in the base": comparison.only_in_base,
        "Only in the candidate": comparison.only_in_candidate,
    }
    return {what: items for what, items in lists.items() if items.count}


def _some(items: ItemList, most: int) -> str:
    return listing(items.ids[:most], most) + (
        f" and {items.count - most:,} more" if items.count > most else ""
    )


def _described(side: Side) -> str:
    pack = f", pack {side.pack_id}" if side.pack_id else ""
    return f"{side.name}{pack}, {count(side.items, 'item')}"


def _level(side: Side) -> str:
    return f"verified as {side.verified}" if side.verified else "not sealed, so not verified"
