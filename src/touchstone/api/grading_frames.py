"""Grading a frame, or the estimates of one, with no run directory."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from touchstone.api.arguments import Location
from touchstone.api.estimate import estimate_in_full
from touchstone.bundle.record import RunRecord
from touchstone.cards.scope import groupings
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import read_text
from touchstone.grade.compute import card_document, compute_scorecard

_REGROUP = "Give `grade` the frame itself, or pass these keys to `estimate` as `by`."


def grade_in_memory(
    source: Any,
    score_card: Location | None,
    audit: Location | None,
    require: str | None,
    *,
    needs_run: object,
) -> tuple[Scorecard, list[Problem]]:
    if score_card is None:
        raise TouchstoneError.of("score_card_missing", "There is no score card.", "Give the path of one.")
    if needs_run:
        remedy = "Save the frame, and make a run of it with `import_results`."
        raise TouchstoneError.of("usage", "`prior` and `out` need a run directory.", remedy)
    text = read_text(Path(score_card))
    card = card_document(text, str(score_card))
    raise_errors(card.problems)
    if isinstance(source, Estimates):
        _refuse_those_of_a_run(source)
        estimates, warnings = source, list[Problem]()
    else:
        estimates, _, warnings = estimate_in_full(source, also_by=groupings(card.value))
    try:
        scorecard = compute_scorecard(
            estimates,
            text,
            RunRecord(),
            audit_text=None if audit is None else read_text(Path(audit)),
            require=require,
            card_path=str(score_card),
            audit_path=str(audit),
        )
    except TouchstoneError as error:
        problems = (
            replace(each, remedy=_REGROUP) if each.code == "grouping_not_estimated" else each
            for each in error.problems
        )
        raise TouchstoneError(*problems, *warnings) from None
    return scorecard, warnings


def _refuse_those_of_a_run(estimates: Estimates) -> None:
    if estimates.items_sha256 or any(each.summary_only for each in estimates.estimates):
        cause = "These are the estimates of a run, whose grade also rests on its plan and access tier."
        raise TouchstoneError.of("usage", cause, "Give `grade` the run's directory.")
