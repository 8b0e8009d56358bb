"""One unit's internal network, and the squid container that is its only way out."""

import os
import secrets
import time
from contextlib import ExitStack
from ipaddress import IPv4Address
from pathlib import Path
from threading import Event

from touchstone.backends import images
from touchstone.backends.breaches import Breach
from touchstone.backends.containers import leftovers, options
from touchstone.backends.containers.engine import Engine
from touchstone.backends.containers.host_firewall import POOL, keep_datagrams_out
from touchstone.backends.containers.proxy_settings import Uplink
from touchstone.backends.egress.configuration import PROXY_PORT, SQUID_ARGUMENTS, squid_configuration
from touchstone.backends.egress.log import EgressLog, is_closed, is_ready, parse_log
from touchstone.backends.interface import UnitSpec
from touchstone.backends.process import Tethered
from touchstone.contracts import limits
from touchstone.contracts.manifest import Resources
from touchstone.errors import TouchstoneError

PROXY_URL = f"http://egress:{PROXY_PORT}"

_SUBNET_SIZE = 8
_SUBNET_TRIES = 5
_CONFIGURATION = "/etc/touchstone-squid.conf"
_RESOURCES = Resources(memory_mb=512, cpus=2, pids=32)
_PATIENCE_SECONDS = 120


def isolation_options(engine: Engine) -> list[str]:
    """An internal network alone still leaves the host an address on it, through which its listeners answer."""
    if engine.traits.podman:
        return ["--internal", "--disable-dns"]
    # A daemon may be set to give every network IPv6, and with it the host a second address.
    return ["--internal", "--ipv6=false", "--opt=com.docker.network.bridge.inhibit_ipv4=true"]


class Sidecar:
    """Whatever it makes is registered with `cleanup` for removal."""

    def __init__(self, engine: Engine, unit: UnitSpec, cleanup: ExitStack) -> None:
        self._engine, self._unit, self._cleanup = engine, unit, cleanup
        self.name = leftovers.unique_name(f"{unit.run_id}-egress")
        self._output = bytearray()
        self._unfinished = b""
        self._ready, self._closed = Event(), Event()
        self._address = self._create_network()

    def pack_options(self) -> list[str]:
        # Older engines forward queries out of an internal network, so the resolver is the pack's own loopback.
        joined = [f"--network={self.name}", f"--add-host=egress:{self._address}", "--dns=127.0.0.1"]
        impatient = ["--dns-option=timeout:1", "--dns-option=attempts:1"]
        return [*joined, f"--ip={self._address + 1}", *impatient, *self._without_ipv6()]

    def start(self, image: images.Image, uplink: Uplink, scratch: Path) -> None:
        engine = self._engine
        place = scratch / "proxy"
        place.mkdir()
        configuration = place / "squid.conf"
        listen = f"{self._address}:{PROXY_PORT}"
        # squid asks them itself, since some engines forward no query if the uplink is an internal network too.
        text = squid_configuration(self._unit.pack.destinations, listen=listen, resolvers=uplink.resolvers)
        configuration.write_text(text)
        configuration.chmod(0o644)
        removal = leftovers.removal(engine, "container", self.name)
        self._cleanup.callback(engine.attempt, *removal)
        engine.call(
            *("create", f"--name={self.name}", *leftovers.label_options(self._unit.run_label)),
            *options.confinement(engine.traits, _RESOURCES),
            *(
                *uplink.options,
                "--sysctl=net.ipv4.ip_forward=0",
                "--user=65534:65534",
                "--ulimit=nofile=4096",
            ),
            options.bind(engine.traits, configuration, _CONFIGURATION),
            *("--entrypoint=squid", images.image_id(image), *SQUID_ARGUMENTS, _CONFIGURATION),
        )
        engine.call("network", "connect", f"--ip={self._address}", self.name, self.name)
        self._process = self._cleanup.enter_context(
            Tethered(
                engine.starting(self.name),
                self._receive,
                environment=os.environ,
                directory=place,
                undo=[engine.executable, *removal],
            )
        )

    def wait_until_ready(self, stop: Event) -> None:
        if not self._wait_for(self._ready, stop) and not stop.is_set():
            self._engine.require_running()
            said = self._output.decode(errors="replace").splitlines()
            cause = " ".join([line for line in said if "FATAL" in line] or said[-3:])
            raise TouchstoneError.of(
                "proxy_failed",
                f"The egress proxy did not start: {cause}",
                "Its image needs squid 5 or later on its PATH; see TOUCHSTONE_PROXY_IMAGE.",
            )
        if not stop.is_set():
            keep_datagrams_out(self._engine, self.name)  # Podman makes the bridge only when the proxy starts

    def breach(self) -> Breach | None:
        if len(self._output) > limits.EGRESS_LOG_BYTES:
            return Breach("output_limit", f"Its requests filled {limits.EGRESS_LOG_BYTES:,} bytes of log.")
        if self._closed.is_set() or self._process.ended.is_set():
            return Breach("lost", "Its egress proxy stopped while it ran, so the egress log is not complete.")
        return None

    def finish(self) -> EgressLog:
        """Call once the pack has stopped. squid logs the tunnels that are still open as it exits."""
        undisturbed = self.breach() is None
        if not self._ready.is_set():
            return EgressLog([], complete=False)
        if self._engine.attempt("kill", "--signal=INT", self.name).returncode:
            self._engine.require_running()
            return self._log()._replace(complete=False)
        self._wait_for(self._closed)
        if not (log := self._log()).complete:
            self._wait_for(self._process.ended)
            log = self._log()
        return log._replace(complete=log.complete and undisturbed)

    def _wait_for(self, event: Event, stop: Event | None = None) -> bool:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not event.wait(0.05) and not self._process.ended.is_set() and time.monotonic() < deadline:
            if stop and stop.is_set():
                break
        if self._process.ended.is_set():
            self._process.drain()
        return event.is_set()

    def _log(self) -> EgressLog:
        return parse_log(self._output.decode(errors="replace"))

    def _receive(self, chunk: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            # Past the limit the end is not kept either, so the log reads as incomplete.
            if len(self._output) <= limits.EGRESS_LOG_BYTES:
                self._output += line + b"\n"
            text = line.decode(errors="replace")
            if is_ready(text):
                self._ready.set()
            elif is_closed(text):
                self._closed.set()

    def _without_ipv6(self) -> list[str]:
        """The host has a link-local address on every bridge. Docker turns IPv6 off by itself; Podman does not."""
        needed = self._engine.traits.podman and Path("/proc/sys/net/ipv6").exists()
        return ["--sysctl=net.ipv6.conf.all.disable_ipv6=1"] if needed else []

    def _create_network(self) -> IPv4Address:
        """Returns the proxy's address on it. A subnet that another unit holds is refused, so try again."""
        engine = self._engine
        self._cleanup.callback(engine.attempt, *leftovers.removal(engine, "network", self.name))
        for _ in range(_SUBNET_TRIES):
            first = POOL[secrets.randbelow(POOL.num_addresses // _SUBNET_SIZE) * _SUBNET_SIZE]
            marks = leftovers.label_options(self._unit.run_label)
            done = engine.attempt(
                "network", "create", *isolation_options(engine), f"--subnet={first}/29", *marks, self.name
            )
            if done.returncode == 0:
                return first + 2
        raise engine.failure("network create", done.stderr)
