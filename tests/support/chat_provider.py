"""A stand-in for somebody else's OpenAI-compatible API, on loopback."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from time import monotonic
from typing import NamedTuple


class Request(NamedTuple):
    at: float
    path: str
    authorization: str | None
    body: dict
    client: int  # the port that the connection came from

    @property
    def question(self):
        return self.body["messages"][-1]["content"]


def completion(text, **fields):
    body = {
        "choices": [{"message": {"content": text}}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 2},
    }
    return 200, {}, body | fields


@contextmanager
def chat_provider(answer, host="127.0.0.1", idle_seconds=None):
    """Gives the base URL and the requests so far. `answer(request)` is (status, headers, body), or None to hang up."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", idle_seconds, True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = Request(
                monotonic(), self.path, self.headers["Authorization"], body, self.client_address[1]
            )
            requests.append(request)
            if not (reply := answer(request)):
                self.close_connection = True
                return
            status, headers, content = reply
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for header in (headers | {"Content-Length": len(content)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server((host, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}/v1", requests
        finally:
            server.shutdown()
