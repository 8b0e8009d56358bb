"""Interval plots and the reliability diagram, as SVG that reads in black and white."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from touchstone.contracts.estimates import Bin
from touchstone.contracts.figure import Figure
from touchstone.present.model import Column, Plot, Table, Text
from touchstone.present.wording import Worded
from touchstone.text import figure, inert

_INK, _SOFT, _GRID = "#16324f", "#5b6673", "#dde2e8"
_MARGIN = 11  # percent of the width at each side, for the outer labels
_ROW = 26

KEY = (
    "A dot is the estimate and its bar the 95% interval. A hollow dot has no interval. "
    "A dotted line reaches as far as the interval could go if the missing values were known."
)


class Axis:
    """A horizontal axis that holds the figures and the marks, and ends on round numbers."""

    def __init__(self, figures: Sequence[Worded], marks: Iterable[float]) -> None:
        self.rate = figures[0].figure.is_rate
        values: list[float | None] = list(marks)
        for each in (worded.figure for worded in figures):
            values += [each.point, each.low, each.high, each.printed.low, each.printed.high]
        finite = [value for value in values if value is not None and abs(value) < 1e300] or [0.0, 1.0]
        low, high = min(finite), max(finite)
        if high - low <= max(abs(high) * 1e-9, 1e-300):
            low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
        power = 10.0 ** math.floor(math.log10((high - low) / 4))
        for self.step in (power * factor for factor in (1, 2, 2.5, 5, 10, 20)):
            first, last = math.floor(low / self.step + 1e-9), math.ceil(high / self.step - 1e-9)
            if last - first <= 4:
                break
        self.ticks = [index * self.step for index in range(first, last + 1)]

    def x(self, value: float) -> str:
        share = min(max((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0), 1)
        return f"{_MARGIN + share * (100 - 2 * _MARGIN):.2f}%"

    def labels(self, y: float) -> str:
        digits = next(
            (n for n in range(4, 17) if len({f"{tick:.{n}g}" for tick in self.ticks}) == len(self.ticks)), 17
        )
        spelled = [
            f"{tick * 100:.{digits}g}%" if self.rate else figure(tick, digits=digits) for tick in self.ticks
        ]
        crowded = sum(map(len, spelled)) > 20
        shown = [0, len(spelled) - 1] if crowded else range(len(spelled))
        return "".join(_text(self.x(self.ticks[index]), y, spelled[index]) for index in shown)


def plotted(table: Table, reference: float | None = None) -> Table:
    """With the figure of each row drawn beside it, all on one scale."""
    figures = [value for row in table.rows for value in row if isinstance(value, Worded)]
    axis = Axis(figures, [] if reference is None else [reference])
    behind = "".join(_upright(axis.x(tick), 0, _ROW, _GRID) for tick in axis.ticks)
    if reference is not None:
        behind += _upright(axis.x(reference), 0, _ROW, _SOFT, dashed=True)
    rows = [
        [*row, Plot(behind + _interval(each.figure, axis, _ROW / 2), _ROW, f"{each.point}, {each.interval}")]
        for row, each in zip(table.rows, figures, strict=True)
    ]
    columns = [*table.columns, Column("", "plot", Plot(axis.labels(11), 14, "Axis"))]
    return Table(columns, rows, table.title, table.notes, [[*row, Text("")] for row in table.folded])


def with_bars(table: Table, column: int, levels: Mapping[float, str]) -> Table:
    """With one column's figures drawn on one scale, against the levels' thresholds."""
    values = [row[column] for row in table.rows]
    axis = Axis([each for each in values if isinstance(each, Worded)], [*levels, 1])
    behind = "".join(_upright(axis.x(tick), 0, _ROW, _GRID) for tick in axis.ticks)
    behind += "".join(_upright(axis.x(threshold), 0, _ROW, _SOFT, dashed=True) for threshold in levels)
    plots = [
        Plot(behind + _interval(each.figure, axis, _ROW / 2), _ROW, f"{each.point}, {each.interval}")
        if isinstance(each, Worded)
        else Text("")
        for each in values
    ]
    names = "".join(_text(axis.x(at), 10, level[:10], bold=True) for at, level in levels.items())
    height = 26 if levels else 14
    columns = [*table.columns, Column("", "plot", Plot(names + axis.labels(height - 3), height, "Axis"))]
    rows = [[*row, plot] for row, plot in zip(table.rows, plots, strict=True)]
    return Table(columns, rows, table.title, table.notes)


def against_thresholds(value: Worded, levels: Mapping[float, str]) -> Plot:
    axis = Axis([value], levels)
    parts = [_upright(axis.x(tick), 22, 48, _GRID) for tick in axis.ticks]
    for position, (threshold, level) in enumerate(sorted(levels.items())):
        # Neighbouring labels take turns at two heights, so that they do not overlap.
        top = 10 + 10 * ((position + 1) % 2)
        parts += [_upright(axis.x(threshold), top + 2, 48, _SOFT, dashed=True)]
        parts += [_text(axis.x(threshold), top, level if len(level) < 11 else level[:9] + "…", bold=True)]
    parts += [_interval(value.figure, axis, 35), axis.labels(60)]
    return Plot("".join(parts), 64, f"{value.point}, {value.interval}")


def reliability_diagram(bins: Sequence[Bin]) -> Plot:
    def x(share: float) -> str:
        return f"{17 + share * 76:.2f}%"

    def y(share: float) -> float:
        return round(236 - share * 222, 1)

    parts = []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        parts += [_upright(x(tick), y(0), y(1), _GRID), _line(x(0), y(tick), x(1), y(tick), _GRID)]
        parts += [_text(x(tick), 252, f"{tick:.0%}"), _text("10%", y(tick) + 4, f"{tick:.0%}")]
    parts += [_line(x(0), y(0), x(1), y(1), _SOFT, dashed=True), _text("55%", 270, "Stated confidence")]
    parts += [f'<g transform="translate(10 125) rotate(-90)">{_text("0", 0, "Share correct")}</g>']
    fullest = max((each.n for each in bins), default=1)
    for each in bins:
        if each.mean_confidence is not None and each.accuracy is not None:
            parts.append(
                _dot(x(each.mean_confidence), y(each.accuracy), 1.5 + 8 * math.sqrt(each.n / fullest))
            )
    return Plot("".join(parts), 276, "Reliability diagram: the share correct against the stated confidence")


def _interval(each: Figure, axis: Axis, y: float) -> str:
    parts = []
    if each.bounds:
        ends = axis.x(each.bounds.low), axis.x(each.bounds.high)
        parts += [_line(ends[0], y, ends[1], y, _INK, dashed=True)]
        parts += [_upright(end, y - 4, y + 4, _INK) for end in ends]
    if each.low is not None or each.high is not None:
        # An end with no limit runs off the edge.
        left = "0%" if each.low is None else axis.x(each.low)
        parts.append(_line(left, y, "100%" if each.high is None else axis.x(each.high), y, _INK, width=3))
    if each.point is not None:
        parts.append(_dot(axis.x(each.point), y, 4.5, hollow=each.low is None and each.high is None))
    return "".join(parts)


def _line(
    x1: str, y1: float, x2: str, y2: float, colour: str, *, width: float = 1, dashed: bool = False
) -> str:
    style = (f' stroke-width="{width}"' if width != 1 else "") + (' stroke-dasharray="3 2"' if dashed else "")
    return f'<line x1="{x1}" y1="{y1:g}" x2="{x2}" y2="{y2:g}" stroke="{colour}"{style}/>'


def _upright(x: str, top: float, bottom: float, colour: str, *, dashed: bool = False) -> str:
    return _line(x, top, x, bottom, colour, dashed=dashed)


def _dot(x: str, y: float, radius: float, *, hollow: bool = False) -> str:
    fill, edge = ("#fff", _INK) if hollow else (_INK, "#fff")
    return f'<circle cx="{x}" cy="{y:g}" r="{radius:.1f}" fill="{fill}" stroke="{edge}"/>'


def _text(x: str, y: float, text: str, *, bold: bool = False) -> str:
    style = f'fill="{_INK}" font-weight="bold"' if bold else f'fill="{_SOFT}"'
    return (
        f'<text x="{x}" y="{y:g}" font-size="10.5" text-anchor="middle" {style}>{escape(inert(text))}</text>'
    )
