"""Whether a directory is fit to be sealed, as far as can be told without reading its rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from touchstone.bundle.credentials import credentials_in
from touchstone.contracts import names
from touchstone.errors import Problem
from touchstone.files.digest import FileEntry, sha256_entries
from touchstone.text import count, listing
from touchstone.verify import consistency, ledger_entries
from touchstone.verify.contents import Contents, Files
from touchstone.verify.stale_analysis import stale_analysis


def unfit(contents: Contents, links: Sequence[str], *, allow_incomplete: bool) -> Iterator[Problem]:
    record, place = contents.record, str(contents.directory)
    if links:
        message = f"A bundle holds regular files only, and these are not: {listing(links)}."
        yield Problem("symlink", message, "Replace each link with a copy of what it points to.", path=place)
    # Python hands over a byte that is not UTF-8 as a lone surrogate.
    if unnamable := [
        path for path in contents.paths if not path.isascii() and re.search("[\ud800-\udfff]", path)
    ]:
        yield Problem(
            "not_utf8", f"These names are not UTF-8: {listing(unnamable)}.", "Rename them.", path=place
        )
    ran = (
        record.ledger
        if contents.kind == "run"
        else {names.ITEMS, contents.comparison_file} & set(contents.paths)
    )
    if not ran:
        remedy = "Give the directory that `touchstone run`, `import` or `compare` wrote."
        yield Problem("bundle_error", "There are no results here to seal.", remedy, path=place)
        return
    if record.lock:
        yield from credentials_in(record.lock)
    if strays := contents.unaccounted(contents.paths):
        tops = dict.fromkeys("".join(path.partition("/")[:2]) for path in strays)
        yield Problem(
            "file_unaccounted",
            f"A bundle holds every file in its directory, and {count(len(strays), 'file')} here "
            f"would be handed over without being part of the run: {listing(strays if len(strays) <= 5 else tops)}.",
            "Add -o NEW_DIR to seal a copy of the run's own files alone. "
            f"To hand a file over with the run, move it into {names.ATTACHMENTS}/.",
            path=place,
        )
    if record.ledger and not record.closed:
        message = "The run was stopped before it merged its rows."
        yield Problem("run_not_closed", message, "Finish it with `touchstone run --resume`.", path=place)
    elif record.unfinished_packs and not allow_incomplete:
        finish = "Finish it with `touchstone run --resume`, or seal" if record.lock else "Seal"
        yield Problem(
            "run_incomplete",
            f"The run is incomplete: {listing(record.unfinished_packs)} did not finish.",
            f"{finish} it as it is with --allow-incomplete; every later output will say so.",
            path=place,
        )


def damage(contents: Contents, files: Files) -> Iterator[Problem]:
    """The checks of `verify` that show a file to have changed, and then any confidential copy."""
    record = contents.record
    if record.chained and record.lock:
        yield from list(ledger_entries.sequence_problems(record, record.lock)) or (
            *consistency.changed_attempts(record, contents.directory, files),
            *consistency.changed_inputs(record.lock, files),
            *consistency.misstated_environment(record, record.lock),
            *ledger_entries.unended_ledger(contents.directory),
        )
    yield from stale_analysis(contents, files)
    yield from consistency.changed_rows(record, files)
    yield from _confidential_copies(contents, files.values())


def _confidential_copies(contents: Contents, files: Iterable[FileEntry]) -> Iterator[Problem]:
    """Only whole copies can be seen, since the lock holds nothing of a confidential input but its hash."""
    packs = contents.record.lock.packs if contents.record.lock else ()
    pins = [pin for pack in packs for pin in pack.inputs.values()]
    withheld = {pin.sha256 for pin in pins} - {pin.sha256 for pin in pins if not pin.confidential}
    for path, sha256 in _files_and_folders(files) if withheld else ():
        if sha256 in withheld:
            message = "This is a copy of an input that the plan marks confidential."
            remedy = "Remove it. If a pack wrote it, mend the pack and run again."
            yield Problem("confidential_copy", message, remedy, path=path)


def _files_and_folders(files: Iterable[FileEntry]) -> Iterator[tuple[str, str]]:
    """The path and hash of each that is not empty."""
    folders = defaultdict(list)
    for entry in files:
        if entry.size:
            yield entry.path, entry.sha256
        for slash in re.finditer("/", entry.path):
            inner = FileEntry(entry.path[slash.end() :], entry.sha256, entry.size)
            folders[entry.path[: slash.start()]].append(inner)
    yield from ((path, sha256_entries(entries)) for path, entries in folders.items())
