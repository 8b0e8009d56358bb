"""SHA-256 of bytes, files and directories."""

import hashlib
import math
import os
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from touchstone.contracts.base import Model
from touchstone.files.json_documents import canonical_json

_FIRST_BLOCK = 1 << 16
_LARGEST_BLOCK = 1 << 22
_MOST_THREADS = 8
# Threads that open small files spend longer passing the interpreter's lock than they save.
_WORTH_A_THREAD = 1 << 18


class FileEntry(Model, frozen=True):
    path: str
    sha256: str
    size: int


class Tree(NamedTuple):
    """Paths relative to the root, `/`-separated and ordered by component."""

    regular: list[str]
    irregular: list[str]  # links, pipes, sockets and devices


def sha256_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256_file(path: Path) -> str:
    with path.open("rb", buffering=0) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def walk(root: Path, ignoring: Collection[str] = ()) -> Tree:
    """Everything under `root`, following no link and passing over the names in `ignoring`."""
    tree = Tree([], [])
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.name in ignoring:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
                else:
                    found = tree.regular if entry.is_file(follow_symlinks=False) else tree.irregular
                    found.append(prefix + entry.name)
    for paths in tree:
        paths.sort(key=lambda path: path.split("/"))
    return tree


def file_entries(root: Path, paths: Iterable[str]) -> list[FileEntry]:
    return [file_entry(root, path) for path in paths]


def file_entry(root: Path, path: str, stop_at: float = math.inf) -> FileEntry:
    """From one reading, following no link. An entry whose size reaches `stop_at` may be of the start alone."""
    # For a small file, a Path and a file object cost more than the hash.
    descriptor = os.open(f"{root}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        digest, size = hashlib.sha256(), 0
        while size < stop_at and (block := os.read(descriptor, min(_FIRST_BLOCK + size, _LARGEST_BLOCK))):
            digest.update(block)
            size += len(block)
        return FileEntry(path, digest.hexdigest(), size)
    finally:
        os.close(descriptor)


def sha256_entries(entries: Iterable[FileEntry]) -> str:
    """The hash of a directory, and of a bundle."""
    return sha256_bytes(canonical_json(list(entries)))


def hash_files(root: Path, paths: Sequence[str]) -> list[FileEntry]:
    """In the order of `paths`, and on every core."""
    # Starting on a large file twice costs less than asking every small one for its size.
    found = {path: file_entry(root, path, _WORTH_A_THREAD) for path in paths}
    if large := [path for path in paths if found[path].size >= _WORTH_A_THREAD]:
        from concurrent.futures import ThreadPoolExecutor

        large.sort(key=lambda path: -(root / path).lstat().st_size)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            found |= {entry.path: entry for entry in pool.map(partial(file_entry, root), large)}
    return [found[path] for path in paths]


def directory_sha256(directory: Path) -> str:
    """One that is absent has the hash of an empty one."""
    return sha256_entries(file_entries(directory, walk(directory).regular if directory.is_dir() else ()))
