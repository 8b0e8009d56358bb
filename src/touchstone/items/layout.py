"""The shape of a few sample rows, as a pattern that other lines either match or do not.

Polars ignores keys outside its schema, takes a key given twice, and turns an object into text.
A line that matches has only the sample's keys, each at most once, with values of the sample's kinds.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, NamedTuple

import polars as pl

from touchstone.contracts import limits
from touchstone.items.fields import MAPS, SCALARS
from touchstone.items.line_reader import column_name

SPACE = r"[ \t\r]*"
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_HEX = "[0-9a-fA-F]"
# A surrogate must have its partner: Polars would read a lone one as NUL.
_PAIR = rf"[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_CHARACTER = rf"u(?:[0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|{_PAIR})"
_PLAIN, _PLAIN_ASCII = r'[^"\\\x00-\x1f]', r"[ !#-\[\]-\x7f]"
_TEXT = rf'"(?:{_PLAIN}|\\(?:["\\/bfnrt]|{_CHARACTER}))*"'
_TEXT_WITHOUT_QUOTES = rf"(?:{_PLAIN}|\\(?:[\\/bfnrt]|{_CHARACTER}))*"
# The same JSON with no quote inside its text. A backslash is taken too, since the quote after `\\` is no escape.
QUOTELESS = {"\\\\": "\\u005c", '\\"': "\\u0022"}
_TOKENS = {
    "text": _TEXT,
    "whole": "0|-?[1-9][0-9]{0,17}",
    "number": NUMBER,
    "flag": "true|false",
    "nan": "NaN",
    "null": "null",
}
_UNKNOWN_DEPTH = 8
_ORDINARY_KEY = re.compile(r'[^"\\\x00-\x1f\ud800-\udfff]*')
_decode = json.JSONDecoder(object_pairs_hook=tuple).decode

Key = tuple[str, ...]  # a field, or one of the four maps and a name in it
Shape = tuple[tuple[Key, str], ...]  # one row's keys in order, each with the kind of its value


def shape_of(line: str) -> Shape | None:
    """None for a line that is best left to the exact path."""
    try:
        members = _decode(line)
    except (ValueError, RecursionError):
        return None
    if type(members) is not tuple:
        return None
    shape = tuple(_leaves(members))
    if len(shape) > limits.ROW_NAMES:
        return None
    columns = [column for key, _ in shape if (column := column_of(key))]
    ordinary = all(_ORDINARY_KEY.fullmatch("".join(key)) and _fits(key, kind) for key, kind in shape)
    distinct = len(set(columns)) == len(columns) and len(dict(members)) == len(members)
    return shape if ordinary and distinct and "item_id" in columns else None


def column_of(key: Key) -> str | None:
    return column_name(*key) if len(key) == 2 else key[0] if key[0] in SCALARS else None


def _leaves(members: tuple[tuple[str, Any], ...]) -> Iterator[tuple[Key, str]]:
    for field, value in members:
        if field in MAPS and type(value) is tuple:
            yield (field,), "map"
            yield from (((field, name), _kind(each)) for name, each in value)
        else:
            yield (field,), _kind(value)


def _kind(value: object) -> str:
    if type(value) is float:
        return "number" if value == value else "nan"
    return {str: "text", int: "whole", bool: "flag", type(None): "null"}.get(type(value), "nested")


def _fits(key: Key, kind: str) -> bool:
    if len(key) == 1 and key[0] in MAPS:
        return kind in ("map", "null")
    if key == ("fingerprint",) and kind == "flag":  # Polars would read it as text
        return False
    return kind != "nested" or column_of(key) is None


def literal(text: str) -> str:
    """Text within a pattern, as Polars reads one."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def key_pattern(name: str) -> str:
    """A key, with its characters as they are or as Python's json module escapes them."""
    spellings = dict.fromkeys([f'"{name}"', json.dumps(name)])
    return f"(?:{'|'.join(map(literal, spellings))})"


class Place(NamedTuple):
    """Where a value is in a line that is cut at each quote."""

    piece: int
    kind: str
    before: str = ""  # the rest of that piece, for a value that is not text
    after: str = ""


@dataclass(frozen=True)
class Fixed:
    """Rows that are the same but for their values, with nothing nested, and no quote in a value that is read."""

    pattern: str
    places: dict[str, Place]  # by column
    unknown: frozenset[str]
    text_ahead: bool  # a value that is read comes after free text, whose quotes would move it

    @classmethod
    def of(cls, line: str, shape: Shape) -> "Fixed | None":
        if any(kind == "nested" for _, kind in shape):
            return None
        pieces = re.sub(r'\\[\\"]', "", line).split('"')
        patterns = [literal(piece) for piece in pieces]
        places = {}
        at, free_text, text_ahead = 1, False, False
        for key, kind in shape:
            place = Place(at + 2, kind)
            if kind == "text":
                patterns[at + 2] = _TEXT_WITHOUT_QUOTES if column_of(key) else _TEXT[1:-1]
                free_text |= not column_of(key)
            elif len(key) == 2 or key[0] not in MAPS:
                before, after = re.split(r"[-+.\w]+", pieces[at + 1], maxsplit=1)
                patterns[at + 1] = f"{literal(before)}(?:{_scalar(kind)}){literal(after)}"
                place = Place(at + 1, kind, before, after)
            if column := column_of(key):
                places[column], text_ahead = place, free_text
            at += 4 if kind == "text" else 2
        return cls('"'.join(patterns), places, _unknown([key for key, _ in shape]), text_ahead)

    def matches(self, lines: pl.Series) -> pl.Series:
        return lines.str.contains(f"^{self.pattern}$")


def _scalar(kind: str) -> str:
    return "true|false|null" if kind == "flag" else f"{NUMBER}|null|NaN"


@dataclass(frozen=True)
class Loose:
    """Rows that may leave out any of the keys. Polars checks commas and brackets."""

    pattern: str
    kinds: dict[Key, frozenset[str]]
    unknown: frozenset[str]
    in_order: bool  # if not, the pattern cannot see a key given twice

    @classmethod
    def of(cls, shapes: Sequence[Shape], *, try_order: bool) -> "Loose":
        taken = list(_spelled_alike(shapes))
        seen: dict[Key, list[str]] = defaultdict(list)
        for key, kind in chain.from_iterable(taken):
            seen[key].append(kind)
        order = _order(taken) if try_order else None
        kinds = {key: frozenset(seen[key]) for key in order or seen}

        def members(parent: Key, rows: int) -> str:
            keys = [key for key in kinds if key[:-1] == parent]
            if order:
                inside = "".join(f"(?:{member(key)}){'?' * (len(seen[key]) < rows)}" for key in keys)
            else:
                inside = f"(?:{'|'.join(map(member, keys))})*"
            return rf"\{{{SPACE}{inside}\}}"

        def member(key: Key) -> str:
            if len(key) == 1 and key[0] in MAPS:
                value = f"null|{members(key, seen[key].count('map'))}"
            else:
                value = _value(kinds[key]) if column_of(key) else _anything(kinds[key])
            return f"{key_pattern(key[-1])}{SPACE if order else ''}:{SPACE}(?:{value})[ \t\r,]*"

        return cls(f"{SPACE}{members((), len(taken))}{SPACE}", kinds, _unknown(list(kinds)), bool(order))

    def matches(self, lines: pl.Series) -> pl.Series:
        found = lines.str.contains(f"^{self.pattern}$")
        if self.in_order:
            return found
        keys = {f'"{key[-1]}":': f"{json.dumps(key[-1])}:" for key in self.kinds}
        if escaped := {spelling: plain for plain, spelling in keys.items() if spelling != plain}:
            lines = lines.str.replace_many(escaped)
        given = lines.str.extract_many(list(keys), overlapping=True)
        return found & (given.list.n_unique() == given.list.len())


def for_ascii(layout: Fixed | Loose) -> Fixed | Loose:
    """The same for lines that are all ASCII, which its smaller automaton checks in two thirds of the time."""
    return replace(layout, pattern=layout.pattern.replace(_PLAIN, _PLAIN_ASCII))


def _spelled_alike(shapes: Sequence[Shape]) -> Iterator[Shape]:
    """Leaves out a shape that spells a column's key in another way than an earlier one did."""
    keys: dict[str, Key] = {}
    for shape in shapes:
        own = {column: key for key, _ in shape if (column := column_of(key))}
        if all(keys.get(column, key) == key for column, key in own.items()):
            keys |= own
            yield shape


def _order(shapes: Sequence[Shape]) -> list[Key] | None:
    sorter: TopologicalSorter[Key] = TopologicalSorter()
    for shape in shapes:
        sorter.add(shape[0][0])
        for (earlier, _), (later, _) in pairwise(shape):
            sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError:
        return None


def _value(kinds: frozenset[str]) -> str:
    return "|".join(token for kind, token in _TOKENS.items() if kind in kinds or kind == "null")


def _anything(kinds: frozenset[str]) -> str:
    nested = ""
    for _ in range(_UNKNOWN_DEPTH * ("nested" in kinds)):
        nested = rf"|[\[{{](?:[-+.,:0-9a-zA-Z \t\r]|{_TEXT}{nested})*[\]}}]"
    return f"{_TEXT}|{NUMBER}|true|false|null|NaN{nested}"


def _unknown(keys: Sequence[Key]) -> frozenset[str]:
    return frozenset(key[0] for key in keys if key[0] not in SCALARS + MAPS)
