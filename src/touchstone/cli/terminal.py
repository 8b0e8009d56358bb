"""Printing for a person. Whatever text a file supplied is shown and never obeyed."""

import io
import os
import sys
from collections.abc import Iterable

import click

from touchstone.errors import Problem
from touchstone.present.plain import Heading, caveat_lines, table
from touchstone.text import inert

__all__ = ["Heading", "caveat_lines", "show", "show_problems", "table"]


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


def _style(text: str, colour: str | None = None) -> str:
    # click.echo itself drops the styling when the output is not a terminal.
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=True)
