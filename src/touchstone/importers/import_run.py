"""`import`: another tool's results, or a table, as an unsealed run."""

import hashlib
import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from touchstone import __version__
from touchstone.bundle.provenance import caveats
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.arguments import Locations, path_list
from touchstone.contracts.imported import Imported, ImportRecord, Source
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.atomic import PARTIAL_SUFFIX, refuse_sealed, replacing
from touchstone.files.digest import sha256_file
from touchstone.files.json_documents import write_json
from touchstone.importers.columns import check_request
from touchstone.importers.credential_screen import screened
from touchstone.importers.formats import read_all
from touchstone.importers.model import Pack, Request
from touchstone.importers.packs import ID_LENGTH, Finished, finish, pack_ids
from touchstone.items.writer import jsonl_bytes
from touchstone.text import listing, suggestion


def import_run(files: Locations, request: Request, pack: str | None) -> Imported:
    """Write items.jsonl and import.json into `request.out`, or raise and write nothing."""
    if hasattr(files, "columns"):
        remedy = (
            "Save it as Parquet, and import that file; `estimate`, `grade` and `compare` take it as it is."
        )
        raise TouchstoneError.of("import_error", "This is a frame, and an import records a file.", remedy)
    paths, out = path_list(files), request.out
    refuse_sealed(out)
    raise_errors([*_mistaken_options(paths, request, pack), *_occupied(out)])
    with ThreadPoolExecutor(1) as hashing:
        hashes = {path: hashing.submit(sha256_file, path) for path in paths if path.is_file()}
        readings = read_all(paths, request)
    sources = tuple(
        Source(
            name=screened(path.name),
            sha256=hashes[path].result() if path in hashes else sha256_file(path),
            producer=screened(reading.producer),
        )
        for reading in readings
        for path in reading.files
    )
    finished = _finish_all([each for reading in readings for each in reading.packs], request, pack)
    record = _write(out, sources, finished)
    return Imported(
        path=out,
        record=record,
        packs=tuple(each.summary for each in finished),
        caveats=tuple(caveats(RunRecord(imported=record))),
        problems=tuple(problem for each in finished for problem in each.warnings),
    )


def _mistaken_options(paths: list[Path], request: Request, pack: str | None) -> Iterator[Problem]:
    if not paths:
        yield Problem("import_error", "There is nothing to import.", "Give at least one file.")
    if pack is not None and not re.fullmatch(f"[a-z0-9_]{{1,{ID_LENGTH}}}", pack):
        yield Problem("import_error", f"{pack!r} cannot be a pack's id.", "Use 1 to 32 of a-z, 0-9 and _.")
    if request.decimal not in (None, ".", ","):
        yield Problem("import_error", f"{request.decimal!r} is not a decimal mark.", "Give '.' or ','.")
    for name, (low, high) in request.ranges.items():
        if not -math.inf < low < high < math.inf:
            yield Problem(
                "import_error", f"The range of {name!r} is empty or endless.", "Give LOW, then HIGH."
            )


def _occupied(out: Path) -> Iterator[Problem]:
    """An earlier import that nothing has been made of may be replaced."""
    held = {entry.name for entry in out.iterdir()} if out.exists() else set()
    held = {name for name in held if not name.endswith(PARTIAL_SUFFIX)} - {".DS_Store"}
    if others := held - ({names.IMPORT, names.ITEMS} if names.IMPORT in held else set()):
        cause = f"An import's directory becomes its bundle, and this one holds {listing(sorted(others), 5)}."
        yield Problem("directory_in_use", cause, "Choose a new directory with -o.", path=str(out))


def _finish_all(packs: list[Pack], request: Request, pack_id: str | None) -> list[Finished]:
    ids = pack_ids(packs)
    if pack_id and len(ids) > 1:
        cause = f"--pack names one pack, and there are several: {listing(ids)}."
        raise TouchstoneError.of("import_error", cause, "Leave it out, or import one at a time.")
    if all(pack.frame is None for pack in packs):
        check_request(packs, request)
    finished = [finish(pack, pack_id or each, request) for pack, each in zip(packs, ids, strict=True)]
    scores = {name for each in finished for name in each.summary.scores}
    raise_errors(
        Problem("import_error", f"--range names {name!r}, which is no score.", suggestion(name, scores))
        for name in request.ranges.keys() - scores
    )
    return finished


def _write(out: Path, sources: tuple[Source, ...], finished: list[Finished]) -> ImportRecord:
    """The record lands first: rows without it would not say what is missing from them."""
    made = [directory for directory in (out, *out.parents) if not directory.exists()]
    digest = hashlib.sha256()
    try:
        with replacing(out / names.ITEMS) as stream:
            for block in (block for each in finished for block in jsonl_bytes(each.items)):
                digest.update(block)
                stream.write(block)
            stream.flush()
            record = ImportRecord(
                touchstone_version=__version__,
                sources=sources,
                packs=tuple(each.record for each in finished),
                items_sha256=digest.hexdigest(),
                findings=tuple(finding for each in finished for finding in each.findings),
            )
            write_json(out / names.IMPORT, record)
    except BaseException:
        with suppress(OSError):
            for directory in made:
                directory.rmdir()
        raise
    return record
