"""One unit's rows checked, and the rows of several units as the bytes of items.jsonl.

The bytes are a stored format, which docs/bundle-format.md sets out. No row is parsed and written again.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from touchstone.contracts.limits import LARGEST_REPLICATE
from touchstone.contracts.lock import LockedPack, Unit
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.items.assembly import assemble, refuse
from touchstone.items.blocks import blocks
from touchstone.items.fields import MOST_PROBLEMS, brief
from touchstone.items.reader import read_items, read_rows
from touchstone.items.stamps import holds, may_hide_keys, may_hold, stamp, trimmed, values_of
from touchstone.items.table import Items
from touchstone.items.threads import in_order
from touchstone.text import listing, normal_form

# With no opening quote, since a search that starts at so common a byte is slow.
_STATED_REPLICATE = re.compile(rb'replicate"[ \t\r]*:[ \t\r]*([^,} \t\r]*)')
_DIGITS = len(str(LARGEST_REPLICATE))  # a number with fewer is surely in range


class CheckedRows(NamedTuple):
    items: Items
    trace_refs: pl.Series | None  # one for each row; None if no row has the field


def check_unit(path: Path, unit: Unit) -> CheckedRows:
    """The rows carry the unit's pack, and its own repeats numbered from 0.

    Raises on no rows, an invalid or repeated row, or a row that the pack's declarations rule out.
    """
    frame, _, unknown = read_rows(path, traces=True)
    return check_frame(frame, unknown, unit, path)


def check_frame(frame: pl.DataFrame, unknown: Collection[str], unit: Unit, path: Path) -> CheckedRows:
    """As `check_unit`, for rows that `read_rows` has read."""
    if frame.is_empty():
        raise TouchstoneError.of(
            "no_rows", "The pack wrote no rows.", "Write one JSON object for each item.", path=path
        )
    refuse(_ruled_out(frame, unit.pack), path)
    stamped = frame.with_columns(pack_id=pl.lit(unit.pack.id), replicate=own_numbers(frame, unit))
    items = assemble(stamped, unknown, path)
    ranked = items.frame.with_columns(_ranks(items.frame["replicate"]))
    warnings = (*items.warnings, *_unlisted_values(frame, unit.pack))
    return CheckedRows(
        replace(items, frame=ranked, warnings=warnings), frame.get_column("trace_ref", default=None)
    )


def check_merged(
    path: Path, packs: Sequence[tuple[LockedPack, int]], known: Items | None = None
) -> CheckedRows:
    """As `read_items`, and holds the rows to their declarations. `packs` has each one's number of rows.

    `known` is the same file, if it has been read with `keep_written`.
    """
    items = read_items(path, keep_written=True) if known is None else known
    frame, start = items.written, 0
    assert frame is not None
    for pack, rows in packs:
        refuse(_ruled_out(frame.slice(start, rows), pack), path)
        start += rows
    return CheckedRows(replace(items, written=None), frame.get_column("trace_ref", default=None))


def merged_blocks(units: Sequence[tuple[Unit, Path]]) -> Iterator[tuple[Unit, bytes]]:
    """Whole rows of items.jsonl, and whose they are. The files come in the lock's order.

    One that would not pass `check_unit` may raise ValueError or RecursionError.
    """
    # In threads, so that one block is stamped while the next is read and the last is hashed.
    return in_order(lambda each: (each[0], each[1]()), _to_stamp(units), 2)


def _to_stamp(units: Sequence[tuple[Unit, Path]]) -> Iterator[tuple[Unit, Callable[[], bytes]]]:
    bare = [_is_bare(path) for _, path in units]
    repeats = [
        None if absent else _repeats(path, unit) for (unit, path), absent in zip(units, bare, strict=True)
    ]
    width: dict[str, int] = defaultdict(lambda: 1)
    for (unit, _), ranks in zip(units, repeats, strict=True):
        width[unit.pack.id] = max(width[unit.pack.id], 1 if ranks is None else ranks.n_unique())
    for (unit, path), ranks, absent in zip(units, repeats, bare, strict=True):
        first, pack_id = unit.replicate * width[unit.pack.id], b'"%s"' % unit.pack.id.encode()
        done = 0
        for _, content in blocks(path):
            if not (rows := trimmed(content)):
                continue
            numbers: bytes | list[bytes] = b"%d" % first
            if ranks is not None:
                numbers = [b"%d" % (first + rank) for rank in ranks.slice(done, rows.count(b"\n")).to_list()]
                done += len(numbers)
            yield unit, partial(stamp, rows, {"replicate": numbers, "pack_id": pack_id}, absent=absent)


def _is_bare(path: Path) -> bool:
    """No row has a field that the merge sets."""
    return not any(in_order(lambda block: may_hold(block.content, ("replicate", "pack_id")), blocks(path), 2))


def merged_bytes(units: Sequence[tuple[Unit, Path]]) -> Iterator[bytes]:
    return (rows for _, rows in merged_blocks(units))


def _repeats(path: Path, unit: Unit) -> pl.Series | None:
    """Each row's rank among the unit's own repeats, or None if a glance shows that there is one repeat."""
    stated: set[bytes] = set()
    for block in blocks(path):
        if holds(block.content, "replicate"):
            stated.update(_STATED_REPLICATE.findall(block.content))
        if may_hide_keys(block.content) or not (stated <= {b"0"} or stated <= {b"%d" % unit.replicate}):
            return _ranks(own_numbers(_stated_numbers(path), unit))
    return None


def _stated_numbers(path: Path) -> pl.DataFrame:
    """The rows' `replicate`. Their other fields are read only if one is more than plain digits."""
    numbers: list[int | None] = []
    for block in blocks(path):
        written = None if may_hide_keys(block.content) else values_of(trimmed(block.content), "replicate")
        if written is None or not all(
            not text or (text.isdigit() and len(text) < _DIGITS) for text in {*written}
        ):
            return read_rows(path).frame
        numbers += [int(text) if text else None for text in written]
    return pl.DataFrame([pl.Series("replicate", numbers, pl.UInt32)])


def own_numbers(frame: pl.DataFrame, unit: Unit) -> pl.Series:
    stated = frame.get_column("replicate", default=pl.zeros(frame.height, pl.UInt32, eager=True))
    # A pack that passes on the number it was given may well leave it off a row that reports an error.
    passed_on = (stated == unit.replicate).all()
    return stated.fill_null(unit.replicate if passed_on else 0).alias("replicate")


def _ranks(numbers: pl.Series) -> pl.Series:
    if numbers.min() == numbers.max():
        return numbers * 0
    return (numbers.rank("dense") - 1).cast(pl.UInt32)


def _ruled_out(frame: pl.DataFrame, pack: LockedPack) -> Iterator[Problem]:
    for name, declared in pack.metrics.items():
        for column in (f"{kind}.{normal_form(name)}" for kind in ("score", "cost")):
            if declared.range and column in frame.columns:
                low, high = declared.range
                for line, value in _first(frame, column, ~pl.col(column).is_between(low, high)):
                    message = f"{column} is {value}, outside its declared range of {low:g} to {high:g}."
                    remedy = "Mend the pack, or the range in its manifest."
                    yield Problem("value_out_of_range", message, remedy, line=line, subject=column)
    for key in pack.narrowed:
        if outside := _outside(frame, pack, key):
            column = f"stratum.{normal_form(key)}"
            for line, value in _first(frame, column, pl.col(column).cast(pl.String).is_in(outside)):
                message = f"{column} is {brief(value)}, which is not among {listing(pack.strata[key] or ())}."
                remedy = "Keep the pack to the plan's scope, or add the value to the plan's `strata`."
                yield Problem("stratum_out_of_scope", message, remedy, line=line, subject=column)


def _unlisted_values(frame: pl.DataFrame, pack: LockedPack) -> Iterator[Problem]:
    """No reason to fail a unit that was paid for: such rows are counted like any others."""
    for key in pack.strata:
        if outside := _outside(frame, pack, key):
            message = (
                f"Pack {pack.id!r} wrote values of {key!r} that it does not declare: {listing(outside, 5)}."
            )
            remedy = "Each is a cell of its own. Add them to `strata` in its manifest."
            yield warning("stratum_value_undeclared", message, remedy, subject=f"{pack.id}: stratum.{key}")


def _outside(frame: pl.DataFrame, pack: LockedPack, key: str) -> list[str]:
    column, scope = f"stratum.{normal_form(key)}", set(map(normal_form, pack.strata.get(key) or ()))
    written = frame[column].unique().drop_nulls() if scope and column in frame.columns else ()
    return sorted(value for value in written if normal_form(value) not in scope)


def _first(frame: pl.DataFrame, column: str, where: pl.Expr) -> list[tuple[int, object]]:
    return frame.select("line", column).filter(where).head(MOST_PROBLEMS + 1).rows()
