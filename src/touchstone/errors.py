"""The one error root. Every problem carries its place, its cause and its remedy."""

import re
import warnings
from collections.abc import Iterable
from os import PathLike
from typing import Literal, Self

from msgspec import Struct

_OPTION = re.compile(r"(?<![\w-])(?:--[a-z]|-[os]\b)")


class Problem(Struct, frozen=True):
    """`code` is stable and meant for programs; `line` and `column` count from 1."""

    code: str
    message: str
    remedy: str | None = None
    severity: Literal["error", "warning"] = "error"
    path: str | None = None
    line: int | None = None
    column: int | None = None
    subject: str | None = None

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line, self.column) if part is not None)

    def __str__(self) -> str:
        return " ".join(filter(None, (self.place and f"{self.place}:", self.message, self.remedy)))


class TouchstoneError(Exception):
    """Everything that was found wrong, so that it can all be fixed in one go."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems
        if _OPTION.search(str(self)):  # only a traceback shows a note
            self.add_note("From Python, an option is a keyword: --plan-dir is plan_dir=, and -o is out=.")

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @classmethod
    def of(
        cls,
        code: str,
        message: str,
        remedy: str,
        *,
        path: str | PathLike[str] | None = None,
        line: int | None = None,
        subject: str | None = None,
    ) -> Self:
        place = None if path is None else str(path)
        return cls(Problem(code, message, remedy, path=place, line=line, subject=subject))


class TouchstoneWarning(UserWarning):
    """What a command prints as a warning, for a function whose result has no place for it."""


def warn_caller(problems: Iterable[Problem]) -> None:
    """Each warning points at the line that called the caller."""
    for problem in problems:
        warnings.warn(str(problem), TouchstoneWarning, stacklevel=3)


def warning(code: str, message: str, remedy: str | None = None, *, subject: str | None = None) -> Problem:
    return Problem(code, message, remedy, severity="warning", subject=subject)


def raise_errors(problems: Iterable[Problem]) -> list[Problem]:
    """Raise all the problems if any is an error; otherwise return them, all warnings."""
    found = list(dict.fromkeys(problems))
    if any(problem.severity == "error" for problem in found):
        raise TouchstoneError(*found)
    return found


def in_file_order(problems: list[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)
