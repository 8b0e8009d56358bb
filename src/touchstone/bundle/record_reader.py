"""Reading a run directory's own account of itself: Touchstone's, or touchstone-dqi's."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

from msgspec import structs

from touchstone.bundle.ledger import read_ledger
from touchstone.bundle.manifest import BundleManifest
from touchstone.bundle.record import FIRST_OWN_LOCK_FORMAT, RunRecord
from touchstone.bundle.summary import read_summary
from touchstone.bundle.withheld import read_withheld
from touchstone.contracts import limits, names
from touchstone.contracts.emitted import BROKE_OFF, Emitted
from touchstone.contracts.environment import Environment
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.lock import Lock
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import decode_json, read_json, read_json_if_present
from touchstone.files.reader import read_bytes, read_text

_REFREEZE = "Restore both files, or freeze the plan again."


def read_record(directory: Path) -> RunRecord:
    """Raises if the lock does not match its hash, or the ledger its chain."""
    lock, plan_hash = read_lock(directory) if (directory / names.LOCK).exists() else (None, None)
    record = RunRecord(
        directory=directory,
        lock=lock,
        plan_hash=plan_hash,
        environment=read_json_if_present(directory / names.ENVIRONMENT, Environment),
        imported=read_json_if_present(directory / names.IMPORT, ImportRecord),
        parent=read_json_if_present(directory / names.PARENT, BundleManifest),
        withheld=read_withheld(directory),
    )
    if (directory / names.LEDGER).exists():
        if lock is None:
            cause = "The directory has a ledger, but not the lock that the run was made under."
            raise TouchstoneError.of("lock_missing", cause, "Restore it.", path=directory / names.LOCK)
        chained = lock.lock_format >= FIRST_OWN_LOCK_FORMAT
        ledger = read_ledger(directory / names.LEDGER, plan_hash, must_be_chained=chained)
        record = replace(record, ledger=ledger.events)
    return replace(record, summaries=_summaries(record, directory), emitted=_emitted(record, directory))


def read_lock(directory: Path) -> tuple[Lock, str]:
    """The lock and its hash, checked against PLAN.sha256."""
    path, hash_path = directory / names.LOCK, directory / names.PLAN_HASH
    if not path.exists():
        remedy = "Give the directory that `touchstone freeze PLAN -o DIR` wrote."
        raise TouchstoneError.of("lock_missing", f"There is no {names.LOCK} here.", remedy, path=directory)
    if not hash_path.exists():
        raise TouchstoneError.of("plan_hash_missing", "The lock's hash is gone.", _REFREEZE, path=hash_path)
    content = read_bytes(path, limits.JSON_BYTES)
    plan_hash = sha256_bytes(content)
    if read_text(hash_path).lower().split()[:1] != [plan_hash]:
        cause = f"The lock does not match {names.PLAN_HASH}: one of them changed after freezing."
        raise TouchstoneError.of("plan_hash_mismatch", cause, _REFREEZE, path=path)
    lock = decode_json(content, Lock, path)
    _check_coherent(lock, path)
    return lock, plan_hash


def _check_coherent(lock: Lock, path: Path) -> None:
    """`freeze` writes none of these, but a lock may come from anyone."""
    causes = {
        "Two packs have one id.": len({pack.id for pack in lock.packs}) < len(lock.packs),
        "Only some packs are imports.": not lock.imports and any(pack.imported for pack in lock.packs),
        "A pack names a system that the lock does not define.": any(
            system not in lock.systems for pack in lock.packs for system in pack.systems.values()
        ),
        "The packs differ in their number of looks, or have looks and no score card.": lock.looks > 1
        and (lock.score_card is None or any(pack.looks not in (1, lock.looks) for pack in lock.packs)),
        f"There are more than {limits.UNITS:,} units.": (
            sum(pack.unit_count for pack in lock.packs) > limits.UNITS
        ),
    }
    if found := [cause for cause, holds in causes.items() if holds]:
        raise TouchstoneError.of("file_malformed", " ".join(found), "Freeze the plan again.", path=path)


def _emitted(record: RunRecord, directory: Path) -> dict[str, list[Emitted]]:
    found: dict[str, list[Emitted]] = {}
    for unit in (unit for unit in record.merged if unit.pack.emits):
        ends = record.ends[unit.run_id]
        standing = ends[-1].answers.rows_by_attempt if ends[-1].answers else [0] * (len(ends) - 1) + [1]
        for end in compress(ends, standing):
            log = read_json(directory / record.attempt_directory(end) / names.EMITTED, Emitted)
            if end is not ends[-1]:  # a later attempt took up what it left
                kept = (each for each in log.findings if each.code not in BROKE_OFF)
                log = structs.replace(log, findings=tuple(kept))
            found.setdefault(unit.pack.id, []).append(log)
    return found


def _summaries(record: RunRecord, directory: Path) -> dict[str, dict[str, float]]:
    found = {}
    for unit in record.lock.units() if record.lock else ():
        if not unit.pack.emits_items and unit.run_id in record.finished:
            try:
                found[unit.run_id] = read_summary(
                    directory / names.unit_directory(unit.run_id) / names.RESULT,
                    only_numbers=not record.chained,  # as stored estimates of such runs assumed
                )
            except TouchstoneError:
                # touchstone-dqi never reads the file, so its finished units may hold anything.
                if record.chained:
                    raise
    return found
