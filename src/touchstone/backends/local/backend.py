"""The local backend: a pack's `command`, run in its directory under bubblewrap."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Event

from touchstone.backends import sandbox
from touchstone.backends.breaches import INTERRUPTED, Breach, unit_end
from touchstone.backends.egress.parents import parents_of
from touchstone.backends.interface import BackendFacts, LogSink, Permissions, UnitEnd, UnitSpec
from touchstone.backends.local import bubblewrap, usage
from touchstone.backends.local.egress import INSTALL_SQUID, PROXY_ADDRESS, Egress, has_squid, needs_squid
from touchstone.backends.local.interpreters import Program, find_program
from touchstone.backends.local.system_calls import compiled_filter
from touchstone.backends.process import Tethered
from touchstone.backends.watchdog import output_breach, watch
from touchstone.contracts.environment import Interpreter, Isolation
from touchstone.contracts.lock import LockedPack
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.shipped_packs import runs_only_our_code

_VERSION_SECONDS = 5


class LocalBackend:
    name = "local"

    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions
        self._contained = not permissions.uncontained
        self._ours: set[str] = set()  # the ids of packs that run only our code
        self._programs: dict[str, Program] = {}

    def prepare(self, packs: Sequence[LockedPack]) -> BackendFacts:
        self._ours = {pack.id for pack in packs if runs_only_our_code(pack)}
        if packs and len(self._ours) == len(packs) and not bubblewrap.is_usable():
            self._contained = False
        raise_errors(problem for pack in packs for problem in self._refusals(pack))
        limits = {limit for pack in packs for limit in usage.unenforced_limits(pack.resources)}
        return BackendFacts(
            version=bubblewrap.version() if self._contained else "uncontained",
            isolation=self._isolation,
            user=f"{os.getuid()}:{os.getgid()}",
            interpreters={pack.id: self._interpreter(pack) for pack in packs},
            unenforced_limits=tuple(sorted(limits)),
            unenforced_egress=tuple(pack.id for pack in packs if self._has_whole_network(pack)),
        )

    def run(self, unit: UnitSpec, log: LogSink, stop: Event) -> UnitEnd:
        raise_errors(self._refusals(unit.pack))
        whole_network, egress_log = self._has_whole_network(unit.pack), None
        with ExitStack() as cleanup:
            made = TemporaryDirectory(dir=unit.output.parent, ignore_cleanup_errors=True)
            scratch = Path(cleanup.enter_context(made)).absolute()
            if not self._contained:
                end = self._run_bare(unit, scratch, log, stop)
            elif whole_network or not unit.pack.destinations:
                end = self._run_contained(unit, scratch, log, stop, None)
            else:
                egress = Egress(unit.pack.destinations, scratch, cleanup)
                egress.wait_until_ready(stop)
                end = INTERRUPTED if stop.is_set() else self._run_contained(unit, scratch, log, stop, egress)
                egress_log = egress.finish()
        if not isinstance(end, Breach):
            end = output_breach(unit.output) or end
        return unit_end(
            end, self._isolation, enforced=self._contained and not whole_network, egress=egress_log
        )

    def survivors(self, run_label: str) -> set[tuple[str, int]]:
        return set()

    def clean_up(self, run_label: str) -> None:
        """A local unit dies with its harness, so none is ever left."""

    @property
    def _isolation(self) -> Isolation:
        return "bubblewrap" if self._contained else "none"

    def _can_enforce(self, pack: LockedPack) -> bool:
        return self._contained and (has_squid() or not needs_squid(pack.destinations))

    def _has_whole_network(self, pack: LockedPack) -> bool:
        falls_back = pack.id in self._ours and not self._can_enforce(pack)
        return bool(pack.destinations) and (self._permissions.unenforced_egress or falls_back)

    def _refusals(self, pack: LockedPack) -> Iterator[Problem]:
        if pack.destinations and not self._has_whole_network(pack) and not self._can_enforce(pack):
            lacking = "squid is not installed" if self._contained else "it is to run uncontained"
            yield Problem(
                "egress_unenforceable",
                f"Pack {pack.id!r} cannot be limited to the hosts that it declares, since {lacking}.",
                f"{INSTALL_SQUID if self._contained else 'Leave out --uncontained.'} Or build the pack as an image. "
                "While developing, --allow-unenforced-egress gives it the whole network, and the bundle will say so.",
                subject=pack.id,
            )
        try:
            if not self._permissions.unenforced_egress:
                parents_of(pack.destinations)
            if pack.command:
                self._program(pack)
            else:
                remedy = "Add one to its manifest, such as command: [python3, pack.py], and freeze again."
                yield Problem("command_missing", f"Pack {pack.id!r} has no command.", remedy, subject=pack.id)
            if self._contained:
                bubblewrap.version()
        except TouchstoneError as error:
            yield from error.problems

    def _program(self, pack: LockedPack) -> Program:
        # Whatever python3 is on PATH may be too old for our own packs.
        name = sys.executable if pack.id in self._ours else pack.command[0]
        if name not in self._programs:
            program = find_program(name)
            self._programs[name] = program._replace(version=program.version or self._ask_version(program))
        return self._programs[name]

    def _interpreter(self, pack: LockedPack) -> Interpreter:
        program = self._program(pack)
        return Interpreter(program=pack.command[0], version=program.version, packages=program.packages)

    def _ask_version(self, program: Program) -> str | None:
        if program.in_pack:
            return None
        environment = {"PATH": program.search_path}
        argv = [program.executable, "--version"]
        if self._contained:
            argv = [bubblewrap.executable(), *bubblewrap.options(program, {}, network=False), "--", *argv]
        with suppress(subprocess.SubprocessError, OSError, IndexError):
            said = subprocess.check_output(
                argv,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                env=environment,
                timeout=_VERSION_SECONDS,
                start_new_session=True,
            )
            return said.decode(errors="replace").strip().splitlines()[0][:200]
        return None

    def _environment(self, pack: LockedPack) -> dict[str, str]:
        program = self._program(pack)
        return (
            sandbox.pack_environment()
            | {"PATH": program.search_path, "LANG": "C.UTF-8"}
            | program.environment
            | (self._corporate_proxy(pack) if pack.id in self._ours and self._has_whole_network(pack) else {})
        )

    def _corporate_proxy(self, pack: LockedPack) -> dict[str, str]:
        """Its address may hold a password, so no pack but our own is told it."""
        parents = parents_of(pack.destinations)
        direct = ",".join(to.host for to in pack.destinations if to not in parents)
        proxies = {"https_proxy" if to.tls else "http_proxy": parent.url for to, parent in parents.items()}
        return proxies | {"no_proxy": direct} if proxies else {}

    def _command(self, unit: UnitSpec) -> list[str]:
        return [self._program(unit.pack).executable, *unit.pack.command[1:], *unit.arguments]

    def _run_contained(
        self, unit: UnitSpec, scratch: Path, log: LogSink, stop: Event, egress: Egress | None
    ) -> Breach | int:
        network = self._has_whole_network(unit.pack)
        hosts = scratch / "hosts"
        hosts.write_text(f"127.0.0.1 localhost pack\n::1 localhost\n{PROXY_ADDRESS} egress\n")
        environment = (
            self._environment(unit.pack) | (egress.environment if egress else {}) | dict(unit.secrets)
        )
        options = [
            *bubblewrap.options(self._program(unit.pack), environment, network=network),
            *bubblewrap.unit_options(unit, None if network else hosts),
        ]
        with (
            # So that secrets are in no argv, on no disk, and not in bubblewrap's own environment.
            _in_memory(b"".join(os.fsencode(option) + b"\0" for option in options)) as hidden,
            _in_memory(compiled_filter()) as rules,
            TemporaryFile(dir=scratch) as status,
            _pipe() as (held, release),
        ):

            def attend(process: Tethered) -> Callable[[], Breach | None]:
                """The sandbox holds the pack back until its way out is there."""
                while egress and not process.ended.wait(0.002):
                    if pid := bubblewrap.child_pid(status.fileno()):
                        egress.join(pid)
                        break
                os.write(release, b".")
                return egress.breach if egress else lambda: None

            files = {
                "--args": hidden,
                "--seccomp": rules,
                "--json-status-fd": status.fileno(),
                "--block-fd": held,
            }
            argv = [bubblewrap.executable(), *(str(word) for pair in files.items() for word in pair), "--"]
            argv += [*bubblewrap.kernel_limits(unit.pack.resources.pids), *self._command(unit)]
            end = self._see_out(argv, {}, scratch, tuple(files.values()), unit, log, stop, attend)
            bubblewrap.wait_until_empty(bubblewrap.child_pid(status.fileno()))
            status.seek(0)
            reported = status.read()
        if isinstance(end, Breach) or b'"exit-code"' in reported:
            return end
        if end > 128:
            return Breach("lost", f"Its sandbox was killed by signal {end - 128}.")
        return Breach("not_started", "bubblewrap could not start it; its log says why.")

    def _run_bare(self, unit: UnitSpec, scratch: Path, log: LogSink, stop: Event) -> Breach | int:
        home, inputs = scratch / "home", scratch / "input"
        home.mkdir()
        inputs.mkdir()
        for name, path in unit.inputs.items():
            (inputs / name).symlink_to(path.absolute())
        places = {"HOME": str(home), "TMPDIR": str(home), sandbox.INPUT_VARIABLE: str(inputs)}
        environment = self._environment(unit.pack) | places | dict(unit.secrets)
        argv = [*self._command(unit), "--output-dir", str(unit.output.absolute())]
        assert unit.directory
        return self._see_out(argv, environment, unit.directory, (), unit, log, stop)

    def _see_out(
        self,
        argv: list[str],
        environment: dict[str, str],
        directory: Path,
        descriptors: tuple[int, ...],
        unit: UnitSpec,
        log: LogSink,
        stop: Event,
        attend: Callable[[Tethered], Callable[[], Breach | None]] = lambda _: lambda: None,
    ) -> Breach | int:
        """`attend` is called once the process has started, and gives a further check to watch it by."""
        resources = unit.pack.resources
        with usage.on_cpus(resources.cpus):
            process = Tethered(
                argv, log.write, environment=environment, directory=directory, descriptors=descriptors
            )
        with process:
            check = attend(process)
            breach = watch(
                process,
                unit,
                stop,
                lambda: usage.usage_breach(process.pid, resources, sandboxed=self._contained) or check(),
            )
        return breach or process.exit_code


@contextmanager
def _in_memory(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("touchstone"), "w+b") as stream:
        stream.write(content)
        stream.seek(0)
        yield stream.fileno()


@contextmanager
def _pipe() -> Iterator[tuple[int, int]]:
    ends = os.pipe()
    try:
        yield ends
    finally:
        for end in ends:
            os.close(end)
