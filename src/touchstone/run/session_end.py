"""Ending a session: the merged rows, environment.json and the ledger's last entry."""

import hashlib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import polars as pl
from msgspec.structs import asdict, replace

from touchstone.bundle.environment import derive_environment, egress_enforced
from touchstone.bundle.merging import Merge
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import Harvest, RunFinished, UnitFailed
from touchstone.files.atomic import replacing
from touchstone.files.json_documents import write_json
from touchstone.items.merge import check_unit, merged_bytes
from touchstone.run.attempts import Attempts
from touchstone.text import listing


def close_run(attempts: Attempts, seconds: float, over_budget: tuple[str, ...]) -> None:
    lock, out, ledger = attempts.lock, attempts.out, attempts.ledger
    for failure in _overlapping_shards(attempts.record(), attempts):
        ledger.append(failure)
    record = attempts.record()
    items_sha256 = _write_items(record, out)
    entry = RunFinished(
        items=record.rows,
        failures=len(record.unfinished),
        egress_enforced=egress_enforced(record.ledger),
        items_sha256=items_sha256,
        wall_seconds=round(seconds, 3),
        over_budget=over_budget,
    )
    # The entry goes last, so that a ledger that is closed vouches for both files.
    write_json(out / names.ENVIRONMENT, derive_environment(lock, [*record.ledger, entry]))
    ledger.append(entry)


def _write_items(record: RunRecord, out: Path) -> str:
    digest = hashlib.sha256()
    with Merge(record).files(record.merged) as files, replacing(out / names.ITEMS) as stream:
        for chunk in merged_bytes(files):
            digest.update(chunk)
            stream.write(chunk)
    return digest.hexdigest()


def _overlapping_shards(record: RunRecord, attempts: Attempts) -> Iterator[UnitFailed]:
    """Every shard that shares an item fails, so that the result does not depend on which came first."""
    sharded = [unit for unit in record.merged if unit.pack.shards > 1 and not unit.by_item]
    known = dict(attempts.shard_items)
    with Merge(record).files([u for u in sharded if u.run_id not in known]) as files:
        known |= {unit.run_id: check_unit(path, unit).items.frame["item_id"].unique() for unit, path in files}
    for _, shards in groupby(sharded, key=lambda unit: (unit.pack.id, unit.replicate)):
        held = {unit.run_id: known[unit.run_id] for unit in shards}
        every = pl.concat(held.values())
        shared = every.filter(every.is_duplicated()).implode()
        for run_id, ids in held.items() if shared.list.len().item() else ():
            if len(twice := ids.filter(ids.is_in(shared)).sort()):
                cause = (
                    f"Another shard also holds {listing(twice, 3)}. "
                    "A shardable pack must split its items by `shard` and `shards`."
                )
                ended = record.finished[run_id]
                # The first format counted nothing of an attempt that failed.
                ended = ended if ended.answers else replace(ended, harvest=Harvest())
                yield UnitFailed(**asdict(ended), error=cause)
