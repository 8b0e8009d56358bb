"""JSON objects as columns. A field of a nested object is headed `object.field`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any, Optional

import msgspec
import polars as pl

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.tables.grid import LINE, Grid, as_text, check_size, trimmed

JsonObject = dict[str, Any]
_Keys = tuple[str, ...]  # those that lead to a value

_ENCODE = msgspec.json.Encoder(order="sorted", enc_hook=str).encode
_NOTHING: JsonObject = {}
_TYPES: dict[type, type[pl.DataType]] = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_FEW_KEYS = 30
_MOST_KEYS_IN_BULK = 300
_WHOLE = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]


def nested_text(value: object) -> str | None:
    return _ENCODE(value).decode() if value else None


class JsonColumns:
    """Gathers every heading, and the cells of those that are wanted."""

    def __init__(self, path: Path, is_wanted: Callable[[str], bool]) -> None:
        self._path, self._is_wanted = path, is_wanted
        self._wanted: dict[str, bool] = {}  # by heading, in the order in which they were met
        self._kinds: dict[_Keys, set[type]] = {}
        self._parts: dict[str, dict[int, pl.Series]] = {}  # by heading, then by batch
        self._lines: list[pl.Series] = []
        self._rows = 0
        self._bulk: tuple[Callable[[bytes], list[Any]], dict[str, Any]] | None = None

    def add(self, lines: Sequence[int], rows: list[JsonObject]) -> None:
        self._rows += len(rows)
        self._take(rows, ())
        self._lines.append(pl.Series(LINE, lines, pl.UInt32))
        self._bulk = None

    def add_in_bulk(self, lines: range, block: bytes) -> bool:
        """Several times faster, for JSON Lines with only the keys and types seen so far. False for any other.

        Polars would drop a new key or convert a new type without a word, so msgspec checks for those first.
        """
        if not 0 < len(self._kinds) <= _MOST_KEYS_IN_BULK:
            return False
        if self._bulk is None:
            model, schema = self._shape(())
            self._bulk = msgspec.json.Decoder(model).decode_lines, schema
        check, schema = self._bulk
        try:
            if not schema or len(check(block)) != len(lines):
                return False
            frame = pl.read_ndjson(block, schema=schema)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, pl.exceptions.PolarsError):
            return False
        if frame.height != len(lines):
            return False
        self._rows += frame.height
        for heading, cells in _leaves(frame, ""):
            self._keep(heading, cells)
        self._lines.append(pl.int_range(lines.start, lines.stop, dtype=pl.UInt32, eager=True).alias(LINE))
        return True

    def _shape(self, parent: _Keys) -> tuple[Any, dict[str, Any]]:
        """A model that accepts what Polars reads as `add` would, and the schema of what is wanted of it."""
        fields: dict[str, Any] = {}
        schema: dict[str, Any] = {}
        for keys, kinds in ((keys, kinds) for keys, kinds in self._kinds.items() if keys[:-1] == parent):
            key, wanted = keys[-1], self._wanted[".".join(keys)]
            kinds = {float} if kinds == {int, float} else kinds
            if kinds == {dict} and not wanted:
                fields[key], inner = self._shape(keys)
                schema |= {key: pl.Struct(inner)} if inner else {}
            elif not wanted:
                fields[key] = str | bool | float | list[msgspec.Raw]
            elif len(kinds) == 1 and (kind := next(iter(kinds))) in _TYPES:
                fields[key], schema[key] = _WHOLE if kind is int else kind, _TYPES[kind]
            else:
                fields[key] = None
        # msgspec has no way to name a field with a quote or a control character.
        plain = [key for key in fields if key.isprintable() and not {'"', "\\"} & set(key)]
        names = {f"field{at}": key for at, key in enumerate(plain)}
        typed = [(name, Optional[fields[key]], None) for name, key in names.items()]  # noqa: UP045
        return msgspec.defstruct("Row", typed, rename=names, forbid_unknown_fields=True, gc=False), schema

    def _take(self, rows: list[JsonObject], parent: _Keys) -> None:
        for key in self._keys(rows, "".join(f"{each}." for each in parent)):
            values = list(map(dict.get, rows, repeat(key)))
            keys, kinds = (*parent, key), set(map(type, values)) - {type(None)}
            self._kinds.setdefault(keys, set()).update(kinds)
            if self._wanted[heading := ".".join(keys)]:
                self._keep(heading, _cells(values, kinds))
            if dict in kinds and len(keys) < limits.NESTING:
                self._take([each if type(each) is dict else _NOTHING for each in values], keys)

    def _keys(self, rows: list[JsonObject], prefix: str) -> list[str]:
        """Those to look up in every row. Of many sparse ones, only those that are wanted or lead to objects."""
        if not rows:
            return []
        alike = len(set().union(*rows)) == len(rows[0])
        keys = rows[0] if alike else dict.fromkeys(chain.from_iterable(rows))
        for heading in (prefix + key for key in keys):
            if heading not in self._wanted:
                self._wanted[heading] = self._is_wanted(heading)
        check_size(self._path, 0, len(self._wanted))
        if len(keys) <= len(rows[0]) + _FEW_KEYS:
            return list(keys)
        objects = {key for row in rows for key, value in row.items() if type(value) is dict}
        return [key for key in keys if self._wanted[prefix + key] or key in objects]

    def _keep(self, heading: str, cells: pl.Series) -> None:
        parts = self._parts.setdefault(heading, {})
        check_size(self._path, self._rows, len(self._parts))
        if (other := parts.get(len(self._lines))) is not None:
            if (other.is_not_null() & cells.is_not_null()).any():
                cause = f"A row has both a field named {heading!r} and a nested field of that name."
                raise TouchstoneError.of("table_ambiguous", cause, "Rename one.", path=self._path)
            cells = as_text(cells).fill_null(as_text(other))
        parts[len(self._lines)] = cells

    def wanted_keys(self) -> set[str]:
        """With those of the objects that hold them."""
        return {key for keys in self._kinds if self._wanted[".".join(keys)] for key in keys}

    def grid(self, has_lines: bool, reread: Callable[[Callable[[str], bool]], Grid]) -> Grid:
        headings = list(self._wanted)
        nested = {".".join(keys) for keys, kinds in self._kinds.items() if kinds & {dict, list}}
        columns = (
            self._whole(heading).alias(str(at))
            for at, heading in enumerate(headings)
            if heading in self._parts
        )
        lines = pl.concat([pl.Series(LINE, dtype=pl.UInt32), *self._lines], rechunk=True)
        return Grid(
            path=self._path,
            headings=headings,
            cells=trimmed(pl.DataFrame([lines, *columns])),
            nested={at for at, heading in enumerate(headings) if heading in nested},
            has_lines=has_lines,
            reread=reread,
        )

    def _whole(self, heading: str) -> pl.Series:
        parts = self._parts.pop(heading)
        kinds = {each.dtype for each in parts.values() if each.count()}
        kind = next(iter(kinds)) if len(kinds) == 1 else pl.String()
        convert = partial(pl.Series.cast, dtype=kind) if len(kinds) == 1 else _as_written
        blank = pl.Series(dtype=kind)
        whole = (
            convert(parts[at]) if at in parts else blank.clear(len(lines))
            for at, lines in enumerate(self._lines)
        )
        return pl.concat(whole, rechunk=True)


def _as_written(cells: pl.Series) -> pl.Series:
    """As `_text` spells a number, so that 1 is not 1.0 in the rows that were read in bulk."""
    return as_text(cells).str.strip_suffix(".0") if cells.dtype.is_float() else as_text(cells)


def _leaves(frame: pl.DataFrame, prefix: str) -> Iterator[tuple[str, pl.Series]]:
    for column in frame:
        if column.dtype == pl.Struct:
            yield from _leaves(column.struct.unnest(), f"{prefix}{column.name}.")
        else:
            yield prefix + column.name, column


def _cells(values: list[Any], kinds: set[type]) -> pl.Series:
    if len(kinds) == 1 and (dtype := _TYPES.get(next(iter(kinds)))):
        with suppress(OverflowError, TypeError):  # a whole number past 64 bits
            return pl.Series(values=values, dtype=dtype)
    return pl.Series(values=list(map(_text, values)), dtype=pl.String)


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return nested_text(value)
    return str(value).lower().removesuffix(".0")
