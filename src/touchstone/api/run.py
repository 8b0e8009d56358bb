"""`run_lock`."""

from collections.abc import Callable, Mapping
from pathlib import Path

from touchstone.backends.interface import Permissions
from touchstone.contracts.arguments import Location, optional_path
from touchstone.run.progress import Progress
from touchstone.run.run_lock import RunResult, run_units
from touchstone.run.run_session import Options


def run_lock(
    lock_dir: Location,
    out: Location,
    *,
    backend: str | None = None,
    jobs: int | None = None,
    resume: bool = False,
    uncontained: bool = False,
    allow_unenforced_egress: bool = False,
    budget: Mapping[str, float] | None = None,
    plan_dir: Location | None = None,
    sign: Location | None = None,
    register: str | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> RunResult:
    """Run the units of the lock in `lock_dir`, and write the run to `out`.

    `budget` replaces amounts of the plan's budgets, each named "COST" or "PACK.COST".
    If the plan names a register, the run is announced there first, signed with the SSH key `sign`.
    To run a sealed bundle's plan, give that address as `register`.
    A unit that fails does not raise: the result is then not `complete`, and its `problems` say why.
    TouchstoneError is raised if the run is refused, or stopped by a signal, the disk or the engine.
    """
    options = Options(
        backend=backend,
        jobs=jobs,
        permissions=Permissions(uncontained, allow_unenforced_egress),
        plan_dir=optional_path(plan_dir),
        progress=progress,
        budget=budget or {},
        sign=optional_path(sign),
        register=register,
    )
    return run_units(Path(lock_dir), Path(out), options, resume=resume)
