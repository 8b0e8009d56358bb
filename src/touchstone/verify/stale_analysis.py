"""Checks 2 to 4 of "Consistent": the estimates and the grade were made from the files that are here."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from touchstone.contracts import names
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import Problem
from touchstone.figures.freshness import record_sha256
from touchstone.files.digest import sha256_bytes
from touchstone.files.reader import read_text
from touchstone.verify.contents import Contents, Files

_ESTIMATE_AGAIN = "Run `touchstone estimate` again, and then `touchstone grade` if it was graded."
_GRADE_AGAIN = "Run `touchstone grade` again."
_MADE_WITH = {
    names.ESTIMATES: (names.ESTIMATES_CSV, names.GOLD, names.SCORECARD),
    names.SCORECARD: (names.SCORE_CARD, names.AUDIT, names.PRIOR),
}


def stale_analysis(contents: Contents, files: Files) -> Iterator[Problem]:
    """2 to 4. `bundle` refuses these, so in a sealed bundle each is a sign of tampering."""
    if not contents.foreign_estimates:
        hashes = {name: entry.sha256 for name, entry in files.items() if "/" not in name}
        yield from _orphans(files)
        for cause in _stale_estimates(contents, hashes):
            yield Problem("estimates_stale", cause, _ESTIMATE_AGAIN, path=names.ESTIMATES)
        if scorecard := contents.stored_scorecard:
            yield from _stale_grade(scorecard, contents.directory, hashes)
    elif contents.kind != "foreign":
        cause = "Touchstone did not write these estimates."
        yield Problem("estimates_stale", cause, _ESTIMATE_AGAIN, path=names.ESTIMATES)


def _orphans(files: Files) -> Iterator[Problem]:
    """2. What is made with a document appears only with it."""
    for document, companions in _MADE_WITH.items():
        for name in companions:
            if name in files and document not in files:
                cause = f"This belongs with a {document}, and there is none."
                yield Problem(
                    "file_orphaned", cause, "Remove it, or run the step that writes both.", path=name
                )


def _stale_estimates(contents: Contents, hashes: Mapping[str, str]) -> Iterator[str]:
    """3. The estimates name the rows, the labels and the record that are here."""
    if head := contents.estimates_head:
        for name in _changed({names.ITEMS: head.items_sha256, names.GOLD: head.gold_sha256}, hashes):
            yield _not_from("These estimates were", name, hashes)
        if head.record_sha256 != record_sha256(contents.record):
            yield "These estimates were made from another record of the run than the one here."


def _stale_grade(scorecard: Scorecard, directory: Path, hashes: Mapping[str, str]) -> Iterator[Problem]:
    """4. The grade names the estimates, the card, the audit and the prior that are here."""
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
