from pathlib import Path
from typing import Any

import click
from msgspec import structs

from touchstone.cli.frame import EXISTING, FILE, Outcome, framed


@click.command("label")
@click.argument("run", type=EXISTING)
@click.option("-n", type=int, default=100, show_default=True, help="Items to draw from each pack.")
@click.option(
    "-o",
    "--out",
    type=FILE,
    help="The sheet to write, .xlsx or .csv. Without it, only say how many labels are needed.",
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    help="An outcome or score to label. Repeatable. Default: those that the judge marks, or else all.",
)
@click.option("--pack", help="Draw from this pack alone.")
@framed
def command(run: Path, out: Path | None, **options: Any) -> Outcome:
    """Draw a random sample of replies to label, so that a judge's mistakes can be corrected."""
    from touchstone.api.label import label
    from touchstone.cli.views.label import labelling_lines

    done = label(run, out, **options)
    return Outcome(structs.asdict(done), labelling_lines(done, run), done.problems)
