"""items.jsonl as validated columns."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from touchstone.contracts import limits
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.assembly import assemble, refuse
from touchstone.items.blocks import blocks
from touchstone.items.bulk_reader import BlockReader
from touchstone.items.fields import LATER, MOST_PROBLEMS, Part
from touchstone.items.line_reader import PADDING, refuse_too_many_names
from touchstone.items.memory import WidthGuard
from touchstone.items.table import Items
from touchstone.items.threads import in_order

_MOST_THREADS = 8
# Once glibc has freed this much, it uses smaller arrays' memory again, and does not fault fresh pages in for each.
_KEPT_BY_MALLOC = 31 * limits.MIB


def read_items(path: str | PathLike[str], *, keep_written: bool = False) -> Items:
    """Raises with the line and field of the first few problems. A file with no rows gives no rows."""
    digest = hashlib.sha256()
    rows = read_rows(Path(path), observe=digest.update, traces=keep_written)
    items = assemble(rows.frame, rows.unknown, Path(path), digest.hexdigest())
    return replace(items, written=rows.frame) if keep_written else items


def read_rows(path: Path, *, observe: Callable[[bytes], object] | None = None, traces: bool = False) -> Part:
    """Rows that are each valid, with no defaults filled in and not yet compared with one another."""
    frames: list[pl.DataFrame] = []
    problems: list[Problem] = []
    unknown: set[str] = set()
    columns: set[str] = set()
    bytes(_KEPT_BY_MALLOC)
    rows, guard = 0, WidthGuard(path)
    try:
        guard(guard.first_keys())
        for parts in in_order(BlockReader(), blocks(path, observe), _MOST_THREADS):
            for part in parts:
                frames.append(
                    part.frame if traces or "trace_ref" not in part.frame else part.frame.drop("trace_ref")
                )
                problems += part.problems
                unknown |= part.unknown
                columns.update(part.frame.columns)
                rows += part.frame.height
            refuse_too_many_names(columns)
            guard(columns)
            _refuse_too_many_values(rows, len(columns - {*LATER}))
            if len(problems) > MOST_PROBLEMS:
                break
    except TouchstoneError as error:
        problems += error.problems
    refuse(problems, path)
    return Part(
        _stacked(frames or [pl.DataFrame(schema={"line": pl.UInt32, "item_id": pl.String})]), [], unknown
    )


def _refuse_too_many_values(rows: int, columns: int) -> None:
    if rows * columns > limits.ROW_VALUES:
        message = f"{rows:,} rows with {columns:,} names pass the limit of {limits.ROW_VALUES:,} values."
        raise TouchstoneError.of("too_large", message, "Split the packs between several runs.")


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One piece of memory for each column, copied a column at a time so that the rows are never held twice."""
    stacked = pl.concat(frames, how="diagonal", rechunk=False)
    order = None if stacked["line"].is_sorted() else stacked["line"].arg_sort()
    columns = stacked.get_columns()
    del stacked
    frames.clear()
    whole = (columns.pop().rechunk() for _ in range(len(columns)))
    return pl.DataFrame([column if order is None else column.gather(order) for column in whole])


def fetch_rows(path: Path, lines: Iterable[int]) -> dict[int, dict[str, Any]]:
    """By line, from a file that `read_items` took. NaN and Infinity come as None."""
    wanted = set(lines)
    rows: dict[int, dict[str, Any]] = {}
    for block in blocks(path):
        if not wanted:
            break
        if min(wanted) > block.first_line + block.content.count(b"\n"):
            continue
        for number, line in enumerate(block.content.removesuffix(b"\n").split(b"\n"), block.first_line):
            if number in wanted:
                wanted.remove(number)
                rows[number] = json.loads(line.decode().strip(PADDING), parse_constant=lambda _: None)
    return rows
