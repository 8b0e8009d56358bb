"""`grade`."""

from typing import TYPE_CHECKING

from touchstone.contracts.arguments import Location
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import warn_caller
from touchstone.workflows.grade import GradeOptions, grade_in_full

if TYPE_CHECKING:
    from touchstone.contracts.arguments import Frame


def grade(
    run: "Location | Estimates | Frame",
    score_card: Location | None = None,
    *,
    audit: Location | None = None,
    prior: Location | None = None,
    require: str | None = None,
    out: Location | None = None,
) -> Scorecard:
    """Hold a run's estimates against a card, by default the frozen one, and write scorecard.json.

    `audit` holds an assessor's responses, `prior` is an earlier run or bundle, and `require` is the level
    that `.gate` asks of every indicator. For a frame, or the estimates of one, nothing is written.
    """
    scorecard, warnings = grade_in_full(run, GradeOptions(score_card, audit, prior, require), out)
    warn_caller(warnings)
    return scorecard
