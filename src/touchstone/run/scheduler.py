"""Working through units on several threads, and stopping cleanly when told to."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_WAKE_SECONDS = 0.1
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def work_through(
    tasks: Iterable[T],
    work: Callable[[T], object],
    jobs: int,
    stop: threading.Event,
    meanwhile: Callable[[], object],
    tick: Callable[[], object],
) -> None:
    """Once `stop` is set or a task has raised, no other starts. Those that are running are seen through.

    The calling thread does `meanwhile` once, and then `tick` several times a second.
    """
    queue = deque(tasks)
    errors: list[BaseException] = []

    def worker() -> None:
        while not (errors or stop.is_set()):
            try:
                task = queue.popleft()
            except IndexError:
                return
            try:
                work(task)
            except BaseException as error:
                errors.append(error)

    threads = [threading.Thread(target=worker, daemon=True) for _ in range(min(jobs, len(queue)))]
    for thread in threads:
        thread.start()
    try:
        meanwhile()
    except Exception as error:
        errors.append(error)
    # Importing Polars puts in a SIGINT hook of its own, which would break off a unit's checks.
    if _in_main_thread() and (handler := signal.getsignal(signal.SIGINT)) is not None:
        signal.signal(signal.SIGINT, handler)
    for thread in threads:
        # A signal that lands on another thread does not end a wait here.
        while thread.is_alive():
            thread.join(_WAKE_SECONDS)
            try:
                tick()
            except Exception as error:
                errors.append(error)
    if errors:
        raise errors[0]


@contextmanager
def stopping_on_signals(stop: threading.Event, told: Callable[[], object]) -> Iterator[None]:
    """The first signal asks for a clean stop. Ctrl-C after that ends the process at once."""

    def handle(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()
        told()

    # Under nohup a hang-up is ignored, and must stay so.
    caught = [
        n for n in _STOP_SIGNALS if _in_main_thread() and signal.getsignal(n) not in (signal.SIG_IGN, None)
    ]
    before = {number: signal.signal(number, handle) for number in caught}
    try:
        yield
    finally:
        stop.set()
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
