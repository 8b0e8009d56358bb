"""`validate` and `freeze`."""

from pathlib import Path
from typing import NamedTuple

from touchstone.api.arguments import Location
from touchstone.contracts import names
from touchstone.contracts.lock import Lock
from touchstone.errors import Problem
from touchstone.files.atomic import refuse_sealed
from touchstone.plan.freeze import write_lock
from touchstone.plan.resolver import Resolved, resolve
from touchstone.plan.sources import DraftSources, Sources


class Validated(NamedTuple):
    packs: tuple[str, ...]
    units: int
    manifests: Path | None
    warnings: list[Problem]


class Frozen(NamedTuple):
    lock: Lock
    plan_hash: str
    path: Path
    warnings: list[Problem]

    def __repr__(self) -> str:
        return f"Frozen(path={str(self.path)!r}, plan_hash={self.plan_hash!r}, warnings={self.warnings})"


def validate(plan: Location, *, manifests: Location | None = None, engine: str = "docker") -> Validated:
    """Check a plan against its packs and its score card. Raises TouchstoneError with every mistake."""
    sources = DraftSources(Path(plan).parent, engine, None if manifests is None else Path(manifests))
    lock, warnings = resolve(Path(plan), sources)
    return Validated(tuple(pack.id for pack in lock.packs), len(lock.units()), sources.manifests, warnings)


def freeze(
    plan: Location,
    out: Location = ".",
    *,
    engine: str = "docker",
    anchor: bool = False,
    timestamp: str | None = None,
) -> Frozen:
    """Check a plan against what will really run, and pin it all into `out`/plan.lock.json."""
    plan, out = Path(plan), Path(out)
    refuse_sealed(out)
    lock, warnings = pin_plan(plan, engine)
    plan_hash = write_lock(lock, plan.parent, out, anchor=anchor, timestamp=timestamp)
    return Frozen(lock, plan_hash, out / names.LOCK, warnings)


def pin_plan(plan: Path, engine: str) -> Resolved:
    return resolve(plan, Sources(plan.parent, engine))
