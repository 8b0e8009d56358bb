"""Checks 7, 8, 15 and 17 of "Consistent": a run under this lock could have written each entry of the ledger."""

import os
from collections.abc import Iterator
from pathlib import Path

from touchstone.bundle.environment import weakest
from touchstone.bundle.record import FIRST_OWN_LOCK_FORMAT, RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import (
    NOT_NEEDED,
    Event,
    LookTaken,
    RunFinished,
    RunStarted,
    UnitEnded,
    UnitFailed,
    UnitFinished,
    UnitStarted,
)
from touchstone.contracts.lock import Lock, LockedPack, Unit
from touchstone.errors import Problem

_RESTORE = "Restore the run from where it came."
_LOCAL = ("bubblewrap", "none")


def sequence_problems(record: RunRecord, lock: Lock, *, closed: bool = True) -> Iterator[Problem]:
    """7 and 8, but for the hash chain, which `read_ledger` has checked.

    Stops at the first entry that is out of place, since those after it would only echo that.
    """
    jobs, units = lock.jobs(), len(lock.units())
    last: dict[str, UnitStarted | UnitEnded] = {}
    running = False
    for line, event in enumerate(record.ledger, 1):
        if isinstance(event, UnitStarted | UnitEnded) and running:
            cause = _unit_fault(event, jobs.get(event.run_id), last.get(event.run_id))
            last[event.run_id] = event
        else:
            cause = _run_fault(event, lock, units, running, record.ledger_format)
            running = not isinstance(event, RunFinished)
        if cause:
            yield Problem("ledger_mismatch", cause, _RESTORE, path=names.LEDGER, line=line)
            return
    if closed and not record.closed:
        cause = "The ledger does not end in run_finished: the run was killed, or the ledger was cut."
        yield Problem(
            "ledger_not_closed", cause, "Complete it with `touchstone run --resume`.", path=names.LEDGER
        )


def _run_fault(event: Event, lock: Lock, units: int, running: bool, ledger_format: int) -> str | None:
    """7. Each start of the run agrees with the lock, and only a run that has started ends."""
    if not isinstance(event, RunStarted):
        ends = running and isinstance(event, RunFinished | LookTaken)
        return None if ends else "No run could have written this entry here."
    if (event.plan_name, event.access_tier, event.units) != (lock.plan_name, lock.access_tier, units):
        return "This entry and the lock differ on the plan's name, tier or number of units."
    if event.ledger_format != ledger_format or (
        ledger_format == 1 and lock.lock_format > FIRST_OWN_LOCK_FORMAT
    ):
        return "This entry's format is not that of the first, or is older than the lock."
    return None


def unended_ledger(directory: Path) -> Iterator[Problem]:
    """7. A line without its LF is outside the chain, and other programs would still read it."""
    with (directory / names.LEDGER).open("rb") as stream:
        stream.seek(-1, os.SEEK_END)
        if stream.read() != b"\n":
            yield disagreement("ledger_mismatch", names.LEDGER, "Something follows the last entry.")


def _unit_fault(
    event: UnitStarted | UnitEnded, unit: Unit | None, before: UnitStarted | UnitEnded | None
) -> str | None:
    """8. A unit's attempts start and end in turn, with the lock's seed and image."""
    if unit is None:
        return f"The lock has no unit {event.run_id!r}."
    if isinstance(event, UnitStarted):
        if (event.seed, event.image) != (unit.seed, unit.pack.image):
            return f"Unit {unit.run_id} was started with another seed or image than the lock's."
        again = isinstance(before, UnitFailed | None) or (unit.by_item and isinstance(before, UnitFinished))
        follows = again and event.attempt == (before.attempt + 1 if before else 1)
        return None if follows else f"Unit {unit.run_id} was started out of turn, or after it had finished."
    withdrawn = isinstance(before, UnitFinished) and isinstance(event, UnitFailed)
    if not (before and before.attempt == event.attempt and (withdrawn or isinstance(before, UnitStarted))):
        return f"Attempt {event.attempt} of unit {unit.run_id} ends here, but was not running."
    if event.image_digest != unit.pack.image:
        return f"Unit {unit.run_id} ran another image than the lock's."
    endings = [("exited", 0), *[(NOT_NEEDED, None)] * unit.by_item]
    ended_well = (event.termination, event.exit_code) in endings and event.isolation
    if isinstance(event, UnitFinished) and not (ended_well and event.egress_enforced is not None):
        return f"Unit {unit.run_id} counts as finished, but did not exit with 0 or does not say how it ran."
    return None


def misstated_containment(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """15. An attempt ends with the isolation that it started with, and that was open to its pack."""
    units = lock.jobs()
    session, intended = "", {}
    for line, event in enumerate(record.ledger, 1):
        if isinstance(event, RunStarted):
            session = event.isolation
        elif isinstance(event, UnitStarted | UnitEnded):
            pack, attempt = units[event.run_id].pack, (event.run_id, event.attempt)
            if isinstance(event, UnitStarted):
                intended[attempt] = event.isolation
            agrees = _within(session, event, pack) and event.isolation == intended[attempt]
            if not (agrees and _possible(event, pack)):
                message = f"The lock and the other entries do not bear out how {event.run_id} was contained."
                yield Problem("containment_mismatch", message, path=names.LEDGER, line=line)


def _within(session: str, event: UnitStarted | UnitEnded, pack: LockedPack) -> bool:
    """A session states its weakest backend. An attempt that was lost is ended by a later session."""
    if isinstance(event, UnitEnded):
        return True
    return (
        event.isolation == session if pack.directory else weakest([session, str(event.isolation)]) == session
    )


def _possible(event: UnitStarted | UnitEnded, pack: LockedPack) -> bool:
    """A directory is run by the local backend, which holds it to its allowlist only in a sandbox."""
    if pack.directory is None:
        return event.isolation in ("container", "pod")
    return event.isolation in _LOCAL and (event.isolation != "none" or not event.egress_enforced)


def out_of_turn(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """17. A unit starts after its pack's listing and in its own look. A look follows all the units due by it."""
    jobs, taken, stopped, finished = lock.jobs(), 0, False, set[str]()
    for line, event in enumerate(record.ledger, 1):
        in_turn = True
        if isinstance(event, UnitStarted):
            job = jobs[event.run_id]
            listed = not job.by_item or names.listing_id(job.pack.id) in finished
            in_turn = listed and not stopped and max(job.look, 1) == taken + 1
            finished.discard(event.run_id)
        elif isinstance(event, UnitFinished):
            finished.add(event.run_id)
        elif isinstance(event, LookTaken):
            due = {unit.run_id for unit in lock.units() if unit.look <= event.look}
            in_turn = not stopped and lock.looks > 1 and event.look == taken + 1 <= lock.looks
            in_turn = in_turn and due <= finished and due <= record.finished.keys()
            taken, stopped = taken + 1, event.settled
        if not in_turn:
            yield Problem("ledger_mismatch", "This entry is out of turn.", path=names.LEDGER, line=line)
            return


def disagreement(code: str, path: str, message: str) -> Problem:
    return Problem(code, message, _RESTORE, path=path)
