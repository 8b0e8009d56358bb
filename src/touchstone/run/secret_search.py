"""Searching files for secrets, as they are and once unpacked."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from zipfile import ZIP_LZMA, BadZipFile, ZipFile

from touchstone.contracts import limits
from touchstone.files.zip_members import opened_member, zstd
from touchstone.run.secrets import Secrets

_BLOCK = 1 << 18
_LZMA_BLOCK = 1 << 12  # zipfile expands all that it reads of such a member, up to 7,000 times
_DEEPEST = 3
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
# What cannot be unpacked further here cannot be by a bundle's reader either.
_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)


@dataclass
class Search:
    """Of one unit's output, or one input. It has an end, however far the files expand."""

    secrets: Secrets
    searched: int = 0

    @property
    def exhausted(self) -> bool:
        return self.searched > limits.ARCHIVE_BYTES

    def secret_in(self, path: str) -> str | None:
        """The name of one. None proves nothing once the search is `exhausted`."""
        if not self.secrets.values:
            return None
        window = b""
        with open(path, "rb") as stream:  # noqa: PTH123
            for block in _blocks(stream, 0):
                self.searched += len(block)
                window = window[-self.secrets.overlap :] + block
                if (name := self.secrets.found_in(window)) or self.exhausted:
                    return name
        return None


def _blocks(stream: Any, depth: int, size: int = _BLOCK) -> Iterator[bytes]:
    # read1 gives all that there is of a file that was cut short, before it raises.
    start = block = stream.read1(size)
    while block:
        yield block
        block = stream.read1(size)
    # A ZIP archive is read by seeking, which is slow inside another.
    if depth == 0 and start.startswith(b"PK\x03\x04"):
        with suppress(*_DAMAGED), ZipFile(stream) as archive:
            for member in archive.infolist():
                with suppress(*_DAMAGED), opened_member(archive, member) as inner:
                    yield from _blocks(inner, 1, _LZMA_BLOCK if member.compress_type == ZIP_LZMA else size)
    for magic, opener in _OPENERS.items():
        if depth < _DEEPEST and start.startswith(magic):
            stream.seek(0)
            with suppress(*_DAMAGED), opener(stream) as inner:
                yield from _blocks(inner, depth + 1)
