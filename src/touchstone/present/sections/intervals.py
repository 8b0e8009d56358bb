"""A table of figures, each with its interval drawn on a shared scale."""

from collections.abc import Sequence
from typing import NamedTuple

from touchstone.contracts.figure import PackFigure
from touchstone.present.model import Column, Table, Text, Value
from touchstone.present.plots import Scale, Span, axis, strip
from touchstone.text import figure, interval

KEY = (
    "A dot is the estimate and its bar the 95% interval. A hollow dot has no interval. "
    "A dotted line reaches as far as the interval could go if the missing values were known."
)


class Line(NamedTuple):
    label: Text
    span: Span
    items: int
    missing: int


def line_of(label: str, each: PackFigure) -> Line:
    return Line(
        Text(label, each.reason or ""),
        Span(each.point, each.low, each.high, each.bounds),
        each.items,
        each.missing,
    )


def interval_table(
    heading: str,
    lines: Sequence[Line],
    *,
    rate: bool,
    title: str = "",
    note: str = "",
    reference: float | None = None,
    folded: Sequence[Line] = (),
) -> Table:
    values = [value for line in lines for value in line.span.values()]
    scale = Scale(values if reference is None else [*values, reference], rate=rate)

    def row(line: Line, plot: Value) -> list[Value]:
        items = noting_missing(f"{line.items:,}", line.missing)
        return [line.label, spelled(line.span, rate=rate), plot, items]

    return Table(
        [
            Column(heading),
            Column("Estimate", "number"),
            Column("", "plot", axis(scale)),
            Column("Items", "number"),
        ],
        [row(line, strip(line.span, scale, reference)) for line in lines],
        title,
        note,
        [row(line, Text("")) for line in folded],
    )


def noting_missing(text: str, missing: int) -> Text:
    return Text(text, f"{missing:,} missing" if missing else "")


def spelled(span: Span, *, rate: bool) -> Text:
    note = interval(span.low, span.high, rate=rate)
    if span.bounds:
        note += f"\n{interval(span.bounds.low, span.bounds.high, rate=rate)} with missing"
    return Text(figure(span.point, rate=rate), note)
