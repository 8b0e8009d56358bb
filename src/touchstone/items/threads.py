"""Work on columns in several threads, which Polars and NumPy let run while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import polars as pl

Task = TypeVar("Task")
Result = TypeVar("Result")

_COLUMN_THREADS = 2  # each holds working arrays as long as the rows
_ROWS_WORTH_THREADS = 100_000


def in_order(
    work: Callable[[Task], Result], source: Iterable[Task], most_threads: int, ahead: int = 1
) -> Iterator[Result]:
    """As `map`. No more than `ahead` tasks wait for a thread, or for an earlier one to end."""
    waiting = iter(source)
    threads = min(pl.thread_pool_size(), most_threads)
    first = list(islice(waiting, 2)) if threads > 1 else []
    if len(first) < 2:
        yield from map(work, chain(first, waiting))
        return
    started: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while first:
            started.append(pool.submit(work, first.pop(0)))
        for task in waiting:
            started.append(pool.submit(work, task))
            if len(started) >= threads + ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def on_columns(work: Callable[[Task], Result], tasks: Sequence[Task], rows: int) -> Iterator[Result]:
    """As `map`, for tasks that each go through this many rows."""
    return in_order(work, tasks, _COLUMN_THREADS if rows >= _ROWS_WORTH_THREADS else 1, ahead=len(tasks))
