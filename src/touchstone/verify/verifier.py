"""The four checks of a bundle, in the order of docs/bundle-format.md. Start reading here.

1. Intact (integrity.py): the files are those that the manifest lists.
2. Consistent (consistency.py): they agree with each other, by the page's numbered checks.
3. Recomputed (recomputation.py, differences.py): every figure and grade follows from the rows.
4. Authentic (authenticity.py): the bundle is the one that its reader already trusts.

These rules hold throughout:

- Nothing in a bundle is believed unless it is intact, and only regular files are read.
- A file that cannot be read fails the check that needs it. Only the reader's own mistakes raise.
- A check that could not be made is not passed, and one that fails leaves no level at all (levels.py).
- Rows and statistics are reached only through `Derivation` (interface.py), and the network never.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from touchstone.contracts import limits, names
from touchstone.contracts.verification import LEVELS, Verification
from touchstone.errors import TouchstoneError
from touchstone.figures.editions import current
from touchstone.files.atomic import is_sealed
from touchstone.files.digest import walk
from touchstone.files.json_documents import GET_IT_AGAIN
from touchstone.verify.authenticity import Trust, authenticity
from touchstone.verify.consistency import consistency
from touchstone.verify.contents import Contents
from touchstone.verify.integrity import Seal, integrity, listing_problems
from touchstone.verify.interface import Derivation
from touchstone.verify.levels import UPGRADE, LevelResult, qualified, summarise
from touchstone.verify.recomputation import recomputation

_WORTH_OVERLAPPING = 16 * limits.MIB


def bundle_at(source: Path, trust: Trust) -> Path:
    """The directory or archive to check. Raises if there is none, or if `trust` came with it."""
    source = source.parent if source.name == names.MANIFEST else source
    if not source.exists():
        cause = "There is no such file or directory."
        raise TouchstoneError.of("bundle_error", cause, "Check the path.", path=source)
    if not source.is_file() and not (source.is_dir() and is_sealed(source)):
        cause = f"There is no {names.MANIFEST} here, so this is not a bundle."
        inside = sorted(source.glob(f"*/{names.MANIFEST}"))  # as in an unpacked archive
        remedy = f"Did you mean {inside[0].parent}?" if inside else "Seal a run with `touchstone bundle`."
        raise TouchstoneError.of("bundle_error", cause, remedy, path=source)
    trust.refuse_from_within(source)
    return source


def examine(seal: Seal, contents: Contents, derived: Derivation, trust: Trust) -> Verification:
    tree, files = walk(seal.directory), seal.manifest.files
    # A large bundle is read while it is hashed. What that finds is thrown away unless it proves intact.
    overlap = sum(entry.size for entry in files) > _WORTH_OVERLAPPING and not any(
        listing_problems(seal, tree)
    )
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(integrity, seal, tree)  # 1
        if overlap or hashing.result().result == "passed":
            consistent = _attempt(lambda: consistency(seal, contents, derived), contents)  # 2
            recomputed = _attempt(lambda: recomputation(contents, derived), contents)  # 3
    if (intact := hashing.result()).result == "failed":
        return not_intact(intact, len(files))
    if recomputed.problems and set(recomputed.problems) <= set(consistent.problems):
        recomputed = LevelResult.unchecked("A file that it needs cannot be read.")
    authentic, attested = authenticity(seal, contents, trust, consistent=consistent.result == "passed")  # 4

    results = dict(zip(LEVELS, (intact, consistent, recomputed, authentic), strict=True))
    verification = summarise(results, len(files), seal.manifest.sha256)
    verification = replace(verification, withheld=seal.withheld.kinds)
    if not verification.ok:
        return verification
    if consistent.detail == UPGRADE:
        return replace(verification, conclusion=f"{verification.conclusion} {UPGRADE}")
    return attested.added_to(qualified(verification, contents, derived), contents.record)


def not_intact(failure: LevelResult, files: int = 0) -> Verification:
    results = dict.fromkeys(LEVELS, LevelResult.unchecked("The bundle is not intact."))
    return summarise(results | {LEVELS[0]: failure}, files, None)


def _attempt(check: Callable[[], LevelResult], contents: Contents) -> LevelResult:
    """Each problem is placed within the bundle, and loses advice that is meant for its author."""
    try:
        if contents.edition > current().number:
            return LevelResult.unchecked(UPGRADE)
        found = check()
    except TouchstoneError as error:
        found = LevelResult.unless(error.problems, "")
    problems = (
        replace(
            each,
            path=each.path and each.path.removeprefix(f"{contents.directory}/"),
            remedy=each.remedy if each.code == "source_mismatch" else GET_IT_AGAIN,
        )
        for each in found.problems
    )
    return LevelResult(found.result, found.detail, tuple(problems))
