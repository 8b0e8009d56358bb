"""Reading a sealed directory, and putting it to the three checks that need nobody's trust."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec

from touchstone.bundle.file_hashes import hash_files
from touchstone.bundle.manifest import GET_IT_AGAIN, BundleManifest
from touchstone.bundle.repeated_keys import refuse_repeated_keys
from touchstone.contracts import limits, names
from touchstone.contracts.verification import Level
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.digest import Tree, walk
from touchstone.files.reader import read_bytes
from touchstone.text import count
from touchstone.verify.consistency import consistency
from touchstone.verify.contents import Contents
from touchstone.verify.integrity import content_problems, listing_problems
from touchstone.verify.levels import Finding
from touchstone.verify.recomputation import recomputation

NOT_INTACT = Finding.unchecked("The bundle is not intact.")
_WORTH_OVERLAPPING = 16 * limits.MIB


def examine(contents: Contents, manifest: BundleManifest) -> dict[Level, Finding]:
    """Only a directory of regular files is read further, and only what proves intact is believed."""
    tree = walk(contents.directory)
    unlisted = list(listing_problems(manifest, tree))
    consistent = recomputed = NOT_INTACT
    large = sum(entry.size for entry in manifest.files) > _WORTH_OVERLAPPING
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(_intact, contents, manifest, tree, unlisted)
        if (large and not unlisted) or hashing.result().result == "passed":
            consistent = _attempt(partial(_consistent, contents, manifest), contents.directory)
            recomputed = _attempt(partial(recomputation, contents), contents.directory)
        intact = hashing.result()
    if intact.result == "failed":
        consistent = recomputed = NOT_INTACT
    elif recomputed.problems and set(recomputed.problems) <= set(consistent.problems):
        recomputed = Finding.unchecked("A file that it needs cannot be read.")
    return {"intact": intact, "consistent": consistent, "recomputed": recomputed}


def _intact(contents: Contents, manifest: BundleManifest, tree: Tree, unlisted: list[Problem]) -> Finding:
    hashed = hash_files(contents.directory, [path for path in tree.regular if path in contents.paths])
    problems = chain(unlisted, content_problems(manifest, {entry.path: entry for entry in hashed}))
    return Finding.unless(problems, f"{count(len(manifest.files), 'file')}, each as the manifest lists it.")


def _consistent(contents: Contents, manifest: BundleManifest) -> Finding:
    for name, line, content in _documents(contents):
        refuse_repeated_keys(content, name, line)
    return consistency(contents, manifest)


def _documents(contents: Contents) -> Iterator[tuple[str, int | None, bytes]]:
    """Each piece of JSON that a check relies on, apart from rows and summaries, whose readers see to their own."""
    own = [path for path in contents.paths if "/" not in path and path.endswith(".json")]
    for name in sorted(own) if contents.kind != "foreign" else ():
        yield name, None, read_bytes(contents.directory / name, limits.JSON_BYTES)
    if contents.record.chained:
        lines = read_bytes(contents.directory / names.LEDGER, limits.JSON_BYTES).splitlines()
        yield from ((names.LEDGER, number, line) for number, line in enumerate(lines, 1))


def _attempt(check: Callable[[], Finding], directory: Path) -> Finding:
    try:
        found = check()
    except TouchstoneError as error:
        found = Finding.unless(error.problems, "")
    return replace(found, problems=tuple(_as_evidence(problem, directory) for problem in found.problems))


def _as_evidence(problem: Problem, directory: Path) -> Problem:
    """Placed within the bundle, and without advice that is meant for its author."""
    path = problem.path and problem.path.removeprefix(f"{directory}/")
    return msgspec.structs.replace(problem, path=path, remedy=GET_IT_AGAIN)
