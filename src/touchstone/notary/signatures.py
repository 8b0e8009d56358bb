"""SSH signatures, made and checked by `ssh-keygen -Y`."""

import base64
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from touchstone.errors import TouchstoneError
from touchstone.files.reader import read_text

_SIGNERS_FORMAT = "Each line is an identity and then a public key: ada@example.org ssh-ed25519 AAAA..."
_KEY = re.compile(r"(?:ssh|ecdsa|sk)-\S+\s+AAAA")
_ENTRY = re.compile(r'"?((?<=")[^"]*|[^\s#]+).*?\s(AAAA(?:[A-Za-z0-9+/]{4}){10,})')
_TOO_OLD = (b"usage: ssh-keygen", b"Unsupported operation")


def sign(content: bytes, key: Path, subject: str = "bundle") -> bytes:
    """`key` is a private key, its certificate, or the public half of one that ssh-agent holds."""
    with tempfile.TemporaryDirectory(prefix="touchstone-") as scratch:
        # Were the content on its input, ssh-keygen would ask for a passphrase in a dialog and not here.
        (unsigned := Path(scratch, "content")).write_bytes(content)
        typed = None if os.isatty(0) else b""
        done = _ssh_keygen("sign", "-q", *_namespace(subject), "-f", key.absolute(), unsigned, content=typed)
        if not done.returncode:
            return unsigned.with_suffix(".sig").read_bytes()
    remedy = "Give an SSH private key, or the public half of one that ssh-agent holds."
    cause = f"ssh-keygen could not sign: {_said(done.stderr or b'see what it printed')}"
    raise TouchstoneError.of("signing_failed", cause, remedy, path=key)


def signs(signature: bytes, content: bytes, subject: str = "bundle") -> bool:
    """Whoever the key belongs to."""
    with _as_file(signature) as detached:
        return not _check_alone(detached, content, subject).returncode


def trusted_signer(
    signature: bytes, content: bytes, signers: Path, identity: str | None, name: str, subject: str = "bundle"
) -> str:
    """The identity, among the allowed signers, that signed `content`."""
    lines = _allowed_signers(signers)
    with _as_file(signature) as detached, _as_file("".join(lines).encode()) as allowed:
        if (alone := _check_alone(detached, content, subject)).returncode:
            cause = f"This is not a signature of this {subject}: it has changed since, or this is another's."
            remedy = "Get both again from their author."
            raise TouchstoneError.of("signature_invalid", cause, remedy, path=name)
        check = ("verify", *_namespace(subject), "-f", allowed, "-s", detached, "-I")
        done = _ssh_keygen("find-principals", "-f", allowed, "-s", detached)
        named = [*done.stdout.decode(errors="replace").splitlines(), *_principals(lines, signature)]
        for candidate in [identity] if identity is not None else dict.fromkeys(named):
            if not candidate.startswith("!"):
                done = _ssh_keygen(*check, candidate, content=content)
                if not done.returncode:
                    return candidate
    hint = _said(done.stderr).replace(str(allowed), signers.name)
    key = "".join(re.findall(r" SHA256:\S+", alone.stdout.decode(errors="replace")))
    who = "any signer" if identity is None else repr(identity)
    raise TouchstoneError.of(
        "signer_untrusted",
        f"The key{key} signed this {subject}, and this file does not allow it for {who}."
        + (f" ssh-keygen says: {hint}" if signers.name in hint else ""),
        f"Get the signer's public key from them, and not from whoever sent the {subject}. {_SIGNERS_FORMAT}",
        path=signers,
    )


def _namespace(subject: str) -> tuple[str, str]:
    """A signature made for anything else, such as a commit, never passes for this one."""
    return "-n", f"touchstone-{subject}"


def _check_alone(signature: Path, content: bytes, subject: str) -> subprocess.CompletedProcess[bytes]:
    return _ssh_keygen("check-novalidate", *_namespace(subject), "-s", signature, content=content)


def _principals(lines: list[str], signature: bytes) -> Iterator[str]:
    """Whom the lines with the signature's key name.

    find-principals stops at the first such line, even one for git alone, and in OpenSSH 8.7 it finds nobody.
    """
    blob = base64.b64decode(signature.split(b"-----")[2])
    for entry in filter(None, map(_ENTRY.match, lines)):
        if base64.b64decode(entry[2]) in blob:
            yield from entry[1].split(",")


def _allowed_signers(path: Path) -> list[str]:
    """A bare public key, as in a .pub file, stands for a signer named after the file."""
    text = read_text(path)
    # ssh-keygen complains of a blank line, and leaving it out would shift the line numbers in its messages.
    lines = [line.strip() or "#" for line in text.split("\n")]
    if "PRIVATE KEY" in text:
        raise TouchstoneError.of("signers_malformed", "This is a private key.", _SIGNERS_FORMAT, path=path)
    if not _KEY.search(text):
        cause = "There is no public key in OpenSSH's format here."
        raise TouchstoneError.of("signers_malformed", cause, _SIGNERS_FORMAT, path=path)
    for number, line in enumerate(lines, 1):
        if line.startswith("@revoked"):
            cause = (
                "Only known_hosts has @revoked. Here it would name a signer, and the key would be trusted."
            )
            remedy = "Remove every line with that key."
            raise TouchstoneError.of("signers_malformed", cause, remedy, path=path, line=number)
    label = re.sub(r"[^\w.@-]", "_", path.name)
    return [f"{label} {line}\n" if _KEY.match(line) else f"{line}\n" for line in lines]


@contextmanager
def _as_file(content: bytes) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="touchstone-") as stream:
        stream.write(content.replace(b"\r\n", b"\n"))
        stream.flush()
        yield Path(stream.name)


def _ssh_keygen(*arguments: str | Path, content: bytes | None = b"") -> subprocess.CompletedProcess[bytes]:
    """With no `content` it has the terminal, where it asks for a passphrase or a touch of a hardware key."""
    if program := shutil.which("ssh-keygen"):
        errors = None if content is None and os.isatty(2) else subprocess.PIPE
        argv = [program, "-Y", *arguments]
        done = subprocess.run(argv, input=content, stdout=subprocess.PIPE, stderr=errors, check=False)
        if not any(line.startswith(_TOO_OLD) for line in (done.stderr or b"").splitlines()):
            return done
    fault = "and this one is too old" if program else "which is not on the PATH"
    cause = f"Signatures need ssh-keygen, {fault}."
    raise TouchstoneError.of("ssh_keygen_missing", cause, "Install OpenSSH 8.2 or later.")


def _said(errors: bytes) -> str:
    return " ".join(errors.decode(errors="replace").split()).rstrip(".")[:400] + "."
