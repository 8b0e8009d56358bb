"""Other tools' JSON. Only the fields that a model names are kept, so nothing else can enter a run."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from touchstone.contracts import limits
from touchstone.contracts.booleans import LITERALS
from touchstone.errors import TouchstoneError
from touchstone.files.reader import not_utf8, numbered_lines, read_bytes
from touchstone.importers.model import Label

T = TypeVar("T")
Fields = dict[str, Any]

COPY_AGAIN = "Copy it again from where it was written, once the tool has finished with it."

# Python writes these, though JSON has no such numbers. Each pattern starts with its word, to be fast.
_NOT_NUMBERS = [
    re.compile(word + rb"(?<=[:,\[\s]" + word + rb")(?=\s*[,}\]])")
    for word in (b"NaN", b"-Infinity", b"Infinity")
]
# JavaScript writes half a surrogate pair where text was cut inside an emoji. The groups are what to keep.
_HALF_PAIR = re.compile(
    rb"\\(?:(\\|ud[89ab]..\\ud[c-f])|ud[c-f]..|ud[89ab]..(?=[^\\]|\\[^u]|\\u[^d]|\\ud[^c-f]))", re.IGNORECASE
)
_LABEL_CHARACTERS = 200
_LARGEST = 2.0**1023


def decode(content: bytes, model: type[T], path: Path, what: str, line: int | None = None) -> T:
    """`what` is the kind of file, as in "an Inspect log". `line` is given for a line of JSON Lines."""
    try:
        try:
            return msgspec.json.decode(content, type=model)
        except msgspec.DecodeError:
            content = _mended(content.removeprefix(BOM_UTF8))
            return msgspec.json.decode(content, type=model)
    except msgspec.ValidationError as error:
        raise misshapen(str(error), path, what, line) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if not content.strip():
            raise empty(path) from None
        raise broken(content, str(error), path, line or 1) from None


def _mended(content: bytes) -> bytes:
    """Without what tools write and msgspec refuses."""
    for pattern in _NOT_NUMBERS:
        content = pattern.sub(b"null", content)
    return _HALF_PAIR.sub(lambda found: found[0] if found[1] else rb"\ufffd", content)


def misshapen(error: str, path: Path, what: str, line: int | None) -> TouchstoneError:
    cause = f"This is not laid out as {what} is: {error}."
    remedy = "Give the file as the tool wrote it. If it is, save its results as a table and import that."
    return TouchstoneError.of("log_malformed", cause, remedy, path=path, line=line)


def empty(path: Path) -> TouchstoneError:
    return TouchstoneError.of("log_empty", "This file is empty.", COPY_AGAIN, path=path)


def broken(content: bytes, error: str, path: Path, line: int) -> TouchstoneError:
    """`content` starts on `line`, and `error` is what msgspec said of it."""
    offset, end = _error_offset(error), len(content.rstrip())
    if "truncated" in error or (offset >= end and "trailing" not in error):
        cause = "This file is cut off: it ends in the middle of its JSON."
        line += content.count(b"\n", 0, end)
        return TouchstoneError.of("log_cut_off", cause, COPY_AGAIN, path=path, line=line)
    if "codec" in error:
        return not_utf8(line, path)
    cause = f"This is not JSON: {error.partition(' (byte')[0].rpartition(': ')[2]}."
    line += content.count(b"\n", 0, offset)
    return TouchstoneError.of("log_malformed", cause, COPY_AGAIN, path=path, line=line)


def _error_offset(error: str) -> int:
    _, found, number = error.rpartition(" (byte ")
    return int(number[:-1]) if found else 0


def read_document(path: Path, model: type[T], what: str) -> T:
    return decode(read_bytes(path, limits.JSON_BYTES), model, path, what)


def read_lines(path: Path, model: type[T], what: str) -> Iterator[tuple[int, T]]:
    for number, line in numbered_lines(path, limits.LOG_SAMPLE_BYTES):
        if not line.removeprefix(BOM_UTF8).isspace():
            yield number, decode(line, model, path, what, number)


def unknown_version(path: Path, what: str, version: object, known: str) -> TouchstoneError:
    cause = f"This is {what} of version {repr(version)[:20]}, and Touchstone reads only {known}."
    remedy = "Upgrade Touchstone, or save the results as a table and import that."
    return TouchstoneError.of("log_version_unknown", cause, remedy, path=path)


def labels(fields: Mapping[str, Any] | None) -> dict[str, Label]:
    """Metadata without its bulk."""
    return {key: _label(value) for key, value in (fields or {}).items() if value is not None}


def _label(value: Any) -> Label:
    if len(value) > _LABEL_CHARACTERS if isinstance(value, str) else isinstance(value, (list, dict)):
        return hashlib.sha256(msgspec.json.encode(value)).digest()[:8]
    return cast(Label, value)


def number(value: object) -> float | None:
    """A finite number or a boolean as a float, and anything else as None. NumPy's get logged as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = LITERALS[value.lower()] if value.lower() in LITERALS else float(value)
    return float(value) if isinstance(value, (int, float)) and abs(value) < _LARGEST else None
