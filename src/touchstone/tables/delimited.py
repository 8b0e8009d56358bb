"""CSV and TSV. Polars reads a file whose quotes are regular, and the csv module any other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError, raise_errors
from touchstone.files.reader import decode_text
from touchstone.items.fields import MOST_PROBLEMS
from touchstone.tables.grid import FILLED, LINE, TITLE_ROWS, Grid, check_size, likeness, under_header

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 20
_SPARE = 2  # columns read past the widest row at the top, to see a row that overflows


def parse_delimited(content: bytes, path: Path, wanted: Collection[str]) -> Grid:
    if not content.isascii() or b"\r" in content:
        content = decode_text(content, path).replace("\r", "\n").encode()
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    top = content[: 4 * _SAMPLE_CHARACTERS].decode(errors="ignore")[:_SAMPLE_CHARACTERS]
    samples = {each: _sample(top, each) for each in _DELIMITERS}
    delimiter = max(samples, key=lambda each: _fit(samples[each], wanted))
    width = max(map(len, samples[delimiter]), default=0) + _SPARE
    # Short rows are filled out to the header's width, so a small file could ask for any amount of room.
    check_size(
        path, content.count(b"\n"), width, min(limits.TABLE_CELLS, len(content) + limits.UNWRITTEN_CELLS)
    )
    cells = _regular(content, delimiter, width)
    grid = under_header(
        path, _irregular(content.decode(), delimiter, width, path) if cells is None else cells, wanted
    )
    _refuse_overflow(grid, delimiter)
    # Semicolons are what a spreadsheet saves where the comma is the decimal mark.
    grid = replace(grid, decimal=None if delimiter == ";" else ".", delimiter=delimiter)
    if grid.cells.select(FILLED.all()).item():
        return grid
    lines = pl.Series([content.decode()]).str.split("\n")[0]
    return replace(grid, empty_lines=(lines.str.strip_chars(" ") == "").arg_true() + 1)


def _sample(text: str, delimiter: str) -> list[list[str]]:
    stream = io.StringIO(text, newline="")
    return list(
        islice(filter(any, csv.reader(stream, delimiter=delimiter, skipinitialspace=True)), TITLE_ROWS)
    )


def _fit(rows: list[list[str]], wanted: Collection[str]) -> tuple[int, int, int]:
    """The right delimiter gives the header its names, and splits the most rows as it splits the header."""
    if not rows:
        return 0, 0, 0
    header = max(rows, key=lambda row: likeness(row, wanted))
    alike = Counter(map(len, rows))[len(header)] if len(header) > 1 else 0
    named = likeness(header, wanted)[0]
    return named, alike, len(header)


def _regular(content: bytes, delimiter: str, width: int) -> pl.DataFrame | None:
    """Polars takes a stray quote for the start of a cell, and would swallow the rows below it."""
    mark = re.escape(delimiter) if delimiter != "\t" else r"\t"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)'
    quoted = b'"' in content
    if not content or (
        quoted
        and not pl.Series([content]).cast(pl.String).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z")[0]
    ):
        return None
    cells = pl.read_csv(
        # Polars takes the number of columns from the first line.
        (delimiter * (width - 1) + "\n").encode() + content,
        has_header=False,
        separator=delimiter,
        schema={str(at): pl.String for at in range(width)},
        truncate_ragged_lines=True,
    ).slice(1)
    line = pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)
    if quoted and cells.height != content.count(b"\n") + (not content.endswith(b"\n")):
        inside = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += inside.cum_sum().shift(fill_value=0)
    return cells.select(line.alias(LINE), pl.all())


def _irregular(text: str, delimiter: str, width: int, path: Path) -> pl.DataFrame:
    schema = {LINE: pl.UInt32} | {str(at): pl.String for at in range(width)}
    rows = _rows(text, delimiter, width, path)
    batches = iter(lambda: list(islice(rows, 50_000)), [])
    return pl.concat(
        [pl.DataFrame(schema=schema), *(pl.DataFrame(each, schema, orient="row") for each in batches)]
    )


def _rows(text: str, delimiter: str, width: int, path: Path) -> Iterator[tuple[object, ...]]:
    # Spaces after a closing quote are harmless, and `strict` would refuse them.
    text = re.sub(rf'" +(?=[\n{re.escape(delimiter)}]|\Z)', '"', text)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for row in reader:
            yield line, *row[:width], *[None] * (width - len(row))
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = "Check the quotes in this row, or save the file again as CSV."
        raise TouchstoneError.of(
            "table_malformed", f"This row cannot be read: {error}.", remedy, path=path, line=line
        ) from None


def _refuse_overflow(grid: Grid, delimiter: str) -> None:
    """A cell past the last heading means that the row's other cells may have moved along."""
    last = max(at for at, heading in enumerate(grid.headings) if heading)
    beyond = pl.any_horizontal(pl.col(str(at)).is_not_null() for at in range(last + 1, len(grid.headings)))
    lines = grid.cells.lazy().filter(beyond).select(LINE).head(MOST_PROBLEMS).collect()[LINE]
    remedy = f"Put quotes around any text or number that holds {delimiter!r}, or give the column a heading."
    message = "This row has more cells than the header."
    raise_errors(grid.problem("table_malformed", message, remedy, line, last + 1) for line in lines)
