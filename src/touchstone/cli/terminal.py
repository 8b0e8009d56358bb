"""Printing for a person. Whatever text a file supplied is shown and never obeyed."""

import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from touchstone.errors import Problem
from touchstone.text import inert

if TYPE_CHECKING:
    from touchstone.contracts.caveats import Caveat


class Heading(str):
    """A line that is printed in bold."""

    __slots__ = ()


def show(lines: Iterable[str]) -> None:
    styled = [_style(inert(line)) if isinstance(line, Heading) else inert(line) for line in lines]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if styled:
        click.echo("\n".join(styled))


def show_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        label = _style(f"{problem.severity}:", "red" if problem.severity == "error" else "yellow")
        text = f"{problem.place}: {problem.message}" if problem.place else problem.message
        lines = [*text.split("\n"), *(problem.remedy.split("\n") if problem.remedy else ())]
        click.echo(f"{label} " + "\n  ".join(map(inert, lines)), err=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """Aligned columns; those numbered in `right` are set to the right."""
    lines = [[inert(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for number, row in enumerate(lines):
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (gap + row[at] if at in right else row[at] + gap for at, gap in enumerate(gaps))
        line = "  ".join(cells).rstrip()
        yield line if number else Heading(line)


def sparse_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str]
) -> Iterator[str]:
    """A table without the columns that are empty in every row. `right` names columns."""
    kept = [at for at in range(len(header)) if any(row[at] for row in rows)]
    titles = [header[at] for at in kept]
    numbers = [at for at, title in enumerate(titles) if title in right]
    return table(titles, ([row[at] for at in kept] for row in rows), numbers)


def caveat_lines(caveats: Sequence["Caveat"]) -> Iterator[str]:
    if caveats:
        yield from ("", Heading("Caveats"))
        yield from (f"- {caveat.message}" for caveat in caveats)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _style(text: str, colour: str | None = None) -> str:
    # click.echo itself drops the styling when the output is not a terminal.
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=True)
