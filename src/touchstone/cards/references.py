"""The figures that a card reads, and what can be told of each without any rows."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from touchstone.cards import expressions
from touchstone.contracts.card import Indicator, Ref, ScoreCard
from touchstone.files.yaml_problems import At
from touchstone.text import listing, normal_form, suggestion

Parts = tuple[At, str, str, str]
Range = tuple[float, float]
UNIT_RANGE = (0.0, 1.0)
_LARGEST_RATIO = 10.0  # as a threshold: more is a percentage
_PROPORTIONS = (
    "calibration",
    "replicate_variance",
    "pass_at_k",
    "pass_all_k",
    "equalised_odds",
)


class CardMistake(Exception):
    """`at` is the place in the card."""

    def __init__(self, at: At, code: str, message: str, remedy: str) -> None:
        super().__init__(at, code, message, remedy)
        self.parts: Parts = (at, code, message, remedy)


class Use(NamedTuple):
    """One place where an indicator reads a figure."""

    at: At
    indicator: Indicator
    ref: Ref
    variable: str | None = None

    @property
    def name(self) -> str:
        return self.ref.name or ""

    @property
    def names(self) -> tuple[str, ...]:
        """The metrics that it reads."""
        return ("recall", "fpr") if self.ref.source == "equalised_odds" else (self.name,)

    @property
    def keys(self) -> tuple[str, ...]:
        """The stratum keys that the figure is grouped by."""
        return tuple(
            sorted(set(map(normal_form, self.ref.keys if self.ref.reads_cells else self.ref.stratum)))
        )

    @property
    def sides(self) -> "list[Use]":
        """Itself, and for a difference between two packs the same figure of the base."""
        base = replace(self.ref, pack_id=self.ref.base_pack_id, base_pack_id=None)
        return [self] if base.pack_id is None else [self, self._replace(ref=base)]

    def mistake(self, key: str, code: str, message: str, remedy: str) -> CardMistake:
        return CardMistake((*self.at, key), code, message, remedy)


def uses_of(indicator: Indicator, position: int) -> list[Use]:
    at, metric = ("indicators", position, "metric"), indicator.metric
    if metric.expression is not None:
        return [
            Use((*at, "values", name), indicator, ref, expressions.variable_name(name))
            for name, ref in metric.values.items()
        ]
    if metric.source == "audit":
        return []
    return [Use(at, indicator, Ref(**{field: getattr(metric, field) for field in Ref.__struct_fields__}))]


def for_packs(indicator: Indicator, packs: Collection[str | None]) -> list[Indicator]:
    """Itself, or with `each_pack` a copy that reads each pack in turn. A pack is not held against itself."""
    metric = indicator.metric
    bases = {ref.base_pack_id for ref in (metric, *metric.values.values()) if ref.pack_id is None}

    def reading(pack: str) -> Indicator:
        values = {name: replace(ref, pack_id=ref.pack_id or pack) for name, ref in metric.values.items()}
        return replace(
            indicator,
            id=f"{indicator.id}.{pack}",
            name=f"{indicator.name or indicator.id}: {pack}",
            metric=replace(metric, values=values) if values else replace(metric, pack_id=pack),
        )

    # Rows with no pack must not escape the card, so they leave it to ask which pack is meant.
    named = sorted({*filter(None, packs)} - bases) if indicator.each_pack and None not in packs else []
    return [*map(reading, named)] or [indicator]


def uses(card: ScoreCard, packs: Collection[str | None] = ()) -> Iterator[Use]:
    for position, indicator in enumerate(card.indicators):
        for each in for_packs(indicator, packs):
            yield from uses_of(each, position)


def pack_of(use: Use, packs: Collection[str | None]) -> str | None:
    wanted = use.ref.pack_id
    if wanted is None and len(packs) == 1:
        return next(iter(packs))
    if wanted in packs:
        return wanted
    named = sorted(filter(None, packs))
    if wanted is None:
        cause = "There are several packs, which are never pooled, and this does not say which to read."
        remedy = (
            "To grade them all, add `each_pack: true` to the indicator. To grade one, put `pack_id` inside the "
            f"metric, as in {{name: {use.ref.name or 'NAME'}, pack_id: {named[0]}}}. The packs are {listing(named)}."
        )
        raise use.mistake("name", "metric_not_found", cause, remedy)
    raise use.mistake(
        "pack_id", "metric_not_found", f"There is no pack {wanted!r}.", suggestion(wanted, named)
    )


def keys_of(use: Use, grouped_by: Collection[str]) -> tuple[str, ...]:
    """A worst stratum or a gap may leave out its keys where the analysis has only one."""
    if use.keys or not use.ref.reads_cells:
        return use.keys
    if len(grouped_by) == 1:
        return tuple(grouped_by)
    example = min(grouped_by, default="language")
    cause = f"This does not say which stratum keys the cells of its {use.ref.source} have."
    raise use.mistake("source", "metric_not_found", cause, f"Add them, as in `keys: [{example}]`.")


def rules_direction(indicator: Indicator) -> int:
    """1 if the best level asks for a high figure, -1 for a low one, 0 if its rules do not tell."""
    # A worse level's rule may point either way: `less_than` often catches what is left.
    best = (rule for rule in indicator.assessment if rule.level == indicator.assessment[0].level)
    return next((rule.direction for rule in best if rule.direction), 0)


def higher_is_better(use: Use, declared: bool | None) -> bool:
    """Which end the worst stratum is at. No default, since a wrong one would grade the best cell."""
    if use.ref.higher_is_better is not None:
        return use.ref.higher_is_better
    # Of a best stratum the rules tell nothing: it is as often the yardstick as what is measured.
    direction = _effect_on_grade(use) if use.ref.source == "worst_stratum" or use.variable is None else 0
    told = {each for each in (declared, direction > 0 if direction else None) if each is not None}
    if len(told) == 1:
        return told.pop()
    cause = "The pack and the rules disagree on" if told else "Nothing says"
    raise use.mistake(
        "source",
        "direction_unknown",
        f"{cause} whether a higher {use.name!r} is better, so its worst stratum is not known.",
        "Add `higher_is_better: true` or `higher_is_better: false`.",
    )


def refuse_best_as_worst(use: Use, declared: bool | None) -> None:
    """Inside an expression, a wrong `higher_is_better` would let the best cell pass for the worst."""
    stated = use.ref.higher_is_better
    if use.ref.source != "worst_stratum" or stated is None or use.variable is None:
        return
    if direction := _effect_on_grade(use):
        wrong = stated != (direction > 0)
    else:  # the rules do not tell, so the pack does, unless the expression reads both ends
        others = use.indicator.metric.values.values()
        wrong = declared not in (None, stated) and not any(
            (each.name, each.source) == (use.name, use.ref.source) and each.higher_is_better is not stated
            for each in others
        )
    if wrong:
        raise use.mistake(
            "higher_is_better",
            "direction_unknown",
            f"This reads the {'lowest' if stated else 'highest'} cell of {use.name!r}, which here is the best one.",
            f"Write `higher_is_better: {str(not stated).lower()}`. If you mean the best cell, write "
            "`source: best_stratum` too.",
        )


def _effect_on_grade(use: Use) -> int:
    """1 if a higher figure helps the grade, -1 if it harms it, 0 if that cannot be told."""
    if use.variable is None:
        return rules_direction(use.indicator)
    effects = expressions.effects(expressions.parse(use.indicator.metric.expression or ""), use.variable)
    return rules_direction(use.indicator) * sum(effects)


def range_of(ref: Ref, metric_range: Range | None) -> Range | None:
    """What the figure can be, given what the metric can be."""
    if ref.source == "impact_ratio":
        return UNIT_RANGE if ref.reference is None else (0.0, _LARGEST_RATIO)
    if ref.source in _PROPORTIONS:
        return UNIT_RANGE
    if metric_range is None or ref.statistic == "total":
        return None
    width = metric_range[1] - metric_range[0]
    return {"largest_gap": (0, width), "paired_difference": (-width, width)}.get(ref.source, metric_range)
