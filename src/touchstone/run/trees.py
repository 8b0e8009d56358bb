"""Moving and removing directories whose shape a pack chose."""

import errno
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from touchstone.files.atomic import PARTIAL_SUFFIX
from touchstone.files.copies import copy_files
from touchstone.files.digest import walk

_MANY_FILES = 200


def remove_tree(root: Path) -> None:
    """Whatever its depth and modes, following no link. What cannot be removed is left."""
    if root.is_symlink() or root.is_file():
        root.unlink()
        return
    # Each directory is lifted to the top before it is opened, so no path outgrows the system's limit.
    fresh_names = (root / f"{os.urandom(4).hex()}{number}" for number in count())
    pending, emptied = [root], []
    while pending:
        directory = pending.pop()
        emptied.append(directory)
        with suppress(OSError):
            directory.chmod(0o700)
            for entry in list(os.scandir(directory)):
                if entry.is_dir(follow_symlinks=False):
                    Path(entry).chmod(0o700)
                    pending.append(Path(entry).rename(next(fresh_names)))
                else:
                    Path(entry).unlink()
    for directory in reversed(emptied):
        with suppress(OSError):
            directory.rmdir()


def move_whole(source: Path, destination: Path) -> None:
    """`destination` appears complete and on the disk, or not at all."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.rename(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy_whole(source, destination)
    else:
        _flush_tree(destination)
        flush(destination.parent)


def copy_whole(source: Path, destination: Path, *, share: bool = False) -> None:
    """A file, or the regular files of a directory, with none of their modes. `share` tries hard links."""
    copy: Callable[[str, str], object] = _link_or_copy if share else shutil.copyfile
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{destination.name}{PARTIAL_SUFFIX}")
    remove_tree(partial)
    try:
        if source.is_dir():
            copy_files(source, partial, walk(source).regular, copy)
        else:
            copy(str(source), str(partial))
        _flush_tree(partial)
        partial.rename(destination)
    finally:
        remove_tree(partial)
    flush(destination.parent)


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)


def flush(path: Path | str, sync: Callable[[int], None] = os.fsync) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def _flush_tree(root: Path) -> None:
    paths = walk(root).regular if root.is_dir() else []
    # On Linux, one flush of the whole file system is quicker than a wait for each of many files.
    if len(paths) > _MANY_FILES and sys.platform == "linux":
        flush(root, _sync_file_system)
        return
    for path in paths:
        flush(f"{root}/{path}")
    flush(root)


def _sync_file_system(descriptor: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
