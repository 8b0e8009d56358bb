"""Hashing a bundle's files on every core."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from touchstone.files.digest import FileEntry

_BLOCK = 1 << 18
_MOST_THREADS = 8
# Threads that open small files spend longer passing the interpreter's lock than they save.
_WORTH_A_THREAD = 1 << 18


def hash_files(root: Path, paths: Sequence[str]) -> list[FileEntry]:
    """In the order of `paths`. Size and hash come from one reading, and no link is followed."""
    prefix = f"{root}/"
    found = {path: entry for path in paths if (entry := _hash(prefix, path, _WORTH_A_THREAD))}
    if large := [path for path in paths if path not in found]:
        from concurrent.futures import ThreadPoolExecutor

        large.sort(key=lambda path: -(root / path).stat().st_size)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            found |= {entry.path: entry for entry in pool.map(partial(_hash, prefix), large) if entry}
    return [found[path] for path in paths]


def _hash(prefix: str, path: str, most: int | None = None) -> FileEntry | None:
    """None for a file of `most` bytes or more."""
    descriptor = os.open(prefix + path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if most and os.lseek(descriptor, 0, os.SEEK_END) >= most:
            return None
        digest, size = hashlib.sha256(), 0
        while block := os.pread(descriptor, _BLOCK if most else 16 * _BLOCK, size):
            digest.update(block)
            size += len(block)
        return FileEntry(path, digest.hexdigest(), size)
    finally:
        os.close(descriptor)
