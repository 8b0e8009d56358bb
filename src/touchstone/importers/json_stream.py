"""A large JSON file, a value at a time, however it is laid out."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

import msgspec
from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.importers.documents import broken, decode, empty, error_offset, mended

_BLOCK = 4 * limits.MIB
_LONGEST_WORD = 32  # an error this near the end of a block may come of the cut
_NOT_SPACE = re.compile(rb"[^ \t\r\n]")
_SKIP = msgspec.json.Decoder(msgspec.Raw).decode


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
            cursor.hand_over(take)
        return b"[]"
    if cursor.peek() != b"{" or not depth:
        return cursor.value()
    members = {}
    for _ in cursor.parts(b"{}"):
        name = cursor.key()
        members[name] = msgspec.Raw(_around(cursor, key, take, depth - 1) if name == key else cursor.value())
    return msgspec.json.encode(members)


class _Cursor:
    def __init__(self, stream: BufferedReader, path: Path) -> None:
        self._stream, self._path = stream, path
        self._buffer, self._at, self._line = stream.read(_BLOCK).removeprefix(BOM_UTF8), 0, 1
        if not self.has_more():
            raise empty(path)

    def has_more(self) -> bool:
        """Moves past any space."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            if not self._read_on():
                return False
        self._at = found.start()
        return True

    def peek(self) -> bytes:
        if not self.has_more():
            raise self.refusal("truncated")
        return self._buffer[self._at : self._at + 1]

    def parts(self, brackets: bytes) -> Iterator[None]:
        """Stops at each element of a list or member of an object, which the caller must read."""
        self._at += 1
        if self.peek() == brackets[1:]:
            self._at += 1
            return
        yield
        while self._expect(b"," + brackets[1:]) == b",":
            yield

    def key(self) -> str:
        if self.peek() != b'"':
            raise self.refusal("object keys must be strings")
        key = decode(self.value(), str, self._path, "JSON")
        self._expect(b":")
        return key

    def value(self) -> bytes:
        """msgspec finds where a value ends, since it says at which byte more follows."""
        while True:
            try:
                _SKIP(memoryview(self._buffer)[self._at :])
                error = "truncated"
            except (msgspec.DecodeError, RecursionError) as raised:
                error = str(raised)
            offset = error_offset(error)
            if offset and "trailing characters" in error:
                start, self._at = self._at, self._at + offset - 1
                return self._buffer[start : self._at]
            rest = b" " + self._buffer[self._at :]
            near_end = offset > len(rest) - _LONGEST_WORD if offset else "truncated" in error
            if (better := mended(rest)) != rest:
                self._replace_rest(better)
            elif not (near_end and self._read_on()):
                raise self.refusal(error)

    def hand_over(self, take: Callable[[bytes], object]) -> None:
        """A problem with the next value is given the line on which it starts."""
        self.peek()
        value = self.value()
        try:
            take(value)
        except TouchstoneError as error:
            line = self._line + self._buffer.count(b"\n", 0, self._at - len(value))
            raise TouchstoneError(*(replace(problem, line=line) for problem in error.problems)) from None

    def refusal(self, error: str) -> TouchstoneError:
        self._replace_rest(self._buffer[self._at :])
        return broken(self._buffer, error, self._path, self._line)

    def _expect(self, marks: bytes) -> bytes:
        if (mark := self.peek()) not in marks:
            raise self.refusal(f"expected {' or '.join(map(repr, marks.decode()))}")
        self._at += 1
        return mark

    def _read_on(self) -> bool:
        rest = self._buffer[self._at :]
        if len(rest) > limits.LOG_SAMPLE_BYTES:
            cause = f"A part of this log is larger than the limit of {limits.LOG_SAMPLE_BYTES // limits.MIB:,} MiB."
            raise TouchstoneError.of(
                "too_large", cause, "Check that it is the file you meant.", path=self._path
            )
        # Reading as much again keeps the work linear where one value spans many blocks.
        if block := self._stream.read(max(_BLOCK, len(rest))):
            self._replace_rest(rest + block)
        return bool(block)

    def _replace_rest(self, content: bytes) -> None:
        self._line += self._buffer.count(b"\n", 0, self._at)
        self._buffer, self._at = content, 0
