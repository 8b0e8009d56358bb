"""Grading a run against a score card."""

import shlex
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.cards.scope import cost_quantiles, groupings, optional_metrics
from touchstone.contracts import limits, names
from touchstone.contracts.arguments import Location
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.figures.editions import current, numbered
from touchstone.figures.freshness import record_sha256
from touchstone.figures.scorecard_store import sha256_if_present, store
from touchstone.files.atomic import is_sealed, refuse_sealed
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import decode_json
from touchstone.files.reader import read_bytes, read_text
from touchstone.grade.compute import card_document, compute_scorecard
from touchstone.verify.contents import EstimatesHead

_REGROUP = "Give `grade` the frame itself, or pass these keys to `estimate` as `by`."


class GradeOptions(NamedTuple):
    score_card: Location | None = None
    audit: Location | None = None
    prior: Location | None = None
    require: str | None = None


def grade_in_full(run: Any, options: GradeOptions, out: Location | None) -> tuple[Scorecard, list[Problem]]:
    """The grade of a run, a frame or a frame's estimates, and what deserves a warning."""
    if isinstance(run, str | PathLike):
        return grade_run(run, options, out), []
    return _grade_in_memory(run, options, out)


def grade_run(run: Location, options: GradeOptions, out: Location | None = None) -> Scorecard:
    score_card, audit, prior, require = options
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
    _refuse_foreign(content, source, directory, destination)
    estimates = _fresh(content, source, record, directory)
    quantiles = {*estimates.settings.quantiles, *cost_quantiles(card_document(card_text, card_path).value)}
    # No new grade is given under earlier rules.
    if numbered(estimates.edition) is not current() or len(quantiles) > len(estimates.settings.quantiles):
        from touchstone.workflows.estimate import estimate_in_full

        gold = source.with_name(names.GOLD) if estimates.gold_sha256 else None
        choices: dict[str, Any] = structs.asdict(estimates.settings) | {
            "gold": gold if gold and gold.exists() else None,
            "quantiles": sorted(quantiles),
        }
        estimates, (written, *_), _ = estimate_in_full(directory, out=destination, **choices)
        content = read_bytes(written, limits.JSON_BYTES)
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
        from touchstone.workflows.verify import opened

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


def _refuse_foreign(content: bytes, path: Path, directory: Path, destination: Path) -> None:
    with suppress(msgspec.DecodeError):
        if msgspec.json.decode(content, type=EstimatesHead).estimates_format is None:
            elsewhere = [] if destination == directory else ["-o", str(destination)]
            command = shlex.join(["touchstone", "estimate", str(directory), *elsewhere])
            cause = (
                "These estimates were written by another tool, such as touchstone-dqi, and are not graded."
            )
            remedy = f"Estimate its rows afresh, and then grade in the same way: {command}"
            raise TouchstoneError.of("estimates_foreign", cause, remedy, path=path)


def _fresh(content: bytes, path: Path, record: RunRecord, directory: Path) -> Estimates:
    elsewhere = "" if path.parent == directory else f" -o {path.parent}"
    remedy = f"Run `touchstone estimate {directory}{elsewhere}` again."
    try:
        estimates = decode_json(content, Estimates, path)
    except TouchstoneError:
        cause = "These estimates are damaged, or were written by a later Touchstone."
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
    from touchstone.grade.priors import take_prior
    from touchstone.workflows.verify import opened

    document = card_document(card_text, card_path)
    raise_errors(document.problems)
    with opened(path) as earlier:
        same_place = record.directory is not None and earlier.directory.samefile(record.directory)
        if same_place or (record.chained and record.ledger and record.ledger == earlier.record.ledger):
            cause = "The prior is the very run that is being graded."
            raise TouchstoneError.of("prior_is_this_bundle", cause, "Give an earlier run.", path=path)
        if (before := earlier.estimates_under(current())) is None:
            cause = "The prior is a comparison, not a run."
            raise TouchstoneError.of("score_card_error", cause, "Give an earlier run.", path=path)
        seal = earlier.verification.sha256 if earlier.verification else None
        return take_prior(document.value, record, estimates, earlier.record, before, seal)


def _grade_in_memory(
    source: Any, options: GradeOptions, out: Location | None
) -> tuple[Scorecard, list[Problem]]:
    score_card, audit, prior, require = options
    if score_card is None:
        raise TouchstoneError.of("score_card_missing", "There is no score card.", "Give the path of one.")
    if prior or out:
        remedy = "Save the frame, and make a run of it with `import_results`."
        raise TouchstoneError.of("usage", "`prior` and `out` need a run directory.", remedy)
    text = read_text(Path(score_card))
    card = card_document(text, str(score_card))
    raise_errors(card.problems)
    if isinstance(source, Estimates):
        _refuse_those_of_a_run(source)
        estimates, warnings = source, list[Problem]()
    else:
        from touchstone.workflows.estimate import estimate_in_full

        estimates, _, warnings = estimate_in_full(
            source,
            also_by=groupings(card.value),
            optional=optional_metrics(card.value),
            quantiles=cost_quantiles(card.value),
        )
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
            structs.replace(each, remedy=_REGROUP) if each.code == "grouping_not_estimated" else each
            for each in error.problems
        )
        raise TouchstoneError(*problems, *warnings) from None
    return scorecard, warnings


def _refuse_those_of_a_run(estimates: Estimates) -> None:
    if estimates.items_sha256 or any(each.summary_only for each in estimates.estimates):
        cause = "These are the estimates of a run, whose grade also rests on its plan and access tier."
        raise TouchstoneError.of("usage", cause, "Give `grade` the run's directory.")
