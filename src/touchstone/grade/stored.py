"""Grading again from the files that a grade left behind."""

from pathlib import Path

from msgspec import structs

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import TouchstoneError
from touchstone.figures.scorecard_store import sha256_if_present
from touchstone.files.reader import read_text
from touchstone.grade.compute import compute_scorecard
from touchstone.grade.gate import assured_level


def recompute_scorecard(
    record: RunRecord, estimates: Estimates, stored: Scorecard, prior: Prior | None
) -> Scorecard:
    """`stored` gives only the choices that were made: the requirement, and whether an audit was used."""
    directory = record.directory or Path()
    if prior and prior.compared_with != estimates.items_sha256:
        cause = "The changes since the prior run were computed from other rows than these."
        raise TouchstoneError.of("prior_stale", cause, "Grade again.", path=directory / names.PRIOR)
    scorecard = compute_scorecard(
        estimates,
        read_text(directory / names.SCORE_CARD),
        record,
        audit_text=read_text(directory / names.AUDIT) if stored.audit_sha256 else None,
        prior=prior,
        require=stored.gate.requirement if stored.gate else None,
    )
    return structs.replace(
        scorecard,
        estimates_sha256=sha256_if_present(directory / names.ESTIMATES),
        prior_sha256=sha256_if_present(directory / names.PRIOR) if prior else None,
        copied=stored.copied,
    )


def lost_grades(then: Scorecard | None, now: Scorecard | None) -> list[str]:
    """A sentence for each level that was awarded then, and would not be now."""
    if then is None or now is None:
        return []
    rank = {level: at for at, level in enumerate([*then.levels, None])}
    return [
        f"Today's rules would not award {assured_level(old)} for {old.id}. {new.reason}"
        for old, new in zip(then.indicators, now.indicators, strict=True)
        if rank[assured_level(new)] > rank[assured_level(old)]
    ]
