"""Results as lines of text, for a terminal or a prompt."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from touchstone.text import inert

if TYPE_CHECKING:
    from touchstone.contracts.caveats import Caveat
    from touchstone.contracts.scorecard import Gate
    from touchstone.present.model import Table

_INDENT = "    "


class Heading(str):
    """A line that is printed in bold."""

    __slots__ = ()


def lines(digest: Iterable["str | Table"]) -> Iterator[str]:
    for part in digest:
        if isinstance(part, str):
            yield part
            continue
        grid = part.grid()
        aligned = table(grid.header, grid.rows, grid.numbers)
        for line, aside in zip(aligned, ("", *grid.asides), strict=True):
            yield line
            yield from _indented(aside) if aside else ()
        yield from (*part.footnotes, *part.notes)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """Aligned columns; those numbered in `right` are set to the right."""
    texts = [[inert(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    for number, row in enumerate(texts):
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (gap + row[at] if at in right else row[at] + gap for at, gap in enumerate(gaps))
        line = "  ".join(cells).rstrip()
        yield line if number else Heading(line)


def caveat_lines(caveats: Sequence["Caveat"], gate: "Gate | None" = None) -> Iterator[str]:
    """`gate` has been printed already, and what its reason says is not said again."""
    if messages := caveat_messages(each for each in caveats if not (gate and each.message in gate.reason)):
        yield from ("", Heading("Caveats"))
        yield from (f"- {message}" for message in messages)


def caveat_messages(caveats: Iterable["Caveat"]) -> list[str]:
    """What is true of several packs is said once."""
    packs: dict[str, list[str]] = {}
    for each in caveats:
        rest = each.message.removeprefix(f"Pack {each.pack_id} ")
        packs.setdefault(rest, []).extend([str(each.pack_id)] * (rest != each.message))
    return [
        f"{'Each of the packs' if ids[1:] else 'Pack'} {', '.join(ids)} {rest}" if ids else rest
        for rest, ids in packs.items()
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _indented(text: str) -> list[str]:
    """Wrapped on a terminal; in a log, one line that can be searched."""
    if not sys.stdout.isatty():
        return [_INDENT + text]
    import shutil
    from textwrap import wrap

    width = min(shutil.get_terminal_size().columns, 110)
    return wrap(inert(text), width, initial_indent=_INDENT, subsequent_indent=_INDENT)
