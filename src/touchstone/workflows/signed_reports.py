"""A report's own signature, which lies beside it. It shows that the file is unchanged, and who vouches for it."""

from pathlib import Path

from touchstone.contracts import limits, names
from touchstone.errors import TouchstoneError
from touchstone.files.atomic import beside, write_bytes
from touchstone.files.reader import read_bytes
from touchstone.notary.signatures import sign, trusted_signer

_SUBJECT = "report"


def report_signer(report: Path, signers: Path, identity: str | None) -> str:
    content = read_bytes(report, limits.JSON_BYTES)
    detached = beside(report, names.SIGNATURE_SUFFIX)
    if not detached.exists():
        remedy = "Ask its author for that file, or make the report from the bundle with `touchstone report`."
        cause = f"There is no signature, {detached.name}, beside this report."
        raise TouchstoneError.of("signature_missing", cause, remedy, path=report)
    signature = read_bytes(detached, limits.PROOF_BYTES)
    return trusted_signer(signature, content, signers, identity, str(detached), _SUBJECT)


def write_signed(destination: Path, content: bytes, key: Path) -> Path:
    """Gives the signature's path. If signing fails, nothing is written."""
    detached = beside(destination, names.SIGNATURE_SUFFIX)
    signature = sign(content, key, _SUBJECT)
    write_bytes(destination, content)
    write_bytes(detached, signature)
    return detached


def refuse_signed(destination: Path) -> None:
    """An unsigned report never takes the place of a signed one, which its reader could not make again."""
    if destination.exists() and beside(destination, names.SIGNATURE_SUFFIX).exists():
        cause = "This report is signed, and a new one would take its place."
        raise TouchstoneError.of(
            "file_exists", cause, "Name another file, or move this one away.", path=destination
        )
