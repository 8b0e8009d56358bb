"""`demo`."""

import tempfile
from itertools import count
from pathlib import Path

from touchstone.authoring.scaffold import project_files, write_new_files
from touchstone.backends.interface import Permissions
from touchstone.backends.local.bubblewrap import is_usable
from touchstone.contracts.arguments import Location
from touchstone.present.options import ReportOptions
from touchstone.run.run_session import Options
from touchstone.workflows.evaluate import Evaluation, Steps, evaluate_source


def demo(out: Location | None = None) -> Evaluation:
    """Evaluate the shipped example. The pack is our own, so it may run uncontained, and the outputs then say so."""
    with tempfile.TemporaryDirectory(prefix="touchstone-demo-") as project:
        write_new_files(Path(project), project_files())
        permissions = Permissions(uncontained=not is_usable())
        run = Options(backend=None, jobs=None, permissions=permissions, plan_dir=None, progress=None)
        return evaluate_source(
            Path(project) / "plan.yaml",
            out or _unused_name(),
            Steps(run, report_options=ReportOptions(examples=True)),
        )


def _unused_name() -> Path:
    numbered = (
        Path("touchstone-demo" if number == 1 else f"touchstone-demo-{number}") for number in count(1)
    )
    return next(path for path in numbered if not path.exists())
