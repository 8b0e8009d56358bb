"""`bundle --withhold`: a copy of a sealed bundle without the files that no figure reads."""

import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from touchstone.bundle.archive import write_archive
from touchstone.bundle.withheld import KINDS, Notice, withholding
from touchstone.contracts import names
from touchstone.contracts.arguments import Location, Names, distinct_names
from touchstone.contracts.seal import Sealed
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.files.atomic import beside, is_sealed, replacing
from touchstone.files.copies import copy_files, new_directory
from touchstone.files.json_documents import canonical_json
from touchstone.text import count
from touchstone.verify.integrity import Seal
from touchstone.verify.levels import withheld_caveats
from touchstone.workflows.derivation import Recomputed
from touchstone.workflows.seal import SealOptions
from touchstone.workflows.verify import opened

_PROOFS = (names.SIGNATURE_SUFFIX, names.TIMESTAMP_SUFFIX)


def withhold_from(source: Path, kinds: Names, options: SealOptions, out: Location | None) -> Sealed:
    """`out` is a directory, or an archive if its name says so. A copy's own copy withholds no less."""
    asked = _kinds(kinds)
    directory, archive = _destinations(source, options, out)
    with opened(source) as bundle, ExitStack() as stack:
        seal, verification = bundle.seal, bundle.verification
        assert seal and verification
        if bundle.kind == "foreign" or verification.kind is None:
            cause = (
                "Another tool or a later Touchstone made this bundle, so its traces could lie anywhere in it."
            )
            raise TouchstoneError.of(
                "bundle_error", cause, "Withhold with the one that made it.", path=source
            )
        present = [kind for kind in asked if withholding(seal.directory, seal.manifest, [kind]).files]
        withheld = withholding(seal.directory, seal.manifest, {*present, *seal.withheld.kinds})
        own = {names.MANIFEST: seal.content}
        if withheld:
            own[names.WITHHELD] = canonical_json(Notice(withheld.kinds)) + b"\n"
        kept = [path for path in seal.files if path not in withheld.files]
        proofs = {suffix: found[1] for suffix in _PROOFS if (found := seal.detached(suffix))}
        problems = (*_nothing_to_withhold(asked, present), *_left_in(bundle, seal, kept))
        if directory:
            stack.enter_context(new_directory(directory))
            _write_copy(directory, seal, kept, own, proofs, stack)
        if archive:
            write_archive(stack.enter_context(replacing(archive)), seal.directory, own, kept, proofs)
    places = {suffix: str(beside(directory, suffix) if directory else archive) for suffix in proofs}
    earlier = {*withheld_caveats(seal.withheld)}
    return Sealed(
        path=str(directory or archive),
        files=len(kept),
        sha256=seal.manifest.sha256,
        already_sealed=True,
        withheld=withheld.kinds,
        signature=places.get(names.SIGNATURE_SUFFIX),
        timestamp=places.get(names.TIMESTAMP_SUFFIX),
        archive=str(archive) if archive else None,
        caveats=(
            *(each for each in verification.caveats if each not in earlier),
            *withheld_caveats(withheld),
        ),
        problems=problems,
    )


def _kinds(given: Names) -> list[str]:
    typed = [kind.strip().lower() for each in distinct_names(given) for kind in each.split(",")]
    if unknown := [kind for kind in typed if kind not in KINDS]:
        cause = f"{unknown[0]!r} cannot be withheld. A copy keeps the rows, and all else that a figure reads."
        raise TouchstoneError.of("usage", cause, "Give traces, inputs, or traces,inputs.")
    return [kind for kind in KINDS if kind in typed]


def _destinations(
    source: Path, options: SealOptions, out: Location | None
) -> tuple[Path | None, Path | None]:
    """The directory and the archive to write."""
    if out is None:
        raise TouchstoneError.of(
            "usage", "A sealed bundle never changes.", "Name its copy with -o.", path=source
        )
    if (source.is_dir() and not is_sealed(source)) or options.sign or options.timestamp or options.register:
        cause = "A copy takes its hash, signature and timestamp from a bundle that is sealed already."
        remedy = f"First run `touchstone bundle {shlex.quote(str(source))}`, with those options."
        raise TouchstoneError.of("usage", cause, remedy, path=source)
    place = Path(out)
    zipped = place.suffix.lower() == names.ARCHIVE_SUFFIX
    archive = place if zipped else beside(place, names.ARCHIVE_SUFFIX)
    # Any of these that lay there already would pass for the copy's own.
    taken = [archive] if zipped else [archive, *(beside(place, suffix) for suffix in _PROOFS)]
    for path in filter(Path.exists, taken):
        raise TouchstoneError.of(
            "file_exists", "This is in the way.", "Choose another name with -o.", path=path
        )
    return None if zipped else place, archive if zipped or options.archive else None


def _write_copy(
    out: Path,
    seal: Seal,
    kept: list[str],
    own: Mapping[str, bytes],
    proofs: Mapping[str, bytes],
    stack: ExitStack,
) -> None:
    """`own` and `proofs` take their places when `stack` ends well."""
    copy_files(seal.directory, out, kept, shutil.copyfile)
    written = {out / name: own[name] for name in own} | {beside(out, end): proofs[end] for end in proofs}
    for path, content in written.items():
        stack.enter_context(replacing(path)).write(content)


def _nothing_to_withhold(asked: list[str], present: list[str]) -> Iterator[Problem]:
    for kind in asked:
        if kind not in present:
            yield warning("nothing_to_withhold", f"The bundle has no {kind} to withhold.")


def _left_in(bundle: Recomputed, seal: Seal, kept: list[str]) -> Iterator[Problem]:
    """Where the copy may still hold prompts and replies."""
    tops = [path.partition("/")[0] for path in kept]
    traces = withholding(seal.directory, seal.manifest, ["traces"]).files.keys() & kept
    numbers = {
        "trace": len(traces),
        "input file": tops.count(names.INPUTS),
        "attachment": tops.count(names.ATTACHMENTS),
    }
    others = "".join(f", {count(number, noun)}" for noun, number in numbers.items() if number)
    fields = [each.message for each in bundle.items.passed_over] if names.ITEMS in kept else []
    message = f"The copy keeps the rows with any text in them, the plan{others}, and every file's name."
    yield warning("text_left_in", " ".join([message, *fields]), "Look through it before you hand it over.")
