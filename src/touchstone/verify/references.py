"""Whether the estimates and the grade name the files that lie beside them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from touchstone.contracts import names
from touchstone.contracts.ledger import RunFinished
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import Problem
from touchstone.figures.freshness import record_sha256
from touchstone.files.digest import FileEntry, sha256_bytes
from touchstone.files.reader import read_text
from touchstone.verify.contents import Contents

_ESTIMATE_AGAIN = "Run `touchstone estimate` again, and then `touchstone grade` if it was graded."
_GRADE_AGAIN = "Run `touchstone grade` again."
_MADE_WITH = {
    names.ESTIMATES: (names.ESTIMATES_CSV, names.GOLD, names.SCORECARD),
    names.SCORECARD: (names.SCORE_CARD, names.AUDIT, names.PRIOR),
}


def stale_references(contents: Contents, files: Mapping[str, FileEntry]) -> Iterator[Problem]:
    """`bundle` refuses these, so in a sealed bundle each is a sign of tampering."""
    if contents.foreign_estimates:
        if contents.kind != "foreign":
            yield Problem(
                "estimates_stale",
                "Touchstone did not write these estimates.",
                _ESTIMATE_AGAIN,
                path=names.ESTIMATES,
            )
        return
    for document, companions in _MADE_WITH.items():
        for name in companions:
            if name in files and document not in files:
                remedy = "Remove it, or run the step that writes both."
                yield Problem(
                    "file_orphaned", f"This belongs with a {document}, and there is none.", remedy, path=name
                )
    hashes = {name: entry.sha256 for name, entry in files.items() if "/" not in name}
    if head := contents.estimates_head:
        changed = _changed({names.ITEMS: head.items_sha256, names.GOLD: head.gold_sha256}, hashes)
        causes = [_not_from("These estimates were", name, hashes) for name in changed]
        if head.record_sha256 != record_sha256(contents.record):
            causes.append("These estimates were made from another record of the run than the one here.")
        yield from (
            Problem("estimates_stale", cause, _ESTIMATE_AGAIN, path=names.ESTIMATES) for cause in causes
        )
    if scorecard := contents.stored_scorecard:
        yield from _stale_grade(scorecard, contents.directory, hashes)


def changed_since_recorded(contents: Contents, files: Mapping[str, FileEntry]) -> Iterator[Problem]:
    """The rows against the hash that the import, or the ledger's last entry, gives them."""
    record = contents.record
    closing = record.ledger[-1] if record.chained else None
    recorder = closing if isinstance(closing, RunFinished) else record.imported
    if recorder and recorder.items_sha256 != (files[names.ITEMS].sha256 if names.ITEMS in files else None):
        message = f"These are not the rows that the {'run' if closing else 'import'} recorded."
        yield Problem("items_mismatch", message, "Restore them, or make them again.", path=names.ITEMS)


def _stale_grade(scorecard: Scorecard, directory: Path, hashes: Mapping[str, str]) -> Iterator[Problem]:
    named = {
        names.ESTIMATES: scorecard.estimates_sha256,
        names.SCORE_CARD: scorecard.score_card_sha256,
        names.AUDIT: scorecard.audit_sha256,
        names.PRIOR: scorecard.prior_sha256,
    }
    # A grade names these two by their text, whatever their line ends.
    texts = (name for name in (names.SCORE_CARD, names.AUDIT) if name in hashes)
    hashes = {**hashes, **{name: sha256_bytes(read_text(directory / name).encode()) for name in texts}}
    for name in _changed(named, hashes):
        remedy = _GRADE_AGAIN if named[name] else f"Grade again with {name}, or remove it."
        yield Problem("grade_stale", _not_from("This grade was", name, hashes), remedy, path=names.SCORECARD)


def _changed(named: Mapping[str, str | None], hashes: Mapping[str, str]) -> list[str]:
    return [name for name, sha256 in named.items() if sha256 != hashes.get(name)]


def _not_from(subject: str, name: str, hashes: Mapping[str, str]) -> str:
    if name in hashes:
        return f"{subject} not made from the {name} that is here."
    return f"{subject} made with {name}, which is not here."
