"""Columns that the rows do not hold as such: conditions, as in `score>=5`, and columns of class names."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np

from touchstone.conditions import INEQUALITIES, ORDERINGS, Condition, OtherColumn, parse_condition
from touchstone.contracts import limits
from touchstone.contracts.definitions import parse_definition
from touchstone.errors import TouchstoneError
from touchstone.estimators.interface import ClassNames, Column, Unfit
from touchstone.estimators.intervals import Floats
from touchstone.figures.pack_rows import PackRows
from touchstone.text import normal_form, suggestion

Lookup = Callable[[str], Column]

_LOOSE = ("~=", "!~")


def argument_column(text: str, lookup: Lookup) -> Column:
    """Text that names a column is that column, whatever else it could be read as."""
    try:
        condition = parse_condition(text)
    except TouchstoneError:
        return lookup(text)
    try:
        named = lookup(text)
    except Unfit:
        return lookup(condition.column) if condition.is_column else _holds(condition, lookup)
    if condition.is_column or not np.isnan(named.values).all():
        return named
    try:
        return _holds(condition, lookup)
    except Unfit:
        return named


def named_columns(figures: Mapping[str, str]) -> tuple[str, ...]:
    """Whatever the arguments of these definitions could name."""
    definitions = (parse_definition(*each) for each in figures.items())
    found = [text for each in definitions for text in (*each.arguments, *each.keywords.values())]
    for text in found.copy():
        with suppress(TouchstoneError):
            found += parse_condition(text).columns
    return tuple(dict.fromkeys(found))


def numeric(column: Column) -> Column:
    if isinstance(column, ClassNames):
        example = f'{column.name}=="{next(iter(column.classes), "yes")}"'
        raise Unfit(f"{column.name!r} holds names, not numbers.", f"Write a condition, such as {example}.")
    return column


def as_classes(column: Column) -> ClassNames:
    """Each number of a column of numbers is a class."""
    if isinstance(column, ClassNames):
        return column
    numbers = np.unique(column.values[~np.isnan(column.values)])
    codes = np.where(np.isnan(column.values), np.nan, np.searchsorted(numbers, column.values))
    return ClassNames(
        **_fields(replace(column, values=codes)), classes=tuple(f"{each:.15g}" for each in numbers)
    )


def class_column(pack: PackRows, name: str) -> ClassNames | None:
    """From the outcomes `NAME=CLASS`, of which a row has one true, or else from a stratum."""
    if held := [each for each in pack.items.outcomes if each.startswith(f"{name}=")]:
        codes, times = np.zeros(len(pack.item)), np.zeros(len(pack.item), np.int32)
        for code, each in enumerate(held):
            rows = pack.items.frame[f"outcome.{each}"].arg_true().to_numpy()
            codes[rows] = code
            times[rows] += 1
        classes = tuple(each.removeprefix(f"{name}=") for each in held)
        return ClassNames(name=name, values=np.where(times == 1, codes, np.nan), classes=classes)
    if name not in pack.items.strata:
        return None
    by_item, values = pack.stratum(name)
    unknown = (by_item == len(values) - 1)[pack.item] | pack.error
    return ClassNames(
        name=name, values=np.where(unknown, np.nan, by_item[pack.item]), classes=tuple(map(str, values[:-1]))
    )


def class_argument(column: Column) -> ClassNames:
    found = as_classes(column)
    if len(found.classes) > limits.CLASSES:
        cause = f"{column.name!r} has {len(found.classes):,} classes, and the limit is {limits.CLASSES}."
        raise Unfit(cause, "Check that it holds class names.")
    return found


def _holds(condition: Condition, lookup: Lookup) -> Column:
    """Blank wherever one of its columns is."""
    columns, sign, other = list(map(lookup, condition.columns)), condition.operator, condition.other
    first = columns[0]
    if condition.percent and (np.abs(numeric(first).values) > 1).any():
        cause = f"{first.name!r} has numbers over 1, and is compared with a percentage."
        raise Unfit(cause, condition.either_scale())
    if sign is None:
        if (
            not numeric(first).is_outcome
            and (first.values * (1 - first.values) != 0)[~np.isnan(first.values)].any()
        ):
            raise Unfit(
                f"{first.name!r} is a number, not a yes or a no.", f"Compare it, as in {first.name}>=1."
            )
        found = first.values == 1
    elif sign in ORDERINGS:
        bar = other if isinstance(other, float) else numeric(columns[1]).values
        found = ORDERINGS[sign](numeric(first).values, bar)
    else:
        found = np.equal(*_sides(columns, other, sign))
    turned = condition.negated != (sign in INEQUALITIES)
    against = (
        columns[1].name if columns[1:] else f'"{other}"' if isinstance(other, str) else f"{other or 0:.15g}"
    )
    direction = first.higher_is_better if sign is None else None
    return replace(
        Column(**_fields(first)),
        name=f"{'not ' * condition.negated}{first.name}{f' {sign} {against}' if sign else ''}",
        values=np.where(np.isnan(first.values) | np.isnan(columns[-1].values), np.nan, found != turned),
        span=(0.0, 1.0),
        outside_range=sum(each.outside_range for each in columns),
        is_outcome=True,
        higher_is_better=None if direction is None else not direction,
        optional=all(each.optional for each in columns),
        error_rows=max(each.error_rows for each in columns),
        failed=None,
        labels=None,
        parts=tuple(each.name for each in columns),
    )


def _fields(column: Column) -> dict[str, Any]:
    return {each.name: getattr(column, each.name) for each in fields(Column)}


def _sides(
    columns: list[Column], other: OtherColumn | float | str | None, sign: str
) -> tuple[Floats, Floats | float]:
    """Numbers that are equal where the two sides are."""
    if not isinstance(other, str) and not any(isinstance(each, ClassNames) for each in columns):
        return columns[0].values, other if isinstance(other, float) else columns[1].values
    named = list(map(as_classes, columns))
    wanted = (
        normal_form(other)
        if isinstance(other, str)
        else f"{other:.15g}"
        if isinstance(other, float)
        else None
    )
    if sign in _LOOSE:
        named = [replace(each, classes=tuple(map(str.casefold, each.classes))) for each in named]
        wanted = wanted and wanted.casefold()
    classes = sorted({name for each in named for name in each.classes})
    if wanted is None:
        return named[0].coded_as(classes), named[1].coded_as(classes)
    if wanted not in classes and sign not in ("===", "!=="):  # a misspelt "unsafe" would make every row safe
        remedy = (
            f"{suggestion(wanted, classes)} If it is right, and no row has it, compare with === (or !==)."
        )
        raise Unfit(f"no row's {named[0].name!r} is {wanted!r}.", remedy)
    return named[0].coded_as(classes), classes.index(wanted) if wanted in classes else -1
