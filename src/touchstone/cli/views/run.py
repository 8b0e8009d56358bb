"""A run, for a person and for a program."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from touchstone.cli.terminal import Heading, table
from touchstone.run.run_lock import RunResult
from touchstone.run.scheduler import Progress
from touchstone.text import count


def run_summary(result: RunResult) -> dict[str, Any]:
    record = result.record
    return {
        "path": result.path,
        "plan_hash": record.plan_hash,
        "complete": result.complete,
        "units": len(record.finished) + len(record.unfinished),
        "finished": len(record.finished),
        "reused": result.reused,
        "unfinished": [unit.run_id for unit in record.unfinished],
        "items": result.items,
        "egress_enforced": record.environment.egress_enforced if record.environment else None,
        "logs": result.logs,
        "caveats": result.caveats,
    }


def run_lines(result: RunResult) -> Iterator[str]:
    """Without the caveats."""
    record, environment = result.record, result.record.environment
    if record.imported:
        yield Heading(f"{result.path}: {count(result.items, 'row')} imported")
        return
    units = count(len(record.finished) + len(record.unfinished), "unit")
    earlier = f" ({result.reused:,} earlier)" if result.reused else ""
    yield Heading(
        f"{result.path}: {len(record.finished):,} of {units} finished{earlier}, {count(result.items, 'row')}"
    )
    if record.lock and environment and environment.cost:
        egress = {True: "enforced", False: "NOT enforced", None: "not recorded"}[environment.egress_enforced]
        yield f"Backend {environment.backend}, isolation {environment.isolation}, egress {egress}."
        rows = (
            (
                pack.id,
                f"{cost.units:,}/{len(pack.seeds) * pack.shards:,}",
                f"{cost.items:,}",
                f"{cost.wall_seconds:,.1f}",
            )
            for pack, cost in zip(record.lock.packs, environment.cost.packs, strict=False)
        )
        yield from table(("pack", "units", "rows", "seconds"), rows, right=(1, 2, 3))
    if result.logs:
        yield f"What the packs printed is outside the run, in {result.logs}"


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None] | None]:
    """A bar on stderr, where that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.SpinnerColumn(), bars.BarColumn(24), "{task.description}", bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Checking pins", total=None)
        yield lambda now: bar.update(
            task, description=_status(now), total=now.total, completed=now.finished + now.failed
        )


def _status(now: Progress) -> str:
    parts = [f"{now.finished:,} of {count(now.total, 'unit')} finished", f"{now.running:,} running"]
    if now.failed:
        parts.append(f"[red]{now.failed:,} failed[/red]")
    if now.stopping:
        parts.append("stopping (Ctrl-C again to quit at once)")
    return ", ".join(parts)
