"""The files that a copy of a bundle leaves out.

WITHHELD.json names kinds of file and no paths. Which files those are follows from the manifest, so a copy
cannot claim to withhold a file that a figure reads, and cannot keep some traces and drop others.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from touchstone.bundle.manifest import BundleManifest, decode_manifest
from touchstone.contracts import limits, names
from touchstone.contracts.base import Model
from touchstone.errors import TouchstoneError
from touchstone.files.digest import FileEntry, file_entries, sha256_entries, walk
from touchstone.files.json_documents import GET_IT_AGAIN, decode_json, read_json, refuse_repeated_keys
from touchstone.files.reader import read_bytes
from touchstone.text import count

Kind = Literal["traces", "inputs"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Notice(Model, frozen=True):
    """WITHHELD.json, which the manifest does not list."""

    withheld: Annotated[tuple[Kind, ...], Meta(min_length=1)]


class _Pack(Struct):
    id: str
    emits_items: bool = True


class _Packs(Struct):
    """As much of a lock as every format has."""

    packs: tuple[_Pack, ...] = ()


@dataclass(frozen=True)
class Withheld:
    """False for a directory that withholds nothing."""

    directory: Path = Path()
    kinds: tuple[Kind, ...] = ()
    files: Mapping[str, FileEntry] = field(default_factory=dict)  # by path, as the manifest lists them

    def __bool__(self) -> bool:
        return bool(self.kinds)

    def __str__(self) -> str:
        return f"{' and '.join(self.kinds)} ({count(len(self.files), 'file')})"

    def held(self, listed: Collection[str]) -> list[str]:
        """What a directory with this manifest holds beside it."""
        return [*[names.WITHHELD] * bool(self), *(path for path in listed if path not in self.files)]

    def restored(self, present: Sequence[FileEntry]) -> list[FileEntry]:
        """The directory's files as a manifest lists them."""
        own = (entry for entry in present if not (self and entry.path == names.WITHHELD))
        return _in_order([*own, *self.files.values()])

    def of_attempt(self, folder: Path) -> list[FileEntry]:
        """With paths from that folder."""
        return self._by_attempt.get(folder, [])

    def attempt_sha256(self, folder: Path) -> str:
        """Of the folder as it was."""
        present = file_entries(folder, walk(folder).regular if folder.is_dir() else ())
        return sha256_entries(_in_order([*present, *self.of_attempt(folder)]))

    @cached_property
    def _by_attempt(self) -> dict[Path, list[FileEntry]]:
        folders = defaultdict(list)
        for path, entry in self.files.items():
            if path.startswith(f"{names.RUNS}/"):
                _, folder, name = path.split("/", 2)
                folders[folder].append(replace(entry, path=name))
        return {self.directory / names.RUNS / folder: entries for folder, entries in folders.items()}


NOTHING = Withheld()


def read_withheld(directory: Path, manifest: BundleManifest | None = None) -> Withheld:
    """A bundle that is being derived from a copy has no manifest yet, and goes by its parent's."""
    if not _is_regular(path := directory / names.WITHHELD):
        return NOTHING
    if manifest is None:
        lists = [directory / name for name in (names.MANIFEST, names.PARENT) if _is_regular(directory / name)]
        manifest = decode_manifest(read_bytes(lists[0], limits.JSON_BYTES)) if lists else None
    if manifest is None or any(entry.path == names.WITHHELD for entry in manifest.files):
        return NOTHING
    refuse_repeated_keys(content := read_bytes(path, limits.PROOF_BYTES), names.WITHHELD)
    try:
        kinds = decode_json(content, Notice, names.WITHHELD).withheld
    except TouchstoneError:
        cause = f"A copy may withhold {' and '.join(KINDS)}, and this says something else."
        raise TouchstoneError.of("withheld_unknown", cause, GET_IT_AGAIN, path=names.WITHHELD) from None
    return withholding(directory, manifest, kinds)


def withholding(directory: Path, manifest: BundleManifest, kinds: Collection[str]) -> Withheld:
    """The files of those kinds."""
    packs = read_json(directory / names.LOCK, _Packs).packs if _is_regular(directory / names.LOCK) else ()
    with_rows = {pack.id for pack in packs if pack.emits_items}
    earlier_runs = {
        tuple(entry.path.split("/")[:3])
        for entry in manifest.files
        if entry.path.endswith((f"/{names.LEDGER}", f"/{names.IMPORT}"))
    }

    def is_withheld(path: str) -> bool:
        match path.split("/"):
            case [names.INPUTS, pack, name, *inner]:
                is_run = bool(inner) and (names.INPUTS, pack, name) in earlier_runs
                return "inputs" in kinds or (is_run and "traces" in kinds)
            case [names.RUNS, folder, name, *inner]:
                return "traces" in kinds and (bool(inner) or not _is_read(folder, name, with_rows))
            case [names.TRACES, _, *_]:
                return "traces" in kinds
        return False

    files = {entry.path: entry for entry in manifest.files if is_withheld(entry.path)}
    return Withheld(directory, tuple(kind for kind in KINDS if kind in kinds), files)


def _is_read(folder: str, name: str, with_rows: Collection[str]) -> bool:
    """Whether a check or a figure reads that file of an attempt. Any other may repeat prompts and replies."""
    run_id = re.sub(r"\.attempt-[0-9]+\Z", "", folder)
    pack_id = run_id.partition("-")[0]
    return (
        name in (names.ITEMS, names.EMITTED, names.egress_log(run_id))
        or (name == names.ROSTER and run_id == names.listing_id(pack_id))
        or (name == names.RESULT and pack_id not in with_rows)
    )


def _is_regular(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _in_order(entries: list[FileEntry]) -> list[FileEntry]:
    return sorted(entries, key=lambda entry: entry.path.split("/"))
