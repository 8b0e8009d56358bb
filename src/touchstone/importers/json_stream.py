"""A large JSON file, a value at a time, however it is laid out.

Counting brackets finds where each value ends, and msgspec then checks it. No streaming parser will do, since
logs hold NaN: ijson refuses that, as does msgspec over a mapped file, which also keeps the whole file resident.
"""

import re
from bisect import bisect
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.importers.documents import broken, decode, empty

_BLOCK = 120 * limits.KIB  # small enough to stay in the processor's cache
_NOT_SPACE = re.compile(rb"[^ \t\r\n]")
_AFTER_WORD = re.compile(rb"[\s,\]}]")


def top_keys(path: Path) -> Iterator[str]:
    """Reads no further than the last key that is asked for. A file that is no object has none."""
    with path.open("rb") as stream:
        cursor = _Cursor(stream, path)
        for _ in cursor.parts(b"{}") if cursor.peek() == b"{" else ():
            yield cursor.key()
            cursor.value()


def around_list(path: Path, key: str, take: Callable[[bytes], object]) -> bytes:
    """The file with one list emptied, whose elements go to `take`. `key` leads to it, any number of times."""
    with path.open("rb") as stream:
        cursor = _Cursor(stream, path)
        rest = _around(cursor, key, take, limits.NESTING)
        if cursor.has_more():
            raise cursor.refusal("trailing characters")
        return rest


def _around(cursor: "_Cursor", key: str, take: Callable[[bytes], object], depth: int) -> bytes:
    if cursor.peek() == b"[":
        for _ in cursor.parts(b"[]"):
            cursor.value(take)
        return b"[]"
    if cursor.peek() != b"{" or not depth:
        return cursor.value()
    members = {}
    for _ in cursor.parts(b"{}"):
        name = cursor.key()
        members[name] = msgspec.Raw(_around(cursor, key, take, depth - 1) if name == key else cursor.value())
    return msgspec.json.encode(members)


def _next_block(stream: BufferedReader) -> bytes:
    """Never ends between a backslash and what it escapes."""
    content = stream.read(_BLOCK)
    return content + stream.read((len(content) - len(content.rstrip(b"\\"))) % 2)


def _unescaped_quotes(content: bytes) -> np.ndarray:
    codes = np.frombuffer(content, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    after_slash = codes.take(quotes - 1, mode="clip") == ord("\\")
    if (codes.take(quotes[after_slash] - 2, mode="clip") == ord("\\")).any() and b"\\\\" in content:
        return _unescaped_quotes(content.replace(b"\\\\", b"  "))
    return np.compress(~after_slash, quotes)


class _Block:
    """Some of the file, with the places at which its strings, lists and objects close."""

    def __init__(self, content: bytes, before: "_Block | None" = None) -> None:
        self.content = content
        self.line: int = before.line + before._lines if before else 1
        codes = np.frombuffer(content, np.uint8)
        self._lines: int = int(np.count_nonzero(codes == ord("\n")))

        quotes, quoted = _unescaped_quotes(content), before._ends_quoted if before else 0
        self._ends_quoted: int = (quoted + len(quotes)) % 2
        self._string_ends = quotes[1 - quoted :: 2]

        curly = codes | 0x20  # one bit tells [ from { and ] from }
        brackets = np.flatnonzero((curly == ord("{")) | (curly == ord("}")))
        self._brackets = brackets[quotes.searchsorted(brackets) & 1 == quoted]
        steps = np.where(curly[self._brackets] == ord("{"), 1, -1)
        self._depths: np.ndarray = np.append(before._depths[-1] if before else 0, steps).cumsum()
        self._returns: dict[int, list[int]] = {}

    def after_string(self, start: int) -> int | None:
        found = self._string_ends.searchsorted(start)
        return int(self._string_ends[found]) + 1 if found < len(self._string_ends) else None

    def after_brackets(self, start: int, depth: int) -> int | None:
        if depth not in self._returns:
            self._returns[depth] = (self._brackets[self._depths[1:] == depth] + 1).tolist()
        ends = self._returns[depth]
        return ends[found] if (found := bisect(ends, start)) < len(ends) else None

    def after_word(self, start: int) -> int | None:
        return found.start() if (found := _AFTER_WORD.search(self.content, start)) else None

    def line_at(self, place: int) -> int:
        return self.line + self.content.count(b"\n", 0, place)


class _Cursor:
    def __init__(self, stream: BufferedReader, path: Path) -> None:
        self._stream, self._path = stream, path
        self._block, self._at, self._depth = _Block(_next_block(stream).removeprefix(BOM_UTF8)), 0, 0
        if not self.has_more():
            raise empty(path)

    def has_more(self) -> bool:
        """Moves past any space."""
        while not (found := _NOT_SPACE.search(self._block.content, self._at)):
            if not self._read_on():
                return False
        self._at = found.start()
        return True

    def peek(self) -> bytes:
        if not self.has_more():
            raise self.refusal("truncated")
        return self._block.content[self._at : self._at + 1]

    def parts(self, brackets: bytes) -> Iterator[None]:
        """Stops at each element of a list or member of an object, which the caller must read."""
        self._at += 1
        self._depth += 1
        if self.peek() == brackets[1:]:
            self._at += 1
        else:
            yield
            while self._expect(b"," + brackets[1:]) == b",":
                yield
        self._depth -= 1

    def key(self) -> str:
        if self.peek() != b'"':
            raise self.refusal("object keys must be strings")
        key = decode(self.value(), str, self._path, "JSON")
        self._expect(b":")
        return key

    def value(self, take: Callable[[bytes], object] = len) -> bytes:
        """Strict JSON, which is also given to `take`. A problem with it gets its line in the file."""
        first, block, start = self.peek(), self._block, self._at
        written = self._cut(first)
        try:
            take(value := bytes(decode(written, msgspec.Raw, self._path, "JSON")))
        except TouchstoneError as error:
            above = block.line_at(start) - 1
            problems = (replace(each, line=above + (each.line or 1)) for each in error.problems)
            raise TouchstoneError(*problems) from None
        return value

    def refusal(self, error: str) -> TouchstoneError:
        return broken(self._block.content[self._at :], error, self._path, self._block.line_at(self._at))

    def _cut(self, first: bytes) -> bytes:
        """The value that opens with `first`, or the rest of the file if it never ends."""
        pieces, size, start = [], 0, self._at + 1
        while (end := self._end(first, start)) is None:
            pieces.append(self._block.content[self._at :])
            if (size := size + len(pieces[-1])) > limits.LOG_SAMPLE_BYTES:
                most = limits.LOG_SAMPLE_BYTES // limits.MIB
                cause = f"A part of this log is larger than the limit of {most:,} MiB."
                remedy = "Check that it is the file you meant."
                raise TouchstoneError.of("too_large", cause, remedy, path=self._path)
            self._at, start = len(self._block.content), 0
            if not self._read_on():
                return b"".join(pieces)
        pieces.append(self._block.content[self._at : end])
        self._at = end
        return b"".join(pieces)

    def _end(self, first: bytes, start: int) -> int | None:
        if first in b"[{":
            return self._block.after_brackets(start, self._depth)
        return self._block.after_string(start) if first == b'"' else self._block.after_word(start)

    def _expect(self, marks: bytes) -> bytes:
        if (mark := self.peek()) not in marks:
            raise self.refusal(f"expected {' or '.join(map(repr, marks.decode()))}")
        self._at += 1
        return mark

    def _read_on(self) -> bool:
        if content := _next_block(self._stream):
            self._block, self._at = _Block(content, self._block), 0
        return bool(content)
