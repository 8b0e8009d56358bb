"""What is measured in a pack: the metrics that its rows have, and those that it declared."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from touchstone.contracts.estimates import Kind, MetricFacts, Settings
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.estimators.intervals import Bools, Floats, Span
from touchstone.figures.missing import PackRows, Tally

CONFIDENCE = "confidence"
CONFIDENT_FROM = 0.9
_ROUNDING = 1e-6  # of a range's width: in single precision a cosine can come out as 1.0000001


@dataclass(frozen=True, kw_only=True)
class Measure:
    facts: MetricFacts
    values: Floats  # of each row
    tally: Tally
    calibrates: str | None = None  # for confident_and_wrong, the outcome that it is about


def measures(pack: PackRows, settings: Settings) -> Iterator[Measure]:
    """One at a time, so that memory does not grow with the number of metrics."""
    for name, kind in metric_kinds(pack).items():
        yield measure(pack, name, kind, f"{'outcome' if kind == 'rate' else 'score'}.{name}", settings)
    for outcome in calibrated(pack, settings):
        yield _confident_and_wrong(pack, outcome, settings)


def metric_kinds(pack: PackRows) -> dict[str, Kind]:
    items, expected = pack.items, pack.expected
    kinds: dict[str, Kind] = dict.fromkeys(items.outcomes, "rate")
    for name in items.scores:
        if name not in kinds or items.frame[f"score.{name}"].count():
            kinds[name] = "mean"
    if expected.calibrates:
        kinds.setdefault(expected.calibrates, "rate")
    # Nothing says that a metric which no row has lies between 0 and 1.
    for name in sorted(expected.metrics.keys() - kinds.keys() - {*items.costs, CONFIDENCE}):
        kinds[name] = "mean"
    return kinds


def calibrated(pack: PackRows, settings: Settings) -> list[str]:
    """The outcomes that the pack's confidence is a claim about."""
    declared = pack.expected.calibrates
    has_confidence = declared or pack.items.frame[CONFIDENCE].count()
    chosen = [name for name in settings.calibrate if has_confidence and name in pack.items.outcomes]
    return chosen or ([declared] if declared else [])


def measure(pack: PackRows, name: str, kind: Kind, column: str, settings: Settings) -> Measure:
    values = pack.column(column)
    facts = facts_of(pack, name, kind, values, settings)
    return Measure(facts=facts, values=values, tally=pack.tally(values, facts.optional))


def facts_of(pack: PackRows, name: str, kind: Kind, values: Floats, settings: Settings) -> MetricFacts:
    declared = pack.expected.metrics.get(name, MetricDeclaration())
    span = (0.0, 1.0) if kind == "rate" else declared.range
    outside = outside_range(values, span) if kind == "mean" else 0
    return MetricFacts(
        metric=name,
        pack_id=pack.pack_id,
        kind=kind,
        range=None if outside else span,
        unit=declared.unit,
        higher_is_better=declared.higher_is_better,
        optional=_is_optional(pack, name, settings),
        outside_range=outside,
    )


def outside_range(values: Floats, span: Span | None) -> int:
    if span is None:
        return 0
    slack = _ROUNDING * span[1] - _ROUNDING * span[0]
    return int(((values < span[0] - slack) | (values > span[1] + slack)).sum())


def _is_optional(pack: PackRows, name: str, settings: Settings) -> bool:
    return name in settings.optional or pack.expected.metrics.get(name, MetricDeclaration()).optional


def _confident_and_wrong(pack: PackRows, outcome: str, settings: Settings) -> Measure:
    name = f"confident_and_wrong({outcome})"
    if name in metric_kinds(pack):
        message = f"The rows have a metric named {name!r}, which Touchstone computes itself."
        raise TouchstoneError.of("estimate_error", message, "Rename it.", path=pack.items.path, subject=name)
    passed, confidence = pack.column(f"outcome.{outcome}"), pack.column(CONFIDENCE)
    values = (confidence >= CONFIDENT_FROM) * (1 - passed)
    values[np.isnan(confidence)] = np.nan
    excused: Bools | bool = False
    for part, column in ((outcome, passed), (CONFIDENCE, confidence)):
        if _is_optional(pack, part, settings):
            excused = np.isnan(column) | excused
    facts = MetricFacts(
        metric=name,
        pack_id=pack.pack_id,
        kind="rate",
        range=(0.0, 1.0),
        higher_is_better=False,
        optional=excused is not False,
    )
    return Measure(facts=facts, values=values, tally=pack.tally(values, excused), calibrates=outcome)
