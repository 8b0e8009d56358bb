"""A condition, held against each row of a table."""

import operator
from collections.abc import Iterator

import polars as pl

from touchstone.conditions import INEQUALITIES, ORDERINGS, Condition, OtherColumn
from touchstone.errors import Problem
from touchstone.tables.grid import LINE, Grid
from touchstone.tables.values import NOTHING, Read, chosen, numbers, outcomes, plain_text
from touchstone.text import closest, listing, normal_form

# An inequality is read as its equality is, and then turned round.
_EQUALITIES = {"!=": "==", "!==": "===", "!~": "~="}
_EXACT_DIGITS = 15
_THOUSANDS = r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_MOST_LABELS = 200
_SIGNS = "Replace == with ~= to overlook the difference, or with === to keep it. Replace != with !~ or !==."


def holds(grid: Grid, condition: Condition, decimal: str | None, *, observing: bool = True) -> Read:
    """Null where it cannot be told. Not `observing` for one that picks rows: it may well pick none."""
    at, other, written = grid.at(condition.column), condition.other, condition.operator
    sign = _EQUALITIES.get(written or "", written or "")
    if other is None:
        found = outcomes(grid, at)
    elif isinstance(other, str):
        found = _is_text(grid, at, normal_form(other), sign, observing=observing)
    elif isinstance(other, OtherColumn) and sign not in ORDERINGS:
        found = _equality(grid, at, grid.at(other.name), sign, observing=observing)
    else:
        found = _by_number(grid, condition, other, sign, decimal)
    return Read(~found.values, found.problems) if condition.negated != (written in INEQUALITIES) else found


def _by_number(
    grid: Grid, condition: Condition, other: OtherColumn | float, sign: str, decimal: str | None
) -> Read:
    at, compare = grid.at(condition.column), ORDERINGS.get(sign, operator.eq)
    left, problems = _numbers(grid, at, decimal)
    if isinstance(other, OtherColumn):
        right, more = _numbers(grid, grid.at(other.name), decimal)
        return Read(compare(left, right), problems + more)
    if condition.percent:
        why = "is over 1 and has no % sign, but is compared with a percentage"
        unsigned = (left.abs() > 1) & ~grid.column(at).str.ends_with("%")
        problems += list(grid.refusals(at, unsigned, "table_ambiguous", why, condition.either_scale()))[:1]
    elif abs(other) > 1 and (left.abs() < abs(other)).all():
        why = f"is a percentage, and 100% is read as 1, so the column never reaches {other:g}"
        percent = grid.column(at).str.ends_with("%")
        problems += list(grid.refusals(at, percent, "table_ambiguous", why, f"Write {other:g}%."))[:1]
    return Read(compare(left, other), problems)


def _numbers(grid: Grid, at: int, decimal: str | None) -> Read:
    """TRUE is 1."""
    found = numbers(grid, at, decimal)
    if found.problems and not (words := outcomes(grid, at)).problems:
        return Read(words.values.cast(pl.Float64), [])
    return found


def says_nothing(column: pl.Series) -> pl.Series:
    """But for "None", which may be a label, or a wrong answer."""
    return column.str.contains(NOTHING) & (column.str.to_lowercase() != "none")


def _is_text(grid: Grid, at: int, text: str, sign: str, *, observing: bool) -> Read:
    column = grid.column(at)
    if not text:
        return Read(column.is_null(), [])
    spellings = column.unique(maintain_order=True).drop_nulls()
    wanted = pl.Series([text] * len(spellings), dtype=pl.String)
    same = plain_text(spellings) == plain_text(wanted)
    cells = pl.DataFrame({"0": spellings, "1": wanted}).with_row_index(LINE)
    pair = Grid(path=grid.path, headings=["", ""], cells=cells, decimal=grid.decimal)
    alike = same if sign == "===" else _alike(pair, 0, 1)
    values = column.is_in(spellings.filter(alike).implode())
    if observing and not says_nothing(pl.Series([text]))[0]:
        values = chosen(~column.is_in(spellings.filter(says_nothing(spellings)).implode()), values, None)
    problems = []
    if sign == "==":
        why = f"differs only in letter case or notation from {text!r}"
        wrong = column.is_in(spellings.filter(alike & ~same).implode())
        problems += list(grid.refusals(at, wrong, "table_ambiguous", why, _SIGNS))[:3]
    if sign != "===" and not alike.any():
        problems += _never_found(grid, at, text, spellings.head(_MOST_LABELS).to_list(), observing=observing)
    return Read(values, problems)


def _never_found(
    grid: Grid, at: int, text: str, spellings: list[str], *, observing: bool
) -> Iterator[Problem]:
    """A misspelt "unsafe" would make every row safe. One value throughout is what a clean run looks like."""
    close = closest(text, spellings, cutoff=0.82)
    if close or (observing and len(spellings) > 1):
        held = listing((each[:40] for each in spellings), 5)
        message = f"No cell under {grid.headings[at]!r} is {text!r}. It holds {held}."
        remedy = "Correct the text. If it is right, and no row has it, compare with === (or !==)."
        yield grid.problem("table_ambiguous", message, remedy, grid.header_line, at)


def _equality(grid: Grid, one: int, other: int, sign: str, *, observing: bool) -> Read:
    """Missing where either is blank, or says that there is no result."""
    left, right = (plain_text(grid.column(at)) for at in (one, other))
    if sign == "===":
        return Read(left == right, [])
    alike = _alike(grid, one, other)
    beside = f"the cell under {grid.headings[one]!r}"
    checks = [
        (
            alike & says_nothing(left),
            f"matches {beside} and would count as a pass, but both may mean that there is no result",
            "Leave both blank if so. If it is a label, compare with ===.",
        ),
        (
            alike & (left != right) & (sign == "=="),
            f"differs only in letter case or notation from {beside}",
            _SIGNS,
        ),
    ]
    refused = (list(grid.refusals(other, wrong, "table_ambiguous", *said))[:3] for wrong, *said in checks)
    problems = [problem for each in refused for problem in each]
    if observing:
        alike = chosen(~(says_nothing(left) | says_nothing(right)), alike, None)
    if observing and alike.count() and not alike.any():
        problems += _nothing_shared(grid, one, other, left, right)
    return Read(alike, problems)


def _nothing_shared(grid: Grid, one: int, other: int, left: pl.Series, right: pl.Series) -> Iterator[Problem]:
    first, second = (each.drop_nulls().unique(maintain_order=True) for each in (left, right))
    if not first.str.to_lowercase().is_in(second.str.to_lowercase().implode()).any():
        sides = (
            f"{grid.headings[at]!r} holds {listing(each.head(3).str.head(40))}"
            for at, each in ((one, first), (other, second))
        )
        message = f"These columns share no value, so they may name the same thing differently: {', and '.join(sides)}."
        remedy = "Use the same names in both. If they really differ on every row, compare with === (or !==)."
        yield grid.problem("table_ambiguous", message, remedy, grid.header_line, other)


def _alike(grid: Grid, one: int, other: int) -> pl.Series:
    left, right = (plain_text(grid.column(at)).str.to_lowercase() for at in (one, other))
    return (left == right) | _same_value(grid, one, other)


def _same_value(grid: Grid, one: int, other: int) -> pl.Series:
    """As 1 and TRUE in two columns of outcomes, 0.5 and .50, or 1,200 and 1200."""
    left, right = (outcomes(grid, at) for at in (one, other))
    if not (left.problems or right.problems):
        return (left.values == right.values).fill_null(False)
    return (_exact_numbers(grid, one) == _exact_numbers(grid, other)).fill_null(False)


def _exact_numbers(grid: Grid, at: int) -> pl.Series:
    column = grid.column(at)
    if grid.decimal == ".":
        column = chosen(column.str.contains(_THOUSANDS), column.str.replace_all(",", ""), column)
    return chosen(column.str.len_bytes() <= _EXACT_DIGITS, column, None).cast(pl.Float64, strict=False)
