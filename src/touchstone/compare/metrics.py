"""Which metrics are compared, over what range, and which way is better."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from touchstone.contracts.booleans import SUCCESSES
from touchstone.contracts.classifier import STANDARD
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.definitions import Definition, parse_definition
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import Problem, TouchstoneError
from touchstone.estimators.interface import Column, Estimator, Labels
from touchstone.estimators.intervals import Range
from touchstone.figures.classifier import is_raw
from touchstone.figures.derived_columns import named_columns
from touchstone.figures.editions import Edition
from touchstone.figures.measures import (
    CONFIDENCE,
    Columns,
    build,
    calibrated,
    field_and_name,
    flags_of,
    metric_fields,
    outside_range,
)
from touchstone.figures.pack_rows import PackRows
from touchstone.text import listing, suggestion

Sides = Sequence[PackRows]

_LARGEST = 1e305


@dataclass(frozen=True, kw_only=True)
class ComparedMetric:
    name: str
    base: Estimator
    candidate: Estimator
    is_outcome: bool  # so its items can be said to rise or fall
    flags: tuple[str, ...]
    reads: tuple[str, ...] = ()  # the columns that its definition names
    higher_is_better: bool | None = None
    corrected: tuple[Estimator, ...] = ()  # of each side, where trusted labels decide
    on_request: bool = False  # a gate holds it only if it is named
    directed_by: str | None = None  # "manifest", "flag", "flag against manifest" or "assumption"


class Comparable:
    """Every figure that two packs can be compared on. A name that either side has is among them."""

    def __init__(
        self,
        sides: Sides,
        settings: ComparisonSettings,
        edition: Edition,
        labels: Sequence[Mapping[str, Labels]] = ({}, {}),
    ) -> None:
        self._labels = labels
        self._sides, self._settings, self._edition = sides, settings, edition
        self.fields = _fields(sides)
        self._columns = cache(self._shared_columns)
        raw = {name for name in self.fields if any(is_raw(name, side.expected) for side in sides)}
        subjects = {
            f"{field}s": [n for n, each in self.fields.items() if each == field and n not in raw]
            for field in ("outcome", "score")
        }
        confident = any(side.items.frame[CONFIDENCE].count() for side in sides)
        subjects["calibrated"] = [
            name for name in self.fields if confident and self._is_outcome(name) and name not in raw
        ]
        self.definitions = {
            name: Definition(name, "mean", (f"cost.{name}",)) for name in self.fields if name not in raw
        }
        self.usual = []
        for default in edition.default_figures:
            for subject in subjects[default.over]:
                name = default.name.format(subject)
                self.definitions[name] = Definition(
                    name, default.function, (f"{self.fields[subject]}.{subject}",)
                )
                self.usual += [name] * (default.over != "calibrated")
        self._texts = _defined(sides, settings.figures)
        for name, text in self._texts.items():
            definition = parse_definition(name, text)
            if name in self.definitions:
                raise definition.mistake("the rows have a metric of this name.", "Rename one.")
            self.definitions[name] = definition
            self.usual += [name] * (name in settings.figures or self._can_build(definition))

    def compared(self) -> list[ComparedMetric]:
        """Every outcome, score and defined figure, and whatever else is named."""
        settings = self._settings
        asked = {
            *settings.metrics,
            *settings.higher_is_better,
            *settings.lower_is_better,
        } & self.definitions.keys()
        names = sorted({*self.usual, *asked}, key=lambda name: (self.fields.get(name) != "outcome", name))
        outcomes = [name for name in names if self._is_outcome(name)]
        return [self.metric(name, lone=outcomes == [name]) for name in names]

    def metric(self, name: str, *, lone: bool = False) -> ComparedMetric:
        settings, (base, candidate) = self._settings, self._built(self.definitions[name])
        declared = (side.expected.metrics.get(name, MetricDeclaration()) for side in self._sides)
        stated = {each.higher_is_better for each in declared} - {None}
        stated = stated or {base.higher_is_better, candidate.higher_is_better} - {None}
        direction, source = None, None
        if name in (*settings.higher_is_better, *settings.lower_is_better):
            direction = name in settings.higher_is_better
            source = "flag against manifest" if stated - {direction} else "flag"
        elif len(stated) == 1:
            direction, source = stated.pop(), "manifest"
        elif lone and not stated and name.casefold() in SUCCESSES:
            direction, source = True, "assumption"
        classifier = any(side.expected.classifier for side in self._sides)
        aside = classifier and name in STANDARD and name not in self.fields and not STANDARD[name].gated
        return ComparedMetric(
            name=name,
            base=base,
            candidate=candidate,
            is_outcome=self.fields.get(name) == "outcome",
            flags=tuple(dict.fromkeys([*flags_of(base), *flags_of(candidate)])),
            corrected=self._corrected(self.definitions[name], base, candidate),
            reads=named_columns({name: self._texts[name]}) if name in self._texts else (),
            higher_is_better=direction,
            directed_by=source,
            on_request=aside and name not in (*settings.higher_is_better, *settings.lower_is_better),
        )

    def _corrected(self, definition: Definition, *sides: Estimator) -> tuple[Estimator, ...]:
        labelled = [any(column.labels for column in each.columns) for each in sides]
        if not (
            any(labelled) and (function := sides[0].correction) and self._edition.widens("labels_decide")
        ):
            return ()
        corrected = definition._replace(function=function)
        return tuple(
            build(corrected, partial(self._column, at), self._edition) if labelled[at] else sides[at]
            for at in (0, 1)
        )

    def _is_outcome(self, name: str) -> bool:
        return any(metric_fields(side).get(name) == "outcome" for side in self._sides)

    def _can_build(self, definition: Definition) -> bool:
        try:
            self._built(definition)
        except TouchstoneError:
            return False
        return True

    def _built(self, definition: Definition) -> list[Estimator]:
        if definition.function == "confident_and_wrong":  # each pack says what its own confidence is about
            return [
                build(definition, self._own_columns(side, definition), self._edition) for side in self._sides
            ]
        return [build(definition, partial(self._column, at), self._edition) for at in (0, 1)]

    def _column(self, side: int, reference: str) -> Column:
        return self._columns(reference)[side]

    def _own_columns(self, side: PackRows, definition: Definition) -> Columns:
        outcome = field_and_name(definition.arguments[0], self.fields)[1]
        if outcome in calibrated(side, [outcome]) and not self._edition.widens("blanks_excused"):
            return Columns(side, self._settings.optional)
        undeclared = type(side)(side.pack_id, side.items, replace(side.expected, metrics={}))
        return Columns(undeclared, self._settings.optional if outcome in calibrated(side, [outcome]) else ())

    def _shared_columns(self, reference: str) -> list[Column]:
        """Both sides' column, with one range. Neither side can excuse its own blanks."""
        first, second = (Columns(side).class_names(reference) for side in self._sides)
        if first and second:
            return [first, second]
        field, name = field_and_name(reference, self.fields)
        # Against a side that gave partial credit, a pass is a score of 1.
        own = [
            "outcome" if field == "score" and not _has(side, f"score.{name}") else field
            for side in self._sides
        ]
        columns = [
            Columns(side, (), labels)(f"{each}.{name}" if each else name)
            for side, labels, each in zip(self._sides, self._labels, own, strict=True)
        ]
        span = (
            (0.0, 1.0)
            if field in ("outcome", "")
            else _span([Columns(side).declared(name) for side in self._sides])
        )
        if any(
            (np.abs(each) > _LARGEST).any() for each in (*(column.values for column in columns), span or 0)
        ):
            message = (
                f"{name!r} has a value or a range beyond {_LARGEST:g}, too large to take differences of."
            )
            raise TouchstoneError.of("compare_error", message, "Give it in larger units.")
        outside = sum(outside_range(column.values, span) for column in columns)
        declared = all(column.optional for column in columns) and not self._edition.widens("blanks_excused")
        optional = declared or name in self._settings.optional
        return [
            replace(
                each,
                span=None if outside else span,
                outside_range=outside,
                optional=optional,
                is_outcome=field == "outcome",
            )
            for each in columns
        ]


def _fields(sides: Sides) -> dict[str, str]:
    fields = {name: "cost" for side in sides for name in side.items.costs}
    fields |= {
        name: "score" for side in sides for name, field in metric_fields(side).items() if field == "score"
    }
    outcomes = [name for side in sides for name, field in metric_fields(side).items() if field == "outcome"]
    # A declared name counts as a score on a side that has no value for it, unless it is the other's cost.
    scores = {name for side in sides for name in side.items.scores}
    fields |= {name: "cost" for side in sides for name in side.items.costs if name not in scores}
    return fields | {name: "score" if _both_kinds(name, sides) else "outcome" for name in outcomes}


def _defined(sides: Sides, chosen: Mapping[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, text in (
        pair for each in (*(side.expected.figures for side in sides), chosen) for pair in each.items()
    ):
        definition = parse_definition(name, text)
        if parse_definition(name, found.setdefault(name, text)) != definition:
            raise definition.mistake(
                f"it is defined as both {found[name]} and {text}.", "Give each its own name."
            )
    return found


def _has(side: PackRows, column: str) -> bool:
    return column in side.items.frame and side.items.frame[column].count() > 0


def _both_kinds(name: str, sides: Sides) -> bool:
    return all(any(_has(side, f"{field}.{name}") for side in sides) for field in ("outcome", "score"))


def _span(declared: list[MetricDeclaration]) -> Range | None:
    ranges = [each.range for each in declared if each.range]
    return (min(each[0] for each in ranges), max(each[1] for each in ranges)) if ranges else None


def gated(metrics: Sequence[ComparedMetric], settings: ComparisonSettings) -> list[ComparedMetric]:
    """Those named, or else all but the columns that have no direction and feed a figure that has."""
    if settings.metrics:
        return [each for each in metrics if each.name in settings.metrics]
    feeding = {name for each in metrics if each.higher_is_better is not None for name in each.reads}
    held = [
        each
        for each in metrics
        if not each.on_request and (each.higher_is_better is not None or each.name not in feeding)
    ]
    return held or list(metrics)


def of_two_kinds(name: str, sides: Sides) -> bool:
    """An outcome and a score that is no partial credit for it."""
    return _both_kinds(name, sides) and any(
        outside_range(side.column(f"score.{name}"), (0, 1))
        or (_has(side, f"outcome.{name}") and _has(side, f"score.{name}"))
        for side in sides
    )


def mistakes(
    metrics: Sequence[ComparedMetric], known: Collection[str], sides: Sides, settings: ComparisonSettings
) -> Iterator[Problem]:
    named = (*settings.metrics, *settings.higher_is_better, *settings.lower_is_better)
    for name in dict.fromkeys([*named, *(name for name in settings.optional if name != CONFIDENCE)]):
        if name not in known:
            yield Problem("metric_not_found", f"Neither side has a metric {name!r}.", suggestion(name, known))
    if clashing := [each.name for each in metrics if of_two_kinds(each.name, sides)]:
        message = f"These are yes/no outcomes on one side, but scores outside 0 to 1 on the other: {listing(clashing)}."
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
        if (span := each.base.span) and (settings.margin or 0) >= span[1] - span[0]:
            message = f"A margin of {settings.margin:g} covers the whole range of {each.name!r}, so it tests nothing."
            yield Problem(
                "compare_error", message, "Give it in the metric's units: 0.02 for two points of a rate."
            )
