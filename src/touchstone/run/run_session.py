"""One session of a run: the first `run`, or a later one with --resume."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from touchstone.backends.interface import Permissions
from touchstone.bundle.ledger import Ledger, LedgerWriter
from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import RunStarted
from touchstone.contracts.lock import Lock
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.register.entries import announce_start, announce_stop
from touchstone.run.attempts import Attempts
from touchstone.run.budget import Budgets, budgets_in_force
from touchstone.run.directory import furnish, restore_latest, withdraw_results
from touchstone.run.engines import LOCAL, prepare_engines
from touchstone.run.failures import fatal_problems, os_problem, resume_command, unit_problems
from touchstone.run.pins import copy_pins, plan_directory
from touchstone.run.preflight import damage_so_far, opening_entry, secrets_in_evidence
from touchstone.run.progress import Meter, Progress
from touchstone.run.rounds import Rounds
from touchstone.run.scheduler import stopping_on_signals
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
    budget: Mapping[str, float] = field(default_factory=dict)  # changes, by COST or PACK.COST
    sign: Path | None = None  # the key for the register's entry
    register: str | None = None  # the plan's, as the user gave it


@dataclass(frozen=True, kw_only=True)
class RunSession:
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
        limits, mistakes = budgets_in_force(self.lock, self.before, self.options.budget)
        raise_errors(mistakes)
        try:
            attempts = self._open(limits)
        except OSError as error:
            raise TouchstoneError(os_problem(error, self.out)) from None
        meter = Meter(self.lock, self.before, self.options.progress)
        budgets = Budgets(limits, meter, attempts.stop)
        with stopping_on_signals(attempts.stop, lambda: meter.update(stopping=True)):
            fatal = self._work(attempts, meter, budgets)
            interrupted = attempts.stop.is_set()
            stopped = list(budgets.problems(attempts.record(), resume_command(self.out)))
            over_budget = tuple(str(problem.subject) for problem in stopped)
            fatal = self._close(attempts, time.monotonic() - started, over_budget, fatal)
        after = attempts.record()
        problems = [*_distinct(attempts.warnings), *unit_problems(after, self.workspace), *stopped]
        problems += announce_stop(after)
        if fatal:
            problems += fatal_problems(fatal, self.out)
        elif not (after.unfinished or after.pending):
            self.workspace.plan_note.unlink(missing_ok=True)
        elif not set(after.unfinished_packs) <= set(over_budget):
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

    def _open(self, budgets: dict[str, dict[str, float]]) -> Attempts:
        lock, out = self.lock, self.out
        packs = list({unit.pack.id: unit.pack for unit in self.before.pending}.values())
        restore_latest(out, self.before)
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
            opening = opening_entry(self.before, lock, engines.facts, self.workspace.label, budgets)
            announced = announce_start(self.before, self.options.sign)
            ledger = LedgerWriter(out / names.LEDGER, str(self.before.plan_hash), self.ledger)
            ledger.append(replace(opening, announced=announced))
            withdraw_results(out)
        except BaseException:
            if not self.before.open_attempts:
                engines.clean_up(self.workspace.label)
            raise
        return Attempts(
            lock=lock,
            before=self.before,
            out=out,
            workspace=self.workspace,
            ledger=ledger,
            secrets=secrets,
            copies=copies,
            engines=engines,
            stop=Event(),
            warnings=warnings,
        )

    def _work(self, attempts: Attempts, meter: Meter, budgets: Budgets) -> OSError | TouchstoneError | None:
        """Returns what went wrong with the machine or the engine."""
        jobs = self.options.jobs or (_JOBS_ON_A_CLUSTER if "kubernetes" in attempts.engines.facts else _JOBS)
        rounds = Rounds(attempts=attempts, meter=meter, budgets=budgets, jobs=jobs)
        try:
            rounds.run(self.before)
        except (OSError, TouchstoneError) as error:
            return error
        finally:
            self._tidy(attempts)
        return None

    def _tidy(self, attempts: Attempts) -> None:
        """Nothing goes while an attempt is open, since a resumption may attach to it or collect it."""
        if not attempts.record().open_attempts:
            attempts.warnings.extend(attempts.engines.clean_up(self.workspace.label))
            for scratch in self.workspace.attempts.iterdir():
                remove_tree(scratch)

    def _close(
        self,
        attempts: Attempts,
        seconds: float,
        over_budget: tuple[str, ...],
        fatal: OSError | TouchstoneError | None,
    ) -> OSError | TouchstoneError | None:
        """Tried after a fatal error too, so that the units that finished can be used."""
        from touchstone.run.session_end import close_run

        try:
            restore_latest(self.out, attempts.record())
            close_run(attempts, seconds, over_budget)
        except OSError as error:
            return fatal or error
        return fatal

    def _unfinished(self, after: RunRecord, interrupted: bool) -> Problem:
        share = f"{len(after.finished):,} of {count(len(self.lock.units()), 'unit')} finished"
        if any(pack.selectable for pack in self.lock.packs):
            share += f", with {count(after.rows, 'row')} kept"
        remedy = f"To run only the rest: {resume_command(self.out)}"
        if interrupted:
            return Problem("interrupted", f"Stopped when {share}.", remedy)
        return Problem("run_incomplete", f"The run is incomplete: {share}.", remedy)


def _distinct(warnings: Collection[Problem]) -> list[Problem]:
    """A thousand units with the same doubtful rows deserve one warning."""
    ordered = sorted(warnings, key=lambda problem: problem.path or "", reverse=True)
    return list({(problem.code, problem.subject): problem for problem in ordered}.values())


def _masked(problem: Problem, secrets: Secrets) -> Problem:
    remedy = problem.remedy and secrets.mask(problem.remedy)
    return replace(problem, message=secrets.mask(problem.message), remedy=remedy)
