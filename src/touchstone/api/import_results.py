"""`import_results`."""

from collections.abc import Mapping
from pathlib import Path

from touchstone.contracts.arguments import Location, Locations, Names, distinct_names
from touchstone.contracts.imported import Imported
from touchstone.importers.import_run import import_run
from touchstone.importers.model import Request


def import_results(
    files: Locations,
    out: Location,
    *,
    id: str | None = None,
    outcome: Names = (),
    score: Names = (),
    stratum: Names = (),
    confidence: str | None = None,
    replicate: str | None = None,
    cluster: str | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    pack: str | None = None,
) -> Imported:
    """Write items.jsonl and import.json into `out`, or raise TouchstoneError and write nothing.

    `files` are logs of Inspect, lm-evaluation-harness, promptfoo or HELM, directories of them, or
    tables. The keywords name a table's columns; `outcome="a==b"` is true where two columns are equal.
    For a log, `stratum` and `cluster` name metadata keys, and `score` a metric to keep as a score.
    """
    request = Request(
        id=id,
        outcomes=distinct_names(outcome),
        scores=distinct_names(score),
        strata=distinct_names(stratum),
        confidence=confidence,
        replicate=replicate,
        cluster=cluster,
        sheet=sheet,
        decimal=decimal,
        ranges=dict(ranges or {}),
        out=Path(out),
    )
    return import_run(files, request, pack)
