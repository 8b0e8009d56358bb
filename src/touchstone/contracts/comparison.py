"""comparison.json: a candidate against a base. Differences are candidate minus base."""

from typing import Any, Literal

from touchstone.contracts.base import Cell, Model
from touchstone.contracts.figure import Figure
from touchstone.contracts.scorecard import DifferenceMethod, Gate
from touchstone.contracts.tabular import Tabular, figure_rows

# "higher" and "lower" are for a metric of which neither direction is known to be better.
Change = Literal["better", "worse", "higher", "lower", "unsettled"]


class Side(Model, frozen=True, kw_only=True):
    name: str
    pack_id: str | None
    items: int
    items_sha256: str | None
    plan_sha256: str | None = None
    bundle_sha256: str | None = None
    verified: str | None = None  # the level that `verify` reached; None for an unsealed run


class ComparisonSettings(Model, frozen=True, kw_only=True):
    by: tuple[str, ...] = ()
    base_pack: str | None = None
    candidate_pack: str | None = None
    metrics: tuple[str, ...] = ()
    margin: float | None = None
    require: Literal["no-worse", "better"] | None = None
    higher_is_better: tuple[str, ...] = ()
    lower_is_better: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # beyond what the packs declare
    ranges: dict[str, tuple[float, float]] = {}  # of scores and costs whose packs declare none
    unpaired: bool = False  # the sides drew their items separately, so a gate needs no pairs
    figures: dict[str, str] = {}  # definitions by name, beyond those that the plans froze


class Adjusted(Model, frozen=True, kw_only=True):
    """Limits that allow for the number of cells, and for missing values. None is no limit."""

    cells: int
    low: float | None
    high: float | None
    # The other limit of each extreme: with missing values raising the difference, and lowering it.
    low_at_ceiling: float | None
    high_at_floor: float | None


class Difference(Figure, frozen=True, kw_only=True):
    kind: str
    stratum: Cell
    paired: bool
    base: float | None
    candidate: float | None
    higher_is_better: bool | None = None
    adjusted: Adjusted  # what findings and gates rest on
    finding: Change
    within_margin: bool | None = None  # None without a margin, or if that is not settled

    def method_record(self) -> DifferenceMethod:
        return DifferenceMethod(
            comparison="paired" if self.paired else "unpaired",
            reason=self.reason
            or ("The runs share their items." if self.paired else "The runs' items differ."),
            estimator=self.method,
            parameters=self.parameters,
            reference=str(self.parameters.get("reference", "")),
        )


class ItemList(Model, frozen=True, kw_only=True):
    count: int = 0
    ids: tuple[str, ...] = ()


class Flips(Model, frozen=True, kw_only=True):
    metric: str
    rose: ItemList
    fell: ItemList


class Comparison(Tabular, frozen=True, kw_only=True):
    comparison_format: Literal[1, 2]
    edition: int = 1
    touchstone_version: str
    base: Side
    candidate: Side
    settings: ComparisonSettings
    differences: tuple[Difference, ...]
    flips: tuple[Flips, ...] = ()
    only_in_base: ItemList = ItemList()
    only_in_candidate: ItemList = ItemList()
    gate: Gate | None = None

    @property
    def sides(self) -> list[tuple[str, Side]]:
        """The runs that it is drawn from, each after what it is called."""
        return [("base", self.base), ("candidate", self.candidate)]

    def rows(self) -> list[dict[str, Any]]:
        shown = ("base", "candidate", "point", "low", "high", "items", "missing", "paired", "finding")
        return figure_rows(self.differences, ("metric",), (*shown, "reason"))
