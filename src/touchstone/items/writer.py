"""Items as JSON Lines, which read back as the same Items."""

from collections.abc import Callable
from typing import IO, cast

import polars as pl

from touchstone.items.fields import LATER, MAPS, kind_of
from touchstone.items.table import Items

_ERROR = "nothing was observed"


def jsonl_bytes(items: Items) -> list[bytes]:
    blocks: list[bytes] = []
    write_jsonl(items, blocks.append)
    return blocks


def write_jsonl(items: Items, write: Callable[[bytes], object], trace_refs: pl.Series | None = None) -> None:
    """Only what Items holds: unknown fields and the text of an error are not among it."""
    frame = items.frame
    fields = [pl.col("item_id"), pl.col("replicate")]
    fields += [pl.col(name) for name in ("pack_id", "cluster", "confidence") if frame[name].count()]
    fields += [pl.col(name) for name in LATER if name in frame.columns]
    fields += [pl.when("error").then(pl.lit(_ERROR)).alias("error")] * frame["error"].any()
    if trace_refs is not None:
        frame = frame.with_columns(trace_ref=trace_refs)
        fields.append(pl.col("trace_ref"))
    for kind in MAPS:
        if columns := [at for at, name in enumerate(frame.columns) if kind_of(name) == kind]:
            keys = [frame.columns[at].partition(".")[2] for at in columns]
            fields.append(pl.struct(pl.nth(columns)).struct.rename_fields(keys).alias(kind))
    sink = _Sink(write)
    try:
        frame.lazy().select(fields).sink_ndjson(cast(IO[bytes], sink))
    finally:
        if sink.error:
            raise sink.error


class _Sink:
    """Keeps what `write` raises, such as a full disk, which Polars would word as an error of its own."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self.error: OSError | None = None

    def write(self, block: bytes) -> int:
        try:
            self._write(block)
        except OSError as error:
            self.error = error
            raise
        return len(block)

    def flush(self) -> None:
        pass
