"""Watching a running unit for a reason to end it."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event

from touchstone.backends.breaches import INTERRUPTED, Breach, timed_out, too_much_output
from touchstone.backends.interface import UnitSpec
from touchstone.backends.process import Tethered
from touchstone.contracts import limits

_TICK_SECONDS = 0.05
# A large output is measured less often, so that measuring takes at most a tenth of the time.
_REST_PER_MEASUREMENT = 10


def watch(
    process: Tethered, unit: UnitSpec, stop: Event, check: Callable[[], Breach | None]
) -> Breach | None:
    """Return None when the process ends by itself, or else the reason why the caller must end it."""
    started = measure_at = time.monotonic()
    timeout = unit.pack.timeout_seconds
    while not process.ended.wait(_TICK_SECONDS):
        now = time.monotonic()
        process.check_receiver()
        if stop.is_set():
            return INTERRUPTED
        if timeout is not None and now - started > timeout:
            return timed_out(unit.pack)
        if breach := check():
            return breach
        if now >= measure_at:
            if breach := output_breach(unit.output):
                return breach
            measure_at = now + (time.monotonic() - now) * _REST_PER_MEASUREMENT
    return None


def output_breach(output: Path) -> Breach | None:
    size = files = 0
    pending = [str(output)]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    files += 1
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        size += _size(entry)
                    if size > limits.UNIT_OUTPUT_BYTES or files > limits.UNIT_OUTPUT_FILES:
                        return too_much_output()
        except (FileNotFoundError, NotADirectoryError):
            continue  # the pack is still at work
        except OSError as error:
            return Breach("output_limit", f"A directory in its output cannot be measured: {error.strerror}.")
    return None


def _size(entry: os.DirEntry[str]) -> int:
    try:
        status = entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return 0
    # A sparse file is larger than its blocks, and a preallocated one is smaller.
    return max(status.st_size, status.st_blocks * 512 - status.st_blksize)


def largest_file() -> int:
    """For the kernel's limit on one file: just enough to be seen as over the limit on all output."""
    return limits.UNIT_OUTPUT_BYTES + 1
