from pathlib import Path

import click

from touchstone.cli.frame import DIRECTORY, Outcome, framed


@click.command("demo")
@click.option(
    "-o", "--out", type=DIRECTORY, help="Where to put the bundle. Default: a new touchstone-demo here."
)
@framed
def command(out: Path | None) -> Outcome:
    """Evaluate the shipped example, with no Docker, network or key. Its answers come from a stand-in."""
    from touchstone.cli.views.evaluation import evaluation_outcome
    from touchstone.workflows.demo import demo

    return evaluation_outcome(demo(out))
