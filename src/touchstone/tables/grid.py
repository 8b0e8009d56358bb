"""A table as cells of text under a header, whatever kind of file it came from."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from touchstone.contracts import limits
from touchstone.contracts.booleans import LITERALS
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.fields import MOST_PROBLEMS, brief
from touchstone.text import normal_form

TITLE_ROWS = 50
LINE = "line"
FILLED = pl.any_horizontal(pl.exclude(LINE).is_not_null())

_FIGURE = re.compile("|".join([r"[-+]?[\d.,]+%?", *LITERALS]), re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """`cells` has `line`, and a column of trimmed text for each heading, named by its place. Blank is null."""

    path: Path
    headings: list[str]
    cells: pl.DataFrame
    header_line: int | None = None
    above: pl.DataFrame | None = None  # title rows
    first_column: int = 1
    sheet: str | None = None
    decimal: str | None = "."  # how 1.234 reads, if the kind of file says
    numeric: Collection[int] = ()  # the columns that the file stores as numbers

    def column(self, at: int) -> pl.Series:
        return self.cells[str(at)]

    def places(self, name: str, *, exact_first: bool = True) -> list[int]:
        """The columns that `name` spells, exactly or else give or take case and spaces."""
        exact = [at for at, heading in enumerate(self.headings) if exact_first and heading == name]
        return exact or [
            at for at, heading in enumerate(self.headings) if folded(heading) == folded(name) != ""
        ]

    def problem(
        self, code: str, message: str, remedy: str, line: int | None, at: int | None = None
    ) -> Problem:
        return Problem(
            code,
            f"Sheet {self.sheet!r}: {message}" if self.sheet else message,
            remedy,
            path=str(self.path),
            line=line,
            column=None if at is None or line is None else at + self.first_column,
        )

    def refusals(self, at: int, wrong: pl.Series, code: str, why: str, remedy: str) -> Iterator[Problem]:
        """A problem for each of the first few cells that are `wrong`."""
        for row in wrong.arg_true().head(MOST_PROBLEMS + 1):
            cell = self.column(at)[row]
            shown = "The cell" if cell is None else brief(cell)
            yield self.problem(
                code, f"{shown} under {self.headings[at]!r} {why}.", remedy, self.cells[LINE][row], at
            )


def folded(heading: str) -> str:
    return "".join(re.split(r"[\s_-]+", normal_form(heading).casefold()))


def likeness(row: Sequence[str | None], wanted: Collection[str]) -> tuple[int, bool, int]:
    """How much a row looks like the header: the names that were asked for, no figures, and many cells."""
    filled = [cell.strip() for cell in row if cell and cell.strip()]
    named = {folded(cell) for cell in filled if len(cell) < 500}.intersection(map(folded, wanted))
    figures = sum(bool(_FIGURE.fullmatch(cell)) for cell in filled)
    # pandas leaves the first heading blank.
    after_first = sum(bool(cell and cell.strip()) for cell in row[1:])
    return len(named), len(filled) > 1 and not figures, 0 if figures else after_first


def check_size(path: Path, rows: int, columns: int, most: int | None = None) -> None:
    most = most or limits.TABLE_CELLS
    if columns > limits.TABLE_COLUMNS or rows * columns > most:
        cause = f"This table is past the limit of {limits.TABLE_COLUMNS:,} columns and {most:,} cells."
        raise TouchstoneError.of(
            "too_large", cause, "Keep only the rows and columns of the results.", path=path
        )


def trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    # Few columns need it, and searching is quicker than copying.
    untidy = (each.name for each in cells.drop(LINE, strict=False) if each.str.contains(r"^\s|\s$|^$").any())
    texts = (pl.col(name).str.strip_chars() for name in untidy)
    return cells.with_columns(pl.when(text != "").then(text) for text in texts)


def under_header(path: Path, cells: pl.DataFrame, wanted: Collection[str]) -> Grid:
    """`cells` is the whole file or sheet, with its title and its header."""
    cells = trimmed(cells)
    top = cells.lazy().filter(FILLED).head(TITLE_ROWS).collect() if cells.width > 1 else cells.clear()
    if top.is_empty():
        raise TouchstoneError.of(
            "table_empty", "This table is empty.", "Check that it is the file you meant.", path=path
        )
    line, *header = max(top.rows(), key=lambda row: likeness(row[1:], wanted))
    return Grid(
        path=path,
        headings=[cell or "" for cell in header],
        cells=cells.slice(cells[LINE].search_sorted(line) + 1),
        header_line=line,
        above=top.filter(pl.col(LINE) < line),
    )


def without_fillers(grid: Grid) -> Grid:
    """Without empty rows, and headers that are repeated further down."""
    headed = [at for at, heading in enumerate(grid.headings) if heading]
    filled = FILLED
    if grid.header_line is None:
        return grid
    if len(headed) == 1:
        # In a lone column, an empty row between others is an item that has no value.
        filled = pl.col(LINE) <= pl.col(LINE).filter(filled).max()
    repeated = pl.all_horizontal(pl.col(str(at)).eq_missing(grid.headings[at]) for at in headed)
    return replace(grid, cells=grid.cells.filter(filled & ~repeated))
