"""What the user asks of an importer, and what every importer gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import Struct

from touchstone.contracts.classifier import Classifier
from touchstone.contracts.imported import TableUse
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.recipe import Recipe
from touchstone.errors import Problem

# A value of an item's metadata. Bytes are the digest of one that is too long or too nested to be a label.
Label = str | int | float | bool | bytes


class Request(Recipe, frozen=True, kw_only=True):
    """The options of `import`."""

    out: Path = Path("DIR")


class Row(Struct, gc=False):
    """One attempt at one item, as a log has it."""

    item_id: str
    replicate: int = 0
    values: dict[str, float | None] = {}
    cost: dict[str, float | None] = {}
    metadata: dict[str, Label] = {}
    error: bool = False
    cluster: str | None = None
    fingerprint: str | None = None
    weight: float | None = None
    cut_short: bool = False  # a limit ended the answer
    cached: str | None = None  # a digest of the answer, if it came from a cache
    trace: dict[str, Any] | None = None  # the prompt and the response, if they were asked for


@dataclass(kw_only=True)
class Pack:
    """One system on one set of items. A log's importer fills `rows`, and a table's fills `frame`."""

    name: str
    variant: str = ""  # ends the pack's id, however long its name is
    path: Path
    system: str | None = None
    description: str | None = None
    rows: list[Row] = field(default_factory=list)
    frame: pl.DataFrame | None = None  # `line`, and a column for each field, as in `outcome.correct`
    traces: pl.DataFrame | None = None  # for each row of `frame`, under the table's own headings
    has_lines: bool = True  # False where `line` is only the row's number
    items: int | None = None
    replicates: int | None = None
    planned_ids: Sequence[str] = ()  # where the log lists them
    uneven_repeats: bool = False
    complete: bool = True
    calibrates: str | None = None
    classifier: Classifier | None = None
    metrics: dict[str, MetricDeclaration] = field(default_factory=dict)
    pass_or_fail: set[str] = field(default_factory=set)  # by their kind; outcomes if their values agree
    strata: tuple[str, ...] = ()  # metadata keys that are strata whatever their values
    cluster: str | None = None  # the metadata key by which the producer clusters
    labels: set[str] = field(default_factory=set)  # the scores that are words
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
    table: TableUse | None = None
