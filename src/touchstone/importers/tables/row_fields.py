"""The named columns of a table as the fields of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from touchstone.errors import Problem, TouchstoneError
from touchstone.files.digest import sha256_file
from touchstone.importers.model import Request
from touchstone.importers.tables.classifier_columns import classifier_fields
from touchstone.importers.tables.questions import fingerprint_column
from touchstone.importers.tables.terms import Terms
from touchstone.importers.tables.totals_rows import stray_rows, totals_at_foot
from touchstone.importers.tables.unnamed_columns import errors_marked
from touchstone.items.assembly import refuse
from touchstone.items.line_reader import column_name
from touchstone.items.spellings import one_spelling
from touchstone.tables import values
from touchstone.tables.comparisons import holds
from touchstone.tables.grid import LINE, Grid
from touchstone.tables.values import Read
from touchstone.text import normal_form

SYSTEM = "system"  # a column of the frame until it is split into packs

_SHORT_NAME = r"^[A-Za-z0-9_./:-]{1,64}$"


class RowFields:
    """`frame` has `line`, and a column for each field."""

    def __init__(self, grid: Grid, terms: Terms, request: Request, asked: Sequence[int]) -> None:
        self._grid, self._terms, self._request, self._asked = grid, terms, request, asked
        self.by_position = False
        self.scored_errors = pl.repeat(False, grid.cells.height, eager=True)
        id_at = grid.at(request.id) if request.id else None
        refuse(stray_rows(grid, id_at, terms.results), grid.path)
        fields = [*self._errors(), *self._descriptions(), *self._results()]
        refuse(self._not_single(), grid.path)
        refuse((problem for _, read in fields for problem in read.problems), grid.path)
        read_as = dict(fields)
        by_place = {
            grid.at(each.column): read_as[column_name("score", name)].values for name, each in terms.scores
        }
        refuse(totals_at_foot(self._grid, id_at, terms.results, by_place), grid.path)
        if len({name for name, _ in fields}) < len(fields):
            remedy = "Name each once. An outcome from two columns takes a name, as in --outcome NAME=A==B."
            raise TouchstoneError.of("import_error", "Two options give one name.", remedy, path=grid.path)
        frame = pl.DataFrame({LINE: grid.cells[LINE]} | {name: read.values for name, read in fields})
        self.frame = self._identified(frame)

    def _errors(self) -> Iterator[tuple[str, Read]]:
        """Their rows' results are not read at all: a cell may hold the error's text."""
        grid = self._grid
        if marks := [errors_marked(grid, each, self._request.decimal) for each in self._terms.errors]:
            marked = pl.select(pl.any_horizontal(each.values for each in marks)).to_series()
            results = [pl.col(str(at)) for at in self._terms.results]
            scored = grid.cells.select(pl.all_horizontal(each.is_not_null() for each in results))
            self.scored_errors = marked & scored.to_series()
            self._grid = replace(
                grid,
                cells=grid.cells.with_columns(pl.when(~marked).then(each).name.keep() for each in results),
            )
            yield "error", Read(marked, [problem for each in marks for problem in each.problems])

    def _descriptions(self) -> Iterator[tuple[str, Read]]:
        grid, request = self._grid, self._request
        # Merged cells leave all but their first row blank, and those rows would pass for unrelated.
        named = {"item_id": request.id, "replicate": request.replicate, "cluster": request.cluster}
        yield from ((field, self._filled(name)) for field, name in named.items() if name)
        if request.system:
            column, problems = self._filled(request.system)
            yield SYSTEM, Read(one_spelling(column)[0], problems)
        if request.weight:
            yield "weight", self._weight(grid.at(request.weight))
        if self._asked:
            yield "fingerprint", Read(fingerprint_column(grid, self._asked), [])
        for name, each in self._terms.strata:
            yield column_name("stratum", name), Read(grid.column(grid.at(each.column)), [])

    def _results(self) -> Iterator[tuple[str, Read]]:
        grid, terms, decimal = self._grid, self._terms, self._request.decimal
        if self._request.confidence:
            yield "confidence", self._confidence(grid.at(self._request.confidence))
        for name, each in terms.outcomes:
            yield column_name("outcome", name), self._observed(each.column, holds(grid, each, decimal))
        for name, heading, read in classifier_fields(grid, terms.roles, decimal):
            yield name, self._observed(heading, read)
        for kind, named in (("score", terms.scores), ("cost", terms.costs)):
            for name, each in named:
                read = values.numbers(grid, grid.at(each.column), decimal)
                yield column_name(kind, name), self._observed(each.column, read)

    def _not_single(self) -> Iterator[Problem]:
        grid, terms = self._grid, self._terms
        named = [each.column for _, each in (*terms.costs, *terms.strata)]
        for at in {*terms.results, *map(grid.at, named)}.intersection(grid.nested):
            message = f"The column {grid.headings[at]!r} holds lists or objects, and a row needs one value."
            remedy = f"Name a field of it, as in {grid.headings[at]}.FIELD, or write it with single values."
            yield grid.problem("cell_invalid", message, remedy, None)

    def _identified(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With an id for each row, and the repeats of each system's items numbered from 0."""
        request, systems = self._request, [SYSTEM] * (SYSTEM in frame)
        numbered = request.repeats
        if not request.id:
            by_question = "fingerprint" in frame and not frame["fingerprint"].has_nulls()
            if (request.replicate or numbered) and not by_question:
                cause = "Repeats cannot be matched up without ids."
                remedy = "Add --id, or --asked with the column of questions."
                if request.replicate:
                    remedy += f" If {request.replicate!r} does not number repeats, name it with --ignore."
                raise TouchstoneError(self._grid.problem("import_error", cause, remedy, None))
            if by_question and not (request.replicate or numbered):
                by_question = numbered = _evenly_repeated(frame, systems)
            self.by_position = not by_question
            frame = frame.with_columns(item_id=self._questions(frame) if by_question else self._positions())
        elif "fingerprint" in frame and (request.replicate or numbered):
            # An item whose choices are shuffled in each repeat is still one item.
            frame = frame.with_columns(pl.col("fingerprint").min().over(*systems, "item_id"))
        if numbered:
            return frame.with_columns(replicate=pl.int_range(pl.len()).over(*systems, "item_id"))
        if request.replicate:
            # In their own order, whether they are 1 and 2 or "run A" and "run B".
            numeric = frame["replicate"].cast(pl.Float64, strict=False)
            order = frame["replicate"].str.to_lowercase() if numeric.has_nulls() else numeric
            rank = pl.col("replicate").rank("dense") - 1
            return frame.with_columns(order).with_columns(rank.over(systems) if systems else rank)
        return frame

    def _questions(self, frame: pl.DataFrame) -> pl.Series:
        """A short name such as q17 stands as it is. A question's text is copied only under --traces."""
        names = self._grid.column(self._asked[0])
        return (
            names if len(self._asked) == 1 and names.str.contains(_SHORT_NAME).all() else frame["fingerprint"]
        )

    def _positions(self) -> pl.Series:
        """Of this file alone: two tables that are both sorted by result would otherwise pair too well."""
        rows = pl.int_range(1, self._grid.cells.height + 1)
        return pl.select(pl.format(f"{sha256_file(self._grid.path)[:8]}-{{}}", rows)).to_series()

    def _observed(self, name: str, read: Read) -> Read:
        if not (read.problems or read.values.count()):
            remedy = (
                "Check the column. If it holds formulas, open the file in a spreadsheet and save it again."
            )
            beside = " on a row without an error" if self.scored_errors.any() else ""
            message = f"The column {normal_form(name)!r} has no values{beside}."
            grid = self._grid
            read.problems.append(
                grid.problem("cell_invalid", message, remedy, grid.header_line, grid.at(name))
            )
        return read

    def _filled(self, name: str) -> Read:
        at = self._grid.at(name)
        column = self._grid.column(at)
        remedy = (
            "Fill it in on every row, also under merged cells. If this is a totals row or a note, delete it."
        )
        if name == self._request.cluster:
            remedy += " An item that is related to no other gets a value of its own."
        return Read(
            column, list(self._grid.refusals(at, column.is_null(), "cell_invalid", "is blank", remedy))
        )

    def _weight(self, at: int) -> Read:
        found, problems = values.numbers(self._grid, at, self._request.decimal)
        remedy = "Give every row a weight, a number from 0 up. A row that failed needs its weight too."
        faulty = (found < 0).fill_null(True)
        return Read(
            found, problems or list(self._grid.refusals(at, faulty, "cell_invalid", "is no weight", remedy))
        )

    def _confidence(self, at: int) -> Read:
        found, problems = values.numbers(self._grid, at, self._request.decimal)
        remedy = "Write a number from 0 to 1, or a percentage with its % sign."
        outside = self._grid.refusals(
            at, ~found.is_between(0, 1), "cell_invalid", "is not from 0 to 1", remedy
        )
        return Read(found, problems or list(outside))


def _evenly_repeated(frame: pl.DataFrame, systems: list[str]) -> bool:
    """Whether each question has as many rows as the next, all in the same groups. If not, copies stay apart."""
    groups = [name for name in frame.columns if name == "cluster" or name.startswith("stratum.")]
    copies = frame.group_by(*systems, "fingerprint").agg(
        pl.len(), *(pl.nth(frame.get_column_index(name)).n_unique() for name in groups)
    )
    return copies["len"].n_unique() == 1 and all((copies[name] == 1).all() for name in groups)
