"""Consistent: the files of a bundle agree with each other."""

from collections.abc import Iterator, Mapping

from touchstone.bundle.consistency import run_disagreements
from touchstone.bundle.layout import unaccounted
from touchstone.bundle.manifest import BundleManifest
from touchstone.bundle.sequence import sequence_problems
from touchstone.contracts import names
from touchstone.errors import Problem
from touchstone.files.digest import FileEntry
from touchstone.files.reader import read_text
from touchstone.verify.contents import Contents
from touchstone.verify.levels import Finding
from touchstone.verify.references import changed_since_recorded, stale_references
from touchstone.verify.restated import restated_otherwise

_SHOWN = {
    "run": "The lock, the ledger, the units' files, the rows and the inputs agree.",
    "import": "The rows are those that the import recorded. Its sources are not in the bundle.",
    "comparison": "The runs given are those that were compared.",
}
_CANNOT_BE_SHOWN = {
    "rows": "The bundle holds bare rows, with no lock or ledger to hold them against.",
    "foreign": "It is in touchstone-dqi's format, which has no hash chain to tie the files together.",
}


def consistency(contents: Contents, manifest: BundleManifest) -> Finding:
    found = Finding.unless(_disagreements(contents, manifest), _SHOWN.get(contents.kind, ""))
    if found.result == "failed":
        return found
    if contents.kind == "comparison" and not all(map(contents.input_for, contents.sources)):
        return Finding.unchecked("A comparison can be held only against the two runs that it compares.")
    return Finding.unchecked(_CANNOT_BE_SHOWN[contents.kind]) if contents.kind in _CANNOT_BE_SHOWN else found


def _disagreements(contents: Contents, manifest: BundleManifest) -> Iterator[Problem]:
    files = {entry.path: entry for entry in manifest.files}
    if contents.kind in _SHOWN:
        for path in unaccounted(contents.kind, files, contents.record):
            yield Problem("file_unaccounted", "Nothing in the bundle accounts for this file.", path=path)
    if contents.kind != "foreign" and manifest.run_ledger != (
        "complete" if names.LEDGER in files else "absent"
    ):
        yield Problem(
            "manifest_disagrees", "run_ledger does not say what the bundle holds.", path=names.MANIFEST
        )
    if contents.kind == "run":
        yield from run_problems(contents, files)
    else:
        yield from changed_since_recorded(contents, files)
    yield from stale_references(contents, files)


def run_problems(contents: Contents, files: Mapping[str, FileEntry]) -> Iterator[Problem]:
    record = contents.record
    if not (record.chained and record.lock):
        yield Problem("ledger_missing", "The bundle has a lock, and no ledger of a run.", path=names.LEDGER)
        return
    yield from (found := run_disagreements(record, files))
    if found and any(sequence_problems(record, record.lock)):
        return
    yield from _in_rows(contents, files.get(names.ITEMS))
    yield from restated_otherwise(record, record.lock)
    if read_text(contents.directory / names.PLAN_HASH).split()[1:] not in (
        [],
        [names.LOCK],
        [f"*{names.LOCK}"],
    ):
        yield Problem("plan_hash_mismatch", "This says more than the lock's hash.", path=names.PLAN_HASH)
    anchored = files.get(names.ANCHORED_PLAN_HASH)
    if anchored and anchored.sha256 != files[names.PLAN_HASH].sha256:
        yield Problem("anchor_disagrees", "This anchor is for another plan.", path=anchored.path)


def _in_rows(contents: Contents, listed: FileEntry | None) -> list[Problem]:
    from touchstone.bundle.row_checks import check_rows

    problems, items = check_rows(contents.record, listed.sha256 if listed else None)
    if items is not None:
        contents.items = items  # so that the figures need no second reading
    return problems
