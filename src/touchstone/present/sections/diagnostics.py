"""Calibration, replicates, cost, and the checks on the methods' assumptions."""

from collections import defaultdict

from touchstone.contracts.estimates import Calibration, Estimates, ReplicateVariance
from touchstone.present.evidence import Evidence
from touchstone.present.model import Badge, Block, Column, Diagram, Paragraph, Section, Table, Text, Value
from touchstone.present.plots import Span, reliability_diagram
from touchstone.present.sections.intervals import noting_missing, spelled
from touchstone.text import count, figure, interval, listing

_MOST = 40
_RESULTS = {
    "violated": Badge("Violated", "bad"),
    "not checked": Badge("Not checked", "unsettled"),
    "consistent": Badge("Consistent", "good"),
}


def calibration(evidence: Evidence, estimates: Estimates) -> Section:
    blocks: list[Block] = []
    for each in estimates.calibration:
        blocks.append(Paragraph(f"{evidence.label(each.pack_id, each.metric)}: {_spelled_calibration(each)}"))
        if each.ece is not None:
            caption = (
                "A dot for each tenth of confidence, larger where it holds more rows. "
                "Below the dashed line, the system was surer than it should have been."
            )
            blocks.append(Diagram(reliability_diagram(each.bins), caption))
    return Section("Calibration", blocks)


def replicates(evidence: Evidence, estimates: Estimates) -> Section:
    repeated = [each for each in estimates.replicate_variance if len(each.rates) > 1]
    if not repeated:
        return Section("Replicates", [])
    columns = _columns(
        "Outcome", "Rate by replicate", "Unstable items", "Always false", "Variance from repeats"
    )
    rows = [_replicate_row(evidence, each) for each in repeated]
    note = "An unstable item was true in some replicates and false in others."
    blocks: list[Block] = [Table(columns, rows, note=note)]
    tries: list[list[Value]] = [
        [
            Text(evidence.label(each.pack_id, each.metric)),
            Text(str(at.k)),
            *(
                spelled(Span(f.point, f.low, f.high, f.bounds), rate=True)
                for f in (at.any_passes, at.all_pass)
            ),
        ]
        for each in repeated
        for at in each.pass_at_k
    ]
    if tries:
        blocks.append(
            Table(_columns("Outcome", "k", "True once in k (pass@k)", "True all k times (pass^k)"), tries)
        )
    return Section("Replicates", blocks)


def cost(evidence: Evidence, estimates: Estimates) -> Section:
    rows: list[list[Value]] = [
        [
            noting_missing(evidence.label(each.pack_id, each.metric), each.missing),
            Text(figure(each.total)),
            spelled(Span(each.point, each.low, each.high), rate=False),
            *(Text(figure(each.quantiles.get(name))) for name in ("p50", "p95", "max")),
        ]
        for each in estimates.costs
    ]
    columns = _columns("Cost", "Total", "Mean", "Median", "95th percentile", "Highest")
    return Section("Cost", [Table(columns, rows)] if rows else [])


def assumptions(evidence: Evidence, estimates: Estimates) -> Section:
    order = list(_RESULTS)
    alike: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in sorted(estimates.assumptions, key=lambda each: order.index(each.result)):
        label = evidence.label(each.pack_id, each.metric or "all metrics")
        alike[each.statement, each.finding, each.result].append(label)
    rows: list[list[Value]] = [
        [Text(statement, f"{finding}\nFor {listing(labels, 12)}."), _RESULTS[result]]
        for (statement, finding, result), labels in alike.items()
    ]
    note = "estimates.json holds the rest; violations come first." if len(rows) > _MOST else ""
    table = Table([Column("Assumption"), Column("Result", "short")], rows[:_MOST], note=note)
    return Section("What the methods assume", [table] if rows else [], in_brief=False)


def _columns(first: str, *numbers: str) -> list[Column]:
    return [Column(first), *(Column(title, "number") for title in numbers)]


def _spelled_calibration(each: Calibration) -> str:
    if each.ece is None:
        return each.reason or "there is no calibration figure."
    missing = f" It leaves out {count(each.missing, 'missing value')}." if each.missing else ""
    return (
        f"stated confidence was off by {figure(each.ece, rate=True)} on average "
        f"(expected calibration error; {interval(each.low, each.high, rate=True)}). A perfectly calibrated "
        f"system would show about {figure(each.noise_floor, rate=True)} on {count(each.items, 'item')}.{missing}"
    )


def _replicate_row(evidence: Evidence, each: ReplicateVariance) -> list[Value]:
    rates = [true / observed for true, observed in each.rates.values() if observed]
    parts = each.components
    return [
        noting_missing(evidence.label(each.pack_id, each.metric), each.missing),
        Text(
            interval(min(rates, default=None), max(rates, default=None), rate=True),
            count(len(rates), "replicate"),
        ),
        Text(f"{each.unstable_items:,}", f"of {each.repeated_items:,}"),
        Text(f"{each.always_failing_items:,}"),
        Text(figure(parts.completion / parts.total if parts and parts.total else None, rate=True)),
    ]
