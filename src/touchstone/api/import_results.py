"""`import_results`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from touchstone.contracts.arguments import Location, Locations, Names, distinct_names
from touchstone.contracts.imported import Imported
from touchstone.contracts.recipe_options import declared_values
from touchstone.importers.import_run import import_run
from touchstone.importers.model import Request


def import_results(
    files: Locations,
    out: Location,
    *,
    id: str | None = None,
    outcome: Names = (),
    score: Names = (),
    cost: Names = (),
    stratum: Names = (),
    truth: str | None = None,
    predicted: str | None = None,
    risk: str | None = None,
    confidence: str | None = None,
    replicate: str | None = None,
    repeats: bool = False,
    cluster: str | None = None,
    weight: str | None = None,
    system: str | None = None,
    error: Names = (),
    where: Names = (),
    asked: Names = (),
    reply: Names = (),
    ignore: Names = (),
    items: int | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    higher_is_better: Names = (),
    lower_is_better: Names = (),
    stratum_values: Mapping[str, Sequence[str]] | None = None,
    values: Mapping[str, float] | None = None,
    traces: bool = False,
    pseudonyms: bool = False,
    blank_rows: Literal["missing", "skip"] | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    pack: str | None = None,
) -> Imported:
    """Write items.jsonl and import.json into `out`, or raise TouchstoneError and write nothing.

    `files` are other tools' logs, directories of them, or tables. The keywords are the options of
    `touchstone import`, and name a table's columns; `outcome`, `truth`, `predicted`, `error` and `where`
    also take conditions, as in `outcome="passed=score>=5"`. For a log, `stratum` and `cluster` name
    metadata keys, and `score` a metric to keep as a score.
    """
    request = Request(
        id=id,
        outcomes=distinct_names(outcome),
        scores=distinct_names(score),
        costs=distinct_names(cost),
        strata=distinct_names(stratum),
        truth=truth,
        predicted=predicted,
        risk=risk,
        confidence=confidence,
        replicate=replicate,
        repeats=repeats,
        cluster=cluster,
        weight=weight,
        system=system,
        errors=distinct_names(error),
        where=distinct_names(where),
        asked=distinct_names(asked),
        replies=distinct_names(reply),
        ignore=distinct_names(ignore),
        items=items,
        ranges=dict(ranges or {}),
        higher_is_better=distinct_names(higher_is_better),
        lower_is_better=distinct_names(lower_is_better),
        stratum_values=declared_values(stratum_values or {}),
        values=dict(values or {}),
        traces=traces,
        pseudonyms=pseudonyms,
        blank_rows=blank_rows,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        pack=pack,
        out=Path(out),
    )
    return import_run(files, request)
