"""The sentence that goes with a verdict."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from touchstone.cards.ceilings import Ceiling
from touchstone.contracts.card import Rule
from touchstone.figures.decision import UNKNOWN, Span, order
from touchstone.grade.evidence import Evidence
from touchstone.text import count, figure

_BARS = {
    "greater_equal": "the {} needed",
    "greater_than": "the bar of more than {}",
    "less_equal": "the {} limit",
    "less_than": "the limit of under {}",
    "equal_to": "the target of exactly {}",
    "greater_equal_ci_lower": "the {} needed",
    "less_equal_ci_upper": "the {} limit",
    "threshold_crossed_by_interval": "the target of {}",
}


def catch_all(level: str) -> Rule:
    """An `otherwise`, as a rule that any figure meets."""
    return Rule(level=level, condition="greater_equal", threshold=-math.inf)


def sentences(clauses: Sequence[str]) -> str:
    """The first may start with a metric's name, which keeps its spelling."""
    first, *rest = clauses
    first = f"T{first[1:]}" if first.startswith("the ") else first
    return " ".join(f"{each}." for each in (first, *(each[0].upper() + each[1:] for each in rest)))


def explain(
    evidence: Evidence, *, failed: Rule | None, open_rule: Rule | None, held: Rule | None, worst: str
) -> list[str]:
    """`failed` is the last rule that failed before the others were reached."""
    short_of = open_rule or failed
    met = None if held is None or _says_nothing(held, short_of, worst, evidence) else held
    rules = [rule for rule in (met, short_of) if rule]
    by_interval = any(rule.needs_interval for rule in rules) or (evidence.noisy and open_rule is not None)
    span = (evidence.shown or evidence.interval) if by_interval else evidence.point
    as_shown = replace(evidence, interval=evidence.shown or evidence.interval, assured=None)
    # The deciding limits are mentioned only where they change the verdict.
    differs = any(as_shown.decide(rule) is not replace(evidence, assured=None).decide(rule) for rule in rules)
    digits = digits_for(
        (evidence.value, *span.ends, *evidence.interval.ends * differs), rules, rate=evidence.is_rate
    )
    spell = partial(figure, rate=evidence.is_rate, digits=digits)

    def bar(rule: Rule) -> str:
        level = "a pass" if rule.level.lower() == "pass" else rule.level
        return f"{_BARS[rule.condition].format(spell(rule.threshold).replace('.0%', '%'))} for {level}"

    findings = [f"that meets {bar(met)}"] if met else []
    if open_rule and math.isinf(open_rule.threshold):
        findings.append(f"{open_rule.level} is the best level left")
    elif open_rule:
        findings.append(f"it is not settled whether {'it' if met else 'that'} meets {bar(open_rule)}")
    elif failed:
        findings.append(
            f"{'it' if met else 'that'} misses {bar(failed)}" + ", and so earns no level" * (not held)
        )
    value = "unknown" if evidence.value is None else spell(evidence.value)
    exact = f"the exact limits, {_between(evidence.interval, spell)}, decide" * differs
    notes = "; ".join(filter(None, (evidence.aside, _certainty(evidence, span, by_interval, spell), exact)))
    return [f"{evidence.subject} is {value}{notes and f' ({notes})'}", *findings]


def _says_nothing(held: Rule, short_of: Rule | None, worst: str, evidence: Evidence) -> bool:
    """It only catches what is left, so the bar that was not met is the news."""
    any_share = (held.condition, held.threshold) in (("greater_equal", 0), ("less_equal", 1))
    catches = held.level == worst or (any_share and evidence.is_proportion)
    return math.isinf(held.threshold) or (short_of is not None and catches)


def capping(ceiling: Ceiling, tier: str | None) -> str:
    if ceiling.reason == "summary_only":
        return f"a summary without items is capped at {ceiling.level}"
    return f"{tier_phrase(tier)} caps the grade at {ceiling.level}"


def tier_phrase(tier: str | None) -> str:
    return "the unknown access tier" if tier is None else f"the access tier {tier}"


def _certainty(evidence: Evidence, span: Span, by_interval: bool, spell: Callable[[float], str]) -> str:
    absent = [count(evidence.missing, "missing value")] if evidence.missing else []
    absent += [count(evidence.empty_cells, "cell") + " without items"] if evidence.empty_cells else []
    allowance = f", allowing for {' and '.join(absent)}" if absent else ""
    if span == UNKNOWN:
        obstacle = evidence.obstacle if by_interval or evidence.needs else None
        return f"no interval, as {obstacle}" if obstacle else f"it could be anything{allowance}"
    if not by_interval and not absent:
        return ""
    return f"{'95% interval ' * by_interval}{_between(span, spell)}{allowance}"


def _between(span: Span, spell: Callable[[float], str]) -> str:
    low, high = (None if end is None else spell(end) for end in span.ends)
    return f"up to {high}" if low is None else f"{low} or more" if high is None else f"{low} to {high}"


def digits_for(numbers: Iterable[float | None], rules: Sequence[Rule], *, rate: bool) -> int:
    """Enough that a figure never prints like a threshold that it differs from."""
    pairs = [
        (number, rule.threshold)
        for number in numbers
        for rule in rules
        if number is not None and math.isclose(number, rule.threshold, rel_tol=1e-3, abs_tol=1e-3)
        if order(number, rule.threshold)
    ]
    for digits in range(4, 15):
        spell = partial(figure, rate=rate, digits=digits)
        if all(spell(a) != spell(b) for a, b in pairs):
            return digits
    return 15
