"""One attempt at one unit, from its start to its entry in the ledger.

The pack's end is noted in the workspace, its output is screened there, and a receipt is written. After a
kill or a full disk, a resumption goes on from the note or the receipt without running the pack again.
"""

import errno
import os
import shutil
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from touchstone.backends.interface import UnitEnd, UnitSpec
from touchstone.bundle.egress_log import denials
from touchstone.bundle.ledger import LedgerWriter
from touchstone.contracts import names
from touchstone.contracts.ledger import UnitEnded, UnitFailed, UnitFinished, UnitStarted
from touchstone.contracts.lock import Lock as PlanLock
from touchstone.contracts.lock import Unit
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.digest import file_entries, sha256_entries, walk
from touchstone.run.emitted_rows import write_emitted_rows
from touchstone.run.engines import Engines
from touchstone.run.failures import end_cause, rows_cause
from touchstone.run.invocation import pack_arguments
from touchstone.run.logs import UnitLog
from touchstone.run.output_screen import screen, write_egress_log
from touchstone.run.pins import PackCopies
from touchstone.run.secrets import Secrets, secret_names
from touchstone.run.trees import copy_whole, move_whole, remove_tree
from touchstone.run.workspace import Scratch, Workspace

if TYPE_CHECKING:
    import polars as pl

_NEARLY_FULL_BYTES = 64 * 1024


@dataclass(frozen=True, kw_only=True)
class Attempts:
    lock: PlanLock
    out: Path
    workspace: Workspace
    ledger: LedgerWriter
    secrets: Secrets
    copies: Mapping[str, PackCopies]
    engines: Engines
    stop: Event
    warnings: list[Problem] = field(default_factory=list)
    shard_items: dict[str, "pl.Series"] = field(default_factory=dict)  # the item ids, by run id
    # Rows are checked one unit at a time, so that memory does not grow with the number of jobs.
    _checking: Lock = field(default_factory=Lock)

    def start(self, unit: Unit, attempt: int) -> UnitEnded:
        """Run a new attempt. The one before it, if any, must have been settled."""
        if attempt > 1:
            earlier = self.out / names.earlier_attempt_directory(unit.run_id, attempt - 1)
            if not earlier.exists() and self._directory(unit).exists():
                self._directory(unit).rename(earlier)
        scratch = self.workspace.scratch(unit.run_id, attempt)
        remove_tree(scratch.root)
        scratch.root.mkdir()
        scratch.fingerprint.write_text(self._fingerprint(unit))
        isolation, egress_enforced = self.engines.containment(unit.pack)
        start = UnitStarted(
            run_id=unit.run_id,
            attempt=attempt,
            image=unit.pack.image,
            seed=unit.seed,
            isolation=isolation,
            egress_enforced=egress_enforced,
        )
        self.ledger.append(start)
        return self.attach(unit, start)

    def attach(self, unit: Unit, start: UnitStarted) -> UnitEnded:
        """See an attempt through that the ledger has as started."""
        scratch = self.workspace.scratch(unit.run_id, start.attempt)
        scratch.discard_output()
        scratch.output.mkdir(parents=True)
        spec = self._spec(unit, start.attempt, scratch)
        began = time.monotonic()
        with closing(UnitLog(self.workspace.log(unit.run_id, start.attempt), self.secrets)) as log:
            end = self.engines.by_pack[unit.pack.id].run(spec, log, self.stop)
        # The next unit would be paid for and fail in the same way.
        if end.exit_code != 0 and shutil.disk_usage(scratch.root).free < _NEARLY_FULL_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.workspace.root))
        seconds = time.monotonic() - began
        scratch.write_ending(end, seconds)
        return self._settle(unit, self._receive(unit, start, end, seconds))

    def recover(self, unit: Unit, start: UnitStarted) -> UnitEnded:
        """Settle an attempt that was left open and is no longer running."""
        scratch, directory = self.workspace.scratch(unit.run_id, start.attempt), self._directory(unit)
        receipt = scratch.read_receipt()
        # After a power cut a receipt may have reached the disk, and the files that it speaks for not.
        if receipt and receipt.output_sha256 == directory_sha256(
            scratch.kept if scratch.kept.exists() else directory
        ):
            return self._settle(unit, receipt)
        if not self.same_secrets(unit, start.attempt):
            scratch.discard_output()  # it may hold a value that can no longer be recognised
        elif not receipt and scratch.output.exists() and (ending := scratch.read_ending()):
            return self._settle(unit, self._receive(unit, start, ending.end, ending.seconds))
        scratch.root.mkdir(exist_ok=True)
        if directory.is_dir() and not scratch.kept.exists():
            copy_whole(directory, scratch.kept)
        return self._settle(unit, self._receive(unit, start, None, 0.0))

    def same_secrets(self, unit: Unit, attempt: int) -> bool:
        """False if the attempt is known to have been given other values than are set now."""
        path = self.workspace.scratch(unit.run_id, attempt).fingerprint
        return not path.exists() or path.read_text() == self._fingerprint(unit)

    def _fingerprint(self, unit: Unit) -> str:
        return self.secrets.fingerprint(secret_names(self.lock, unit.pack))

    def _directory(self, unit: Unit) -> Path:
        return self.out / names.unit_directory(unit.run_id)

    def _spec(self, unit: Unit, attempt: int, scratch: Scratch) -> UnitSpec:
        return UnitSpec(
            run_label=self.workspace.label,
            run_id=unit.run_id,
            attempt=attempt,
            pack=unit.pack,
            arguments=pack_arguments(self.lock, unit, self.secrets.values),
            secrets={name: self.secrets.values[name] for name in self.lock.secrets(unit.pack)},
            inputs=self.copies[unit.pack.id].inputs,
            directory=self.copies[unit.pack.id].directory,
            output=scratch.output,
        )

    def _receive(self, unit: Unit, start: UnitStarted, end: UnitEnd | None, seconds: float) -> UnitFailed:
        """The receipt: the attempt's entry as far as is known, its `error` empty if all is well so far."""
        scratch = self.workspace.scratch(unit.run_id, start.attempt)
        screened = screen(scratch.output, scratch.kept, self.secrets)
        unread = write_emitted_rows(unit.pack, scratch.kept, self.secrets)
        if end and end.connections is not None:
            log = scratch.kept / names.egress_log(unit.run_id)
            write_egress_log(log, end.connections, self.secrets, screened)
        causes = filter(None, (end_cause(end, unit.pack), screened.refusal))
        receipt = UnitFailed(
            run_id=unit.run_id,
            attempt=start.attempt,
            exit_code=end.exit_code if end else None,
            termination=end.termination if end else "lost",
            image_digest=unit.pack.image,
            isolation=(end or start).isolation,
            egress_enforced=(end or start).egress_enforced,
            wall_seconds=round(seconds, 3),
            output_sha256=directory_sha256(scratch.kept),
            denied=denials(scratch.kept / names.egress_log(unit.run_id)),
            left_out=len(screened.left_out),
            error=self.secrets.mask(" ".join(causes) or unread or ""),
        )
        scratch.write_receipt(receipt)
        return receipt

    def _settle(self, unit: Unit, receipt: UnitFailed) -> UnitEnded:
        scratch, directory = self.workspace.scratch(unit.run_id, receipt.attempt), self._directory(unit)
        if scratch.kept.exists():
            remove_tree(directory)
            move_whole(scratch.kept, directory)
        entry = receipt if receipt.error else self._judge(unit, receipt, directory)
        self.ledger.append(entry)
        remove_tree(scratch.root)
        return entry

    def _judge(self, unit: Unit, receipt: UnitFailed, directory: Path) -> UnitFinished | UnitFailed:
        from touchstone.bundle.harvest import examine

        try:
            with self._checking:
                found, items = examine(unit, directory)
        except TouchstoneError as error:
            return replace(receipt, error=self.secrets.mask(rows_cause(error.problems, directory)))
        if items is not None:
            self.warnings.extend(items.warnings)
            if unit.pack.shards > 1:
                self.shard_items[unit.run_id] = items.frame["item_id"].unique()
        return UnitFinished(**{k: v for k, v in asdict(receipt).items() if k != "error"}, harvest=found)


def directory_sha256(directory: Path) -> str:
    return sha256_entries(file_entries(directory, walk(directory).regular if directory.is_dir() else ()))
