"""For a table whose columns were not named: what it holds, and a command that would import it."""

import re
import shlex
from dataclasses import replace

from touchstone.errors import TouchstoneError
from touchstone.importers.credential_screen import screened
from touchstone.importers.model import Request
from touchstone.items.fields import brief
from touchstone.tables import values
from touchstone.tables.grid import Grid, folded
from touchstone.text import inert

_ROWS = 5_000
_COLUMNS = 60
_MOST_LABELS = 50
ID_HEADING = re.compile(r"(item|question|sample|case|test|doc|example|task|q)?id|item")
_BY_NAME = {
    "--id": ID_HEADING,
    "--replicate": re.compile(
        r"(replicate|rep|repeat|repetition|epoch|trial|run|attempt|seed)(id|no|number)?"
    ),
    "--cluster": re.compile(r"(cluster|passage)(id)?"),
    "--confidence": re.compile(r"conf(idence)?|prob(ability)?"),
}
_TRUTH = re.compile(r"(true|gold|expected|actual)(label|answer|class)?|label|target|ytrue|reference")
_GUESS = re.compile(r"(pred|predicted|model)(label|answer|class)|pred(icted|iction)?|ypred")


def columns_not_named(grid: Grid, request: Request) -> TouchstoneError:
    grid = replace(grid, cells=grid.cells.head(_ROWS))
    columns = {at: heading for at, heading in enumerate(grid.headings) if heading}
    columns = dict(list(columns.items())[:_COLUMNS])
    options = _options(grid, columns)
    if not {"--outcome", "--score"} & {flag for flag, _ in options}:
        options.append(("--outcome", "COLUMN"))
    options += [("--sheet", request.sheet)] if request.sheet else []
    command = ["touchstone", "import", str(grid.path), "-o", str(request.out)]
    for flag, name in options:
        command += [f"{flag}={name}"] if name.startswith("-") else [flag, name]
    lines = ["Say which columns hold the results, with --outcome or --score. The table has:"]
    for at, heading in columns.items():
        examples = grid.column(at).drop_nulls().unique(maintain_order=True).head(3)
        lines.append(
            f"  {inert(heading)}: {', '.join(brief(screened(each)) for each in examples) or '(empty)'}"
        )
    remedy = f"If these guesses are right, run:\n{inert(shlex.join(command))}"
    return TouchstoneError.of("columns_not_named", "\n".join(lines), remedy, path=grid.path)


def _options(grid: Grid, columns: dict[int, str]) -> list[tuple[str, str]]:
    left = dict(columns)

    def take(pattern: re.Pattern[str]) -> str | None:
        at = next((at for at, heading in left.items() if pattern.fullmatch(folded(heading))), None)
        return None if at is None else left.pop(at)

    options = [(flag, name) for flag, pattern in _BY_NAME.items() if (name := take(pattern))]
    if all(any(each.fullmatch(folded(name)) for name in left.values()) for each in (_TRUTH, _GUESS)):
        options.append(("--outcome", f"{take(_TRUTH)}=={take(_GUESS)}"))
    return options + [(flag, name) for at, name in left.items() if (flag := _by_content(grid, at))]


def _by_content(grid: Grid, at: int) -> str | None:
    column = grid.column(at).drop_nulls()
    for flag, read in (("--outcome", values.outcomes(grid, at)), ("--score", values.numbers(grid, at, None))):
        if read.values.count() > 0.8 * len(column):
            return flag
    return "--stratum" if 2 <= column.n_unique() <= min(_MOST_LABELS, len(column) / 2) else None
