"""Finding what a lock pins on this machine, and making the checked copies that packs are given."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from touchstone.contracts import names
from touchstone.contracts.lock import LockedPack, PinnedPath, PlanOrigin
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.json_documents import read_json_if_present
from touchstone.files.pins import copy_pinned, sha256_path
from touchstone.files.shipped_packs import shipped_pack
from touchstone.run.trees import remove_tree
from touchstone.run.workspace import Workspace


class PackCopies(NamedTuple):
    directory: Path | None
    inputs: dict[str, Path]


def plan_directory(lock_dir: Path, workspace: Workspace) -> Path:
    """Where the lock's paths start from. A wrong guess does no harm, since all found there is hashed."""
    origin = read_json_if_present(lock_dir / names.PLAN_ORIGIN, PlanOrigin)
    if origin:
        return (lock_dir / origin.plan_directory).resolve()
    return Path(os.fsdecode(workspace.plan_note.read_bytes())) if workspace.plan_note.exists() else Path.cwd()


def copy_pins(
    packs: Iterable[LockedPack], plan_dir: Path, runs: Sequence[Path], workspace: Workspace
) -> tuple[dict[str, PackCopies], list[Problem]]:
    """`runs` are directories that may keep the inputs; those copies are tried before the plan's own."""
    problems: list[Problem] = []
    made: dict[str, Path] = {}

    def copy(pin: PinnedPath, subject: str, kept: Iterable[Path] = ()) -> Path:
        if pin.sha256 not in made:
            made[pin.sha256] = workspace.pinned / pin.sha256
            sources = [*filter(Path.exists, kept), plan_dir / pin.path]
            problems.extend(_copy_first_match(pin, sources, made[pin.sha256], subject))
        return made[pin.sha256]

    copies = {}
    for pack in packs:
        inputs = {
            name: copy(pin, f"input {name} of pack {pack.id}", _kept(runs, pack, name))
            for name, pin in pack.inputs.items()
        }
        directory = copy(_located(pack, pack.directory), f"pack {pack.id}") if pack.directory else None
        copies[pack.id] = PackCopies(directory, inputs)
    return copies, problems


def _located(pack: LockedPack, pin: PinnedPath) -> PinnedPath:
    if pack.builtin is None:
        return pin
    if sha256_path(shipped := shipped_pack(pack.builtin)) != pin.sha256:
        raise TouchstoneError.of(
            "pin_mismatch",
            f"The plan was frozen with a different version of {pack.builtin} from the one installed.",
            "Install the version of Touchstone that froze the plan, or freeze it again for a new run.",
            subject=f"pack {pack.id}",
        )
    return replace(pin, path=str(shipped.absolute()))


def _kept(runs: Sequence[Path], pack: LockedPack, name: str) -> list[Path]:
    return [run / names.input_copy(pack.id, name) for run in runs]


def _copy_first_match(pin: PinnedPath, sources: Sequence[Path], copy: Path, subject: str) -> list[Problem]:
    # A unit that outlived a killed harness may still be reading the copy that was made then.
    if copy.exists() and sha256_path(copy) == pin.sha256:
        return []
    problems: list[Problem] = []
    for source in filter(Path.exists, sources):
        remove_tree(copy)
        try:
            copy_pinned(pin, source, copy)
        except TouchstoneError as error:
            problems += [replace(problem, subject=subject) for problem in error.problems]
        else:
            return []
    remedy = "Say where the plan's directory is with --plan-dir."
    return problems or [
        Problem("pin_missing", f"The lock pins {subject}, and it is not here.", remedy, path=str(sources[-1]))
    ]
