"""OpenTimestamps proofs, as the `ots` client writes them. Upgrading and checking one is left to it."""

import hashlib
import io

_HEADER = b"\x00OpenTimestamps\x00\x00Proof\x00\xbf\x89\xe2\xe8\x84\xe8\x92\x94\x01"
_ATTESTATION, _SHA256, _APPEND, _PREPEND, _FORK = b"\x00", b"\x08", b"\xf0", b"\xf1", b"\xff"
_WITHOUT_ARGUMENT = (b"\x02", b"\x03", _SHA256, b"\x67", b"\xf2", b"\xf3")  # four hashes, reverse and hexlify
_ATTESTATION_TAG_BYTES = 8


def proof(digest: bytes, branches: list[bytes]) -> bytes:
    *others, last = sorted(branches)
    return _HEADER + _SHA256 + digest + b"".join(_FORK + each for each in others) + last


def anchors(proof: bytes, content: bytes) -> bool:
    """Whether the proof starts from `content`, wherever it leads."""
    return proof.startswith(_HEADER + _SHA256 + hashlib.sha256(content).digest())


def branch(nonce: bytes, answer: bytes) -> bytes:
    return _APPEND + bytes([len(nonce)]) + nonce + _SHA256 + answer


def is_whole(tree: bytes) -> bool:
    """Every branch ends in an attestation. One that did not would spoil the other calendars' branches too."""
    stream, open_branches = io.BytesIO(tree), 1
    while open_branches:
        if (tag := stream.read(1)) == _FORK:
            open_branches += 1
        elif tag in (_APPEND, _PREPEND):
            _skip_argument(stream)
        elif tag == _ATTESTATION:
            stream.seek(_ATTESTATION_TAG_BYTES, io.SEEK_CUR)
            _skip_argument(stream)
            open_branches -= 1
        elif tag not in _WITHOUT_ARGUMENT:
            return False
    return stream.tell() == len(tree)


def _skip_argument(stream: io.BytesIO) -> None:
    """Its length comes first, in one or two groups of seven bits. Past the end, it moves further past it."""
    size = ord(stream.read(1) or b"\x01")
    if size > 0x7F:
        size += (ord(stream.read(1) or b"\x01") - 1) << 7
    stream.seek(size, io.SEEK_CUR)
