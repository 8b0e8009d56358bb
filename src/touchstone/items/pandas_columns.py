"""A pandas frame's columns as Polars series, without pyarrow, which pandas does not require."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from touchstone.items.fields import MAPS


def pandas_columns(frame: Any) -> Iterator[pl.Series]:
    """A named level of the index counts as a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    for label, column in (frame.reset_index(named) if named else frame).items():
        levels = label if isinstance(label, tuple) else (label,)
        yield from _converted(".".join(filter(None, map(str, levels))), column)


def _converted(name: str, column: Any) -> Iterator[pl.Series]:
    dtype = column.dtype
    if dtype.name == "category":
        yield _categories(column).alias(name)
    elif dtype.kind == "f":
        yield pl.Series(name, column.to_numpy(getattr(dtype, "numpy_dtype", None), na_value=np.nan))
    elif isinstance(dtype, np.dtype) and dtype.kind in "biuM":
        yield pl.Series(name, column.to_numpy("datetime64[us]" if dtype.kind == "M" else None))
    else:
        values = column.astype(object).where(column.notna(), None).tolist()
        if name in MAPS and set(map(type, values)) - {type(None)} == {dict}:
            for key in dict.fromkeys(key for value in values for key in value or ()):
                yield _from_objects(f"{name}.{key}", [value.get(key) if value else None for value in values])
        else:
            yield _from_objects(name, values)


def _categories(column: Any) -> pl.Series:
    labels = _from_objects("", column.cat.categories.tolist())
    text = pl.Series(map(str, labels)) if labels.dtype == pl.Object else whole_if_so(labels).cast(pl.String)
    return text.cast(pl.Categorical).gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))


def whole_if_so(column: pl.Series) -> pl.Series:
    """pandas turns whole numbers into floats as soon as one is missing."""
    if not column.dtype.is_float():
        return column
    whole = column.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(column).all() else column


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    if any(kind.__module__ == "numpy" for kind in set(map(type, values))):
        values = [value.item() if getattr(value, "ndim", 1) == 0 else value for value in values]
    values = [None if isinstance(value, float | Decimal) and value != value else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {bool, int, float, Decimal} and kinds not in (set(), {bool}, {int}):
        values = [None if value is None else float(value) for value in values]
    elif not kinds <= {bool, int, float, str}:
        return pl.Series(name, values, dtype=pl.Object)
    elif len(kinds) > 1:
        values = [
            None if value is None else str(value).lower() if type(value) is bool else str(value)
            for value in values
        ]
    try:
        return pl.Series(name, values)
    except (OverflowError, UnicodeEncodeError):
        return pl.Series(name, values, dtype=pl.Object)
