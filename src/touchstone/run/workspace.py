"""A run's private directory, apart from its evidence: checked copies, output being written, and logs."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from touchstone.backends.interface import UnitEnd
from touchstone.bundle.occupancy import occupying
from touchstone.contracts import names
from touchstone.contracts.ledger import UnitFailed
from touchstone.errors import TouchstoneError
from touchstone.run.trees import remove_tree

_LABEL = re.compile("[0-9a-f]{12}")
_KEPT_SECONDS = 30 * 24 * 3600
_CLOCK_SLACK_SECONDS = 2


class Ending(NamedTuple):
    """How a pack ended, noted before its output is collected."""

    end: UnitEnd
    seconds: float
    booted: float


def _booted() -> float:
    return time.time() - time.monotonic()


@dataclass(frozen=True)
class Scratch:
    """One attempt's own part of the workspace."""

    root: Path

    @property
    def output(self) -> Path:
        """What the pack sees as /output."""
        return self.root / "output"

    @property
    def kept(self) -> Path:
        """What passed screening."""
        return self.root / "kept"

    @property
    def fingerprint(self) -> Path:
        return self.root / "fingerprint"

    @property
    def item_ids(self) -> Path:
        return self.root / names.ITEM_IDS

    @property
    def _ending(self) -> Path:
        return self.root / "ending.json"

    def discard_output(self) -> None:
        """The note of its ending goes first, or a part of the output could pass for the whole."""
        self._ending.unlink(missing_ok=True)
        remove_tree(self.output)

    def write_ending(self, end: UnitEnd, seconds: float) -> None:
        self._ending.write_text(json.dumps(msgspec.to_builtins(Ending(end, seconds, _booted()))))

    def read_ending(self) -> Ending | None:
        """None after a restart too, since the output may not all have reached the disk before it."""
        try:
            ending = msgspec.convert(json.loads(self._ending.read_text()), Ending)
        except (FileNotFoundError, ValueError):
            return None
        return ending if abs(ending.booted - _booted()) < _CLOCK_SLACK_SECONDS else None

    def write_receipt(self, receipt: UnitFailed) -> None:
        (self.root / "receipt.json").write_bytes(msgspec.json.encode(receipt))

    def read_receipt(self) -> UnitFailed | None:
        """None if there is none, or it was cut short."""
        try:
            return msgspec.json.decode((self.root / "receipt.json").read_bytes(), type=UnitFailed)
        except (FileNotFoundError, msgspec.DecodeError):
            return None


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def label(self) -> str:
        return self.root.name

    @property
    def pinned(self) -> Path:
        return self.root / "pinned"

    @property
    def attempts(self) -> Path:
        return self.root / "attempts"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def plan_note(self) -> Path:
        """Says where the plan was, for a resumption that is given only the run directory."""
        return self.root / "plan-directory"

    def scratch(self, run_id: str, attempt: int) -> Scratch:
        return Scratch(self.attempts / f"{run_id}.{attempt}")

    def log(self, run_id: str, attempt: int) -> Path:
        return self.logs / f"{run_id}.attempt-{attempt}.log"


@contextmanager
def open_workspace(label: str | None) -> Iterator[Workspace]:
    """`label` is that of the run being resumed. It comes from a ledger, so its shape is checked."""
    home = _home()
    workspace = Workspace(home / (label if label and _LABEL.fullmatch(label) else os.urandom(6).hex()))
    workspace.root.mkdir(mode=0o700, exist_ok=True)
    try:
        with occupying(workspace.root):
            workspace.attempts.mkdir(exist_ok=True)
            try:
                yield workspace
            finally:
                # While an attempt is open its pack may still be reading the checked copies.
                with suppress(OSError):
                    workspace.attempts.rmdir()
                    remove_tree(workspace.pinned)
    finally:
        with suppress(OSError):
            workspace.root.rmdir()
    _sweep(home)


def _home() -> Path:
    if chosen := os.environ.get("TOUCHSTONE_WORK_DIR"):
        home = Path(chosen).resolve() / "touchstone-runs"
        home.mkdir(parents=True, exist_ok=True)
        return home
    # Not the temporary directory, which may be in memory and does not outlast a restart.
    with suppress(OSError, RuntimeError):
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "touchstone/runs"
        home.mkdir(parents=True, exist_ok=True)
        if os.access(home, os.W_OK):
            return home.resolve()
    home = Path(tempfile.gettempdir()).resolve() / f"touchstone-{os.getuid()}"
    home.mkdir(mode=0o700, exist_ok=True)
    if home.lstat().st_uid != os.getuid():
        remedy = "Set TOUCHSTONE_WORK_DIR to a directory of your own."
        raise TouchstoneError.of("os_error", "This directory belongs to another user.", remedy, path=home)
    return home


def _sweep(home: Path) -> None:
    oldest = time.time() - _KEPT_SECONDS
    for root in home.iterdir():
        with suppress(OSError, TouchstoneError):
            if _LABEL.fullmatch(root.name) and root.lstat().st_mtime < oldest:
                with occupying(root):
                    remove_tree(root)
