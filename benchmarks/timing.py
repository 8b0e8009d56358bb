"""Timing whole processes, and the peer that they are timed against."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".cache"
TOUCHSTONE = str(Path(sys.executable).with_name("touchstone"))
PEER_REQUIREMENT = "touchstone-dqi==0.8.0"

# Both sides run from compiled bytecode, as an installed package does.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_seconds: float


def measure(argv, *, repeats=1, before=None, expect=0, **options):
    """The fastest of `repeats` runs. `before` is called ahead of each, off the clock."""
    timings = []
    for _ in range(repeats):
        if before:
            before()
        timings.append(_once([str(part) for part in argv], expect, options))
    return min(timings)


def _once(argv, expect, options):
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(argv, stdout=output, stderr=output, **{"env": ENVIRONMENT} | options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != expect:
            output.seek(0)
            raise SystemExit(f"{argv} exited {process.returncode}:\n{output.read().decode()[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


@cache
def peer():
    """The peer's command, in an environment of its own. It needs Python 3.12 or later."""
    home = CACHE / "peer"
    if not (home / "bin/touchstone").exists():
        subprocess.run([_recent_python(), "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", PEER_REQUIREMENT], check=True)
    return str(home / "bin/touchstone")


def _recent_python():
    if sys.version_info >= (3, 12):
        return sys.executable
    installed = [
        *sorted(Path.home().glob(".pyenv/versions/3.1[2-9]*/bin/python")),
        shutil.which("python3.12"),
    ]
    return next(filter(None, installed), None) or sys.exit("The peer needs Python 3.12 or later.")
