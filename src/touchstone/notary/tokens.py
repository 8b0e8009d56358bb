"""The parts of an RFC 3161 response that rfc3161-client refuses or does not check.

It refuses the status grantedWithMods, and a chain of certificates that is not in DER's order, as `openssl ts`
sends one. It does not look at the signed name of the certificate, and checks no signature without a root.
"""

import hashlib
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from rfc3161_client import PKIStatus, TimeStampResponse, decode_timestamp_response

_SEQUENCE, _SET, _FIRST_CHOICE = 0x30, 0x31, 0xA0
_GRANTED = bytes([_SEQUENCE, 3, 2, 1, PKIStatus.GRANTED])
_HASHES = (hashes.SHA256(), hashes.SHA384(), hashes.SHA512(), hashes.SHA1())


class Token(NamedTuple):
    response: TimeStampResponse  # granted, and in a form that the library takes
    stamped: bytes  # the encoded TSTInfo
    attributes: bytes  # what the authority signed
    signature: bytes


def read_token(answer: bytes) -> Token:
    """Raises ValueError. Nothing that is signed is changed."""
    try:
        [whole] = _split(answer)
        status, *token = _members(whole)
        verdict = decode_timestamp_response(_joined(_SEQUENCE, status))
        if verdict.status in (PKIStatus.GRANTED, PKIStatus.GRANTED_WITH_MODS):
            return _granted(*token)
    except (ValueError, IndexError, TypeError):
        raise ValueError("it is not an RFC 3161 response") from None
    said = " ".join(verdict.status_string).rstrip(".")[:200]
    raise ValueError(f"the authority refused ({said or f'status {verdict.status}'})")


def _granted(token: bytes) -> Token:
    kind, wrapped = _members(token)
    version, digests, content, *others, signers = _members(_members(wrapped)[0])
    sent = (each for field in others if field[0] == _FIRST_CHOICE for each in _members(field))
    certificates = _joined(_FIRST_CHOICE, *sorted({each for each in sent if each[0] == _SEQUENCE}))
    signed = _joined(_SEQUENCE, version, digests, content, certificates, signers)
    response = decode_timestamp_response(
        _joined(_SEQUENCE, _GRANTED, _joined(_SEQUENCE, kind, _joined(_FIRST_CHOICE, signed)))
    )
    [signer] = _members(signers)
    _, _, _, attributes, _, signature, *_ = _members(signer)
    stamped = _body(_body(_members(content)[1]))
    return Token(response, stamped, _joined(_SET, _body(attributes)), _body(signature))


def check_signature(token: Token) -> None:
    """Raises ValueError unless the certificate that the token names has signed it, whoever that belongs to."""
    [signer] = token.response.signed_data.signer_infos
    for encoded in token.response.signed_data.certificates:
        certificate = x509.load_der_x509_certificate(encoded)
        is_signer = (certificate.issuer, certificate.serial_number) == (signer.issuer, signer.serial_number)
        # ESSCertID names it by its SHA-1, and RFC 5816's ESSCertIDv2 by another hash.
        if is_signer and _hashes_naming(encoded, token):
            if any(_signs(certificate, token, each) for each in _hashes_naming(token.stamped, token)):
                return
            raise ValueError("its signature is wrong, or is neither RSA PKCS #1 v1.5 nor ECDSA")
    raise ValueError("it lacks the certificate that it names")


def _hashes_naming(content: bytes, token: Token) -> list[hashes.HashAlgorithm]:
    return [each for each in _HASHES if hashlib.new(each.name, content).digest() in token.attributes]


def _signs(certificate: x509.Certificate, token: Token, algorithm: hashes.HashAlgorithm) -> bool:
    try:
        if isinstance(key := certificate.public_key(), rsa.RSAPublicKey):
            key.verify(token.signature, token.attributes, padding.PKCS1v15(), algorithm)
        elif isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(token.signature, token.attributes, ec.ECDSA(algorithm))
        else:
            return False
    except (InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _members(element: bytes) -> list[bytes]:
    return _split(_body(element))


def _split(elements: bytes) -> list[bytes]:
    found, start = [], 0
    while start < len(elements):
        end = _extent(elements, start).stop
        found.append(elements[start:end])
        start = end
    return found


def _body(element: bytes) -> bytes:
    return element[_extent(element, 0)]


def _extent(content: bytes, tag: int) -> slice:
    """Where the body lies of the element whose tag is at `tag`."""
    start, size = tag + 2, content[tag + 1]
    if size > 0x7F:
        start += size - 0x80
        size = int.from_bytes(content[tag + 2 : start])
    if start + size > len(content):
        raise ValueError
    return slice(start, start + size)


def _joined(tag: int, *members: bytes) -> bytes:
    size = len(body := b"".join(members))
    digits = size.to_bytes((size.bit_length() + 7) // 8)
    return bytes([tag, size] if size < 0x80 else [tag, 0x80 + len(digits), *digits]) + body
