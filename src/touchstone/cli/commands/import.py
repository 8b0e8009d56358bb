from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.frame import DIRECTORY, EXISTING, Outcome, framed


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=EXISTING)
@click.option(
    "-o", "--out", type=DIRECTORY, default="imported", show_default=True, help="Write the run here."
)
@click.option("--id", metavar="COLUMN", help="The column that names each item.")
@click.option(
    "--outcome", multiple=True, metavar="COLUMN", help="A pass or fail column, or A==B. Repeatable."
)
@click.option("--score", multiple=True, metavar="COLUMN", help="A column of numbers. Repeatable.")
@click.option("--stratum", multiple=True, metavar="COLUMN", help="A column that groups items. Repeatable.")
@click.option("--confidence", metavar="COLUMN", help="The system's confidence, from 0 to 1.")
@click.option("--replicate", metavar="COLUMN", help="The column that tells an item's repeats apart.")
@click.option("--cluster", metavar="COLUMN", help="What related items share, such as a passage.")
@click.option(
    "--range",
    "ranges",
    multiple=True,
    type=(str, float, float),
    metavar="SCORE LOW HIGH",
    help="A score's scale.",
)
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where 1,234 leaves it open."
)
@click.option("--pack", metavar="ID", help="The pack's id.  [default: from the task or the file]")
@framed
def command(files: tuple[Path, ...], ranges: tuple[tuple[str, float, float], ...], **options: Any) -> Outcome:
    """Turn another tool's results, or a table, into an unsealed run.

    FILES are logs of Inspect, lm-evaluation-harness, promptfoo or HELM, or directories of them, and
    need no options. For a log, --stratum and --cluster name metadata keys.

    For a table (CSV, TSV, xlsx or Parquet), name its columns. With none named, the columns are listed
    and a command is suggested.
    """
    from touchstone.api.import_results import import_results
    from touchstone.cli.terminal import caveat_lines
    from touchstone.cli.views.imported import imported_lines

    imported = import_results(files, ranges={name: (low, high) for name, low, high in ranges}, **options)
    result = {
        "path": imported.path,
        "sources": imported.record.sources,
        "packs": imported.packs,
        "caveats": imported.caveats,
    }
    return Outcome(result, chain(imported_lines(imported), caveat_lines(imported.caveats)), imported.problems)
