"""Items as JSON Lines, which read back as the same Items."""

import io
from collections.abc import Iterator

import polars as pl

from touchstone.items.fields import MAPS, kind_of
from touchstone.items.table import Items

_ROWS_AT_ONCE = 16_000
_ERROR = "nothing was observed"


def jsonl_bytes(items: Items, trace_refs: pl.Series | None = None) -> Iterator[bytes]:
    """Only what Items holds: unknown fields and the text of an error are not among it."""
    frame = items.frame
    fields = [pl.col("item_id"), pl.col("replicate")]
    fields += [pl.col(name) for name in ("pack_id", "cluster", "confidence") if frame[name].count()]
    fields += [pl.col("fingerprint")] * ("fingerprint" in frame.columns)
    fields += [pl.when("error").then(pl.lit(_ERROR)).alias("error")] * frame["error"].any()
    if trace_refs is not None:
        frame = frame.with_columns(trace_ref=trace_refs)
        fields.append(pl.col("trace_ref"))
    for kind in MAPS:
        if columns := [at for at, name in enumerate(frame.columns) if kind_of(name) == kind]:
            keys = [frame.columns[at].partition(".")[2] for at in columns]
            fields.append(pl.struct(pl.nth(columns)).struct.rename_fields(keys).alias(kind))
    for rows in frame.iter_slices(_ROWS_AT_ONCE):
        rows.select(fields).write_ndjson(block := io.BytesIO())
        yield block.getvalue()
