"""xlsx workbooks. A sheet is taken only if it is named, or if no other could be meant."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from touchstone.errors import TouchstoneError
from touchstone.importers.tables.sheets import survey
from touchstone.items.assembly import refuse
from touchstone.tables.grid import FILLED, LINE, Grid, under_header
from touchstone.text import listing, suggestion


def read_workbook(path: Path, wanted: Collection[str], sheet: str | None) -> tuple[Grid, list[str]]:
    """The sheet, and the names of the others that hold anything."""
    errors = survey(path)
    try:
        book = fastexcel.read_excel(path)
        grids = {name: grid for name in errors if (grid := _sheet(book, name, path, wanted))}
        chosen = _named(grids, sheet, path) if sheet else _only(grids, wanted, path)
        grid = _with_every_digit(grids[chosen], book, chosen)
    except fastexcel.FastExcelError as error:
        cause = f"This workbook cannot be read: {str(error).splitlines()[0]}."
        raise TouchstoneError.of("table_malformed", cause, "Save it again as .xlsx.", path=path) from None
    _refuse_rows_of_errors(grid, errors[chosen])
    return grid, [name for name in grids if name != chosen]


def _sheet(book: fastexcel.ExcelReader, name: str, path: Path, wanted: Collection[str]) -> Grid | None:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    texts = sheet.to_polars()
    if not any(column.str.contains(r"\S").any() for column in texts):
        return None
    texts.columns = list(map(str, range(texts.width)))
    grid = under_header(path, texts.with_row_index(LINE, 1), wanted)
    return replace(grid, sheet=name, first_column=sheet.selected_columns[0].absolute_index + 1)


def _with_every_digit(grid: Grid, book: fastexcel.ExcelReader, name: str) -> Grid:
    """As text, a number is rounded to nine decimals; as a number, the id 007 would lose its zeros."""
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for at, exact in enumerate(numbers.slice(grid.header_line or 0)):
        text = grid.column(at)
        if len(rounded := (text.cast(pl.Float64, strict=False) != exact).arg_true()):
            columns.append(text.scatter(rounded, exact.gather(rounded).cast(pl.String)))
    return replace(grid, cells=grid.cells.with_columns(columns))


def _refuse_rows_of_errors(grid: Grid, lines: set[int]) -> None:
    """The reader gives an error as a blank, so such a row would be dropped for an empty one."""
    void = lines and lines.difference(grid.cells.filter(FILLED)[LINE])
    message = "This row holds only errors, such as #N/A, so it is unclear whether it is an item."
    remedy = "Give it an id if it is an item. If not, delete it."
    below = (line for line in void if line > (grid.header_line or 0))
    refuse((grid.problem("table_ambiguous", message, remedy, line) for line in below), grid.path)


def _named(grids: dict[str, Grid], sheet: str, path: Path) -> str:
    for name in grids:
        if name.strip().casefold() == sheet.strip().casefold():
            return name
    cause = f"No sheet named {sheet!r} holds anything."
    raise TouchstoneError.of("sheet_unknown", cause, suggestion(sheet, grids), path=path)


def _only(grids: dict[str, Grid], wanted: Collection[str], path: Path) -> str:
    if not grids:
        raise TouchstoneError.of(
            "table_empty", "This workbook is empty.", "Check that it is the file you meant.", path=path
        )
    fitting = [name for name, grid in grids.items() if any(map(grid.places, wanted))] or list(grids)
    if len(fitting) > 1:
        cause = f"The results could be on any of these sheets: {listing(fitting)}."
        remedy = "Choose one with --sheet, or put all the rows on one."
        raise TouchstoneError.of("table_ambiguous", cause, remedy, path=path)
    return fitting[0]
