import sys
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.frame import DIRECTORY, EXISTING, EXISTING_FILE, Outcome, framed, shared
from touchstone.contracts import limits, names

_SLOW_FROM = 100 * limits.MIB

figure_option = click.option(
    "--figure",
    "figures",
    multiple=True,
    metavar="NAME=DEFINITION",
    help="Add a figure, as in 'wer=ratio(errors, words)'.",
)
range_option = click.option(
    "--range",
    "ranges",
    multiple=True,
    type=(str, float, float),
    metavar="NAME LOW HIGH",
    help="The lowest and highest value that a score or cost can take.",
)
estimating_options = shared(
    figure_option,
    range_option,
    click.option(
        "-b",
        "--by",
        multiple=True,
        metavar="KEY",
        help="Give figures for each group of this key, such as language. Repeatable.",
    ),
    click.option(
        "-c",
        "--calibrate",
        multiple=True,
        metavar="OUTCOME",
        help="Check the rows' confidence against this outcome.",
    ),
    click.option(
        "--disparity",
        "disparities",
        multiple=True,
        metavar="METRIC",
        help="Show each group's rate of this metric, and its ratio to the best group's.",
    ),
    click.option(
        "--reference",
        multiple=True,
        metavar="KEY=VALUE",
        help="Divide by this group's rate instead of the best group's.",
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="VALUE",
        help="Leave this group out of the ratios. It is still shown.",
    ),
    click.option(
        "--exclude-below",
        type=float,
        default=0.0,
        metavar="SHARE",
        help="Leave out groups with under this share of the items, such as 0.02.",
    ),
    click.option(
        "--optional",
        multiple=True,
        metavar="NAME",
        help="This metric applies to only some items, so its blanks are not missing values.",
    ),
    click.option(
        "--gold",
        type=EXISTING_FILE,
        help="Correct a judge's marks with trusted labels, in CSV or xlsx. See `touchstone label`.",
    ),
)


@click.command("estimate")
@click.argument("run", type=EXISTING)
@estimating_options
@click.option(
    "--also-by",
    multiple=True,
    metavar="KEY,KEY",
    help="Also give figures for each combination of these keys.",
)
@click.option("--seed", type=int, default=0, help="Seed for resampling.  [default: 0]")
@click.option(
    "--resamples",
    type=int,
    metavar="N",
    help="Bootstrap each mean that has no range N times, even in a large sample.",
)
@click.option(
    "-o",
    "--out",
    type=DIRECTORY,
    help="Write here, as you must for a sealed run.  [default: the run's directory]",
)
@click.option("--csv", is_flag=True, help="Also write estimates.csv.")
@framed
def command(run: Path, also_by: tuple[str, ...], **options: Any) -> Outcome:
    """Compute every figure, with its interval, from the rows in RUN.

    RUN is a run's directory, or any directory that holds items.jsonl. The grouping that the plan
    froze is the default; anything chosen here is labelled as chosen after the run.
    """
    from touchstone.present.plain import caveat_lines, lines
    from touchstone.present.sections.overview import estimates_digest
    from touchstone.workflows.estimate import estimate_in_full

    key_sets = [keys.split(",") for keys in also_by]
    with _status(run):
        estimates, written, warnings = estimate_in_full(run, also_by=key_sets, **options)
    result = {
        "path": written[0],
        "estimates": len(estimates.estimates),
        "items": estimates.items,
        "packs": estimates.packs,
        "caveats": estimates.caveats,
    }
    wrote = ("", f"Wrote {' and '.join(map(str, written))}")
    return Outcome(
        result, chain(lines(estimates_digest(estimates)), wrote, caveat_lines(estimates.caveats)), warnings
    )


def _status(run: Path) -> AbstractContextManager[object]:
    """A spinner on a terminal, while rows that take more than a moment are worked through."""
    rows = run / names.ITEMS if run.is_dir() else run
    if not (sys.stderr.isatty() and rows.is_file() and rows.stat().st_size >= _SLOW_FROM):
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(f"Estimating from {rows.stat().st_size // limits.MIB:,} MiB of rows")
