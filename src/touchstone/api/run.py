"""`run`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from touchstone.api.arguments import Location
from touchstone.backends.interface import Permissions
from touchstone.bundle.provenance import caveats
from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_lock, read_record
from touchstone.contracts import limits
from touchstone.contracts.caveats import Caveat
from touchstone.errors import Problem, TouchstoneError
from touchstone.run.directory import admit, claiming
from touchstone.run.preflight import last_start
from touchstone.run.run_session import Options, Sitting
from touchstone.run.scheduler import Progress
from touchstone.run.workspace import open_workspace


class RunResult(NamedTuple):
    path: Path
    record: RunRecord
    problems: list[Problem]  # an error for each cause of failure, and warnings
    reused: int  # units that had finished before this sitting
    logs: Path | None  # where the packs' stdout and stderr are, if they printed anything

    @property
    def complete(self) -> bool:
        return not self.record.unfinished

    @property
    def items(self) -> int:
        return sum(end.harvest.rows for end in self.record.finished.values())

    @property
    def caveats(self) -> list[Caveat]:
        return caveats(self.record)

    def __repr__(self) -> str:
        shown = f"complete={self.complete}, items={self.items}, problems={len(self.problems)}"
        return f"RunResult(path={str(self.path)!r}, {shown}, caveats={len(self.caveats)})"


def run_lock(
    lock_dir: Location,
    out: Location,
    *,
    backend: str | None = None,
    jobs: int | None = None,
    resume: bool = False,
    uncontained: bool = False,
    allow_unenforced_egress: bool = False,
    plan_dir: Location | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> RunResult:
    """Run the units of the lock in `lock_dir`, and write the run to `out`.

    A unit that fails does not raise: the result is then not `complete`, and its `problems` say why.
    TouchstoneError is raised if the run is refused, or stopped by a signal, the disk or the engine.
    """
    lock_dir, out = Path(lock_dir), Path(out)
    if jobs is not None and not 1 <= jobs <= limits.JOBS:
        raise TouchstoneError.of("jobs_invalid", f"jobs is {jobs}.", f"Give 1 to {limits.JOBS:,}.")
    options = Options(
        backend=backend,
        jobs=jobs,
        permissions=Permissions(uncontained, allow_unenforced_egress),
        plan_dir=None if plan_dir is None else Path(plan_dir),
        progress=progress,
    )
    lock, plan_hash = read_lock(lock_dir)
    with claiming(out):
        ledger = admit(out, lock_dir, lock, plan_hash, resume=resume)
        before = RunRecord(directory=out, lock=lock, plan_hash=plan_hash, ledger=ledger.events)
        if before.closed and not before.unfinished:
            return RunResult(out, read_record(out), [], len(before.finished), None)
        start = last_start(before)
        with open_workspace(start.run_label if start else None) as workspace:
            sitting = Sitting(
                lock=lock,
                lock_dir=lock_dir,
                out=out,
                before=before,
                ledger=ledger,
                workspace=workspace,
                options=options,
            )
            problems = sitting.run()
        logs = workspace.logs if workspace.logs.exists() else None
        return RunResult(out, read_record(out), problems, len(before.finished), logs)
