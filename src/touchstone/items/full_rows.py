"""A few rows in full, unknown fields included."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from touchstone.items.blocks import blocks
from touchstone.items.line_reader import PADDING


def fetch_rows(path: Path, lines: Iterable[int]) -> dict[int, dict[str, Any]]:
    """By line, from a file that `read_items` took. NaN and Infinity come as None."""
    wanted = set(lines)
    rows: dict[int, dict[str, Any]] = {}
    for block in blocks(path):
        if not wanted:
            break
        if min(wanted) > block.first_line + block.content.count(b"\n"):
            continue
        for number, line in enumerate(block.content.removesuffix(b"\n").split(b"\n"), block.first_line):
            if number in wanted:
                wanted.remove(number)
                rows[number] = json.loads(line.decode().strip(PADDING), parse_constant=lambda _: None)
    return rows
