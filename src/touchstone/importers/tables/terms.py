"""A recipe's options as the columns and conditions that they name in one table."""

from collections.abc import Iterator
from contextlib import suppress

from touchstone.conditions import ORDERINGS, Condition, OtherColumn, column_text, parse_condition, parse_named
from touchstone.contracts.recipe import Recipe
from touchstone.errors import Problem, TouchstoneError
from touchstone.items.assembly import refuse
from touchstone.tables.grid import Grid
from touchstone.text import count, suggestion

_Named = list[tuple[str, Condition]]


def _plain(recipe: Recipe) -> list[str]:
    single = (recipe.id, recipe.confidence, recipe.replicate, recipe.cluster, recipe.weight, recipe.system)
    return [*filter(None, single), *recipe.asked, *recipe.replies]


def possible_headings(recipe: Recipe) -> list[str]:
    """Before the table is read, an option's text may be a heading or a condition."""
    named = [*recipe.outcomes, *recipe.scores, *recipe.costs, *recipe.strata]
    conditions = [*recipe.errors, *recipe.where, *recipe.roles.values()]
    found = [*_plain(recipe), *named, *conditions]
    for text in (*named, *(f"picked={text}" for text in conditions)):
        with suppress(TouchstoneError):
            found += parse_named(text)[1].columns
    return found


class Terms:
    """Text that is a heading of the table names that column, whatever else it could be read as."""

    def __init__(self, grid: Grid, recipe: Recipe) -> None:
        self._grid, self._recipe = grid, recipe
        self.outcomes = self._named(recipe.outcomes)
        self.scores, self.costs, self.strata = map(
            self._columns, (recipe.scores, recipe.costs, recipe.strata)
        )
        self.errors, self.where = (
            [parse_condition(self.spelled(text)) for text in texts] for texts in (recipe.errors, recipe.where)
        )
        self.roles = {role: parse_condition(self.spelled(text)) for role, text in recipe.roles.items()}
        if "risk" in self.roles and not self.roles["risk"].is_column:
            cause = f"{recipe.risk!r} is a condition, and --risk takes a column of numbers."
            raise TouchstoneError.of("import_error", cause, "Give the condition with --predicted.")
        self.outcomes_and_roles = [*(each for _, each in self.outcomes), *self.roles.values()]
        results = [
            name
            for each in (*self.outcomes_and_roles, *(each for _, each in self.scores))
            for name in each.columns
        ]
        results += filter(None, [recipe.confidence])
        others = [*(each for _, each in (*self.costs, *self.strata)), *self.errors, *self.where]
        named = [*_plain(recipe), *results, *(name for each in others for name in each.columns)]
        refuse(
            self._unplaced([*named, *recipe.ignore], [*self.outcomes_and_roles, *others]),
            grid.path,
        )
        if recipe.pseudonyms:
            refuse(self._naming([*self.outcomes_and_roles, *others]), grid.path)
        self.results = list(dict.fromkeys(map(grid.at, results)))
        self.used = {at for name in named for at in grid.places(name)}
        self.ignored = {at for name in recipe.ignore for at in grid.places(name)}

    def spelled(self, text: str) -> str:
        return column_text(text) if self._grid.places(text) else text

    def _named(self, texts: tuple[str, ...]) -> _Named:
        return [parse_named(self.spelled(text)) for text in texts]

    def _columns(self, texts: tuple[str, ...]) -> _Named:
        found = self._named(texts)
        for text, (_, condition) in zip(texts, found, strict=True):
            if not condition.is_column:
                cause = f"{text!r} is a condition, and this option takes a column."
                raise TouchstoneError.of("import_error", cause, "Give a column, or NAME=COLUMN.")
        return found

    def _naming(self, conditions: list[Condition]) -> Iterator[Problem]:
        """The options are stored, so a condition on a name would show it."""
        grid, recipe = self._grid, self._recipe
        hidden = {grid.at(name) for name in (recipe.id, recipe.cluster, *recipe.asked) if name}
        for each in conditions:
            if grid.at(each.column) in hidden and isinstance(each.other, str | float) and each.other != "":
                cause = f"An option quotes a value of {each.column!r}, which --pseudonyms hides."
                remedy = "Mark those rows in a column of their own, and put the condition on that column."
                yield grid.problem("import_error", cause, remedy, None)

    def _unplaced(self, names: list[str], conditions: list[Condition]) -> Iterator[Problem]:
        grid = self._grid
        compared = {each.other.name: each for each in conditions if isinstance(each.other, OtherColumn)}
        for name in names:
            places = grid.places(name)
            differing = [at for at in places[1:] if not grid.column(at).equals(grid.column(places[0]))]
            if differing and name not in self._recipe.ignore:
                message = f"{count(len(places), 'column')} are headed {name!r}, and they differ."
                yield grid.problem(
                    "table_ambiguous", message, "Rename all but one.", grid.header_line, differing[0]
                )
            if not places:
                remedy = suggestion(name, filter(None, grid.headings))
                if (each := compared.get(name)) and each.operator in ORDERINGS:
                    remedy += (
                        " A condition makes one comparison, and a number has a decimal point and no unit."
                    )
                elif each:
                    text = f'{column_text(each.column)}{each.operator}"{name}"'
                    remedy += f" If it is text, write '{text}', so that the shell keeps the double quotes."
                yield grid.problem(
                    "column_unknown", f"No column is headed {name!r}.", remedy, grid.header_line
                )
