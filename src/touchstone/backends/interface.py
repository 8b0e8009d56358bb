"""What every backend does: start one unit, and report how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple, Protocol

from touchstone.contracts.environment import Interpreter, Isolation
from touchstone.contracts.ledger import Termination
from touchstone.contracts.lock import LockedPack


@dataclass(frozen=True)
class Permissions:
    """Downgrades that the operator has asked for. Without them a backend refuses."""

    uncontained: bool = False
    unenforced_egress: bool = False


@dataclass(frozen=True, kw_only=True)
class UnitSpec:
    run_label: str  # the same for all units of a run directory, across resumptions
    run_id: str
    attempt: int
    pack: LockedPack
    arguments: tuple[str, ...] = field(repr=False)  # after the entrypoint; they may hold a secret
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    inputs: Mapping[str, Path] = field(default_factory=dict)  # checked copies, shown at /input/<name>
    directory: Path | None = None  # the checked copy of a directory pack
    output: Path  # empty, outside the run directory; holds the pack's /output afterwards
    # A file in the output that should reach `output` as it grows, and stay there however the unit ends.
    followed: str | None = None
    stranger: bool = False  # `pack check` only: where the caller is root, run as somebody who is not


class Connection(NamedTuple):
    utc: str
    host: str
    port: int
    decision: Literal["allowed", "denied"]


@dataclass(frozen=True, kw_only=True)
class UnitEnd:
    termination: Termination
    exit_code: int | None = None
    detail: str = ""  # the runtime's own account of an end that was not the pack's choice
    isolation: Isolation
    egress_enforced: bool
    connections: Sequence[Connection] | None = None  # None where no proxy ran
    egress_log_cut: bool = False  # there may have been more connections
    tls_names_checked: bool | None = None  # None where no squid ran


@dataclass(frozen=True, kw_only=True)
class BackendFacts:
    """For environment.json."""

    version: str
    isolation: Isolation
    user: str
    proxy_digests: tuple[str, ...] = ()
    interpreters: Mapping[str, Interpreter] = field(default_factory=dict)
    unenforced_limits: tuple[str, ...] = ()
    unenforced_egress: tuple[str, ...] = ()  # our own packs that this machine cannot hold to their allowlists


class LogSink(Protocol):
    """Takes the pack's stdout and stderr as they come, and masks secrets before they reach a disk."""

    def write(self, chunk: bytes, /) -> object: ...


class Backend(Protocol):
    name: str

    def prepare(self, packs: Sequence[LockedPack]) -> BackendFacts:
        """Check every pin, and refuse whatever cannot be enforced, before anything is spent."""

    def run(self, unit: UnitSpec, log: LogSink, stop: Event) -> UnitEnd:
        """Block until the unit ends or `stop` is set, and leave nothing of it running.

        Called from several threads at once. Raises TouchstoneError if the engine itself has gone.
        """

    def survivors(self, run_label: str) -> set[tuple[str, int]]:
        """(run_id, attempt) of the units that outlived a killed harness, and that `run` can attach to."""

    def clean_up(self, run_label: str) -> None:
        """Remove all that this run left, and all that runs whose harness is gone left and cannot use."""


class Diagnosis(NamedTuple):
    """One line of `doctor`."""

    name: str
    ready: bool | None  # None where it was not checked
    detail: str
    remedy: str | None = None
