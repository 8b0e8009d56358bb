"""How many trusted labels a judged figure needs.

A judge that correlates r with the labels makes n of them, among N items, worth n / (1 - r² (1 - n / N)).
"""

from collections.abc import Iterable
from math import ceil

import numpy as np

from touchstone.contracts.card import Indicator, Rule
from touchstone.contracts.labelling import AGREEMENTS, Advice, LabelTarget, Margin
from touchstone.estimators.intervals import TAIL, Floats, z_for
from touchstone.estimators.power import items_for_threshold
from touchstone.estimators.rates import wilson

_SIZES = (50, 100, 200, 400, 800)
_DECIDED_BY_LIMITS = ("greater_equal_ci_lower", "less_equal_ci_upper")


def advise(
    pack_id: str | None, metric: str, by_item: Floats, indicators: Iterable[Indicator], *, is_rate: bool
) -> Advice:
    """`by_item` holds the judge's mean for each item, and `indicators` are those of the card that grade it."""
    items, judged = len(by_item), float(by_item.mean())
    # Two verdicts that differ on a share d of the items have the covariance p (1 - p) - d / 2.
    variance = max(judged * (1 - judged), 1e-9) if is_rate else 0.25
    squared = np.clip(1 - (1 - np.array(AGREEMENTS)) / (2 * variance), 0, 1) ** 2
    margins = []
    for n in sorted({min(size, items) for size in _SIZES}):
        worth = n / (1 - squared * (1 - n / items))
        if is_rate:
            low, high = wilson(np.full(len(worth), judged), worth)
            widths = (high - low) / 2
        else:
            widths = z_for(TAIL) * by_item.std() / np.sqrt(worth) + np.ptp(by_item) / n
        margins.append(Margin(labels=n, half_widths=tuple(widths.tolist())))
    bars = [
        LabelTarget(
            indicator=indicator.id,
            level=rule.level,
            threshold=rule.threshold,
            labels=tuple(_labels_for(rule, judged, items, each) for each in squared.tolist()),
        )
        for indicator in indicators
        for rule in indicator.assessment
        if is_rate and rule.condition in _DECIDED_BY_LIMITS and 0 < rule.threshold < 1
    ]
    return Advice(
        pack_id=pack_id,
        metric=metric,
        is_rate=is_rate,
        items=items,
        judged=judged,
        margins=tuple(margins),
        bars=tuple(bars),
    )


def _labels_for(rule: Rule, rate: float, items: int, squared: float) -> int | None:
    """For an 80% chance of meeting the rule."""
    mirrored = (rate, rule.threshold) if rule.direction > 0 else (1 - rate, 1 - rule.threshold)
    worth = items_for_threshold(*mirrored)
    if worth is None or worth > items:
        return None
    return min(ceil(worth * (1 - squared) / (1 - worth * squared / items)), items)
