import shlex
from pathlib import Path

import click

from touchstone.cli.frame import DIRECTORY, Outcome, framed


@click.command("init")
@click.argument("directory", type=DIRECTORY, default=".")
@framed
def command(directory: Path) -> Outcome:
    """Write a working plan, score card and pack to edit."""
    from touchstone.api.init import init

    written = init(directory)
    step = shlex.join(
        ["touchstone", "evaluate", str(directory / "plan.yaml"), "-o", str(directory / "run-1")]
    )
    return Outcome(
        {"path": directory, "files": written}, [*(f"Wrote {path}" for path in written), "", f"Next: {step}"]
    )
