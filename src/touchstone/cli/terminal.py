"""Printing for a person. Whatever text a file supplied is shown and never obeyed."""

import io
import os
import sys
from collections.abc import Iterable
from typing import TextIO

import click

from touchstone.errors import Problem
from touchstone.present.plain import Heading, caveat_lines, table
from touchstone.text import inert

__all__ = ["Heading", "abandon_output", "caveat_lines", "say", "show", "show_problems", "table"]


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
        say(f"{label} " + "\n  ".join(map(inert, lines)))


def say(text: str) -> None:
    """On stderr. A log that is full or closed changes no result, and must stop no run that is being paid for."""
    try:
        click.echo(text, err=True)
    except OSError:
        _discard(sys.stderr)


def abandon_output(error: OSError, code: int) -> int:
    """The exit code once stdout has failed. A gate keeps its own, and a reader that left early is no error."""
    _discard(sys.stdout)
    if isinstance(error, BrokenPipeError):
        return code
    cause = f"The output could not be written: {error.strerror or error}."
    show_problems([Problem("os_error", cause, "Send it somewhere else. Any files were written as usual.")])
    return code or 1


def _discard(stream: TextIO) -> None:
    """Or Python would try the rest of the buffer again as it exits, and change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _style(text: str, colour: str | None = None) -> str:
    # click.echo itself drops the styling when the output is not a terminal.
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=True)
