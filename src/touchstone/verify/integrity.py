"""Intact: the manifest can be read, and the files are those that it lists, less any that a copy withholds."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from touchstone.bundle.manifest import BundleManifest, decode_manifest
from touchstone.bundle.withheld import Withheld, read_withheld
from touchstone.contracts import limits, names
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import beside
from touchstone.files.digest import FileEntry, Tree, hash_files, sha256_entries
from touchstone.files.json_documents import GET_IT_AGAIN
from touchstone.files.reader import read_bytes
from touchstone.text import count
from touchstone.verify.levels import LevelResult


@dataclass(frozen=True)
class Seal:
    directory: Path
    manifest: BundleManifest
    content: bytes  # the manifest's bytes, which a signature or a timestamp covers
    places: tuple[Path, ...]  # beside which those may lie
    withheld: Withheld

    @property
    def files(self) -> dict[str, FileEntry]:
        return {entry.path: entry for entry in self.manifest.files}

    def detached(self, suffix: str) -> tuple[str, bytes] | None:
        for path in (beside(place, suffix) for place in self.places):
            if path.exists():
                return path.name, read_bytes(path, limits.PROOF_BYTES)
        return None


def open_seal(source: Path, stack: ExitStack) -> Seal:
    """An archive is unpacked for as long as `stack` lives."""
    directory, places = source, [source]
    if source.is_file():
        from touchstone.bundle.archive import extract_archive

        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="touchstone-"))
        directory = extract_archive(source, Path(scratch))
        places = [directory, source.with_suffix("")]
    if (directory / names.MANIFEST).is_symlink():
        raise TouchstoneError.of("symlink", "This is a link.", GET_IT_AGAIN, path=names.MANIFEST)
    content = read_bytes(directory / names.MANIFEST, limits.JSON_BYTES)
    manifest = decode_manifest(content)
    return Seal(directory, manifest, content, tuple(places), read_withheld(directory, manifest))


def integrity(seal: Seal, tree: Tree) -> LevelResult:
    shown = f"{count(len(seal.manifest.files) - len(seal.withheld.files), 'file')}, each as the manifest lists it."
    shown += f" Withheld: {seal.withheld}." * bool(seal.withheld)
    return LevelResult.unless(chain(listing_problems(seal, tree), _changed_files(seal, tree)), shown)


def listing_problems(seal: Seal, tree: Tree) -> Iterator[Problem]:
    """What can be seen without reading a file."""
    if sha256_entries(seal.manifest.files) != seal.manifest.sha256:
        yield _problem(
            "bundle_hash_mismatch", "The bundle hash is not the hash of the files listed.", names.MANIFEST
        )
    listed, present = set(seal.withheld.held(seal.files)), set(tree.regular)
    for path in sorted(listed - present - set(tree.irregular)):
        yield _problem("file_missing", "The manifest lists this file, and it is not there.", path)
    for path in tree.irregular:
        yield _problem("symlink", "This is a link or a special file, and a bundle holds neither.", path)
    for path in sorted(present & seal.withheld.files.keys()):
        yield _problem("file_not_withheld", "The copy says that it withholds this file, and holds it.", path)
    for path in sorted(present - listed - {names.MANIFEST, *seal.withheld.files}):
        remedy = "Remove it if you added it. Otherwise get the bundle again from its author."
        yield Problem("file_not_recorded", "The manifest does not list this file.", remedy, path=path)


def _changed_files(seal: Seal, tree: Tree) -> Iterator[Problem]:
    listed = seal.files
    for actual in hash_files(seal.directory, [path for path in tree.regular if path in listed]):
        entry = listed[actual.path]
        if actual.sha256 != entry.sha256:
            yield _problem("file_hash_mismatch", "This file has changed since it was sealed.", entry.path)
        elif actual.size != entry.size:
            message = f"This file has {actual.size:,} bytes, and the manifest says {entry.size:,}."
            yield _problem("file_size_mismatch", message, entry.path)


def _problem(code: str, message: str, path: str) -> Problem:
    return Problem(code, message, GET_IT_AGAIN, path=path)
