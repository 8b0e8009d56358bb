"""estimates.json: every figure computed from the rows."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import force_setattr

from touchstone.contracts.base import Cell, Model
from touchstone.contracts.figure import Figure, PackFigure
from touchstone.contracts.tabular import Tabular, figure_rows

# The k of pass@k and pass^k, as far as the replicates go. Their own number is always added.
TRIES = (*range(2, 11), 16, 20, 25, 32, 50, 64, 100)


class Settings(Model, frozen=True, kw_only=True):
    """With the run's files, these decide every figure."""

    by: tuple[str, ...] = ()
    also_by: tuple[tuple[str, ...], ...] = ()  # further sets of keys, which a score card reads
    calibrate: tuple[str, ...] = ()  # overrides what the packs declare
    optional: tuple[str, ...] = ()  # beyond what the packs declare
    figures: dict[str, str] = {}  # definitions by name, beyond those that the plan froze
    ranges: dict[str, tuple[float, float]] = {}  # of scores and costs whose packs declare none
    disparities: tuple[str, ...] = ()  # the metrics whose groups are compared, and how:
    reference: dict[str, str] = {}
    exclude: tuple[str, ...] = ()
    exclude_below: float = 0.0
    quantiles: tuple[str, ...] = ()  # the costs whose quantiles a card reads, which get intervals
    seed: int = 0
    resamples: int | None = None  # forces resampling


class Estimate(PackFigure, frozen=True, kw_only=True):
    kind: str
    stratum: Cell
    k: int | None  # rows that were true
    summary_only: bool = False

    @property
    def applies(self) -> bool:
        """False where the cell has items, none is missing, and an optional metric applies to none."""
        return "inapplicable" not in self.parameters

    @property
    def clusters(self) -> int:
        return int(self.parameters.get("clusters", self.items))

    @property
    def hypothetical(self) -> bool:
        """The cell stands for values that no row shows, which rows of unknown stratum may have had."""
        return not self.items and self.missing > 0 and set(self.stratum.values()) == {None}

    @property
    def may_hide_group(self) -> bool:
        """Its items, or those that are missing, may be all there was of a value that no row shows."""
        return self.hypothetical or "values_undeclared" in self.parameters

    @property
    def has_unknown_clusters(self) -> bool:
        """Its items are alike in a way that no declared cluster explains, and so may be like other cells'."""
        return "independent_items_violated" in self.flags

    @property
    def missing_anywhere(self) -> int:
        return int(self.parameters.get("missing_in_any_cell", 0))

    @property
    def placed(self) -> int:
        """Its items, and the missing values that are known to be its own."""
        return (
            self.items + self.missing - self.missing_anywhere - int(self.parameters.get("unstated_items", 0))
        )


class Extreme(PackFigure, frozen=True, kw_only=True):
    """The lowest or highest of the cells keyed by `keys`, or the largest gap between two of them."""

    kind: str
    which: Literal["lowest", "highest", "gap"]
    keys: tuple[str, ...]
    cells: int
    named: tuple[Cell, ...]  # one cell, or for a gap the higher and then the lower


class Group(Model, frozen=True, kw_only=True):
    """One line of a disparity's table. The reference, and a group that is left out, have no ratio."""

    stratum: Cell
    items: int
    k: int | None
    point: float | None
    ratio: Figure | None
    difference: Figure | None  # its figure less the reference's


class Disparity(PackFigure, frozen=True, kw_only=True):
    """How far the groups keyed by `keys` differ. Its interval already allows for what is missing."""

    which: Literal["impact_ratio", "equalised_odds"]
    keys: tuple[str, ...]
    against: Cell | None = None  # the reference group; None for the best
    named: tuple[Cell, ...]  # the two groups that give the point
    excluded: tuple[Cell, ...]
    unstated_items: int  # those that state no group
    groups: tuple[Group, ...] = ()


class Bin(Model, frozen=True, kw_only=True):
    low: float
    high: float
    n: int
    mean_confidence: float | None
    accuracy: float | None


class Calibration(PackFigure, frozen=True, kw_only=True):
    kind: str = "calibration"
    unscored: int
    ece: float | None
    noise_floor: float | None
    bins: tuple[Bin, ...]

    def __post_init__(self) -> None:
        if self.point is None:  # format 1 has `ece` alone
            force_setattr(self, "point", self.ece)


class VarianceComponents(Model, frozen=True, kw_only=True):
    """Of one item's mean over `trials` rows."""

    completion: float
    item: float
    total: float
    trials: float
    items: int
    estimator: str
    reference: str


class PassChances(Model, frozen=True, kw_only=True):
    k: int
    any_passes: PackFigure  # pass@k
    all_pass: PackFigure  # pass^k


class ReplicateVariance(Model, frozen=True, kw_only=True):
    metric: str
    pack_id: str | None
    method: str
    rates: dict[str, tuple[int, int]]  # replicate: (true, observed)
    mean: float | None
    sd: float | None
    spread: float | None
    missing: int = 0
    unstable_items: int
    always_failing_items: int
    repeated_items: int
    components: VarianceComponents | None = None
    pass_at_k: tuple[PassChances, ...] = ()


class Cost(PackFigure, frozen=True, kw_only=True):
    """`metric` is the cost's name, and `point` its mean for a row."""

    kind: str = "mean"
    total: float | None
    quantiles: dict[str, float]  # p50, p90, p95, p99 and max
    quantile_figures: dict[str, PackFigure] = {}  # all but max, with error rows as missing; from edition 2

    @property
    def error_rows(self) -> int:
        """Those that have a value of this cost."""
        return int(self.parameters.get("error_rows", 0))


class Judged(PackFigure, frozen=True, kw_only=True):
    """A judged rate or mean score, corrected with trusted labels."""

    judged_rate: float
    gold_items: int
    agreement: float
    kappa: float | None


class UncertaintySource(Model, frozen=True, kw_only=True):
    source: str
    magnitude: float | Literal["unquantified"]
    method: str
    reference: str


class Uncertainty(Model, frozen=True, kw_only=True):
    metric: str
    pack_id: str | None
    point: float | None
    components: tuple[UncertaintySource, ...]


class Assumption(Model, frozen=True, kw_only=True):
    name: str
    statement: str
    metric: str | None
    pack_id: str | None
    result: Literal["consistent", "violated", "not checked"]
    finding: str
    method: str
    parameters: dict[str, Any] = {}
    reference: str


class MetricFacts(Model, frozen=True, kw_only=True):
    metric: str
    pack_id: str | None
    kind: str
    definition: str = ""  # in words, for a figure that is not a default one
    range: tuple[float, float] | None = None
    unit: str | None = None
    higher_is_better: bool | None = None
    optional: bool = False
    outside_range: int = 0  # values outside the declared range; `range` is then None, and nothing is graded


class Estimates(Tabular, frozen=True, kw_only=True):
    estimates_format: Literal[1, 2]
    edition: int = 1
    touchstone_version: str
    items: int  # rows
    items_sha256: str | None
    gold_sha256: str | None = None
    record_sha256: str | None = None
    grouped_by: tuple[str, ...]
    packs: tuple[str, ...]
    # The packs of each. It is listed as a pack with one metric, both of its own name.
    composites: dict[str, tuple[str, ...]] = {}
    # What makes two figures independent: packs that share no item with another, and by pack ("" for none)
    # the keys whose values share no cluster.
    packs_apart: tuple[str, ...] = ()
    keys_apart: dict[str, tuple[str, ...]] = {}
    pooled: bool = False
    unfinished_packs: tuple[str, ...] = ()  # nothing is graded from these
    settings: Settings
    metrics: tuple[MetricFacts, ...] = ()
    estimates: tuple[Estimate, ...]
    extremes: tuple[Extreme, ...] = ()
    disparities: tuple[Disparity, ...] = ()
    calibration: tuple[Calibration, ...] = ()
    replicate_variance: tuple[ReplicateVariance, ...] = ()
    costs: tuple[Cost, ...] = ()
    judged: tuple[Judged, ...] = ()
    uncertainty: tuple[Uncertainty, ...] = ()
    assumptions: tuple[Assumption, ...] = ()

    def independent(self, one: Estimate, other: Estimate) -> bool:
        """Whether the two are known to share no item and no cluster."""
        if one.pack_id != other.pack_id:
            packs = {one.pack_id, other.pack_id}
            return packs.isdisjoint(self.composites) and not packs.isdisjoint(self.packs_apart)
        values = (
            {one.stratum.get(key), other.stratum.get(key)}
            for key in self.keys_apart.get(one.pack_id or "", ())
        )
        return any(len(each - {None}) == 2 for each in values) and not (
            one.has_unknown_clusters or other.has_unknown_clusters
        )

    def figures(self) -> Iterator[tuple[str, PackFigure]]:
        """Every figure, after a word for what it is of its metric."""
        yield from ((each.kind, each) for each in self.estimates)
        yield from ((each.which, each) for each in self.extremes)
        yield from ((each.which, each) for each in self.disparities)
        yield from (("judge_corrected", each) for each in self.judged)
        for tries in (each for repeats in self.replicate_variance for each in repeats.pass_at_k):
            yield from ((f"pass@{tries.k}", tries.any_passes), (f"pass^{tries.k}", tries.all_pass))
        yield from (("cost", each) for each in self.costs)
        yield from (each for cost in self.costs for each in cost.quantile_figures.items())
        yield from (("calibration_error", each) for each in self.calibration)

    def rows(self) -> list[dict[str, Any]]:
        shown = ("point", "low", "high", "items", "n", "missing", "unreliable", "summary_only", "reason")
        return figure_rows(self.estimates, ("pack_id", "metric"), shown)
