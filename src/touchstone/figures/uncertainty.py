"""Where a figure's uncertainty comes from, including the sources that no interval covers."""

from math import isfinite, sqrt

from touchstone.contracts.estimates import (
    Estimate,
    Judged,
    ReplicateVariance,
    Uncertainty,
    UncertaintySource,
)
from touchstone.estimators.intervals import TAIL, z_for

_REFERENCE = "docs/estimating.md"
_BEYOND_THE_ROWS = {
    "item_selection": "The rows cannot show how well the items stand for real use.",
    "item_leakage": "The rows cannot show whether the system was trained on the items.",
    "endpoint_identity": "The rows cannot show that the system which answered is the one named.",
}


def uncertainty(overall: Estimate, repeats: ReplicateVariance | None, judged: Judged | None) -> Uncertainty:
    """Magnitudes are in the metric's own units."""
    completion = item = None
    if repeats and (parts := repeats.components):
        completion = sqrt(parts.completion / parts.items)
    if overall.low is not None and overall.high is not None:
        error = (overall.high / 2 - overall.low / 2) / z_for(TAIL)
        item = sqrt(max(error**2 - completion**2, 0)) if completion else error
    marking = abs(judged.point - judged.judged_rate) if judged and judged.point is not None else None
    sources = [
        _source(
            "item_sampling", item, "The standard error that the interval implies, less completion_sampling."
        ),
        _source(
            "completion_sampling", completion, "The standard error from repeats of an outcome that differ."
        ),
        _source("marking", marking, "How far trusted labels, if given, move the judged rate."),
        *(_source(name, None, why) for name, why in _BEYOND_THE_ROWS.items()),
    ]
    if overall.missing:
        width = overall.bounds.point_high - overall.bounds.point_low if overall.bounds else None
        sources.append(_source("missing_values", width, "How far the missing values could move the figure."))
    return Uncertainty(
        metric=overall.metric, pack_id=overall.pack_id, point=overall.point, components=tuple(sources)
    )


def _source(name: str, magnitude: float | None, method: str) -> UncertaintySource:
    # A sample that shows no variation has not shown that there is none.
    if not magnitude or not isfinite(magnitude):
        return UncertaintySource(source=name, magnitude="unquantified", method=method, reference=_REFERENCE)
    return UncertaintySource(source=name, magnitude=magnitude, method=method, reference=_REFERENCE)
