"""The local backend: a pack's `command`, run in its directory under bubblewrap."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Event

from touchstone.backends import sandbox
from touchstone.backends.breaches import Breach, unit_end
from touchstone.backends.interface import BackendFacts, LogSink, Permissions, UnitEnd, UnitSpec
from touchstone.backends.local import bubblewrap, usage
from touchstone.backends.local.interpreters import Program, find_program
from touchstone.backends.local.system_calls import compiled_filter
from touchstone.backends.process import Tethered
from touchstone.backends.watchdog import output_breach, watch
from touchstone.contracts.environment import Interpreter, Isolation
from touchstone.contracts.lock import LockedPack
from touchstone.errors import Problem, TouchstoneError, raise_errors

_VERSION_SECONDS = 5


class LocalBackend:
    name = "local"

    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions
        self._contained = not permissions.uncontained
        self._isolation: Isolation = "bubblewrap" if self._contained else "none"
        self._programs: dict[str, Program] = {}

    def prepare(self, packs: Sequence[LockedPack]) -> BackendFacts:
        raise_errors(problem for pack in packs for problem in self._refusals(pack))
        limits = {limit for pack in packs for limit in usage.unenforced_limits(pack.resources)}
        return BackendFacts(
            version=bubblewrap.version() if self._contained else "uncontained",
            isolation=self._isolation,
            user=f"{os.getuid()}:{os.getgid()}",
            interpreters={pack.id: self._interpreter(pack) for pack in packs},
            unenforced_limits=tuple(sorted(limits)),
        )

    def run(self, unit: UnitSpec, log: LogSink, stop: Event) -> UnitEnd:
        raise_errors(self._refusals(unit.pack))
        with TemporaryDirectory(dir=unit.output.parent, ignore_cleanup_errors=True) as scratch:
            runner = self._run_contained if self._contained else self._run_bare
            end = runner(unit, Path(scratch).absolute(), log, stop)
        if not isinstance(end, Breach):
            end = output_breach(unit.output) or end
        return unit_end(end, self._isolation, enforced=self._contained and not unit.pack.destinations)

    def survivors(self, run_label: str) -> set[tuple[str, int]]:
        return set()

    def clean_up(self, run_label: str) -> None:
        """A local unit dies with its harness, so none is ever left."""

    def _refusals(self, pack: LockedPack) -> Iterator[Problem]:
        if pack.destinations and not self._permissions.unenforced_egress:
            yield Problem(
                "egress_unenforceable",
                f"Pack {pack.id!r} declares hosts to reach, and a directory pack cannot be held to them.",
                "Build it as an image. While developing, --allow-unenforced-egress gives it the whole "
                "network, and the bundle will say so.",
                subject=pack.id,
            )
        try:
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
        name = pack.command[0]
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
        )

    def _command(self, unit: UnitSpec) -> list[str]:
        return [self._program(unit.pack).executable, *unit.pack.command[1:], *unit.arguments]

    def _run_contained(self, unit: UnitSpec, scratch: Path, log: LogSink, stop: Event) -> Breach | int:
        network = bool(unit.pack.destinations)
        hosts = scratch / "hosts"
        hosts.write_text("127.0.0.1 localhost pack\n::1 localhost\n")
        environment = self._environment(unit.pack) | dict(unit.secrets)
        options = [
            *bubblewrap.options(self._program(unit.pack), environment, network=network),
            *bubblewrap.unit_options(unit, None if network else hosts),
        ]
        with (
            # So that secrets are in no argv, on no disk, and not in bubblewrap's own environment.
            _in_memory(b"".join(os.fsencode(option) + b"\0" for option in options)) as hidden,
            _in_memory(compiled_filter()) as rules,
            TemporaryFile(dir=scratch) as status,
        ):
            files = {"--args": hidden, "--seccomp": rules, "--json-status-fd": status.fileno()}
            argv = [bubblewrap.executable(), *(str(word) for pair in files.items() for word in pair), "--"]
            argv += [*bubblewrap.kernel_limits(unit.pack.resources.pids), *self._command(unit)]
            end = self._see_out(argv, {}, scratch, tuple(files.values()), unit, log, stop)
            status.seek(0)
            reported = status.read()
        bubblewrap.wait_until_empty(reported)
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
    ) -> Breach | int:
        resources = unit.pack.resources
        with usage.on_cpus(resources.cpus):
            process = Tethered(
                argv, log.write, environment=environment, directory=directory, descriptors=descriptors
            )
        with process:
            breach = watch(
                process,
                unit,
                stop,
                lambda: usage.usage_breach(process.pid, resources, sandboxed=self._contained),
            )
        return breach or process.exit_code


@contextmanager
def _in_memory(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("touchstone"), "w+b") as stream:
        stream.write(content)
        stream.seek(0)
        yield stream.fileno()
