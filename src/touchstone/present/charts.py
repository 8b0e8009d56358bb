"""Figures with their intervals on two axes: over a series of runs, and against a cost."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from touchstone.present import plots
from touchstone.present.model import Plot
from touchstone.present.plots import GRID, INK, SOFT, Axis
from touchstone.present.wording import Worded

_TOP, _BOTTOM, _HEIGHT = 26, 216, 256
_LEFT, _RIGHT = "11%", "89%"  # as Axis.x spans
_MOST_LABELS = 5
_LONGEST_LABEL = 14


class Step(NamedTuple):
    name: str
    figure: Worded | None
    marked: bool


class Mark(NamedTuple):
    number: int
    across: Worded
    up: Worded


class _Frame:
    def __init__(self, figures: Sequence[Worded], title: str) -> None:
        self._axis = axis = Axis(figures, ())
        self.parts = [plots.label("50%", 11, title[:60], bold=True)]
        for tick, spelled in zip(axis.ticks, axis.spelled(), strict=True):
            y = self.y(tick)
            self.parts += [plots.line(_LEFT, y, _RIGHT, y, GRID), plots.label("5%", y + 4, spelled)]

    def y(self, value: float) -> float:
        return round(_BOTTOM - self._axis.share(value) * (_BOTTOM - _TOP), 1)

    def interval(self, x: str, worded: Worded) -> None:
        each = worded.figure
        if each.bounds:
            self.parts.append(
                plots.line(x, self.y(each.bounds.low), x, self.y(each.bounds.high), INK, dashed=True)
            )
        if each.low is not None or each.high is not None:
            # An end with no limit runs off the edge.
            low = _BOTTOM + 8 if each.low is None else self.y(each.low)
            self.parts.append(
                plots.line(x, low, x, _TOP - 8 if each.high is None else self.y(each.high), INK, width=2)
            )


def timeline(steps: Sequence[Step], title: str) -> Plot:
    def x(place: float) -> str:
        return f"{11 + 78 * (place + 0.5) / len(steps):.2f}%"

    frame = _Frame([step.figure for step in steps if step.figure], title)
    points = {
        at: frame.y(step.figure.figure.point)
        for at, step in enumerate(steps)
        if step.figure and step.figure.figure.point is not None
    }
    if 0 in points:
        frame.parts.append(plots.line(_LEFT, points[0], _RIGHT, points[0], SOFT, dashed=True))
    # No line crosses a change, since the runs on its two sides may not measure the same thing.
    joined = ((one, other) for one, other in pairwise(points) if other == one + 1 and not steps[other].marked)
    frame.parts += [plots.line(x(one), points[one], x(other), points[other], SOFT) for one, other in joined]
    every = -(-len(steps) // _MOST_LABELS)
    for at, step in enumerate(steps):
        if step.marked:
            frame.parts.append(plots.line(x(at - 0.5), _TOP - 6, x(at - 0.5), _BOTTOM + 6, SOFT, dashed=True))
        if step.figure and at in points:
            frame.interval(x(at), step.figure)
            frame.parts.append(plots.dot(x(at), points[at], 4))
        if (len(steps) - 1 - at) % every == 0:
            name = step.name if len(step.name) <= _LONGEST_LABEL else f"…{step.name[1 - _LONGEST_LABEL :]}"
            frame.parts.append(plots.label(x(at), _BOTTOM + 22, name))
    return Plot("".join(frame.parts), _HEIGHT - 12, f"{title}, run by run")


def scatter(marks: Sequence[Mark], across: str, up: str) -> Plot:
    frame, axis = _Frame([each.up for each in marks], up), Axis([each.across for each in marks], ())
    frame.parts += [plots.line(axis.x(tick), _TOP, axis.x(tick), _BOTTOM, GRID) for tick in axis.ticks]
    frame.parts += [axis.labels(_BOTTOM + 16), plots.label("50%", _BOTTOM + 34, across[:60], bold=True)]
    dots = []
    for mark in marks:
        cost, x, y = (
            mark.across.figure,
            axis.x(mark.across.figure.point or 0),
            frame.y(mark.up.figure.point or 0),
        )
        frame.interval(x, mark.up)
        if cost.low is not None and cost.high is not None:
            frame.parts.append(plots.line(axis.x(cost.low), y, axis.x(cost.high), y, INK, width=2))
        dots.append(plots.numbered(x, y, mark.number, INK))
    return Plot("".join([*frame.parts, *reversed(dots)]), _HEIGHT, f"{up} against {across}")
