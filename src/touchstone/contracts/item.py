"""One line of items.jsonl, as a pack should write it. Rows are read as columns, so this only gives the schema."""

from typing import Annotated

from msgspec import Meta, Struct

# The costs in which importers give how long an answer took.
TIMES = ("seconds", "latency_ms")


class Item(Struct, frozen=True, kw_only=True):
    item_id: Annotated[str, Meta(min_length=1)] | int
    stratum: dict[str, str | float | None] = {}
    outcome: dict[str, bool | None] = {}
    score: dict[str, float | None] = {}
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    cost: dict[str, float | None] = {}
    trace_ref: str | None = None
    replicate: Annotated[int, Meta(ge=0)] = 0
    cluster: str | int | None = None
    error: str | None = None
    fingerprint: str | int | None = None
    weight: Annotated[float, Meta(ge=0)] | None = None
