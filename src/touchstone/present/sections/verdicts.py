"""The verdicts, and the intervals that they were read from."""

from collections import Counter
from collections.abc import Iterator, Sequence

from touchstone.contracts.card import Rule
from touchstone.contracts.figure import Figure
from touchstone.contracts.scorecard import Gate, Measured, Scorecard, Verdict
from touchstone.grade.reasons import digits_for
from touchstone.present.model import Badge, Digest, Row, Section, Table, TableColumn, Text, badge
from touchstone.present.plain import Heading
from touchstone.present.plots import against_thresholds
from touchstone.present.wording import SUPPRESSED, Worded
from touchstone.text import count, figure, listing

_COLUMNS = (TableColumn("Indicator"), TableColumn("Grade", "short"), TableColumn("Value", "figure"))
_CONDITIONS = {
    "greater_equal": "estimate ≥",
    "greater_than": "estimate >",
    "less_equal": "estimate ≤",
    "less_than": "estimate <",
    "equal_to": "estimate =",
    "greater_equal_ci_lower": "whole interval ≥",
    "less_equal_ci_upper": "whole interval ≤",
    "threshold_crossed_by_interval": "interval holds",
}
_ANY_RATE = (("greater_equal", 0), ("less_equal", 1))


def origin(scorecard: Scorecard) -> str:
    return "frozen with the plan" if scorecard.score_card_frozen else "chosen after the run"


def scorecard_digest(scorecard: Scorecard) -> Digest:
    if gate := scorecard.gate:
        yield from (
            Heading(f"Required {gate.requirement}: {gate.result.replace('_', ' ')}. {gate.reason}"),
            "",
        )
    yield Heading(f"Grades: {scorecard.score_card_name} ({origin(scorecard)})")
    yield from (f"{_levels(scorecard)} Access tier: {scorecard.access_tier or 'unknown'}.", "")
    rows: list[Row] = []
    for each in scorecard.indicators:
        rows += _rows(
            Text(each.id, f"{each.name}: {each.reason}" if each.name else each.reason), each, scorecard
        )
    yield Table(_COLUMNS, rows)


def verdicts(scorecard: Scorecard) -> Section:
    indicators = scorecard.indicators
    rows = gate_rows(scorecard.gate)
    for each in indicators:
        rows += _rows(Text(each.name or each.id, each.reason), each, scorecard)
    tally = Counter(_grade(each, scorecard.levels).text.partition(":\n")[0] for each in indicators)
    summary = ", ".join(f"{text}: {number:,}" for text, number in sorted(tally.items()))
    title = f"{count(len(indicators), 'indicator')} ({summary})" if len(indicators) > 6 else ""
    return Section("Verdicts", [Table(_COLUMNS, rows, title, [_levels(scorecard)])])


def gate_rows(gate: Gate | None) -> list[Row]:
    return (
        [[Text(f"Required: {gate.requirement}", gate.reason), badge(gate.result), Text("")]] if gate else []
    )


def clauses(scorecard: Scorecard) -> Section:
    cited: dict[str, list[Row]] = {}
    for each in scorecard.indicators:
        clause = each.clause or "None cited"
        row = [Text(clause), Text(each.name or each.id), _grade(each, scorecard.levels)]
        cited.setdefault(clause, []).append(row)
    # An indicator that cites nothing is listed too, or leaving out a clause would leave out a failure.
    rows = [row for each in cited.values() for row in each] * any(
        each.clause for each in scorecard.indicators
    )
    note = "The score card's author chose these clauses. A grade does not show compliance with any of them."
    return Section("Clauses cited", [Table([TableColumn("Clause"), *_COLUMNS[:2]], rows, notes=[note])])


def thresholds(scorecard: Scorecard) -> Section:
    indicators = scorecard.indicators
    measured = [
        _threshold_row(each, scorecard.edition)
        for each in indicators
        if each.value is not None or any(SUPPRESSED in part.flags for part in each.measured)
    ]
    answered = [
        [Text(each.name or each.id, each.audit.evidence), Badge(each.audit.level)]
        for each in indicators
        if each.audit
    ]
    title = f"Judged by {scorecard.audit_assessor} in {scorecard.audit_name}, and not measured"
    tables = [
        Table([TableColumn("Indicator and its rules"), _COLUMNS[-1], TableColumn("", "plot")], measured),
        Table([TableColumn("Indicator and evidence"), _COLUMNS[1]], answered, title),
    ]
    return Section("Against the thresholds", tables, "A dashed line is a level's threshold." * bool(measured))


def _levels(scorecard: Scorecard) -> str:
    return f"Levels, best first: {', '.join(scorecard.levels)}."


def _rows(label: Text, verdict: Verdict, scorecard: Scorecard) -> Iterator[Row]:
    """The verdict, and then each variable of its expression."""
    value = _value(verdict, scorecard.edition) if verdict.measured else Text("")
    yield [label, _grade(verdict, scorecard.levels), value]
    for each in verdict.measured if verdict.expression else ():
        variable = Worded(_figure(each, [each]), scorecard.edition)
        yield [Text(f"where {each.variable or each.ref.name} is", each.definition), Text(""), variable]


def _value(verdict: Verdict, edition: int) -> Worded:
    digits = digits_for((verdict.value, verdict.low, verdict.high), verdict.rules, rate=verdict.is_rate)
    return Worded(
        _figure(verdict, verdict.measured), edition, ends=(verdict.low, verdict.high), digits=digits
    )


def _figure(value: Verdict | Measured, parts: Sequence[Measured]) -> Figure:
    """An expression has the flags and missing values of all its variables, and no items of its own."""
    own = None if isinstance(value, Verdict) and value.expression else parts[0]
    return Figure(
        metric="",
        method="",
        kind="rate" if value.is_rate else "value",
        point=value.value,
        low=value.low,
        high=value.high,
        items=own.items if own else 0,
        missing=sum(each.missing for each in parts),
        bounds=own.bounds if own is value else None,
        deciding=own.deciding if own else None,
        flags=tuple(dict.fromkeys(flag for each in parts for flag in each.flags)),
    )


def _grade(verdict: Verdict, levels: Sequence[str]) -> Badge:
    if verdict.verdict == "graded":
        capped = verdict.uncapped_level not in (None, verdict.level)
        text = f"{verdict.level} (capped)" if capped else str(verdict.level)
        return Badge(text, "bad" if levels[0] != verdict.level == levels[-1] else "plain")
    if verdict.verdict == "indeterminate":
        best, *floor = verdict.between
        # "A or C" would rule out B.
        link = "to" if floor and floor[0] in levels[levels.index(best) + 2 :] else "or"
        between = f"{best} {link} {floor[0]}" if floor else f"{best} at best"
        return Badge(f"Not settled:\n{between}", "unsettled", f"indeterminate: {between}")
    return Badge("No grade", "bad", "ungraded")


def _threshold_row(verdict: Verdict, edition: int) -> Row:
    value = _value(verdict, edition)
    rules = "\n".join(_spelled_rule(rule, verdict) for rule in verdict.rules)
    rules += f"\n{verdict.otherwise}: otherwise" * bool(verdict.otherwise)
    for ref in (each.ref for each in verdict.measured):
        rules += f"\nleaves out groups with under {ref.exclude_below * 100:g}% of the items" * bool(
            ref.exclude_below
        )
        rules += f"\nleaves out {listing(ref.exclude)}" * bool(ref.exclude)
    # A rule that catches everything would only squash the plot.
    drawn = [rule for rule in verdict.rules if not _always_holds(rule, verdict)]
    # Where rules share a threshold, as pass and fail do, the line is named for the better level.
    marks = {rule.threshold: rule.level for rule in reversed(drawn)}
    plot = Text("") if verdict.value is None else against_thresholds(value, marks)
    return [Text(verdict.name or verdict.id, rules), value, plot]


def _always_holds(rule: Rule, verdict: Verdict) -> bool:
    """Such as "at least 0" of a share. A change in a share can be less."""
    share = (
        verdict.is_rate and not verdict.expression and not any(each.difference for each in verdict.measured)
    )
    return share and (rule.condition, rule.threshold) in _ANY_RATE


def _spelled_rule(rule: Rule, verdict: Verdict) -> str:
    if _always_holds(rule, verdict):
        return f"{rule.level}: otherwise"
    return f"{rule.level}: {_CONDITIONS[rule.condition]} {figure(rule.threshold, rate=verdict.is_rate)}"
