"""JSON Lines, and JSON that holds a table."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.reader import decode_text
from touchstone.importers.documents import decode
from touchstone.importers.tables.json_columns import JsonColumns, JsonObject
from touchstone.tables.grid import Grid
from touchstone.text import listing, suggestion

_FIRST_BLOCK = 64 * limits.KIB
_BLOCK = 2 * limits.MIB
_CHECKED_FOR_REPEATS = limits.MIB
_ROWS_AT_ONCE = 5_000
_LINES = msgspec.json.Decoder(JsonObject)
_FIRST_LINE = re.compile(rb"\s*(\{[^\n]*\})\s*?\n\s*\{")
_WHAT = "a row of a table"


def read_json_table(
    content: Callable[[], bytes], path: Path, key: str | None, is_wanted: Callable[[str], bool]
) -> tuple[Grid, list[str]]:
    """The table, and the keys of any other lists of rows. Only the columns that are wanted are kept."""
    text = content().removeprefix(BOM_UTF8)
    # Many tools write JSON Lines under the name .json.
    has_lines = not text[:_BLOCK].lstrip().startswith(b"[") and (
        path.suffix.lower() != ".json" or _starts_with_a_line(text)
    )
    if has_lines and key:
        raise TouchstoneError.of(
            "import_error", "This file holds one table.", "Leave out --sheet.", path=path
        )
    columns = JsonColumns(path, is_wanted)
    others: list[str] = []
    try:
        if has_lines:
            _read_lines(text, path, columns)
        else:
            rows, others = _document(text, path, key)
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                part = rows[start : start + _ROWS_AT_ONCE]
                columns.add(range(start + 1, start + 1 + len(part)), part)
    except TouchstoneError:
        decode_text(text, path)  # another encoding is the likelier cause
        raise
    _refuse_two_values(text[:_CHECKED_FOR_REPEATS], has_lines, columns.wanted_keys(), path)
    del text

    def reread(wanted: Callable[[str], bool]) -> Grid:
        return read_json_table(content, path, key, wanted)[0]

    return columns.grid(has_lines, reread), others


def _refuse_two_values(head: bytes, has_lines: bool, wanted: set[str], path: Path) -> None:
    """An export of joined tables repeats a key in every row, so the first rows show it. Fast parsers take the last."""

    def check(pairs: list[tuple[str, Any]]) -> JsonObject:
        found = dict(pairs)
        for key, value in pairs if len(found) < len(pairs) else ():
            if key in wanted and repr(value) != repr(found[key]):  # as text, since NaN does not equal itself
                cause = f"A row gives {key!r} twice, with different values."
                raise TouchstoneError.of("table_ambiguous", cause, "Rename one.", path=path)
        return found

    if has_lines:
        head = b"[" + b",".join(line for line in head.splitlines() if line.strip())
    with suppress(ValueError, RecursionError):  # the head ends part way
        json.loads(head.decode(errors="replace"), object_pairs_hook=check)


def _starts_with_a_line(content: bytes) -> bool:
    with suppress(TouchstoneError):
        if found := _FIRST_LINE.match(content):
            decode(found[1], msgspec.Raw, Path(), _WHAT)
            return True
    return False


def _read_lines(content: bytes, path: Path, columns: JsonColumns) -> None:
    start, line = 0, 1
    content = content if b"\n" in content else content.replace(b"\r", b"\n")
    while start < len(content):
        end = content.find(b"\n", start + (_BLOCK if start else _FIRST_BLOCK)) + 1 or len(content)
        block = content[start:end]
        lines = range(line, line + block.count(b"\n") + (not block.endswith(b"\n")))
        if not columns.add_in_bulk(lines, block):
            columns.add(*_rows(lines, block, path))
        start, line = end, lines.stop


def _rows(lines: range, block: bytes, path: Path) -> tuple[Sequence[int], list[JsonObject]]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if len(rows := _LINES.decode_lines(block)) == len(lines):
            return lines, rows
    written = {at: text for at, text in zip(lines, block.split(b"\n"), strict=False) if text.strip()}
    return list(written), [_row(text, path, at) for at, text in written.items()]


def _row(text: bytes, path: Path, line: int) -> JsonObject:
    try:
        row = decode(text, object, path, _WHAT, line)
    except TouchstoneError as error:
        cause = error.problems[0].message
        if error.problems[0].code == "log_cut_off":
            cause = "This line ends before its row does: it was cut off, or the row spans several lines."
        remedy = "Write one JSON object on each line, or put them all in one array."
        raise TouchstoneError.of("table_malformed", cause, remedy, path=path, line=line) from None
    if not isinstance(row, dict):
        remedy = "Write one JSON object on each line."
        raise TouchstoneError.of("table_malformed", "This is not an object.", remedy, path=path, line=line)
    return row


def _document(content: bytes, path: Path, key: str | None) -> tuple[list[JsonObject], list[str]]:
    document = decode(content, object, path, "a table")
    tables = dict(_tables(document, "", 3))
    if not tables:
        remedy = "Give a log of a tool that `touchstone import --help` lists, or an array of objects, one for each row."
        raise TouchstoneError.of(
            "format_unknown",
            "This JSON holds no table, and is no log that Touchstone knows.",
            remedy,
            path=path,
        )
    if key and key not in tables:
        cause = f"No list of rows has the key {key!r}."
        raise TouchstoneError.of("sheet_unknown", cause, suggestion(key, filter(None, tables)), path=path)
    if not key and len(tables) > 1:
        cause = f"The results could be in any of these lists: {listing(tables)}."
        raise TouchstoneError.of("table_ambiguous", cause, "Choose one with --sheet.", path=path)
    rows = tables.pop(key or next(iter(tables)))
    if (stray := next((at for at, row in enumerate(rows, 1) if not isinstance(row, dict)), None)) is not None:
        cause = f"Row {stray:,} is not an object with the fields of a row."
        raise TouchstoneError.of("table_malformed", cause, "Write it as the others are.", path=path)
    _refuse_one_page(document, len(rows), path)
    return rows, list(tables)


def _tables(value: Any, key: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Each list of rows, after the keys that lead to it."""
    if isinstance(value, list) and (any(isinstance(row, dict) for row in value) or not (value or key)):
        yield key, value
    elif isinstance(value, dict) and value:
        if rows := _as_pandas_writes(value):
            yield key, rows
        elif depth:
            for name, each in value.items():
                yield from _tables(each, f"{key}.{name}" if key else name, depth - 1)


def _as_pandas_writes(table: JsonObject) -> list[Any] | None:
    """Headings beside lists of cells, as MLflow has it too; or each column whole, as a list or by row number."""
    headings, data, columns = table.get("columns"), table.get("data"), list(table.values())
    if (
        isinstance(headings, list)
        and isinstance(data, list)
        and len(set(map(str, headings))) == len(headings)
    ):
        fitting = (row if isinstance(row, list) and len(row) == len(headings) else None for row in data)
        return [row and dict(zip(map(str, headings), row, strict=True)) for row in fitting]
    if all(isinstance(each, dict) and each.keys() == columns[0].keys() for each in columns):
        numbered = all(map(str.isdecimal, columns[0]))
        return [{name: each[at] for name, each in table.items()} for at in columns[0]] if numbered else None
    if all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
        plain = any(not isinstance(each[0], dict) for each in columns if each)
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)] if plain else None
    return None


def _refuse_one_page(document: Any, rows: int, path: Path) -> None:
    """Langfuse's API answers with a page of rows, and counts them all."""
    meta = document.get("meta") if isinstance(document, dict) else None
    if isinstance(meta, dict) and isinstance(total := meta.get("totalItems"), int) and total > rows:
        cause = f"This is one page of an export: it holds {rows:,} of {total:,} rows."
        raise TouchstoneError.of("table_malformed", cause, "Put every page's rows in one file.", path=path)
