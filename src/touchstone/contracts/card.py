"""The score card and the audit responses, as people write them."""

from typing import Annotated, Literal

from msgspec import Meta

from touchstone.contracts.base import OR_PERCENT, Cell, Id, Model, Name, Positive

RuleCondition = Literal[
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "equal_to",
    "greater_equal_ci_lower",
    "less_equal_ci_upper",
    "threshold_crossed_by_interval",
]
Source = Literal[
    "estimate",
    "worst_stratum",
    "best_stratum",
    "largest_gap",
    "impact_ratio",
    "equalised_odds",
    "calibration",
    "replicate_variance",
    "paired_difference",
    "cost",
    "judge_corrected",
    "pass_at_k",
    "pass_all_k",
    "audit",
]
Threshold = Annotated[float, OR_PERCENT]
# How a rule's number was written: under `condition`, under `at_least` or `at_most`, or anywhere as a percentage.
Form = Literal["condition", "plain", "percent"]
DISPARITIES = ("impact_ratio", "equalised_odds")
MOST_EXCLUDED = 0.2  # of the items: the largest share below which a disparity may leave a group out


class Rule(Model, frozen=True, kw_only=True):
    level: Name
    condition: RuleCondition
    threshold: float
    description: str | None = None

    @property
    def direction(self) -> int:
        """1 if the rule asks for a high figure, -1 for a low one, 0 for neither."""
        return self.condition.startswith("greater") - self.condition.startswith("less")

    @property
    def needs_interval(self) -> bool:
        return self.condition.endswith(("_ci_lower", "_ci_upper", "_interval"))


class Ref(Model, frozen=True, kw_only=True):
    name: Name | None = None
    source: Source = "estimate"
    bundle: Literal["this", "prior"] = "this"
    pack_id: str | None = None
    base_pack_id: str | None = None  # for a paired_difference from another pack of this run
    stratum: Cell = {}
    keys: tuple[Name, ...] = ()
    min_n: Positive = 30
    higher_is_better: bool | None = None
    optional: bool = False  # a blank means that the metric does not apply, and is not missing
    statistic: Literal["mean", "total", "p50", "p90", "p95", "p99", "max"] | None = None  # of a cost
    k: Positive | None = None  # tries, for pass_at_k and pass_all_k
    reference: Cell | Name | None = None  # the group that an impact ratio is taken against
    exclude: tuple[Name, ...] = ()  # the stratum values that a disparity leaves out
    exclude_below: Annotated[float, Meta(ge=0, le=MOST_EXCLUDED), OR_PERCENT] = 0.0  # and smaller groups

    @property
    def reads_cells(self) -> bool:
        return self.source in ("worst_stratum", "best_stratum", "largest_gap", *DISPARITIES)

    @property
    def needs_prior(self) -> bool:
        return self.bundle == "prior" or (self.source == "paired_difference" and self.base_pack_id is None)


class Metric(Ref, frozen=True, kw_only=True):
    """A reference to one figure, an expression over several, or a question for an auditor."""

    expression: str | None = None
    values: dict[str, Ref] = {}
    question: str | None = None


class WrittenRule(Model, frozen=True, kw_only=True):
    """A level with `at_least`, with `at_most`, or with a `condition` and its `threshold`."""

    level: Name
    at_least: Threshold | None = None
    at_most: Threshold | None = None
    condition: RuleCondition | None = None
    threshold: Threshold | None = None
    description: str | None = None


class _AnyIndicator(Model, frozen=True, kw_only=True):
    name: str | None = None
    clause: Name | None = None  # the law, standard or contract term that it serves, in the author's words
    each_pack: bool = False  # a verdict for every pack of the run
    otherwise: Name | None = None  # the level where no rule holds
    tier_ceilings: dict[str, str | None] | None = None


class WrittenIndicator(_AnyIndicator, frozen=True, kw_only=True):
    """A figure with `at_least`, `at_most` or `assessment`. A lone bar is for the best level."""

    id: Id | None = None
    metric: Name | Metric
    at_least: Threshold | dict[str, Threshold] | None = None
    at_most: Threshold | dict[str, Threshold] | None = None
    assessment: tuple[WrittenRule, ...] = ()


class Indicator(_AnyIndicator, frozen=True, kw_only=True):
    id: str
    metric: Metric
    assessment: tuple[Rule, ...] = ()
    forms: tuple[Form, ...] = ()  # of each rule


class _AnyCard(Model, frozen=True, kw_only=True):
    score_card_name: Name = "Score card"
    levels: Annotated[tuple[Name, ...], Meta(min_length=2)] = ("pass", "fail")
    tier_ceilings: dict[str, str] = {}
    summary_only_ceiling: str | None = None


class WrittenCard(_AnyCard, frozen=True, kw_only=True):
    indicators: Annotated[tuple[WrittenIndicator, ...], Meta(min_length=1)]


class ScoreCard(_AnyCard, frozen=True, kw_only=True):
    """What everything but the card's reader sees: no defaults left open, and every bar a rule."""

    indicators: tuple[Indicator, ...]


class Response(Model, frozen=True, kw_only=True):
    level: Name
    evidence: Name


class Audit(Model, frozen=True, kw_only=True):
    audit_name: Name
    assessor: Name
    assessed_utc: Name
    responses: Annotated[dict[str, Response], Meta(min_length=1)]
