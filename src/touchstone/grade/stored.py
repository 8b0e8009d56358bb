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
from touchstone.files.json_documents import read_json
from touchstone.files.reader import read_text
from touchstone.grade.compute import compute_scorecard


def recompute_scorecard(record: RunRecord, estimates: Estimates, stored: Scorecard) -> Scorecard:
    """`stored` gives only the choices that were made: the requirement, and whether an audit was used."""
    directory = record.directory or Path()
    prior = read_json(directory / names.PRIOR, Prior) if stored.prior_sha256 else None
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
