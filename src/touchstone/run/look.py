"""Taking a look during a run."""

from dataclasses import replace

import polars as pl

from touchstone.bundle.merging import Merge
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.contracts.ledger import LookTaken
from touchstone.figures import editions
from touchstone.grade.looks import settles
from touchstone.items.merge import check_unit


def take_look(record: RunRecord, read: dict[str, pl.DataFrame]) -> LookTaken:
    """`read` keeps each unit's rows by run id, since no unit runs again once a look has read it."""
    assert record.directory
    record = replace(
        read_record(record.directory), rosters_read=record.rosters_read
    )  # with summaries and logs
    with Merge(record).files([unit for unit in record.merged if unit.run_id not in read]) as files:
        read |= {unit.run_id: check_unit(path, unit).items.frame for unit, path in files}
    # Numbered as in items.jsonl.
    width: dict[str, int] = {}
    for unit in record.merged:
        repeats = read[unit.run_id]["replicate"].n_unique()
        width[unit.pack.id] = max(width.get(unit.pack.id, 1), repeats)
    rows = [
        read[unit.run_id].with_columns(pl.col("replicate") + unit.replicate * width[unit.pack.id])
        for unit in record.merged
    ]
    edition = editions.current().number
    return LookTaken(look=record.look, settled=bool(rows) and settles(record, rows, edition), edition=edition)
