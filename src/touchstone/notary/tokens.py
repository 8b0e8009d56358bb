"""The parts of an RFC 3161 response that rfc3161-client refuses or does not check.

It refuses the status grantedWithMods, and a chain of certificates that is not in DER's order, as `openssl ts`
sends one. It does not look at the signed name of the certificate, and checks no signature without a root.
"""

import hashlib
from collections.abc import Collection
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from pyasn1.codec.der.decoder import decode
from pyasn1.codec.der.encoder import encode
from pyasn1.error import PyAsn1Error
from pyasn1.type import char, tag, univ
from pyasn1.type.namedtype import NamedType, NamedTypes, OptionalNamedType
from rfc3161_client import PKIStatus, TimeStampResponse, decode_timestamp_response

from touchstone.contracts import limits

_HASHES = (hashes.SHA256(), hashes.SHA384(), hashes.SHA512(), hashes.SHA1())


def _sequence(optional: Collection[str] = (), **members: Any) -> Any:
    named = (
        (OptionalNamedType if name in optional else NamedType)(name, kind) for name, kind in members.items()
    )
    return univ.Sequence(componentType=NamedTypes(*named))


def _tag(number: int) -> tag.Tag:
    return tag.Tag(tag.tagClassContext, tag.tagFormatConstructed, number)


# RFC 3161's TimeStampResp and RFC 5652's SignedData. An `Any` is kept byte for byte, so nothing signed is changed.
_ANY = univ.Any()
_SET = univ.SetOf(componentType=_ANY)
_SIGNER = _sequence(
    version=_ANY,
    identity=_ANY,
    digest=_ANY,
    attributes=_SET.subtype(implicitTag=_tag(0)),
    algorithm=_ANY,
    signature=univ.OctetString(),
    unsigned=_SET.subtype(implicitTag=_tag(1)),
    optional=["unsigned"],
)
_SIGNED = _sequence(
    version=_ANY,
    digests=_ANY,
    content=_sequence(kind=_ANY, stamped=univ.OctetString().subtype(explicitTag=_tag(0))),
    certificates=_SET.subtype(implicitTag=_tag(0)),
    revocations=_SET.subtype(implicitTag=_tag(1)),
    signers=univ.SetOf(componentType=_SIGNER),
    optional=["certificates", "revocations"],
)
_STATUS = _sequence(
    status=univ.Integer(),
    text=univ.SequenceOf(componentType=char.UTF8String()),
    failure=univ.BitString(),
    optional=["text", "failure"],
)
_RESPONSE = _sequence(
    status=_STATUS,
    token=_sequence(kind=_ANY, signed=_SIGNED.subtype(explicitTag=_tag(0))),
    optional=["token"],
)


class Token(NamedTuple):
    response: TimeStampResponse  # granted, and in a form that the library takes
    stamped: bytes  # the encoded TSTInfo
    attributes: bytes  # what the authority signed
    signature: bytes


def read_token(answer: bytes) -> Token:
    """Raises ValueError."""
    if len(answer) > limits.TIMESTAMP_BYTES:
        raise ValueError(f"it is larger than the limit of {limits.TIMESTAMP_BYTES // limits.KIB} KiB")
    try:
        response, rest = decode(answer, _RESPONSE)
        if rest:
            raise ValueError
        if (status := int(response["status"]["status"])) in (PKIStatus.GRANTED, PKIStatus.GRANTED_WITH_MODS):
            return _granted(response)
        said = " ".join(map(str, response["status"]["text"])).rstrip(".")[:200]
    except (PyAsn1Error, ValueError, TypeError, OverflowError):
        raise ValueError("it is not an RFC 3161 response") from None
    raise ValueError(f"the authority refused ({said or f'status {status}'})")


def _granted(response: Any) -> Token:
    signed = response["token"]["signed"]
    [signer] = signed["signers"]
    response["status"].clear()
    response["status"]["status"] = int(PKIStatus.GRANTED)
    # Only plain certificates are kept, once each. Encoding puts them in DER's order.
    certificates = {each for each in map(bytes, signed["certificates"]) if each.startswith(b"\x30")}
    signed["certificates"].clear().extend(certificates)
    signed["revocations"].reset()
    return Token(
        decode_timestamp_response(encode(response)),
        bytes(signed["content"]["stamped"]),
        encode(list(map(bytes, signer["attributes"])), _SET),
        bytes(signer["signature"]),
    )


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
