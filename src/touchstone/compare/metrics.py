"""Which metrics are compared, over what range, and which way is better."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.estimates import Kind, Settings
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import Problem, TouchstoneError
from touchstone.estimators.intervals import Floats, Span
from touchstone.figures.measures import CONFIDENCE, measures, metric_kinds, outside_range
from touchstone.figures.missing import PackRows, Tally
from touchstone.text import listing, suggestion

Sides = Sequence[PackRows]

_LARGEST = 1e305
# Any other name could count a harm, as `toxic` or `attack_success` does.
_SUCCESSES = frozenset(
    {"correct", "is_correct", "right", "ok", "pass", "passed", "success", "solved", "resolved"}
    | {"acc", "acc_norm", "accuracy", "accurate", "match", "exact_match", "em", "valid"}
)


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    kind: Kind
    field: str | None  # outcome, score or cost; None for the rate of confident mistakes
    span: Span | None
    outside_range: bool = False
    optional: tuple[str, ...] = ()  # the names whose blanks are not missing
    higher_is_better: bool | None = None
    directed_by: str | None = None  # "manifest", "flag", "flag against manifest" or "assumption"

    def tally(self, side: PackRows) -> Tally:
        if self.field:
            return side.tally(_values(side, self.field, self.name), self.name in self.optional)
        settings = Settings(calibrate=(self.name.partition("(")[2][:-1],), optional=self.optional)
        found = (each.tally for each in measures(side, settings) if each.facts.metric == self.name)
        return next(found, None) or side.tally(side.column(""))


def available(sides: Sides) -> dict[str, str | None]:
    """The field of every name that can be compared. A name that either side has is on the list."""
    fields: dict[str, str | None] = {name: "cost" for side in sides for name in side.items.costs}
    fields |= {name: "score" for side in sides for name, kind in metric_kinds(side).items() if kind == "mean"}
    outcomes = [name for side in sides for name, kind in metric_kinds(side).items() if kind == "rate"]
    if any(side.items.frame["confidence"].count() for side in sides):
        fields |= dict.fromkeys(f"confident_and_wrong({name})" for name in outcomes)
    # A declared name counts as a score on a side that has no value for it, unless it is the other's cost.
    scores = {name for side in sides for name in side.items.scores}
    fields |= {name: "cost" for side in sides for name in side.items.costs if name not in scores}
    return fields | {name: "score" if _both_kinds(name, sides) else "outcome" for name in outcomes}


def _values(side: PackRows, field: str, name: str) -> Floats:
    """Against a side that gave partial credit, a pass is a score of 1."""
    as_outcome = field == "score" and not _has(side, f"score.{name}")
    return side.column(f"{'outcome' if as_outcome else field}.{name}")


def _has(side: PackRows, column: str) -> bool:
    return column in side.items.frame and side.items.frame[column].count() > 0


def _both_kinds(name: str, sides: Sides) -> bool:
    return all(any(_has(side, f"{field}.{name}") for side in sides) for field in ("outcome", "score"))


def compared(sides: Sides, settings: ComparisonSettings) -> list[Metric]:
    """Every outcome and score, and whatever else is named."""
    fields = available(sides)
    asked = {*settings.metrics, *settings.higher_is_better, *settings.lower_is_better}
    names = [name for name, field in fields.items() if field in ("outcome", "score") or name in asked]
    names.sort(key=lambda name: (fields[name] != "outcome", name))
    outcomes = [name for name in names if fields[name] == "outcome" or _both_kinds(name, sides)]
    return [describe(name, fields[name], sides, settings, lone=outcomes == [name]) for name in names]


def describe(
    name: str, field: str | None, sides: Sides, settings: ComparisonSettings, *, lone: bool
) -> Metric:
    declared = [side.expected.metrics.get(name, MetricDeclaration()) for side in sides]
    stated = {each.higher_is_better for each in declared} - {None} if field else {False}
    direction, source = None, None
    if name in (*settings.higher_is_better, *settings.lower_is_better):
        direction = name in settings.higher_is_better
        source = "flag against manifest" if stated - {direction} else "flag"
    elif len(stated) == 1:
        direction, source = stated.pop(), "manifest"
    elif lone and not stated and name.casefold() in _SUCCESSES:
        direction, source = True, "assumption"
    is_rate = field in ("outcome", None)
    span = (0.0, 1.0) if is_rate else _span(declared)
    columns = [] if is_rate else [side.column(f"{field}.{name}") for side in sides]
    if any((np.abs(values) > _LARGEST).any() for values in (*columns, span or 0)):
        message = f"{name!r} has a value or a range beyond {_LARGEST:g}, too large to take differences of."
        raise TouchstoneError.of("compare_error", message, "Give it in larger units.")
    outside = any(outside_range(values, span) for values in columns)
    return Metric(
        name=name,
        kind="rate" if is_rate else "mean",
        field=field,
        span=None if outside else span,
        outside_range=outside,
        # One side must not be able to excuse its own blanks.
        optional=(*settings.optional, *[name] * all(each.optional for each in declared)),
        higher_is_better=direction,
        directed_by=source,
    )


def _span(declared: list[MetricDeclaration]) -> Span | None:
    ranges = [each.range for each in declared if each.range]
    return (min(each[0] for each in ranges), max(each[1] for each in ranges)) if ranges else None


def gated(metrics: Sequence[Metric], settings: ComparisonSettings) -> list[Metric]:
    return [each for each in metrics if not settings.metrics or each.name in settings.metrics]


def of_two_kinds(name: str, sides: Sides) -> bool:
    """An outcome and a score that is no partial credit for it."""
    return _both_kinds(name, sides) and any(
        outside_range(side.column(f"score.{name}"), (0, 1))
        or (_has(side, f"outcome.{name}") and _has(side, f"score.{name}"))
        for side in sides
    )


def mistakes(metrics: Sequence[Metric], sides: Sides, settings: ComparisonSettings) -> Iterator[Problem]:
    known = available(sides)
    named = (*settings.metrics, *settings.higher_is_better, *settings.lower_is_better)
    for name in dict.fromkeys([*named, *(name for name in settings.optional if name != CONFIDENCE)]):
        if name not in known:
            yield Problem("metric_not_found", f"Neither side has a metric {name!r}.", suggestion(name, known))
    if clashing := [each.name for each in metrics if of_two_kinds(each.name, sides)]:
        message = (
            f"One side has an outcome and the other a score beyond 0 to 1, of one name: {listing(clashing)}."
        )
        yield Problem("compare_error", message, "Report it in the same way on both.")
    if not metrics:
        yield Problem("compare_error", "Neither side has an outcome or a score.", "Check the rows' fields.")
    chosen = gated(metrics, settings)
    if settings.require and (undirected := [each.name for each in chosen if each.higher_is_better is None]):
        yield Problem(
            "direction_unknown",
            f"It is not known whether higher or lower is better for {listing(undirected)}.",
            "Give --higher-is-better NAME or --lower-is-better NAME, or choose what is gated with --metric.",
        )
    for each in chosen if settings.margin else ():
        if each.span and (settings.margin or 0) >= each.span[1] - each.span[0]:
            message = f"A margin of {settings.margin:g} covers the whole range of {each.name!r}, so it tests nothing."
            yield Problem(
                "compare_error", message, "Give it in the metric's units: 0.02 for two points of a rate."
            )
