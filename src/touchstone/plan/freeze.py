"""Writing a lock, with its hash and the way back to its plan."""

import os
from pathlib import Path

from touchstone.contracts import names
from touchstone.contracts.lock import Lock, PlanOrigin
from touchstone.errors import TouchstoneError
from touchstone.files.atomic import write_bytes
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import canonical_json, write_json

# These speak of one particular lock, and would be orphaned by another.
_TIED_TO_A_LOCK = (names.LEDGER, names.ITEMS, names.ANCHORS)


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
        from touchstone.notary.locks import lock_stamps

        files |= lock_stamps(content, files[names.PLAN_HASH], anchor=anchor, timestamp_url=timestamp)
    if any(pack.directory or pack.inputs for pack in lock.packs):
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
                    f"This lies inside {pin.path!r}, which pack {pack.id!r} pins, so writing here would break the pin.",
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
