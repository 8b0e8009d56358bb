"""Hashing a bundle's files on every core."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from touchstone.files.digest import FileEntry, file_entry

_MOST_THREADS = 8
# Threads that open small files spend longer passing the interpreter's lock than they save.
_WORTH_A_THREAD = 1 << 18


def hash_files(root: Path, paths: Sequence[str]) -> list[FileEntry]:
    """In the order of `paths`."""
    sizes = {path: os.lstat(f"{root}/{path}").st_size for path in paths}
    found = {}
    if large := [path for path in paths if sizes[path] >= _WORTH_A_THREAD]:
        from concurrent.futures import ThreadPoolExecutor

        large.sort(key=lambda path: -sizes[path])
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            found = {entry.path: entry for entry in pool.map(partial(file_entry, root), large)}
    return [found.get(path) or file_entry(root, path) for path in paths]
