"""Lines read one at a time: the path that takes any line, and that says what is wrong with a bad one."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any

import polars as pl

from touchstone.contracts import limits
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.fields import MAPS, MOST_PROBLEMS, SCALARS, Part, brief, misshapen, typed
from touchstone.text import normal_form

PADDING = " \t\r\ufeff"
# The closing quote is optional, or a search of a cut-off line would start again at each escaped one.
STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'

# An object becomes a tuple of pairs, which keeps a repeated key in sight. A number stays as written.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_float=str,
    parse_int=str,
    parse_constant=lambda word: None if word == "NaN" else word,
).decode
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING_OR_BRACKET = re.compile(rf"{STRING}|([\[\]{{}}])")
_SCALARS = frozenset(SCALARS)
_BLANKS_AT_ONCE = 500_000

Row = dict[str, str | None]


def read_exactly(lines: Iterable[tuple[int, str]]) -> list[Part]:
    rest = iter(lines)
    parts: list[Part] = []
    columns: set[str] = set()
    for first in rest:
        parts.append(_read_some(chain([first], rest)))
        columns.update(parts[-1].frame.columns)
        refuse_too_many_names(columns)
        if sum(len(part.problems) for part in parts) > MOST_PROBLEMS:
            break
    return parts


def _read_some(lines: Iterable[tuple[int, str]]) -> Part:
    """Stops once there are many blanks, so that one wide row does not make work of every narrow one."""
    rows: list[Row] = []
    numbers: list[int] = []
    problems: list[Problem] = []
    unknown: set[str] = set()
    columns: set[str] = {"item_id"}
    values = 0
    for number, line in lines:
        if not (text := line.strip(PADDING)):
            continue
        try:
            row = _flattened(_members(text, number), number, unknown)
            if "\\ud" in text or "\\uD" in text:
                _refuse_surrogates(row, number)
        except TouchstoneError as error:
            problems += error.problems
            if len(problems) > MOST_PROBLEMS:
                break
        else:
            rows.append(row)
            numbers.append(number)
            if not columns.issuperset(row):
                columns.update(row)
                refuse_too_many_names(columns)
            if len(rows) * len(columns) - (values := values + len(row)) > _BLANKS_AT_ONCE:
                break
    raw = {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in columns}
    frame, refusals = typed(pl.DataFrame({"line": pl.Series(numbers, dtype=pl.UInt32), **raw}))
    return Part(frame, problems + refusals, unknown)


def refuse_too_many_names(columns: Collection[str]) -> None:
    if len(columns) > limits.ROW_NAMES and sum("." in column for column in columns) > limits.ROW_NAMES:
        raise TouchstoneError.of(
            "too_large",
            f"The rows use more than {limits.ROW_NAMES:,} names for strata, outcomes, scores and costs.",
            "Use the same names on every row, and put what tells rows apart in item_id or a stratum's value.",
        )


@lru_cache(maxsize=2 * limits.ROW_NAMES)
def column_name(field: str, key: str) -> str:
    return f"{field}.{normal_form(key)}"


def _members(text: str, number: int) -> tuple[tuple[str, Any], ...]:
    if text.count("[") + text.count("{") > limits.NESTING and _too_deep(text):
        message = f"This row is nested more than {limits.NESTING} levels deep."
        raise TouchstoneError.of("too_large", message, "Move the detail to a trace file.", line=number)
    remedy = "Write one whole JSON object on each line."
    if text.startswith("["):
        remedy += " `jq -c '.[]'` turns an array into such lines."
        raise TouchstoneError.of("row_malformed", "This line opens a JSON array.", remedy, line=number)
    try:
        members = _decode(text)
    except json.JSONDecodeError as error:
        if text.startswith("{") and not text.endswith("}"):
            message = "This line ends before its row does: it was cut off, or the row spans several lines."
        else:
            message = f"This line is not JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1}."
        raise TouchstoneError.of("row_malformed", message, remedy, line=number) from None
    if not isinstance(members, tuple):
        raise TouchstoneError.of("row_malformed", "This line is not a JSON object.", remedy, line=number)
    return members


def _too_deep(text: str) -> bool:
    steps = (1 if found in "[{" else -1 for found in _STRING_OR_BRACKET.findall(text) if found)
    return any(depth > limits.NESTING for depth in accumulate(steps))


def _flattened(members: tuple[tuple[str, Any], ...], number: int, unknown: set[str]) -> Row:
    cells: list[tuple[str, Any]] = []
    for field, value in members:
        if field in _SCALARS:
            cells.append((field, value))
        elif field not in MAPS:
            unknown.add(field)
        elif type(value) is tuple:
            cells += [(column_name(field, key), each) for key, each in value]
        elif value is not None and value != []:  # PHP and Lua write an empty map as []
            raise TouchstoneError(misshapen(field, number, _described(value)))
    row = {name: value if type(value) is str else _spelled(name, value, number) for name, value in cells}
    if len(row) < len(cells) or len(dict(members)) < len(members):
        raise TouchstoneError(*_repeated(members, number), *_repeated(cells, number))
    return row


def _spelled(column: str, value: object, number: int) -> str | None:
    if value is None or column == "fingerprint":  # rows from before it had a meaning hold anything there
        return None
    if column == "pack_id" and type(value) is not bool:
        return json.dumps(value)  # the merge overwrites whatever a pack puts here
    if value is True or value is False or column in ("error", "weight"):
        return "true" if value else "false"
    raise TouchstoneError(misshapen(column, number, _described(value)))


def _described(value: object) -> str:
    return "an object" if type(value) is tuple else "a list" if type(value) is list else brief(value)


def _repeated(members: Iterable[tuple[str, Any]], number: int) -> Iterator[Problem]:
    seen = set()
    for name, _ in members:
        if name in seen:
            message = f"This row gives {brief(name)} twice."
            yield Problem("row_invalid", message, "Keep one of them.", line=number, subject=name)
        seen.add(name)


def _refuse_surrogates(row: Row, number: int) -> None:
    if row.get("error") and _SURROGATE.search(row["error"] or ""):
        row["error"] = "true"  # a message is often cut short, and only its presence counts
    if _SURROGATE.search(row.get("fingerprint") or ""):
        row["fingerprint"] = None
    if _SURROGATE.search(row.get("weight") or ""):
        row["weight"] = "text"
    for name, value in row.items():
        if _SURROGATE.search(name + (value or "")):
            message = f"{name!r} holds half of a surrogate pair, which is not a character."
            raise TouchstoneError.of("row_invalid", message, "Write whole characters.", line=number)
