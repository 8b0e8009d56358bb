from itertools import chain
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from touchstone.cli.frame import EXISTING, Outcome, framed, number
from touchstone.cli.terminal import caveat_lines

_EXAMPLES = """\b
Examples:
  touchstone power --threshold 0.9 --rate 0.95
  touchstone power --threshold 1% --rate 0.2% --lower-is-better
  touchstone power --base 0.90 --candidate 0.93 --paired
  touchstone power --base 0.90 --margin 0.02 --discordant 0.05
  touchstone power pilot --threshold 0.9
  touchstone power old_pilot new_pilot --margin 0.02
"""


@click.command("power", epilog=_EXAMPLES)
@click.argument("pilots", metavar="[PILOT [CANDIDATE_PILOT]]", nargs=-1, type=EXISTING)
@click.option("--threshold", type=number, help="The bar that the system must clear.")
@click.option("--rate", "--expected", type=number, help="The true rate that you expect.")
@click.option("--base", "--baseline", type=number, help="The base's true rate, in a comparison.")
@click.option("--candidate", type=number, help="The candidate's true rate.")
@click.option("--difference", type=number, help="Candidate minus base, in place of --candidate.")
@click.option(
    "--margin", type=number, default=0.0, help="Plan to show that the candidate is at most this much worse."
)
@click.option("--paired/--unpaired", default=None, help="Whether both systems get the same items.")
@click.option(
    "--discordant",
    "--disagreement",
    type=number,
    help="The share of items on which the two systems disagree.",
)
@click.option(
    "--lower-is-better/--higher-is-better", default=None, help="Lower is better for a harm or a cost."
)
@click.option("--replicates", type=int, help="How many times each item is tried.")
@click.option(
    "--correlation",
    "--icc",
    type=number,
    help="How alike an item's tries are: 1 if they always agree, 0 if they are unrelated.",
)
@click.option(
    "--power",
    type=number,
    default=0.8,
    show_default=True,
    help="The chance that you want of settling the question.",
)
@click.option("-n", "--items", type=int, help="Also give the chance with this many items.")
@click.option("--looks", type=int, default=1, help="Plan for a run with this many chances to stop early.")
@click.option("--metric", help="The pilot's outcome or score, if it has several.")
@click.option("--pack", help="The pilot's pack, if it has several.")
@framed
def command(pilots: tuple[Path, ...], **options: Any) -> Outcome:
    """Work out how many items would clear a threshold or show a difference.

    State the rates that you expect, or name a pilot run to take them from.
    """
    from touchstone.api.power import power
    from touchstone.cli.views.power import power_lines

    answer = power(*pilots, **options)
    return Outcome(structs.asdict(answer), chain(power_lines(answer), caveat_lines(answer.caveats)))
