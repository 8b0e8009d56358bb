"""A table and the names of its columns, as a pack."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from touchstone.contracts import limits
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.files.digest import sha256_file
from touchstone.files.reader import read_bytes
from touchstone.importers.model import Pack, Reading, Request
from touchstone.importers.tables.parquet import read_parquet
from touchstone.importers.tables.suggested_command import ID_HEADING, columns_not_named
from touchstone.importers.tables.totals_rows import stray_rows, totals_at_foot
from touchstone.items.assembly import refuse
from touchstone.items.line_reader import column_name
from touchstone.tables import values
from touchstone.tables.delimited import parse_delimited
from touchstone.tables.grid import LINE, Grid, folded, without_fillers
from touchstone.tables.values import Read
from touchstone.text import count, listing, normal_form, suggestion

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".parquet")

_EQUALITY = re.compile(r"(?:(?P<name>[^=~]+)=)?(?P<one>[^=~]+)(?P<operator>===|==|~=)(?P<other>[^=~]+)")


def read_table(path: Path, request: Request) -> Reading:
    grid, other_sheets = _grid(path, request)
    grid = without_fillers(grid)
    if grid.cells.is_empty():
        cause = "This table has a header and no rows."
        raise TouchstoneError(
            grid.problem("table_empty", cause, "Check that it is the file you meant.", None)
        )
    if not (request.outcomes or request.scores):
        raise columns_not_named(grid, request)
    columns = _Columns(grid, request)
    frame = columns.frame()
    outcomes = [name.removeprefix("outcome.") for name in frame.columns if name.startswith("outcome.")]
    pack = Pack(
        name=path.stem,
        path=path,
        frame=frame,
        calibrates=outcomes[0] if request.confidence and len(outcomes) == 1 else None,
        metrics={name: MetricDeclaration() for name in (*outcomes, *request.scores)},
        warnings=list(_blank_strata(frame)),
    )
    if columns.id is None:
        pack.note(
            "ids_by_position",
            "has no column of ids: each row is taken for a different item, and pairs with no row of another file.",
        )
    if other_sheets:
        pack.note("sheets_left_out", f"is sheet {grid.sheet!r} alone, without {listing(other_sheets, 5)}.")
    return Reading("a table", [path], [pack])


def _grid(path: Path, request: Request) -> tuple[Grid, list[str]]:
    single = filter(None, (request.id, request.confidence, request.replicate, request.cluster))
    sides = [
        found[side].strip()
        for found in filter(None, map(_EQUALITY.fullmatch, request.outcomes))
        for side in ("one", "other")
    ]
    wanted = [*single, *request.outcomes, *sides, *request.scores, *request.strata]
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from touchstone.importers.tables.workbook import read_workbook

        return read_workbook(path, wanted, request.sheet)
    if request.sheet:
        raise TouchstoneError.of("import_error", "This file has no sheets.", "Leave out --sheet.", path=path)
    if path.suffix.lower() == ".parquet":
        names = set(map(folded, wanted))

        def is_wanted(heading: str) -> bool:
            name = folded(heading)
            return name in names or (not request.id and bool(ID_HEADING.fullmatch(name)))

        return read_parquet(path, is_wanted if request.outcomes or request.scores else None), []
    return parse_delimited(read_bytes(path, limits.TABLE_BYTES), path, wanted), []


class _Columns:
    """The named columns as the fields of a row."""

    def __init__(self, grid: Grid, request: Request) -> None:
        self.grid, self.request = grid, request
        self.equalities = {
            name: found
            for name in request.outcomes
            if not grid.places(name) and (found := _EQUALITY.fullmatch(name))
        }
        measured = [name for name in request.outcomes if name not in self.equalities]
        measured += [found[side].strip() for found in self.equalities.values() for side in ("one", "other")]
        self.measured = [*measured, *request.scores, *filter(None, [request.confidence])]
        self.others = [*filter(None, (request.replicate, request.cluster)), *self.measured, *request.strata]
        self.id = request.id or self._likely_id()

    def _likely_id(self) -> str | None:
        """Without its ids, an item's repeats would pass for more items."""
        taken = set(map(folded, self.others))
        found = {folded(each): each for each in self.grid.headings if ID_HEADING.fullmatch(folded(each))}
        if usual := found.get("itemid") or found.get("id"):
            return usual
        likely = [heading for name, heading in found.items() if name not in taken]
        if len(likely) > 1:
            message = f"The items could be named by any of {listing(likely)}."
            raise TouchstoneError(
                self.grid.problem("table_ambiguous", message, "Choose one with --id.", None)
            )
        return likely[0] if likely else None

    def frame(self) -> pl.DataFrame:
        grid, request = self.grid, self.request
        named = filter(None, (self.id, *self.others))
        refuse([*self._unclear_options(), *filter(None, map(self._unplaced, named))], grid.path)
        id_at = self.at(self.id) if self.id else None
        measured = list(map(self.at, self.measured))
        refuse(stray_rows(grid, id_at, measured), grid.path)
        fields = list(self._fields())
        refuse((problem for _, read in fields for problem in read.problems), grid.path)
        scores = (read.values for name, read in fields if name.startswith("score."))
        by_place = dict(zip(map(self.at, request.scores), scores, strict=True))
        refuse(totals_at_foot(grid, id_at, measured, by_place), grid.path)
        if len({name for name, _ in fields}) < len(fields):
            remedy = "Name each once. An outcome from two columns takes a name, as in --outcome NAME=A==B."
            raise TouchstoneError.of("import_error", "Two options give one name.", remedy, path=grid.path)
        return pl.DataFrame({LINE: grid.cells[LINE]} | {name: read.values for name, read in fields})

    def at(self, name: str) -> int:
        return self.grid.places(name)[0]

    def _unclear_options(self) -> Iterator[Problem]:
        if self.request.replicate and not self.id:
            yield Problem("import_error", "Repeats cannot be matched up without ids.", "Add --id.")
        if self.request.confidence and not self.request.outcomes:
            yield Problem("import_error", "Confidence is a claim about an outcome.", "Add --outcome.")
        for name in {*self.request.outcomes}.intersection(self.request.scores):
            yield Problem("import_error", f"{name!r} is given as an outcome and as a score.", "Keep one.")

    def _unplaced(self, name: str) -> Problem | None:
        grid, places = self.grid, self.grid.places(name)
        if len(places) > 1:
            message = f"{count(len(places), 'column')} are headed {name!r}."
            return grid.problem(
                "table_ambiguous", message, "Rename all but one.", grid.header_line, places[1]
            )
        remedy = suggestion(name, filter(None, grid.headings))
        return (
            None
            if places
            else grid.problem("column_unknown", f"No column is headed {name!r}.", remedy, grid.header_line)
        )

    def _fields(self) -> Iterator[tuple[str, Read]]:
        grid, request = self.grid, self.request
        yield "item_id", self._filled(self.id) if self.id else self._positions()
        if request.replicate:
            yield "replicate", self._replicates(request.replicate)
        if request.cluster:
            # Merged cells leave all but their first row blank, and those items would pass for unrelated.
            yield "cluster", self._filled(request.cluster)
        if request.confidence:
            yield "confidence", self._confidence(self.at(request.confidence))
        for name in request.strata:
            yield column_name("stratum", name), Read(grid.column(self.at(name)), [])
        for name in request.outcomes:
            if found := self.equalities.get(name):
                sides = self.at(found["one"].strip()), self.at(found["other"].strip())
                yield (
                    column_name("outcome", found["name"] or "correct"),
                    values.equality(grid, *sides, found["operator"]),
                )
            else:
                yield column_name("outcome", name), self._observed(name, values.outcomes(grid, self.at(name)))
        for name in request.scores:
            yield (
                column_name("score", name),
                self._observed(name, values.numbers(grid, self.at(name), request.decimal)),
            )

    def _positions(self) -> Read:
        """Of this file alone: two tables that are both sorted by result would otherwise pair too well."""
        rows = pl.int_range(1, self.grid.cells.height + 1)
        return Read(pl.select(pl.format(f"{sha256_file(self.grid.path)[:8]}-{{}}", rows)).to_series(), [])

    def _observed(self, name: str, read: Read) -> Read:
        if not (read.problems or read.values.count()):
            remedy = (
                "Check the column. If it holds formulas, open the file in a spreadsheet and save it again."
            )
            message = f"The column {normal_form(name)!r} has no values."
            read.problems.append(
                self.grid.problem("cell_invalid", message, remedy, self.grid.header_line, self.at(name))
            )
        return read

    def _filled(self, name: str) -> Read:
        column = self.grid.column(self.at(name))
        remedy = (
            "Fill it in on every row, also under merged cells. If this is a totals row or a note, delete it."
        )
        return Read(
            column,
            list(self.grid.refusals(self.at(name), column.is_null(), "cell_invalid", "is blank", remedy)),
        )

    def _replicates(self, name: str) -> Read:
        """Numbered from 0 in their own order, whether they are 1 and 2 or "run A" and "run B"."""
        column, problems = self._filled(name)
        numeric = column.cast(pl.Float64, strict=False)
        return Read(
            (column.str.to_lowercase() if numeric.has_nulls() else numeric).rank("dense") - 1, problems
        )

    def _confidence(self, at: int) -> Read:
        found, problems = values.numbers(self.grid, at, self.request.decimal)
        remedy = "Write a number from 0 to 1, or a percentage with its % sign."
        outside = self.grid.refusals(
            at, ~found.is_between(0, 1), "cell_invalid", "is not from 0 to 1", remedy
        )
        return Read(found, problems or list(outside))


def _blank_strata(frame: pl.DataFrame) -> Iterator[Problem]:
    for column in frame:
        if column.name.startswith("stratum.") and column.has_nulls():
            key = column.name.removeprefix("stratum.")
            message = f"{key!r} is blank on {count(column.null_count(), 'row')}, which may group as (unset)."
            yield warning(
                "stratum_blank", message, "If the cells were merged, fill in every row.", subject=key
            )
