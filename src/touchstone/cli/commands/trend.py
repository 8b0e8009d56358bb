import re
from collections.abc import Iterable
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import click

from touchstone.cli.commands.compare import check_margin, gate_options, metric_options
from touchstone.cli.frame import DIRECTORY, EXISTING, Outcome, framed
from touchstone.contracts import names


def in_number_order(paths: Iterable[Path]) -> list[Path]:
    """A shell puts night-10 before night-9, which would gate the wrong night. Any other order is the user's own."""
    alike = groupby(paths, lambda path: re.split("[0-9]+", str(path)))
    return [path for _, pattern in alike for path in _in_number_order(list(pattern))]


def _in_number_order(given: list[Path]) -> list[Path]:
    parts = [re.split(r"([0-9]+)", str(path)) for path in given]
    # Some locales sort as if there were no punctuation.
    spellings = ([str(path) for path in given], [re.sub(r"[\W_]", "", str(path)) for path in given])
    if not any(each == sorted(each) for each in spellings):
        return given
    return [path for _, path in sorted(zip(([*map(int, each[1::2])] for each in parts), given, strict=True))]


@click.command("trend")
@click.argument("runs", type=EXISTING, nargs=-1, required=True, metavar="RUN...")
@click.option("-o", "--out", type=DIRECTORY, help="A new directory for the sealed trend.")
@click.option("--pack", metavar="ID", help="The pack to use, if the runs have several.")
@gate_options
@metric_options
@framed
def command(runs: tuple[Path, ...], out: Path | None, **choices: Any) -> Outcome:
    """Compare each RUN with the first, to show a slow decline. Give the oldest first.

    --require applies to the last run.
    """
    check_margin(choices)
    from touchstone.present.plain import caveat_lines, lines
    from touchstone.present.sections.differences import runs_line
    from touchstone.present.sections.history import trend_digest
    from touchstone.workflows.compare import trend_in_full

    trend, sha256, warnings = trend_in_full(in_number_order(runs), out, **choices)
    result = {
        "path": out and out / names.TREND,
        "sha256": sha256,
        "runs": trend.runs,
        "gate": trend.gate,
        "caveats": trend.caveats,
    }
    sealed = ("", f"Sealed {out}, with the hash {sha256}") if out else ()
    shown = chain(
        lines(trend_digest(trend)), sealed, caveat_lines(trend.caveats, trend.gate), ("", runs_line(trend))
    )
    return Outcome(result, shown, warnings, trend.gate.result if trend.gate else None)
