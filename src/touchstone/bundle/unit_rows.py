"""The harvests and the merged rows of a run, derived again from its units' files."""

import hashlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from touchstone.bundle.harvest import examine, harvests, unit_files
from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits, names
from touchstone.contracts.ledger import Harvest
from touchstone.contracts.lock import Unit
from touchstone.errors import TouchstoneError
from touchstone.items.blocks import count_lines
from touchstone.items.merge import check_merged, merged_blocks
from touchstone.items.table import Items

_Files = list[tuple[Unit, Path]]


class UnitRows(NamedTuple):
    harvests: dict[str, Harvest]  # by run id
    sha256: str  # of the merged rows
    items: Items | None  # items.jsonl, if it was read on the way


def derive_rows(record: RunRecord) -> UnitRows:
    """The ledger is known to be in sequence and closed."""
    assert record.lock and record.directory
    files = unit_files(record)
    merged = _from_merged(record, files, record.directory / names.ITEMS)
    known = merged.harvests if merged else {}  # which leaves out summaries
    found = {
        run_id: known.get(run_id) or examine(unit, record.directory / names.unit_directory(run_id)).harvest
        for unit in record.lock.units()
        if (run_id := unit.run_id) in record.finished
    }
    return merged._replace(harvests=found) if merged else UnitRows(found, _merge(files)[0], None)


def _from_merged(record: RunRecord, files: _Files, path: Path) -> UnitRows | None:
    """If items.jsonl is the merge of the units, one reading of it serves for all of them and for the figures.

    None if anything is amiss, which reading the units one by one then names.
    """
    stated = {unit.run_id: record.finished[unit.run_id].harvest.rows for unit, _ in files}
    packs = [
        (pack, sum(stated[unit.run_id] for unit, _ in units))
        for pack, units in groupby(files, key=lambda file: file[0].pack)
    ]
    if not files or min(stated.values()) < 1 or sum(stated.values()) > limits.ROW_VALUES:
        return None
    try:
        with ThreadPoolExecutor(1) as pool:
            merging = pool.submit(_merge, files)
            rows = check_merged(path, packs)
            sha256, counts = merging.result()
    except (TouchstoneError, ValueError, RecursionError):
        return None
    if (sha256, counts) != (rows.items.sha256, stated):
        return None
    found = harvests(rows, [(file.parent, stated[unit.run_id]) for unit, file in files])
    return UnitRows(dict(zip(stated, found, strict=True)), sha256, rows.items)


def _merge(files: _Files) -> tuple[str, dict[str, int]]:
    """The hash of the merged rows, and how many each unit gave."""
    digest, counts = hashlib.sha256(), Counter[str]()
    for unit, rows in merged_blocks(files):
        digest.update(rows)
        counts[unit.run_id] += count_lines(rows)
    return digest.hexdigest(), dict(counts)
