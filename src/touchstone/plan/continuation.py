"""Telling whether a plan that was frozen again is still the plan of a run that has begun."""

from pathlib import Path

from msgspec.structs import replace

from touchstone.bundle.record_reader import read_lock
from touchstone.contracts import names
from touchstone.contracts.lock import Lock
from touchstone.files.json_documents import canonical_json


def continued_budgets(offered: Lock, run: Path) -> dict[str, float] | None:
    """None unless the run's own lock differs from `offered` in nothing but budgets and its format.

    A budget changes no answer, so the run goes on under its own lock. Gives the amounts that were changed.
    """
    if not ((run / names.LEDGER).exists() and (run / names.LOCK).exists()):
        return None
    own = read_lock(run)[0]
    if _essence(own, own.lock_format) != _essence(offered, own.lock_format):
        return None
    return {
        f"{pack.id}.{cost}": most
        for pack, earlier in zip(offered.packs, own.packs, strict=True)
        for cost, most in pack.budget.items()
        if most != earlier.budget.get(cost)
    }


def _essence(lock: Lock, lock_format: int) -> bytes:
    packs = tuple(replace(pack, budget={}) for pack in lock.packs)
    return canonical_json(replace(lock, lock_format=lock_format, packs=packs))
