"""Consistent: the files of a bundle agree with each other.

The numbers are those of the checks under "Consistent" in docs/bundle-format.md. Some are in
stale_analysis.py and ledger_entries.py. `bundle` and `run --resume` also ask some that need no rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict, replace

from touchstone.bundle.egress_log import denials
from touchstone.bundle.environment import derive_environment, egress_enforced
from touchstone.bundle.manifest import BundleManifest
from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits, names
from touchstone.contracts.ledger import (
    RunFinished,
)
from touchstone.contracts.lock import Lock, unit_seed
from touchstone.errors import Problem
from touchstone.files.digest import FileEntry, sha256_entries
from touchstone.files.json_documents import refuse_repeated_keys
from touchstone.files.reader import read_bytes, read_text
from touchstone.text import listing
from touchstone.verify.contents import Contents, Files
from touchstone.verify.integrity import Seal
from touchstone.verify.interface import Derivation
from touchstone.verify.ledger_entries import (
    disagreement,
    misstated_containment,
    out_of_turn,
    sequence_problems,
    unended_ledger,
)
from touchstone.verify.levels import LevelResult, with_those_raised
from touchstone.verify.stale_analysis import stale_analysis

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
    yield from misstated_containment(record, lock)  # 15
    yield from _misread_logs(derived)  # 16
    yield from list(out_of_turn(record, lock)) or _misstated_looks(record, derived)  # 17 and 18


def _strange_files(contents: Contents, manifest: BundleManifest) -> Iterator[Problem]:
    """1. Every file is one that this kind of bundle may hold, and `run_ledger` is right."""
    for path in contents.unaccounted(contents.paths) if contents.kind in _SHOWN else ():
        yield Problem("file_unaccounted", "Nothing in the bundle accounts for this file.", path=path)
    held = "complete" if names.LEDGER in contents.paths else "absent"
    if contents.kind != "foreign" and manifest.run_ledger != held:
        message = "run_ledger does not say what the bundle holds."
        yield Problem("manifest_disagrees", message, path=names.MANIFEST)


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
            yield disagreement("recipe_mismatch", names.IMPORT, "This is not the import that the plan froze.")
    if record and contents.originals and (found := derived.imported):
        traces = {path: each.sha256 for path, each in files.items() if path.startswith(f"{names.TRACES}/")}
        stated, again = record.facts() | {"traces": traces}, found[0].facts() | {"traces": found[1]}
        if wrong := [name for name in stated if stated[name] != again[name]]:
            message = f"Its recipe makes other {' and '.join(wrong)} of these sources."
            if record.touchstone_version != found[0].touchstone_version:
                message += (
                    f" Version {record.touchstone_version[:20]} imported them, and may read them otherwise."
                )
            yield disagreement("import_mismatch", names.IMPORT, message)


def _plan_hash_copies(directory: Path, files: Files) -> Iterator[Problem]:
    """6. PLAN.sha256 gives the plan hash, which `read_lock` has checked, and no more. Its copy is the same."""
    _, *rest = read_text(directory / names.PLAN_HASH).split()
    if rest not in ([], [names.LOCK], [f"*{names.LOCK}"]):
        yield Problem("plan_hash_mismatch", "This says more than the lock's hash.", path=names.PLAN_HASH)
    anchored = files.get(names.ANCHORED_PLAN_HASH)
    if anchored and anchored.sha256 != files[names.PLAN_HASH].sha256:
        yield Problem("anchor_disagrees", "This anchor is for another plan.", path=anchored.path)


def changed_attempts(record: RunRecord, directory: Path, files: Files) -> Iterator[Problem]:
    """9. Each attempt's folder and denials are as the ledger recorded, and there is no other folder."""
    folders = _folders(files, names.RUNS, depth=2)
    known = {names.unit_directory(run_id) for run_id in record.open_attempts}
    for end in record.attempts:
        known.add(folder := record.attempt_directory(end))
        if sha256_entries(folders.get(folder, ())) != end.output_sha256:
            yield disagreement(
                "unit_output_changed", folder, "These are not the files that the ledger recorded."
            )
        elif denials(directory / folder / names.egress_log(end.run_id)) != end.denied:
            yield disagreement("denials_mismatch", folder, "The ledger and the egress log differ on denials.")
    for folder in sorted(set(folders) - known):
        yield disagreement("attempt_not_recorded", folder, "The ledger has no such attempt.")


def _misstated_rows(record: RunRecord, files: Files, derived: Derivation) -> Iterator[Problem]:
    """10 and 11. The harvests, items.jsonl and the ledger's last entry follow from the units' files."""
    found, sha256 = derived.unit_rows()
    stated = {run_id: [(end.harvest, end.answers) for end in ends] for run_id, ends in record.ends.items()}
    if wrong := [run_id for run_id in stated if found[run_id] != stated[run_id]]:
        yield disagreement("harvest_mismatch", names.LEDGER, f"This misstates the rows of {listing(wrong)}.")
    if names.ITEMS not in files or files[names.ITEMS].sha256 != sha256:
        yield disagreement("items_mismatch", names.ITEMS, "These are not the rows of the finished units.")
    closing = record.ledger[-1]
    assert isinstance(closing, RunFinished)
    produced = (record.rows, len(record.unfinished), egress_enforced(record.ledger), sha256)
    if (closing.items, closing.failures, closing.egress_enforced, closing.items_sha256) != produced:
        yield disagreement(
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
                yield disagreement(
                    "input_mismatch", path, "The input that the lock pins is not what is here."
                )


def misstated_environment(record: RunRecord, lock: Lock) -> Iterator[Problem]:
    """13. environment.json is the digest of the lock and the ledger."""
    stated = asdict(record.environment) if record.environment else {}
    derived = asdict(derive_environment(lock, record.ledger))
    if wrong := [key for key in derived if key not in stated or stated[key] != derived[key]]:
        message = f"This disagrees with the ledger on {listing(wrong)}." if stated else "This file is gone."
        yield disagreement("environment_mismatch", names.ENVIRONMENT, message)


def _wrong_seeds(lock: Lock) -> Iterator[Problem]:
    """14. Each seed follows from the root seed."""
    for unit in lock.units():
        if unit.seed != unit_seed(lock.root_seed, unit.pack.id, unit.replicate):
            message = f"The seed of {unit.run_id} does not follow from the root seed."
            yield Problem("seed_mismatch", message, path=names.LOCK)


def _misread_logs(derived: Derivation) -> Iterator[Problem]:
    """16. The rows of a pack that emits a log follow from that log."""
    for folder, difference, earlier in derived.misreadings:
        if not earlier:
            yield disagreement("log_mismatch", folder, f"The rows do not follow from the log: {difference}")


def _misstated_looks(record: RunRecord, derived: Derivation) -> Iterator[Problem]:
    """18. Each look says rightly whether its items settled the frozen card, so the run stopped at the first."""
    for taken in record.looks:
        if derived.settled_at(taken) != taken.settled:
            message = f"This misstates whether the items up to look {taken.look} settle the frozen card."
            yield disagreement("look_mismatch", names.LEDGER, message)


def _unlike_its_parent(parent: BundleManifest | None, files: Files) -> Iterator[Problem]:
    """19. A derived bundle has its parent's files, but for the analysis."""
    its = {entry.path: entry for entry in parent.files} if parent else files
    changed = {path for path in {*its, *files} if its.get(path) != files.get(path)} - {*names.MADE_ANEW}
    if parent and (changed or sha256_entries(parent.files) != parent.sha256):
        yield disagreement("parent_mismatch", names.PARENT, "This is not a bundle with the same run.")


def _folders(files: Files, top: str, depth: int) -> dict[str, list[FileEntry]]:
    """The files under `top`, by their first `depth` components and with paths relative to those."""
    folders = defaultdict(list)
    for parts in sorted(path.split("/") for path in files if path.startswith(f"{top}/")):
        folders["/".join(parts[:depth])].append(replace(files["/".join(parts)], path="/".join(parts[depth:])))
    return folders
