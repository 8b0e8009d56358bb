"""A file of any kind that holds a table, read by a recipe."""

import codecs
from collections.abc import Callable
from functools import partial
from itertools import count as counter
from pathlib import Path

from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.reader import read_bytes
from touchstone.importers.model import Reading, Request
from touchstone.importers.tables import headings
from touchstone.importers.tables.json_tables import read_json_table
from touchstone.importers.tables.lost_rows import swallowed_rows
from touchstone.importers.tables.parquet import read_parquet
from touchstone.importers.tables.suggested_command import COLUMNS_LISTED, columns_not_named
from touchstone.importers.tables.table_packs import table_reading
from touchstone.importers.tables.terms import possible_headings
from touchstone.items.assembly import refuse
from touchstone.tables.delimited import parse_delimited
from touchstone.tables.grid import Grid, folded
from touchstone.text import listing

_WORKBOOKS = (".xlsx", ".xlsm")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *_WORKBOOKS, ".parquet")

_ENCODINGS = (
    'Save it as UTF-8, which in Excel is "CSV UTF-8". Or name its encoding: --encoding cp1252 for Excel\'s '
    'plain "CSV" on Western Windows, or --encoding utf-16 for its "Unicode Text".'
)


def read_table(path: Path, request: Request) -> Reading:
    grid, other_sheets = read_grid(path, request)
    if not request.names_results:
        raise columns_not_named(grid, request)
    reading = table_reading(grid, request)
    for pack in reading.packs if other_sheets else ():
        taken = grid.sheet or request.sheet
        pack.note("sheets_left_out", f"is sheet {taken!r} alone, without {listing(other_sheets, 5)}.")
    return reading


def read_grid(path: Path, request: Request) -> tuple[Grid, list[str]]:
    """The table's cells, and the names of the sheets that were left out."""
    try:
        grid, other_sheets = _grid(path, request)
    except TouchstoneError as error:
        advised = (
            replace(each, remedy=_ENCODINGS) if each.code == "not_utf8" else each for each in error.problems
        )
        raise TouchstoneError(*advised) from None
    refuse(swallowed_rows(grid), path)
    return grid, other_sheets


def _grid(path: Path, request: Request) -> tuple[Grid, list[str]]:
    wanted, suffix = possible_headings(request), path.suffix.lower()
    if request.encoding and suffix in (*_WORKBOOKS, ".parquet"):
        raise TouchstoneError.of("import_error", "This file is not text.", "Leave out --encoding.", path=path)
    if suffix in _WORKBOOKS:
        from touchstone.importers.tables.workbook import read_workbook

        return read_workbook(path, wanted, request.sheet)
    content = partial(_utf8, path, request.encoding)
    if suffix in JSON_SUFFIXES:
        return read_json_table(content, path, request.sheet, _is_wanted(request))
    if request.sheet:
        raise TouchstoneError.of("import_error", "This file has no sheets.", "Leave out --sheet.", path=path)
    if suffix == ".parquet":
        return read_parquet(path, _is_wanted(request)), []
    return parse_delimited(content(), path, wanted), []


def _is_wanted(request: Request) -> Callable[[str], bool]:
    """Whether to read a column. If no results are named, the first ones are all read, to be listed."""
    names, met = set(map(folded, possible_headings(request))), counter()
    listed = 0 if request.names_results else COLUMNS_LISTED
    return lambda heading: next(met) < listed or folded(heading) in names or headings.is_telling(heading)


def _utf8(path: Path, encoding: str | None) -> bytes:
    content = read_bytes(path, limits.TABLE_BYTES)
    if encoding is None:
        return content
    try:
        return content.decode(encoding).encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        cause = f"This file is not {codecs.lookup(encoding).name} text."
        raise TouchstoneError.of("not_utf8", cause, _ENCODINGS, path=path, line=line) from None
