"""Parquet files. A row's number stands for its line, and a struct's fields are headed `struct.field`."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
from polars.datatypes import DataTypeClass

from touchstone.errors import TouchstoneError
from touchstone.importers.tables.json_columns import nested_text
from touchstone.tables.grid import LINE, Grid, as_text, check_size, trimmed

_Type = pl.DataType | DataTypeClass

_UUID = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def read_parquet(path: Path, is_wanted: Callable[[str], bool]) -> Grid:
    """Only the columns that are wanted are read."""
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
            used = {
                at: column.alias(str(at)) for at, (name, column, _) in enumerate(leaves) if is_wanted(name)
            }
            rows = table.select(pl.len()).collect().item()
            check_size(path, rows, max(len(used), 1))
            read = table.select(used.values()).collect()
            if used and read.height != rows:
                raise pl.exceptions.ShapeError(f"it states {rows:,} rows and holds {read.height:,}")
            cells = trimmed(
                pl.DataFrame(
                    [pl.int_range(1, rows + 1, dtype=pl.UInt32, eager=True).alias(LINE), *map(_cells, read)]
                )
            )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = f"This file is cut off, or cannot be read as Parquet: {str(error).splitlines()[0][:200]}."
        remedy = "Write it again, with only the columns of the results."
        raise TouchstoneError.of("table_malformed", cause, remedy, path=path) from None
    return Grid(
        path=path,
        headings=[name for name, _, _ in leaves],
        cells=cells,
        numeric={int(each.name) for each in read if each.dtype.is_numeric() or each.dtype == pl.Duration},
        nested={at for at, (_, _, dtype) in enumerate(leaves) if dtype.is_nested()},
        reread=partial(read_parquet, path),
    )


def _leaves(name: str, column: pl.Expr, dtype: _Type) -> Iterator[tuple[str, pl.Expr, _Type]]:
    if isinstance(dtype, pl.BaseExtension):
        yield from _leaves(name, column.ext.storage(), dtype.ext_storage())
    elif isinstance(dtype, pl.Struct):
        yield name, column, dtype
        for at, inner in enumerate(dtype.fields):
            yield from _leaves(f"{name}.{inner.name}", column.struct[at], inner.dtype)
    else:
        yield name, column, dtype


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(column.name, map(nested_text, column.to_list()), pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.to_physical().cast(pl.Datetime(column.dtype.time_unit, "UTC"))
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds(fractional=True)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    # A narrower float is taken as it prints: 0.1, and not 0.10000000149.
    return (
        column if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Float64) else as_text(column)
    )
