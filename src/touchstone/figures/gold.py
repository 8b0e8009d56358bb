"""A table of trusted labels."""

import csv
import io
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from touchstone.contracts import limits
from touchstone.contracts.labelling import FOR_READING
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import read_bytes
from touchstone.tables.delimited import parse_delimited
from touchstone.tables.grid import LINE, Grid, without_fillers
from touchstone.tables.values import numbers, outcomes
from touchstone.text import figure, spreadsheet_text

IDENTIFYING = ("item_id", "pack_id", "replicate")


@dataclass(frozen=True)
class Gold:
    content: bytes
    grid: Grid

    @property
    def path(self) -> Path:
        return self.grid.path

    @property
    def lines(self) -> pl.Series:
        return self.grid.cells[LINE].cast(pl.Int64)

    def heading(self, name: str) -> str | None:
        """The heading that spells `name`, give or take case and spaces."""
        places = self.grid.places(name, exact_first=False)
        if len(places) > 1:
            message = f"Two columns are headed {name!r}."
            raise TouchstoneError(self.problem(self.grid.header_line, message, "Keep one of them."))
        return self.grid.headings[places[0]] if places else None

    def column(self, heading: str) -> pl.Series:
        return self.grid.column(self.grid.headings.index(heading)).fill_null("")

    def labels(self, heading: str) -> pl.Series:
        values, problems = outcomes(self.grid, self.grid.headings.index(heading))
        raise_errors(problems)
        return values

    def scores(self, heading: str, span: tuple[float, float] | None) -> pl.Series:
        at = self.grid.headings.index(heading)
        values, problems = numbers(self.grid, at, None)
        raise_errors(problems)
        if span:
            why = f"lies outside the score's range, {figure(span[0])} to {figure(span[1])}"
            outside = ~values.is_between(*span).fill_null(True)
            raise_errors(self.grid.refusals(at, outside, "gold_error", why, "Label on the judge's scale."))
        return values

    def problem(self, line: int | None, message: str, remedy: str) -> Problem:
        return self.grid.problem("gold_error", message, remedy, line)


def read_gold(path: Path) -> Gold:
    """A CSV file, to be kept as it is."""
    content = read_bytes(path, limits.GOLD_BYTES)
    return _with_ids(Gold(content, without_fillers(parse_delimited(content, path, ["item_id"]))))


def read_sheet(path: Path) -> Gold:
    """Labels as a user gives them. Of a workbook, or of a sheet from `label`, only the ids and labels are kept."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from touchstone.importers.tables.workbook import read_workbook

        gold = _with_ids(Gold(b"", without_fillers(read_workbook(path, ["item_id"], None)[0])))
    elif not all(map((gold := read_gold(path)).grid.places, FOR_READING[:2])):
        return gold
    grid = gold.grid
    for_reading = {at for name in FOR_READING for at in grid.places(name, exact_first=False)}
    kept = [at for at, heading in enumerate(grid.headings) if heading and at not in for_reading]
    if gold.content:
        ids = (grid.column(at) for name in IDENTIFYING[:2] for at in grid.places(name, exact_first=False))
        grid = replace(
            grid, cells=grid.cells.with_columns(each.map_elements(_unquoted, pl.String) for each in ids)
        )
    stream = io.StringIO()
    # A semicolon is what marks a file whose numbers may have decimal commas.
    writer = csv.writer(stream, delimiter="," if grid.decimal else ";", lineterminator="\n")
    writer.writerows([[grid.headings[at] for at in kept], *grid.cells.select(map(str, kept)).rows()])
    headings = [heading if at in kept else "" for at, heading in enumerate(grid.headings)]
    return Gold(stream.getvalue().encode(), replace(grid, headings=headings))


def _unquoted(cell: str) -> str:
    """Without the quote by which a CSV sheet keeps an id such as -5 from being a formula."""
    return cell[1:] if spreadsheet_text(cell[1:]) == cell else cell


def _with_ids(gold: Gold) -> Gold:
    if gold.heading("item_id") is None:
        remedy = "Save a CSV file whose header is item_id and the name of each judged outcome, as in item_id,correct."
        raise TouchstoneError(
            gold.problem(gold.grid.header_line, "No header with item_id was found.", remedy)
        )
    return gold
