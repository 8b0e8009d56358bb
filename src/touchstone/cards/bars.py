"""Bars that do not fit their figure, such as 80 for a rate or 80% for a price."""

from collections.abc import Iterator

from touchstone.cards.references import CardMistake, Range, Use, range_of
from touchstone.contracts.card import Form, Rule
from touchstone.text import figure

_CODE = "threshold_out_of_range"


def is_share(use: Use, metric_range: Range | None) -> bool | None:
    """Whether a percentage of the figure means something. None if only the rows can tell."""
    if use.ref.source in ("impact_ratio", "cost"):
        return use.ref.source != "cost"
    known = range_of(use.ref, metric_range) and (metric_range or range_of(use.ref, None))
    return known and max(map(abs, known)) <= 1


def bar_mistakes(use: Use, metric_range: Range | None, share: bool | None = None) -> Iterator[CardMistake]:
    """Of an indicator that reads one figure. `share` is what the rows tell."""
    if use.variable is None:
        share = is_share(use, metric_range) if share is None else share
        yield from misfits(use, range_of(use.ref, metric_range), share)


def misfits(use: Use, possible: Range | None, share: bool | None) -> Iterator[CardMistake]:
    """`possible` and `share` describe the figure that the indicator's rules are held against."""
    indicator = use.indicator
    for number, (rule, form) in enumerate(zip(indicator.assessment, indicator.forms, strict=True)):
        # A `condition` on an expression may lie outside its range, to catch what is left.
        checked = form != "condition" or indicator.metric.expression is None
        if checked and (found := _misfit(rule, form, possible, share)):
            yield CardMistake((*use.at[:2], "assessment", number, "threshold"), _CODE, *found)


def _misfit(rule: Rule, form: Form, possible: Range | None, share: bool | None) -> tuple[str, str] | None:
    bar = rule.threshold
    written = f"{bar * 100:.12g}%" if form == "percent" else figure(bar, digits=12)
    if form == "percent" and share is False:
        scale = f", on its scale of {figure(possible[0])} to {figure(possible[1])}" if possible else ""
        cause = f"The bar is {written}, but this figure is not a share."
        return cause, f"Write a number in the figure's own units{scale}, with no percent sign."
    if possible is None:
        return None
    meant_as_percent = share and form != "percent" and 0 < abs(bar) <= 100
    remedy = f"If you mean {written}%, write the percent sign." if meant_as_percent else None
    if not possible[0] <= bar <= possible[1]:
        low, high = (f"{end * 100:g}%" if form == "percent" else figure(end) for end in possible)
        cause = f"The bar is {written}, but this figure lies between {low} and {high}."
        return cause, remedy or "Give a bar in that range."
    if form == "plain" and remedy and bar == possible[rule.direction < 0]:
        return f"{written} means {bar:.0%} here, which every result meets.", remedy
    return None
