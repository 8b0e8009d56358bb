"""Real keys, a real `openssl ts` authority, and a stand-in calendar, all on this machine."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

_AUTHORITY = """
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[stamping]
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256, sha512
ess_cert_id_alg = sha256
"""
PENDING = b"\x00\x83\xdf\xe3\x0d\x2e\xf9\x0c\x8e\x16\x15https://calendar.test"


class Signer(NamedTuple):
    key: Path
    public: Path
    allowed: Path


def new_signer(directory, identity="auditor@example.org", kind="ed25519"):
    directory.mkdir(parents=True, exist_ok=True)
    signer = Signer(directory / "key", directory / "key.pub", directory / "allowed_signers")
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "test", "-f", signer.key], check=True)
    signer.allowed.write_text(f"{identity} {signer.public.read_text()}")
    return signer


class Authority:
    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory, self.root = directory, directory / "root.pem"
        (directory / "tsa.cnf").write_text(_AUTHORITY)
        (directory / "serial").write_text("01\n")
        new = "req -x509 -config tsa.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        self.openssl(f"{new} -subj /CN=root -extensions root -keyout root.key -out root.pem")
        issued = "-CA root.pem -CAkey root.key"
        self.openssl(f"{new} -subj /CN=tsa -extensions stamping {issued} -keyout tsa.key -out tsa.pem")

    def openssl(self, arguments):
        argv = ["openssl", *arguments.split()]
        return subprocess.run(argv, cwd=self.directory, check=True, capture_output=True).stdout

    def reply(self, _path, query, settings=""):
        (self.directory / "tsa.cnf").write_text(f"{_AUTHORITY}{settings}\n")
        (self.directory / "query.tsq").write_bytes(query)
        return self.openssl("ts -reply -config tsa.cnf -queryfile query.tsq")


@contextmanager
def serving(answer):
    """The URL of a loopback server that answers a POST with `answer(path, body)`.

    For None it answers 503, and for text it redirects there.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = answer(self.path, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response({bytes: 200, str: 302}.get(type(body), 503))
            if isinstance(body, str):
                self.send_header("Location", body)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
