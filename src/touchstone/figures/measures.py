"""What is measured in a pack: its columns, and the figures that are defined on them."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from touchstone.contracts.definitions import Definition, parse_definition
from touchstone.contracts.estimates import MetricFacts
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.estimators.interface import ClassNames, Column, Estimator, Family, ItemMean, Labels, Unfit
from touchstone.estimators.intervals import Bools, Floats, Ints, Range
from touchstone.estimators.mix import MixedMean
from touchstone.estimators.weighted import Reweighted, WeightedMean
from touchstone.figures.classifier import is_raw
from touchstone.figures.derived_columns import argument_column, class_argument, class_column, numeric
from touchstone.figures.editions import Edition
from touchstone.figures.pack_rows import PackRows, Tally
from touchstone.text import suggestion

CONFIDENCE = "confidence"
FIELDS = ("outcome", "score", "cost")
_ROUNDING = 1e-6  # of a range's width: in single precision a cosine can come out as 1.0000001
_signature = cache(inspect.signature)


@dataclass(frozen=True)
class Columns:
    """A pack's columns, by the names that a definition gives them: `errors`, or `score.errors`."""

    pack: PackRows
    optional: Collection[str] = ()  # beyond those that the pack declares
    labels: Mapping[str, Labels] = field(default_factory=dict)

    def __call__(self, reference: str) -> Column:
        if named := self.class_names(reference):
            return named
        kind, name = field_and_name(reference, column_fields(self.pack))
        values, declared = self.pack.column(f"{kind}.{name}" if kind else name), self.declared(name)
        span = (0.0, 1.0) if kind in ("outcome", "") else declared.range
        outside = outside_range(values, span) if kind != "outcome" else 0
        return Column(
            name=name,
            values=values,
            span=None if outside else span,
            outside_range=outside,
            is_outcome=kind == "outcome",
            is_cost=kind == "cost",
            higher_is_better=declared.higher_is_better,
            optional=name in self.optional or declared.optional,
            error_rows=self.pack.errors_with(values) if kind == "cost" else 0,
            failed=self.pack.error if kind == "cost" else None,
            labels=self.labels.get(name),
            weight=self.pack.weight,
            mix=self.pack.expected.mix,
        )

    def class_names(self, reference: str) -> ClassNames | None:
        name = reference.strip('`"')
        plain = name.partition(".")[0] in FIELDS and "." in name
        found = None if plain or name in column_fields(self.pack) else class_column(self.pack, name)
        return found and replace(found, weight=self.pack.weight, mix=self.pack.expected.mix)

    def declared(self, name: str) -> MetricDeclaration:
        return self.pack.expected.metrics.get(name, MetricDeclaration())


def field_and_name(reference: str, fields: Mapping[str, str]) -> tuple[str, str]:
    kind, _, name = reference.partition(".")
    if kind in FIELDS and name:
        return kind, name
    name = reference.strip('`"')
    if name not in fields and name != CONFIDENCE:
        raise Unfit(f"there is no outcome, score or cost named {name!r}.", suggestion(name, fields))
    return fields.get(name, ""), name


def column_fields(pack: PackRows) -> dict[str, str]:
    return dict.fromkeys(pack.items.costs, "cost") | metric_fields(pack)


def metric_fields(pack: PackRows) -> dict[str, str]:
    """The outcomes and scores that the rows have, and those that the pack declared."""
    items, expected = pack.items, pack.expected
    fields = dict.fromkeys(items.outcomes, "outcome")
    for name in items.scores:
        if name not in fields or items.frame[f"score.{name}"].count():
            fields[name] = "score"
    if expected.calibrates:
        fields.setdefault(expected.calibrates, "outcome")
    # Nothing says that a metric which no row has lies between 0 and 1.
    unseen = expected.metrics.keys() - {*fields, *items.costs, *expected.figures, CONFIDENCE}
    return fields | dict.fromkeys(sorted(unseen), "score")


def calibrated(pack: PackRows, chosen: Collection[str]) -> list[str]:
    """The outcomes that the pack's confidence is a claim about."""
    declared = pack.expected.calibrates
    has_confidence = declared or pack.items.frame[CONFIDENCE].count()
    return [name for name in chosen if has_confidence and name in pack.items.outcomes] or [
        *filter(None, [declared])
    ]


def outside_range(values: Floats, span: Range | None) -> int:
    if span is None:
        return 0
    slack = _ROUNDING * span[1] - _ROUNDING * span[0]
    return int(((values < span[0] - slack) | (values > span[1] + slack)).sum())


def default_figures(
    pack: PackRows, calibrate: Collection[str], edition: Edition
) -> Iterator[tuple[Definition, str]]:
    """Each with what it is a default for, in the order of the columns."""
    subjects = [
        (f"{kind}s", kind, name)
        for name, kind in metric_fields(pack).items()
        if not is_raw(name, pack.expected)
    ]
    subjects += [("calibrated", "outcome", name) for name in calibrated(pack, calibrate)]
    for over, kind, name in subjects:
        for default in edition.default_figures:
            if default.over == over:
                yield Definition(default.name.format(name), default.function, (f"{kind}.{name}",)), over


def defined_figures(pack: PackRows, chosen: Mapping[str, str]) -> Iterator[Definition]:
    """Those frozen for the pack, and those chosen later."""
    for name, text in {**chosen, **pack.expected.figures}.items():
        definition = parse_definition(name, text)
        if parse_definition(name, chosen.get(name, text)) != definition:
            raise definition.mistake(f"the plan froze it as {text}.", "Give yours another name.")
        yield definition


def build(definition: Definition, column: Callable[[str], Column], edition: Edition) -> Estimator:
    """Each argument is read as the estimator's signature asks."""
    made = edition.estimator(definition)
    signature = _signature(made)
    implied = {CONFIDENCE: CONFIDENCE} if CONFIDENCE in signature.parameters else {}
    readers: dict[object, Callable[[str], Any]] = {
        **{each: each for each in (int, float, str)},
        Column: lambda text: numeric(argument_column(text, column)),
        ClassNames: lambda text: class_argument(argument_column(text, column)),
        Family: lambda text: Family(text, column),
    }
    try:
        given = signature.bind(*definition.arguments, **(implied | dict(definition.keywords))).arguments
        arguments = {
            name: readers[signature.parameters[name].annotation](text) for name, text in given.items()
        }
        estimator = _weighing(made(**arguments), definition)
    except (TypeError, ValueError):
        shape = ", ".join(name for name in signature.parameters if name not in implied)
        raise definition.mistake(
            "its arguments do not fit.", f"Write {definition.function}({shape})."
        ) from None
    except Unfit as unfit:
        raise definition.mistake(*unfit.args) from None
    return estimator


def _weighing(estimator: Estimator, definition: Definition) -> Estimator:
    """Every figure passes here, so none can ignore the items' weights."""
    weight, mix = estimator.columns[0].weight, estimator.columns[0].mix
    if isinstance(estimator, ItemMean):
        in_cells = estimator if weight is None else WeightedMean(estimator)
        return MixedMean(estimator, mix, in_cells) if mix else in_cells
    if weight is None or estimator.weighs or (weight == weight[0]).all():
        return estimator
    raise Unfit(
        f"{definition.function} cannot take weights, and the rows have them.",
        "For this figure, use rows without weights.",
    )


def tally_of(estimator: Estimator, pack: PackRows) -> Tally:
    """A row that lacks an optional column is excused."""
    excused: Bools | bool = False
    for column in estimator.columns:
        excused = np.isnan(column.values) | excused if column.optional else excused
    return pack.tally(estimator.values, excused)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One figure of one pack, before it is split into cells."""

    estimator: Estimator
    facts: MetricFacts
    tally: Tally
    flags: tuple[str, ...] = ()  # those that hold in every cell
    # What the checks on its assumptions found. None if one could not be made.
    alike: bool | None = None
    odd_replicates: list[int] | None = None
    # What the deciding limits allow for, each beside a flag:
    blanks: Tally | None = None  # with no blank excused
    corrected: Estimator | None = None  # with trusted labels
    blocks: Ints | None = None  # clusters of neighbouring items

    @classmethod
    def of(
        cls,
        definition: Definition,
        columns: Columns,
        edition: Edition,
        *,
        defined: bool = False,
        like: "Measure | None" = None,
    ) -> "Measure":
        if defined and definition.name in columns.optional:  # a figure is optional through its columns
            columns = replace(columns, optional={*column_fields(columns.pack), CONFIDENCE})
        estimator, declared = build(definition, columns, edition), columns.declared(definition.name)
        stated = declared.higher_is_better
        facts = MetricFacts(
            metric=definition.name,
            pack_id=columns.pack.pack_id,
            kind=estimator.kind,
            definition=estimator.words if defined or isinstance(estimator, Reweighted) else "",
            range=estimator.span,
            unit=declared.unit,
            higher_is_better=estimator.higher_is_better if stated is None else stated,
            optional=any(each.optional for each in estimator.columns),
            outside_range=sum(each.outside_range for each in estimator.columns),
        )
        return cls(
            estimator=estimator,
            facts=facts,
            tally=like.tally if like else tally_of(estimator, columns.pack),
            flags=flags_of(estimator),
        )


def unmixed(keys: tuple[str, ...], *estimators: Estimator) -> tuple[str, ...]:
    """The flag of a whole pack's figure that cannot be put at the plan's mix."""
    lacking = not keys and any(each.columns[0].mix and not isinstance(each, MixedMean) for each in estimators)
    return ("mix_not_applied",) if lacking else ()


def flags_of(estimator: Estimator) -> tuple[str, ...]:
    found = {
        "outside_range": any(each.outside_range for each in estimator.columns),
        "error_costs": any(each.error_rows for each in estimator.columns),
    }
    return tuple(code for code, holds in found.items() if holds)
