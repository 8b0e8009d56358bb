from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.frame import DIRECTORY, EXISTING_DIRECTORY, EXISTING_FILE, Outcome, framed, shared
from touchstone.cli.terminal import caveat_lines
from touchstone.contracts import limits


def _amounts(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name.strip(): float(amount) for name, amount in (each.rsplit("=", 1) for each in given)}
    except ValueError:
        raise click.BadParameter("Write a cost and a plain number, as in money=20.") from None


# `evaluate` takes these too. They are named as `run_lock` takes them.
run_options = shared(
    click.option(
        "--backend",
        type=click.Choice(["docker", "podman", "kubernetes"]),
        envvar="TOUCHSTONE_BACKEND",
        help="Where container images run.  [default: docker]",
    ),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1, limits.JOBS),
        metavar="N",
        help="Units to run at once.  [default: 4; 16 on Kubernetes]",
    ),
    click.option("--resume", is_flag=True, help="Continue an unfinished run, keeping its answers."),
    click.option(
        "--budget",
        multiple=True,
        metavar="[PACK.]COST=AMOUNT",
        callback=_amounts,
        help="Set a new total for the plan's budget, as in money=20.",
    ),
    click.option(
        "--uncontained", is_flag=True, help="Run directory packs with no sandbox. The report says so."
    ),
    click.option(
        "--allow-unenforced-egress",
        is_flag=True,
        help="Give packs that declare hosts the whole network. The report says so.",
    ),
)


@click.command("run")
@click.argument("lock_dir", metavar="LOCKDIR", type=EXISTING_DIRECTORY)
@click.option("-o", "--out", type=DIRECTORY, required=True, help="A new directory, or LOCKDIR itself.")
@run_options
@click.option(
    "--plan-dir", type=EXISTING_DIRECTORY, help="Where the plan's packs and inputs are, if they moved."
)
@click.option(
    "--sign",
    type=EXISTING_FILE,
    metavar="KEY",
    help="Sign the entry in the plan's register with this SSH key.",
)
@click.option("--register", metavar="GIT_URL", help="The plan's register, needed to run a bundle again.")
@framed
def command(lock_dir: Path, out: Path, **options: Any) -> Outcome:
    """Run the packs of a frozen plan in a sandbox.

    LOCKDIR is what `freeze` wrote. Give a bundle to run its plan again, or an unfinished run with --resume.
    """
    from touchstone.api.run import run_lock
    from touchstone.cli.views.progress import live_progress
    from touchstone.cli.views.run import run_lines, run_summary

    with live_progress() as progress:
        result = run_lock(lock_dir, out, progress=progress, **options)
    return Outcome(
        run_summary(result), chain(run_lines(result), caveat_lines(result.caveats)), result.problems
    )
