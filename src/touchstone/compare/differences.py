"""A contrast as the entries of comparison.json, each with what it shows."""

from collections.abc import Iterator

import numpy as np

from touchstone.compare.contrasts import Contrast
from touchstone.compare.metrics import Metric
from touchstone.contracts.comparison import Adjusted, Change, Difference
from touchstone.contracts.figure import Bounds
from touchstone.estimators.intervals import TAIL, Floats, Intervals
from touchstone.estimators.methods import Reason
from touchstone.figures.cells import Grouping
from touchstone.figures.figures import numbers

_UNBOUNDED = "values are missing, and with no declared range they could be anything"


def differences(
    contrast: Contrast,
    metric: Metric,
    grouping: Grouping,
    *,
    paired: bool,
    family: int = 1,
    margin: float | None = None,
) -> Iterator[Difference]:
    """`family` is the number of cells among which a regression is being looked for."""
    found = contrast.observed(TAIL)
    lacking = contrast.missing > 0
    bounded = bool(lacking.any() and metric.span)
    plain = _extremes(contrast, found, TAIL, bounded)
    floor, ceiling = plain
    if family > 1:
        floor, ceiling = _extremes(contrast, contrast.observed(TAIL / family), TAIL / family, bounded)
    unreliable = found.unreliable | metric.outside_range
    unsound = unreliable | (lacking & (metric.span is None))
    limits = (
        numbers(np.where(unsound, np.nan, each)) for each in (floor[1], ceiling[2], ceiling[1], floor[2])
    )
    adjusted = [
        Adjusted(cells=family, low=low, high=high, low_at_ceiling=inner_low, high_at_floor=inner_high)
        for low, high, inner_low, inner_high in zip(*limits, strict=True)
    ]
    ends = np.stack([plain[0][0], plain[1][0], plain[0][1], plain[1][2]], axis=1)
    has_bounds = (lacking & bounded & np.isfinite(ends).all(axis=1)).tolist()
    low, high = (numbers(np.where(unreliable, np.nan, each)) for each in (found.low, found.high))
    base, candidate, point, effective = map(
        numbers, (contrast.base, contrast.candidate, found.point, found.effective)
    )
    items, missing = contrast.items.tolist(), contrast.missing.tolist()
    reasons = [Reason.OUTSIDE_RANGE] * len(items) if metric.outside_range else found.reason.tolist()
    for at, (method, reason) in enumerate(zip(found.method.tolist(), reasons, strict=True)):
        yield Difference(
            metric=metric.name,
            kind=metric.kind,
            stratum=grouping.cells[at],
            items=items[at],
            paired=paired,
            missing=missing[at],
            base=base[at],
            candidate=candidate[at],
            point=point[at],
            low=low[at],
            high=high[at],
            bounds=Bounds.of(*ends[at].tolist()) if has_bounds[at] else None,
            higher_is_better=metric.higher_is_better,
            adjusted=adjusted[at],
            finding=_finding(adjusted[at], metric.higher_is_better),
            within_margin=_within(adjusted[at], metric.higher_is_better, margin),
            method=method.id,
            parameters={"confidence": 0.95, "effective_n": effective[at], "reference": method.reference},
            reason=reason.value if reason else _UNBOUNDED if missing[at] and not metric.span else None,
        )


def gains(limits: Adjusted, higher_is_better: bool) -> tuple[float, float, float]:
    """Turned so that more is better: the least, the most, and the most if all that is missing went badly."""
    if higher_is_better:
        sign, ends = 1, (limits.low, limits.high, limits.high_at_floor)
    else:
        sign, ends = -1, (limits.high, limits.low, limits.low_at_ceiling)
    least, most, at_worst = (
        unlimited if end is None else sign * end
        for end, unlimited in zip(ends, (-np.inf, np.inf, np.inf), strict=True)
    )
    return least, most, at_worst


def _extremes(contrast: Contrast, found: Intervals, tail: float, bounded: bool) -> tuple[Floats, Floats]:
    """Point, low and high at the floor and at the ceiling. A cell that lacks nothing is as observed."""
    pair = (contrast.extreme(0, tail), contrast.extreme(1, tail)) if bounded else (found, found)
    seen = np.stack([found.point, found.low, found.high])
    floor, ceiling = (
        np.where(contrast.missing > 0, np.stack([each.point, each.low, each.high]), seen) for each in pair
    )
    return floor, ceiling


def _finding(limits: Adjusted, higher_is_better: bool | None) -> Change:
    least, most, _ = gains(limits, higher_is_better is not False)
    if least > 0:
        return "higher" if higher_is_better is None else "better"
    if most < 0:
        return "lower" if higher_is_better is None else "worse"
    return "unsettled"


def _within(limits: Adjusted, higher_is_better: bool | None, margin: float | None) -> bool | None:
    if margin is None or higher_is_better is None:
        return None
    least, most, _ = gains(limits, higher_is_better)
    return True if least >= -margin else False if most < -margin else None
