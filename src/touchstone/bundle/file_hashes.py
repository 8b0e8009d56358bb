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
    # Starting on a large file twice costs less than asking every small one for its size.
    found = {path: file_entry(root, path, _WORTH_A_THREAD) for path in paths}
    if large := [path for path in paths if found[path].size >= _WORTH_A_THREAD]:
        from concurrent.futures import ThreadPoolExecutor

        large.sort(key=lambda path: -(root / path).lstat().st_size)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            found |= {entry.path: entry for entry in pool.map(partial(file_entry, root), large)}
    return [found[path] for path in paths]
