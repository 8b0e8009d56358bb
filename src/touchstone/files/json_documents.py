"""The JSON files of a run, to and from their models."""

import json
from collections import Counter
from pathlib import Path
from typing import TypeVar

import msgspec

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.atomic import replacing
from touchstone.files.reader import read_bytes

T = TypeVar("T")

GET_IT_AGAIN = "Get the bundle again from its author."


def canonical_json(value: object) -> bytes:
    """Sorted keys, no white space, non-ASCII as it is: the form that is hashed."""
    plain = msgspec.to_builtins(value)
    return json.dumps(
        plain, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    ).encode()


def decode_json(content: bytes, model: type[T], path: Path | str) -> T:
    try:
        return msgspec.json.decode(content, type=model)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TouchstoneError.of(
            "file_malformed",
            f"This is not a file that this version of Touchstone can read: {error}.",
            "Restore it from where it came, or write it again with the command that made it.",
            path=path,
        ) from None


def read_json(path: Path, model: type[T]) -> T:
    return decode_json(read_bytes(path, limits.JSON_BYTES), model, path)


def read_json_if_present(path: Path, model: type[T]) -> T | None:
    return read_json(path, model) if path.exists() else None


def write_json(path: Path, value: object) -> None:
    content = msgspec.json.format(msgspec.json.encode(value), indent=1)
    with replacing(path) as stream:
        stream.writelines((content, b"\n"))


def refuse_repeated_keys(content: bytes, path: Path | str, line: int | None = None) -> None:
    """Of a key written twice, some readers take the first and some the last."""

    def refusal(code: str, cause: str) -> TouchstoneError:
        return TouchstoneError.of(code, cause, GET_IT_AGAIN, path=path, line=line)

    def check(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            cause = f"The key {key!r} appears twice in one object, so two readers could read it differently."
            raise refusal("duplicate_key", cause)

    try:
        json.loads(content.decode("utf-8-sig"), object_pairs_hook=check)
    except (ValueError, RecursionError) as error:
        raise refusal("file_malformed", f"This is not JSON: {error}.") from None
