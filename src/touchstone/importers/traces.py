"""The prompts and replies that `--traces` copies: a file for each row, with no credential in it."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import polars as pl

from touchstone.contracts import limits, names
from touchstone.contracts.credentials import names_a_credential
from touchstone.errors import TouchstoneError
from touchstone.importers.credential_screen import WITHHELD, alias, screened
from touchstone.importers.model import Pack

Traces = Sequence[dict[str, Any] | None]  # for each row, or empty


def traces_of(pack: Pack) -> Traces:
    rows = len(pack.rows) if pack.traces is None else pack.traces.height
    if rows > limits.IMPORTED_TRACES:
        cause = f"Each row's trace is a file, and {rows:,} pass the limit of {limits.IMPORTED_TRACES:,}."
        raise TouchstoneError.of("too_large", cause, "Leave out --traces.", path=pack.path)
    return [row.trace for row in pack.rows] if pack.traces is None else pack.traces.to_dicts()


def trace_refs(pack_id: str, traces: Traces) -> pl.Series | None:
    """Relative to the import's directory."""
    refs = [_name(pack_id, row) if trace else None for row, trace in enumerate(traces, 1)]
    return pl.Series(refs, dtype=pl.String) if any(refs) else None


def trace_files(pack_id: str, traces: Traces) -> Iterator[tuple[str, bytes]]:
    for row, trace in enumerate(traces, 1):
        if trace:
            stated = {key: value for key, value in trace.items() if value is not None}
            yield (
                _name(pack_id, row),
                msgspec.json.format(msgspec.json.encode(_screened(stated)), indent=1) + b"\n",
            )


def _name(pack_id: str, row: int) -> str:
    return f"{names.TRACES}/{pack_id}/{row}.json"


def _screened(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            alias(key): WITHHELD if names_a_credential(key) else _screened(each)
            for key, each in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(_screened, value))
    return screened(value) if isinstance(value, str) else value
