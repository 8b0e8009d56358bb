"""result.json, the figures of a summary-only pack."""

from pathlib import Path

import msgspec

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.json_documents import refuse_repeated_keys
from touchstone.files.reader import read_text
from touchstone.text import listing

_SHAPE = 'Write {"metrics": {"name": number, ...}}, or that inner map alone.'


def read_summary(path: Path, *, only_numbers: bool = False) -> dict[str, float]:
    """What is not a number, such as a model's name, is passed over, unless `only_numbers` is set."""

    def refusal(cause: str) -> TouchstoneError:
        return TouchstoneError.of("result_invalid", cause, _SHAPE, path=path)

    if not path.is_file():
        raise refusal("The pack sets emits_items: false, and wrote no result.json.")
    try:
        text = read_text(path, limits.ROW_BYTES)
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise refusal(f"This is not JSON with finite numbers: {error}.") from None
    try:
        refuse_repeated_keys(text.encode(), path)
    except TouchstoneError as error:
        raise refusal(error.problems[0].message) from None
    if isinstance(document, dict) and isinstance(document.get("metrics"), dict):
        document = document["metrics"]
    if isinstance(document, dict) and not only_numbers:
        document = {name: value for name, value in document.items() if type(value) in (int, float)}
    if not isinstance(document, dict) or not document:
        raise refusal("There is no metric with a number in this file.")
    if wrong := [name for name, value in document.items() if not name.strip() or not _is_number(value)]:
        raise refusal(f"Each metric needs a name and a number, and these lack one: {listing(wrong)}.")
    return {name: float(value) for name, value in document.items()}


def _is_number(value: object) -> bool:
    return isinstance(value, float) or (type(value) is int and value.bit_length() < 1024)
