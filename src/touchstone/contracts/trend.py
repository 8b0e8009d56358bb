"""trend.json: a series of runs, each held against the first."""

from typing import Any, Literal

from touchstone.contracts.base import Model
from touchstone.contracts.comparison import ComparisonSettings, Difference, Side
from touchstone.contracts.figure import PackFigure
from touchstone.contracts.scorecard import Gate
from touchstone.contracts.tabular import Tabular, figure_rows

Alteration = Literal["plan", "system", "pack", "items", "recipe"]


class TrendRun(Model, frozen=True, kw_only=True):
    side: Side
    started: str | None  # as its ledger says
    changed: tuple[Alteration, ...]  # since the run before it
    figures: tuple[PackFigure, ...]  # its own
    differences: tuple[Difference, ...]  # from the first run: overall, and for the latest in cells too


class Trend(Tabular, frozen=True, kw_only=True):
    trend_format: Literal[1]
    edition: int
    touchstone_version: str
    settings: ComparisonSettings
    runs: tuple[TrendRun, ...]
    gate: Gate | None = None  # of the latest against the first

    @property
    def sides(self) -> list[tuple[str, Side]]:
        return [(f"run {each.side.name}", each.side) for each in self.runs]

    @property
    def differences(self) -> list[Difference]:
        return [each for run in self.runs for each in run.differences]

    def rows(self) -> list[dict[str, Any]]:
        shown = (
            "base",
            "candidate",
            "point",
            "low",
            "high",
            "items",
            "missing",
            "paired",
            "finding",
            "reason",
        )
        return [
            {"run": run.side.name, "changed": " ".join(run.changed)} | row
            for run in self.runs
            for row in figure_rows(run.differences, ("metric",), shown)
        ]
