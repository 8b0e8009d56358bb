"""The fields of a row, and the spellings that each one takes.

Every way of reading rows ends in `typed`, so that they all accept and refuse the same values.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from touchstone.contracts.booleans import ANSWERS
from touchstone.contracts.limits import LARGEST_REPLICATE, ROW_NAMES
from touchstone.errors import Problem

MAPS = ("stratum", "outcome", "score", "cost")
SCALARS: tuple[str, ...] = ("item_id", "pack_id", "replicate", "cluster", "error", "confidence", "trace_ref")
# Older rows hold anything under these names, so reading them refuses nothing.
LATER = ("fingerprint", "weight")
SCALARS += LATER
NUMERIC = ("outcome", "score", "cost", "confidence", "replicate", "weight")
MOST_PROBLEMS = 20

_NEVER = pl.lit(False)
_TRUE = [word for word, meaning in ANSWERS.items() if meaning]


class Part(NamedTuple):
    """Some rows: `line`, and a column for each field that they have, such as `outcome.correct`."""

    frame: pl.DataFrame
    problems: list[Problem]
    unknown: set[str]


class _Reading(NamedTuple):
    value: pl.Expr
    refused: pl.Expr = _NEVER


def kind_of(column: str) -> str:
    return column.partition(".")[0]


def typed(raw: pl.DataFrame) -> tuple[pl.DataFrame, list[Problem]]:
    """Columns of text, booleans or numbers as their final types, and the values that do not fit."""
    if "item_id" not in raw.columns:
        raw = raw.with_columns(item_id=pl.lit(None, pl.String))
    readings = {name: _reading(name, dtype) for name, dtype in raw.schema.items() if name != "line"}
    checks = {name: each.refused for name, each in readings.items() if each.refused is not _NEVER}
    failed = raw.select(check.any().alias(name) for name, check in checks.items()).row(0, named=True)
    problems = [
        _refusal(name, line, value)
        for name in [name for name in checks if failed[name]][:MOST_PROBLEMS]
        for line, value in raw.filter(checks[name]).select("line", name).head(MOST_PROBLEMS + 1).rows()
    ]
    return raw.select("line", *(each.value.alias(name) for name, each in readings.items())), problems


@lru_cache(maxsize=ROW_NAMES)
def _reading(name: str, dtype: pl.DataType) -> _Reading:
    column = pl.col(name).fill_nan(None) if dtype.is_float() else pl.col(name)
    return _RULES[kind_of(name)][0](column, dtype)


def _refusal(column: str, line: int, value: object) -> Problem:
    shown = "absent" if value is None else brief(value)
    remedy = f"Write {_RULES[kind_of(column)][1]}."
    return Problem("row_invalid", f"{column} is {shown}.", remedy, line=line, subject=column)


def misshapen(column: str, line: int | None, found: str) -> Problem:
    wanted = "an object of names and values" if column in MAPS else _RULES[kind_of(column)][1]
    return Problem("row_invalid", f"{column} is {found}.", f"Write {wanted}.", line=line, subject=column)


def brief(value: object) -> str:
    return repr(f"{value[:60]}..." if isinstance(value, str) and len(value) > 60 else value)


def _stratum(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    return _Reading(column if dtype == pl.Categorical else column.cast(pl.String).cast(pl.Categorical))


def _cluster(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    text = column.cast(pl.String).str.strip_chars()
    # Normalising is slow, and leaves ASCII as it is.
    composed = pl.when(text.str.len_bytes() != text.str.len_chars()).then(text).str.normalize("NFC")
    return _name(composed.fill_null(text), pl.String())


def _pack_id(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    return _Reading(_name(column, dtype).value.cast(pl.Categorical))


def _item_id(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    text = column.cast(pl.String)
    return _Reading(text, text.fill_null("") == "")


def _name(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    text = column.cast(pl.String)
    return _Reading(pl.when(text != "").then(text))


def _error(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    return _Reading(is_error(column))


def is_error(column: pl.Expr) -> pl.Expr:
    return ~column.cast(pl.String).fill_null("").is_in(["", "false", "False", "0", "0.0"])


def _outcome(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    if dtype == pl.Boolean:
        return _Reading(column)
    if dtype.is_numeric():
        return _Reading(column == 1, (column != 0) & (column != 1))
    word, number = column.str.to_lowercase(), column.cast(pl.Float64, strict=False)
    true = word.is_in(_TRUE) | number.eq_missing(1)
    return _Reading(true, ~(true | word.is_in(list(ANSWERS)) | number.eq_missing(0)))


def _number(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    number = column.cast(pl.Float64, strict=False)
    if dtype != pl.String:
        return _Reading(number, number.is_infinite())
    number = pl.when(column == "true").then(1.0).when(column == "false").then(0.0).otherwise(number)
    return _Reading(number.fill_nan(None), number.is_infinite().fill_null(column.is_not_null()))


def _weight(column: pl.Expr, dtype: pl.DataType) -> _Reading:
    """NaN stands for whatever is no weight."""
    number = pl.lit(None, pl.Float64) if dtype == pl.Boolean else column.cast(pl.Float64, strict=False)
    usable = pl.when(number.is_finite() & (number >= 0)).then(number).otherwise(float("nan"))
    return _Reading(pl.when(column.is_not_null()).then(usable))


def _bounded(largest: int, *, whole: bool) -> Callable[[pl.Expr, pl.DataType], _Reading]:
    def read(column: pl.Expr, dtype: pl.DataType) -> _Reading:
        number, refused = _number(column, dtype)
        outside = (number < 0) | (number > largest) | refused
        if whole:
            return _Reading(number.cast(pl.UInt32, strict=False), outside | (number != number.floor()))
        return _Reading(number, outside)

    return read


_RULES: dict[str, tuple[Callable[[pl.Expr, pl.DataType], _Reading], str]] = {
    "item_id": (_item_id, "text or a number that names the item, the same in every run"),
    "pack_id": (_pack_id, "the pack's name"),
    "cluster": (_cluster, "text or a number that names the item's cluster"),
    "trace_ref": (_name, "the path of a file"),
    "fingerprint": (_name, "a hash of what was asked, as text"),
    "weight": (_weight, "a number from 0 up"),
    "error": (_error, "what went wrong, as text"),
    "replicate": (_bounded(LARGEST_REPLICATE, whole=True), f"a whole number from 0 to {LARGEST_REPLICATE:,}"),
    "confidence": (_bounded(1, whole=False), "a number from 0 to 1"),
    "stratum": (_stratum, "text or a number"),
    "outcome": (_outcome, "true or false, or null if nothing was observed; a graded value goes under score"),
    "score": (_number, "a finite number, or null if nothing was observed"),
    "cost": (_number, "a finite number, or null if nothing was observed"),
}
