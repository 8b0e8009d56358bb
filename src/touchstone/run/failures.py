"""Why an attempt failed, in words for the ledger and for the operator."""

import errno
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from touchstone.backends.interface import UnitEnd
from touchstone.bundle.record import RunRecord
from touchstone.contracts.ledger import UnitFailed
from touchstone.contracts.lock import LockedPack
from touchstone.errors import Problem, TouchstoneError
from touchstone.run.logs import last_lines
from touchstone.run.workspace import Workspace
from touchstone.text import count, listing

_CAUSES_KEPT = 3
_FAILURES_SHOWN = 10


def end_cause(end: UnitEnd | None, pack: LockedPack) -> str | None:
    """None if the pack chose to exit, with 0. No `end` means that the harness never saw one."""
    if end is None:
        return "Touchstone was stopped, or lost contact with the engine, during this attempt."
    if (end.termination, end.exit_code) == ("exited", 0):
        return None
    cause = {
        "exited": f"The pack exited with {end.exit_code}.",
        "timeout": f"Pack {pack.id} ran longer than the plan's timeout_seconds.",
        "out_of_memory": "The pack needed more memory than its manifest's memory_mb allows.",
        "output_limit": "The pack broke a limit on its output.",
        "process_limit": "The pack started more processes than its manifest's pids allows.",
        "interrupted": "The run was interrupted.",
        "evicted": "The cluster evicted the pack.",
        "not_started": "The pack could not be started.",
        "lost": "Touchstone could not confirm how the pack ended.",
    }[end.termination]
    return cause if end.termination == "interrupted" else f"{cause} {end.detail}".strip()


def rows_cause(problems: Sequence[Problem], directory: Path) -> str:
    """With paths relative to `directory`, since the ledger travels to other machines."""
    causes = [str(problem).replace(f"{directory}/", "") for problem in problems[:_CAUSES_KEPT]]
    return " ".join(causes) + (" There are more." if len(problems) > _CAUSES_KEPT else "")


def unit_problems(record: RunRecord, workspace: Workspace) -> Iterator[Problem]:
    """One for each cause of failure among the latest attempts, with the end of one unit's log."""
    by_cause: defaultdict[str, list[UnitFailed]] = defaultdict(list)
    for end in sorted(record.attempts, key=lambda end: end.run_id):
        latest = end.attempt == record.latest[end.run_id]
        if isinstance(end, UnitFailed) and latest and end.termination != "interrupted":
            by_cause[end.error].append(end)
    groups = list(by_cause.items())
    for cause, (first, *others) in groups[:_FAILURES_SHOWN]:
        also = f" So did {listing((end.run_id for end in others), 5)}." if others else ""
        lines = [f"Unit {first.run_id} failed. {cause}{also}"]
        log = workspace.log(first.run_id, first.attempt)
        if tail := last_lines(log):
            lines += [f"The end of its log, {log}:", *(f"| {line}" for line in tail)]
        yield Problem("unit_failed", "\n".join(lines), subject=first.run_id)
    if rest := sum(len(ends) for _, ends in groups[_FAILURES_SHOWN:]):
        yield Problem("more_problems", f"{count(rest, 'more unit')} failed.", "The ledger gives each cause.")


def resume_command(out: Path) -> str:
    quoted = shlex.quote(str(out))
    return f"touchstone run {quoted} -o {quoted} --resume"


def fatal_problems(error: OSError | TouchstoneError, out: Path) -> list[Problem]:
    """For a failure of the machine or the engine, which is no unit's fault."""
    then = f"Finished units are kept. Go on with: {resume_command(out)}"
    *others, last = error.problems if isinstance(error, TouchstoneError) else [os_problem(error, out)]
    return [*others, replace(last, remedy="\n".join(filter(None, (last.remedy, then))))]


def os_problem(error: OSError, out: Path) -> Problem:
    # A copy that fails for want of room names its source first.
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        path = error.filename2 or error.filename or out
        return Problem("disk_full", "The disk is full.", "Make room on it.", path=str(path))
    remedy = "Check the path and its permissions."
    return Problem("os_error", f"{error.strerror or error}.", remedy, path=str(error.filename or out))
