"""The run directory: whether a run may go there, and what is put in or taken out before units start."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from touchstone.bundle.ledger import Ledger, read_ledger
from touchstone.bundle.occupancy import LOCK_FILE, occupying
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_lock
from touchstone.contracts import names
from touchstone.contracts.lock import Lock
from touchstone.errors import TouchstoneError
from touchstone.files.atomic import PARTIAL_SUFFIX, refuse_sealed
from touchstone.files.digest import sha256_file
from touchstone.files.pins import sha256_path
from touchstone.run.pins import PackCopies
from touchstone.run.trees import copy_whole, remove_tree
from touchstone.text import listing

# All of these would be wrong once another unit had finished. The most derived goes first.
_DERIVED = (
    names.SCORECARD,
    names.PRIOR,
    names.ESTIMATES_CSV,
    names.ESTIMATES,
    names.ENVIRONMENT,
    names.ITEMS,
)
_BESIDE_THE_LOCK = (names.PLAN_HASH, names.LOCK_TIMESTAMP, names.LOCK_ANCHOR, names.ANCHORED_PLAN_HASH)
_HARMLESS = {".DS_Store", "lost+found", names.ATTACHMENTS}
_OPENING = b'{"event":"run_started"'
_ELSEWHERE = "Choose a new directory with -o."


@contextmanager
def claiming(out: Path) -> Iterator[None]:
    """Keeps other runs out. A directory made here goes again if nothing was written into it."""
    refuse_sealed(out)
    made = [directory for directory in (out, *out.parents) if not directory.exists()]
    out.mkdir(parents=True, exist_ok=True)
    try:
        with occupying(out):
            yield
    finally:
        with suppress(OSError):
            for directory in made:
                directory.rmdir()


def admit(out: Path, lock_dir: Path, lock: Lock, plan_hash: str, *, resume: bool) -> Ledger:
    """The ledger so far, if the run may start or go on in `out`."""
    if (out / names.LOCK).exists() and sha256_file(out / names.LOCK) != plan_hash:
        cause = "This directory holds a different lock, and a run belongs to one lock only."
        remedy = f"{_ELSEWHERE} To go on with the run that is here: touchstone run {out} -o {out} --resume"
        raise TouchstoneError.of("plan_changed", cause, remedy, path=out)
    path = out / names.LEDGER
    ledger = read_ledger(path, plan_hash, must_be_chained=False) if path.exists() else Ledger()
    if not ledger.events:
        _refuse_other_files(out, lock_dir, lock)
    elif not resume:
        remedy = f"Add --resume to run only what is unfinished. Or start afresh: {_ELSEWHERE.lower()}"
        raise TouchstoneError.of("run_exists", "There is already a run here.", remedy, path=out)
    elif ledger.events[0].previous is None:
        cause = "This run was made by touchstone-dqi, whose ledger cannot be continued."
        raise TouchstoneError.of("run_exists", cause, _ELSEWHERE, path=out)
    return ledger


def _refuse_other_files(out: Path, lock_dir: Path, lock: Lock) -> None:
    if (out / names.LOCK).exists():
        others = [name for name in (*_DERIVED, names.IMPORT, names.RUNS) if _holds_anything(out / name)]
        # A ledger whose first line was torn by a kill starts as every ledger does.
        if (out / names.LEDGER).exists() and not _OPENING.startswith(
            (out / names.LEDGER).read_bytes()[: len(_OPENING)]
        ):
            others.append(names.LEDGER)
        others += [
            kept
            for pack in lock.packs
            for name, pin in pack.inputs.items()
            if (out / (kept := names.input_copy(pack.id, name))).exists()
            and sha256_path(out / kept) != pin.sha256
        ]
        cause = "This directory holds files that a run would overwrite or take for its own"
    else:
        entries = (entry for entry in out.iterdir() if entry.resolve() != lock_dir.resolve())
        others = sorted({e.name for e in entries if not e.name.endswith(PARTIAL_SUFFIX)} - _HARMLESS)
        cause = "A run needs a directory of its own, and this one holds other files"
    if others:
        raise TouchstoneError.of("directory_in_use", f"{cause}: {listing(others, 5)}.", _ELSEWHERE, path=out)


def _holds_anything(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists() or path.is_symlink()


def furnish(out: Path, lock_dir: Path, lock: Lock, plan_hash: str, copies: Mapping[str, PackCopies]) -> None:
    """The lock goes first, since it is what lets a run that was killed here start again."""
    wanted = {name: lock_dir / name for name in (names.LOCK, *_BESIDE_THE_LOCK)}
    for pack in lock.packs:
        for name, copy in copies[pack.id].inputs.items() if pack.id in copies else ():
            if not pack.inputs[name].confidential:
                wanted[names.input_copy(pack.id, name)] = copy
    placed: dict[Path, Path] = {}  # an input that many packs share takes its room once
    for name, source in wanted.items():
        if source.exists() and not (out / name).exists():
            copy_whole(placed.get(source, source), out / name, share=source in placed)
            placed[source] = out / name
    if read_lock(out)[1] != plan_hash:
        cause = "The plan was frozen again while this run was getting ready."
        raise TouchstoneError.of("plan_changed", cause, "Run it again.", path=lock_dir)


def withdraw_results(out: Path) -> None:
    for name in _DERIVED:
        (out / name).unlink(missing_ok=True)
    for directory in (out, out / names.RUNS):
        for partial in directory.glob(f".*{PARTIAL_SUFFIX}"):
            if partial.name != LOCK_FILE:
                remove_tree(partial)


def restore_latest(out: Path, record: RunRecord) -> None:
    """Undo the setting aside of an attempt whose successor was never started."""
    for run_id, attempt in record.latest.items():
        aside = out / names.earlier_attempt_directory(run_id, attempt)
        if aside.exists() and not (out / names.unit_directory(run_id)).exists():
            aside.rename(out / names.unit_directory(run_id))
