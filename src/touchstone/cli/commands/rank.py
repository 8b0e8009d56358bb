from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.commands.compare import metric_options
from touchstone.cli.frame import DIRECTORY, EXISTING, Outcome, framed, number
from touchstone.contracts import names


@click.command("rank")
@click.argument("runs", type=EXISTING, nargs=-1, required=True, metavar="RUN...")
@click.option("-o", "--out", type=DIRECTORY, help="A new directory for the sealed ranking.")
@click.option(
    "--metric", metavar="NAME", help="The figure or composite to rank by. Needed if several could be meant."
)
@click.option("--pack", "packs", metavar="ID", multiple=True, help="Rank only these packs. Default: all.")
@click.option(
    "--cost", metavar="NAME", help="The cost to show beside the figure. Default: money, if there is any."
)
@click.option("--margin", type=number, help="Say which systems are shown to be this close to the best.")
@metric_options
@framed
def command(runs: tuple[Path, ...], out: Path | None, **choices: Any) -> Outcome:
    """Rank systems by comparing them item by item. Each pack of each RUN is one system."""
    from touchstone.present.plain import caveat_lines, lines
    from touchstone.present.sections.differences import runs_line
    from touchstone.present.sections.standings import ranking_digest
    from touchstone.workflows.compare import rank_in_full

    ranking, sha256, warnings = rank_in_full(runs, out, **choices)
    result = {
        "path": out and out / names.RANKING,
        "sha256": sha256,
        "metric": ranking.metric,
        "higher_is_better": ranking.higher_is_better,
        "systems": ranking.systems,
        "differences": ranking.differences,
        "caveats": ranking.caveats,
    }
    sealed = ("", f"Sealed {out}, with the hash {sha256}") if out else ()
    shown = chain(
        lines(ranking_digest(ranking)), sealed, caveat_lines(ranking.caveats), ("", runs_line(ranking))
    )
    return Outcome(result, shown, warnings)
