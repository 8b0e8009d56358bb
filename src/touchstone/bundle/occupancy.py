"""One writer at a time in a directory, on whichever machine it runs."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from touchstone.errors import TouchstoneError
from touchstone.files.atomic import PARTIAL_SUFFIX, is_sealed

# With this ending, one that a kill leaves behind is no part of the run.
LOCK_FILE = f".occupied{PARTIAL_SUFFIX}"
# A child that a killed process was starting shares its locks until the child's own program loads.
GRACE_SECONDS = 0.5


@contextmanager
def occupying(directory: Path) -> Iterator[None]:
    """The kernel holds the locks, so those of a killed process stop nobody.

    A network file system keeps a lock on a directory to one machine, or refuses it, so a file is locked too.
    """
    with ExitStack() as held:
        _lock(_open(directory, os.O_RDONLY | os.O_DIRECTORY, held), directory)
        if os.access(directory, os.W_OK) and not is_sealed(directory):
            _hold_file(directory, held)
        yield


def _hold_file(directory: Path, held: ExitStack) -> None:
    path, flags = directory / LOCK_FILE, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    try:
        descriptor, is_new = _open(path, flags | os.O_EXCL, held), True
    except FileExistsError:
        descriptor, is_new = _open(path, flags, held), False
    if not _lock(descriptor, directory) and not is_new:
        cause = "This file system has no locks, and this file says that another process is working here."
        remedy = "Wait for it to end. If none is running, on any machine, remove the file."
        raise TouchstoneError.of("run_in_progress", cause, remedy, path=path)

    def is_in_place() -> bool:
        with suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(descriptor), path.lstat())
        return False

    if not is_in_place():  # its last holder removed it between the opening and the locking
        raise _occupied(directory)
    held.callback(lambda: path.unlink() if is_in_place() else None)


def _open(path: Path, flags: int, held: ExitStack) -> int:
    descriptor = os.open(path, flags, 0o666)
    held.callback(os.close, descriptor)
    return descriptor


def _lock(descriptor: int, directory: Path) -> bool:
    """False if the file system cannot."""
    deadline = time.monotonic() + GRACE_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except OSError as error:
            if error.errno not in (errno.EWOULDBLOCK, errno.EACCES):  # SMB gives the second
                return False
        if time.monotonic() > deadline:
            raise _occupied(directory)
        time.sleep(0.02)


def _occupied(directory: Path) -> TouchstoneError:
    remedy = "Wait for it to end, or choose another directory with -o."
    cause = "Another Touchstone process is working on this run."
    return TouchstoneError.of("run_in_progress", cause, remedy, path=directory)
