from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.commands.compare import check_margin, gate_options, metric_options
from touchstone.cli.frame import DIRECTORY, EXISTING, Outcome, framed
from touchstone.contracts import names


@click.command("trend")
@click.argument("runs", type=EXISTING, nargs=-1, required=True, metavar="RUN...")
@click.option("-o", "--out", type=DIRECTORY, help="A new directory for the sealed trend.")
@click.option("--pack", metavar="ID", help="Which pack of each run.")
@gate_options
@metric_options
@framed
def command(runs: tuple[Path, ...], out: Path | None, pack: str | None, **choices: Any) -> Outcome:
    """Hold each later RUN against the first, and gate the last. Give the oldest first."""
    check_margin(choices)
    from touchstone.contracts.comparison import ComparisonSettings
    from touchstone.contracts.definitions import by_name
    from touchstone.figures.choices import by_metric, normal_names
    from touchstone.present.plain import caveat_lines, lines
    from touchstone.present.sections.differences import runs_line
    from touchstone.present.sections.history import trend_digest
    from touchstone.workflows.many_runs import in_number_order, trend_in_full

    choices |= {"figures": by_name(choices["figures"]), "ranges": by_metric(choices["ranges"])}
    choices |= {"by": normal_names(choices["by"]), "base_pack": pack, "candidate_pack": pack}
    trend, sha256, warnings = trend_in_full(in_number_order(runs), ComparisonSettings(**choices), out)
    result = {
        "path": out and out / names.TREND,
        "sha256": sha256,
        "runs": trend.runs,
        "gate": trend.gate,
        "caveats": trend.caveats,
    }
    sealed = ("", f"Sealed {out}, with the hash {sha256}") if out else ()
    shown = chain(lines(trend_digest(trend)), sealed, caveat_lines(trend.caveats), ("", runs_line(trend)))
    return Outcome(result, shown, warnings, trend.gate.result if trend.gate else None)
