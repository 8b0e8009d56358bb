"""ranking.json: many systems on one figure, with ranks that hold together."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from touchstone.contracts.base import Model
from touchstone.contracts.comparison import Side
from touchstone.contracts.figure import Figure, PackFigure
from touchstone.contracts.tabular import Tabular, figure_rows


class RankingSettings(Model, frozen=True, kw_only=True):
    metric: str | None = None
    packs: tuple[str, ...] = ()  # none stands for all
    cost: str | None = None
    margin: float | None = None
    higher_is_better: tuple[str, ...] = ()
    lower_is_better: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]] = {}
    unpaired: bool = False
    figures: dict[str, str] = {}


class RankedSystem(PackFigure, frozen=True, kw_only=True):
    """A system's own figure, and its place among the others."""

    name: str
    run: int  # its place in `runs`
    best_rank: int
    worst_rank: int
    beats: tuple[str, ...]
    could_be_best: bool  # poor evidence makes this true, so nothing may be awarded for it
    within_margin: bool | None = None  # of the best. None without a margin, or if that is not settled
    blockers: tuple[str, ...] = ()  # its own findings that keep it from being ranked
    cost: PackFigure | None = None


class Lead(Figure, frozen=True, kw_only=True):
    """`system` less `other`. The limits allow for missing values and for the number of pairs."""

    system: str
    other: str
    paired: bool
    winner: str | None
    blockers: tuple[str, ...] = ()


class Ranking(Tabular, frozen=True, kw_only=True):
    ranking_format: Literal[1]
    edition: int
    touchstone_version: str
    runs: tuple[Side, ...]
    settings: RankingSettings
    metric: str
    higher_is_better: bool
    # The best first, taking missing values at their worst.
    systems: Annotated[tuple[RankedSystem, ...], Meta(min_length=2)]
    differences: Annotated[tuple[Lead, ...], Meta(min_length=1)]

    @property
    def sides(self) -> list[tuple[str, Side]]:
        return [(f"run {each.name}", each) for each in self.runs]

    def rows(self) -> list[dict[str, Any]]:
        shown = ("point", "low", "high", "items", "missing", "best_rank", "worst_rank", "within_margin")
        return figure_rows(self.systems, ("name", "metric"), (*shown, "reason"))
