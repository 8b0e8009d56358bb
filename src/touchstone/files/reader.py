"""Reading a file, or its lines, within the limits on their size."""

from collections.abc import Iterator
from pathlib import Path

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError


def require_file(path: Path) -> None:
    if not path.is_file():
        cause = "This is not a regular file." if path.exists() else "There is no such file."
        raise TouchstoneError.of("file_missing", cause, "Check the path.", path=path)


def _too_large(what: str, limit: int, path: Path, line: int | None = None) -> TouchstoneError:
    cause = f"This {what} is larger than the limit of {limit // limits.MIB:,} MiB for its kind."
    return TouchstoneError.of(
        "too_large", cause, "Check that it is the file you meant.", path=path, line=line
    )


def require_size(path: Path, limit: int) -> None:
    require_file(path)
    if path.stat().st_size > limit:
        raise _too_large("file", limit, path)


def read_bytes(path: Path, limit: int) -> bytes:
    require_size(path, limit)
    return path.read_bytes()


def numbered_lines(path: Path, longest: int) -> Iterator[tuple[int, bytes]]:
    """One at a time, each with its LF if it has one."""
    with path.open("rb", buffering=limits.MIB) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(longest + 1), b""), start=1):
            if len(line) - line.endswith(b"\n") > longest:
                raise _too_large("line", longest, path, number)
            yield number, line


def not_utf8(line: int, path: Path | str | None = None) -> TouchstoneError:
    return TouchstoneError.of(
        "not_utf8", "This file is not UTF-8 text.", "Save it as UTF-8.", path=path, line=line
    )


def decode_text(content: bytes, path: Path | str) -> str:
    """UTF-8 with or without a byte-order mark, its line ends as LF."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise not_utf8(line, path) from None


def read_text(path: Path, limit: int = limits.YAML_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path)
