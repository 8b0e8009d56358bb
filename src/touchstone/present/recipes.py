"""How an import read its sources, in words."""

from collections.abc import Iterator
from contextlib import suppress

from touchstone.conditions import parse_condition, parse_named
from touchstone.contracts.imported import ImportRecord, Source, TableUse
from touchstone.contracts.recipe import Recipe
from touchstone.errors import TouchstoneError
from touchstone.text import count, figure, listing

_Facts = Iterator[tuple[str, str]]


def rows_left_out(record: ImportRecord | None) -> str:
    """For the first screen. Empty if none were."""
    tables = [(each.name, each.table) for each in record.sources if each.table] if record else []
    return "; ".join(
        f"{table.left_out:,} of {count(table.rows, 'row')} of {name}, keeping those where {_kept(table.applied)}"
        for name, table in tables
        if table.left_out
    )


def readings(record: ImportRecord) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """A title and some facts for each table, and for all the logs that one recipe read."""
    for place, recipe in enumerate(record.recipes):
        sources = [each for each in record.sources if each.recipe == place]
        for source in sources:
            if source.table:
                yield f"How {source.name} was read", list(_of_table(source.table, recipe))
        if logs := [each for each in sources if not each.table]:
            yield _title(logs), [*_of_logs(recipe), *_declared(recipe)] or [("Options", "None")]


def _title(logs: list[Source]) -> str:
    return f"How {logs[0].name} was read" if len(logs) == 1 else f"How the {len(logs):,} files were read"


def _of_table(table: TableUse, given: Recipe) -> _Facts:
    recipe = table.applied

    def column(name: str | None, stated: object) -> str:
        return f"{name!r}{'' if stated else ', found by its heading'}"

    kept = f": {table.rows - table.left_out:,} where {_kept(recipe)}" if recipe.where else ", all taken"
    yield "Rows", count(table.rows, "row") + kept
    if recipe.system:
        yield "Systems", f"One pack for each value under {recipe.system!r}"
    unnamed = "No column of ids, so each is known by what it asked, or by its position"
    yield "Items", f"Named by {column(recipe.id, given.id)}" if recipe.id else unnamed
    if recipe.asked:
        yield "What was asked", listing(recipe.asked) + ("" if given.asked else ", found by heading")
    if recipe.replicate:
        yield "Repeats", f"Told apart by {column(recipe.replicate, given.replicate)}"
    elif recipe.repeats:
        yield "Repeats", "Rows of one item, numbered in the file's order"
    if recipe.cluster:
        yield "Clusters", f"Items that share a value under {column(recipe.cluster, given.cluster)}"
    yield from [("Weights", f"Each item counts by its value under {recipe.weight!r}")] * bool(recipe.weight)
    # A bundle may come from anyone, and its report must still be written.
    with suppress(TouchstoneError):
        for name, condition in map(parse_named, recipe.outcomes):
            yield f"Outcome {name}", f"True where {condition.words()}"
        yield from _of_classifier(recipe)
        for label, texts in (("Score", recipe.scores), ("Cost", recipe.costs), ("Stratum", recipe.strata)):
            yield from (
                (f"{label} {name}", f"The column {each.column!r}") for name, each in map(parse_named, texts)
            )
        for at, each in enumerate(map(parse_condition, recipe.errors)):
            marked = f"anything but a blank or a no under {column(each.column, at < len(given.errors))}"
            yield "Missing", f"Rows with {marked}" if each.is_column else f"Rows where {each.words()}"
    if recipe.confidence:
        yield "Confidence", f"The column {recipe.confidence!r}"
    yield from _declared(recipe)
    others = {
        "Blank rows": {"missing": "Counted as missing", "skip": "Left out"}.get(recipe.blank_rows or ""),
        "Sheet": recipe.sheet,
        "Decimal mark": recipe.decimal and repr(recipe.decimal),
        "Encoding": recipe.encoding,
        "Set aside": listing(recipe.ignore, 100),
    }
    yield from ((label, text) for label, text in others.items() if text)
    if table.unused:
        more = table.unused_count - len(table.unused)
        yield (
            "Not used",
            listing(table.unused, len(table.unused)) + (f" and {more:,} more" if more > 0 else ""),
        )


def _of_classifier(recipe: Recipe) -> _Facts:
    for role, text in recipe.roles.items():
        each = parse_condition(text)
        yield (
            role.capitalize(),
            f"The column {each.column!r}" if each.is_column else f"Yes where {each.words()}",
        )


def _of_logs(recipe: Recipe) -> _Facts:
    facts = {
        "Taken as outcomes": listing(recipe.outcomes, 100),
        "Taken as scores": listing(recipe.scores, 100),
        "Further strata": listing(recipe.strata, 100),
        "Clusters": recipe.cluster and f"Items that share the metadata key {recipe.cluster!r}",
        "Labels": ", ".join(f"{label!r} is {figure(value)}" for label, value in recipe.values.items()),
    }
    yield from ((label, text) for label, text in facts.items() if text)


def _declared(recipe: Recipe) -> _Facts:
    if recipe.items:
        yield "Expected", count(recipe.items, "item")
    for name, (low, high) in recipe.ranges.items():
        yield f"Range of {name}", f"{figure(low)} to {figure(high)}"
    for label, names in (
        ("Higher is better", recipe.higher_is_better),
        ("Lower is better", recipe.lower_is_better),
    ):
        if names:
            yield label, listing(names, 100)
    for key, values in recipe.stratum_values.items():
        yield f"Values of {key}", listing(values, 30)
    if recipe.pseudonyms:
        yield "Pseudonyms", "They stand in for the source's ids and cluster names"
    if recipe.traces:
        yield (
            "Traces",
            f"Copied from {listing([*recipe.asked, *recipe.replies])}"
            if recipe.asked or recipe.replies
            else "Copied",
        )


def _kept(recipe: Recipe) -> str:
    with suppress(TouchstoneError):
        return " and ".join(parse_condition(text).words() for text in recipe.where)
    return " and ".join(recipe.where)
