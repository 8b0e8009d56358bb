"""One attempt at one unit, from its start to its entry in the ledger.

The pack's end is noted in the workspace, its output is screened there, and a receipt is written. After a
kill or a full disk, a resumption goes on from the note or the receipt without running the pack again.
"""

import dataclasses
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

from msgspec import json
from msgspec.structs import asdict, replace

from touchstone.backends.interface import UnitEnd, UnitSpec
from touchstone.bundle.egress_log import denials
from touchstone.bundle.ledger import LedgerWriter
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import NOT_NEEDED, UnitEnded, UnitFailed, UnitFinished, UnitStarted
from touchstone.contracts.lock import Lock as PlanLock
from touchstone.contracts.lock import Unit
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.digest import directory_sha256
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

    from touchstone.bundle.answers import History, Standing

_NEARLY_FULL_BYTES = 64 * 1024


@dataclass(frozen=True, kw_only=True)
class Attempts:
    lock: PlanLock
    before: RunRecord  # as this session found the run
    out: Path
    workspace: Workspace
    ledger: LedgerWriter
    secrets: Secrets
    copies: Mapping[str, PackCopies]
    engines: Engines
    stop: Event
    warnings: list[Problem] = field(default_factory=list)
    shard_items: dict[str, "pl.Series"] = field(default_factory=dict)  # the item ids, by run id
    looked_at: dict[str, "pl.DataFrame"] = field(default_factory=dict)  # the rows of looks, by run id
    _asked: dict[str, list["pl.Series"]] = field(default_factory=dict)  # in this session, by run id
    # Rows are checked one unit at a time, so that memory does not grow with the number of jobs.
    _checking: Lock = field(default_factory=Lock)

    def record(self) -> RunRecord:
        """As the run stands now."""
        return dataclasses.replace(self.before, ledger=tuple(self.ledger.events))

    def start(self, unit: Unit, attempt: int, most: int | None = None) -> UnitStarted:
        """Open a new attempt, for at most so many items. The one before it must have been settled."""
        if attempt > 1:
            earlier = self.out / names.earlier_attempt_directory(unit.run_id, attempt - 1)
            if not earlier.exists() and self._directory(unit).exists():
                self._directory(unit).rename(earlier)
        self.looked_at.pop(unit.run_id, None)
        scratch = self.workspace.scratch(unit.run_id, attempt)
        remove_tree(scratch.root)
        scratch.root.mkdir()
        scratch.fingerprint.write_text(self._fingerprint(unit))
        isolation, egress_enforced = self.engines.containment(unit.pack)
        asked, held_back = self._hand_out(unit, attempt, most) if unit.by_item else (None, 0)
        start = UnitStarted(
            run_id=unit.run_id,
            attempt=attempt,
            image=unit.pack.image,
            seed=unit.seed,
            isolation=isolation,
            egress_enforced=egress_enforced,
            asked=asked,
            held_back=held_back,
        )
        self.ledger.append(start)
        return start

    def see_through(self, unit: Unit, start: UnitStarted, stop: Event) -> UnitEnded:
        """Run an attempt that the ledger has as started, or attach to it if it is running."""
        scratch = self.workspace.scratch(unit.run_id, start.attempt)
        scratch.discard_output()
        scratch.output.mkdir(parents=True)
        if start.asked == 0:
            unneeded = self._receive(unit, start, None, 0.0)
            return self._settle(unit, replace(unneeded, termination=NOT_NEEDED, error=""))
        if unit.by_item and not scratch.item_ids.exists():  # it was started from another machine
            self._hand_out(unit, start.attempt, start.asked)
        spec = self._spec(unit, start.attempt, scratch)
        began = time.monotonic()
        with closing(UnitLog(self.workspace.log(unit.run_id, start.attempt), self.secrets)) as log:
            end = self.engines.by_pack[unit.pack.id].run(spec, log, stop)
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
        secrets = () if unit.listing else self.lock.secrets(unit.pack)
        return UnitSpec(
            run_label=self.workspace.label,
            run_id=unit.run_id,
            attempt=attempt,
            pack=unit.pack,
            arguments=pack_arguments(self.lock, unit, self.secrets.values),
            secrets={name: self.secrets.values[name] for name in secrets},
            inputs=self.copies[unit.pack.id].inputs
            | ({names.ITEM_IDS: scratch.item_ids} if unit.by_item else {}),
            directory=self.copies[unit.pack.id].directory,
            output=scratch.output,
            followed=names.ITEMS if unit.pack.emits_items and not unit.listing else None,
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
            egress_log_cut=end is not None and end.egress_log_cut,
            tls_names_checked=end.tls_names_checked if end else None,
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
        entry = self._judge(unit, receipt, directory)
        self.ledger.append(entry)
        remove_tree(scratch.root)
        return entry

    def _judge(self, unit: Unit, receipt: UnitFailed, directory: Path) -> UnitFinished | UnitFailed:
        """The rows of an attempt that failed are read too, since its answers stand."""
        from touchstone.bundle.harvest import examine

        items, problems = None, tuple[Problem, ...]()
        with self._checking:
            if self.before.ledger_format > 1 and unit.pack.emits_items and not unit.listing:
                history, _ = self._history(unit, receipt.attempt)
                standing = history.add(directory)
                receipt = replace(receipt, harvest=standing.harvest, answers=standing.answers)
                items = history.last.checked and history.last.checked.items
                problems = () if receipt.termination == NOT_NEEDED else standing.problems
            elif not receipt.error:
                try:
                    found, items = examine(unit, directory)
                    receipt = replace(receipt, harvest=found)
                except TouchstoneError as error:
                    problems = error.problems
        if receipt.error or problems:
            return replace(receipt, error=receipt.error or self.secrets.mask(rows_cause(problems, directory)))
        if items is not None and not unit.listing:
            self.warnings.extend(items.warnings)
            if self.lock.looks > 1 and receipt.attempt == 1:
                self.looked_at[unit.run_id] = items.frame
            if unit.pack.shards > 1 and not unit.by_item and receipt.attempt == 1:
                self.shard_items[unit.run_id] = items.frame["item_id"].unique()
        return UnitFinished(**{name: value for name, value in asdict(receipt).items() if name != "error"})

    def _history(self, unit: Unit, attempt: int) -> "tuple[History, Standing | None]":
        """Of the attempts before this one, all of which have been set aside."""
        from touchstone.bundle.answers import History
        from touchstone.bundle.roster import share_of

        history, standing = History(unit, share_of(self.before, unit)), None
        for number in range(1, attempt):
            standing = history.add(self.out / names.earlier_attempt_directory(unit.run_id, number))
        return history, standing

    def _hand_out(self, unit: Unit, attempt: int, most: int | None) -> tuple[int, int]:
        """Writes the ids to answer, and gives their number and that of those held back.

        No item is asked twice in one session, or an item that always fails would use up a budget.
        """
        from touchstone.bundle.roster import roster_of

        with self._checking:
            left = roster_of(self.before, unit.pack).share(unit)
            history, standing = self._history(unit, attempt)
            settled = (standing.answered, history.final_errors()) if standing else ()
            for done in (*settled, *self._asked.get(unit.run_id, ())):
                left = left.filter(~left.is_in(done.implode()))
            self._asked.setdefault(unit.run_id, []).append(asked := left[:most])
        self.workspace.scratch(unit.run_id, attempt).item_ids.write_bytes(json.encode(asked.to_list()))
        return len(asked), len(left) - len(asked)
