"""Columns that no option names, and that would change the result. Each is used or asked about, never passed over."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
from msgspec.structs import replace

from touchstone.conditions import Condition, column_text
from touchstone.errors import Problem, TouchstoneError
from touchstone.importers.credential_screen import screened
from touchstone.importers.model import Request
from touchstone.importers.tables import headings
from touchstone.importers.tables.terms import Terms
from touchstone.items.assembly import refuse
from touchstone.items.fields import brief
from touchstone.tables.comparisons import holds
from touchstone.tables.grid import LINE, Grid, folded
from touchstone.tables.values import NOTHING, Read, outcomes
from touchstone.text import count, listing

_NO_ERROR = r"(?i)^(0([.,]0+)?|ok|success|no[ _]errors?|\{\}|\[\])$"
_HTTP_ERRORS = list(map(float, range(400, 600)))
_GONE_WRONG = r"(?i)^(\w+[ _]?)?(error|errored|time[d]?[ _-]?out|exception|crash(ed)?|aborted|cancell?ed)$"


def errors_marked(grid: Grid, condition: Condition, decimal: str | None) -> Read:
    """A bare column marks a row with any text, but for a word that says no."""
    if not condition.is_column:
        found, problems = holds(grid, condition, decimal, observing=False)
        return Read(found.fill_null(False), problems)
    at = grid.at(condition.column)
    column = grid.column(at)
    says_no = ~outcomes(grid, at).values & ~column.str.contains("(?i)^(fail|incorrect)")
    harmless = says_no.fill_null(False) | column.str.contains(_NO_ERROR) | column.str.contains(NOTHING)
    return Read((~harmless).fill_null(False), [])


def completed(grid: Grid, request: Request) -> Request:
    """With the options that the headings stand for. Raises where a heading leaves two readings."""
    terms = Terms(grid, request)

    def headed(fits: Callable[[str], bool]) -> list[str]:
        return [grid.headings[at] for at in _unnamed(grid, terms, fits)]

    found: dict[str, Any] = {
        "id": request.id or _likely_id(grid, headed(headings.ID), terms),
        "replicate": request.replicate
        or next(iter(() if request.repeats else headed(headings.REPLICATE)), None),
        "cluster": request.cluster or next(iter(headed(headings.CLUSTER)), None),
    }
    errors = (grid.headings[at] for at in _unexplained(grid, terms, headings.ERROR))
    plain = [each for each in errors if _plainly_errors(grid, terms, each, request.decimal)]
    request = replace(request, **found, errors=(*request.errors, *plain))
    refuse(_questions(grid, Terms(grid, request), request), grid.path)
    return request


def _unnamed(grid: Grid, terms: Terms, fits: Callable[[str], bool]) -> list[int]:
    named = terms.used | terms.ignored
    return [
        at
        for at, heading in enumerate(grid.headings)
        if at not in named and fits(heading) and grid.stored(at).count()
    ]


def _unexplained(grid: Grid, terms: Terms, fits: Callable[[str], bool]) -> list[int]:
    """To group or pick rows by a column of errors does not say that their results count."""
    explained = {
        *terms.results,
        *terms.ignored,
        *(grid.at(name) for each in terms.errors for name in each.columns),
    }
    headed = (at for at, heading in enumerate(grid.headings) if fits(heading) and grid.stored(at).count())
    return [at for at in headed if grid.at(grid.headings[at]) not in explained]


def shows_errors(grid: Grid, at: int) -> bool:
    if headings.LIKE_ERROR(heading := grid.headings[at]):
        return errors_marked(grid, Condition(heading), None).values.any()
    return headings.STATUS(heading) and grid.column(at).str.contains(f"{_GONE_WRONG}|^fail").any()


def refuse_unmatched_repeats(grid: Grid, terms: Terms) -> None:
    """For a table that has neither ids nor questions."""
    for at in _unnamed(grid, terms, headings.REPEAT):
        if 1 < grid.stored(at).n_unique() <= grid.cells.height / 2:
            heading = shlex.quote(grid.headings[at])
            message = f"{grid.headings[at]!r} may number the repeats of each item, but no column of item ids was found."
            remedy = f"If so, add --id COLUMN --replicate {heading}. If not, add --ignore {heading}."
            raise TouchstoneError(grid.problem("table_ambiguous", message, remedy, grid.header_line, at))


def _likely_id(grid: Grid, likely: list[str], terms: Terms) -> str | None:
    """Without its ids, an item's repeats would pass for more items."""
    usual = {folded(each): each for at, each in enumerate(grid.headings) if at not in terms.ignored}
    if found := usual.get("itemid") or usual.get("id"):
        return found
    if len(set(likely)) > 1:
        message = f"The items could be named by any of {listing(likely)}."
        raise TouchstoneError(grid.problem("table_ambiguous", message, "Choose one with --id.", None))
    return likely[0] if likely else None


def _plainly_errors(grid: Grid, terms: Terms, heading: str, decimal: str | None) -> bool:
    """Not a column of numbers, which may be residuals, nor one that only says which answers were wrong."""
    marked = errors_marked(grid, Condition(heading), decimal).values
    if not marked.any():
        return True
    numbers = grid.column(grid.at(heading)).filter(marked).cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and not ((numbers == 1) | numbers.is_in(_HTTP_ERRORS)).all():
        return False
    for _, condition in terms.outcomes:
        values = holds(grid, condition, decimal).values
        among, beside = (set(values.filter(rows).drop_nulls().unique()) for rows in (marked, ~marked))
        if among and beside and not among & beside:
            return False
    return True


def _questions(grid: Grid, terms: Terms, request: Request) -> Iterator[Problem]:
    def question(at: int, row: int | None, message: str, option: str) -> Problem:
        remedy = f"{option}. If not, add --ignore {shlex.quote(grid.headings[at])}."
        line = grid.header_line if row is None else grid.cells[LINE][row]
        return grid.problem("table_ambiguous", message, remedy, line, at)

    for at, marked, condition in _possible_errors(grid, terms, request):
        row = marked.arg_true()[0]
        message = (
            f"{brief(screened(grid.column(at)[row]))} under {grid.headings[at]!r} may mark a failed attempt, "
            f"on {count(int(marked.sum()), 'row')} with a result."
        )
        yield question(at, row, message, f"If so, add --error {shlex.quote(condition)}")
    meanings = [
        (headings.SYSTEM, request.system, "systems, whose rows must not be pooled", "--system"),
        (
            headings.LIKE_REPLICATE,
            request.replicate or request.repeats,
            "repeats of the items",
            "--replicate",
        ),
        (headings.LIKE_CLUSTER, request.cluster, "clusters of related items", "--cluster"),
        (headings.WEIGHT, request.weight, "weights of the items", "--weight"),
    ]
    for fits, given, meaning, option in meanings:
        for at in () if given else _unnamed(grid, terms, fits):
            if (values := grid.stored(at).drop_nulls().n_unique()) > 1:
                message = f"The {values:,} values under {grid.headings[at]!r} may be {meaning}."
                yield question(at, None, message, f"If so, add {option} {shlex.quote(grid.headings[at])}")
    long = any(headings.VALUE(grid.headings[at]) for at in terms.results)
    for at in _unnamed(grid, terms, headings.MEASURE) if long else ():
        names = grid.column(at).drop_nulls().unique(maintain_order=True)
        if 1 < len(names) <= grid.cells.height / 2:
            shown = listing(screened(name)[:40] for name in names.head(3))
            message = (
                f"{shown} under {grid.headings[at]!r} may be different measures, which must not be pooled."
            )
            one = shlex.quote(f'{column_text(grid.headings[at])}=="{screened(names[0])[:100]}"')
            yield question(at, None, message, f"If so, take one, as with --where {one}")
    for at in _unnamed(grid, terms, headings.ITEM_ID) if request.id and not request.cluster else ():
        pairs = pl.DataFrame([grid.stored(at), grid.stored(grid.at(request.id or ""))]).drop_nulls().unique()
        if 1 < pairs[str(at)].n_unique() < pairs.height:
            heading = shlex.quote(grid.headings[at])
            message = f"Rows with different ids under {request.id!r} have the same {grid.headings[at]!r}."
            yield question(
                at,
                None,
                message,
                f"If they are one item, add --id {heading}; if related, --cluster {heading}",
            )


def _possible_errors(grid: Grid, terms: Terms, request: Request) -> Iterator[tuple[int, pl.Series, str]]:
    """Each column that marks rows whose results would otherwise count, with the condition that would say so."""
    against_text = [
        grid.at(each.column)
        for each in terms.outcomes_and_roles
        if isinstance(each.other, str) and not pl.Series([each.other]).str.contains(_GONE_WRONG)[0]
    ]
    worded = [
        at for at in (*_unexplained(grid, terms, headings.STATUS), *against_text) if at not in terms.ignored
    ]
    bare = _unexplained(grid, terms, headings.LIKE_ERROR)
    if not (worded or bare):
        return
    counting = pl.select(pl.any_horizontal(grid.stored(at).is_not_null() for at in terms.results)).to_series()
    for condition in terms.errors:
        counting &= ~errors_marked(grid, condition, request.decimal).values
    for at in bare:
        marked = errors_marked(grid, Condition(grid.headings[at]), request.decimal).values & counting
        if marked.any() and not _counts_mistakes(grid, at):
            yield at, marked, column_text(grid.headings[at])
    for at in worded:
        column = grid.column(at)
        if (marked := column.str.contains(_GONE_WRONG).fill_null(False) & counting).any():
            word = column.filter(marked)[0]
            yield at, marked & (column == word), f'{column_text(grid.headings[at])}~="{word}"'


def _counts_mistakes(grid: Grid, at: int) -> bool:
    """As `errors` does beside a count of words."""
    column = grid.column(at)
    numeric = column.cast(pl.Float64, strict=False).count() == column.count()
    return numeric and folded(grid.headings[at]).endswith("errors")
