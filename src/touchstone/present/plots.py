"""Interval plots and the reliability diagram, as SVG that reads in black and white."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from touchstone.contracts.estimates import Bin
from touchstone.contracts.figure import Figure
from touchstone.present.model import Plot, Table, TableColumn, Text
from touchstone.present.wording import Worded
from touchstone.text import figure, inert

INK, SOFT, GRID = "#16324f", "#5b6673", "#dde2e8"
_MARGIN = 11  # percent of the width at each side, for the outer labels
_ROW = 26
_COLOURS = (INK, "#c2571a", "#00795c", "#9c4586", "#2a7fbf", "#8a6d00", "#b3261e", SOFT)
CURVES = len(_COLOURS)  # the most in one diagram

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

    def share(self, value: float) -> float:
        return min(max((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0), 1)

    def x(self, value: float) -> str:
        return f"{_MARGIN + self.share(value) * (100 - 2 * _MARGIN):.2f}%"

    def spelled(self) -> list[str]:
        digits = next(
            (n for n in range(4, 17) if len({f"{tick:.{n}g}" for tick in self.ticks}) == len(self.ticks)), 17
        )
        return [
            f"{tick * 100:.{digits}g}%" if self.rate else figure(tick, digits=digits) for tick in self.ticks
        ]

    def labels(self, y: float) -> str:
        spelled = self.spelled()
        crowded = sum(map(len, spelled)) > 20
        shown = [0, len(spelled) - 1] if crowded else range(len(spelled))
        return "".join(label(self.x(self.ticks[index]), y, spelled[index]) for index in shown)


def plotted(table: Table, reference: float | None = None) -> Table:
    """With the figure of each row drawn beside it, all on one scale."""
    figures = [value for row in table.rows for value in row if isinstance(value, Worded)]
    axis = Axis(figures, [] if reference is None else [reference])
    behind = "".join(_upright(axis.x(tick), 0, _ROW, GRID) for tick in axis.ticks)
    if reference is not None:
        behind += _upright(axis.x(reference), 0, _ROW, SOFT, dashed=True)
    rows = [
        [*row, Plot(behind + _interval(each.figure, axis, _ROW / 2), _ROW, f"{each.point}, {each.interval}")]
        for row, each in zip(table.rows, figures, strict=True)
    ]
    columns = [*table.columns, TableColumn("", "plot", Plot(axis.labels(11), 14, "Axis"))]
    return Table(columns, rows, table.title, table.notes, [[*row, Text("")] for row in table.folded])


def with_bars(table: Table, column: int, levels: Mapping[float, str]) -> Table:
    """With one column's figures drawn on one scale, against the levels' thresholds."""
    values = [row[column] for row in table.rows]
    axis = Axis([each for each in values if isinstance(each, Worded)], [*levels, 1])
    behind = "".join(_upright(axis.x(tick), 0, _ROW, GRID) for tick in axis.ticks)
    behind += "".join(_upright(axis.x(threshold), 0, _ROW, SOFT, dashed=True) for threshold in levels)
    plots = [
        Plot(behind + _interval(each.figure, axis, _ROW / 2), _ROW, f"{each.point}, {each.interval}")
        if isinstance(each, Worded)
        else Text("")
        for each in values
    ]
    names = "".join(label(axis.x(at), 10, level[:10], bold=True) for at, level in levels.items())
    height = 26 if levels else 14
    columns = [*table.columns, TableColumn("", "plot", Plot(names + axis.labels(height - 3), height, "Axis"))]
    rows = [[*row, plot] for row, plot in zip(table.rows, plots, strict=True)]
    return Table(columns, rows, table.title, table.notes)


def against_thresholds(value: Worded, levels: Mapping[float, str]) -> Plot:
    axis = Axis([value], levels)
    parts = [_upright(axis.x(tick), 22, 48, GRID) for tick in axis.ticks]
    for position, (threshold, level) in enumerate(sorted(levels.items())):
        # Neighbouring labels take turns at two heights, so that they do not overlap.
        top = 10 + 10 * ((position + 1) % 2)
        parts += [_upright(axis.x(threshold), top + 2, 48, SOFT, dashed=True)]
        parts += [label(axis.x(threshold), top, level if len(level) < 11 else level[:9] + "…", bold=True)]
    parts += [_interval(value.figure, axis, 35), axis.labels(60)]
    return Plot("".join(parts), 64, f"{value.point}, {value.interval}")


class _Square:
    """Two axes of shares from 0 to `top`, with their diagonal."""

    def __init__(self, titles: tuple[str, str], top: float = 1.0) -> None:
        self._top, self.parts = top, list[str]()
        x, y = self.x, self.y
        for tick in (top * quarter / 4 for quarter in range(5)):
            self.parts += [
                _upright(x(tick), y(0), y(top), GRID),
                line(x(0), y(tick), x(top), y(tick), GRID),
            ]
            self.parts += [
                label(x(tick), 252, f"{tick * 100:.3g}%"),
                label("10%", y(tick) + 4, f"{tick * 100:.3g}%"),
            ]
        self.parts += [line(x(0), y(0), x(top), y(top), SOFT, dashed=True), label("55%", 270, titles[0])]
        self.parts += [f'<g transform="translate(10 125) rotate(-90)">{label("0", 0, titles[1])}</g>']

    def x(self, share: float) -> str:
        return f"{17 + share / self._top * 76:.2f}%"

    def y(self, share: float) -> float:
        return round(236 - share / self._top * 222, 1)


def reliability_diagram(
    bins: Sequence[Bin],
    titles: tuple[str, str] = ("Stated confidence", "Share correct"),
    *,
    zoom: bool = False,
) -> Plot:
    """`zoom` ends the axes just past the largest share."""
    dots = [
        (b.mean_confidence, b.accuracy, b.n)
        for b in bins
        if b.mean_confidence is not None and b.accuracy is not None
    ]
    largest = max((max(x, y) for x, y, _ in dots), default=1) if zoom else 1
    tops = (factor / 10**power for power in range(4) for factor in (1, 0.8, 0.6, 0.4, 0.2))
    square, fullest = (
        _Square(titles, min(top for top in tops if top >= largest - 1e-9)),
        max((n for *_, n in dots), default=1),
    )
    drawn = (
        dot(square.x(x), square.y(y), 1.5 + (3 if zoom else 8) * math.sqrt(n / fullest)) for x, y, n in dots
    )
    description = f"Reliability diagram: the {titles[1].lower()} against the {titles[0].lower()}"
    return Plot("".join([*square.parts, *drawn]), 276, description)


class Curve(NamedTuple):
    name: str
    value: str
    points: Sequence[tuple[float, float]]


def roc_curves(curves: Sequence[Curve]) -> Plot:
    """Each curve has a colour, and a number on it for where there is no colour."""
    square = _Square(("False positive rate", "True positive rate"))
    marks = []
    for at, (curve, colour) in enumerate(zip(curves, _COLOURS, strict=False)):
        placed = [(square.x(x), square.y(y)) for x, y in curve.points]
        square.parts += [line(*one, *other, colour, width=1.6) for one, other in pairwise(placed)]
        x, y = _along(curve.points, 0.5 + 1.1 * (at + 0.5) / len(curves))
        row = 290 + 16 * at
        name = curve.name if len(curve.name) < 35 else curve.name[:33] + "…"
        marks += [numbered(square.x(x), square.y(y), at + 1, colour), numbered("19%", row, at + 1, colour)]
        marks += [
            label("23%", row + 4, name, anchor="start"),
            label("93%", row + 4, curve.value, anchor="end"),
        ]
    description = "ROC curves: " + "; ".join(f"{each.name}, {each.value}" for each in curves)
    return Plot("".join(square.parts + marks), 284 + 16 * len(curves), description)


def _along(points: Sequence[tuple[float, float]], reach: float) -> tuple[float, float]:
    """The point of a rising curve whose coordinates add up to `reach`."""
    (x0, y0), (x1, y1) = next(pair for pair in pairwise(points) if sum(pair[1]) >= reach)
    part = (reach - x0 - y0) / (x1 + y1 - x0 - y0)
    return x0 + part * (x1 - x0), y0 + part * (y1 - y0)


def numbered(x: str, y: float, number: int, colour: str) -> str:
    digits = f'<text x="{x}" y="{y + 3.2:g}" font-size="9" text-anchor="middle" fill="#fff">{number}</text>'
    return f'<circle cx="{x}" cy="{y:g}" r="6.5" fill="{colour}" stroke="#fff"/>{digits}'


def _interval(each: Figure, axis: Axis, y: float) -> str:
    parts = []
    if each.bounds:
        ends = axis.x(each.bounds.low), axis.x(each.bounds.high)
        parts += [line(ends[0], y, ends[1], y, INK, dashed=True)]
        parts += [_upright(end, y - 4, y + 4, INK) for end in ends]
    if each.low is not None or each.high is not None:
        # An end with no limit runs off the edge.
        left = "0%" if each.low is None else axis.x(each.low)
        parts.append(line(left, y, "100%" if each.high is None else axis.x(each.high), y, INK, width=3))
    if each.point is not None:
        parts.append(dot(axis.x(each.point), y, 4.5, hollow=each.low is None and each.high is None))
    return "".join(parts)


def line(
    x1: str, y1: float, x2: str, y2: float, colour: str, *, width: float = 1, dashed: bool = False
) -> str:
    style = (f' stroke-width="{width}"' if width != 1 else "") + (' stroke-dasharray="3 2"' if dashed else "")
    return f'<line x1="{x1}" y1="{y1:g}" x2="{x2}" y2="{y2:g}" stroke="{colour}"{style}/>'


def _upright(x: str, top: float, bottom: float, colour: str, *, dashed: bool = False) -> str:
    return line(x, top, x, bottom, colour, dashed=dashed)


def dot(x: str, y: float, radius: float, *, hollow: bool = False) -> str:
    fill, edge = ("#fff", INK) if hollow else (INK, "#fff")
    return f'<circle cx="{x}" cy="{y:g}" r="{radius:.1f}" fill="{fill}" stroke="{edge}"/>'


def label(x: str, y: float, text: str, *, bold: bool = False, anchor: str = "middle") -> str:
    style = f'fill="{INK}" font-weight="bold"' if bold else f'fill="{SOFT}"'
    return f'<text x="{x}" y="{y:g}" font-size="10.5" text-anchor="{anchor}" {style}>{escape(inert(text))}</text>'
