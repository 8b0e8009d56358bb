"""Intact: the files are those that the manifest lists."""

from collections.abc import Iterator, Mapping

from touchstone.bundle.manifest import GET_IT_AGAIN, BundleManifest
from touchstone.contracts import names
from touchstone.errors import Problem
from touchstone.files.digest import FileEntry, Tree, sha256_entries


def listing_problems(manifest: BundleManifest, tree: Tree) -> Iterator[Problem]:
    """What can be seen without reading a file."""
    if sha256_entries(manifest.files) != manifest.sha256:
        yield _problem(
            "bundle_hash_mismatch", "The bundle hash is not the hash of the files listed.", names.MANIFEST
        )
    listed, present = {entry.path for entry in manifest.files}, set(tree.regular)
    for path in sorted(listed - present - set(tree.irregular)):
        yield _problem("file_missing", "The manifest lists this file, and it is not there.", path)
    for path in tree.irregular:
        yield _problem("symlink", "This is a link or a special file, and a bundle holds neither.", path)
    for path in sorted(present - listed - {names.MANIFEST}):
        remedy = "Remove it if you added it. Otherwise get the bundle again from its author."
        yield Problem("file_not_recorded", "The manifest does not list this file.", remedy, path=path)


def content_problems(manifest: BundleManifest, found: Mapping[str, FileEntry]) -> Iterator[Problem]:
    for entry in manifest.files:
        actual = found.get(entry.path, entry)
        if actual.sha256 != entry.sha256:
            yield _problem("file_hash_mismatch", "This file has changed since it was sealed.", entry.path)
        elif actual.size != entry.size:
            message = f"This file has {actual.size:,} bytes, and the manifest says {entry.size:,}."
            yield _problem("file_size_mismatch", message, entry.path)


def _problem(code: str, message: str, path: str) -> Problem:
    return Problem(code, message, GET_IT_AGAIN, path=path)
