"""One figure's difference in every cell of a grouping, each with what it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.pair import Pair
from touchstone.contracts.comparison import Adjusted, Change, Difference
from touchstone.contracts.figure import Limits
from touchstone.estimators.interface import Contrast
from touchstone.estimators.intervals import Bools, numbers
from touchstone.figures.cell_figures import by_cell, reason_of
from touchstone.figures.decision import Bar, Decision, Known, Span, decide
from touchstone.figures.editions import Edition
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.measures import unmixed
from touchstone.figures.readings import Bracket


def differences(
    metric: ComparedMetric,
    pair: Pair,
    edition: Edition,
    *,
    families: Sequence[int] = (1,),
    margin: float | None = None,
) -> Iterator[Difference]:
    """The cells for each of `families` in turn: the number of cells among which a regression is being looked for."""
    keys = pair.grouping.keys
    metric = replace(
        metric,
        base=metric.base.within(keys),
        candidate=metric.candidate.within(keys),
        flags=(*metric.flags, *unmixed(keys, metric.candidate, *metric.corrected)),
        corrected=tuple(each.within(keys) for each in metric.corrected),
    )
    contrast, bracket = _contrast(metric, pair)
    found, cells = bracket.observed, pair.grouping.cells
    dependent = pair.matching.dependent and edition.widens("independent_items_violated")
    drifted = []
    if edition.widens("steady_replicates_violated") and not metric.corrected:
        drifted = list(pair.matching.odd_replicates((metric.base.values, metric.candidate.values)))
    even = pair.matching.without_extras(pair.grouping) if edition.widens("extra_copies") else []
    readings = [replace(pair, matching=each) for each in (*drifted, *even)]
    readings += [replace(pair, blocks=pair.matching.blocks())] if dependent else []
    deciding = _deciding(metric, [pair, *readings], bracket)
    unreliable = found.unreliable | ("outside_range" in metric.flags)
    allowing = (_adjusted(metric, pair, bracket, deciding, each, unreliable) for each in families)
    limits = deciding.limits() if deciding is not bracket or bracket.has_own_limits else [None] * len(cells)
    low, high = (numbers(np.where(unreliable, np.nan, each)) for each in (found.low, found.high))
    base, candidate, point, effective = map(
        numbers, (contrast.base, contrast.candidate, found.point, found.effective)
    )
    items, missing, bounds = contrast.items.tolist(), bracket.missing.tolist(), bracket.bounds()
    shared = [
        *metric.flags,
        *["labels_decide"] * bool(metric.corrected),
        *["independent_items_violated"] * dependent,
        *["steady_replicates_violated"] * bool(drifted),
    ]
    flags, confidence = by_cell(bracket.flags(*shared), len(cells)), round(1 - 2 * pair.tail, 12)
    for adjusted, (at, method) in product(allowing, enumerate(found.method.tolist())):
        unbounded = CATALOGUE["missing_unbounded"].message if "missing_unbounded" in flags[at] else None
        decided = None if unreliable[at] else limits[at]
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
            deciding=decided,
            higher_is_better=metric.higher_is_better,
            adjusted=adjusted[at],
            finding=_change(adjusted[at], metric.higher_is_better),
            within_margin=_within(known(adjusted[at], decided), metric.higher_is_better, margin),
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
    missing = pair.missing + base.uncounted(pair.base) + candidate.uncounted(pair.candidate)
    return contrast, Bracket.of(contrast.difference, missing, lambda end: at_end(base, pair, end))


def _deciding(metric: ComparedMetric, pairs: list[Pair], printed: Bracket) -> Bracket:
    """As for one run, trusted labels decide, and the limits take in the other readings that follow the first."""
    others = [_contrast(metric, each)[1] for each in pairs[1:]]
    if not metric.corrected:
        return printed.widened(others, points=True) if others else printed
    first, *rest = (_with_labels(metric, each) for each in pairs)
    # With labels on one side only, what the judge gets wrong must not pass for a change.
    one_sided = not all(each.reads_labels for each in metric.corrected)
    return first.widened([*rest, printed, *others] if one_sided else rest, points=True)


def _with_labels(metric: ComparedMetric, pair: Pair) -> Bracket:
    base, candidate = metric.corrected
    missing = np.maximum(pair.missing, base.missing(pair.base) + candidate.missing(pair.candidate))
    observed = candidate.unpaired(base, pair).difference
    return Bracket.of(observed, missing, lambda end: candidate.unpaired_at_end(base, pair, end))


def _adjusted(
    metric: ComparedMetric, pair: Pair, printed: Bracket, deciding: Bracket, family: int, unreliable: Bools
) -> list[Adjusted]:
    """The deciding limits, allowing for the family. On a side where nothing limits those, the printed method's."""
    tail, ends = pair.tail / family, np.full((2, 2, len(unreliable)), np.inf)
    if deciding.observed.deciding:
        ends = np.array([each.deciding.at(tail) for each in deciding.deciding if each.deciding])
    if np.isinf(ends).any():
        wider = printed if family == 1 else _contrast(metric, replace(pair, tail=tail))[1]
        ends = np.where(
            np.isinf(ends), [[each.low, each.high] for each in (wider.floor, wider.ceiling)], ends
        )
    (low, inner_high), (inner_low, high) = (map(numbers, each) for each in np.where(unreliable, np.nan, ends))
    return [
        Adjusted(cells=family, low=each[0], high=each[1], low_at_ceiling=each[2], high_at_floor=each[3])
        for each in zip(low, high, inner_low, inner_high, strict=True)
    ]


def known(adjusted: Adjusted, deciding: Limits | None = None) -> Known:
    span = Span.of(adjusted.low, adjusted.high)
    return Known(span, span, assured=Span.of(deciding.low, deciding.high) if deciding else None)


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


def _within(change: Known, higher_is_better: bool | None, margin: float | None) -> bool | None:
    if margin is None or higher_is_better is None:
        return None
    return {Decision.MET: True, Decision.NOT_MET: False}.get(
        decide(change, gain_of(-margin, higher_is_better))
    )
