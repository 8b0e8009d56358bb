"""Dense integer codes for the distinct values of columns."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from touchstone.text import normal_form

_FEW = 50_000


def first_rows(keys: pl.DataFrame) -> NDArray[np.uint32]:
    """For each row, the first row that equals it."""
    first = _first_with_like_hash(keys)
    # Rows that differ may share a hash. Such rows are few, and are settled by their values.
    wrong = np.zeros(keys.height, bool)
    for column in keys:
        wrong |= column.ne_missing(column.gather(pl.Series(first))).to_numpy()
    if wrong.any():
        rows = keys.with_row_index("row").filter(wrong)
        first[wrong] = rows.select(pl.col("row").min().over(keys.columns)).to_series().to_numpy()
    return first


def _first_with_like_hash(keys: pl.DataFrame) -> NDArray[np.uint32]:
    """Sorts hashes with the row number in their low bits: several times faster than a hash table."""
    bits = np.uint64(keys.height.bit_length())
    packed = (keys.to_series().hash() if keys.width == 1 else keys.hash_rows()).to_numpy() >> bits
    packed <<= bits
    packed |= np.arange(keys.height, dtype=np.uint32)
    packed.sort()
    rows = packed.astype(np.uint32) & np.uint32((1 << int(bits)) - 1)
    packed >>= bits
    opens = np.ones(keys.height, bool)
    opens[1:] = packed[1:] != packed[:-1]
    first: NDArray[np.uint32] = np.empty_like(rows)
    first[rows] = rows[opens][opens.cumsum(dtype=np.uint32) - np.uint32(1)]
    return first


def dense_codes(keys: pl.DataFrame) -> pl.Series:
    """From 0, in order of first appearance."""
    if keys.width == 1 and keys.height > _FEW and _all_differ(keys.to_series()):
        return pl.int_range(keys.height, dtype=pl.UInt32, eager=True)
    first = first_rows(keys)
    opens = first == np.arange(len(first), dtype=np.uint32)
    return pl.Series(opens.cumsum(dtype=np.uint32)[first] - np.uint32(1))


def _all_differ(column: pl.Series) -> bool:
    """As ids mostly do, which is quicker to show than to number them."""
    if column.head(_FEW).n_unique() < _FEW:
        return False
    hashes = np.sort(column.hash().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all())


def enumerated(column: pl.Series) -> pl.Series:
    """Text as an Enum of its sorted normal forms."""
    written = column.unique().drop_nulls().cast(pl.String).to_list()
    spelled = [normal_form(value) for value in written]
    values = pl.Enum(sorted(set(spelled)))
    if spelled == written:
        return column.cast(values)
    return column.cast(pl.String).replace_strict(written, spelled, return_dtype=pl.String).cast(values)
