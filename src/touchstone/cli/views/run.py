"""A run, for a person and for a program."""

from collections.abc import Iterator
from typing import Any

from touchstone.cli.terminal import Heading, table
from touchstone.cli.views.progress import spend
from touchstone.run.run_lock import RunResult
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
        "spent": {cost.pack_id: cost.totals for cost in record.environment.cost.packs}
        if record.environment and record.environment.cost
        else {},
        "looks": len(record.looks),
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
                f"{cost.units:,}/{pack.unit_count:,}",
                f"{cost.items:,}",
                f"{cost.wall_seconds:,.1f}",
                spend(cost.totals),
            )
            for pack, cost in zip(record.lock.packs, environment.cost.packs, strict=False)
        )
        yield from table(("pack", "units", "rows", "seconds", "spent"), rows, right=(1, 2, 3))
    if result.logs:
        yield f"What the packs printed is outside the run, in {result.logs}"
