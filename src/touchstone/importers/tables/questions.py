"""Which columns hold what was asked, and each row's fingerprint."""

import shlex
from collections.abc import Sequence

import polars as pl

from touchstone.errors import TouchstoneError
from touchstone.importers.model import Request
from touchstone.importers.tables import headings
from touchstone.importers.tables.terms import Terms
from touchstone.items.codes import dense_codes, first_rows
from touchstone.items.fingerprints import fingerprints
from touchstone.tables.grid import LINE, Grid

_FEW_TEMPLATES = 20
_MOST_COLUMNS = 60
_SAMPLE = 1_000
_PLACEHOLDER = r"\{\{?\s*\w*\s*\}\}?|\$\w+|%s|<\w+>"
_PROSE = r"\S\s+\S+\s+\S|[?？]|[^\x00-\x7f]{6}|^[\[{]"


def asked_columns(grid: Grid, terms: Terms, request: Request) -> tuple[Grid, list[int]]:
    """The one plainest column; or where it repeats, that and all that tell its copies apart."""
    if request.asked:
        return grid, list(map(grid.at, request.asked))
    free = [at for at in range(len(grid.headings)) if at not in terms.ignored and at not in terms.results]
    if given := [at for at in free if headings.FINGERPRINT(grid.headings[at]) and grid.stored(at).count()]:
        return grid, given[:1]
    plain = [
        at
        for fits in (headings.QUESTION, headings.INPUT, headings.PROMPT)
        for at in free
        if fits(grid.headings[at]) and _holds_questions(grid, at)
    ]
    if not plain or _copy(grid, plain[:1], request) is None:
        return grid, plain[:1]
    known = [
        at for at, each in enumerate(grid.headings) if headings.CONTEXT(each) and at not in terms.ignored
    ]
    unknown = [
        at for at in free if at not in (*plain, *known, *terms.used) and _may_be_asked(grid.headings[at])
    ]
    grid = grid.having([*known, *unknown[:_MOST_COLUMNS]])
    asked = plain[:1]
    for at in dict.fromkeys([*plain[1:], *known]):
        asked += [at] * (_kinds(grid, [*asked, at]) > _kinds(grid, asked))
    # One question, or a couple of prompts, is an instruction whose subjects the table does not hold.
    if _kinds(grid, asked) < (2 if headings.QUESTION(grid.headings[asked[0]]) else 3):
        return grid, []
    for at in unknown[:_MOST_COLUMNS]:
        if _is_text(grid, at) and _kinds(grid, [*asked, at]) > _kinds(grid, asked):
            _refuse_two_readings(grid, asked, at, request)
    return grid, asked


def fingerprint_column(grid: Grid, asked: Sequence[int]) -> pl.Series:
    texts = pl.DataFrame([grid.column(at) for at in dict.fromkeys(asked)])
    if len(asked) == 1 and headings.FINGERPRINT(grid.headings[asked[0]]):
        return texts.to_series()
    # Hashing is the slow part, so each question is hashed once.
    codes = dense_codes(texts)
    distinct = texts.filter(codes.is_first_distinct())
    return distinct.select(fingerprints(*map(pl.col, texts.columns))).to_series().gather(codes)


def _holds_questions(grid: Grid, at: int) -> bool:
    """And not the name or the text of a template, or a count such as that of a prompt's tokens."""
    values = grid.column(at).drop_nulls().unique(maintain_order=True)
    sample = values.head(_SAMPLE)
    if values.is_empty() or (len(values) <= _FEW_TEMPLATES and sample.str.contains(_PLACEHOLDER).all()):
        return False
    if headings.QUESTION(grid.headings[at]):
        return True
    if sample.cast(pl.Float64, strict=False).count() == len(sample):
        return False
    return len(values) > _FEW_TEMPLATES or sample.str.contains(_PROSE).sum() * 2 >= len(sample)


def _may_be_asked(heading: str) -> bool:
    others = (headings.OUTPUT, headings.is_telling)
    return bool(heading) and not any(fits(heading) for fits in others)


def _is_text(grid: Grid, at: int) -> bool:
    column = grid.column(at)
    return column.str.contains(r"(?i)^([-+.,\de%\s]+|true|false|yes|no)$").sum() < column.count()


def _kinds(grid: Grid, places: Sequence[int]) -> int:
    return pl.DataFrame([grid.stored(at) for at in dict.fromkeys(places)]).n_unique()


def _copy(
    grid: Grid, asked: Sequence[int], request: Request, differing: int | None = None
) -> tuple[int, int] | None:
    """The lines of the first two rows that ask the same thing and would count as two items."""
    apart = [request.system, *([] if request.id else [request.replicate])]
    keys = pl.DataFrame([grid.stored(at) for at in {*asked, *map(grid.at, filter(None, apart))}])
    first = pl.Series(first_rows(keys))
    names = grid.stored(grid.at(request.id)) if request.id else grid.cells[LINE]
    copied = (names != names.gather(first)) & grid.stored(asked[0]).is_not_null()
    if differing is not None:
        copied &= grid.stored(differing).ne_missing(grid.stored(differing).gather(first))
    rows = copied.arg_true()
    return (grid.cells[LINE][first[rows[0]]], grid.cells[LINE][rows[0]]) if len(rows) else None


def _refuse_two_readings(grid: Grid, asked: Sequence[int], at: int, request: Request) -> None:
    if lines := _copy(grid, asked, request, at):
        options = " ".join(f"--asked {shlex.quote(grid.headings[each])}" for each in asked)
        message = (
            f"This row has the same {grid.headings[asked[0]]!r} as {'line' if grid.has_lines else 'row'} "
            f"{lines[0]:,} and another {grid.headings[at]!r}, so it may be a copy or a new item."
        )
        remedy = (
            f"If such rows are copies, add {options}. "
            f"If that column is part of what was asked, add {options} --asked {shlex.quote(grid.headings[at])}."
        )
        raise TouchstoneError(grid.problem("table_ambiguous", message, remedy, lines[1], at))
