"""A user's file of questions, as the JSON Lines that chat_qa reads."""

import json
from contextlib import suppress
from pathlib import Path

from touchstone.contracts import limits
from touchstone.files.reader import decode_text, read_bytes

_HEADINGS = ("id", "question", "prompt", "input", "messages", "answer", "target", "expected", "should_refuse")


def as_json_lines(path: Path, sheet: str | None, encoding: str | None) -> list[str]:
    """Each question is on the line that it had in `path`, so that a mistake can be found there."""
    if path.suffix.lower() in (".jsonl", ".ndjson") and encoding is None:
        return decode_text(read_bytes(path, limits.TABLE_BYTES), path).split("\n")
    from touchstone.importers.model import Request
    from touchstone.importers.tables.reader import read_grid
    from touchstone.tables.grid import LINE, without_fillers

    grid = without_fillers(read_grid(path, Request(strata=_HEADINGS, sheet=sheet, encoding=encoding))[0])
    grid = grid.having(range(len(grid.headings)))
    columns = [
        (heading, [cell and _json(cell, nested=at in grid.nested) for cell in grid.column(at)])
        for at, heading in enumerate(grid.headings)
        if heading
    ]
    lines: list[str] = []
    for row, line in enumerate(grid.cells[LINE]):
        # Written pair by pair, so that the pack sees a heading that is there twice.
        pairs = (f"{_json(heading)}: {cells[row]}" for heading, cells in columns if cells[row])
        lines += [""] * (line - 1 - len(lines)) + [f"{{{', '.join(pairs)}}}"]
    return lines


def _json(text: str, *, nested: bool = False) -> str:
    """A list, such as that of a question's right answers, is JSON already."""
    with suppress(ValueError):
        if nested and isinstance(json.loads(text), list | dict) and "\n" not in text:
            return text
    return json.dumps(text, ensure_ascii=False)
