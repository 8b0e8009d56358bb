"""A Polars or pandas frame as Items, under the same rules as a file."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from typing import Any
from uuid import UUID

import polars as pl

from touchstone.contracts.booleans import CASED_LITERALS
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.items.assembly import assemble, refuse
from touchstone.items.fields import MAPS, SCALARS, is_error, kind_of, misshapen, typed
from touchstone.items.line_reader import column_name, refuse_too_many_names
from touchstone.items.pandas_columns import pandas_columns, whole_if_so
from touchstone.items.table import Items
from touchstone.text import listing, normal_form

# Taking `cluster_id` or `error_message` for a stratum would hide what it says.
_TELLING = ("cluster", "error")


def items_from_frame(frame: Any, strata: Collection[str] = (), named: Collection[str] = ()) -> Items:
    """Maps come as structs, or flat as `outcome.correct`. Any other column is a stratum if `strata` names it,
    and is otherwise taken by what it holds. Whole numbers may be labels, so they are taken only if `named`.
    """
    plain = ((column.name, _plain(column)) for column in _columns(frame))
    given = [(name, column, _place(name, column, strata, named)) for name, column in plain]
    if not any(place == "item_id" for _, _, place in given):
        raise TouchstoneError.of(
            "row_invalid",
            "The frame has no item_id column.",
            "Add one that names each item, the same in every run; a pandas index named item_id will do.",
        )
    errors = [column for _, column, place in given if place == "error"]
    columns = [
        each for _, column, place in given if place and place != "error" for each in _flat(column, place)
    ]
    problems = [misshapen(each.name, None, f"of type {each.dtype}") for each in columns if not _scalar(each)]
    problems += [
        Problem("row_invalid", f"Two columns give {name}.", "Keep one of them.", subject=name)
        for name, times in Counter(each.name for each in columns).items()
        if times > 1
    ]
    refuse(problems, None)
    refuse_too_many_names([each.name for each in columns])
    rows, problems = typed(pl.DataFrame(columns).with_row_index("line", 1))
    refuse(problems, None)
    if errors:
        rows = rows.with_columns(error=pl.any_horizontal(map(_failed, errors)))
    items = assemble(rows, ())
    unused = [name for name, _, place in given if not place]
    return replace(items, warnings=(*_left_out(unused), *items.warnings))


def _left_out(names: list[str]) -> Iterator[Problem]:
    if names:
        yield warning(
            "unknown_fields",
            f"It is not clear what these columns are, so they are not analysed: {listing(names)}.",
            f"To use one, rename it as in outcome.{names[0]}, score.{names[0]} or stratum.{names[0]}, "
            "or to a field such as cluster or error.",
        )


def _columns(frame: Any) -> Iterator[pl.Series]:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().iter_columns()
    if (pandas := sys.modules.get("pandas")) and isinstance(frame, pandas.DataFrame):
        return pandas_columns(frame)
    message = f"Rows cannot be read from a {type(frame).__name__}."
    raise TouchstoneError.of("row_invalid", message, "Give a Polars or pandas frame.")


def _plain(column: pl.Series) -> pl.Series:
    """With null for every blank, and without a name, which Polars could take for a pattern."""
    column = column.alias("")
    if column.dtype == pl.String:
        return column.replace("", None)
    if column.dtype == pl.Float32:
        # By way of its shortest digits, or a confidence of 0.9 would fall just short of 0.9.
        column = column.cast(pl.String)
    elif not (column.dtype.is_float() or column.dtype.is_decimal()):
        return column
    return column.cast(pl.Float64).fill_nan(None)


def _place(name: str, column: pl.Series, strata: Collection[str], named: Collection[str]) -> str | None:
    field, dot, key = name.partition(".")
    field = field.strip().casefold().replace(" ", "_")
    if field == "fingerprint":
        if not dot and normal_form(name) not in strata and not _measures(column):
            return field
    elif field == "weight" and (dot or normal_form(name) in strata):
        pass
    elif field == "error" or (field in SCALARS and not dot):
        return field
    if normal_form(name) in strata:
        return column_name("stratum", name)
    if field in MAPS:
        return column_name(field, key) if dot else field
    kind = _kind(name, column)
    if normal_form(name) in named and column.dtype.is_integer():
        kind = _kind(name, column.cast(pl.Float64))
    return kind and column_name(kind, name)


def _measures(column: pl.Series) -> bool:
    """Whether a column holds results, as one called `fingerprint` does in a test of biometrics."""
    return _kind("", column) == "outcome" or whole_if_so(column).dtype.is_float()


def _kind(name: str, column: pl.Series) -> str | None:
    values = column.drop_nulls()
    if column.dtype == pl.Boolean:
        return "outcome"
    if column.dtype.is_float():
        # Booleans become such floats as soon as one is missing.
        return "outcome" if len(values) and values.is_in([0.0, 1.0]).all() else "score"
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum) or not len(values):
        return None
    # One "N/A" turns a column of booleans or numbers into text.
    if values.cast(pl.String).is_in(list(CASED_LITERALS)).sum() * 2 > len(values):
        return "outcome"
    numbers = column.dtype == pl.String and values.cast(pl.Float64, strict=False).count() * 2 > len(values)
    return None if numbers or any(word in name.casefold() for word in _TELLING) else "stratum"


def _flat(column: pl.Series, place: str) -> Iterator[pl.Series]:
    if place in MAPS and column.dtype == pl.Struct:
        for each in column.struct.unnest():
            yield from _flat(_plain(each), column_name(place, each.name))
    elif place in MAPS:
        # A plain column called `score` is a score of that name.
        if column.null_count() < len(column):
            yield from _flat(column, f"{place}.{place}")
    elif column.dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Date, pl.Datetime):
        yield _plain(column.cast(pl.String)).alias(place)
    elif place == "fingerprint":
        if _scalar(column):
            yield whole_if_so(column).alias(place)
    elif kind_of(place) not in ("item_id", "pack_id", "cluster", "stratum"):
        yield column.alias(place)
    elif column.dtype == pl.Object and all(isinstance(value, int | UUID | date | None) for value in column):
        yield pl.Series(place, [None if value is None else str(value) for value in column], pl.String)
    else:
        yield whole_if_so(column).alias(place)


def _failed(column: pl.Series) -> pl.Expr:
    """An error may be an object, or be spread over columns such as `error.message`."""
    nested = column.dtype.is_nested() or column.dtype == pl.Object
    return is_error(pl.lit(column.is_not_null() if nested else column))


def _scalar(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Boolean) or column.dtype.is_numeric()
