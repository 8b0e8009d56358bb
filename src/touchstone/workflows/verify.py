"""Checking a bundle, and opening one for whatever reads it next."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from touchstone.bundle.manifest import GET_IT_AGAIN, decode_manifest
from touchstone.contracts import limits, names
from touchstone.contracts.arguments import Location, Locations, path_list
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.verification import LEVELS, Verification
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import is_sealed
from touchstone.files.reader import read_bytes
from touchstone.verify.contents import Contents
from touchstone.verify.examining import NOT_INTACT, examine
from touchstone.verify.levels import Finding
from touchstone.verify.summary import summarise
from touchstone.workflows.trusting import NO_TRUST, Seal, Trust, anchor_problems, authenticity, trusted_times


def verify_bundle(bundle: Path, trust: Trust, inputs: Locations) -> Verification:
    with ExitStack() as stack:
        return _verify(bundle, trust, inputs, stack)[0]


@contextmanager
def opened(path: Location, trust: Trust = NO_TRUST, inputs: Locations = ()) -> Iterator[Contents]:
    """A sealed directory, an archive or an unsealed run. Raises if a sealed one fails `verify`."""
    source = Path(path)
    with ExitStack() as stack:
        if source.is_dir() and not is_sealed(source) and trust == NO_TRUST:
            present = {entry.name for entry in source.iterdir()}
            yield Contents(source, present, _open_all(inputs, stack), name=str(source))
            return
        verification, contents = _verify(source, trust, inputs, stack)
        if contents is None or not verification.ok:
            remedy = "Use one that passes `touchstone verify`."
            refusal = Problem("bundle_unverified", verification.conclusion, remedy, path=str(source))
            # A wrong key or hash has said all that there is to say, and may be the reader's own mistake.
            at_fault = any(check.result == "failed" for check in verification.checks[:-1])
            raise TouchstoneError(*verification.problems, *[refusal] * at_fault)
        contents.verification = verification
        yield contents


def _open_all(inputs: Locations, stack: ExitStack) -> list[Contents]:
    return [stack.enter_context(opened(path)) for path in path_list(inputs)]


def _verify(
    source: Path, trust: Trust, inputs: Locations, stack: ExitStack
) -> tuple[Verification, Contents | None]:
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
    try:
        directory, seal = _unseal(source, stack)
    except TouchstoneError as error:
        unreadable = dict.fromkeys(LEVELS, NOT_INTACT) | {LEVELS[0]: Finding.unless(error.problems, "")}
        return summarise(unreadable, None, None), None
    listed = {entry.path for entry in seal.manifest.files}
    contents = Contents(directory, listed, _open_all(inputs, stack), name=str(source))
    findings = examine(contents, seal.manifest)
    if findings["intact"].result == "failed":
        return summarise(findings | {LEVELS[-1]: NOT_INTACT}, seal.manifest, None), None
    findings["authentic"], signer = authenticity(seal, trust)
    times, about_times = trusted_times(seal, contents, trust.tsa_cert)
    about_times += anchor_problems(contents) if findings["consistent"].result == "passed" else ()
    if wrong := [problem for problem in about_times if problem.severity == "error"]:
        findings["authentic"], about_times = Finding.unless([*findings["authentic"].problems, *wrong], ""), []
    verification = summarise(findings, seal.manifest, contents)
    if not verification.ok:
        return verification, None
    return replace(
        verification,
        signer=signer,
        timestamps={subject: time.latest for subject, time in times.items()},
        problems=tuple(about_times),
        caveats=(
            *verification.caveats,
            *_stamped_late(contents, times["lock"].stated if "lock" in times else None),
        ),
    ), contents


def _unseal(source: Path, stack: ExitStack) -> tuple[Path, Seal]:
    directory, places = source, [source]
    if source.is_file():
        from touchstone.bundle.archive import extract_archive

        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="touchstone-"))
        directory = extract_archive(source, Path(scratch))
        places = [directory, source.with_suffix("")]
    if (directory / names.MANIFEST).is_symlink():
        raise TouchstoneError.of("symlink", "This is a link.", GET_IT_AGAIN, path=names.MANIFEST)
    content = read_bytes(directory / names.MANIFEST, limits.JSON_BYTES)
    return directory, Seal(decode_manifest(content), content, tuple(places))


def _stamped_late(contents: Contents, stamped: str | None) -> Iterator[Caveat]:
    if stamped and contents.record.ledger and (began := contents.record.ledger[0].utc) < stamped:
        message = (
            f"The lock was stamped at {stamped}, after the ledger says that the run began ({began}). "
            "Unless a clock was wrong, the plan was not stamped first."
        )
        yield Caveat("plan_stamped_late", message)
