"""Ending a sitting: the merged rows, environment.json and the ledger's last entry."""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

import polars as pl
from msgspec.structs import asdict

from touchstone.bundle.environment import derive_environment, egress_enforced
from touchstone.bundle.harvest import merged_rows
from touchstone.bundle.ledger import LedgerWriter
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import RunFinished, UnitFailed
from touchstone.contracts.lock import Lock, Unit
from touchstone.files.atomic import replacing
from touchstone.files.json_documents import write_json
from touchstone.items.merge import check_unit
from touchstone.text import listing


def close_run(
    lock: Lock, out: Path, ledger: LedgerWriter, shard_items: Mapping[str, pl.Series], seconds: float
) -> None:
    """`shard_items` has the item ids of the shards that finished in this sitting."""
    for failure in _overlapping_shards(RunRecord(ledger=tuple(ledger.events)), lock, out, shard_items):
        ledger.append(failure)
    record = RunRecord(directory=out, lock=lock, ledger=tuple(ledger.events))
    items_sha256 = _write_items(record, out)
    entry = RunFinished(
        items=sum(end.harvest.rows for end in record.finished.values()),
        failures=len(record.unfinished),
        egress_enforced=egress_enforced(record.ledger),
        items_sha256=items_sha256,
        wall_seconds=round(seconds, 3),
    )
    # The entry goes last, so that a ledger that is closed vouches for both files.
    write_json(out / names.ENVIRONMENT, derive_environment(lock, [*record.ledger, entry]))
    ledger.append(entry)


def _write_items(record: RunRecord, out: Path) -> str:
    digest = hashlib.sha256()
    with replacing(out / names.ITEMS) as stream:
        for chunk in merged_rows(record):
            digest.update(chunk)
            stream.write(chunk)
    return digest.hexdigest()


def _overlapping_shards(
    record: RunRecord, lock: Lock, out: Path, known: Mapping[str, pl.Series]
) -> Iterator[UnitFailed]:
    """Every shard that shares an item fails, so that the result does not depend on which came first."""

    def item_ids(unit: Unit) -> pl.Series:
        if unit.run_id in known:
            return known[unit.run_id]
        rows = check_unit(out / names.unit_directory(unit.run_id) / names.ITEMS, unit)
        return rows.items.frame["item_id"].unique()

    sharded = (
        u for u in lock.units() if u.pack.shards > 1 and u.pack.emits_items and u.run_id in record.finished
    )
    for _, shards in groupby(sharded, key=lambda unit: (unit.pack.id, unit.replicate)):
        held = {unit.run_id: item_ids(unit) for unit in shards}
        every = pl.concat(held.values())
        shared = every.filter(every.is_duplicated()).implode()
        for run_id, ids in held.items() if shared.list.len().item() else ():
            if len(twice := ids.filter(ids.is_in(shared)).sort()):
                cause = (
                    f"Another shard also holds {listing(twice, 3)}. "
                    "A shardable pack must split its items by `shard` and `shards`."
                )
                ended = {
                    key: value for key, value in asdict(record.finished[run_id]).items() if key != "harvest"
                }
                yield UnitFailed(**ended, error=cause)
