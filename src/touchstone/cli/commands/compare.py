from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.commands.estimate import figure_option, range_option
from touchstone.cli.frame import DIRECTORY, EXISTING, Outcome, framed, number, shared
from touchstone.contracts import names

gate_options = shared(
    click.option(
        "-b",
        "--by",
        metavar="KEY",
        multiple=True,
        help="Also compare within each group of this key, such as language.",
    ),
    click.option(
        "--require",
        type=click.Choice(["no-worse", "better"]),
        help="Set a gate. Exit 0 if it is met, 3 if it is not, and 4 if the evidence cannot tell.",
    ),
    click.option(
        "--margin",
        type=number,
        help="The largest loss that you accept, in the metric's units: 0.02 is two points of a rate.",
    ),
    click.option(
        "--metric",
        "metrics",
        metavar="NAME",
        multiple=True,
        help="A metric that must meet the gate. Repeatable. Default: every outcome and score.",
    ),
)
metric_options = shared(
    click.option(
        "--higher-is-better", metavar="NAME", multiple=True, help="Higher values of this metric are better."
    ),
    click.option(
        "--lower-is-better", metavar="NAME", multiple=True, help="Lower values of this metric are better."
    ),
    click.option(
        "--optional",
        metavar="NAME",
        multiple=True,
        help="This metric applies to only some items, so an item that no system has a value for is not missing.",
    ),
    click.option(
        "--unpaired", is_flag=True, help="The systems were given different items, drawn in the same way."
    ),
    figure_option,
    range_option,
)


def check_margin(choices: dict[str, Any]) -> None:
    if choices["require"] == "no-worse" and choices["margin"] is None:
        raise click.UsageError(
            "--require no-worse needs --margin: the loss that you would accept, such as 0.02."
        )


@click.command("compare")
@click.argument("base", type=EXISTING)
@click.argument("candidate", type=EXISTING)
@click.option("-o", "--out", type=DIRECTORY, help="A new directory for the sealed comparison.")
@click.option("--base-pack", metavar="ID", help="The pack to use, if BASE has several.")
@click.option("--candidate-pack", metavar="ID", help="The pack to use, if CANDIDATE has several.")
@gate_options
@metric_options
@framed
def command(base: Path, candidate: Path, out: Path | None, **choices: Any) -> Outcome:
    """Compare CANDIDATE with BASE, item by item. Each is a run, a bundle or an archive."""
    check_margin(choices)
    from touchstone.present.plain import caveat_lines, lines
    from touchstone.present.sections.differences import comparison_digest, inputs_line
    from touchstone.workflows.compare import compare_in_full

    comparison, sha256, warnings = compare_in_full(base, candidate, out, **choices)
    result = {
        "path": out and out / names.COMPARISON,
        "sha256": sha256,
        "base": comparison.base,
        "candidate": comparison.candidate,
        "differences": comparison.differences,
        "flips": {
            each.metric: {"rose": each.rose.count, "fell": each.fell.count} for each in comparison.flips
        },
        "only_in_base": comparison.only_in_base.count,
        "only_in_candidate": comparison.only_in_candidate.count,
        "gate": comparison.gate,
        "caveats": comparison.caveats,
    }
    sealed = ("", f"Sealed {out}, with the hash {sha256}") if out else ()
    shown = chain(
        lines(comparison_digest(comparison)),
        sealed,
        caveat_lines(comparison.caveats, comparison.gate),
        ("", inputs_line(comparison)),
    )
    return Outcome(result, shown, warnings, comparison.gate.result if comparison.gate else None)
