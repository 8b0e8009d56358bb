"""Packs given as a directory, and inputs: what their pin covers, and copies that match it."""

import re
import shutil
from pathlib import Path

from touchstone.contracts.lock import PinnedPath
from touchstone.errors import TouchstoneError
from touchstone.files.copies import copy_files
from touchstone.files.digest import hash_files, sha256_entries, sha256_file, walk
from touchstone.text import listing

# Left by tools, and neither pinned nor shown to the pack.
_BY_PRODUCTS = frozenset(
    {".git", ".venv", ".env", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".DS_Store"}
)
# As in .env, people keep keys in these, and an input is published with the bundle.
_SETTINGS = re.compile(r"(?:^|/)\.env(?:rc|\.[^/]*)$")


def sha256_path(path: Path) -> str:
    if path.is_file():
        return sha256_file(path)
    return sha256_entries(hash_files(path, pinned_files(path)))


def copy_pinned(pin: PinnedPath, source: Path, destination: Path) -> None:
    """The copy is what gets checked, so the source cannot change between the check and its use."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_file():
        shutil.copy(source, destination)
    else:
        copy_files(source, destination, pinned_files(source))
    if sha256_path(destination) != pin.sha256:
        raise TouchstoneError.of(
            "pin_mismatch",
            "This has changed since the plan was frozen.",
            "Restore it, or freeze the plan again.",
            path=source,
        )


def pinned_files(directory: Path) -> list[str]:
    if not directory.is_dir():
        raise TouchstoneError.of(
            "file_missing", "There is no such file or directory.", "Check the path.", path=directory
        )
    tree = walk(directory, ignoring=_BY_PRODUCTS)
    # A virtual environment, whatever its name, is the interpreter's and holds links.
    environments = tuple(
        path.removesuffix("pyvenv.cfg") for path in tree.regular if path.endswith("/pyvenv.cfg")
    )
    regular, irregular = (
        [path for path in paths if not path.startswith(environments) and not _SETTINGS.search(path)]
        for paths in tree
    )
    if irregular:
        raise TouchstoneError.of(
            "symlink",
            f"Only regular files can be pinned, and these are not: {listing(irregular)}.",
            "Replace each link with a copy of what it points to.",
            path=directory,
        )
    return regular
