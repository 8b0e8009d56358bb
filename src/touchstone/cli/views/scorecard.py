"""A scorecard, for a person."""

import shutil
import sys
from collections.abc import Iterator
from textwrap import wrap

from touchstone.cli.terminal import Heading, table
from touchstone.contracts.scorecard import Scorecard, Verdict
from touchstone.grade.reasons import digits_for
from touchstone.text import figure, inert, interval

_INDENT = "    "


def scorecard_lines(scorecard: Scorecard) -> Iterator[str]:
    origin = "frozen with the plan" if scorecard.score_card_frozen else "chosen after the run"
    yield Heading(f"Grades: {scorecard.score_card_name} ({origin})")
    yield f"Levels, best first: {', '.join(scorecard.levels)}. Access tier: {scorecard.access_tier or 'unknown'}."
    yield ""
    header = ("indicator", "grade", "value", "95% interval")
    rows = table(header, map(_row, scorecard.indicators), right={2})
    yield next(rows)
    for row, verdict in zip(rows, scorecard.indicators, strict=True):
        yield row
        reason = f"{verdict.name}: {verdict.reason}" if verdict.name else verdict.reason
        yield from _indented(reason)
    if gate := scorecard.gate:
        yield ""
        yield Heading(f"Required {gate.requirement}: {gate.result.replace('_', ' ')}. {gate.reason}")


def _row(verdict: Verdict) -> tuple[str, ...]:
    if not verdict.measured:
        return verdict.id, verdict.label, "", ""
    rate = verdict.is_rate
    digits = digits_for((verdict.value, verdict.low, verdict.high), verdict.rules, rate=rate)
    return (
        verdict.id,
        verdict.label,
        figure(verdict.value, rate=rate, digits=digits),
        interval(verdict.low, verdict.high, rate=rate, digits=digits),
    )


def _indented(text: str) -> list[str]:
    """Wrapped on a terminal; in a log, one line that can be searched."""
    if not sys.stdout.isatty():
        return [_INDENT + text]
    width = min(shutil.get_terminal_size().columns, 110)
    return wrap(inert(text), width, initial_indent=_INDENT, subsequent_indent=_INDENT)
