"""What the user asks of an importer, and what every importer gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from msgspec import Struct

from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import Problem

# A value of an item's metadata. Bytes are the digest of one that is too long or too nested to be a label.
Label = str | int | float | bool | bytes


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `import`. They name a table's columns, or a log's metadata keys and metrics."""

    id: str | None = None
    outcomes: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()
    confidence: str | None = None
    replicate: str | None = None
    cluster: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    out: Path = Path("DIR")  # for suggesting a command


class Row(Struct, gc=False):
    """One attempt at one item, as a log has it."""

    item_id: str
    replicate: int = 0
    values: dict[str, float | None] = {}
    cost: dict[str, float | None] = {}
    metadata: dict[str, Label] = {}
    error: bool = False
    cluster: str | None = None


@dataclass(kw_only=True)
class Pack:
    """One system on one set of items. A log's importer fills `rows`, and a table's fills `frame`."""

    name: str
    path: Path
    system: str | None = None
    description: str | None = None
    rows: list[Row] = field(default_factory=list)
    frame: pl.DataFrame | None = None  # `line`, and a column for each field, as in `outcome.correct`
    items: int | None = None
    replicates: int | None = None
    complete: bool = True
    calibrates: str | None = None
    metrics: dict[str, MetricDeclaration] = field(default_factory=dict)
    pass_or_fail: set[str] = field(default_factory=set)  # by their kind; outcomes if their values agree
    strata: tuple[str, ...] = ()  # metadata keys that are strata whatever their values
    cluster: str | None = None  # the metadata key by which the producer clusters
    totals_matched: int = 0
    findings: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def note(self, code: str, text: str) -> None:
        """A finding that travels with the run. `text` goes on from "Pack <id>"."""
        self.findings.append((code, text))


@dataclass(frozen=True)
class Reading:
    producer: str
    files: list[Path]
    packs: list[Pack]
