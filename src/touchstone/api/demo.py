"""`demo`."""

import tempfile
from itertools import count
from pathlib import Path

from touchstone.api.arguments import Location
from touchstone.api.evaluate import Evaluation, evaluate
from touchstone.api.init import init
from touchstone.backends.local.bubblewrap import is_usable


def demo(out: Location | None = None) -> Evaluation:
    """Evaluate the shipped example. The pack is our own, so it may run uncontained, and the outputs then say so."""
    with tempfile.TemporaryDirectory(prefix="touchstone-demo-") as project:
        init(project)
        return evaluate(Path(project) / "plan.yaml", out or _unused_name(), uncontained=not is_usable())


def _unused_name() -> Path:
    numbered = (
        Path("touchstone-demo" if number == 1 else f"touchstone-demo-{number}") for number in count(1)
    )
    return next(path for path in numbered if not path.exists())
