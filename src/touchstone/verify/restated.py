"""Facts that the lock and the ledger give in more than one place."""

from collections.abc import Iterator

from touchstone.bundle.environment import weakest
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import RunStarted, UnitEnded, UnitStarted
from touchstone.contracts.lock import Lock, LockedPack, unit_seed
from touchstone.errors import Problem

_LOCAL = ("bubblewrap", "none")


def restated_otherwise(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """The ledger is known to be in sequence."""
    units = {unit.run_id: unit for unit in lock.units()}
    for unit in units.values():
        if unit.seed != unit_seed(lock.root_seed, unit.pack.id, unit.replicate):
            message = f"The seed of {unit.run_id} does not follow from the root seed."
            yield Problem("seed_mismatch", message, path=names.LOCK)
    sitting, intended = "", {}
    for line, event in enumerate(record.ledger, 1):
        if isinstance(event, RunStarted):
            sitting = event.isolation
        elif isinstance(event, UnitStarted | UnitEnded):
            pack, attempt = units[event.run_id].pack, (event.run_id, event.attempt)
            if isinstance(event, UnitStarted):
                intended[attempt] = event.isolation
            agrees = _within(sitting, event, pack) and event.isolation == intended[attempt]
            if not (agrees and _possible(event, pack)):
                message = f"The lock and the other entries do not bear out how {event.run_id} was contained."
                yield Problem("containment_mismatch", message, path=names.LEDGER, line=line)


def _within(sitting: str, event: UnitStarted | UnitEnded, pack: LockedPack) -> bool:
    """A sitting states its weakest backend. An attempt that was lost is ended by a later sitting."""
    if isinstance(event, UnitEnded):
        return True
    return (
        event.isolation == sitting if pack.directory else weakest([sitting, str(event.isolation)]) == sitting
    )


def _possible(event: UnitStarted | UnitEnded, pack: LockedPack) -> bool:
    """A directory is run by the local backend, which can cut off the network but cannot filter it."""
    if pack.directory is None:
        return event.isolation in ("container", "pod")
    enforceable = event.isolation != "none" and not pack.destinations
    return event.isolation in _LOCAL and (enforceable or not event.egress_enforced)
