"""Sealing a run, and signing, stamping and archiving the bundle."""

import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from touchstone.bundle import provenance
from touchstone.bundle.manifest import BundleManifest, decode_manifest, encode_manifest, new_manifest
from touchstone.bundle.occupancy import occupying
from touchstone.bundle.withheld import Withheld
from touchstone.contracts import limits, names
from touchstone.contracts.arguments import Location, Names, optional_path
from touchstone.contracts.seal import Sealed
from touchstone.errors import Problem, TouchstoneError, raise_errors, warning
from touchstone.files.atomic import PARTIAL_SUFFIX, beside, is_sealed, refuse_sealed, replacing
from touchstone.files.copies import copy_files, new_directory
from touchstone.files.digest import hash_files, walk
from touchstone.files.reader import read_bytes
from touchstone.register.entries import announce_seal, is_own_register
from touchstone.verify.contents import Contents
from touchstone.verify.levels import own_caveats
from touchstone.workflows.fitness import damage, unfit


class SealOptions(NamedTuple):
    allow_incomplete: bool = False
    sign: Location | None = None
    timestamp: str | None = None
    archive: bool = False
    register: str | None = None


class _Bundle(NamedTuple):
    contents: Contents
    manifest: BundleManifest
    content: bytes  # the manifest's
    litter: Sequence[str] = ()


def seal_or_copy(source: Path, options: SealOptions, out: Location | None, withhold: Names) -> Sealed:
    if withhold in ((), [], None):  # empty text is a mistake, which is refused
        return seal_directory(source, options, out)
    from touchstone.workflows.withhold import withhold_from

    return withhold_from(source, withhold, options, out)


def seal_directory(source: Path, options: SealOptions, out: Location | None = None) -> Sealed:
    allow_incomplete, sign, timestamp, archive, register = options
    if not source.is_dir():
        cause = "This is not a directory." if source.exists() else "There is no such directory."
        raise TouchstoneError.of(
            "bundle_error", cause, "Check the path. Unpack an archive first.", path=source
        )
    already = is_sealed(source)
    if already and (
        out is not None or (sign is None and timestamp is None and register is None and not archive)
    ):
        remedy = "It can still be given --sign, --timestamp, --archive or --register, or copied with --withhold and -o."
        raise TouchstoneError.of("bundle_sealed", "This is sealed already.", remedy, path=source)
    refuse_sealed(source.resolve().parent)
    with ExitStack() as stack:
        stack.enter_context(occupying(source))
        root = source if out is None else stack.enter_context(_own_copy(source, Path(out), allow_incomplete))
        contents, manifest, content, litter = _reopen(root) if already else _draw_up(root, allow_incomplete)
        lock, derived = contents.record.lock, not already and names.PARENT in contents.paths
        announced = is_own_register(lock, register) or not (already or derived)
        proofs = _prove(root, content, optional_path(sign), timestamp)
        if announced:
            announce_seal(contents.record, manifest, optional_path(sign))
        # Every file is written in full before any takes its place, and the manifest takes its place last.
        if not already:
            stack.enter_context(replacing(root / names.MANIFEST)).write(content)
        for suffix, proof in proofs.fresh.items():
            stack.enter_context(replacing(beside(root, suffix))).write(proof)
        if archive:
            _archive(root, manifest, content, contents.record.withheld, proofs.kept | proofs.fresh)
        # The lock file goes too, or a kill just after the manifest took its place would leave it in the bundle.
        for path in litter:
            (root / path).unlink()
    # A bundle that was sealed already may be a stranger's, whose stored wording is not to be repeated.
    stored = (*(contents.stored_caveats or provenance.caveats(contents.record)), *own_caveats(contents))
    places = {suffix: str(beside(root, suffix)) for suffix in proofs.kept | proofs.fresh}
    return Sealed(
        path=str(root),
        files=len(manifest.files) - len(contents.record.withheld.files),
        sha256=manifest.sha256,
        already_sealed=already,
        withheld=contents.record.withheld.kinds,
        signature=places.get(names.SIGNATURE_SUFFIX),
        timestamp=places.get(names.TIMESTAMP_SUFFIX),
        archive=str(beside(root, names.ARCHIVE_SUFFIX)) if archive else None,
        caveats=contents.verification.caveats if contents.verification else stored,
        problems=proofs.warnings
        + (_unannounced(root),) * bool(derived and not announced and lock and lock.register),
    )


def _unannounced(bundle: Path) -> Problem:
    cause = "The plan's register was not told of this derived bundle, so `verify --register` will fail it."
    remedy = f"If the run is your own: touchstone bundle {shlex.quote(str(bundle))} --register GIT_URL"
    return warning("bundle_unannounced", cause, remedy)


def _draw_up(root: Path, allow_incomplete: bool) -> _Bundle:
    tree = walk(root)
    paths = [path for path in tree.regular if not _is_litter(path)]
    contents = Contents(root, dict.fromkeys(paths))
    raise_errors(unfit(contents, tree.irregular, allow_incomplete=allow_incomplete))
    litter = [path for path in tree.regular if path not in contents.paths]
    entries = contents.record.withheld.restored(hash_files(root, paths))
    raise_errors(damage(contents, {entry.path: entry for entry in entries}))
    manifest = new_manifest(entries)
    return _Bundle(contents, manifest, encode_manifest(manifest), litter)


def _is_litter(path: str) -> bool:
    """What a pack wrote, or was given, is part of its record whatever it is called."""
    if path == names.PLAN_ORIGIN:  # it names a folder on the operator's machine
        return True
    litter = path.endswith(PARTIAL_SUFFIX) or path.rpartition("/")[2] == ".DS_Store"
    return litter and not (path.startswith((f"{names.RUNS}/", f"{names.INPUTS}/")) and path.count("/") > 1)


def _reopen(root: Path) -> _Bundle:
    """Nobody should put their name to a bundle that fails."""
    from touchstone.workflows.verify import opened

    content = read_bytes(root / names.MANIFEST, limits.JSON_BYTES)
    with opened(root) as contents:
        return _Bundle(contents, decode_manifest(content), content)


@contextmanager
def _own_copy(source: Path, out: Path, allow_incomplete: bool) -> Iterator[Path]:
    """Removed again unless the block ends well."""
    tree = walk(source)
    contents = Contents(source, dict.fromkeys(tree.regular))
    strays = {
        *filter(_is_litter, tree.regular),
        *contents.unaccounted([*tree.regular, *tree.irregular]),
    }
    own = Contents(source, dict.fromkeys(path for path in tree.regular if path not in strays))
    raise_errors(
        unfit(own, [path for path in tree.irregular if path not in strays], allow_incomplete=allow_incomplete)
    )
    with new_directory(out, "bundle_error"):
        copy_files(source, out, list(own.paths), shutil.copyfile)
        yield out


def _archive(
    root: Path, manifest: BundleManifest, content: bytes, withheld: Withheld, proofs: Mapping[str, bytes]
) -> None:
    from touchstone.bundle.archive import archives, write_archive

    path = beside(root, names.ARCHIVE_SUFFIX)
    own = {names.WITHHELD: read_bytes(root / names.WITHHELD, limits.PROOF_BYTES)} if withheld else {}
    own[names.MANIFEST] = content
    if path.exists() and not archives(path, own):
        cause = "This file is in the way, and is not an archive of these same files."
        raise TouchstoneError.of("file_exists", cause, "Move it away first.", path=path)
    with replacing(path) as stream:
        paths = [entry.path for entry in manifest.files if entry.path not in withheld.files]
        write_archive(stream, root, own, paths, proofs)


class _Proofs(NamedTuple):
    """By suffix."""

    kept: dict[str, bytes]
    fresh: dict[str, bytes]
    warnings: tuple[Problem, ...]


def _prove(bundle: Path, manifest: bytes, key: Path | None, url: str | None) -> _Proofs:
    """The proofs that `manifest` has already, and those asked for. Nothing is written."""
    kept, fresh, warnings = {}, {}, []
    for suffix, asked in ((names.SIGNATURE_SUFFIX, key), (names.TIMESTAMP_SUFFIX, url)):
        if not (path := beside(bundle, suffix)).exists():
            continue
        if _covers(suffix, proof := read_bytes(path, limits.PROOF_BYTES), manifest):
            if asked is not None:
                cause = "The bundle has one already, and a new one would take its place."
                raise TouchstoneError.of("file_exists", cause, "Move it away first.", path=path)
            kept[suffix] = proof
        elif asked is None:
            cause = "This was not made for this bundle."
            warnings.append(
                Problem("proof_left_over", cause, "Remove it, or make it again.", "warning", str(path))
            )
    if key is not None:
        from touchstone.notary.signatures import sign

        fresh[names.SIGNATURE_SUFFIX] = sign(manifest, key)
    if url is not None:
        from touchstone.notary.services import request_timestamp

        fresh[names.TIMESTAMP_SUFFIX] = request_timestamp(manifest, url)
    return _Proofs(kept, fresh, tuple(warnings))


def _covers(suffix: str, proof: bytes, manifest: bytes) -> bool:
    if suffix == names.SIGNATURE_SUFFIX:
        from touchstone.notary.signatures import signs

        return signs(proof, manifest)
    from touchstone.notary.timestamps import stamps

    return stamps(proof, manifest)
