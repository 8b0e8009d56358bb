"""For a table whose results were not named: what it holds, and a command that has been tried on it."""

import shlex
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from touchstone.conditions import Condition, column_text
from touchstone.contracts.recipe import Recipe
from touchstone.contracts.recipe_options import command_options
from touchstone.errors import Problem, TouchstoneError
from touchstone.importers.credential_screen import screened
from touchstone.importers.model import Request
from touchstone.importers.packs import finish_all
from touchstone.importers.tables import headings
from touchstone.importers.tables.table_packs import rows_taken, table_reading
from touchstone.importers.tables.terms import Terms
from touchstone.importers.tables.unnamed_columns import errors_marked
from touchstone.items.fields import brief
from touchstone.tables import values
from touchstone.tables.grid import Grid
from touchstone.text import inert

COLUMNS_LISTED = 60
_MOST_LABELS = 50
_SAMPLE = 5_000

_Guess = tuple[str, Any]  # a field of the recipe, and its value or one more of its values


def columns_not_named(whole: Grid, request: Request) -> TouchstoneError:
    grid = rows_taken(whole, request)[0]
    columns = [at for at, heading in enumerate(grid.headings) if heading and str(at) in grid.cells]
    columns = columns[:COLUMNS_LISTED]
    lines = ["Say which columns hold the results, with --outcome or --score. The table has:"]
    for at in columns:
        examples = grid.column(at).head(_SAMPLE).drop_nulls().unique(maintain_order=True).head(3)
        shown = ", ".join(brief(screened(each)) for each in examples)
        lines.append(f"  {inert(screened(grid.headings[at]))}: {shown or '(empty)'}")
    terms = Terms(grid, request)
    free = [at for at in columns if at not in terms.used | terms.ignored and grid.stored(at).count()]
    free = [
        at
        for at in free
        if grid.at(grid.headings[at]) == at and screened(grid.headings[at]) == grid.headings[at]
    ]
    layout = list(_layout(grid, free, request))
    for at in (at for at in columns if headings.ERROR(grid.headings[at]) and at not in terms.ignored):
        # Such a row may hold the error's text in place of a result.
        if not (marked := errors_marked(grid, Condition(grid.headings[at]), None).values).all():
            grid = grid.filtered(~marked)
    guesses, problems = _contents(grid, free, request)
    recipe, left_out, refusals = _tried(whole, request, layout, guesses)
    if recipe is None:
        remedy = (
            "Fix what follows, and a command can then be suggested."
            if problems or refusals
            else (
                "No column holds passes and fails, or numbers. Make one with a condition, as in "
                "--outcome 'passed=COLUMN==\"text\"'."
            )
        )
        asking = Problem("columns_not_named", "\n".join(lines), remedy, path=str(grid.path))
        return TouchstoneError(asking, *(refusals or problems))
    lines += [
        f"Left out of the command{f' for line {each.line}' if each.line else ''}: {each.message}"
        for each in (*problems, *left_out)
    ]
    command = [
        "touchstone",
        "import",
        _as_argument(str(grid.path)),
        "-o",
        str(request.out),
        *command_options(recipe),
    ]
    remedy = f"If these guesses are right, run:\n{inert(shlex.join(command))}"
    return TouchstoneError.of("columns_not_named", "\n".join(lines), remedy, path=grid.path)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _layout(grid: Grid, free: list[int], request: Request) -> Iterator[_Guess]:
    """What makes a row the item that it is. Takes its columns out of `free`."""

    def take(fits: Callable[[str], bool], fewest: int = 1) -> str | None:
        found = (at for at in free if fits(grid.headings[at]) and grid.stored(at).n_unique() >= fewest)
        if (at := next(found, None)) is None:
            return None
        free.remove(at)
        return grid.headings[at]

    system = request.system or take(headings.SYSTEM, 2)
    ids = request.id or take(headings.ITEM_ID) or take(headings.ID)
    ids = ids or take(headings.PERSON, grid.cells.height)
    weight = request.weight or take(headings.WEIGHT, 2)
    while take(headings.ID) or take(headings.SYSTEM) or take(headings.WEIGHT):
        pass
    if any(map(headings.VALUE, grid.headings)):
        take(headings.MEASURE)
    numbered, replicate = request.replicate or request.repeats, request.replicate
    asked = [heading for heading in grid.headings if headings.QUESTION(heading) or headings.INPUT(heading)]

    def repeated(*names: str | None) -> bool:
        keys = {
            str(grid.at(name)) for name in (system, ids or next(iter(asked), None), replicate, *names) if name
        }
        return not keys or grid.cells.select(keys).is_duplicated().any()

    def tells_apart(heading: str) -> bool:
        """A column of a few labels, with which no two rows are the same attempt."""
        column = grid.column(grid.at(heading))
        labels = values.outcomes(grid, grid.at(heading)).problems and not headings.OUTPUT(heading)
        return bool(labels) and column.n_unique() <= len(column) / 2 and not repeated(heading)

    if not numbered:
        replicate = take(headings.LIKE_REPLICATE) or (take(headings.REPEAT, 2) if repeated() else None)
    if replicate and not (ids or asked):
        ids = take(lambda heading: not headings.PROMPT(heading) and tells_apart(heading))
    elif (ids or asked) and not (system or request.repeats) and repeated():
        system = take(lambda heading: not headings.CONTEXT(heading) and tells_apart(heading))
    yield from (
        (key, each)
        for key, each in (("id", ids), ("system", system), ("replicate", replicate), ("weight", weight))
        if each
    )
    if cluster := not request.cluster and (take(headings.LIKE_CLUSTER) or take(headings.PASSAGE)):
        yield "cluster", cluster
    while take(headings.ERROR):
        pass


def _contents(grid: Grid, free: list[int], request: Request) -> tuple[list[_Guess], list[Problem]]:
    """The results first. Also the first flaw in each column that is nearly one of results."""
    guesses: list[_Guess] = []
    problems: list[Problem] = []
    sides = [[at for at in free if fits(grid.headings[at])][:1] for fits in (headings.TRUTH, headings.GUESS)]
    if all(sides):
        guesses.append(("outcomes", "==".join(column_text(grid.headings[at]) for [at] in sides)))
        free = [at for at in free if [at] not in sides]
    for at in free:
        heading, column = grid.headings[at], grid.column(at).drop_nulls()
        asked = (headings.QUESTION, headings.INPUT, headings.CONTEXT, headings.REPLY)
        if at in grid.nested or headings.LIKE_ERROR(heading) or headings.FINGERPRINT(heading):
            continue
        if headings.QUESTION(heading) or headings.REPEAT(heading):
            continue
        outcomes, numbers = values.outcomes(grid, at), values.numbers(grid, at, request.decimal)
        if headings.CONFIDENCE(heading) and not (numbers.problems or request.confidence):
            guesses.append(("confidence", heading))
        elif headings.COST(heading) and numbers.values.count() and not numbers.problems:
            guesses.append(("costs", heading))
        elif outcomes.values.count() and not outcomes.problems:
            guesses.append(("outcomes", heading))
        elif numbers.values.count() and not numbers.problems:
            guesses.append(("scores", heading))
        elif (best := max(outcomes, numbers, key=lambda each: each.values.count())).values.count() * 2 > len(
            column
        ):
            problems += best.problems[:1]
        elif 2 <= column.n_unique() <= min(_MOST_LABELS, len(column) / 2) and not any(
            fits(heading) for fits in asked
        ):
            guesses.append(("strata", heading))
    return sorted(guesses, key=lambda guess: guess[0] not in ("outcomes", "scores")), problems


def _tried(
    grid: Grid, request: Request, layout: list[_Guess], guesses: list[_Guess]
) -> tuple[Recipe | None, list[Problem], list[Problem]]:
    """The guesses that import, and why each other does not. With none, what stands in the way."""
    base = _with(request, layout)
    if not any(key in ("outcomes", "scores") for key, _ in guesses):
        return None, [], []
    refusals = _refusals(grid, _with(base, guesses))
    if not refusals:
        return _with(base, guesses), [], []
    left_out: list[Problem] = []
    for guess in guesses:
        if guess[0] in ("outcomes", "scores") or base.outcomes or base.scores:
            found = _refusals(grid, _with(base, [guess]))
            base = base if found else _with(base, [guess])
            left_out += found[:1]
    return (base, left_out, []) if base.outcomes or base.scores else (None, [], refusals)


def _with(request: Request, guesses: list[_Guess]) -> Request:
    for key, value in guesses:
        held = getattr(request, key)
        request = replace(request, **{key: (*held, value) if isinstance(held, tuple) else value})
    return request


def _refusals(grid: Grid, request: Request) -> list[Problem]:
    """All that an import does, short of writing."""
    try:
        finish_all(table_reading(grid, request).packs, request)
    except TouchstoneError as error:
        return list(error.problems)
    return []
