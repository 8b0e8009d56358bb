"""One sitting of a run: the first, or a resumption."""

import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from touchstone.backends.interface import Permissions
from touchstone.bundle.ledger import Ledger, LedgerWriter
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import RunStarted, UnitFinished, UnitStarted
from touchstone.contracts.lock import Lock, Unit
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.run.attempts import Attempts
from touchstone.run.directory import furnish, restore_latest, withdraw_results
from touchstone.run.engines import LOCAL, prepare_engines
from touchstone.run.failures import fatal_problems, os_problem, resume_command, unit_problems
from touchstone.run.pins import copy_pins, plan_directory
from touchstone.run.preflight import damage_so_far, opening_entry, secrets_in_evidence
from touchstone.run.scheduler import Progress, Tally, stopping_on_signals, work_through
from touchstone.run.secrets import Secrets, read_secrets
from touchstone.run.trees import remove_tree
from touchstone.run.workspace import Workspace
from touchstone.text import count

_JOBS = 4
_JOBS_ON_A_CLUSTER = 16


@dataclass(frozen=True, kw_only=True)
class Options:
    backend: str | None
    jobs: int | None
    permissions: Permissions
    plan_dir: Path | None
    progress: Callable[[Progress], object] | None


@dataclass(frozen=True, kw_only=True)
class Sitting:
    lock: Lock
    lock_dir: Path
    out: Path
    before: RunRecord
    ledger: Ledger
    workspace: Workspace
    options: Options

    def run(self) -> list[Problem]:
        """Returns the failures of units, and warnings. Raises if the run was refused or stopped."""
        started = time.monotonic()
        try:
            attempts = self._open()
        except OSError as error:
            raise TouchstoneError(os_problem(error, self.out)) from None
        tally = Tally(Progress(len(self.lock.units()), len(self.before.finished)), self.options.progress)
        with stopping_on_signals(attempts.stop, lambda: tally.add(stopping=True)):
            fatal = self._work(attempts, tally)
            interrupted = attempts.stop.is_set()
            fatal = self._close(attempts, time.monotonic() - started, fatal)
        after = RunRecord(lock=self.lock, ledger=tuple(attempts.ledger.events))
        problems = [*_distinct(attempts.warnings), *unit_problems(after, self.workspace)]
        if fatal:
            problems += fatal_problems(fatal, self.out)
        elif not after.unfinished:
            self.workspace.plan_note.unlink(missing_ok=True)
        else:
            problems.append(self._unfinished(after, interrupted))
        problems = [_masked(problem, attempts.secrets) for problem in problems]
        if fatal or (interrupted and after.unfinished):
            raise TouchstoneError(*problems)
        return problems

    @property
    def _engine(self) -> str:
        """A resumption stays with the engine that it had, where its units may still be running."""
        used = (
            name for e in self.before.ledger if isinstance(e, RunStarted) for name in e.backend.split("+")
        )
        return self.options.backend or ["docker", *(name for name in used if name != LOCAL)][-1]

    def _open(self) -> Attempts:
        lock, out = self.lock, self.out
        packs = list({unit.pack.id: unit.pack for unit in self.before.unfinished}.values())
        plan_dir = self.options.plan_dir or plan_directory(self.lock_dir, self.workspace)
        secrets, unset = read_secrets(lock, packs)
        copies, unpinned = copy_pins(packs, plan_dir, (self.lock_dir, out), self.workspace)
        engines, refusals = prepare_engines(packs, self._engine, self.options.permissions)
        try:
            leaks = secrets_in_evidence(lock, copies, secrets)
            problems = (*damage_so_far(self.before, lock, out), *unset, *unpinned, *refusals, *leaks)
            warnings = raise_errors(_masked(problem, secrets) for problem in problems)
            self.workspace.plan_note.write_bytes(os.fsencode(plan_dir.resolve()))
            furnish(out, self.lock_dir, lock, str(self.before.plan_hash), copies)
            ledger = LedgerWriter(out / names.LEDGER, str(self.before.plan_hash), self.ledger)
            ledger.append(opening_entry(self.before, lock, engines.facts, self.workspace.label))
            withdraw_results(out)
        except BaseException:
            if not self.before.open_attempts:
                engines.clean_up(self.workspace.label)
            raise
        return Attempts(
            lock=lock,
            out=out,
            workspace=self.workspace,
            ledger=ledger,
            secrets=secrets,
            copies=copies,
            engines=engines,
            stop=Event(),
            warnings=warnings,
        )

    def _work(self, attempts: Attempts, tally: Tally) -> OSError | TouchstoneError | None:
        """Returns what went wrong with the machine or the engine."""
        try:
            alive, pending = self._take_stock(attempts, tally)

            def work(unit: Unit) -> None:
                tally.add(running=1)
                if unit.run_id in alive:
                    end = attempts.attach(unit, alive[unit.run_id])
                else:
                    end = attempts.start(unit, self.before.latest.get(unit.run_id, 0) + 1)
                finished = isinstance(end, UnitFinished)
                tally.add(running=-1, finished=finished, failed=not finished)

            jobs = self.options.jobs or (
                _JOBS_ON_A_CLUSTER if "kubernetes" in attempts.engines.facts else _JOBS
            )
            # Survivors are running already, whatever the number of jobs. Polars loads while units run.
            tasks = sorted(pending, key=lambda unit: unit.run_id not in alive)
            work_through(tasks, work, max(jobs, len(alive)), attempts.stop, _load_the_reader)
        except (OSError, TouchstoneError) as error:
            return error
        finally:
            self._tidy(attempts)
        return None

    def _take_stock(self, attempts: Attempts, tally: Tally) -> tuple[dict[str, UnitStarted], list[Unit]]:
        """Settle what an earlier sitting left open. Gives the attempts still alive, and the units not done."""
        left_open, label = self.before.open_attempts, self.workspace.label
        backends = attempts.engines.backends
        survivors = {found for backend in backends if left_open for found in backend.survivors(label)}
        units = {unit.run_id: unit for unit in self.before.unfinished}
        alive = {
            run_id: start
            for run_id, start in left_open.items()
            if (run_id, start.attempt) in survivors
            and attempts.same_secrets(units[run_id], start.attempt)
            and not self.workspace.scratch(run_id, start.attempt).read_receipt()
        }
        if self.before.ledger and not alive:
            attempts.warnings.extend(attempts.engines.clean_up(label))
        for run_id, start in left_open.items():
            if run_id not in alive and isinstance(attempts.recover(units[run_id], start), UnitFinished):
                del units[run_id]
                tally.add(finished=1)
        return alive, list(units.values())

    def _tidy(self, attempts: Attempts) -> None:
        """Nothing goes while an attempt is open, since a resumption may attach to it or collect it."""
        if not RunRecord(ledger=tuple(attempts.ledger.events)).open_attempts:
            attempts.warnings.extend(attempts.engines.clean_up(self.workspace.label))
            for scratch in self.workspace.attempts.iterdir():
                remove_tree(scratch)

    def _close(
        self, attempts: Attempts, seconds: float, fatal: OSError | TouchstoneError | None
    ) -> OSError | TouchstoneError | None:
        """Tried after a fatal error too, so that the units that finished can be used."""
        from touchstone.run.session_end import close_run

        try:
            restore_latest(self.out, RunRecord(ledger=tuple(attempts.ledger.events)))
            close_run(self.lock, self.out, attempts.ledger, attempts.shard_items, seconds)
        except OSError as error:
            return fatal or error
        return fatal

    def _unfinished(self, after: RunRecord, interrupted: bool) -> Problem:
        share = f"{len(after.finished):,} of {count(len(self.lock.units()), 'unit')} finished"
        remedy = f"To run only the rest: {resume_command(self.out)}"
        if interrupted:
            return Problem("interrupted", f"Stopped when {share}.", remedy)
        return Problem("run_incomplete", f"The run is incomplete: {share}.", remedy)


def _load_the_reader() -> None:
    import_module("touchstone.bundle.harvest")


def _distinct(warnings: Collection[Problem]) -> list[Problem]:
    """A thousand units with the same doubtful rows deserve one warning."""
    ordered = sorted(warnings, key=lambda problem: problem.path or "", reverse=True)
    return list({(problem.code, problem.subject): problem for problem in ordered}.values())


def _masked(problem: Problem, secrets: Secrets) -> Problem:
    remedy = problem.remedy and secrets.mask(problem.remedy)
    return replace(problem, message=secrets.mask(problem.message), remedy=remedy)
