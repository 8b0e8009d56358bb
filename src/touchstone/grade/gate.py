"""`--require LEVEL`: whether every indicator is shown to reach a level."""

from collections.abc import Sequence

from touchstone.contracts.scorecard import Gate, GateResult, Verdict
from touchstone.errors import TouchstoneError
from touchstone.text import listing, suggestion


def check_requirement(level: str, levels: Sequence[str]) -> None:
    if level not in levels:
        cause = f"--require names {level!r}, which is not a level of the score card."
        raise TouchstoneError.of("level_unknown", cause, suggestion(level, levels))


def gate(level: str, levels: Sequence[str], verdicts: Sequence[Verdict]) -> Gate:
    enough = set(levels[: levels.index(level) + 1])
    ids: dict[GateResult, list[str]] = {"met": [], "not_met": [], "inconclusive": []}
    for verdict in verdicts:
        ids[_result(verdict, enough)].append(verdict.id)
    if ids["not_met"]:
        reason = f"These are below {level}: {listing(ids['not_met'])}."
        return Gate(requirement=level, result="not_met", reason=reason)
    if ids["inconclusive"]:
        reason = f"The evidence does not settle whether these reach {level}: {listing(ids['inconclusive'])}."
        return Gate(requirement=level, result="inconclusive", reason=reason)
    return Gate(requirement=level, result="met", reason=f"Every indicator reaches {level}.")


def assured_level(verdict: Verdict) -> str | None:
    """The level that holds however the open rules turn out."""
    return verdict.between[1] if len(verdict.between) > 1 else verdict.level


def _result(verdict: Verdict, enough: set[str]) -> GateResult:
    if assured_level(verdict) in enough:
        return "met"
    if verdict.verdict == "indeterminate":
        return "inconclusive" if verdict.between[0] in enough else "not_met"
    return "not_met" if verdict.ungraded_cause in (None, "no_rule_holds") else "inconclusive"
