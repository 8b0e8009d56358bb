"""One unit's internal network, and the squid container that is its only way out."""

import os
import secrets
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
from touchstone.backends.egress.configuration import DIRECTORY, PROXY_PORT, Setting
from touchstone.backends.egress.files import COMMAND, squid_files, write_files
from touchstone.backends.egress.log import EgressLog
from touchstone.backends.egress.parents import parents_of
from touchstone.backends.egress.squid import Squid
from touchstone.backends.interface import UnitSpec
from touchstone.backends.process import Tethered
from touchstone.contracts.manifest import Resources

_SUBNET_SIZE = 8
_SUBNET_TRIES = 5
_RESOURCES = Resources(memory_mb=512, cpus=2, pids=32)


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
        self._address = self._create_network()

    def pack_options(self) -> list[str]:
        # Older engines forward queries out of an internal network, so the resolver is the pack's own loopback.
        joined = [f"--network={self.name}", f"--add-host=egress:{self._address}", "--dns=127.0.0.1"]
        impatient = ["--dns-option=timeout:1", "--dns-option=attempts:1"]
        return [*joined, f"--ip={self._address + 1}", *impatient, *self._without_ipv6()]

    def start(self, image: images.Image, uplink: Uplink, scratch: Path) -> None:
        engine = self._engine
        place = scratch / "proxy"
        destinations, listen = self._unit.pack.destinations, f"{self._address}:{PROXY_PORT}"
        # squid asks them itself, since some engines forward no query if the uplink is an internal network too.
        setting = Setting(destinations, listen, resolvers=uplink.resolvers, parents=parents_of(destinations))
        write_files(squid_files(setting), place)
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
            options.bind(engine.traits, place, DIRECTORY),
            *(f"--entrypoint={COMMAND[0]}", images.image_id(image), *COMMAND[1:]),
        )
        engine.call("network", "connect", f"--ip={self._address}", self.name, self.name)
        argv, undo = engine.starting(self.name), [engine.executable, *removal]
        self._squid = Squid(
            lambda receive: self._cleanup.enter_context(
                Tethered(argv, receive, environment=os.environ, directory=place, undo=undo)
            )
        )

    def wait_until_ready(self, stop: Event) -> None:
        if not self._squid.becomes_ready(stop) and not stop.is_set():
            self._engine.require_running()
            remedy = "Its image needs sh, and squid 5 or later, on its PATH; see TOUCHSTONE_PROXY_IMAGE."
            raise self._squid.failure(remedy)
        if not stop.is_set():
            keep_datagrams_out(self._engine, self.name)  # Podman makes the bridge only when the proxy starts

    def breach(self) -> Breach | None:
        return self._squid.breach()

    def finish(self) -> EgressLog:
        """Call once the pack has stopped."""
        return self._squid.finish(self._interrupt)

    def _interrupt(self) -> bool:
        if failed := self._engine.attempt("kill", "--signal=INT", self.name).returncode:
            self._engine.require_running()
        return not failed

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
