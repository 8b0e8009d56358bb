"""From the four findings to the level reached, and the sentence that names it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal, Self

from touchstone.contracts.verification import LEVELS, Check, Level
from touchstone.errors import Problem, TouchstoneError
from touchstone.text import count

_PROBLEMS_NAMED = 50

_SHOWN: dict[Level, str] = {
    "intact": "the files match their manifest",
    "consistent": "the files match their manifest and each other",
    "recomputed": "every figure and grade follows from the rows",
    "authentic": "every figure and grade follows from the rows, and this is the bundle you were told to trust",
}


@dataclass(frozen=True)
class Finding:
    result: Literal["passed", "failed", "not_checked"]
    detail: str
    problems: tuple[Problem, ...] = ()

    @classmethod
    def unchecked(cls, why: str) -> Self:
        return cls("not_checked", why)

    @classmethod
    def unless(cls, problems: Iterable[Problem], shown: str) -> Self:
        """Passed, having shown `shown`, unless there are problems."""
        named = tuple(islice(_with_those_raised(problems), _PROBLEMS_NAMED + 1))
        if not named:
            return cls("passed", shown)
        if len(named) > _PROBLEMS_NAMED:
            detail = f"More than {_PROBLEMS_NAMED} problems; the first are named."
            return cls("failed", detail, named[:_PROBLEMS_NAMED])
        return cls("failed", f"{count(len(named), 'problem')}.", named)


def _with_those_raised(problems: Iterable[Problem]) -> Iterator[Problem]:
    """A file that cannot be read fails the check that needed it."""
    try:
        yield from problems
    except TouchstoneError as error:
        yield from (problem for problem in error.problems if problem.severity == "error")


def checks(findings: Mapping[Level, Finding]) -> tuple[Check, ...]:
    return tuple(
        Check(name=name, result=findings[name].result, detail=findings[name].detail) for name in LEVELS
    )


def level_reached(findings: Mapping[Level, Finding]) -> Level | None:
    if any(finding.result == "failed" for finding in findings.values()):
        return None
    passed = list(takewhile(lambda name: findings[name].result == "passed", LEVELS))
    return passed[-1] if passed else None


def conclusion(findings: Mapping[Level, Finding], qualifications: Iterable[str] = ()) -> str:
    level = level_reached(findings)
    if level is None:
        failed = ", ".join(name for name in LEVELS if findings[name].result == "failed")
        return f"Level reached: none. Do not rely on this bundle (failed: {failed})."
    only = "" if level in ("recomputed", "authentic") else " only"
    sentences = [f"Level reached: {level}{only} ({_SHOWN[level]}).", *qualifications]
    if findings["authentic"].result != "passed":
        sentences.append("Without a trusted hash or signature, a wholly fabricated bundle would also pass.")
    return " ".join(sentences)
