from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.frame import DIRECTORY, EXISTING, Outcome, framed

_Command = Callable[..., Any]


def _repeatable(flag: str, metavar: str, help: str) -> Callable[[_Command], _Command]:
    return click.option(flag, multiple=True, metavar=metavar, help=f"{help} Repeatable.")


def _label_and_number(text: str) -> tuple[str, float]:
    label, sign, number = text.rpartition("=")
    with suppress(ValueError):
        if sign:
            return label, float(number)
    raise click.BadParameter(f"{text!r} is not LABEL=NUMBER.", param_hint="--value")


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=EXISTING)
@click.option(
    "-o", "--out", type=DIRECTORY, default="imported", show_default=True, help="Write the run here."
)
@click.option("--id", metavar="COLUMN", help="The column that names each item.")
@_repeatable("--outcome", "COLUMN", "A pass or fail column, or NAME=CONDITION, as in 'ok=score>=5'.")
@_repeatable("--score", "COLUMN", "A column of numbers.")
@_repeatable("--cost", "COLUMN", "A column of tokens, time or money.")
@_repeatable("--stratum", "COLUMN", "A column that groups items.")
@click.option("--truth", metavar="CONDITION", help="The true class: a column or a condition.")
@click.option("--predicted", metavar="CONDITION", help="What the classifier said, as in 'score>=5'.")
@click.option("--risk", metavar="COLUMN", help="The classifier's score; higher means yes.")
@click.option("--confidence", metavar="COLUMN", help="The system's confidence, from 0 to 1.")
@click.option("--replicate", metavar="COLUMN", help="The column that tells an item's repeats apart.")
@click.option("--repeats", is_flag=True, help="Treat rows with the same id as repeats, in order.")
@click.option("--cluster", metavar="COLUMN", help="What related items share, such as a passage.")
@click.option("--weight", metavar="COLUMN", help="How much each item counts.")
@click.option("--system", metavar="COLUMN", help="The column that names the system. Each gets a pack.")
@_repeatable("--error", "COLUMN", "A column or condition that marks failed attempts.")
@_repeatable("--where", "CONDITION", "Take only these rows, and count the others in the report.")
@_repeatable("--asked", "COLUMN", "The column of questions, used to find copies.")
@_repeatable("--ignore", "COLUMN", "Leave out a column that import asks about.")
@click.option("--items", type=int, metavar="N", help="How many items each pack should have.")
@click.option(
    "--range",
    "ranges",
    multiple=True,
    type=(str, float, float),
    metavar="SCORE LOW HIGH",
    help="A score's lowest and highest possible values.",
)
@_repeatable("--higher-is-better", "METRIC", "More of this is better.")
@_repeatable("--lower-is-better", "METRIC", "Less of this is better.")
@click.option(
    "--stratum-values",
    multiple=True,
    type=(str, str),
    metavar="STRATUM A,B",
    help="Keep these spellings of a stratum's values.",
)
@_repeatable("--value", "LABEL=NUMBER", "The number for a word in a log, as in safe=1.")
@click.option("--traces", is_flag=True, help="Copy the prompts and replies, screened for credentials.")
@_repeatable("--reply", "COLUMN", "A column of replies, for --traces.")
@click.option("--pseudonyms", is_flag=True, help="Replace ids and clusters, and list them beside the run.")
@click.option("--blank-rows", type=click.Choice(["missing", "skip"]), help="Count or skip blank rows.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook, or the key of a list in JSON.")
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if numbers like 1,234 are unclear."
)
@click.option("--encoding", metavar="NAME", help="The file's encoding, such as cp1252.  [default: UTF-8]")
@click.option(
    "--pack",
    metavar="ID",
    help="The pack's id, or which of several to take.  [default: from the task or the file]",
)
@framed
def command(
    files: tuple[Path, ...],
    ranges: tuple[tuple[str, float, float], ...],
    stratum_values: tuple[tuple[str, str], ...],
    value: tuple[str, ...],
    **options: Any,
) -> Outcome:
    """Turn another tool's results, or a table, into an unsealed run.

    FILES are logs of Inspect, lm-evaluation-harness, promptfoo, HELM, garak or DeepEval, or directories
    of them, and need no options. For a log, --stratum and --cluster name metadata keys.

    For a table (CSV, TSV, xlsx, Parquet, JSON Lines or JSON), name its columns. With none named, the
    columns are listed and a command is suggested. A nested field is named as in scores.accuracy.
    """
    from touchstone.api.import_results import import_results
    from touchstone.cli.terminal import caveat_lines
    from touchstone.cli.views.imported import imported_lines

    imported = import_results(
        files,
        ranges={name: (low, high) for name, low, high in ranges},
        stratum_values={name: values.split(",") for name, values in stratum_values},
        values=dict(map(_label_and_number, value)),
        **options,
    )
    result = {
        "path": imported.path,
        "sources": imported.record.sources,
        "packs": imported.packs,
        "caveats": imported.caveats,
    }
    return Outcome(result, chain(imported_lines(imported), caveat_lines(imported.caveats)), imported.problems)
