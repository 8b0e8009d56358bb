"""What lies beyond the proxy in the tests: HTTPS on 443 and 8443, HTTP on 8000, a corporate proxy on
8080, and a resolver.

Every name resolves to this container, but for loopback.example.test and those that end in .svc.
Each query and request is noted.
"""

import base64
import socket
import ssl
import struct
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

ADDRESS = sys.argv[1]
A, PTR = 1, 12


def note(line):
    with Path("/shared/seen").open("a") as seen:
        print(line, file=seen)


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        note(f"request {self.headers['Host']}{self.path}")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")


class Corporate(Hello):
    def parse_request(self):
        parsed = super().parse_request()
        login = base64.b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        note(f"proxied {login} {self.command} {self.path}")
        return parsed

    def do_CONNECT(self):
        far = socket.create_connection((ADDRESS, int(self.path.rpartition(":")[2])))
        self.send_response(200)
        self.end_headers()
        Thread(target=pump, args=(self.connection, far), daemon=True).start()
        pump(far, self.connection)


def pump(source, sink):
    while chunk := source.recv(1 << 16):
        sink.sendall(chunk)


def answer(query):
    labels, at = [], 12
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode())
        at += length + 1
    name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
    note(f"query {name}")
    if name.endswith(".svc"):
        return query[:2] + struct.pack("!5H", 0x8183, 1, 0, 0, 0) + query[12 : at + 5]
    address = socket.inet_aton("127.0.0.1" if name == "loopback.example.test" else ADDRESS)
    data = {A: address, PTR: b"\3api\7example\4test\0"}.get(kind)
    record = struct.pack("!HHHIH", 0xC00C, kind, 1, 60, len(data)) + data if data else b""
    return query[:2] + struct.pack("!5H", 0x8180, 1, bool(data), 0, 0) + query[12 : at + 5] + record


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/shared/certificate.pem", "/shared/key.pem")
for port in (443, 8443, 8000, 8080):
    server = ThreadingHTTPServer(("", port), Corporate if port == 8080 else Hello)
    if port in (443, 8443):
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    Thread(target=server.serve_forever, daemon=True).start()
resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
resolver.bind((ADDRESS, 53))
note("ready")
while True:
    query, sender = resolver.recvfrom(512)
    resolver.sendto(answer(query), sender)
