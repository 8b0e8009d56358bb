"""Memory, processes and CPUs of a process tree, limited without the privileges that cgroups need."""

import itertools
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from touchstone.backends import sandbox
from touchstone.backends.breaches import Breach, out_of_memory
from touchstone.contracts.limits import MIB
from touchstone.contracts.manifest import Resources

# bubblewrap's monitor and its init stand above the pack.
_SANDBOX_PROCESSES = 2
_next_cpu = itertools.count(os.getpid())


def unenforced_limits(resources: Resources) -> Iterator[str]:
    if not Path("/proc/thread-self/children").exists():
        yield from ("memory_mb", "pids")
    whole = resources.cpus == int(resources.cpus) and hasattr(os, "sched_setaffinity")
    if not whole and resources.cpus < (os.cpu_count() or 1):
        yield "cpus"


@contextmanager
def on_cpus(cpus: float) -> Iterator[None]:
    """A process that this thread starts inside the block keeps to that many CPUs, taken in turn."""
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if math.ceil(cpus) >= len(allowed):
        yield
        return
    os.sched_setaffinity(0, [allowed[next(_next_cpu) % len(allowed)] for _ in range(math.ceil(cpus))])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def usage_breach(root: int, resources: Resources, *, sandboxed: bool) -> Breach | None:
    processes = []
    tasks = 0
    for pid, threads in itertools.islice(_tree(root), _SANDBOX_PROCESSES if sandboxed else 0, None):
        processes.append(pid)
        tasks += threads
        if tasks > resources.pids:
            return Breach("process_limit", f"It ran more than {resources.pids:,} processes and threads.")
    room = resources.memory_mb * MIB - (_held_in_files(processes[0]) if sandboxed and processes else 0)
    # Resident sizes are cheap to read but count shared pages twice, so proportional ones have the last word.
    if (
        _memory(processes, "status", rb"RssAnon|RssShmem|VmSwap") > room
        and _memory(processes, "smaps_rollup", rb"Pss_Anon|Pss_Shmem|SwapPss") > room
    ):
        return out_of_memory(resources.memory_mb)
    return None


def _tree(root: int) -> Iterator[tuple[int, int]]:
    """Each process, parents first, with its number of threads."""
    pending = [root]
    for pid in pending:
        with suppress(OSError):  # it has just ended
            threads = list(Path(f"/proc/{pid}/task").iterdir())
            yield pid, len(threads)
            for thread in threads:
                with suppress(OSError):
                    pending.extend(map(int, (thread / "children").read_bytes().split()))


def _memory(processes: Sequence[int], source: str, fields: bytes) -> int:
    pattern = re.compile(rb"^(?:%b):\s+(\d+) kB" % fields, re.MULTILINE)
    total = 0
    for pid in processes:
        try:
            sizes = pattern.findall(Path(f"/proc/{pid}/{source}").read_bytes())
        except PermissionError:  # a process can hide its proportional size, but not its resident one
            total += _memory([pid], "status", rb"VmRSS") if source != "status" else 0
        except OSError:
            continue
        else:
            total += sum(map(int, sizes)) * 1024
    return total


def _held_in_files(pid: int) -> int:
    """The sandbox's scratch space is memory, as it is in a container."""
    total = 0
    for path in (sandbox.SCRATCH, "/dev/shm"):
        with suppress(OSError):
            space = os.statvfs(f"/proc/{pid}/root{path}")
            total += (space.f_blocks - space.f_bfree) * space.f_frsize
    return total
