"""Rows that are not results: totals, notes and what lies above the header."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from touchstone.errors import Problem
from touchstone.tables.grid import LINE, Grid
from touchstone.tables.values import numbers, outcomes

_TAIL = r"(\s\D{0,20}|\s?\(.*\)|:)?$"
_TOTAL = r"(?i)^((\S+\s){1,2}|sub-?)?(totals?|totale|totaal|gesamt(summe|ergebnis)?|合计|合計)" + _TAIL
# These may be labels too, as in easy, average and hard.
_SUMMARY = (
    r"(?i)^(sum|summe|somme|suma|mean|average|avg|median|overall|all|count|accuracy|pass rate|mittelwert"
    r"|std|stdev|sd|standard deviation|min|max|minimum|maximum|Σ|Ø"
    r"|durchschnitt|moyenne|promedio|media)" + _TAIL
)
_FOOT_ROWS = 3
_FEWEST_SUMMED = 3
_FEWEST_ALIKE = 5
_REMEDY = "Delete the row. If it is an item, give it a name like the others'."


def stray_rows(grid: Grid, id_at: int | None, measured: Sequence[int]) -> list[Problem]:
    """`measured` are the columns of outcomes, scores and confidence."""
    first = _first_filled(grid)
    found = list(_above_header(grid, measured))
    if grid.stored(labels := first if id_at is None else id_at).dtype == pl.String:
        found += _totals(grid, labels)
    if id_at is None and grid.header_line:
        found += _unlabelled_total(grid, first, measured)
    return found or list(_notes(grid, first, measured))


def totals_at_foot(
    grid: Grid, id_at: int | None, measured: Collection[int], scores: Mapping[int, pl.Series]
) -> Iterator[Problem]:
    """A totals row under any label, or none: by what it holds, or by its standing apart from the rest."""
    if not grid.header_line:
        return
    labels = grid.column(_first_filled(grid) if id_at is None else id_at)
    last = grid.cells.height - 1
    for row in range(max(last - _FOOT_ROWS + 1, _FEWEST_SUMMED), last + 1):
        label = labels[row]
        named = label is None or not (re.search(r"\d", label) or (labels == label).sum() > 1)
        if named and _stands_apart(grid, row, label, labels.head(row), measured):
            message = "This row stands apart from those above it, so it may be a totals row."
        elif (named or row == last) and _holds_totals(grid, row, scores, named=named):
            message = "This row holds the sum or the mean of those above it, so it may be a totals row."
        else:
            continue
        remedy = "Delete the row. If it is an item, move it higher up."
        yield grid.problem("table_ambiguous", message, remedy, grid.cells[LINE][row])
        return


def _stands_apart(
    grid: Grid, row: int, label: str | None, above: pl.Series, measured: Collection[int]
) -> bool:
    """By an empty row, by a name in words where the others have numbers or one word, or by a blank cell."""
    if row < _FEWEST_ALIKE or label is None:
        return False
    lines = grid.cells[LINE]
    after_a_gap = lines[row - 1] - lines[0] == row - 1 and lines[row] > lines[row - 1] + 1
    wordy = above.str.contains(r"\d").all() or (" " in label and not above.str.contains(" ").any())
    blank = (at for at in range(len(grid.headings)) if at not in measured and grid.column(at)[row] is None)
    return after_a_gap or wordy or any(not grid.column(at).head(row).has_nulls() for at in blank)


def _holds_totals(grid: Grid, row: int, scores: Mapping[int, pl.Series], *, named: bool) -> bool:
    """An item may well lie near the mean, so rounding is allowed for only under a word that no other row has."""
    verdicts = []
    for at, score in scores.items():
        above, value = score.head(row).drop_nulls(), score[row]
        if value is None or (above == value).all():
            continue
        if (above != 0).sum() < _FEWEST_SUMMED:
            return False
        common = (above == value).any()
        rounding = _last_digit(grid.column(at)[row]) * 0.5005 if named and not common else 0
        total = float(above.sum())
        near = any(math.isclose(value, each, abs_tol=rounding) for each in (total, total / len(above)))
        verdicts.append(near and (named or not common))
    return bool(verdicts) and all(verdicts)


def _first_filled(grid: Grid) -> int:
    return next((at for at in range(len(grid.headings)) if grid.stored(at).count()), 0)


def _last_digit(cell: str) -> float:
    """What the last digit that is written is worth."""
    decimals = re.search(r"[.,](\d+)\s*%?$", cell)
    return 10.0 ** -((len(decimals[1]) if decimals else 0) + 2 * cell.endswith("%"))


def _totals(grid: Grid, at: int) -> Iterator[Problem]:
    column = grid.column(at)
    # Looking for the words alone is several times quicker, and nearly always enough.
    wrong = column.str.contains_any(["total", "totaal", "gesamt", "合"], ascii_case_insensitive=True)
    if wrong.any():
        wrong = column.str.contains(_TOTAL)
    foot = column.tail(_FOOT_ROWS)
    for word in foot.filter(foot.str.contains(_SUMMARY)):
        # A label, or the id of an item with repeats, is on other rows too.
        if (same := column == word).sum() == 1:
            wrong |= same
    if wrong.sum() * 2 <= len(column):
        yield from grid.refusals(
            at, wrong, "table_ambiguous", "looks like the label of a totals row", _REMEDY
        )


def _unlabelled_total(grid: Grid, first: int, measured: Sequence[int]) -> Iterator[Problem]:
    """With no id to be blank, a last row of sums or means would pass for an item."""
    if grid.cells.height < 3 or all(grid.stored(at)[-1] is None for at in measured):
        return
    others = [
        at for at in range(len(grid.headings)) if at not in measured and grid.column(at).head(-1).count()
    ]
    last = [grid.column(at).tail(1) for at in others]
    labelled = any(cell.str.contains(_TOTAL).any() for cell in last)
    bare = others and not any(cell.count() for cell in last) and not grid.column(first).head(-1).has_nulls()
    if labelled or bare:
        message = "The last row is not labelled like the others, so it may be a totals row."
        yield grid.problem("table_ambiguous", message, _REMEDY, grid.cells[LINE][-1])


def _notes(grid: Grid, first: int, measured: Sequence[int]) -> Iterator[Problem]:
    """Several words alone on a row, in a column whose other cells are single words."""
    if first in measured or not grid.header_line:
        return
    alone = grid.cells.select(pl.all_horizontal(pl.exclude(LINE, str(first)).is_null())).to_series()
    if alone.any():
        wordy = grid.column(first).str.contains(r"^#\D|\s|:$|^\W+$|^```")
        if not (wordy & ~alone).any():
            why = "is alone on its row, and looks like a note or a heading"
            yield from grid.refusals(first, alone & wordy, "table_ambiguous", why, _REMEDY)


def _above_header(grid: Grid, measured: Sequence[int]) -> Iterator[Problem]:
    """As where a sort took the header along with the rows."""
    if grid.above is None or grid.above.is_empty():
        return
    above = replace(grid, cells=grid.above)
    wrong = grid.above.select(pl.sum_horizontal(pl.exclude(LINE).is_not_null())).to_series()
    wrong = wrong >= sum(map(bool, grid.headings))
    for at in measured:
        wrong &= outcomes(above, at).values.is_not_null() | numbers(above, at, None).values.is_not_null()
    for line in grid.above[LINE].filter(wrong).head(1):
        message = f"This row looks like a result, but it is above the header on line {grid.header_line}."
        yield grid.problem("table_ambiguous", message, "Move it below the header, or delete it.", line)
