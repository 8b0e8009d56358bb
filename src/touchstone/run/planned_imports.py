"""`run` for a lock whose packs are imports. Nothing is started, and so there is no ledger."""

from pathlib import Path

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.lock import Lock, PlanOrigin
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.json_documents import read_json_if_present
from touchstone.importers.derivation import derive
from touchstone.importers.import_run import write_import
from touchstone.importers.model import Request
from touchstone.register.entries import announce_start
from touchstone.run.directory import furnish


def import_planned(
    lock: Lock, plan_hash: str, lock_dir: Path, out: Path, plan_dir: Path | None, key: Path | None
) -> tuple[int, list[Problem]]:
    """The number of rows, and any warnings."""
    origin = read_json_if_present(lock_dir / names.PLAN_ORIGIN, PlanOrigin)
    home = plan_dir or ((lock_dir / origin.plan_directory).resolve() if origin else Path())
    steps = []
    for recipe in filter(None, (pack.imported for pack in lock.packs)):
        if not (path := home / recipe.file).exists():
            cause = f"The results for pack {recipe.pack!r} are not here yet."
            raise TouchstoneError.of("file_missing", cause, "Put them here, and try again.", path=path)
        steps.append(([path], Request(**recipe.options(), out=out)))
    if (out / names.TRACES).exists():
        cause = f"An import would write over {names.TRACES}/."
        raise TouchstoneError.of("directory_in_use", cause, "Choose a new directory with -o.", path=out)
    derived = derive(steps)
    furnish(out, lock_dir, lock, plan_hash, {})
    write_import(out, derived, announce_start(RunRecord(lock=lock, plan_hash=plan_hash), key))
    rows = sum(len(each.items) for each in derived.packs)
    return rows, list(derived.warnings(out))
