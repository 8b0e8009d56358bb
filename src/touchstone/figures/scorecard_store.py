"""Writing a grade with copies of what it was made from, and removing them again.

A file that a person keeps under one of these names is never overwritten or removed.
"""

from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from touchstone.contracts import names
from touchstone.contracts.prior import Prior
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import TouchstoneError
from touchstone.files.atomic import write_bytes
from touchstone.files.digest import sha256_file
from touchstone.files.json_documents import read_json, write_json
from touchstone.files.reader import read_text


def store(scorecard: Scorecard, directory: Path, texts: Mapping[str, str], prior: Prior | None) -> Scorecard:
    """scorecard.json goes last and names the others by hash, so a grade that was cut short shows as stale."""
    earlier = _copies(directory)
    to_write = [name for name, text in texts.items() if name in earlier or not _holds(directory / name, text)]
    copied = (*to_write, names.PRIOR) if prior else tuple(to_write)
    for name in copied:
        if name not in earlier and (directory / name).exists():
            cause = "The grade keeps a copy under this name, and would overwrite a different file."
            raise TouchstoneError.of(
                "file_exists", cause, "Move it, or write elsewhere with -o.", path=directory / name
            )
    for name in to_write:
        write_bytes(directory / name, texts[name].encode())
    if prior:
        write_json(directory / names.PRIOR, prior)
    prior_sha256 = sha256_file(directory / names.PRIOR) if prior else None
    scorecard = structs.replace(scorecard, copied=copied, prior_sha256=prior_sha256)
    write_json(directory / names.SCORECARD, scorecard)
    for name in earlier.difference(copied):
        (directory / name).unlink()
    return scorecard


def remove_grade(directory: Path) -> None:
    for name in (*_copies(directory), names.SCORECARD):
        (directory / name).unlink(missing_ok=True)


def sha256_if_present(path: Path) -> str | None:
    return sha256_file(path) if path.is_file() else None


def _copies(directory: Path) -> set[str]:
    """The files that the last grade wrote here, and that nobody has edited since."""
    try:
        last = read_json(directory / names.SCORECARD, Scorecard)
    except TouchstoneError:
        return set()
    hashes = {
        names.SCORE_CARD: last.score_card_sha256,
        names.AUDIT: last.audit_sha256,
        names.PRIOR: last.prior_sha256,
    }
    written = {name: digest for name, digest in hashes.items() if digest and name in last.copied}
    return {name for name, digest in written.items() if sha256_if_present(directory / name) == digest}


def _holds(path: Path, text: str) -> bool:
    try:
        return read_text(path) == text
    except TouchstoneError:
        return False
