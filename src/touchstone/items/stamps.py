"""Setting top-level fields of each row, with every other byte left as the pack wrote it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from touchstone.items.blocks import line_ends
from touchstone.items.line_reader import PADDING, STRING

# An ASCII letter or _ written as an escape, which could hide a key from a search for its name.
_ESCAPED_LETTER = r"\\u00[5-7]"
_LONG = 100_000  # bytes, from which Polars finds text sooner than Python does
_TOKEN = re.compile(rf'{STRING}|[\[\]{{}}]|[^\s"\[\]{{}},:]+'.encode())


def trimmed(content: bytes) -> bytes:
    """The rows of a block, each ended by LF, without what surrounds them on their lines."""
    if content.endswith(b"}\n"):
        array, ends = np.frombuffer(content, np.uint8), line_ends(content)
        if (array[ends - 1] == ord("}")).all() and (array[_starts(ends)] == ord("{")).all():
            return content
    rows = [row for line in content.decode().split("\n") if (row := line.strip(PADDING))]
    if not all(row.startswith("{") for row in rows):
        raise ValueError("A line is not a row.")
    return "\n".join([*rows, ""]).encode()


def _starts(ends: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.append(0, ends[:-1] + 1)


def may_hold(content: bytes, fields: Iterable[str]) -> bool:
    return holds(content, "|".join([*fields, _ESCAPED_LETTER]))


def may_hide_keys(content: bytes) -> bool:
    return b"\\" in content and holds(content, _ESCAPED_LETTER)


def holds(content: bytes, pattern: str) -> bool:
    if len(content) >= _LONG:
        with suppress(pl.exceptions.PolarsError):  # it is not UTF-8
            return bool(pl.Series([content], dtype=pl.Binary).cast(pl.String).str.contains(pattern).item())
    return re.search(pattern.encode(), content) is not None


def stamp(content: bytes, fields: Mapping[str, bytes | Sequence[bytes]], *, absent: bool = False) -> bytes:
    """`content` is trimmed and not empty. Each value is JSON: one for all rows, or one for each.

    The fields are set in turn, and one that a row lacks goes first in it. With `absent`, no row has any.
    """
    hidden = not absent and may_hide_keys(content)
    opening = b""  # what every row lacks is put in at one go
    for field, values in fields.items():
        if isinstance(values, bytes) and not hidden and (absent or not holds(content, field)):
            opening = b'"%s":%s,%s' % (field.encode(), values, opening)
        else:
            content, opening = _set(_opened(content, opening), field, values, hidden), b""
    return _opened(content, opening)


def _opened(content: bytes, members: bytes) -> bytes:
    """Each row's brace becomes the comma that ends `members`, since replacing one byte is far quicker than two."""
    if not members:
        return content
    rows, opening = bytearray(content), b"{" + members.removesuffix(b",")
    np.frombuffer(rows, np.uint8)[_starts(line_ends(content))] = ord(",")
    return opening + memoryview(rows.replace(b"\n", b"\n" + opening))[: -len(opening)]


def _set(content: bytes, field: str, values: bytes | Sequence[bytes], hidden: bool) -> bytes:
    key = b'"%s"' % field.encode()
    present = None if hidden else values_of(content, field)
    if present and isinstance(values, bytes) and present.count(values) == len(present):
        return content
    rows = content[:-1].split(b"\n")
    olds = present or [None if hidden else (values_of(row, field) or [None])[0] for row in rows]
    news = [values] * len(rows) if isinstance(values, bytes) else values
    stamped = [
        row if old == new else _stamped(row, key, old, new)
        for row, old, new in zip(rows, olds, news, strict=True)
    ]
    return b"\n".join([*stamped, b""])


@cache
def _decoder(field: str) -> "msgspec.json.Decoder[msgspec.Struct]":
    fields = [("value", msgspec.Raw, msgspec.Raw())]
    return msgspec.json.Decoder(msgspec.defstruct("Head", fields, rename={"value": field}, gc=False))


def values_of(content: bytes, field: str) -> list[bytes | None] | None:
    """Each row's value as written, empty where it has none. None if a row is not strict JSON, as with NaN."""
    try:
        return [bytes(row.value) for row in _decoder(field).decode_lines(content)]  # type: ignore[attr-defined]
    except msgspec.DecodeError:
        return None


def _stamped(row: bytes, key: bytes, old: bytes | None, value: bytes) -> bytes:
    if old and row.count(key) == 1:
        start = row.index(old, row.index(key) + len(key))
        span = start, start + len(old)
    else:
        span = (0, 0) if old == b"" else _span(row, key)
    return row[: span[0]] + value + row[span[1] :] if span[1] else b"{%s:%s,%s" % (key, value, row[1:])


def _span(row: bytes, key: bytes) -> tuple[int, int]:
    """Where the value of a top-level key lies, or (0, 0)."""
    depth = 0
    name = None
    start = 0
    for token in _TOKEN.finditer(row, 1, len(row) - 1):
        text = token[0]
        if name is None:
            name = b'"%s"' % json.loads(text).encode(errors="replace") if b"\\" in text else text
            continue
        if depth == 0:
            start = token.start()
        depth += (text in b"[{") - (text in b"]}")
        if depth == 0:
            if name == key:
                # Overwriting what is not JSON would make a valid row of an invalid one.
                json.loads(row[start : token.end()].decode(), parse_int=str)
                return start, token.end()
            name = None
    return 0, 0
