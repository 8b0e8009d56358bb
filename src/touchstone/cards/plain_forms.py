"""A card as it was written, to one with every default filled in and every bar a rule."""

import re
from collections.abc import Callable, Iterator

from touchstone.cards.references import CardMistake
from touchstone.contracts.card import (
    Form,
    Indicator,
    Metric,
    Rule,
    RuleCondition,
    ScoreCard,
    WrittenCard,
    WrittenIndicator,
    WrittenRule,
)
from touchstone.files.yaml_problems import At

_CONDITIONS: dict[str, RuleCondition] = {
    "at_least": "greater_equal_ci_lower",
    "at_most": "less_equal_ci_upper",
}
_ERROR = "score_card_error"
_LONGEST_ID = 32


class Expansion:
    """`places` leads from a place in `card` to where it was written."""

    def __init__(self, written: WrittenCard, text_at: Callable[[At], str]) -> None:
        self.mistakes: list[CardMistake] = []
        self.places: dict[At, At] = {}
        self._levels, self._text_at = written.levels, text_at
        self._ids = {each.id for each in written.indicators}
        self.card = ScoreCard(
            score_card_name=written.score_card_name,
            levels=written.levels,
            tier_ceilings=written.tier_ceilings,
            summary_only_ceiling=written.summary_only_ceiling,
            indicators=tuple(self._indicator(each, at) for at, each in enumerate(written.indicators)),
        )

    def _indicator(self, written: WrittenIndicator, position: int) -> Indicator:
        at = ("indicators", position)
        metric = Metric(name=written.metric) if isinstance(written.metric, str) else written.metric
        rules, forms = [], []
        for number, (rule, form, place, bar) in enumerate(self._rules(written, at)):
            rules.append(rule)
            forms.append("percent" if self._text_at(bar).rstrip().endswith("%") else form)
            here = (*at, "assessment", number)
            self.places |= {here: place, (*here, "threshold"): bar}
            if form == "plain":
                self.places[(*here, "condition")] = bar
            if not written.assessment:
                self.places |= {(*here, "level"): bar, (*at, "assessment"): bar[:3]}
        otherwise = written.otherwise
        if otherwise is None and rules and not written.assessment and rules[-1].level != self._levels[-1]:
            otherwise = self._levels[-1]
        return Indicator(
            id=written.id or self._new_id(metric, position),
            name=written.name,
            clause=written.clause,
            each_pack=written.each_pack,
            metric=metric,
            assessment=tuple(rules),
            forms=tuple(forms),
            otherwise=otherwise,
            tier_ceilings=written.tier_ceilings,
        )

    def _rules(self, written: WrittenIndicator, at: At) -> Iterator[tuple[Rule, Form, At, At]]:
        """Each with its own place, and that of its number."""
        key = self._one_of(written, ("assessment", *_CONDITIONS), at)
        if key in _CONDITIONS:
            bars = getattr(written, key)
            for level, bar in bars.items() if isinstance(bars, dict) else [(self._levels[0], bars)]:
                place = (*at, key, level) if isinstance(bars, dict) else (*at, key)
                yield Rule(level=level, condition=_CONDITIONS[key], threshold=bar), "plain", place, place
        for number, rule in enumerate(written.assessment):
            yield from self._rule(rule, (*at, "assessment", number))

    def _rule(self, written: WrittenRule, at: At) -> Iterator[tuple[Rule, Form, At, At]]:
        key = self._one_of(written, ("threshold", *_CONDITIONS), at)
        condition = _CONDITIONS.get(key or "", written.condition)
        if key is None or condition is None:
            lacking = "condition" if key else "threshold" if written.condition else "at_least"
            remedy = "Write it like `{level: A, at_least: 80%}`, or give both `condition` and `threshold`."
            self.mistakes.append(CardMistake((*at, lacking), "key_missing", "This rule has no bar.", remedy))
            return
        if key in _CONDITIONS and written.condition:
            cause = f"`{key}` is a condition already."
            self.mistakes.append(CardMistake((*at, "condition"), _ERROR, cause, "Remove `condition`."))
        rule = Rule(
            level=written.level,
            condition=condition,
            threshold=getattr(written, key),
            description=written.description,
        )
        yield rule, "plain" if key in _CONDITIONS else "condition", at, (*at, key)

    def _one_of(self, written: object, keys: tuple[str, ...], at: At) -> str | None:
        given = [key for key in keys if getattr(written, key) not in (None, ())]
        if len(given) > 1:
            cause = f"`{given[0]}` and `{given[1]}` cannot stand together."
            remedy = "Keep one. To hold a figure between two bars, give each bar an indicator of its own."
            self.mistakes.append(CardMistake((*at, given[1]), _ERROR, cause, remedy))
        return given[0] if given else None

    def _new_id(self, metric: Metric, position: int) -> str:
        """Such as `correct`, or `impact_ratio_selected_sex`."""
        source = metric.source if metric.source != "estimate" else None
        words = " ".join(filter(None, (source, metric.name, *metric.keys, *metric.stratum.values())))
        stem = "_".join(re.findall("[a-z0-9]+", words.lower())) or "indicator"
        new, number = stem[:_LONGEST_ID], position
        while new in self._ids:
            number += 1
            new = f"{stem[: _LONGEST_ID - len(str(number)) - 1]}_{number}"
        self._ids.add(new)
        return new
