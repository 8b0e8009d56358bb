"""One metric's estimate in every cell of a grouping."""

from functools import partial
from typing import Any

import numpy as np

from touchstone.contracts.estimates import Estimate, Kind, MetricFacts, Settings
from touchstone.contracts.figure import Bounds
from touchstone.estimators.intervals import TAIL, Floats, Intervals, Span
from touchstone.estimators.means import means
from touchstone.estimators.methods import Method, Reason
from touchstone.estimators.rates import ranged, rates
from touchstone.estimators.units import Units, to_units, totals
from touchstone.figures.cells import Grouping
from touchstone.figures.gaps import at_extreme, find_gaps
from touchstone.figures.measures import Measure
from touchstone.figures.missing import PackRows

_DOMINATED = "a few items carry most of the spread, so the interval may be too narrow"


def cell_estimates(
    pack: PackRows, measure: Measure, grouping: Grouping, settings: Settings
) -> list[Estimate]:
    facts, tally, cells = measure.facts, measure.tally, len(grouping.cells)
    units = to_units(tally.mean, cell=grouping.cell, cells=cells, cluster=pack.cluster, rows=tally.observed)
    found = intervals(units, facts.kind, facts.range, seed=settings.seed, resamples=settings.resamples)
    parameters = _parameters(found, units, facts, settings)
    missing, bounds = [0] * cells, list[Bounds | None]([None] * cells)
    if pack.missing(tally) or grouping.unset is not None:
        missing, bounds = _allow_for_missing(pack, measure, grouping, parameters)
    for at in () if grouping.unset is None else np.flatnonzero(units.items).tolist():
        if any(grouping.cells[at][key] is None for key in grouping.undeclared):
            parameters[at]["values_undeclared"] = True
    passes = [None] * cells
    if facts.kind == "rate":
        passes = totals(grouping.cell, tally.total, cells).astype(np.int64).tolist()
    points, lows, highs = numbers(found.point), numbers(found.low), numbers(found.high)
    rows, items = units.rows.tolist(), units.items.tolist()
    unreliable = (units.items > 0 if facts.outside_range else found.unreliable).tolist()
    if facts.optional and any(items):
        tested = np.bincount(grouping.cell, minlength=cells) > 0
        for at in np.flatnonzero(tested & (units.items + missing == 0)).tolist():
            parameters[at]["inapplicable"] = True
    reasons = [_reason(*each, facts) for each in zip(found.reason.tolist(), parameters, strict=True)]
    return [
        Estimate(
            metric=facts.metric,
            pack_id=facts.pack_id,
            kind=facts.kind,
            stratum=grouping.cells[at],
            estimator=method.estimator,
            method=method.id,
            reference=method.reference,
            parameters=parameters[at],
            reason=reasons[at],
            n=rows[at],
            k=passes[at],
            items=items[at],
            missing=missing[at],
            point=points[at],
            low=lows[at],
            high=highs[at],
            bounds=bounds[at],
            unreliable=unreliable[at],
        )
        for at, method in enumerate(found.method.tolist())
    ]


def number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def numbers(values: Floats) -> list[float | None]:
    listed: list[float | None] = values.tolist()
    for at in np.flatnonzero(~np.isfinite(values)).tolist():
        listed[at] = None
    return listed


def bounds_of(floor: Intervals, ceiling: Intervals) -> list[Bounds]:
    columns = (each.tolist() for each in (floor.point, ceiling.point, floor.low, ceiling.high))
    return [Bounds.of(*ends) for ends in zip(*columns, strict=True)]


def intervals(
    units: Units,
    kind: Kind,
    span: Span | None,
    tail: float = TAIL,
    *,
    seed: int = 0,
    resamples: int | None = None,
) -> Intervals:
    if kind == "rate":
        return rates(units, tail)
    return ranged(units, span, tail) if span else means(units, tail, seed=seed, resamples=resamples)


def _reason(found: Reason | None, parameters: dict[str, Any], facts: MetricFacts) -> str | None:
    if "inapplicable" in parameters:
        return "the metric is optional, and applies to no item here"
    if facts.outside_range and found is not Reason.NO_ITEMS:
        return Reason.OUTSIDE_RANGE.value
    return found.value if found else _DOMINATED if "dominated" in parameters else None


def _parameters(
    found: Intervals, units: Units, facts: MetricFacts, settings: Settings
) -> list[dict[str, Any]]:
    """Enough to work out the lowest and highest cell again without the rows."""
    shared: dict[str, Any] = {"confidence": 0.95}
    if facts.kind == "mean" and facts.range:
        shared["range"] = list(facts.range)
    parameters = [shared | {"effective_n": size} for size in numbers(found.effective)]
    columns = {"standard_error": found.error, "acceleration": found.acceleration}
    for name, column in columns.items():
        if column is not None:
            for each, value in zip(
                parameters, numbers(np.where(np.isnan(found.low), np.nan, column)), strict=True
            ):
                each[name] = value
    for at in np.flatnonzero(units.count != units.items).tolist():
        parameters[at]["clusters"] = int(units.count[at])
    for at in np.flatnonzero(found.method == Method.BCA).tolist():
        parameters[at] |= {"resamples": found.resamples, "seed": settings.seed}
    for at in () if found.dominated is None else np.flatnonzero(found.dominated).tolist():
        parameters[at]["dominated"] = True
    return parameters


def _allow_for_missing(
    pack: PackRows, measure: Measure, grouping: Grouping, parameters: list[dict[str, Any]]
) -> tuple[list[int], list[Bounds | None]]:
    """Each cell's count of missing values and its bounds. Adds what they rest on to `parameters`."""
    facts, tally = measure.facts, measure.tally
    gaps = find_gaps(pack, tally, grouping)
    missing: list[int] = gaps.missing.tolist()
    for each in parameters if gaps.unplaced else ():
        each["missing_in_any_cell"] = gaps.unplaced
    for at in np.flatnonzero(gaps.unstated).tolist():
        parameters[at]["unstated_items"] = int(gaps.unstated[at])
    if facts.range is None:
        return missing, [None] * len(missing)
    floor, ceiling = (
        at_extreme(
            pack,
            grouping,
            gaps,
            tally.filled(end),
            tally.expected,
            span=facts.range,
            value=end,
            estimate=partial(intervals, kind=facts.kind, span=facts.range),
        )
        for end in facts.range
    )
    sizes = np.column_stack([floor.effective, ceiling.effective]).tolist()
    for at in np.flatnonzero(gaps.missing).tolist():
        parameters[at]["effective_n_at_bounds"] = sizes[at]
    return missing, [
        each if lacks else None for each, lacks in zip(bounds_of(floor, ceiling), missing, strict=True)
    ]
