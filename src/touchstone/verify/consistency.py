"""Consistent: the files of a bundle agree with each other.

The numbers are those of the checks under "Consistent" in docs/bundle-format.md. Those that are public
here need no rows, and `bundle` or `run --resume` asks them too.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import asdict, replace

from touchstone.bundle.egress_log import denials
from touchstone.bundle.environment import derive_environment, egress_enforced, weakest
from touchstone.bundle.manifest import BundleManifest
from touchstone.bundle.record import FIRST_OWN_LOCK_FORMAT, RunRecord
from touchstone.contracts import limits, names
from touchstone.contracts.ledger import (
    NOT_NEEDED,
    Event,
    LookTaken,
    RunFinished,
    RunStarted,
    UnitEnded,
    UnitFailed,
    UnitFinished,
    UnitStarted,
)
from touchstone.contracts.lock import Lock, LockedPack, Unit, unit_seed
from touchstone.contracts.scorecard import Scorecard
from touchstone.errors import Problem
from touchstone.figures.freshness import record_sha256
from touchstone.files.digest import FileEntry, sha256_bytes, sha256_entries
from touchstone.files.json_documents import refuse_repeated_keys
from touchstone.files.reader import read_bytes, read_text
from touchstone.text import listing
from touchstone.verify.contents import Contents
from touchstone.verify.integrity import Seal
from touchstone.verify.interface import Derivation
from touchstone.verify.levels import LevelResult, with_those_raised

_SHOWN = {
    "run": "The lock, the ledger, the units' files, the rows and the inputs agree.",
    "import": "The rows are those that the import recorded. To check them against its sources, add --input.",
    "comparison": "The runs given are those that were compared.",
}
_FROM_SOURCES = "The sources given are those that were imported, and the recipe turns them into these rows."
_WITHOUT_RECIPE = (
    "The sources given are those that were imported. No recipe was stored to derive the rows by."
)
_CANNOT_BE_SHOWN = {
    "rows": "The bundle holds bare rows, with no lock or ledger to hold them against.",
    "foreign": "It is in touchstone-dqi's format, which has no hash chain to tie the files together.",
}
_ESTIMATE_AGAIN = "Run `touchstone estimate` again, and then `touchstone grade` if it was graded."
_GRADE_AGAIN = "Run `touchstone grade` again."
_MADE_WITH = {
    names.ESTIMATES: (names.ESTIMATES_CSV, names.GOLD, names.SCORECARD),
    names.SCORECARD: (names.SCORE_CARD, names.AUDIT, names.PRIOR),
}
_RESTORE = "Restore the run from where it came."
_LOCAL = ("bubblewrap", "none")

Files = Mapping[str, FileEntry]  # every file, by path


def consistency(seal: Seal, contents: Contents, derived: Derivation) -> LevelResult:
    for name, line, content in _documents(contents):
        refuse_repeated_keys(content, name, line)
    found = LevelResult.unless(_disagreements(seal, contents, derived), _SHOWN.get(contents.kind, ""))
    if found.result == "failed":
        return found
    if contents.originals:
        return LevelResult("passed", _FROM_SOURCES if derived.imported else _WITHOUT_RECIPE)
    if contents.kind == "comparison" and contents.sources_not_given:
        return LevelResult.unchecked("A comparison can be held only against the runs that it compares.")
    return (
        LevelResult.unchecked(_CANNOT_BE_SHOWN[contents.kind]) if contents.kind in _CANNOT_BE_SHOWN else found
    )


def _documents(contents: Contents) -> Iterator[tuple[str, int | None, bytes]]:
    """Each piece of JSON that a check relies on, apart from rows and summaries, whose readers see to their own."""
    own = [path for path in contents.paths if "/" not in path and path.endswith(".json")]
    for name in sorted(own) if contents.kind != "foreign" else ():
        yield name, None, read_bytes(contents.directory / name, limits.JSON_BYTES)
    if contents.record.chained:
        lines = read_bytes(contents.directory / names.LEDGER, limits.JSON_BYTES).splitlines()
        yield from ((names.LEDGER, number, line) for number, line in enumerate(lines, 1))


def _disagreements(seal: Seal, contents: Contents, derived: Derivation) -> Iterator[Problem]:
    files = seal.files
    yield from _strange_files(contents, seal.manifest)  # 1
    yield from with_those_raised(stale_analysis(contents, files))  # 2 to 4
    if contents.kind == "run":
        yield from run_problems(contents.record, files, derived)  # 6 to 18
    else:
        yield from changed_rows(contents.record, files)  # 5
        yield from _misstated_import(contents, files, derived)  # 5 and 6
    yield from _unlike_its_parent(contents.record.parent, files)  # 19


def run_problems(record: RunRecord, files: Files, derived: Derivation) -> Iterator[Problem]:
    lock, directory = record.lock, record.directory
    if not (record.chained and lock and directory):
        yield Problem("ledger_missing", "The bundle has a lock, and no ledger of a run.", path=names.LEDGER)
        return
    yield from _plan_hash_copies(directory, files)  # 6
    if out_of_place := list(sequence_problems(record, lock)):  # 7 and 8, on which the rest rely
        yield from out_of_place
        return
    yield from unended_ledger(directory)  # 7
    yield from changed_attempts(record, directory, files)  # 9
    yield from with_those_raised(_misstated_rows(record, files, derived))  # 10 and 11
    yield from changed_inputs(lock, files)  # 12
    yield from misstated_environment(record, lock)  # 13
    yield from _wrong_seeds(lock)  # 14
    yield from _misstated_containment(record, lock)  # 15
    yield from _misread_logs(derived)  # 16
    yield from list(_out_of_turn(record, lock)) or _misstated_looks(record, derived)  # 17 and 18


def _strange_files(contents: Contents, manifest: BundleManifest) -> Iterator[Problem]:
    """1. Every file is one that this kind of bundle may hold, and `run_ledger` is right."""
    for path in contents.unaccounted(contents.paths) if contents.kind in _SHOWN else ():
        yield Problem("file_unaccounted", "Nothing in the bundle accounts for this file.", path=path)
    held = "complete" if names.LEDGER in contents.paths else "absent"
    if contents.kind != "foreign" and manifest.run_ledger != held:
        message = "run_ledger does not say what the bundle holds."
        yield Problem("manifest_disagrees", message, path=names.MANIFEST)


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


def changed_rows(record: RunRecord, files: Files) -> Iterator[Problem]:
    """5. The rows have the hash that the import gives them, or for `bundle` the one in a ledger's last entry."""
    closing = record.ledger[-1] if record.chained else None
    recorder = closing if isinstance(closing, RunFinished) else record.imported
    if recorder and recorder.items_sha256 != (files[names.ITEMS].sha256 if names.ITEMS in files else None):
        message = f"These are not the rows that the {'run' if closing else 'import'} recorded."
        yield Problem("items_mismatch", message, "Restore them, or make them again.", path=names.ITEMS)


def _misstated_import(contents: Contents, files: Files, derived: Derivation) -> Iterator[Problem]:
    """5. An import's recipes are those of its lock, and turn the sources given into its record and its traces."""
    record, lock = contents.record.imported, contents.record.lock
    if record and lock:
        yield from _plan_hash_copies(contents.directory, files)
        frozen = [(pack.id, pack.imported and pack.imported.options()) for pack in lock.packs]
        used = [
            (pack.id, recipe.options()) for pack, recipe in zip(record.packs, record.recipes, strict=False)
        ]
        if used != frozen or not len(record.packs) == len(record.recipes) == len(frozen):
            yield _disagreement(
                "recipe_mismatch", names.IMPORT, "This is not the import that the plan froze."
            )
    if record and contents.originals and (found := derived.imported):
        traces = {path: each.sha256 for path, each in files.items() if path.startswith(f"{names.TRACES}/")}
        stated, again = record.facts() | {"traces": traces}, found[0].facts() | {"traces": found[1]}
        if wrong := [name for name in stated if stated[name] != again[name]]:
            message = f"Its recipe makes other {' and '.join(wrong)} of these sources."
            if record.touchstone_version != found[0].touchstone_version:
                message += (
                    f" Version {record.touchstone_version[:20]} imported them, and may read them otherwise."
                )
            yield _disagreement("import_mismatch", names.IMPORT, message)


def _plan_hash_copies(directory: Path, files: Files) -> Iterator[Problem]:
    """6. PLAN.sha256 gives the plan hash, which `read_lock` has checked, and no more. Its copy is the same."""
    _, *rest = read_text(directory / names.PLAN_HASH).split()
    if rest not in ([], [names.LOCK], [f"*{names.LOCK}"]):
        yield Problem("plan_hash_mismatch", "This says more than the lock's hash.", path=names.PLAN_HASH)
    anchored = files.get(names.ANCHORED_PLAN_HASH)
    if anchored and anchored.sha256 != files[names.PLAN_HASH].sha256:
        yield Problem("anchor_disagrees", "This anchor is for another plan.", path=anchored.path)


def sequence_problems(record: RunRecord, lock: Lock, *, closed: bool = True) -> Iterator[Problem]:
    """7 and 8, but for the hash chain, which `read_ledger` has checked.

    Stops at the first entry that is out of place, since those after it would only echo that.
    """
    jobs, units = lock.jobs(), len(lock.units())
    last: dict[str, UnitStarted | UnitEnded] = {}
    running = False
    for line, event in enumerate(record.ledger, 1):
        if isinstance(event, UnitStarted | UnitEnded) and running:
            cause = _unit_fault(event, jobs.get(event.run_id), last.get(event.run_id))
            last[event.run_id] = event
        else:
            cause = _run_fault(event, lock, units, running, record.ledger_format)
            running = not isinstance(event, RunFinished)
        if cause:
            yield Problem("ledger_mismatch", cause, _RESTORE, path=names.LEDGER, line=line)
            return
    if closed and not record.closed:
        cause = "The ledger does not end in run_finished: the run was killed, or the ledger was cut."
        yield Problem(
            "ledger_not_closed", cause, "Complete it with `touchstone run --resume`.", path=names.LEDGER
        )


def _run_fault(event: Event, lock: Lock, units: int, running: bool, ledger_format: int) -> str | None:
    """7. Each start of the run agrees with the lock, and only a run that has started ends."""
    if not isinstance(event, RunStarted):
        ends = running and isinstance(event, RunFinished | LookTaken)
        return None if ends else "No run could have written this entry here."
    if (event.plan_name, event.access_tier, event.units) != (lock.plan_name, lock.access_tier, units):
        return "This entry and the lock differ on the plan's name, tier or number of units."
    if event.ledger_format != ledger_format or (
        ledger_format == 1 and lock.lock_format > FIRST_OWN_LOCK_FORMAT
    ):
        return "This entry's format is not that of the first, or is older than the lock."
    return None


def unended_ledger(directory: Path) -> Iterator[Problem]:
    """7. A line without its LF is outside the chain, and other programs would still read it."""
    with (directory / names.LEDGER).open("rb") as stream:
        stream.seek(-1, os.SEEK_END)
        if stream.read() != b"\n":
            yield _disagreement("ledger_mismatch", names.LEDGER, "Something follows the last entry.")


def _unit_fault(
    event: UnitStarted | UnitEnded, unit: Unit | None, before: UnitStarted | UnitEnded | None
) -> str | None:
    """8. A unit's attempts start and end in turn, with the lock's seed and image."""
    if unit is None:
        return f"The lock has no unit {event.run_id!r}."
    if isinstance(event, UnitStarted):
        if (event.seed, event.image) != (unit.seed, unit.pack.image):
            return f"Unit {unit.run_id} was started with another seed or image than the lock's."
        again = isinstance(before, UnitFailed | None) or (unit.by_item and isinstance(before, UnitFinished))
        follows = again and event.attempt == (before.attempt + 1 if before else 1)
        return None if follows else f"Unit {unit.run_id} was started out of turn, or after it had finished."
    withdrawn = isinstance(before, UnitFinished) and isinstance(event, UnitFailed)
    if not (before and before.attempt == event.attempt and (withdrawn or isinstance(before, UnitStarted))):
        return f"Attempt {event.attempt} of unit {unit.run_id} ends here, but was not running."
    if event.image_digest != unit.pack.image:
        return f"Unit {unit.run_id} ran another image than the lock's."
    endings = [("exited", 0), *[(NOT_NEEDED, None)] * unit.by_item]
    ended_well = (event.termination, event.exit_code) in endings and event.isolation
    if isinstance(event, UnitFinished) and not (ended_well and event.egress_enforced is not None):
        return f"Unit {unit.run_id} counts as finished, but did not exit with 0 or does not say how it ran."
    return None


def changed_attempts(record: RunRecord, directory: Path, files: Files) -> Iterator[Problem]:
    """9. Each attempt's folder and denials are as the ledger recorded, and there is no other folder."""
    folders = _folders(files, names.RUNS, depth=2)
    known = {names.unit_directory(run_id) for run_id in record.open_attempts}
    for end in record.attempts:
        known.add(folder := record.attempt_directory(end))
        if sha256_entries(folders.get(folder, ())) != end.output_sha256:
            yield _disagreement(
                "unit_output_changed", folder, "These are not the files that the ledger recorded."
            )
        elif denials(directory / folder / names.egress_log(end.run_id)) != end.denied:
            yield _disagreement(
                "denials_mismatch", folder, "The ledger and the egress log differ on denials."
            )
    for folder in sorted(set(folders) - known):
        yield _disagreement("attempt_not_recorded", folder, "The ledger has no such attempt.")


def _misstated_rows(record: RunRecord, files: Files, derived: Derivation) -> Iterator[Problem]:
    """10 and 11. The harvests, items.jsonl and the ledger's last entry follow from the units' files."""
    found, sha256 = derived.unit_rows()
    stated = {run_id: [(end.harvest, end.answers) for end in ends] for run_id, ends in record.ends.items()}
    if wrong := [run_id for run_id in stated if found[run_id] != stated[run_id]]:
        yield _disagreement("harvest_mismatch", names.LEDGER, f"This misstates the rows of {listing(wrong)}.")
    if names.ITEMS not in files or files[names.ITEMS].sha256 != sha256:
        yield _disagreement("items_mismatch", names.ITEMS, "These are not the rows of the finished units.")
    closing = record.ledger[-1]
    assert isinstance(closing, RunFinished)
    produced = (record.rows, len(record.unfinished), egress_enforced(record.ledger), sha256)
    if (closing.items, closing.failures, closing.egress_enforced, closing.items_sha256) != produced:
        yield _disagreement(
            "ledger_mismatch", names.LEDGER, "The last entry misstates what the units produced."
        )


def changed_inputs(lock: Lock, files: Files) -> Iterator[Problem]:
    """12. Each input has the hash that the lock pins. Check 1 refuses a copy of a confidential one."""
    folders = _folders(files, names.INPUTS, depth=3)
    for pack in lock.packs:
        for name, pin in pack.inputs.items():
            path = names.input_copy(pack.id, name)
            found = files[path].sha256 if path in files else sha256_entries(folders.get(path, ()))
            if found != pin.sha256 and (path in folders or not pin.confidential):
                yield _disagreement(
                    "input_mismatch", path, "The input that the lock pins is not what is here."
                )


def misstated_environment(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """13. environment.json is the digest of the lock and the ledger."""
    stated = asdict(record.environment) if record.environment else {}
    derived = asdict(derive_environment(lock, record.ledger))
    if wrong := [key for key in derived if key not in stated or stated[key] != derived[key]]:
        message = f"This disagrees with the ledger on {listing(wrong)}." if stated else "This file is gone."
        yield _disagreement("environment_mismatch", names.ENVIRONMENT, message)


def _wrong_seeds(lock: Lock) -> Iterator[Problem]:
    """14. Each seed follows from the root seed."""
    for unit in lock.units():
        if unit.seed != unit_seed(lock.root_seed, unit.pack.id, unit.replicate):
            message = f"The seed of {unit.run_id} does not follow from the root seed."
            yield Problem("seed_mismatch", message, path=names.LOCK)


def _misstated_containment(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """15. An attempt ends with the isolation that it started with, and that was open to its pack."""
    units = lock.jobs()
    session, intended = "", {}
    for line, event in enumerate(record.ledger, 1):
        if isinstance(event, RunStarted):
            session = event.isolation
        elif isinstance(event, UnitStarted | UnitEnded):
            pack, attempt = units[event.run_id].pack, (event.run_id, event.attempt)
            if isinstance(event, UnitStarted):
                intended[attempt] = event.isolation
            agrees = _within(session, event, pack) and event.isolation == intended[attempt]
            if not (agrees and _possible(event, pack)):
                message = f"The lock and the other entries do not bear out how {event.run_id} was contained."
                yield Problem("containment_mismatch", message, path=names.LEDGER, line=line)


def _within(session: str, event: UnitStarted | UnitEnded, pack: LockedPack) -> bool:
    """A session states its weakest backend. An attempt that was lost is ended by a later session."""
    if isinstance(event, UnitEnded):
        return True
    return (
        event.isolation == session if pack.directory else weakest([session, str(event.isolation)]) == session
    )


def _possible(event: UnitStarted | UnitEnded, pack: LockedPack) -> bool:
    """A directory is run by the local backend, which holds it to its allowlist only in a sandbox."""
    if pack.directory is None:
        return event.isolation in ("container", "pod")
    return event.isolation in _LOCAL and (event.isolation != "none" or not event.egress_enforced)


def _misread_logs(derived: Derivation) -> Iterator[Problem]:
    """16. The rows of a pack that emits a log follow from that log."""
    for folder, difference, earlier in derived.misreadings:
        if not earlier:
            yield _disagreement("log_mismatch", folder, f"The rows do not follow from the log: {difference}")


def _out_of_turn(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """17. A unit starts after its pack's listing and in its own look. A look follows all the units due by it."""
    jobs, taken, stopped, finished = lock.jobs(), 0, False, set[str]()
    for line, event in enumerate(record.ledger, 1):
        in_turn = True
        if isinstance(event, UnitStarted):
            job = jobs[event.run_id]
            listed = not job.by_item or names.listing_id(job.pack.id) in finished
            in_turn = listed and not stopped and max(job.look, 1) == taken + 1
            finished.discard(event.run_id)
        elif isinstance(event, UnitFinished):
            finished.add(event.run_id)
        elif isinstance(event, LookTaken):
            due = {unit.run_id for unit in lock.units() if unit.look <= event.look}
            in_turn = not stopped and lock.looks > 1 and event.look == taken + 1 <= lock.looks
            in_turn = in_turn and due <= finished and due <= record.finished.keys()
            taken, stopped = taken + 1, event.settled
        if not in_turn:
            yield Problem("ledger_mismatch", "This entry is out of turn.", path=names.LEDGER, line=line)
            return


def _misstated_looks(record: RunRecord, derived: Derivation) -> Iterator[Problem]:
    """18. Each look says rightly whether its items settled the frozen card, so the run stopped at the first."""
    for taken in record.looks:
        if derived.settled_at(taken) != taken.settled:
            message = f"This misstates whether the items up to look {taken.look} settle the frozen card."
            yield _disagreement("look_mismatch", names.LEDGER, message)


def _unlike_its_parent(parent: BundleManifest | None, files: Files) -> Iterator[Problem]:
    """19. A derived bundle has its parent's files, but for the analysis."""
    its = {entry.path: entry for entry in parent.files} if parent else files
    changed = {path for path in {*its, *files} if its.get(path) != files.get(path)} - {*names.MADE_ANEW}
    if parent and (changed or sha256_entries(parent.files) != parent.sha256):
        yield _disagreement("parent_mismatch", names.PARENT, "This is not a bundle with the same run.")


def _folders(files: Files, top: str, depth: int) -> dict[str, list[FileEntry]]:
    """The files under `top`, by their first `depth` components and with paths relative to those."""
    folders = defaultdict(list)
    for parts in sorted(path.split("/") for path in files if path.startswith(f"{top}/")):
        folders["/".join(parts[:depth])].append(replace(files["/".join(parts)], path="/".join(parts[depth:])))
    return folders


def _disagreement(code: str, path: str, message: str) -> Problem:
    return Problem(code, message, _RESTORE, path=path)
