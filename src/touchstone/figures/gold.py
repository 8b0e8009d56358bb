"""A table of trusted labels."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from touchstone.contracts import limits
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import read_bytes
from touchstone.tables.delimited import parse_delimited
from touchstone.tables.grid import LINE, Grid, without_fillers
from touchstone.tables.values import outcomes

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

    def problem(self, line: int | None, message: str, remedy: str) -> Problem:
        return self.grid.problem("gold_error", message, remedy, line)


def read_gold(path: Path) -> Gold:
    content = read_bytes(path, limits.GOLD_BYTES)
    gold = Gold(content, without_fillers(parse_delimited(content, path, ["item_id"])))
    if gold.heading("item_id") is None:
        remedy = "Save a CSV file whose header is item_id and the name of each judged outcome, as in item_id,correct."
        raise TouchstoneError(
            gold.problem(gold.grid.header_line, "No header with item_id was found.", remedy)
        )
    return gold
