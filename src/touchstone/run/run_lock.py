"""`run`: the units of a lock, from the first or from where an earlier run stopped."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from touchstone.bundle.provenance import caveats
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_lock, read_record
from touchstone.contracts import limits, names
from touchstone.contracts.caveats import Caveat
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.atomic import is_sealed
from touchstone.plan.continuation import continued_budgets
from touchstone.register.entries import is_own_register
from touchstone.run.directory import admit, claiming
from touchstone.run.preflight import last_start
from touchstone.run.run_session import Options, RunSession
from touchstone.run.workspace import open_workspace


class RunResult(NamedTuple):
    path: Path
    record: RunRecord
    problems: list[Problem]  # an error for each cause of failure, and warnings
    reused: int  # units that had finished before this session
    logs: Path | None  # where the packs' stdout and stderr are, if they printed anything
    imported_rows: int = 0

    @property
    def complete(self) -> bool:
        return not self.record.unfinished

    @property
    def items(self) -> int:
        return self.imported_rows or self.record.rows

    @property
    def caveats(self) -> list[Caveat]:
        return caveats(self.record)

    def __repr__(self) -> str:
        shown = f"complete={self.complete}, items={self.items}, problems={len(self.problems)}"
        return f"RunResult(path={str(self.path)!r}, {shown}, caveats={len(self.caveats)})"


def run_units(lock_dir: Path, out: Path, options: Options, *, resume: bool) -> RunResult:
    if options.jobs is not None and not 1 <= options.jobs <= limits.JOBS:
        raise TouchstoneError.of("jobs_invalid", f"jobs is {options.jobs}.", f"Give 1 to {limits.JOBS:,}.")
    lock, plan_hash = read_lock(lock_dir)
    if resume and (budgets := continued_budgets(lock, out)) is not None and read_lock(out)[1] != plan_hash:
        options = replace(options, budget={**budgets, **options.budget})
        lock_dir, (lock, plan_hash) = out, read_lock(out)
    from_bundle = is_sealed(lock_dir) or (lock_dir / names.PARENT).exists()
    if not is_own_register(lock, options.register) and lock.register and from_bundle:
        cause = f"This bundle's plan has each run announced at {lock.register}. Nothing was run."
        remedy = "To push there with your own git credentials, give that address with --register."
        raise TouchstoneError.of("run_unannounced", cause, remedy, path=lock_dir)
    with claiming(out):
        ledger = admit(out, lock_dir, lock, plan_hash, resume=resume)
        if lock.imports:
            from touchstone.run.planned_imports import import_planned

            rows, warnings = import_planned(lock, plan_hash, lock_dir, out, options.plan_dir, options.sign)
            return RunResult(out, read_record(out), warnings, 0, None, rows)
        before = RunRecord(directory=out, lock=lock, plan_hash=plan_hash, ledger=ledger.events)
        if before.closed and not before.pending and (lock.looks == 1 or before.stopped):
            return RunResult(out, read_record(out), [], len(before.finished), None)
        start = last_start(before)
        with open_workspace(start.run_label if start else None) as workspace:
            session = RunSession(
                lock=lock,
                lock_dir=lock_dir,
                out=out,
                before=before,
                ledger=ledger,
                workspace=workspace,
                options=options,
            )
            problems = session.run()
        logs = workspace.logs if workspace.logs.exists() else None
        return RunResult(out, read_record(out), problems, len(before.finished), logs)
