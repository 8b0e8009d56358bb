"""A trend: each run's own figures, and its change since the first."""

from touchstone.contracts.comparison import Difference
from touchstone.contracts.trend import Trend, TrendRun
from touchstone.present.charts import Step, timeline
from touchstone.present.model import Block, Diagram, Digest, Row, Section, Table, TableColumn, Text
from touchstone.present.plain import Heading
from touchstone.present.sections.differences import DIRECTIONS, finding_badge, findings_table
from touchstone.present.wording import Worded

_CHANGE, _FINDING = TableColumn("Since the first", "figure"), TableColumn("Finding", "short")
_CAPTION = (
    "Each run's figure and its 95% interval. The horizontal dashed line is the first run's. "
    "A vertical one marks a change in how the run was made, which the table names."
)


def trend_digest(trend: Trend) -> Digest:
    if gate := trend.gate:
        outcome = gate.result.replace("_", " ")
        yield from (
            Heading(f"Gate on {trend.runs[-1].side.name} ({gate.requirement}): {outcome}"),
            gate.reason,
            "",
        )
    yield f"{len(trend.runs):,} runs, each a candidate against the base, {trend.runs[0].side.name}"
    for metric in _metrics(trend):
        table = _table(trend, metric)
        yield from ("", Heading(table.title), table)


def latest(trend: Trend) -> Section:
    first, last = trend.runs[0], trend.runs[-1]
    heading = f"{last.side.name} against {first.side.name}"
    return Section("The latest run", [findings_table(heading, trend.gate, last.differences, trend.edition)])


def series(trend: Trend) -> list[Section]:
    sections = []
    for metric in _metrics(trend):
        steps = [Step(run.side.name, _own(run, metric, trend), bool(run.changed)) for run in trend.runs]
        table = _table(trend, metric)
        drawn = any(step.figure and step.figure.figure.point is not None for step in steps)
        plot: list[Block] = [Diagram(timeline(steps, metric.metric), _CAPTION, wide=True)] if drawn else []
        sections.append(Section(table.title, [*plot, Table(table.columns, table.rows, notes=table.notes)]))
    return sections


def _metrics(trend: Trend) -> list[Difference]:
    """The latest run's overall differences: those that were named, or else all."""
    named = trend.settings.metrics
    return [
        each
        for each in trend.runs[-1].differences
        if not each.stratum and (not named or each.metric in named)
    ]


def _own(run: TrendRun, metric: Difference, trend: Trend) -> Worded | None:
    return next((Worded(each, trend.edition) for each in run.figures if each.metric == metric.metric), None)


def _table(trend: Trend, metric: Difference) -> Table:
    rows: list[Row] = []
    for run in trend.runs:
        own = _own(run, metric, trend)
        change = next(
            (each for each in run.differences if each.metric == metric.metric and not each.stratum), None
        )
        notes = ["unpaired"] * bool(change and not change.paired)
        notes += [f"changed since the run before: {', '.join(run.changed)}"] * bool(run.changed)
        rows.append(
            [
                Text(run.side.name, "; ".join(notes)),
                own or Text(""),
                Worded(change, trend.edition, signed=True) if change else Text(""),
                finding_badge(change) if change else Text(""),
            ]
        )
    columns = [
        TableColumn("Run"),
        TableColumn("Estimate", "figure"),
        _CHANGE,
        _FINDING,
    ]
    note = "Each run is judged by itself, so about one in forty may be called worse by chance."
    return Table(columns, rows, f"{metric.metric} ({DIRECTIONS[metric.higher_is_better]})", [note])
