"""Whether a run's files all tell the same story as its lock and its ledger, short of reading its rows."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import asdict, replace

from touchstone.bundle.egress_log import denials
from touchstone.bundle.environment import derive_environment
from touchstone.bundle.record import RunRecord
from touchstone.bundle.sequence import sequence_problems
from touchstone.contracts import names
from touchstone.contracts.lock import Lock
from touchstone.errors import Problem
from touchstone.files.digest import FileEntry, sha256_entries
from touchstone.text import listing

_Folders = Mapping[str, list[FileEntry]]


def run_disagreements(record: RunRecord, hashed: Mapping[str, FileEntry]) -> list[Problem]:
    """Nothing, for a directory without a chained ledger. `hashed` is every file in it."""
    lock, directory = record.lock, record.directory
    if not (record.chained and lock and directory):
        return []
    if problems := list(sequence_problems(record, lock)):
        return problems
    return [
        *_attempts(record, directory, _folders(hashed, names.RUNS, depth=2)),
        *_inputs(lock, hashed),
        *_environment(record, lock),
        *_past_the_end(directory),
    ]


def disagreement(code: str, path: str, message: str) -> Problem:
    return Problem(code, message, "Restore the run from where it came.", path=path)


def _folders(hashed: Mapping[str, FileEntry], top: str, depth: int) -> _Folders:
    """The files under `top`, by their first `depth` components and with paths relative to those."""
    folders = defaultdict(list)
    for parts in sorted(path.split("/") for path in hashed if path.startswith(f"{top}/")):
        folders["/".join(parts[:depth])].append(
            replace(hashed["/".join(parts)], path="/".join(parts[depth:]))
        )
    return folders


def _attempts(record: RunRecord, directory: Path, folders: _Folders) -> Iterator[Problem]:
    known = {names.unit_directory(run_id) for run_id in record.open_attempts}
    for end in record.attempts:
        known.add(folder := record.attempt_directory(end))
        if sha256_entries(folders.get(folder, ())) != end.output_sha256:
            yield disagreement(
                "unit_output_changed", folder, "These are not the files that the ledger recorded."
            )
        elif denials(directory / folder / names.egress_log(end.run_id)) != end.denied:
            yield disagreement("denials_mismatch", folder, "The ledger and the egress log differ on denials.")
    for folder in sorted(set(folders) - known):
        yield disagreement("attempt_not_recorded", folder, "The ledger has no such attempt.")


def _inputs(lock: Lock, hashed: Mapping[str, FileEntry]) -> Iterator[Problem]:
    folders = _folders(hashed, names.INPUTS, depth=3)
    for pack in lock.packs:
        for name, pin in pack.inputs.items():
            path = names.input_copy(pack.id, name)
            found = hashed[path].sha256 if path in hashed else sha256_entries(folders.get(path, ()))
            if found != pin.sha256 and (path in folders or not pin.confidential):
                yield disagreement(
                    "input_mismatch", path, "The input that the lock pins is not what is here."
                )


def _environment(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    stated = asdict(record.environment) if record.environment else {}
    derived = asdict(derive_environment(lock, record.ledger))
    if wrong := [key for key in derived if key not in stated or stated[key] != derived[key]]:
        message = f"This disagrees with the ledger on {listing(wrong)}." if stated else "This file is gone."
        yield disagreement("environment_mismatch", names.ENVIRONMENT, message)


def _past_the_end(directory: Path) -> Iterator[Problem]:
    """A line without its LF is outside the chain, and other programs would still read it."""
    with (directory / names.LEDGER).open("rb") as stream:
        stream.seek(-1, os.SEEK_END)
        if stream.read() != b"\n":
            yield disagreement("ledger_mismatch", names.LEDGER, "Something follows the last entry.")
