"""Rows that would vanish without a word: those inside a stray quote, and blank ones."""

from collections.abc import Collection, Iterator

import polars as pl

from touchstone.errors import Problem, TouchstoneError
from touchstone.importers.tables import headings
from touchstone.tables.grid import ABOVE_THE_LAST, FILLED, LINE, Grid, without_fillers
from touchstone.text import count

_VALUE = r"(?i)^([-+]?[\d.,]+([e][-+]?\d+)?\s?%?|true|false|yes|no|pass|fail|n/?a|nan|null)$"
_SAMPLE = 5_000


def swallowed_rows(grid: Grid) -> Iterator[Problem]:
    """A quote that opens one answer, and another that ends a later one, make one cell of all between."""
    if not (delimiter := grid.delimiter):
        return
    width = max(at for at, heading in enumerate(grid.headings) if heading) + 1
    lines = grid.cells[LINE]
    if lines.is_empty():
        return
    # A row on several lines is followed by a gap in their numbers, unless it is the last.
    rows = grid.cells if lines[-1] - lines[0] >= len(lines) else grid.cells.tail(1)
    for at in range(width):
        cell = pl.col(str(at))
        spanning = rows.filter(cell.str.contains("\n", literal=True))
        spanning = spanning.filter(cell.str.count_matches(delimiter, literal=True) >= width - 1)
        if spanning.is_empty():
            continue
        found = (
            _lines_as_written(spanning, at, width, delimiter)
            .group_by(LINE)
            .agg(pl.len(), like=_is_like_a_row(grid, at, width).sum())
            .filter(pl.col("like") >= 2, pl.col("like") * 3 >= pl.col("len") * 2)
        )
        for line, length, _ in found.sort(LINE).head(3).rows():
            message = f"A quote under {grid.headings[at]!r} opens a cell of {length:,} lines, and they look like rows."
            remedy = (
                "If they are, delete that quote and the one that ends the cell. "
                "If it is one answer, delete the column, or save the table as xlsx or JSON Lines."
            )
            yield grid.problem("table_ambiguous", message, remedy, line, at)


def _lines_as_written(rows: pl.DataFrame, at: int, width: int, delimiter: str) -> pl.DataFrame:
    """Each line of those rows, as the `fields` that it would have without the quotes."""
    cells = (
        cell if each == at else cell.fill_null("").str.replace_many(["\n", delimiter], [" ", " "])
        for each, cell in enumerate(map(pl.col, map(str, range(width))))
    )
    lines = rows.select(LINE, fields=pl.concat_str(cells, separator=delimiter).str.split("\n")).explode(
        "fields"
    )
    written = lines.filter(pl.col("fields").str.strip_chars(f" {delimiter}") != "")
    return written.with_columns(pl.col("fields").str.split(delimiter))


def _is_like_a_row(grid: Grid, at: int, width: int) -> pl.Expr:
    """As many fields as the header, and under each column of numbers or labels one such as the others have."""
    checks = [pl.col("fields").list.len() == width]
    for place in set(range(width)) - {at}:
        column = grid.column(place).head(_SAMPLE).drop_nulls()
        field = pl.col("fields").list.get(place, null_on_oob=True).str.strip_chars()
        if column.str.contains(_VALUE).all():
            checks.append((field == "") | field.str.contains(_VALUE))
        elif not column.str.contains(r"\s").any():
            checks.append(~field.str.contains(r"\s"))
            # An id is like the others if it has a digit as they do.
            if column.str.contains(r"\d").all():
                checks.append(field.str.contains(r"\d"))
    return pl.all_horizontal(checks)


def without_spacers(grid: Grid, choice: str | None, results: Collection[int], *, identified: bool) -> Grid:
    """Without empty rows, unless they are lost results. A result that has an id or a question would keep it."""
    if not grid.header_line or choice == "skip":
        return without_fillers(grid, pl.lit(False))
    headed = [at for at, heading in enumerate(grid.headings) if heading]
    written = ~pl.col(LINE).is_in(grid.empty_lines.implode())
    if len(headed) == 1:
        return without_fillers(grid, ABOVE_THE_LAST | written)
    if choice == "missing":
        return without_fillers(grid, written)
    kept = without_fillers(grid)
    if kept.cells.height == grid.cells.height or not results:
        return kept
    filled = (at for at in range(len(grid.headings)) if not kept.stored(at).has_nulls())
    named = any(at not in results and _names_rows(kept, at) for at in filled) or identified
    if not named and len(blank := grid.cells.filter(~FILLED & written)[LINE]):
        others = f", as are {count(len(blank) - 1, 'other')}" if len(blank) > 1 else ""
        message = f"This row is blank{others}. With no column of ids, it could be a spacer or a result that was lost."
        remedy = "Say which, with --blank-rows skip or --blank-rows missing."
        raise TouchstoneError(grid.problem("table_ambiguous", message, remedy, blank[0]))
    return kept


def _names_rows(grid: Grid, at: int) -> bool:
    """A column that nobody named may hold results too, and those are lost along with the rest."""
    heading = grid.headings[at]
    if not heading or headings.ID(heading):
        return True
    return not (headings.OUTPUT(heading) or grid.column(at).str.contains(_VALUE).all())
