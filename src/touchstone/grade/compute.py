"""A scorecard from what a run directory stores, and from nothing else."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec

from touchstone import __version__
from touchstone.bundle.record import RunRecord
from touchstone.cards.reader import read_audit, read_card
from touchstone.contracts import names
from touchstone.contracts.card import ScoreCard
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import in_file_order, raise_errors
from touchstone.files.digest import sha256_bytes
from touchstone.grade.figure_index import FigureIndex
from touchstone.grade.gate import check_requirement, gate
from touchstone.grade.grader import Grader
from touchstone.grade.pack_pairs import PackPairs
from touchstone.grade.verdicts import Scale

METHOD = "score_card/1"


# A grade needs its card at several steps, and a large one takes longer to read than to apply.
card_document = lru_cache(maxsize=2)(read_card)


def compute_scorecard(
    estimates: Estimates,
    card_text: str,
    record: RunRecord,
    *,
    audit_text: str | None = None,
    prior: Prior | None = None,
    require: str | None = None,
    card_path: Path | str = names.SCORE_CARD,
    audit_path: Path | str = names.AUDIT,
) -> Scorecard:
    """The two paths only place errors."""
    document = card_document(card_text, str(card_path))
    card = document.value
    answers = None if audit_text is None else read_audit(audit_text, audit_path, card)
    raise_errors([*document.problems, *(answers.problems if answers else ())])
    if require is not None:
        check_requirement(require, card.levels)
    audit, tier = answers.value if answers else None, record.lock.access_tier if record.lock else None
    index = FigureIndex(estimates, directory=str(record.directory or "DIR"))
    grader = Grader(Scale(card, tier), index, audit, prior, PackPairs(card, record, index, None))
    verdicts = grader.verdicts()
    raise_errors(in_file_order([document.problem(*parts) for parts in grader.mistakes]))
    frozen = _is_frozen(card, card_text, record)
    return Scorecard(
        scorecard_format=index.edition.file_format,
        edition=estimates.edition,
        touchstone_version=__version__,
        method=METHOD,
        score_card_name=card.score_card_name,
        score_card_sha256=sha256_bytes(card_text.encode()),
        score_card_frozen=frozen,
        access_tier=tier,
        levels=card.levels,
        plan_sha256=record.plan_hash,
        prior_plan_sha256=prior.plan_sha256 if prior else None,
        prior_items_sha256=prior.estimates.items_sha256 if prior else None,
        audit_name=audit.audit_name if audit else None,
        audit_assessor=audit.assessor if audit else None,
        audit_sha256=None if audit_text is None else sha256_bytes(audit_text.encode()),
        indicators=tuple(verdicts),
        gate=None if require is None else gate(require, card.levels, verdicts),
        caveats=(*estimates.caveats, *_caveats(card, record, frozen), *_prior_caveats(prior)),
    )


def _is_frozen(card: ScoreCard, text: str, record: RunRecord) -> bool:
    """Comments and layout may change; what the card says may not."""
    frozen = record.lock.score_card if record.lock else None
    return frozen is not None and (frozen == text or card_document(frozen, names.LOCK).value == card)


def _caveats(card: ScoreCard, record: RunRecord, frozen: bool) -> Iterator[Caveat]:
    if not frozen:
        replaced = record.lock is not None and record.lock.score_card is not None
        cause = "it differs from the one frozen with the plan" if replaced else "none was frozen beforehand"
        code = "card_replaced_after_run" if replaced else "card_chosen_after_run"
        yield Caveat(code, f"The score card was chosen after the run: {cause}.")
    if record.lock is None and (card.tier_ceilings or any(each.tier_ceilings for each in card.indicators)):
        yield Caveat("tier_unknown", "The access tier is not known, so the card's lowest ceiling applies.")


def _prior_caveats(prior: Prior | None) -> Iterator[Caveat]:
    if prior is None:
        return
    if prior.bundle_sha256 is None:
        yield Caveat("prior_unsealed", "The prior run was not sealed, so its files could not be checked.")
    yield Caveat(
        "prior_not_enclosed",
        "The prior run's rows are not kept here, so its figures and the changes since it are as recorded.",
    )
    for caveat in prior.estimates.caveats:
        yield msgspec.structs.replace(
            caveat, code=f"prior_{caveat.code}", message=f"Prior run: {caveat.message}"
        )
