"""A file as blocks of whole lines."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.reader import not_utf8, require_file

BLOCK_BYTES = 6 * limits.MIB  # from 8, Polars gives each copy fresh pages, which takes longer
_CACHED_BYTES = limits.MIB // 2  # few enough to stay in the processor's cache


class Block(NamedTuple):
    first_line: int
    content: bytes

    def text(self) -> pl.Series:
        """The whole block, as one value."""
        if self.content.startswith((b"{\0", b"\0{")):  # UTF-16 with no byte-order mark
            raise not_utf8(self.first_line)
        try:
            return pl.Series("text", [self.content], dtype=pl.Binary).cast(pl.String)
        except pl.exceptions.PolarsError:
            raise not_utf8(self.first_line + self._sound_lines()) from None

    def lines(self, text: pl.Series) -> pl.DataFrame:
        """`line` and `text`, split at LF alone."""
        split = pl.first().str.split("\n", literal=False)  # quicker as a pattern
        lines: pl.Series = text.to_frame().select(split).item().alias("text")
        ended = self.content.endswith(b"\n")
        return lines.head(len(lines) - ended).to_frame().with_row_index("line", self.first_line)

    def _sound_lines(self) -> int:
        try:
            self.content.decode()
        except UnicodeDecodeError as error:
            return self.content.count(b"\n", 0, error.start)
        return 0


def blocks(path: Path, observe: Callable[[bytes], object] | None = None) -> Iterator[Block]:
    """`observe` is shown every byte once, in order."""
    require_file(path)
    line = 1
    with path.open("rb") as stream:
        while content := _next_block(stream):
            last_line = content.rfind(b"\n", 0, -1) + 1
            if len(content) - last_line - content.endswith(b"\n") > limits.ROW_BYTES:
                raise _too_long(path, line + content.count(b"\n", 0, last_line))
            if observe:
                observe(content)
            yield Block(line, content)
            line += count_lines(content)


def count_lines(content: bytes) -> int:
    return sum(int(np.count_nonzero(found)) for _, found in _newlines(content))


def line_ends(content: bytes) -> NDArray[np.intp]:
    """Where each LF is. `content` is not empty."""
    return np.concatenate([start + found.nonzero()[0] for start, found in _newlines(content)])


def _newlines(content: bytes) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    array = np.frombuffer(content, np.uint8)
    return ((at, array[at : at + _CACHED_BYTES] == ord("\n")) for at in range(0, len(array), _CACHED_BYTES))


def _next_block(stream: BinaryIO) -> bytes:
    # Finding the end first saves copying the block to add the rest of its last line.
    start = stream.tell()
    stream.seek(start + BLOCK_BYTES)
    size = BLOCK_BYTES + len(stream.readline(limits.ROW_BYTES + 1))
    stream.seek(start)
    return stream.read(size)


def _too_long(path: Path, line: int) -> TouchstoneError:
    return TouchstoneError.of(
        "too_large",
        f"This line is longer than the limit of {limits.ROW_BYTES // limits.MIB} MiB.",
        "Write one row on each line, and move long text to a file that trace_ref names.",
        path=path,
        line=line,
    )
