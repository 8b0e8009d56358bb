from pathlib import Path
from typing import Any

import click

from touchstone.cli.commands.bundle import sealing_options
from touchstone.cli.commands.estimate import estimating_options
from touchstone.cli.commands.grade import grading_options
from touchstone.cli.commands.report import conformance_option, reporting_options
from touchstone.cli.commands.run import run_options
from touchstone.cli.frame import DIRECTORY, EXISTING, FILE, Outcome, framed


@click.command("evaluate")
@click.argument("source", type=EXISTING, metavar="PLAN|DIR")
@click.option(
    "-o",
    "--out",
    type=DIRECTORY,
    help="The directory that becomes the bundle. Needed with a plan or a sealed bundle.",
)
@click.option("--report", type=FILE, help="A .html, .pdf or .md file outside the bundle. Default: DIR.html.")
@reporting_options
@conformance_option()
@grading_options
@estimating_options
@run_options
@sealing_options
@framed
def command(source: Path, out: Path | None, **options: Any) -> Outcome:
    """Freeze, run, estimate, grade, seal, verify and report.

    Given an import or another unsealed run, it starts at the estimate.
    Given a sealed bundle and -o, it derives a new one with other labels, groupings or a card.
    --sign signs the report too.
    """
    if out is None and not source.is_dir():
        raise click.UsageError("A plan needs -o DIR, the directory that becomes the bundle.")
    from touchstone.api.evaluate import evaluate
    from touchstone.cli.views.evaluation import evaluation_outcome
    from touchstone.cli.views.progress import live_progress

    with live_progress() as progress:
        return evaluation_outcome(evaluate(source, out, progress=progress, **options))
