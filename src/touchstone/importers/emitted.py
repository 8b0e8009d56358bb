"""The rows of a pack that declares `emits`, from the log that it left. A run writes them, and `verify` checks them."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from touchstone.contracts import limits, names
from touchstone.contracts.emitted import Emitted
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError
from touchstone.importers.answers import absent_repeat, by_item, refuse_too_many_absent
from touchstone.importers.columns import check_request, unfit_strata
from touchstone.importers.credential_screen import alias
from touchstone.importers.documents import Fields
from touchstone.importers.logs import logs_in
from touchstone.importers.model import Pack, Request, Row
from touchstone.importers.packs import finish
from touchstone.items.writer import jsonl_bytes
from touchstone.text import listing, normal_form

# Raise this with any change that makes other rows of the same log. A bundle that was made under an earlier
# reading still verifies, and says so where today's reading differs.
READING = 1
_ERROR_LENGTH = 500


class _Options(msgspec.Struct):
    """The pack's parameters that mean what `import`'s options do."""

    cluster: str | None = None
    outcomes: tuple[str, ...] | None = None
    scores: tuple[str, ...] | None = None
    values: dict[str, float] | None = None


class EmittedRows(NamedTuple):
    record: Emitted
    rows: list[Fields]
    traces: dict[str, Fields]  # by trace_ref


def is_confidential(pack: LockedPack) -> bool:
    """A log holds every prompt."""
    return any(pin.confidential for pin in pack.inputs.values())


def derive(locked: LockedPack, directory: Path) -> EmittedRows:
    """Raises unless `directory` holds one log of the declared tool, of one system on one task."""
    logs = {log for log in logs_in(directory, skip=(names.TRACES, names.ITEMS)) if log.tool == locked.emits}
    if len(logs) != 1:
        cause = f"The pack declares `emits: {locked.emits}`, and left {len(logs) or 'no'} such logs."
        raise TouchstoneError.of("no_rows", cause, "It must leave exactly one under /output.")
    request = _request(locked)
    reading = logs.pop().read(request)
    if len(reading.packs) != 1:
        cause = (
            f"The pack's log holds several sets of results: {listing(each.name for each in reading.packs)}."
        )
        raise TouchstoneError.of("no_rows", cause, "Give each task and system a pack of its own in the plan.")
    [pack] = reading.packs
    check_request([pack], request)
    _choose_strata(pack, locked)
    _add_absent(pack)
    finished = finish(pack, locked.id, request)
    rows = [msgspec.json.decode(line) for block in jsonl_bytes(finished.items) for line in block.splitlines()]
    record = Emitted(
        reading=READING,
        producer=reading.producer,
        log=()
        if is_confidential(locked)
        else tuple(path.relative_to(directory).as_posix() for path in reading.files),
        complete=pack.complete,
        uneven_repeats=pack.uneven_repeats,
        metrics=finished.record.metrics,
        findings=tuple(finished.findings),
    )
    for row in rows:
        for key in ["pack_id", *(key for key, value in row.items() if value is None)]:
            del row[key]
        row["stratum"] = {key: value for key, value in row.get("stratum", {}).items() if key in locked.strata}
    return EmittedRows(record, rows, _traces(pack, record, rows))


def _request(pack: LockedPack) -> Request:
    try:
        options = msgspec.convert(pack.params, _Options)
    except msgspec.ValidationError as error:
        cause = f"A parameter of a pack that emits a log has the wrong type: {error}."
        raise TouchstoneError.of("import_error", cause, "Correct it in the plan.") from None
    return Request(
        cluster=options.cluster,
        outcomes=options.outcomes or (),
        scores=options.scores or (),
        values=options.values or {},
        ranges={name: each.range for name, each in pack.metrics.items() if each.range},
        higher_is_better=tuple(name for name, each in pack.metrics.items() if each.higher_is_better),
        lower_is_better=tuple(name for name, each in pack.metrics.items() if each.higher_is_better is False),
        traces=not is_confidential(pack),
    )


def _choose_strata(pack: Pack, locked: LockedPack) -> None:
    """Those that the lock declares. One that cannot be a stratum is no reason to lose a run that was paid for."""
    keys = [
        key
        for key in dict.fromkeys(k for row in pack.rows for k in row.metadata)
        if normal_form(key) in locked.strata
    ]
    unfit = dict(unfit_strata(pack, keys))
    pack.strata = tuple(key for key in keys if key not in unfit)
    if unfit:
        pack.note("stratum_left_out", f"lacks a declared stratum. {' '.join(unfit.values())}")


def _add_absent(pack: Pack) -> None:
    """A run has no import record to say how many rows there should be, so each absent one is written as an error."""
    if not pack.complete:  # the unit fails, and another attempt may supply them
        return
    items, repeats = by_item(pack.rows), 1 if pack.uneven_repeats else pack.replicates or 1
    refuse_too_many_absent(pack, (pack.items or 0) * repeats)
    unseen = _unseen_ids(pack, items)
    for item in [*items, *(next(unseen) for _ in range((pack.items or 0) - len(items)))]:
        rows = items.get(item, [])
        lacking = set(range(repeats)) - {row.replicate for row in rows}
        pack.rows += [
            replace(absent_repeat(rows[0] if rows else Row(item)), replicate=n) for n in sorted(lacking)
        ]


def _unseen_ids(pack: Pack, seen: dict[str, list[Row]]) -> Iterator[str]:
    yield from (item for item in dict.fromkeys(pack.planned_ids) if item not in seen)
    yield from (f"(absent {number})" for number in count(1))


def _traces(pack: Pack, record: Emitted, rows: list[Fields]) -> dict[str, Fields]:
    """Also gives the rows their trace_ref and the text of their error. Past the limit, failures come first."""

    def went_well(row: Fields) -> bool:
        bad = {name: record.metrics[name].higher_is_better is False for name in row.get("outcome", ())}
        return not row.get("error") and all(row["outcome"][name] is not value for name, value in bad.items())

    logged: dict[Any, Fields] = {
        (alias(row.item_id), row.replicate): row.trace for row in pack.rows if row.trace
    }
    traces = {}
    for number, row in sorted(enumerate(rows, 1), key=lambda each: went_well(each[1]))[: limits.LOG_TRACES]:
        if trace := logged.get((row["item_id"], row["replicate"])):
            row["trace_ref"] = f"{names.TRACES}/{number:06d}.json"
            traces[row["trace_ref"]] = {
                key: value for key, value in trace.items() if value or key == "response"
            }
            if row.get("error") and trace.get("error"):
                row["error"] = str(trace["error"])[:_ERROR_LENGTH]
    return traces
