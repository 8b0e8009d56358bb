"""A bundle's signature and timestamp, which lie beside it."""

from pathlib import Path
from typing import NamedTuple

from touchstone.bundle.layout import beside
from touchstone.contracts import limits, names
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.reader import read_bytes


class Proofs(NamedTuple):
    """By suffix."""

    kept: dict[str, bytes]
    fresh: dict[str, bytes]
    warnings: tuple[Problem, ...]


def prove(bundle: Path, manifest: bytes, key: Path | None, url: str | None) -> Proofs:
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
        from touchstone.notary.timestamps import request_timestamp

        fresh[names.TIMESTAMP_SUFFIX] = request_timestamp(manifest, url)
    return Proofs(kept, fresh, tuple(warnings))


def _covers(suffix: str, proof: bytes, manifest: bytes) -> bool:
    if suffix == names.SIGNATURE_SUFFIX:
        from touchstone.notary.signatures import signs

        return signs(proof, manifest)
    from touchstone.notary.timestamps import stamps

    return stamps(proof, manifest)
