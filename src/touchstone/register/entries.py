"""What a run tells its register. An entry is one line of JSON, and perhaps then a signature of that line."""

import secrets
import time
from pathlib import Path

from touchstone.bundle.manifest import BundleManifest
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import RunStarted
from touchstone.contracts.lock import Lock
from touchstone.contracts.plan import System
from touchstone.contracts.register import Receipt, SealEntry, StartEntry, StopEntry
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import canonical_json
from touchstone.text import normal_form

SIGNED_AS = "register"
_MOST_MARKS = 400  # of each kind, which keeps an entry within its limit


def is_own_register(lock: Lock | None, given: str | None) -> bool:
    """Whether the user gave the plan's register.

    A sealed bundle may be a stranger's, so what is done with one pushes only to an address that the user gave.
    """
    if given is None:
        return False
    from touchstone.register.repository import readers_address

    named = lock.register if lock else None
    if readers_address(str(given)) != named:
        cause = f"The plan names {f'another register, {named}' if named else 'no register'}."
        raise TouchstoneError.of("register_invalid", cause, "Check the address, or leave out --register.")
    return True


def announce_start(record: RunRecord, key: Path | None) -> Receipt | None:
    """Every resumption is announced too, or copies of one directory could all go on under one entry."""
    if not (record.lock and record.lock.register):
        return None
    return _push(record.lock.register, start_entry(record), key, "Nothing was run.")


def announce_stop(record: RunRecord) -> list[Problem]:
    """So that a copy taken earlier cannot be resumed in its place. Failing here must not cost the run."""
    if record.lock and record.lock.register and (receipt := receipt_of(record)):
        entry = StopEntry(start=receipt.entry, ledger=_reached(record))
        try:
            _push(record.lock.register, entry, None, "The run's end was not announced.")
        except TouchstoneError as error:
            return [warning(each.code, each.message, "Sealing will need it.") for each in error.problems]
    return []


def announce_seal(record: RunRecord, manifest: BundleManifest, key: Path | None) -> None:
    if not (record.lock and record.lock.register):
        return
    if not (receipt := receipt_of(record)):
        cause = "The plan names a register, and this run was never announced there."
        remedy = "Run the plan again, into a new directory."
        raise TouchstoneError.of("run_unannounced", cause, remedy, path=record.directory)
    rows = next((file.sha256 for file in manifest.files if file.path == names.ITEMS), None)
    entry = SealEntry(start=receipt.entry, items_sha256=rows, bundle_sha256=manifest.sha256)
    _push(record.lock.register, entry, key, "Nothing was sealed or signed, and the run is as it was.")


def receipt_of(record: RunRecord) -> Receipt | None:
    starts = [event.announced for event in record.ledger if isinstance(event, RunStarted)]
    return starts[-1] if starts else record.imported.announced if record.imported else None


def start_entry(record: RunRecord) -> StartEntry:
    assert record.lock and record.plan_hash
    lock, earlier = record.lock, receipt_of(record)
    return StartEntry(
        nonce=secrets.token_hex(16),
        utc=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        resumes=earlier.entry if earlier else None,
        ledger=_reached(record),
        plan_sha256=record.plan_hash,
        plan_name=normal_form(lock.plan_name)[:200],
        systems=_marks([_identity(system) for system in _under_test(lock)] or [None]),
        packs=_marks([name for pack in lock.packs for name in (pack.id, pack.name) if name]),
    )


def _reached(record: RunRecord) -> str | None:
    return record.ledger[-1].previous if record.ledger else None


def _under_test(lock: Lock) -> list[System]:
    bound = [name for pack in lock.packs for role, name in pack.systems.items() if role not in pack.judges]
    return [lock.systems[name] for name in bound or lock.systems]


def _identity(system: System) -> object:
    """As little as names a system, so that a changed setting does not make it another."""
    return system.params.get("model") or sorted(system.endpoints) or system.type


def _marks(values: list[object]) -> tuple[str, ...]:
    return tuple(sorted({sha256_bytes(canonical_json(value)) for value in values})[:_MOST_MARKS])


def _push(
    address: str, entry: StartEntry | StopEntry | SealEntry, key: Path | None, otherwise: str
) -> Receipt:
    from touchstone.notary.signatures import sign
    from touchstone.register.repository import append

    line = canonical_json(entry) + b"\n"
    content = line + (sign(line, key, SIGNED_AS) if key else b"")
    try:
        return Receipt(entry=sha256_bytes(content), commit=append(address, content))
    except TouchstoneError as error:
        [problem] = error.problems
        raise TouchstoneError.of(
            problem.code, f"{otherwise} {problem.message}", str(problem.remedy)
        ) from None
