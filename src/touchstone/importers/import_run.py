"""`import`: another tool's results, or a table, as an unsealed run."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from touchstone.bundle.provenance import caveats
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.arguments import Locations, path_list
from touchstone.contracts.imported import Imported, ImportRecord
from touchstone.contracts.register import Receipt
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.atomic import PARTIAL_SUFFIX, beside, refuse_sealed, replacing, write_bytes
from touchstone.files.json_documents import read_json, write_json
from touchstone.importers.derivation import Derived, derive
from touchstone.importers.model import Request
from touchstone.importers.pseudonyms import SUFFIX, as_csv
from touchstone.text import listing


def import_run(files: Locations, request: Request) -> Imported:
    """Write items.jsonl and import.json into `request.out`, or raise and write nothing."""
    if hasattr(files, "columns"):
        remedy = (
            "Save it as Parquet, and import that file; `estimate`, `grade` and `compare` take it as it is."
        )
        raise TouchstoneError.of("import_error", "This is a frame, and an import records a file.", remedy)
    paths, out = path_list(files), request.out
    if not paths:
        raise TouchstoneError.of("import_error", "There is nothing to import.", "Give at least one file.")
    refuse_sealed(out)
    raise_errors(_occupied(out))
    derived = derive([(paths, request)])
    record = write_import(out, derived)
    return Imported(
        path=out,
        record=record,
        packs=tuple(each.summary for each in derived.packs),
        caveats=tuple(caveats(RunRecord(imported=record))),
        problems=tuple(derived.warnings(out)),
    )


def _occupied(out: Path) -> Iterator[Problem]:
    """An import that has not yet been estimated may be replaced."""
    held = {entry.name for entry in out.iterdir()} if out.exists() else set()
    held = {name for name in held if not name.endswith(PARTIAL_SUFFIX)} - {".DS_Store"}
    own = {names.IMPORT, names.ITEMS} if names.IMPORT in held else set()
    if own and names.TRACES in held and read_json(out / names.IMPORT, ImportRecord).has_traces:
        own.add(names.TRACES)
    if others := held - own:
        cause = f"An import's directory becomes its bundle, and this one holds {listing(sorted(others), 5)}."
        yield Problem("directory_in_use", cause, "Choose a new directory with -o.", path=str(out))


def write_import(out: Path, derived: Derived, announced: Receipt | None = None) -> ImportRecord:
    """The record lands first and the rows last: rows without it would not say what is missing from them."""
    made = [directory for directory in (out, *out.parents) if not directory.exists()]
    try:
        with replacing(out / names.ITEMS) as stream:
            record = replace(derived.record(stream.write), announced=announced)
            stream.flush()
            shutil.rmtree(out / names.TRACES, ignore_errors=True)
            write_json(out / names.IMPORT, record)
            if derived.originals is not None:
                write_bytes(beside(out, SUFFIX), as_csv(derived.originals))
            for name, content in derived.traces():
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (out / name).write_bytes(content)
    except BaseException:
        with suppress(OSError):
            for directory in made:
                directory.rmdir()
        raise
    return record
