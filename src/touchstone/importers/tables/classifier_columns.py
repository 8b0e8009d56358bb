"""`--truth`, `--predicted` and `--risk` as the fields of a table's rows."""

import shlex
from collections.abc import Iterator, Mapping

import polars as pl
from msgspec.structs import replace

from touchstone.conditions import Condition, column_text
from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.importers.credential_screen import screened
from touchstone.items.line_reader import column_name
from touchstone.items.spellings import one_spelling
from touchstone.tables import values
from touchstone.tables.comparisons import holds, says_nothing
from touchstone.tables.grid import Grid
from touchstone.tables.values import Read
from touchstone.text import listing

_STRAY = 0.02  # so few words among yeses and noes are slips, and no class of their own


def classifier_fields(
    grid: Grid, roles: Mapping[str, Condition], decimal: str | None
) -> Iterator[tuple[str, str, Read]]:
    """Each field's name, the column that it comes from, and its values."""
    if _holds_class_names(grid, roles):
        yield from _class_fields(grid, roles["truth"].column, roles["predicted"].column)
        return
    for role, each in roles.items():
        if role == "risk":
            yield "score.risk", each.column, values.numbers(grid, grid.at(each.column), decimal)
            continue
        found, problems = holds(grid, each, decimal)
        if each.operator is None and problems:
            example = shlex.quote(_example(grid, each.column, role))
            remedy = f"Say what counts as yes, as in --{role} {example}, or correct the cell."
            problems = [replace(problem, remedy=remedy) for problem in problems[:3]]
        yield f"outcome.{role}", each.column, Read(found, problems)


def _example(grid: Grid, heading: str, role: str) -> str:
    cells = grid.column(grid.at(heading)).drop_nulls()
    if role == "predicted" and (numbers := cells.cast(pl.Float64, strict=False)).count() == len(cells):
        return f"{column_text(heading)}>={0.5 if numbers.is_between(0, 1).all() else numbers.quantile(0.5):g}"
    rarest = screened(cells.value_counts().sort("count", cells.name)[0, 0])[:100].replace('"', '""')
    return f'{column_text(heading)}=="{rarest}"'


def _holds_class_names(grid: Grid, roles: Mapping[str, Condition]) -> bool:
    if roles.keys() != {"truth", "predicted"} or not all(each.is_column for each in roles.values()):
        return False
    at = grid.at(roles["truth"].column)
    answers, problems = values.outcomes(grid, at)
    if not problems:
        return False
    others = grid.column(at).filter(answers.is_null()).drop_nulls()
    return len(others) > _STRAY * len(answers) or others.cast(pl.Int64, strict=False).count() == len(others)


def _class_fields(grid: Grid, truth: str, predicted: str) -> Iterator[tuple[str, str, Read]]:
    """An outcome for each class, true on its own rows and absent from the others."""
    cells = pl.concat([grid.column(grid.at(each)).alias("") for each in (truth, predicted)])
    cells = one_spelling(values.plain_text(values.chosen(~says_nothing(cells), cells, None)))[0]
    sides = cells.head(len(cells) // 2), cells.tail(len(cells) // 2)
    true, said = (each.drop_nulls().unique().sort() for each in sides)
    fractions = true.cast(pl.Float64, strict=False).count() > true.cast(pl.Int64, strict=False).count()
    if (classes := cells.drop_nulls().n_unique()) > limits.CLASSES or (fractions and len(true) > 20):
        cause = f"{truth!r} and {predicted!r} hold {classes:,} different values, too many to be classes."
        remedy = (
            f"The limit is {limits.CLASSES}. For quantities, name both with --score and define rmse(A, B). "
            "For accuracy alone, use --outcome A==B."
        )
        raise TouchstoneError(grid.problem("too_large", cause, remedy, grid.header_line, grid.at(truth)))
    if not said.is_in(true.implode()).any():
        cause = (
            f"These columns share no class: {truth!r} holds {listing(true.head(3).str.head(40))}, "
            f"and {predicted!r} holds {listing(said.head(3).str.head(40))}."
        )
        remedy = (
            "Use the same class names in both, or give each as a condition, as in --truth 'label==\"fraud\"'."
        )
        raise TouchstoneError(
            grid.problem("table_ambiguous", cause, remedy, grid.header_line, grid.at(predicted))
        )
    for role, heading, side, names in (
        ("truth", truth, sides[0], true),
        ("predicted", predicted, sides[1], said),
    ):
        for name in names:
            own = (side == name).replace(False, None)
            yield column_name("outcome", f"{role}={name}"), heading, Read(own, [])
