"""Whether items.jsonl and the ledger's account of the rows follow from the units' files."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from touchstone.bundle.consistency import disagreement
from touchstone.bundle.environment import egress_enforced
from touchstone.bundle.harvest import examine, harvests, unit_files
from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits, names
from touchstone.contracts.ledger import Harvest, RunFinished
from touchstone.contracts.lock import Unit
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.blocks import count_lines
from touchstone.items.merge import check_merged, merged_blocks
from touchstone.items.table import Items
from touchstone.text import listing

_Files = list[tuple[Unit, Path]]


class RowsChecked(NamedTuple):
    problems: list[Problem]
    items: Items | None  # items.jsonl, if it was read on the way


class _Derived(NamedTuple):
    sha256: str
    harvests: dict[str, Harvest]  # by run id
    items: Items


def check_rows(record: RunRecord, items_sha256: str | None) -> RowsChecked:
    """The ledger is known to be in sequence and closed. `items_sha256` is the hash of the file that is there."""
    assert record.lock and record.directory
    files = unit_files(record)
    try:
        derived = _from_merged(record, files, record.directory / names.ITEMS)
        known = derived.harvests if derived else {}  # which leaves out summaries
        found = {
            run_id: known.get(run_id)
            or examine(unit, record.directory / names.unit_directory(run_id)).harvest
            for unit in record.lock.units()
            if (run_id := unit.run_id) in record.finished
        }
        sha256 = derived.sha256 if derived else _merge(files)[0]
    except TouchstoneError as error:
        return RowsChecked(list(error.problems), None)
    return RowsChecked(
        list(_problems(record, found, sha256, items_sha256)), derived.items if derived else None
    )


def _from_merged(record: RunRecord, files: _Files, path: Path) -> _Derived | None:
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
    return _Derived(sha256, dict(zip(stated, found, strict=True)), rows.items)


def _merge(files: _Files) -> tuple[str, dict[str, int]]:
    """The hash of the merged rows, and how many each unit gave."""
    digest, counts = hashlib.sha256(), Counter[str]()
    for unit, rows in merged_blocks(files):
        digest.update(rows)
        counts[unit.run_id] += count_lines(rows)
    return digest.hexdigest(), dict(counts)


def _problems(
    record: RunRecord, found: Mapping[str, Harvest], sha256: str, items_sha256: str | None
) -> Iterator[Problem]:
    if wrong := [run_id for run_id, end in record.finished.items() if found[run_id] != end.harvest]:
        yield disagreement("harvest_mismatch", names.LEDGER, f"This misstates the rows of {listing(wrong)}.")
    if items_sha256 != sha256:
        yield disagreement("items_mismatch", names.ITEMS, "These are not the rows of the finished units.")
    closing = record.ledger[-1]
    assert isinstance(closing, RunFinished)
    rows = sum(each.rows for each in found.values())
    derived = (rows, len(record.unfinished), egress_enforced(record.ledger), sha256)
    if (closing.items, closing.failures, closing.egress_enforced, closing.items_sha256) != derived:
        yield disagreement(
            "ledger_mismatch", names.LEDGER, "The last entry misstates what the units produced."
        )
