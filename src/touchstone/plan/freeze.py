"""`validate` and `freeze`: checking a plan, and writing its lock."""

import os
from pathlib import Path
from typing import NamedTuple

from touchstone.contracts import names
from touchstone.contracts.lock import Lock, PlanOrigin
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import refuse_sealed, write_bytes
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import canonical_json, write_json
from touchstone.plan.resolver import Resolved, resolve
from touchstone.plan.sources import DraftSources, Sources

# These speak of one particular lock, and would be orphaned by another.
_TIED_TO_A_LOCK = (names.LEDGER, names.ITEMS, names.ANCHORS)


class Validated(NamedTuple):
    packs: tuple[str, ...]
    units: int
    manifests: Path | None
    warnings: list[Problem]


class Frozen(NamedTuple):
    lock: Lock
    plan_hash: str
    path: Path
    warnings: list[Problem]

    def __repr__(self) -> str:
        return f"Frozen(path={str(self.path)!r}, plan_hash={self.plan_hash!r}, warnings={self.warnings})"


def validate_plan(plan: Path, manifests: Path | None, engine: str) -> Validated:
    sources = DraftSources(plan.parent, engine, manifests)
    lock, warnings = resolve(plan, sources)
    return Validated(tuple(pack.id for pack in lock.packs), len(lock.units()), sources.manifests, warnings)


def freeze_plan(plan: Path, out: Path, engine: str, *, anchor: bool, timestamp: str | None) -> Frozen:
    refuse_sealed(out)
    lock, warnings = pin_plan(plan, engine)
    plan_hash = write_lock(lock, plan.parent, out, anchor=anchor, timestamp=timestamp)
    return Frozen(lock, plan_hash, out / names.LOCK, warnings)


def pin_plan(plan: Path, engine: str) -> Resolved:
    return resolve(plan, Sources(plan.parent, engine))


def write_lock(
    lock: Lock, plan_directory: Path, out: Path, *, anchor: bool = False, timestamp: str | None = None
) -> str:
    """Returns the plan hash."""
    content = canonical_json(lock) + b"\n"
    _refuse_inside_a_pin(lock, plan_directory, out)
    _refuse_to_orphan(content, out)
    plan_hash = sha256_bytes(content)
    files = {names.LOCK: content, names.PLAN_HASH: f"{plan_hash}  {names.LOCK}\n".encode()}
    if anchor or timestamp:
        from touchstone.notary.services import lock_stamps

        files |= lock_stamps(content, files[names.PLAN_HASH], anchor=anchor, timestamp_url=timestamp)
    if any(pack.directory or pack.inputs or pack.imported for pack in lock.packs):
        origin = Path(os.path.relpath(plan_directory.resolve(), out.resolve())).as_posix()
        write_json(out / names.PLAN_ORIGIN, PlanOrigin(plan_directory=origin))
    for name, file in files.items():
        write_bytes(out / name, file)
    return plan_hash


def _refuse_inside_a_pin(lock: Lock, plan_directory: Path, out: Path) -> None:
    for pack in lock.packs:
        for pin in filter(None, (pack.directory, *pack.inputs.values())):
            if out.resolve().is_relative_to((plan_directory / pin.path).resolve()):
                raise TouchstoneError.of(
                    "output_inside_pin",
                    f"This is inside {pin.path!r}, which pack {pack.id!r} uses and which must not change once frozen.",
                    "Choose a directory outside it with -o.",
                    path=out,
                )


def _refuse_to_orphan(content: bytes, out: Path) -> None:
    if (out / names.LOCK).is_file() and (out / names.LOCK).read_bytes() == content:
        return
    if held := next((name for name in _TIED_TO_A_LOCK if (out / name).exists()), None):
        raise TouchstoneError.of(
            "lock_changed",
            f"This directory holds {held} from another plan, or from this one before it changed.",
            "Choose a new directory with -o, or put the plan, its packs and its inputs back as they were.",
            path=out,
        )
