"""The harvests and the merged rows of a run, derived again from its units' files."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from touchstone.bundle.answers import answered_ids
from touchstone.bundle.harvest import examine, harvests
from touchstone.bundle.merging import Merge
from touchstone.bundle.record import RunRecord
from touchstone.bundle.roster import roster_of, share_of
from touchstone.contracts import limits, names
from touchstone.contracts.ledger import NOT_NEEDED, Account, Answers, Harvest, UnitFinished
from touchstone.contracts.lock import Unit
from touchstone.errors import TouchstoneError
from touchstone.items.blocks import count_lines
from touchstone.items.merge import check_merged, merged_blocks
from touchstone.items.table import Items

_Files = list[tuple[Unit, Path]]


class UnitRows(NamedTuple):
    accounts: dict[str, list[Account]]  # by run id, of each attempt
    sha256: str  # of the merged rows
    items: Items | None  # items.jsonl, if it was read on the way


def derive_rows(record: RunRecord, read: Items | None = None) -> UnitRows:
    """The ledger is known to be in sequence and closed. `read` is items.jsonl, as `check_merged` takes it."""
    assert record.lock and record.directory
    merge = Merge(record)
    with merge.files(record.merged) as files:
        items, found = _from_merged(record, files, record.directory / names.ITEMS, read) or (None, [])
        marks = pl.DataFrame() if items is None else items.frame.select("item_id", "error")
        known, start = {}, 0
        for (unit, _), harvest in zip(files, found, strict=False):
            if merge.is_whole(unit):
                known[unit.run_id] = harvest, marks.slice(start, harvest.rows)
            start += harvest.rows
        # These come first, since they name any line that could not be merged.
        accounts = {
            run_id: list(_accounts(record, merge, job, known.get(run_id)))
            for run_id, job in record.lock.jobs().items()
            if run_id in record.ends
        }
        return UnitRows(accounts, _merge(files)[0] if items is None else str(items.sha256), items)


def _accounts(
    record: RunRecord, merge: Merge, job: Unit, known: tuple[Harvest, pl.DataFrame] | None
) -> Iterator[Account]:
    """Raises if an attempt that counts as finished wrote what no finished one may."""
    ends = record.ends[job.run_id]
    if job.listing or not job.pack.emits_items or record.ledger_format == 1:
        for end, folder in zip(ends, merge.folders(job), strict=True):
            if not isinstance(end, UnitFinished):
                yield Harvest(), None
            elif job.listing:
                yield Harvest(rows=len(roster_of(record, job.pack))), None
            else:
                yield known[0] if known else examine(job, folder, record.withheld).harvest, None
        return
    share = share_of(record, job)
    if known and (share is None or known[1]["item_id"].is_in(share.implode()).all()):
        harvest, rows = known
        unanswered = None if share is None else len(share) - len(answered_ids(rows))
        errors = int(rows["error"].sum())
        yield (
            harvest,
            Answers(
                rows_by_attempt=(harvest.rows,), errors=errors, unanswered=unanswered, spent=harvest.cost
            ),
        )
        return
    for end, standing in zip(ends, merge.standings(job), strict=True):
        if standing.problems and isinstance(end, UnitFinished) and end.termination != NOT_NEEDED:
            raise TouchstoneError(*standing.problems)
        yield standing.harvest, standing.answers


def _from_merged(
    record: RunRecord, files: _Files, path: Path, read: Items | None
) -> tuple[Items, list[Harvest]] | None:
    """If items.jsonl is the merge of the units, one reading of it serves for all of them and for the figures.

    None if anything is amiss, which reading the units one by one then names.
    """
    stated = {unit.run_id: record.ends[unit.run_id][-1].harvest.rows for unit, _ in files}
    packs = [
        (pack, sum(stated[unit.run_id] for unit, _ in units))
        for pack, units in groupby(files, key=lambda file: file[0].pack)
    ]
    if not files or min(stated.values()) < 1 or sum(stated.values()) > limits.ROW_VALUES:
        return None
    try:
        with ThreadPoolExecutor(1) as pool:
            merging = pool.submit(_merge, files)
            rows = check_merged(path, packs, read)
            sha256, counts = merging.result()
    except (TouchstoneError, ValueError, RecursionError):
        return None
    if (sha256, counts) != (rows.items.sha256, stated):
        return None
    units = [(file.parent, stated[unit.run_id]) for unit, file in files]
    return rows.items, harvests(rows, units, record.withheld)


def _merge(files: _Files) -> tuple[str, dict[str, int]]:
    """The hash of the merged rows, and how many each unit gave."""
    digest, counts = hashlib.sha256(), Counter[str]()
    for unit, rows in merged_blocks(files):
        digest.update(rows)
        counts[unit.run_id] += count_lines(rows)
    return digest.hexdigest(), dict(counts)
