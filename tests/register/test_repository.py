"""Addresses, git's failures, and a register that holds anything at all."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import touchstone as api
from tests.support.command import touchstone
from touchstone.contracts import limits
from touchstone.contracts.register import is_address
from touchstone.errors import TouchstoneError
from touchstone.register.repository import append, read_history

pytestmark = pytest.mark.needs("git")


@pytest.mark.parametrize(
    "address",
    [
        "https://git.example.org:8443/a/runs.git",
        "git@example.org:a/runs.git",
        "ssh://git@example.org:22/~a/runs",
        "file:///srv/runs.git",
        "/srv/our runs/é.git",
    ],
)
def test_the_usual_addresses_are_taken(address):
    assert is_address(address)


@pytest.mark.parametrize(
    "address",
    [
        "--upload-pack=x:y",
        "ext::true",
        "fd::3",
        "ssh://-option/runs.git",
        "host:-option",
        "helper://example.org/runs.git",
        "/srv/a\nb",
        "https://ada:s3cr3t@example.org/runs.git",
        "https://s3cr3t@example.org/runs.git",
        "https://example.org/runs.git?token=s3cr3t",
        "ssh://ada:s3cr3t@example.org/runs.git",
        "ada:s3cr3t@example.org:runs.git",
    ],
)
def test_an_option_a_program_or_a_credential_is_refused_and_not_repeated(vendor, monkeypatch, address):
    monkeypatch.setenv("PATH", "")  # so that git is never given it, even if the guard fails
    for attempt in (
        lambda: api.freeze(vendor.plan(register=address), vendor.root / "lock"),
        lambda: read_history(address),
    ):
        with pytest.raises(TouchstoneError) as caught:
            attempt()
        assert caught.value.problems[0].code == "register_invalid" and "s3cr3t" not in str(caught.value)


def test_a_relative_path_in_a_plan_is_refused(vendor):
    assert "full path" in touchstone("validate", vendor.plan(register="runs.git"), expect=1).stderr


def test_many_at_once_all_succeed(vendor):
    contents = [b"entry %d" % number for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        commits = set(pool.map(lambda content: append(str(vendor.register), content), contents))
    append(str(vendor.register), contents[0])
    history = read_history(str(vendor.register))
    assert sorted(history.files.values()) == contents and history.commits == commits


def test_the_callers_own_repository_and_other_branches_are_left_alone(vendor, monkeypatch):
    vendor.run("first")
    vendor.git("branch", "register-old", "register")
    vendor.git("init", "-q", "--bare", own := vendor.root / "own.git")
    monkeypatch.setenv("GIT_DIR", str(own))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(own / "objects"))
    assert "run 2 of 2" in vendor.verify(vendor.evaluate("second")).conclusion
    assert not any(path.is_file() for path in (own / "objects").rglob("*"))


def test_a_register_that_refuses_the_push_says_why(vendor):
    (hook := vendor.register / "hooks/pre-receive").write_text("#!/bin/sh\necho read only >&2\nexit 1\n")
    hook.chmod(0o755)
    with pytest.raises(TouchstoneError, match=r"Nothing was run.*read only"):
        vendor.run("one")


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr(limits, "REGISTER_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(TouchstoneError, match="not answer"):
        read_history(f"git://127.0.0.1:{server.getsockname()[1]}/runs.git")


@pytest.mark.parametrize("status", [401, 302])
def test_nobody_is_asked_for_a_password_and_no_redirection_is_followed(tmp_path, monkeypatch, status):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.send_header("WWW-Authenticate", "Basic")
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    (dialog := tmp_path / "dialog").write_text(f"#!/bin/sh\ntouch {tmp_path}/shown\n")
    dialog.chmod(0o755)
    for name, value in (("GIT_ASKPASS", dialog), ("SSH_ASKPASS", dialog), ("no_proxy", "127.0.0.1")):
        monkeypatch.setenv(name, str(value))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(TouchstoneError, match="could not be used"):
            read_history(f"http://127.0.0.1:{server.server_port}/runs.git")
        server.shutdown()
    assert asked and "/elsewhere" not in asked and not (tmp_path / "shown").exists()


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\n-----", b"[" * 50_000, b" " * 70_000, b'{"event":"paused"}'],
    ids=["empty", "binary", "deep", "large", "unknown"],
)
def test_an_entry_that_cannot_be_read_may_be_a_run(vendor, content):
    append(str(vendor.register), content)
    found = vendor.verify(vendor.evaluate("one"))
    assert found.ok and not found.reaches("intact") and "1 entry could not be read" in found.conclusion


def test_a_readme_is_ignored_and_an_entrys_text_is_inert(vendor):
    bundle = vendor.evaluate("one")
    checkout = vendor.checkout()
    (checkout / "README.md").write_text("Our runs")
    vendor.push(checkout)
    assert vendor.verify(bundle).reaches("intact")
    entries = (json.loads(path.read_text()) for path in checkout.glob("entries/*/*"))
    start = next(entry for entry in entries if entry["event"] == "started")
    append(str(vendor.register), json.dumps(start | {"utc": "\x1b[2J\nRun 9"}).encode())
    printed = touchstone("verify", bundle, "--register", vendor.register).stdout
    assert "run 1 of 2" in printed and "\x1b" not in printed and "\nRun 9" not in printed


@pytest.mark.parametrize(("limit", "most"), [("REGISTER_ENTRIES", 1), ("REGISTER_BYTES", 512)])
def test_a_register_past_a_limit_is_refused(vendor, monkeypatch, limit, most):
    bundle = vendor.evaluate("one")
    monkeypatch.setattr(limits, limit, most)
    with pytest.raises(TouchstoneError, match="could not be used"):
        vendor.verify(bundle)
