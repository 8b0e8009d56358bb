"""The Docker and Podman backend."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from threading import Event

from touchstone.backends import images, sandbox
from touchstone.backends.breaches import INTERRUPTED, Breach, out_of_memory, unit_end
from touchstone.backends.containers import host_firewall, leftovers, options, proxy_settings
from touchstone.backends.containers.engine import Engine
from touchstone.backends.containers.sidecar import Sidecar
from touchstone.backends.egress.configuration import PROXY_URL, chosen_resolvers
from touchstone.backends.egress.parents import parents_of, refuse_out_of_reach
from touchstone.backends.interface import BackendFacts, LogSink, Permissions, UnitEnd, UnitSpec
from touchstone.backends.process import Tethered
from touchstone.backends.watchdog import output_breach, watch
from touchstone.contracts.lock import LockedPack
from touchstone.errors import Problem, TouchstoneError, raise_errors

_KILL_TRIES = 120


class ContainerBackend:
    def __init__(self, name: str, permissions: Permissions) -> None:
        self.name = name
        self._engine = Engine(name)
        self._enforcing = not permissions.unenforced_egress
        self._images: dict[str, images.Image] = {}

    def prepare(self, packs: Sequence[LockedPack]) -> BackendFacts:
        traits = self._engine.traits
        raise_errors(problem for pack in packs for problem in self._refusals(pack))
        proxies = []
        uplink = self._uplink if any(pack.destinations for pack in packs) else None  # refused now if absent
        if uplink and self._enforcing:
            host_firewall.check(traits)
            refuse_out_of_reach(parents_of(to for pack in packs for to in pack.destinations).values())
            proxies.append(images.pinned_name(proxy_settings.proxy_reference(), self._proxy_image))
        return BackendFacts(
            version=traits.version + (" (rootless)" if traits.rootless else ""),
            isolation="container",
            user=traits.user,
            proxy_digests=tuple(proxies),
            unenforced_limits=traits.unenforced_limits,
        )

    def run(self, unit: UnitSpec, log: LogSink, stop: Event) -> UnitEnd:
        egress = None
        with ExitStack() as cleanup:
            scratch = Path(cleanup.enter_context(TemporaryDirectory(dir=unit.output.parent)))
            if unit.pack.destinations and self._enforcing:
                sidecar = Sidecar(self._engine, unit, cleanup)
                sidecar.start(self._proxy_image, self._uplink, scratch)
                name = self._create(unit, sidecar.pack_options(), PROXY_URL, scratch, cleanup)
                sidecar.wait_until_ready(stop)
                end = self._see_out(name, unit, scratch, log, stop, sidecar.breach)
                egress = sidecar.finish()
            else:
                network = self._uplink.options if unit.pack.destinations else ["--network=none"]
                name = self._create(unit, network, None, scratch, cleanup)
                end = self._see_out(name, unit, scratch, log, stop, lambda: None)
        enforced = self._enforcing or not unit.pack.destinations
        return unit_end(end, "container", enforced=enforced, egress=egress)

    def survivors(self, run_label: str) -> set[tuple[str, int]]:
        """None can be attached to: its output and its proxy's log went to the harness that died."""
        return set()

    def clean_up(self, run_label: str) -> None:
        leftovers.sweep(self._engine, run_label)

    @cached_property
    def _uplink(self) -> proxy_settings.Uplink:
        return proxy_settings.uplink(self._engine, chosen_resolvers())

    @cached_property
    def _proxy_image(self) -> images.Image:
        return proxy_settings.proxy_image(self._engine)

    def _image(self, pack: LockedPack) -> images.Image:
        reference = str(pack.image)
        if reference not in self._images:
            self._images[reference] = images.obtain(self._engine, reference)
        return self._images[reference]

    def _refusals(self, pack: LockedPack) -> Iterator[Problem]:
        try:
            image = self._image(pack)
        except TouchstoneError as error:
            yield from error.problems
            return
        if not (image.get("Config") or {}).get("Entrypoint"):
            message = f"The image of pack {pack.id!r} has no ENTRYPOINT to take the pack's arguments."
            remedy = 'Add one, such as ENTRYPOINT ["python3", "/app/pack.py"], and freeze again.'
            yield Problem("entrypoint_missing", message, remedy, subject=pack.id)
        for volume in options.declared_volumes(image):
            if PurePosixPath(sandbox.OUTPUT) in volume.parents:
                message = f"The image of pack {pack.id!r} has a VOLUME at {volume}, which would hide output."
                yield Problem("volume_in_output", message, "Remove it, and freeze again.", subject=pack.id)

    def _create(
        self, unit: UnitSpec, network: Sequence[str], proxy_url: str | None, scratch: Path, cleanup: ExitStack
    ) -> str:
        engine, image = self._engine, self._image(unit.pack)
        name = leftovers.unique_name(unit.run_id)
        variables = options.variables(sandbox.pack_environment(proxy_url) | dict(unit.secrets))
        mounts, volumes = options.volume_options(
            engine.traits, image, unit, name, leftovers.labels(unit.run_label)
        )
        if volumes:
            cleanup.callback(engine.attempt, *leftovers.removal(engine, "volume", *volumes))
        cleanup.callback(engine.attempt, *leftovers.removal(engine, "container", name))
        done = engine.attempt(
            *("create", f"--name={name}", *leftovers.label_options(unit.run_label)),
            *(*options.pack_options(engine.traits, unit), *mounts, *network, *variables.options),
            *(images.image_id(image), *unit.arguments),
            stdin=variables.stdin,
            environment=variables.client_environment,
        )
        if done.returncode:
            raise engine.failure("create", done.stderr)
        return name

    def _see_out(
        self,
        name: str,
        unit: UnitSpec,
        scratch: Path,
        log: LogSink,
        stop: Event,
        check: Callable[[], Breach | None],
    ) -> Breach | int:
        """The pack's own exit code, or why it has none."""
        engine = self._engine
        if stop.is_set():
            return INTERRUPTED
        argv = engine.starting(name)
        undo = [engine.executable, *leftovers.removal(engine, "container", name)]
        with Tethered(argv, log.write, environment=os.environ, directory=scratch, undo=undo) as client:
            if breach := watch(client, unit, stop, check):
                self._kill(name, client)
                return breach
        return output_breach(unit.output) or self._ending(name, unit, scratch)

    def _kill(self, name: str, client: Tethered) -> None:
        """A container that is still starting cannot be killed yet, so keep at it."""
        for _ in range(_KILL_TRIES):
            if self._engine.attempt("kill", name).returncode:
                self._engine.require_running()
            if client.ended.wait(0.5):
                return

    def _ending(self, name: str, unit: UnitSpec, scratch: Path) -> Breach | int:
        """The engine's account. The client's exit code mixes the pack's with its own."""
        found = self._engine.inspect("container", name)
        if not found:
            self._engine.require_running()
            return Breach("lost", "Its container was removed while it ran.")
        state = found[0]["State"]
        # Older Podman overlooks the note of a kill that its monitor leaves in the client's directory.
        if state.get("OOMKilled") or (scratch / "oom").exists():
            return out_of_memory(unit.pack.resources.memory_mb)
        if state["Status"] in ("created", "configured"):
            return Breach(
                "not_started", state.get("Error") or "The engine could not start it; its log says why."
            )
        if state["Status"] not in ("exited", "stopped"):
            return Breach("lost", f"The engine's client left it {state['Status']}.")
        return int(state["ExitCode"])
