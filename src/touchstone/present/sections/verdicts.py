"""The verdicts, and the intervals that they were read from."""

from collections import Counter
from collections.abc import Sequence

from touchstone.contracts.card import Rule
from touchstone.contracts.scorecard import Gate, Scorecard, Verdict
from touchstone.present.model import Badge, Block, Column, Section, Table, Text, Value
from touchstone.present.plots import Span, against_thresholds
from touchstone.present.sections.intervals import spelled
from touchstone.text import count, figure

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
_GATES = {
    "met": Badge("Met", "good"),
    "not_met": Badge("Not met", "bad"),
    "inconclusive": Badge("Inconclusive", "unsettled"),
}


def verdicts(scorecard: Scorecard) -> Section:
    rows = [gate_row(scorecard.gate)] if scorecard.gate else []
    badges = [(each, _badge(each, scorecard.levels)) for each in scorecard.indicators]
    rows += [[Text(each.name or each.id, each.reason), badge] for each, badge in badges]
    tally = Counter(badge.text.partition(":\n")[0] for _, badge in badges)
    summary = ", ".join(f"{text}: {number:,}" for text, number in sorted(tally.items()))
    title = f"{count(len(scorecard.indicators), 'indicator')} ({summary})" if len(rows) > 6 else ""
    note = f"Levels, best first: {', '.join(scorecard.levels)}."
    return Section("Verdicts", [Table([Column("Indicator"), Column("Level", "short")], rows, title, note)])


def gate_row(gate: Gate) -> list[Value]:
    return [Text(f"Required: {gate.requirement}", gate.reason), _GATES[gate.result]]


def thresholds(scorecard: Scorecard) -> Section:
    blocks: list[Block] = []
    if measured := [each for each in scorecard.indicators if each.value is not None]:
        columns = [Column("Indicator and its rules"), Column("Value", "number"), Column("", "plot")]
        note = "Each interval allows for missing values."
        blocks.append(Table(columns, list(map(_threshold_row, measured)), note=note))
    answered = [(each, each.audit) for each in scorecard.indicators if each.audit]
    if answered:
        rows: list[list[Value]] = [
            [Text(each.name or each.id, said.evidence), Badge(said.level)] for each, said in answered
        ]
        title = f"Judged by {scorecard.audit_assessor} in {scorecard.audit_name}, and not measured"
        blocks.append(Table([Column("Indicator and evidence"), Column("Level", "short")], rows, title))
    return Section(
        "Against the thresholds", blocks, "A dashed line is a level's threshold." if measured else ""
    )


def _badge(verdict: Verdict, levels: Sequence[str]) -> Badge:
    if verdict.verdict == "graded":
        capped = verdict.uncapped_level not in (None, verdict.level)
        text = f"{verdict.level} (capped)" if capped else str(verdict.level)
        return Badge(text, "bad" if levels[0] != verdict.level == levels[-1] else "plain")
    if verdict.verdict == "indeterminate":
        return Badge(
            verdict.label.replace("indeterminate", "Not settled", 1).replace(": ", ":\n", 1), "unsettled"
        )
    return Badge("No grade", "bad")


def _threshold_row(verdict: Verdict) -> list[Value]:
    span = Span(verdict.value, verdict.low, verdict.high)
    rules = "\n".join(_spelled_rule(rule, verdict) for rule in verdict.rules)
    # A rule that catches everything would only squash the plot.
    drawn = [rule for rule in verdict.rules if not _always_holds(rule, verdict)]
    # Where rules share a threshold, as pass and fail do, the line is named for the better level.
    marks = {rule.threshold: (rule.level, rule.threshold) for rule in reversed(drawn)}
    return [
        Text(verdict.name or verdict.id, rules),
        spelled(span, rate=verdict.is_rate),
        against_thresholds(span, list(marks.values()), rate=verdict.is_rate),
    ]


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
