"""Gaps, corrected rates, calibration, replicates, cost, and the checks on the methods' assumptions."""

from collections import defaultdict

from touchstone.contracts.estimates import ReplicateVariance
from touchstone.contracts.figure import PackFigure
from touchstone.present.model import Block, Diagram, Row, Section, Table, TableColumn, Text, badge
from touchstone.present.plots import reliability_diagram
from touchstone.present.wording import SUPPRESSED, Glossary
from touchstone.text import cell_label, count, figure, interval, listing

_MOST_ASSUMPTIONS = 40
_WORST_FIRST = ("violated", "not checked", "consistent")


def further_figures(glossary: Glossary, most: int, *, every_k: bool) -> list[Section]:
    """All but the estimates themselves, in tables of at most so many rows."""
    sections = {
        "Largest gaps": _gaps(glossary),
        "Corrected with trusted labels": _judged(glossary),
        "Calibration": _calibration(glossary),
        "Replicates": _replicates(glossary, every_k),
        "Cost": _costs(glossary),
    }
    return [
        Section(title, [each.cut(most) if isinstance(each, Table) else each for each in blocks])
        for title, blocks in sections.items()
    ]


def assumptions(glossary: Glossary) -> Section:
    alike: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in sorted(glossary.estimates.assumptions, key=lambda each: _WORST_FIRST.index(each.result)):
        label = glossary.label(each.pack_id, each.metric or "all metrics")
        alike[each.statement, each.finding, each.result].append(label)
    rows = [
        [Text(statement, f"{finding}\nFor {listing(labels, 12)}."), badge(result)]
        for (statement, finding, result), labels in alike.items()
    ]
    table = Table([TableColumn("Assumption"), TableColumn("Result", "short")], rows)
    return Section("What the methods assume", [table.cut(_MOST_ASSUMPTIONS)], in_brief=False)


def _columns(label: str, estimate: str, *numbers: str) -> list[TableColumn]:
    return [
        TableColumn(label),
        TableColumn(estimate, "figure"),
        *(TableColumn(title, "number") for title in numbers),
    ]


def _row(
    glossary: Glossary, each: PackFigure, *numbers: float | None, suffix: str = "", note: str = ""
) -> Row:
    label = Text(glossary.label(each.pack_id, each.metric) + suffix, note)
    return [label, glossary.worded(each), *(Text(figure(number)) for number in numbers)]


def _gaps(glossary: Glossary) -> list[Block]:
    rows = []
    gaps = [each for each in glossary.estimates.extremes if each.which == "gap"]
    gaps = [each for each in gaps if each.point is not None or SUPPRESSED in each.flags]
    for each in sorted(gaps, key=lambda each: len(each.keys)):
        ends = f"From {' down to '.join(map(cell_label, each.named))}" if each.point else ""
        rows.append(_row(glossary, each, suffix=f" by {' and '.join(each.keys)}", note=ends))
    return [Table(_columns("Metric", "Gap"), rows)]


def _judged(glossary: Glossary) -> list[Block]:
    judged = glossary.estimates.judged
    notes = [
        f"{glossary.label(each.pack_id, each.metric)}: the judge alone says "
        f"{figure(each.judged_rate, rate=each.is_rate)}, and agrees with {figure(each.agreement, rate=True)} of "
        f"{count(each.gold_items, 'label')}{f' (kappa {figure(each.kappa, digits=2)})' * each.is_rate}."
        for each in judged
    ]
    return [Table(_columns("Metric", "Corrected"), [_row(glossary, each) for each in judged], notes=notes)]


def _calibration(glossary: Glossary) -> list[Block]:
    found = glossary.estimates.calibration
    rows = [_row(glossary, each, each.noise_floor) for each in found]
    note = (
        "The error (ECE) is how far stated confidence is from accuracy, on average. "
        "Noise alone is what a perfectly calibrated system would show."
    )
    caption = (
        "a dot for each tenth of confidence, larger where it holds more rows. "
        "Below the dashed line, the system was surer than it should have been."
    )
    diagrams = (
        Diagram(reliability_diagram(each.bins), f"{glossary.label(each.pack_id, each.metric)}: {caption}")
        for each in found
        if each.point is not None
    )
    return [Table(_columns("Outcome", "Error", "Noise alone"), rows, notes=[note]), *diagrams]


def _replicates(glossary: Glossary, every_k: bool) -> list[Block]:
    repeated = [each for each in glossary.estimates.replicate_variance if len(each.rates) > 1]
    titles = ("Rate by replicate", "Unstable items", "Never true", "Variance from repeats")
    stability = Table(
        [TableColumn("Outcome"), *(TableColumn(title, "number") for title in titles)],
        [_stability(glossary, each) for each in repeated],
        notes=["An unstable item was true in some replicates and false in others."],
    )
    tries = [
        _row(glossary, found, suffix=f", {name}{at.k}")
        for each in repeated
        for at in (each.pass_at_k if every_k else each.pass_at_k[-1:])
        for name, found in (("pass@", at.any_passes), ("pass^", at.all_pass))
    ]
    note = "pass@k is true at least once in k tries, and pass^k is true every time."
    return [stability, Table(_columns("Outcome", "Estimate"), tries, notes=[note])]


def _stability(glossary: Glossary, each: ReplicateVariance) -> Row:
    rates = [true / observed for true, observed in each.rates.values() if observed]
    spread = interval(min(rates, default=None), max(rates, default=None), rate=True)
    missing = f"Leaves out {count(each.missing, 'missing value')}." if each.missing else ""
    parts = each.components
    return [
        Text(glossary.label(each.pack_id, each.metric), missing),
        Text(spread, f"in {count(len(rates), 'replicate')}"),
        Text(f"{each.unstable_items:,}", f"of {each.repeated_items:,}"),
        Text(f"{each.always_failing_items:,}"),
        Text(figure(parts.completion / parts.total if parts and parts.total else None, rate=True)),
    ]


def _costs(glossary: Glossary) -> list[Block]:
    quantiles = {"p50": "Median", "p95": "p95", "p99": "p99", "max": "Highest"}
    rows = []
    for each in glossary.estimates.costs:
        errors = f"Includes {count(each.error_rows, 'error row')}." if each.error_rows else ""
        rows.append(_row(glossary, each, each.total, *map(each.quantiles.get, quantiles), note=errors))
    slow = [
        _row(glossary, found, suffix=f", {label}")
        for each in glossary.estimates.costs
        for label, found in each.quantile_figures.items()
    ]
    return [
        Table(_columns("Cost", "Mean", "Total", *quantiles.values()), rows),
        Table(_columns("Quantile", "Estimate"), slow),
    ]
