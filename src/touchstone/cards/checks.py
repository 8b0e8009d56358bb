"""The mistakes that a card shows by itself."""

from collections.abc import Iterator
from itertools import pairwise

from touchstone.cards import expressions
from touchstone.cards.bars import bar_mistakes
from touchstone.cards.references import CardMistake, Use, rules_direction, uses_of
from touchstone.contracts.card import DISPARITIES, Indicator, Metric, Ref, Rule, ScoreCard
from touchstone.files.yaml_problems import At
from touchstone.text import closest, repeated, suggestion

# The keys that mean something only to some sources.
_SOURCES_OF = {
    "stratum": ("estimate", "paired_difference"),
    "keys": ("worst_stratum", "best_stratum", "largest_gap", *DISPARITIES),
    "reference": ("impact_ratio",),
    "exclude": DISPARITIES,
    "exclude_below": DISPARITIES,
    "statistic": ("cost",),
    "base_pack_id": ("paired_difference",),
    "k": ("pass_at_k", "pass_all_k"),
}
_DEFINED_AS = {
    "cost": "mean({name})",
    "calibration": "calibration({name})",
    "judge_corrected": "judge_corrected({name})",
    "pass_at_k": "pass_at_k({name}, {k})",
    "pass_all_k": "pass_all_k({name}, {k})",
}
_BLANK = Metric()
_ERROR = "score_card_error"
_SYNTAX = "Use numbers, names, + - * /, comparisons, and, or, not, if-else, min, max, avg, abs and round."


def card_mistakes(card: ScoreCard) -> Iterator[CardMistake]:
    ranks = {level: rank for rank, level in enumerate(dict.fromkeys(card.levels))}
    for position, level in repeated(card.levels):
        yield CardMistake(("levels", position), _ERROR, f"{level!r} is listed twice.", "Keep one.")
    for position, name in repeated(indicator.id for indicator in card.indicators):
        cause = f"Two indicators have the id {name!r}."
        yield CardMistake(("indicators", position, "id"), _ERROR, cause, "Give each its own.")
    for at, level in _levels_used(card):
        if level not in ranks:
            remedy = suggestion(level, ranks)
            if not closest(level, ranks):
                remedy += " Or list your own at the top of the card, best first, like `levels: [A, B, C]`."
            yield CardMistake(at, _ERROR, f"{level!r} is not among `levels`.", remedy)
    for position, indicator in enumerate(card.indicators):
        at = ("indicators", position)
        yield from _shape_mistakes(indicator, at)
        yield from _order_mistakes(indicator, ranks, at)
        for use in uses_of(indicator, position):
            yield from _reference_mistakes(use)
            yield from _rule_mistakes(use)


def _levels_used(card: ScoreCard) -> Iterator[tuple[At, str]]:
    yield from ((("tier_ceilings", tier), level) for tier, level in card.tier_ceilings.items())
    if card.summary_only_ceiling is not None:
        yield ("summary_only_ceiling",), card.summary_only_ceiling
    for position, indicator in enumerate(card.indicators):
        for number, rule in enumerate(indicator.assessment):
            yield ("indicators", position, "assessment", number, "level"), rule.level
        if indicator.otherwise is not None:
            yield ("indicators", position, "otherwise"), indicator.otherwise
        for tier, level in (indicator.tier_ceilings or {}).items():
            if level is not None:
                yield ("indicators", position, "tier_ceilings", tier), level


def _shape_mistakes(indicator: Indicator, at: At) -> Iterator[CardMistake]:
    metric = indicator.metric
    is_audit = metric.expression is None and metric.source == "audit"
    if metric.expression is not None:
        kind, allowed = "an expression", ("expression", "values")
        yield from _expression_mistakes(metric, (*at, "metric"))
    else:
        kind = "an audit question" if is_audit else "a metric without an `expression` or `source: audit`"
        allowed = ("source", "question") if is_audit else Ref.__struct_fields__  # type: ignore[assignment]
    for key in Metric.__struct_fields__:
        if key not in allowed and getattr(metric, key) != getattr(_BLANK, key):
            yield CardMistake((*at, "metric", key), _ERROR, f"`{key}` is no part of {kind}.", "Remove it.")
    if indicator.each_pack and (is_audit or all(ref.pack_id for ref in metric.values.values() or [metric])):
        cause = "With `each_pack`, some figure must be read from each pack in turn, and none is."
        yield CardMistake((*at, "each_pack"), _ERROR, cause, "Remove `each_pack`, or a `pack_id`.")
    if is_audit and not metric.question:
        yield CardMistake((*at, "metric"), _ERROR, "An audit indicator asks a question.", "Add `question:`.")
    if is_audit and (indicator.assessment or indicator.otherwise):
        cause = "An audit indicator gets its level from the assessor, not from rules."
        key = "assessment" if indicator.assessment else "otherwise"
        yield CardMistake((*at, key), _ERROR, cause, "Remove this.")
    if not is_audit and not indicator.assessment:
        remedy = "Add a bar, like `at_least: 80%` or `at_most: 5%`."
        yield CardMistake((*at, "assessment"), _ERROR, f"{indicator.id!r} has no rules.", remedy)


def _expression_mistakes(metric: Metric, at: At) -> Iterator[CardMistake]:
    try:
        used = expressions.variables(expressions.parse(metric.expression or ""))
    except expressions.ExpressionError as error:
        yield CardMistake((*at, "expression"), _ERROR, f"The expression {error}.", _SYNTAX)
        return
    declared = {expressions.variable_name(name): name for name in metric.values}
    for name in sorted(used - declared.keys()):
        cause = f"The expression uses {name!r}, which is not under `values`."
        remedy = suggestion(name, declared) if declared else f"Add `values: {{{name}: {{name: ...}}}}`."
        yield CardMistake((*at, "expression"), "expression_name_undeclared", cause, remedy)
    for name in metric.values:
        if expressions.variable_name(name) not in used or declared[expressions.variable_name(name)] != name:
            cause = f"The expression does not use {name!r}."
            yield CardMistake((*at, "values", name), "expression_value_unused", cause, "Use it or remove it.")
    if not used and not declared:
        yield CardMistake((*at, "expression"), _ERROR, "The expression reads no figure.", "Add `values:`.")


def _order_mistakes(indicator: Indicator, ranks: dict[str, int], at: At) -> Iterator[CardMistake]:
    """The first rule that holds gives the level, so the order decides the grade."""
    known = [(number, rule) for number, rule in enumerate(indicator.assessment) if rule.level in ranks]
    # Else missing values could leave the rule for a bad level open, and so earn a better one.
    if any(ranks[rule.level] >= ranks.get(indicator.otherwise or "", len(ranks)) for _, rule in known):
        cause = f"`otherwise` gives {indicator.otherwise!r}, which is no worse than a level that has a rule."
        yield CardMistake(
            (*at, "otherwise"), "rules_out_of_order", cause, "Name a worse level, or remove it."
        )
    for (_, earlier), (number, rule) in pairwise(known):
        if ranks[rule.level] < ranks[earlier.level]:
            cause = f"The rule for {rule.level!r} comes after the one for the worse level {earlier.level!r}."
            remedy = "List both `levels` and the rules best first."
            yield CardMistake((*at, "assessment", number), "rules_out_of_order", cause, remedy)
            return
    latest: dict[str, Rule] = {}
    for number, rule in known:
        earlier = latest.get(rule.condition, rule)
        latest[rule.condition] = rule
        if earlier.level != rule.level and (rule.threshold - earlier.threshold) * rule.direction > 0:
            yield CardMistake(
                (*at, "assessment", number, "threshold"),
                "rules_out_of_order",
                f"{rule.level!r} can never be given: it asks for more than {earlier.level!r} does.",
                "Give the best level the strictest threshold, and list `levels` and the rules best first.",
            )


def _reference_mistakes(use: Use) -> Iterator[CardMistake]:
    ref = use.ref
    if ref.source == "audit":
        cause = "An audit response is a level, not a number that an expression can use."
        yield use.mistake("source", _ERROR, cause, "Give it an indicator of its own.")
        return
    if ref.source == "equalised_odds" and ref.name is not None:
        cause = f"Equalised odds is always of the figures {' and '.join(use.names)}."
        yield use.mistake("name", _ERROR, cause, "Remove `name`.")
    if not all(use.names):
        yield use.mistake("name", "key_missing", "This does not name a metric.", "Add `name:`.")
    for key, sources in _SOURCES_OF.items():
        # Passing over one of these would grade another figure than the one that was meant.
        if getattr(ref, key) and ref.source not in sources:
            cause = f"`{key}` means nothing to the source {ref.source}."
            remedy = f"Remove it, or set `source:` to {' or '.join(sources)}."
            if key in ("stratum", "keys") and ref.source in _DEFINED_AS:
                text = _DEFINED_AS[ref.source].format(name=ref.name, k=ref.k)
                remedy = (
                    f"For its cells, define a figure, as in --figure 'mine={text}', and read that by `name`."
                )
            yield use.mistake(key, _ERROR, cause, remedy)
    if ref.source in _SOURCES_OF["k"] and ref.k is None:
        yield use.mistake("source", "key_missing", "This does not say how many tries count.", "Add `k:`.")
    if ref.source == "paired_difference" and ref.bundle == "prior":
        cause = "A paired difference is always this run minus the prior one."
        yield use.mistake("bundle", _ERROR, cause, "Remove `bundle: prior`.")
    unnamed = ref.pack_id is None and not use.indicator.each_pack
    if ref.base_pack_id is not None and (unnamed or ref.pack_id == ref.base_pack_id):
        cause = "A difference between two packs needs another pack as its candidate."
        yield use.mistake("base_pack_id", _ERROR, cause, "Name the candidate with `pack_id`.")


def _rule_mistakes(use: Use) -> Iterator[CardMistake]:
    ref = use.ref
    yield from bar_mistakes(use, None)
    if ref.source == "replicate_variance" or ref.statistic in ("total", "max"):
        for number, rule in enumerate(use.indicator.assessment):
            if rule.needs_interval:
                yield CardMistake(
                    (*use.at[:2], "assessment", number, "condition"),
                    "interval_condition_without_interval",
                    f"This rule needs an interval, and {ref.statistic or ref.source} has none.",
                    "Under `assessment`, write `{level: ..., condition: less_equal, threshold: ...}`.",
                )
    if ref.source == "worst_stratum" and use.variable is None and ref.higher_is_better is not None:
        wanted = 1 if ref.higher_is_better else -1
        if rules_direction(use.indicator) == -wanted:
            yield use.mistake(
                "higher_is_better",
                "direction_unknown",
                f"The rules reward a {'low' if wanted > 0 else 'high'} figure, so this grades the best cell.",
                f"Write `higher_is_better: {str(wanted < 0).lower()}`, or correct the conditions.",
            )
