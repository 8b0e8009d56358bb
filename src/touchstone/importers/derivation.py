"""From sources and recipes to the files of an import. `import` writes them, and `verify` only hashes them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import polars as pl

from touchstone import __version__
from touchstone.contracts.imported import ImportRecord, Source
from touchstone.contracts.recipe import Recipe
from touchstone.contracts.recipe_options import mistaken_options
from touchstone.errors import Problem, TouchstoneError, raise_errors, warning
from touchstone.files.atomic import beside
from touchstone.files.digest import sha256_bytes, sha256_file
from touchstone.importers.credential_screen import screened
from touchstone.importers.formats import read_all
from touchstone.importers.model import Request
from touchstone.importers.packs import Finished, finish_all
from touchstone.importers.pseudonyms import SUFFIX, pseudonymous
from touchstone.importers.traces import trace_files, trace_refs
from touchstone.items.writer import write_jsonl
from touchstone.text import listing


class Derived(NamedTuple):
    recipes: tuple[Recipe, ...]
    sources: tuple[Source, ...]
    packs: list[Finished]
    originals: pl.DataFrame | None  # what each pseudonym stands for

    def record(self, write: Callable[[bytes], object] = len) -> ImportRecord:
        """Hands items.jsonl to `write`, a block at a time."""
        digest = hashlib.sha256()

        def keep(block: bytes) -> None:
            digest.update(block)
            write(block)

        for pack in self.packs:
            write_jsonl(pack.items, keep, trace_refs(pack.record.id, pack.traces))
        return ImportRecord(
            import_format=2,
            touchstone_version=__version__,
            recipes=self.recipes,
            sources=self.sources,
            packs=tuple(each.record for each in self.packs),
            items_sha256=digest.hexdigest(),
            findings=tuple(finding for each in self.packs for finding in each.findings),
        )

    def warnings(self, out: Path) -> Iterator[Problem]:
        yield from (problem for each in self.packs for problem in each.warnings)
        if self.originals is not None:
            yield warning(
                "pseudonyms_listed",
                f"{beside(out, SUFFIX)} says whom each pseudonym stands for. Hand over neither it nor the source.",
                "Pseudonyms sort as the ids did, so a reader who can list every id could match them up.",
            )

    def traces(self) -> Iterator[tuple[str, bytes]]:
        for pack in self.packs:
            yield from trace_files(pack.record.id, pack.traces)


def derive(steps: Sequence[tuple[Sequence[Path], Request]], like: ImportRecord | None = None) -> Derived:
    """Each step is a recipe and its files. `like` gives their order and their names, if they had others before."""
    raise_errors(problem for _, request in steps for problem in mistaken_options(request))
    known = {each.sha256: each.name for each in like.sources} if like else {}
    sources, finished, read = [], [], set[Path]()
    for place, (paths, request) in enumerate(steps):
        with ThreadPoolExecutor(1) as hashing:
            started = {path: hashing.submit(sha256_file, path) for path in paths if path.is_file()}
            readings = read_all(paths, request)
        files = (path for reading in readings for path in reading.files)
        hashes = {path: started[path].result() if path in started else sha256_file(path) for path in files}
        read.update(hashes)
        if like:
            order = {each.sha256: at for at, each in enumerate(like.sources) if each.recipe == place}
            readings.sort(key=lambda reading: order.get(hashes[reading.files[0]], 0))
        for reading in readings:
            for pack in reading.packs if reading.table and like else ():
                pack.name = pack.system or Path(known.get(hashes[pack.path], pack.path.name)).stem
            sources += [
                Source(
                    name=screened(path.name),
                    sha256=hashes[path],
                    producer=screened(reading.producer),
                    recipe=place,
                    table=reading.table,
                )
                for path in reading.files
            ]
        finished += finish_all([pack for reading in readings for pack in reading.packs], request)
    recipes, originals = tuple(Recipe(**request.options()) for _, request in steps), None
    if any(recipe.pseudonyms for recipe in recipes):  # a plan asks for them in all its packs or in none
        finished, originals = pseudonymous(finished, read)
    return Derived(recipes, tuple(sources), finished, originals)


def derive_again(
    record: ImportRecord, given: Sequence[Path]
) -> tuple[ImportRecord, Mapping[str, str]] | None:
    """The record, and the hash of each trace. Raises unless `given` are its sources. None if it has no recipe."""
    recorded = {each.sha256 for each in record.sources}
    held = {path: _hashes(path, {each.name for each in record.sources}) for path in given}
    for path in (path for path in given if not held[path] & recorded):
        message = f"{path} is not a file that was imported: its SHA-256 differs."
        remedy = "Ask for the very file. Even saving it again from a spreadsheet can change it."
        raise TouchstoneError(Problem("source_mismatch", message, remedy))
    steps = []
    for place, recipe in enumerate(record.recipes):
        own = {each.sha256: each.name for each in record.sources if each.recipe == place}
        steps.append(([path for path in given if held[path] & own.keys()], Request(**recipe.options())))
    # A tool's other files are found beside the one that is given.
    whole = record.recipes and all(paths for paths, _ in steps)
    derived = derive(steps, like=record) if whole else None
    found = {each.sha256 for each in derived.sources} if derived else set().union(*held.values())
    if absent := [each.name for each in record.sources if each.sha256 not in found]:
        message = (
            f"The import also read {listing(absent, 5)}. Give every source with --input, as it was then."
        )
        raise TouchstoneError(Problem("source_mismatch", message))
    if derived is None:
        return None
    return derived.record(), {name: sha256_bytes(content) for name, content in derived.traces()}


def _hashes(path: Path, names: set[str]) -> set[str]:
    files = (each for each in path.rglob("*") if each.name in names) if path.is_dir() else [path]
    return {sha256_file(each) for each in files if each.is_file()}
