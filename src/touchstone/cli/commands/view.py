from pathlib import Path

import click

from touchstone.cli.frame import EXISTING, FILE, Outcome, framed
from touchstone.text import count


@click.command("view")
@click.argument("run", type=EXISTING)
@click.argument("other", type=EXISTING, required=False)
@click.option(
    "-o",
    "--out",
    type=FILE,
    help="The .html file to write, outside the runs' directories. Default: RUN.items.html.",
)
@click.option("--pack", metavar="ID", help="Only this pack.")
@click.option("--base-pack", metavar="ID", help="RUN's pack to show on the left.")
@click.option(
    "--candidate-pack",
    metavar="ID",
    help="The pack to show on the right: OTHER's, or RUN's if there is no OTHER.",
)
@framed
def command(run: Path, other: Path | None, out: Path | None, **packs: str | None) -> Outcome:
    """Write one offline page for browsing the items of RUN, side by side with those of OTHER if given."""
    from touchstone.api.view import view

    done = view(run, other, out=out, **packs)
    wrote = f"Wrote {done.path}, with {count(done.rows, 'row')} and {count(done.traces, 'trace')}"
    return Outcome(done._asdict(), [wrote, *done.left_out])
