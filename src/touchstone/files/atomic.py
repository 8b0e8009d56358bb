"""Writing a file whole or not at all, and never into a sealed directory."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from touchstone.contracts import names
from touchstone.errors import TouchstoneError

# A file with this ending was cut short by a kill, and is never part of a run.
PARTIAL_SUFFIX = ".touchstone-partial"


def is_sealed(directory: Path) -> bool:
    # By exact name: where case is folded, a project's own manifest.json must not seal its folder.
    manifest = directory / names.MANIFEST
    return manifest.is_file() and any(entry.name == names.MANIFEST for entry in directory.iterdir())


def refuse_sealed(path: Path) -> None:
    """Refuse a destination that is, or lies anywhere inside, a sealed bundle."""
    resolved = path.resolve()
    for directory in (resolved, *resolved.parents):
        if is_sealed(directory):
            raise TouchstoneError.of(
                "bundle_sealed",
                f"{directory} is a sealed bundle, and nothing is written into one.",
                "Choose a place outside it with -o. For a new bundle with other labels, groupings or a card: "
                f"touchstone evaluate {shlex.quote(str(directory))} -o NEW",
                path=path,
            )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only if the block ends well."""
    refuse_sealed(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def beside(bundle: Path, suffix: str) -> Path:
    """DIR.sig and its like, also for a bundle named as `.`."""
    named = bundle.resolve() if bundle.name in ("", "..") else bundle
    return named.with_name(named.name + suffix)
