"""What a cell's text means: a pass or a fail, a number, or nothing observed."""

from typing import NamedTuple

import polars as pl

from touchstone.contracts.booleans import MARKS
from touchstone.errors import Problem
from touchstone.tables.grid import Grid

NOTHING = r"(?i)^(n/?a|n\.a\.|<na>|nan|null|none|\\N|[-–—]|#(n/a|nv|name\?|(div/0|value|ref|num|null|spill|calc)!))$"

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_DOUBTFUL = r"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"  # 1,234 and 1.234
_FRACTION = r"^[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}([{mark}]\d+)?$"
_SPACED = r"^[-+]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?$"
_OTHER = {".": ",", ",": "."}


class Read(NamedTuple):
    values: pl.Series
    problems: list[Problem]


def plain_text(column: pl.Series) -> pl.Series:
    """With 7 for 7.0 or 7,00. Three zeros stay, since 7,000 may be thousands."""
    return column.str.normalize("NFC").str.replace(r"^(-?\d+)[.,](00?|0{4,})$", "$1")


def _observed(column: pl.Series) -> pl.Series:
    return chosen(~column.str.contains(NOTHING), column, None)


def outcomes(grid: Grid, at: int) -> Read:
    if grid.stored(at).dtype == pl.Boolean:
        return Read(grid.stored(at), [])
    column = grid.column(at)
    written = column.unique().drop_nulls()
    spellings = _observed(written).drop_nulls()
    words = spellings.str.to_lowercase().str.replace(r"^([01])[.,]0+$", "$1")
    meanings = words.replace_strict(MARKS, default=None, return_dtype=pl.Boolean)
    passes, unknown = spellings.filter(meanings), spellings.filter(meanings.is_null())
    known = spellings.filter(meanings.is_not_null())
    values = column.is_in(passes.implode())
    if len(known) == len(written):
        return Read(values, [])
    values = chosen(column.is_in(known.implode()), values, None)
    remedy = "Write true or false (or 1 or 0, yes or no), or leave it blank."
    wrong = column.is_in(unknown.implode())
    return Read(
        values, list(grid.refusals(at, wrong, "cell_invalid", "is neither a pass nor a fail", remedy))
    )


def numbers(grid: Grid, at: int, decimal: str | None) -> Read:
    column = grid.stored(at)
    decimal = "." if at in grid.numeric or column.dtype != pl.String else decimal
    plain = column.cast(pl.Float64, strict=False)
    if (
        (decimal or grid.decimal) == "."
        and plain.null_count() == column.null_count()
        and plain.is_finite().all()
    ):
        return Read(plain, [])
    text = _observed(grid.column(at)).str.replace("−", "-", literal=True).str.strip_prefix("'")
    percent = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars_end()
    text = chosen(text.str.contains(_SPACED), text.str.replace_all(r"[\s'’]", ""), text)
    # A workbook's numbers have a point whatever its language, and cannot be told from its text.
    maybe_stored = text.str.contains(_DOUBTFUL.format(mark=".")) & bool(grid.sheet and decimal == ",")
    text, doubtful = _with_points(text, decimal, grid.decimal)
    text = chosen(percent & ~text.str.contains("[eE]"), text + "e-2", text)
    values = chosen(text.str.contains(_PLAIN), text, None).cast(pl.Float64, strict=False)
    unreadable = text.is_not_null() & ~values.is_finite().fill_null(False) & ~doubtful
    checks = [
        (
            unreadable,
            "cell_invalid",
            "is not a number",
            "Write a number, or leave it blank if nothing was observed.",
        ),
        (
            doubtful,
            "table_ambiguous",
            "has a mark that could separate either decimals or thousands",
            "Say which mark is the decimal one, with --decimal . or --decimal ,",
        ),
        (
            maybe_stored,
            "table_ambiguous",
            "could be a number with decimals, or text with thousands",
            "Store the column as numbers, and leave out --decimal.",
        ),
        (
            ~percent & (values != 0) & bool(percent.any()),
            "table_ambiguous",
            "has no % sign, though other cells of the column do",
            "Write all the column's values in one way.",
        ),
    ]
    return Read(values, [problem for check in checks for problem in list(grid.refusals(at, *check))[:5]])


def _with_points(text: pl.Series, given: str | None, usual: str | None) -> tuple[pl.Series, pl.Series]:
    """Numbers with a decimal point and no grouping, and which of them could be read in two ways."""
    doubtful = {mark: text.str.contains(_DOUBTFUL.format(mark=mark)) for mark in _OTHER}
    either = doubtful["."] | doubtful[","]
    fraction = {mark: text.str.contains(_FRACTION.format(mark=mark)) for mark in _OTHER}
    grouped = {mark: text.str.contains(_GROUPED.format(mark=mark, group=_OTHER[mark])) for mark in _OTHER}
    shown = [mark for mark in _OTHER if ((fraction[mark] | grouped[mark]) & ~either).any()]
    mark = given or (shown[0] if len(shown) == 1 else None if shown else usual)
    result, unsettled = text, either
    for each in [given] if given else _OTHER:
        fits = (fraction[each] | grouped[each]) & (~either | (each == mark))
        pointed = text.str.replace_all(_OTHER[each], "", literal=True).str.replace(",", ".", literal=True)
        result = chosen(fits, pointed, result)
    if given:
        # Under --decimal , a stray 0.5 is no number.
        return chosen(fraction[_OTHER[given]] & ~either, text + "?", result), either & False
    if mark:
        # Thousands are taken as such only where the column has a number that cannot be anything else.
        unsettled = doubtful[_OTHER[mark]] & (not (grouped[mark] & ~either).any())
    return result, unsettled.fill_null(False)


def chosen(condition: pl.Series, then: pl.Series, otherwise: pl.Series | None) -> pl.Series:
    return pl.select(pl.when(condition).then(then).otherwise(otherwise)).to_series()
