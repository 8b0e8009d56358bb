"""One figure's difference in every cell of a grouping, each with what it shows."""

from collections.abc import Iterator

import numpy as np

from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.pair import Pair
from touchstone.contracts.comparison import Adjusted, Change, Difference
from touchstone.estimators.interface import Contrast
from touchstone.estimators.intervals import numbers
from touchstone.figures.cell_figures import Bracket, by_cell, reason_of
from touchstone.figures.decision import Bar, Decision, Known, Span, decide
from touchstone.figures.findings import CATALOGUE


def differences(
    metric: ComparedMetric, pair: Pair, *, family: int = 1, margin: float | None = None
) -> Iterator[Difference]:
    """`family` is the number of cells among which a regression is being looked for."""
    contrast, bracket = _contrast(metric, pair)
    found, cells = bracket.observed, pair.grouping.cells
    wider = (
        bracket
        if family == 1
        else _contrast(metric, Pair(pair.matching, pair.grouping, pair.tail / family))[1]
    )
    unreliable = found.unreliable | ("outside_range" in metric.flags)
    ends = (wider.floor.low, wider.ceiling.high, wider.ceiling.low, wider.floor.high)
    adjusted = [
        Adjusted(cells=family, low=low, high=high, low_at_ceiling=inner_low, high_at_floor=inner_high)
        for low, high, inner_low, inner_high in zip(
            *(numbers(np.where(unreliable, np.nan, each)) for each in ends), strict=True
        )
    ]
    low, high = (numbers(np.where(unreliable, np.nan, each)) for each in (found.low, found.high))
    base, candidate, point, effective = map(
        numbers, (contrast.base, contrast.candidate, found.point, found.effective)
    )
    items, missing, bounds = contrast.items.tolist(), bracket.missing.tolist(), bracket.bounds()
    flags, confidence = by_cell(bracket.flags(*metric.flags), len(cells)), round(1 - 2 * pair.tail, 12)
    for at, method in enumerate(found.method.tolist()):
        unbounded = CATALOGUE["missing_unbounded"].message if "missing_unbounded" in flags[at] else None
        yield Difference(
            metric=metric.name,
            kind=metric.candidate.kind,
            stratum=cells[at],
            definition=f"the change in {metric.candidate.words}",
            items=items[at],
            paired=pair.matching.pairing.paired,
            missing=missing[at],
            base=base[at],
            candidate=candidate[at],
            point=point[at],
            low=low[at],
            high=high[at],
            bounds=bounds[at],
            higher_is_better=metric.higher_is_better,
            adjusted=adjusted[at],
            finding=_change(adjusted[at], metric.higher_is_better),
            within_margin=_within(adjusted[at], metric.higher_is_better, margin),
            method=method.id,
            parameters={
                "confidence": confidence,
                "effective_n": effective[at],
                "reference": method.reference,
            },
            flags=flags[at],
            reason=reason_of(flags[at]) or unbounded,
        )


def _contrast(metric: ComparedMetric, pair: Pair) -> tuple[Contrast, Bracket]:
    base, candidate = metric.base, metric.candidate
    observed, at_end = (
        (candidate.paired, candidate.paired_at_end)
        if pair.matching.pairing.paired
        else (candidate.unpaired, candidate.unpaired_at_end)
    )
    contrast = observed(base, pair)
    return contrast, Bracket.of(contrast.difference, pair.missing, lambda end: at_end(base, pair, end))


def known(limits: Adjusted) -> Known:
    span = Span.of(limits.low, limits.high)
    return Known(span, span)


def gain_of(size: float, higher_is_better: bool | None, *, strict: bool = False) -> Bar:
    """The bar of a gain of this size, which is negative for a margin."""
    direction = -1 if higher_is_better is False else 1
    return Bar(size * direction, direction, strict=strict)


def _change(limits: Adjusted, higher_is_better: bool | None) -> Change:
    if decide(known(limits), gain_of(0, higher_is_better, strict=True)) is Decision.MET:
        return "higher" if higher_is_better is None else "better"
    if decide(known(limits), gain_of(0, higher_is_better)) is Decision.NOT_MET:
        return "lower" if higher_is_better is None else "worse"
    return "unsettled"


def _within(limits: Adjusted, higher_is_better: bool | None, margin: float | None) -> bool | None:
    if margin is None or higher_is_better is None:
        return None
    return {Decision.MET: True, Decision.NOT_MET: False}.get(
        decide(known(limits), gain_of(-margin, higher_is_better))
    )
