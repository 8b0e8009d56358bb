"""Grading a run against a score card."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from touchstone.api.arguments import Location
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.contracts import limits, names
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import TouchstoneError, raise_errors, warn_caller
from touchstone.figures.freshness import record_sha256
from touchstone.figures.scorecard_store import sha256_if_present, store
from touchstone.files.atomic import is_sealed, refuse_sealed
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import decode_json
from touchstone.files.reader import read_bytes, read_text
from touchstone.grade.compute import card_document, compute_scorecard

if TYPE_CHECKING:
    import pandas
    import polars


def grade(
    run: "Location | Estimates | polars.DataFrame | pandas.DataFrame",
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
    if not isinstance(run, str | PathLike):
        from touchstone.api.grading_frames import grade_in_memory

        scorecard, warnings = grade_in_memory(run, score_card, audit, require, needs_run=prior or out)
        warn_caller(warnings)
        return scorecard
    if not Path(run).is_dir():
        remedy = "Give the directory of a run."
        raise TouchstoneError.of("file_missing", "There is no such directory.", remedy, path=run)
    directory = Path(run)
    destination = directory if out is None else Path(out)
    refuse_sealed(destination)
    _refuse_unverified(directory)
    record = read_record(directory)
    card_text, card_path = _card(record, directory, score_card)
    audit_text = None if audit is None else read_text(Path(audit))
    source = estimates_path(directory, destination)
    content = _estimates_bytes(source, directory)
    estimates = _fresh(content, source, record, directory)
    earlier = None if prior is None else _prior(Path(prior), card_text, card_path, record, estimates)
    scorecard = compute_scorecard(
        estimates,
        card_text,
        record,
        audit_text=audit_text,
        prior=earlier,
        require=require,
        card_path=card_path,
        audit_path=str(audit),
    )
    scorecard = structs.replace(scorecard, estimates_sha256=sha256_bytes(content))
    texts = {names.SCORE_CARD: card_text} | ({} if audit_text is None else {names.AUDIT: audit_text})
    return store(scorecard, destination, texts, earlier)


def estimates_path(directory: Path, destination: Path) -> Path:
    """Estimates that were written elsewhere, as they must be for a sealed run, come first."""
    elsewhere = destination / names.ESTIMATES
    return elsewhere if elsewhere.exists() else directory / names.ESTIMATES


def _refuse_unverified(directory: Path) -> None:
    """A grade said to be of a sealed bundle must rest on what was sealed."""
    if is_sealed(directory):
        from touchstone.api.verify import opened

        with opened(directory):
            pass


def _card(record: RunRecord, directory: Path, given: Location | None) -> tuple[str, str]:
    if given is not None:
        return read_text(Path(given)), str(given)
    if record.lock is None or record.lock.score_card is None:
        cause = "No score card was frozen with this run."
        raise TouchstoneError.of("score_card_missing", cause, "Name one with -s CARD.", path=directory)
    return record.lock.score_card, f"{directory / names.LOCK} (its score card)"


def _estimates_bytes(path: Path, directory: Path) -> bytes:
    if not path.exists():
        remedy = f"Run `touchstone estimate {directory}` first."
        raise TouchstoneError.of("estimates_missing", "This run has no estimates yet.", remedy, path=path)
    return read_bytes(path, limits.JSON_BYTES)


def _fresh(content: bytes, path: Path, record: RunRecord, directory: Path) -> Estimates:
    elsewhere = "" if path.parent == directory else f" -o {path.parent}"
    remedy = f"Run `touchstone estimate {directory}{elsewhere}` again."
    try:
        estimates = decode_json(content, Estimates, path)
    except TouchstoneError:
        cause = "These estimates are damaged, or were written by another tool."
        raise TouchstoneError.of("file_malformed", cause, remedy, path=path) from None
    if estimates.items_sha256 and not (directory / names.ITEMS).exists():
        cause = "The rows that these estimates were made from are not here, so they cannot be checked."
        remedy = f"Name the directory that holds {names.ITEMS}: `touchstone grade RUN -o {path.parent}`."
        raise TouchstoneError.of("estimates_stale", cause, remedy, path=directory)
    gold = sha256_if_present(path.with_name(names.GOLD)) or sha256_if_present(directory / names.GOLD)
    changed = {
        "rows have": estimates.items_sha256 != sha256_if_present(directory / names.ITEMS),
        "record has": estimates.record_sha256 != record_sha256(record),
        "gold labels have": estimates.gold_sha256 not in (None, gold),
    }
    if what := next(filter(changed.get, changed), None):
        cause = f"The run's {what} changed since these estimates were made."
        raise TouchstoneError.of("estimates_stale", cause, remedy, path=path)
    return estimates


def _prior(path: Path, card_text: str, card_path: str, record: RunRecord, estimates: Estimates) -> Prior:
    from touchstone.api.verify import opened
    from touchstone.grade.priors import take_prior

    document = card_document(card_text, card_path)
    raise_errors(document.problems)
    with opened(path) as earlier:
        same_place = record.directory is not None and earlier.directory.samefile(record.directory)
        if same_place or (record.chained and record.ledger and record.ledger == earlier.record.ledger):
            cause = "The prior is the very run that is being graded."
            raise TouchstoneError.of("prior_is_this_bundle", cause, "Give an earlier run.", path=path)
        if earlier.estimates is None:
            cause = "The prior is a comparison, not a run."
            raise TouchstoneError.of("score_card_error", cause, "Give an earlier run.", path=path)
        seal = earlier.verification.sha256 if earlier.verification else None
        return take_prior(document.value, record, estimates, earlier.record, earlier.estimates, seal)
