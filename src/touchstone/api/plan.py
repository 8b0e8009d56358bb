"""`validate` and `freeze`."""

from pathlib import Path

from touchstone.contracts.arguments import Location, optional_path
from touchstone.plan.freeze import Frozen, Validated, freeze_plan, validate_plan


def validate(plan: Location, *, manifests: Location | None = None, engine: str = "docker") -> Validated:
    """Check a plan against its packs and its score card. Raises TouchstoneError with every mistake."""
    return validate_plan(Path(plan), optional_path(manifests), engine)


def freeze(
    plan: Location,
    out: Location = ".",
    *,
    engine: str = "docker",
    anchor: bool = False,
    timestamp: str | None = None,
) -> Frozen:
    """Check a plan against what will really run, and pin it all into `out`/plan.lock.json."""
    return freeze_plan(Path(plan), Path(out), engine, anchor=anchor, timestamp=timestamp)
