"""A table as cells of text under a header, whatever kind of file it came from."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import polars as pl

from touchstone.contracts import limits
from touchstone.contracts.booleans import LITERALS, MARKS
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.fields import MOST_PROBLEMS, brief
from touchstone.text import normal_form

TITLE_ROWS = 50
LINE = "line"
FILLED = pl.any_horizontal(pl.exclude(LINE).is_not_null())
ABOVE_THE_LAST = pl.col(LINE) <= pl.col(LINE).filter(FILLED).max()

_LARGEST_EXACT = 2.0**53
_FIGURE = re.compile("|".join([r"[-+]?[\d.,]+%?", *LITERALS]), re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """`cells` has `line`, and a column for each heading that was read, named by its place.

    A column is trimmed text, or the numbers or booleans that the file stores. Blank is null.
    """

    path: Path
    headings: list[str]
    cells: pl.DataFrame
    header_line: int | None = None
    above: pl.DataFrame | None = None  # title rows
    first_column: int = 1
    sheet: str | None = None
    decimal: str | None = "."  # how 1.234 reads, if the kind of file says
    numeric: Collection[int] = ()  # the columns that the file stores as numbers
    nested: Collection[int] = ()  # those that hold lists or objects, here as JSON
    delimiter: str | None = None
    empty_lines: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt32))  # not even a delimiter
    has_lines: bool = True  # False where `line` is only the row's number
    reread: Callable[[Callable[[str], bool]], "Grid"] | None = None  # where only some columns were read

    def stored(self, at: int) -> pl.Series:
        found = self.cells.get_column(str(at), default=None)
        return pl.Series(str(at), dtype=pl.String).clear(self.cells.height) if found is None else found

    def column(self, at: int) -> pl.Series:
        return as_text(self.stored(at))

    def places(self, name: str, *, exact_first: bool = True) -> list[int]:
        """The columns that `name` spells, exactly or else give or take case and spaces."""
        alike = self._places.get(folded(name), [])
        exact = [at for at in alike if self.headings[at] == name]
        return exact if (exact and exact_first) or not folded(name) else alike

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for at, heading in enumerate(self.headings):
            found.setdefault(folded(heading), []).append(at)
        return found

    def at(self, name: str) -> int:
        return self.places(name)[0]

    def filtered(self, keep: pl.Series | pl.Expr) -> "Grid":
        return replace(self, cells=self.cells.filter(keep))

    def having(self, places: Collection[int]) -> "Grid":
        """With those columns read, if they were not."""
        unread = {self.headings[at] for at in places if str(at) not in self.cells}
        if not (unread and self.reread):
            return self
        more = self.reread(unread.__contains__).cells.filter(pl.col(LINE).is_in(self.cells[LINE].implode()))
        return replace(self, cells=self.cells.with_columns(more))

    def problem(
        self, code: str, message: str, remedy: str, line: int | None, at: int | None = None
    ) -> Problem:
        if line is not None and not self.has_lines:
            message, line = f"Row {line:,}: {message}", None
        return Problem(
            code,
            f"Sheet {self.sheet!r}: {message}" if self.sheet else message,
            remedy,
            path=str(self.path),
            line=line,
            column=None if at is None or line is None or not self.header_line else at + self.first_column,
        )

    def refusals(self, at: int, wrong: pl.Series, code: str, why: str, remedy: str) -> Iterator[Problem]:
        """A problem for each of the first few cells that are `wrong`."""
        for row in wrong.arg_true().head(MOST_PROBLEMS + 1):
            cell = as_text(self.stored(at).slice(row, 1))[0]
            shown = "The cell" if cell is None else brief(cell)
            yield self.problem(
                code, f"{shown} under {self.headings[at]!r} {why}.", remedy, self.cells[LINE][row], at
            )


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # pandas turns whole numbers into floats as soon as one is missing, and the id 7 is not 7.0.
        wide = column.cast(pl.Float64)  # Polars does not round a Float16
        if ((wide == wide.floor()) & (wide.abs() < _LARGEST_EXACT)).all():
            column = wide.cast(pl.Int64)
    return column.cast(pl.String)


@lru_cache(maxsize=limits.TABLE_COLUMNS)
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
    # Few columns need it, and looking is quicker than copying.
    texts = {
        each.name: pl.col(each.name).str.strip_chars()
        for each in cells
        if each.dtype == pl.String and each.count()
    }
    sizes = {name: pl.col(name).str.len_bytes() for name in texts}
    changes = ((texts[name].str.len_bytes() < size.clip(1)).any() for name, size in sizes.items())
    untidy = [each.name for each in cells.lazy().select(changes).collect() if each[0]]
    return cells.with_columns(pl.when(texts[name] != "").then(texts[name]) for name in untidy)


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


def without_fillers(grid: Grid, kept: pl.Expr | None = None) -> Grid:
    """Without empty rows, but for those `kept`, and without headers that are repeated further down."""
    if grid.header_line is None:
        return grid
    headed = [at for at, heading in enumerate(grid.headings) if heading]
    if kept is None:
        # In a lone column, an empty row between others is an item that has no value.
        kept = ABOVE_THE_LAST if len(headed) == 1 else pl.lit(False)
    repeated = pl.all_horizontal(pl.col(str(at)).eq_missing(grid.headings[at]) for at in headed)
    if all(grid.headings[at].lower() in MARKS for at in headed):
        _refuse_results_like_the_header(grid, headed[0], repeated)
    keep = grid.cells.select((FILLED | kept) & ~repeated).to_series()
    return grid if keep.all() else grid.filtered(keep)


def _refuse_results_like_the_header(grid: Grid, at: int, repeated: pl.Expr) -> None:
    """Under the heading `fail`, the cell `fail` may be a result, unless the others are figures."""
    others = grid.filtered(~repeated).column(at).drop_nulls().unique()
    if others.is_empty() or not all(map(_FIGURE.fullmatch, others)):
        for line in grid.cells.filter(repeated)[LINE].head(1):
            message = "This row is the same as the header, and could also be a result."
            remedy = (
                f"Change the heading {grid.headings[at]!r} to a word that is no result, such as 'outcome'."
            )
            raise TouchstoneError(grid.problem("table_ambiguous", message, remedy, line, at))
