"""Parquet files. A row's number stands for its line, and a struct's fields are headed `struct.field`."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
from polars.datatypes import DataTypeClass

from touchstone.errors import TouchstoneError
from touchstone.tables.grid import LINE, Grid, check_size, trimmed

_Type = pl.DataType | DataTypeClass

_LARGEST_EXACT = 2.0**53
_UUID = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def read_parquet(path: Path, is_wanted: Callable[[str], bool] | None) -> Grid:
    """Only the columns that are wanted are read, or with None all that can be."""
    # Polars would panic at a time zone such as +05:30, even in a column that nobody asked for.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        # Polars would take a path for a pattern or an address.
        with path.open("rb") as stream:
            table = pl.scan_parquet(stream)
            schema = table.collect_schema().items()
            leaves = [
                each for at, (name, dtype) in enumerate(schema) for each in _leaves(name, pl.nth(at), dtype)
            ]
            used = {}
            for at, (name, column, dtype) in enumerate(leaves):
                if is_wanted and is_wanted(name) and dtype.is_nested():
                    cause = f"The column {name!r} holds lists, and an import needs one value on each row."
                    raise TouchstoneError.of("cell_invalid", cause, "Write it with single values.", path=path)
                if not dtype.is_nested() and (is_wanted is None or is_wanted(name)):
                    used[at] = column.alias(str(at))
            rows = table.select(pl.len()).collect().item()
            check_size(path, rows, max(len(used), 1))
            read = table.select(used.values()).collect()
            if used and read.height != rows:
                raise pl.exceptions.ShapeError(f"it states {rows:,} rows and holds {read.height:,}")
            texts = {column.name: _as_text(column) for column in read}
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = f"This file is cut off, or cannot be read as Parquet: {str(error).splitlines()[0][:200]}."
        remedy = "Write it again, with only the columns of the results."
        raise TouchstoneError.of("table_malformed", cause, remedy, path=path) from None
    cells = pl.select(
        pl.int_range(1, rows + 1, dtype=pl.UInt32).alias(LINE),
        *(texts.get(name, pl.lit(None, pl.String)).alias(name) for name in map(str, range(len(leaves)))),
    )
    numbers = {
        int(column.name) for column in read if column.dtype.is_numeric() or column.dtype == pl.Duration
    }
    return Grid(path=path, headings=[name for name, _, _ in leaves], cells=cells, numeric=numbers)


def _leaves(name: str, column: pl.Expr, dtype: _Type) -> Iterator[tuple[str, pl.Expr, _Type]]:
    if isinstance(dtype, pl.BaseExtension):
        yield from _leaves(name, column.ext.storage(), dtype.ext_storage())
    elif isinstance(dtype, pl.Struct):
        for at, inner in enumerate(dtype.fields):
            yield from _leaves(f"{name}.{inner.name}", column.struct[at], inner.dtype)
    else:
        yield name, column, dtype


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return column.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.to_physical().cast(pl.Datetime(column.dtype.time_unit, "UTC"))
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds(fractional=True)
    if column.dtype.is_float():
        # pandas turns whole numbers into floats as soon as one is missing, and the id 7 is not 7.0.
        column = column.fill_nan(None)
        wide = column.cast(pl.Float64)  # Polars does not round a Float16
        if ((wide == wide.floor()) & (wide.abs() < _LARGEST_EXACT)).all():
            column = wide.cast(pl.Int64)
    text = column.cast(pl.String)
    return (
        text
        if column.dtype.is_numeric() or column.dtype == pl.Boolean
        else trimmed(text.to_frame()).to_series()
    )
