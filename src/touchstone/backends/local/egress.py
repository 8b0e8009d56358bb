"""The allowlist of a directory pack.

Its sandbox has no network. A relay listens inside it, and carries connections to a squid of the unit's own, or
straight to an endpoint on this machine's loopback, which needs no squid.
"""

import os
import secrets
import shutil
import signal
import socket
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address
from pathlib import Path
from threading import Event

from touchstone.backends import sandbox
from touchstone.backends.breaches import Breach
from touchstone.backends.egress.configuration import (
    DIRECTORY,
    PROXY_PORT,
    PROXY_URL,
    Setting,
    chosen_resolvers,
)
from touchstone.backends.egress.files import COMMAND, squid_files, write_files
from touchstone.backends.egress.log import EgressLog, timestamp
from touchstone.backends.egress.parents import parents_of
from touchstone.backends.egress.squid import Squid
from touchstone.backends.interface import Connection
from touchstone.backends.local import bubblewrap
from touchstone.backends.local.interpreters import SYSTEM_PATH
from touchstone.backends.process import Tethered
from touchstone.contracts import limits
from touchstone.contracts.destinations import Destination, is_loopback
from touchstone.errors import TouchstoneError

INSTALL_SQUID = "Install it: apt install squid-openssl, or dnf install squid. Its own service need not run."
PROXY_ADDRESS = "127.0.31.28"  # inside the sandbox, where it is named `egress`

_SQUID_PATH = os.pathsep.join(("/usr/local/sbin", "/usr/sbin", "/sbin", *SYSTEM_PATH))
_PATIENCE_SECONDS = 60


def has_squid() -> bool:
    return shutil.which("squid", path=_SQUID_PATH) is not None


def needs_squid(destinations: Iterable[Destination]) -> bool:
    return not all(is_loopback(each.host) for each in destinations)


class Egress:
    """Whatever it starts is registered with `cleanup` to be ended."""

    def __init__(self, destinations: Sequence[Destination], scratch: Path, cleanup: ExitStack) -> None:
        self._scratch, self._cleanup = scratch, cleanup
        on_loopback = [each for each in destinations if is_loopback(each.host)]
        self._names = ",".join(dict.fromkeys(each.host for each in on_loopback))
        self._near = {(to.host.replace("localhost", "127.0.0.1"), to.port): to for to in on_loopback}
        # Any address from 127.1.0.0 up is this machine's, so units need not contend for ports.
        self._address = str(IPv4Address("127.1.0.0") + secrets.randbelow(254 << 16))
        self._said = bytearray()
        self._relay: Tethered | None = None
        far = [each for each in destinations if each not in on_loopback]
        self._squid = self._start_squid(far) if far else None

    @property
    def environment(self) -> dict[str, str]:
        return sandbox.pack_environment(PROXY_URL if self._squid else None, direct=self._names)

    def wait_until_ready(self, stop: Event) -> None:
        if self._squid and not self._squid.becomes_ready(stop) and not stop.is_set():
            raise self._squid.failure("It needs squid 5 or later. " + INSTALL_SQUID)

    def join(self, sandbox_pid: int) -> None:
        """Start listening in the sandbox, before the pack starts."""
        routes = [f"{address}:{port}={to.host}:{port}" for (address, port), to in self._near.items()]
        if self._squid:
            routes.append(f"{PROXY_ADDRESS}:{PROXY_PORT}={self._address}:{PROXY_PORT}")
        argv = [
            sys.executable,
            "-I",
            "-S",
            str(Path(__file__).with_name("relay.py")),
            str(sandbox_pid),
            *routes,
        ]
        relay = Tethered(argv, self._receive, environment=os.environ, directory=self._scratch)
        self._relay = self._cleanup.enter_context(relay)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._said.startswith(b"ready\n") or not self._squid_listens():
            if relay.ended.wait(0.002) or time.monotonic() > deadline:
                relay.drain()
                raise TouchstoneError.of(
                    "proxy_failed",
                    f"A sandbox on this machine cannot be given network access: {self._said.decode(errors='replace')}",
                    "Run the pack as an image, or pass --allow-unenforced-egress; the bundle will say so.",
                )

    def breach(self) -> Breach | None:
        if len(self._said) > limits.RELAY_LOG_BYTES:
            return Breach("output_limit", f"Its requests filled {limits.RELAY_LOG_BYTES:,} bytes of log.")
        if self._relay and self._relay.ended.is_set():
            return Breach("lost", "Its egress relay stopped while it ran.")
        return self._squid.breach() if self._squid else None

    def finish(self) -> EgressLog:
        """Call once the pack has stopped."""
        if self._relay:
            self._relay.kill()
            self._relay.drain()
        log = self._squid.finish(self._interrupt_squid) if self._squid else EgressLog([], complete=True)
        near = list(self._near.values())
        noted = (line.split() for line in self._said.decode(errors="replace").splitlines())
        direct = [
            Connection(timestamp(words[0]), *near[int(words[1])][:2], "allowed")
            for words in noted
            if len(words) == 2 and "".join(words).isdecimal() and int(words[1]) < len(near)
        ]
        return log._replace(connections=sorted([*log.connections, *direct], key=lambda each: each.utc))

    def _receive(self, chunk: bytes) -> None:
        self._said += chunk

    def _start_squid(self, destinations: Sequence[Destination]) -> Squid:
        """In a sandbox too, but with this machine's network."""
        setting = Setting(
            destinations,
            listen=f"{self._address}:{PROXY_PORT}",
            inner_address=self._address,
            resolvers=chosen_resolvers(),
            parents=parents_of(destinations),
        )
        write_files(squid_files(setting), files := self._scratch / "proxy")
        self._status = self._cleanup.enter_context((self._scratch / "proxy.status").open("w+b")).fileno()
        argv = [bubblewrap.executable(), *bubblewrap.server_options(), "--ro-bind", str(files), DIRECTORY]
        argv += ["--setenv", "PATH", _SQUID_PATH, "--json-status-fd", str(self._status), "--", *COMMAND]
        return Squid(
            lambda receive: self._cleanup.enter_context(
                Tethered(argv, receive, environment={}, directory=self._scratch, descriptors=[self._status])
            )
        )

    def _squid_listens(self) -> bool:
        """It says that it does a moment before it is so."""
        with socket.socket() as probe:
            return not self._squid or probe.connect_ex((self._address, PROXY_PORT)) == 0

    def _interrupt_squid(self) -> bool:
        with suppress(ProcessLookupError):
            if self._squid and not self._squid.has_ended and (pid := bubblewrap.child_pid(self._status)):
                os.kill(pid, signal.SIGINT)
                return True
        return False
