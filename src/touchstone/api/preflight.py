"""What `evaluate` checks first, so that a mistake in a late step's options costs no run."""

from pathlib import Path
from typing import NamedTuple

from touchstone.api.arguments import Location
from touchstone.api.verify import opened
from touchstone.bundle.layout import unaccounted
from touchstone.bundle.record_reader import read_record
from touchstone.cards.reader import read_audit, read_card
from touchstone.cards.scope import check_against_lock, groupings
from touchstone.contracts import names
from touchstone.contracts.lock import Lock
from touchstone.errors import TouchstoneError, raise_errors
from touchstone.files.atomic import PARTIAL_SUFFIX, refuse_sealed
from touchstone.files.digest import walk
from touchstone.files.reader import read_text, require_file
from touchstone.grade.gate import check_requirement


class Choices(NamedTuple):
    score_card: Location | None
    audit: Location | None
    prior: Location | None
    require: str | None
    gold: Location | None
    sign: Location | None


class Grading(NamedTuple):
    has_card: bool
    groupings: tuple[tuple[str, ...], ...] = ()


def check_destination(source: Path, out: Location | None) -> Path:
    """The directory that will become the bundle."""
    if source.is_dir() and out is not None and Path(out).resolve() != source.resolve():
        cause = "This is a run, and a run is sealed where it lies."
        raise TouchstoneError.of("usage", cause, "Leave out -o, or copy the run first.", path=source)
    if not source.is_dir() and out is None:
        raise TouchstoneError.of("usage", "A plan needs a place for its bundle.", "Add -o DIR.", path=source)
    directory = source if out is None else Path(out)
    refuse_sealed(directory)
    if not source.is_dir() and directory.is_dir() and _holds_other_files(directory):
        cause = "This directory holds other files, and it would become the bundle."
        raise TouchstoneError.of("directory_not_empty", cause, "Choose a new one with -o.", path=directory)
    return directory


def check_choices(choices: Choices, lock: Lock | None) -> Grading:
    for path in filter(None, (choices.gold, choices.sign)):
        require_file(Path(path))
    text = read_text(Path(choices.score_card)) if choices.score_card else lock.score_card if lock else None
    if text is None:
        if choices.audit or choices.prior or choices.require:
            cause = "--audit, --prior and --require apply to a grade, and there is no score card."
            raise TouchstoneError.of(
                "score_card_missing", cause, "Name one in the plan's `score_card`, or with -s."
            )
        return Grading(has_card=False)
    card = read_card(text, str(choices.score_card or names.LOCK))
    audit = (
        read_audit(read_text(Path(choices.audit)), str(choices.audit), card.value) if choices.audit else None
    )
    raise_errors(
        [
            *card.problems,
            *(check_against_lock(card, lock) if lock else ()),
            *(audit.problems if audit else ()),
        ]
    )
    if choices.require is not None:
        check_requirement(choices.require, card.value.levels)
    if choices.prior:
        with opened(choices.prior):
            pass
    return Grading(True, groupings(card.value, lock.access_tier if lock else None))


def _holds_other_files(directory: Path) -> bool:
    if not (directory / names.LEDGER).exists():
        lock_files = (
            names.LOCK,
            names.PLAN_HASH,
            names.PLAN_ORIGIN,
            names.ANCHORS,
            names.INPUTS,
            names.ATTACHMENTS,
        )
        present = (entry.name for entry in directory.iterdir())
        return any(name not in lock_files and not name.endswith(PARTIAL_SUFFIX) for name in present)
    files = [path for path in walk(directory).regular if not path.endswith(PARTIAL_SUFFIX)]
    outside_units = [path for path in files if not path.startswith(f"{names.RUNS}/")]
    return any(unaccounted("run", outside_units, read_record(directory)))
