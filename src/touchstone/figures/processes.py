"""Many small calls shared among processes. Threads are no help to those, which seldom let go of the interpreter.

The standard library's pools either fork, which Polars does not survive, or run the caller's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import TypeVar

Result = TypeVar("Result")

_AT_ONCE = 4
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def in_processes(calls: Iterable[Callable[[], Result]], helpers: int) -> Iterator[Result]:
    """The results in order. This process works from the first call, and its helpers from the last.

    It makes any call that no helper has answered by then. So it waits for none, and errors are raised here.
    """
    waiting = dict(enumerate(calls))
    answered: dict[int, Result] = {}
    untouched = Lock()  # no call is made here while it is being copied
    turns = iter([range(max(end - _AT_ONCE, 0), end) for end in range(len(waiting), 0, -_AT_ONCE)])

    def keep_busy(helper: subprocess.Popen[bytes]) -> None:
        assert helper.stdin and helper.stdout
        with helper:  # an error ends this, as when its turn has been taken, and the rest falls to the caller
            for turn in turns:
                with untouched:
                    request = pickle.dumps([waiting[at] for at in turn])
                helper.stdin.write(request)
                helper.stdin.flush()
                answered.update(zip(turn, pickle.load(helper.stdout), strict=True))

    started: list[subprocess.Popen[bytes]] = []
    with ThreadPoolExecutor(helpers or 1) as pool:
        try:
            with suppress(OSError):
                for _ in range(helpers):
                    started.append(_helper())
                    pool.submit(keep_busy, started[-1])
            for at in range(len(waiting)):
                with untouched:
                    call = waiting.pop(at)
                yield answered.pop(at) if at in answered else call()
        finally:
            for helper in started:
                helper.kill()


def _helper() -> subprocess.Popen[bytes]:
    # Without -P it would import from the current directory, which may be a stranger's bundle.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


if __name__ == "__main__":
    while True:
        pickle.dump([call() for call in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
        sys.stdout.buffer.flush()
