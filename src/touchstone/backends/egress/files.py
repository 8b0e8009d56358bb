"""The files that squid is given for one unit, and the command that starts it on them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from touchstone.backends.egress import configuration
from touchstone.backends.egress.configuration import CERTIFICATE, DIRECTORY, NAME_HELPER, Setting

# Only a squid that was built with OpenSSL can read a TLS server name, and any other refuses to be told to.
COMMAND = (
    "sh",
    "-c",
    'case "$(squid -v)" in *-with-openssl*) kind=names;; *) kind=plain;; esac; '
    f"exec squid -N -f {DIRECTORY}/$kind.conf",
)
_HAS_A_NAME = 'while read -r name _; do if [ "$name" = - ]; then echo ERR; else echo OK; fi; done\n'


def squid_files(setting: Setting) -> dict[str, str]:
    """By their names in DIRECTORY."""
    return {
        "plain.conf": configuration.squid_configuration(setting, check_names=False),
        "names.conf": configuration.squid_configuration(setting, check_names=True),
        CERTIFICATE: _unused_certificate(),
        NAME_HELPER: _HAS_A_NAME,
    }


def write_files(files: Mapping[str, str], directory: Path) -> None:
    """squid runs as another user. A password among them is kept from others by the directory above."""
    directory.mkdir()
    directory.chmod(0o755)
    for name, text in files.items():
        (directory / name).write_text(text)
        (directory / name).chmod(0o644)


@cache
def _unused_certificate() -> str:
    """squid will not read a TLS hello without a key of its own. No client trusts this one."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=egress.invalid")
    dates = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + private).decode()
