"""Authentic: holding a bundle against what its reader already trusts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits, names
from touchstone.contracts.arguments import Location, optional_path
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.files.atomic import beside
from touchstone.files.json_documents import GET_IT_AGAIN
from touchstone.files.reader import read_bytes
from touchstone.verify.contents import Contents
from touchstone.verify.integrity import Seal
from touchstone.verify.levels import LevelResult

if TYPE_CHECKING:
    from touchstone.notary.timestamps import Stamped

# Faults in what the reader gave, which say nothing about the bundle.
_READERS_OWN = {"file_missing", "not_utf8", "signers_malformed", "ssh_keygen_missing"}


@dataclass(frozen=True)
class Trust:
    expect: str | None = None
    signers: Path | None = None
    identity: str | None = None
    tsa_cert: Path | None = None
    register: str | None = None  # read by workflows/registered_runs.py, after these checks

    @classmethod
    def of(
        cls,
        expect: str | None,
        signers: Location | None,
        identity: str | None,
        tsa_cert: Location | None,
        register: Location | None = None,
    ) -> Self:
        expect = None if expect is None else expect.strip().lower().removeprefix("sha256:")
        address = None if register is None else str(register)
        return cls(expect, optional_path(signers), identity, optional_path(tsa_cert), address)

    def __post_init__(self) -> None:
        if self.expect is not None and not re.fullmatch("[0-9a-f]{64}", self.expect):
            remedy = "Give all 64 hex digits that `touchstone bundle` printed."
            raise TouchstoneError.of("expect_malformed", f"{self.expect!r} is not a bundle hash.", remedy)
        if self.identity is not None and self.signers is None:
            cause = "An identity means nothing without the file that gives its key."
            raise TouchstoneError.of("signers_missing", cause, "Add --signers FILE.")

    def refuse_from_within(self, bundle: Path) -> None:
        for path in filter(None, (self.signers, self.tsa_cert)):
            if path.resolve().is_relative_to(bundle.resolve()):
                cause = "This came with the bundle, so whoever made the bundle chose it."
                remedy = "Get it from the signer or the authority, by another way."
                raise TouchstoneError.of("trust_from_bundle", cause, remedy, path=path)


NO_TRUST = Trust()


class Attested(NamedTuple):
    """What the signature and the timestamps add to a bundle that passes."""

    signer: str | None
    times: dict[str, "Stamped"]  # of the "lock" and the "bundle"
    warnings: tuple[Problem, ...]

    def added_to(self, passed: Verification, record: RunRecord) -> Verification:
        late = _stamped_late(record, self.times["lock"].stated) if "lock" in self.times else ()
        return replace(
            passed,
            signer=self.signer,
            timestamps={subject: time.latest for subject, time in self.times.items()},
            problems=self.warnings,
            caveats=(*passed.caveats, *late),
        )


def authenticity(
    seal: Seal, contents: Contents, trust: Trust, *, consistent: bool
) -> tuple[LevelResult, Attested]:
    """Whatever the reader asked for must hold. A timestamp can fail a bundle, and never makes one authentic."""
    found, signer = _hash_and_signer(seal, trust)
    times, problems = _trusted_times(seal, contents, trust.tsa_cert)
    if consistent and contents.kind in ("run", "import"):
        problems += _anchor_problems(contents)
    if errors := [problem for problem in problems if problem.severity == "error"]:
        found = LevelResult.unless([*found.problems, *errors], "")
    return found, Attested(signer, times, tuple(problems))


def _hash_and_signer(seal: Seal, trust: Trust) -> tuple[LevelResult, str | None]:
    if trust.expect is None and trust.signers is None:
        if seal.detached(names.SIGNATURE_SUFFIX):
            return LevelResult.unchecked("There is a signature; give --signers FILE to check it."), None
        return LevelResult.unchecked("Neither --expect HASH nor --signers FILE was given."), None
    problems, shown, signer = [], [], None
    if trust.expect is not None:
        shown.append("The bundle hash is the one expected.")
        if trust.expect != seal.manifest.sha256:
            message = f"The bundle hash is {seal.manifest.sha256}, and you expected {trust.expect}."
            problems.append(Problem("unexpected_bundle", message, "Ask its author which is right."))
    if trust.signers is not None:
        try:
            signer = _signer(seal, trust.signers, trust.identity)
            shown.append(f"Signed by {signer}.")
        except TouchstoneError as error:
            if error.problems[0].code in _READERS_OWN:
                raise
            problems += error.problems
    return LevelResult.unless(problems, " ".join(shown)), signer


def _signer(seal: Seal, signers: Path, identity: str | None) -> str:
    from touchstone.notary.signatures import trusted_signer

    if not (found := seal.detached(names.SIGNATURE_SUFFIX)):
        cause = f"There is no signature, inside an archive or as {beside(seal.places[-1], names.SIGNATURE_SUFFIX)}."
        raise TouchstoneError.of("signature_missing", cause, "Ask the bundle's author for it.")
    name, signature = found
    return trusted_signer(signature, seal.content, signers, identity, name)


def _trusted_times(
    seal: Seal, contents: Contents, tsa_cert: Path | None
) -> tuple[dict[str, "Stamped"], list[Problem]]:
    """When the authority saw the "lock" and the "bundle", and what is wrong with the timestamps."""
    stamps = {}
    if names.LOCK_TIMESTAMP in contents.paths and names.LOCK in contents.paths:
        stamps["lock"] = (names.LOCK_TIMESTAMP, *_proof_of(contents, names.LOCK_TIMESTAMP, names.LOCK))
    if found := seal.detached(names.TIMESTAMP_SUFFIX):
        stamps["bundle"] = (*found, seal.content)
    if tsa_cert is None:
        message = f"The timestamp on the {' and on the '.join(stamps)} was not checked."
        return {}, [warning("timestamp_unchecked", message, "Give --tsa-cert FILE.")] if stamps else []
    from touchstone.notary.timestamps import read_certificates, trusted_time

    roots = read_certificates(tsa_cert)
    if not stamps:
        cause = f"There is no timestamp to check against {tsa_cert}."
        return {}, [Problem("timestamp_missing", cause, "Ask the bundle's author for it.")]
    times: dict[str, Stamped] = {}
    problems: list[Problem] = []
    for subject, (name, stamp, content) in stamps.items():
        try:
            times[subject] = trusted_time(stamp, content, roots, name)
        except TouchstoneError as error:
            problems += error.problems
    return times, problems


def _anchor_problems(contents: Contents) -> Iterator[Problem]:
    """Whether the plan's proofs are of this plan, which takes nobody's trust."""
    if names.LOCK_TIMESTAMP in contents.paths:
        from touchstone.notary.timestamps import stamps

        if not stamps(*_proof_of(contents, names.LOCK_TIMESTAMP, names.LOCK)):
            message = "This is not a timestamp of this plan."
            yield Problem("anchor_disagrees", message, GET_IT_AGAIN, path=names.LOCK_TIMESTAMP)
    if names.LOCK_ANCHOR in contents.paths:
        from touchstone.notary.anchors import anchors

        if anchors(*_proof_of(contents, names.LOCK_ANCHOR, names.PLAN_HASH)):
            remedy = "Check it with `ots upgrade` and `ots verify`."
            yield warning("anchor_unchecked", "The time of the plan's anchor was not checked.", remedy)
        else:
            message = "This is not an OpenTimestamps proof for this plan."
            yield Problem("anchor_disagrees", message, GET_IT_AGAIN, path=names.LOCK_ANCHOR)


def _proof_of(contents: Contents, proof: str, subject: str) -> tuple[bytes, bytes]:
    """The bytes of both."""
    root = contents.directory
    return read_bytes(root / proof, limits.PROOF_BYTES), read_bytes(root / subject, limits.JSON_BYTES)


def _stamped_late(record: RunRecord, stamped: str) -> Iterator[Caveat]:
    if record.ledger and (began := record.ledger[0].utc) < stamped:
        message = (
            f"The lock was stamped at {stamped}, after the ledger says that the run began ({began}). "
            "Unless a clock was wrong, the plan was not stamped first."
        )
        yield Caveat("plan_stamped_late", message)
