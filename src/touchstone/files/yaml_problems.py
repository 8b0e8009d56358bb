"""The problems of one YAML file, of which there is a limit."""

from typing import Literal, NoReturn

from touchstone.contracts import limits
from touchstone.errors import Problem, TouchstoneError

At = tuple[str | int, ...]  # the keys and indexes that lead to a value
Place = tuple[int, int | None]  # line and column
Severity = Literal["error", "warning"]


class Reporter:
    """Every check of a file makes its problems here, so that none of them can go on finding more for ever."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.errors: dict[Problem, None] = {}

    def report(
        self, place: Place, at: At, code: str, message: str, remedy: str, severity: Severity = "error"
    ) -> Problem:
        problem = Problem(code, message, remedy, severity, self.path, *place, dotted(at) or None)
        if severity == "error":
            if len(self.errors) == limits.YAML_ERRORS and problem not in self.errors:
                cause = f"Only the first {limits.YAML_ERRORS} errors are shown."
                last = Problem("more_problems", cause, "Mend these and try again.", path=self.path)
                raise TouchstoneError(*self.errors, last)
            self.errors[problem] = None
        return problem

    def stop(self, place: Place, code: str, message: str, remedy: str) -> NoReturn:
        self.report(place, (), code, message, remedy)
        raise TouchstoneError(*self.errors)


def dotted(at: At) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at).removeprefix(".")
