"""Advice to resume, as the command that was typed, so that none of its options is lost."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import click
from msgspec.structs import replace

from touchstone.errors import Problem
from touchstone.run.failures import resume_command


def with_own_command(problems: Sequence[Problem], arguments: Mapping[str, Any]) -> list[Problem]:
    typed = click.get_current_context().meta.get("typed", ())
    own = shlex.join(["touchstone", *typed, *["--resume"] * (not arguments["resume"])])
    general = resume_command(arguments["out"] or arguments["source"])

    def remedy(problem: Problem) -> str | None:
        if problem.code == "interrupted" and not problem.remedy:
            return f"To go on: {own}"
        if (
            problem.code.startswith("budget_") and problem.remedy
        ):  # the run remembers the budgets that were typed
            return problem.remedy.replace(general, re.sub(r" --budget[ =][\w.]+=[\w.+-]+(?= |$)", "", own))
        # Another lock's run can be continued only from its own directory.
        return (
            problem.remedy.replace(general, own)
            if problem.remedy and problem.code != "plan_changed"
            else problem.remedy
        )

    return [replace(problem, remedy=remedy(problem)) for problem in problems]
