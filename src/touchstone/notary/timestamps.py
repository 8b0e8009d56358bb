"""RFC 3161 timestamps: asking an authority for one, and checking it offline."""

import hashlib
from collections.abc import Callable
from datetime import UTC, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, VerificationError, VerifierBuilder

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.files.reader import read_bytes
from touchstone.notary.tokens import Token, check_signature, read_token

_HASH_NAMES = {f"2.16.840.1.101.3.4.2.{n}": name for n, name in enumerate(("sha256", "sha384", "sha512"), 1)}
# A damaged certificate raises any of these.
_UNREADABLE = (ValueError, KeyError, TypeError, OverflowError, x509.InvalidVersion)


class Stamped(NamedTuple):
    stated: str
    latest: str  # allowing for the accuracy that the authority states


def exchange(content: bytes, ask: Callable[[bytes], bytes]) -> bytes:
    """Hands `ask` a query, and gives back its answer if that is a timestamp for this very query."""
    request = TimestampRequestBuilder(content, HashAlgorithm.SHA256).build()
    answer = ask(request.as_bytes())
    try:
        if _signed_over(answer, content).response.tst_info.nonce != request.nonce:
            raise ValueError("it answers another request")
    except _UNREADABLE as error:
        remedy = "Check that the address is a timestamp authority's, or try another."
        raise TouchstoneError.of("timestamp_failed", f"The answer is of no use: {error}.", remedy) from None
    return answer


def stamps(timestamp: bytes, content: bytes) -> bool:
    """Whoever the authority is."""
    try:
        _signed_over(timestamp, content)
    except _UNREADABLE:
        return False
    return True


def _signed_over(timestamp: bytes, content: bytes) -> Token:
    token = read_token(timestamp)
    imprint = token.response.tst_info.message_imprint
    algorithm = _HASH_NAMES.get(imprint.hash_algorithm.dotted_string)
    if not algorithm or imprint.message != hashlib.new(algorithm, content).digest():
        raise ValueError("it was made for other content")
    check_signature(token)
    return token


def read_certificates(path: Path) -> list[x509.Certificate]:
    content = read_bytes(path, limits.PROOF_BYTES)
    try:
        if b"-----BEGIN" in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except _UNREADABLE:
        remedy = "Give the timestamp authority's root certificate, as PEM or DER."
        raise TouchstoneError.of(
            "certificate_malformed", "There is no certificate in this file.", remedy, path=path
        ) from None


def trusted_time(timestamp: bytes, content: bytes, roots: list[x509.Certificate], name: str) -> Stamped:
    """When the authority saw the hash of `content`."""
    try:
        response = _signed_over(timestamp, content).response
        VerifierBuilder(roots=roots).build().verify_message(response, content)
        stated = latest = response.tst_info.gen_time.astimezone(UTC)
        if within := response.tst_info.accuracy:
            latest += timedelta(0, within.seconds or 0, within.micros or 0, within.millis or 0)
    except _UNREADABLE as error:
        cause, remedy = f"This timestamp is of no use: {error}.", "Ask the bundle's author for the right one."
    except VerificationError:
        cause = "This timestamp is not from an authority that those certificates vouched for at its time."
        remedy = "Give --tsa-cert one file with the authority's root and any intermediate certificates."
    else:
        return Stamped(*(time.strftime("%Y-%m-%dT%H:%M:%SZ") for time in (stated, latest)))
    raise TouchstoneError.of("timestamp_invalid", cause, remedy, path=name)
