"""The rows that a recipe takes from a table, as a pack for each system."""

import shlex
from collections.abc import Iterator
from itertools import islice

import polars as pl
from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.contracts.credentials import names_a_credential
from touchstone.contracts.imported import TableUse
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.recipe import Recipe
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.importers.credential_screen import screened
from touchstone.importers.model import Pack, Reading, Request
from touchstone.importers.tables import headings
from touchstone.importers.tables.lost_rows import without_spacers
from touchstone.importers.tables.questions import asked_columns
from touchstone.importers.tables.row_fields import SYSTEM, RowFields
from touchstone.importers.tables.terms import Terms
from touchstone.importers.tables.unnamed_columns import completed, refuse_unmatched_repeats, shows_errors
from touchstone.items.assembly import refuse
from touchstone.tables.comparisons import holds
from touchstone.tables.grid import Grid
from touchstone.text import count, listing

_MOST_UNUSED = 100
_CONDITIONS = ("outcomes", "scores", "costs", "strata", "errors", "where")


def rows_taken(grid: Grid, request: Request) -> tuple[Grid, Grid]:
    """Those that the recipe takes, and those that --where leaves out."""
    if grid.cells.height:
        terms = Terms(grid, request)
        grid = without_spacers(grid, request.blank_rows, terms.results, identified=bool(request.id))
    if grid.cells.is_empty():
        cause = "This table has a header and no rows." if grid.headings else "This table is empty."
        raise TouchstoneError(
            grid.problem("table_empty", cause, "Check that it is the file you meant.", None)
        )
    if not terms.where:
        return grid, grid.filtered(pl.lit(False))
    tests = [holds(grid, each, request.decimal, observing=False) for each in terms.where]
    refuse((problem for each in tests for problem in each.problems), grid.path)
    kept = pl.select(pl.all_horizontal(each.values for each in tests)).to_series()
    for condition, test in zip(terms.where, tests, strict=True):
        at = min(map(grid.at, condition.columns), key=lambda at: grid.stored(at).count())
        blank = shlex.quote(f'{terms.spelled(grid.headings[at])}!=""')
        why = "has no value, so --where can neither keep nor drop this row"
        remedy = f"Fill it in, or leave out such rows with a second --where {blank}."
        unknown = kept.is_null() & test.values.is_null()
        refuse(islice(grid.refusals(at, unknown, "table_ambiguous", why, remedy), 3), grid.path)
    if not kept.any():
        cause = f"There is no row where {' and '.join(each.words() for each in terms.where)}."
        raise TouchstoneError(grid.problem("table_empty", cause, "Correct --where.", None))
    return grid.filtered(kept), grid.filtered(~kept)


def table_reading(grid: Grid, given: Request) -> Reading:
    grid, others = rows_taken(grid, given)
    left_out = others.cells.height
    request = completed(grid, given)
    terms = Terms(grid, request)
    grid, asked = asked_columns(grid, terms, request)
    if not (request.id or asked or request.replicate):
        refuse_unmatched_repeats(grid, terms)
    fields = RowFields(grid, terms, request, asked)
    grid, traced = _traced(grid, terms, request, asked)
    names = [name for name, _ in (*terms.outcomes, *terms.scores)]
    packs = []
    for system, rows in _systems(fields.frame, grid):
        frame = fields.frame[rows].drop(SYSTEM, strict=False)
        pack = Pack(
            name=system or grid.path.stem,
            system=system,
            path=grid.path,
            frame=frame,
            traces=pl.DataFrame({grid.headings[at]: grid.column(at)[rows] for at in traced})
            if traced
            else None,
            has_lines=grid.has_lines,
            calibrates=names[0] if request.confidence and len(terms.outcomes) == 1 else None,
            classifier=request.classifier,
            metrics={name: MetricDeclaration() for name in names},
            warnings=list(_blank_strata(frame)),
        )
        if errors := int(fields.scored_errors[rows].sum()):
            pack.note(
                "errors_not_scored",
                f"has {count(errors, 'row')} with both an error and a result, counted as missing.",
            )
        if fields.by_position:
            pack.note(
                "ids_by_position",
                "has no column of ids: each row is taken for a different item, and pairs with no row of another file.",
            )
        pack.findings += _choices(grid, terms, others)
        packs.append(pack)
    _expect_the_same_items(packs, fields.frame)
    used = {*terms.used, *asked, *traced}
    unused = _unused(grid, used)
    applied = replace(
        Recipe(**request.options()),
        **{key: tuple(map(terms.spelled, getattr(request, key))) for key in _CONDITIONS},
        **{role: terms.spelled(text) for role, text in request.roles.items()},
        asked=tuple(grid.headings[at] for at in asked),
        replies=tuple(grid.headings[at] for at in traced if at not in asked),
    )
    use = TableUse(
        applied=applied,
        rows=grid.cells.height + left_out,
        left_out=left_out,
        unused=tuple(screened(heading)[:100] for heading in unused[:_MOST_UNUSED]),
        unused_count=len(unused),
    )
    return Reading("a table", [grid.path], packs, use)


def _systems(frame: pl.DataFrame, grid: Grid) -> list[tuple[str | None, pl.Series | slice]]:
    if SYSTEM not in frame:
        return [(None, slice(None))]
    rows = frame.select(SYSTEM).with_row_index("rows").group_by(SYSTEM).agg("rows").sort(SYSTEM)
    if rows.height > limits.TABLE_SYSTEMS:
        cause = f"This table has {rows.height:,} systems, and the limit is {limits.TABLE_SYSTEMS:,}."
        raise TouchstoneError.of("too_large", cause, "Check --system.", path=grid.path)
    return list(zip(rows[SYSTEM], rows["rows"], strict=True))


def _expect_the_same_items(packs: list[Pack], frame: pl.DataFrame) -> None:
    """A system that lacks items which the others have may have lost the hard ones."""
    if len(packs) < 2:
        return
    everyone = frame["item_id"].n_unique()
    own = [pack.frame["item_id"].n_unique() for pack in packs if pack.frame is not None]
    for pack, items in zip(packs, own, strict=True):
        if items < everyone < sum(own):
            pack.items = everyone
            pack.note(
                "samples_absent",
                f"lacks {count(everyone - items, 'item')} that the table has for other systems, counted as missing. "
                "If it was never meant to answer them, import it alone, with --where.",
            )


def _choices(grid: Grid, terms: Terms, others: Grid) -> Iterator[tuple[str, str]]:
    """Findings for the options that could flatter a result."""
    if left_out := others.cells.height:
        kept = " and ".join(each.words() for each in terms.where)
        share = f"{left_out:,} of the table's {count(grid.cells.height + left_out, 'row')}"
        yield "rows_left_out", f"leaves out {share}, and keeps those where {kept}."
        picked_by = {grid.at(name) for each in terms.where for name in each.columns}
        failures = any(shows_errors(others, at) for at in picked_by)
        results = [*terms.outcomes_and_roles, *(each for _, each in terms.scores), *terms.errors]
        if failures or any(picked_by.issuperset(map(grid.at, each.columns)) for each in results):
            yield (
                "picked_by_result",
                "keeps rows by their own result or error. To count rows as missing, use --error.",
            )
    if terms.ignored:
        yield (
            "columns_ignored",
            f"was imported with {listing(grid.headings[at] for at in sorted(terms.ignored))} set aside.",
        )


def _traced(grid: Grid, terms: Terms, request: Request, asked: list[int]) -> tuple[Grid, list[int]]:
    if not request.traces:
        return grid, []
    replies = list(map(grid.at, request.replies)) or [
        at
        for at, heading in enumerate(grid.headings)
        if headings.REPLY(heading) and at not in terms.ignored and not names_a_credential(heading)
    ]
    if not (asked or replies):
        remedy = "Name them with --asked and --reply."
        raise TouchstoneError(
            grid.problem("import_error", "No column is headed as a prompt or a reply.", remedy, None)
        )
    errors = [grid.at(each.column) for each in terms.errors if each.is_column]
    return grid.having(replies), list(dict.fromkeys([*asked, *replies, *errors]))


def _unused(grid: Grid, used: set[int]) -> list[str]:
    """An object stands for its fields if it was used whole, and otherwise they stand for it."""
    whole = tuple(f"{grid.headings[at]}." for at in used)
    parents = {heading.rpartition(".")[0] for heading in grid.headings}
    return [
        heading
        for at, heading in enumerate(grid.headings)
        if heading and at not in used and not heading.startswith(whole)
        if not (at in grid.nested and heading in parents)
    ]


def _blank_strata(frame: pl.DataFrame) -> Iterator[Problem]:
    for column in frame:
        if column.name.startswith("stratum.") and column.has_nulls():
            key = column.name.removeprefix("stratum.")
            message = (
                f"{key!r} is blank on {count(column.null_count(), 'row')}. Blanks count against every group."
            )
            remedy = "If the cells were merged, fill in every row. Otherwise write a value, such as Declined."
            yield warning("stratum_blank", message, remedy, subject=key)
