"""A plan's pack that is an import: its recipe is checked and frozen before its file need exist."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from touchstone.conditions import parse_condition, parse_named
from touchstone.contracts.lock import LockedPack, unit_seed
from touchstone.contracts.manifest import Manifest, MetricDeclaration, Stratum
from touchstone.contracts.plan import Plan, PlannedPack
from touchstone.contracts.recipe import PlannedImport
from touchstone.contracts.recipe_options import mistaken_options
from touchstone.errors import Problem, TouchstoneError
from touchstone.files.yaml_documents import Document
from touchstone.plan.bindings import declared_strata, distinct_values
from touchstone.plan.definitions import frozen_definitions
from touchstone.text import normal_form, suggestion

_OF_AN_IMPORT = ("id", "imported", "systems", "items", "strata")


def check_import(document: Document[Plan], index: int) -> Iterator[Problem]:
    plan, at = document.value, ("packs", index)
    pack, bare = plan.packs[index], PlannedPack(id="bare")
    assert pack.imported
    if not all(each.imported for each in plan.packs):
        cause = "A plan cannot mix imported results with packs that Touchstone runs."
        yield document.problem((*at, "import"), "pack_source", cause, "Give the imports a plan of their own.")
    for key in pack.__struct_fields__:
        if key not in _OF_AN_IMPORT and getattr(pack, key) != getattr(bare, key):
            cause = f"Pack {pack.id!r} is an import and runs nothing, so it cannot use `{key}`."
            yield document.problem((*at, key), "pack_source", cause, "Remove it.")
    if pack.items and pack.imported.items not in (None, pack.items):
        yield document.problem((*at, "items"), "import_error", "The import gives other `items`.", "Keep one.")
    recipe = _recipe(pack)
    if not recipe.pseudonyms and any(each.imported and each.imported.pseudonyms for each in plan.packs):
        cause = f"Pack {pack.id!r} would show ids that another pack hides."
        yield document.problem((*at, "import"), "import_error", cause, "Add `pseudonyms: true` here too.")
    yield from document.placed((*at, "import"), mistaken_options(recipe))
    texts = {
        "outcome": recipe.outcomes,
        "score": recipe.scores,
        "cost": recipe.costs,
        "stratum": recipe.strata,
    }
    conditions = {role: (text,) for role, text in recipe.roles.items()}
    for key, given in (texts | conditions | {"error": recipe.errors, "where": recipe.where}).items():
        for text in given:
            try:
                (parse_named if key in texts else parse_condition)(text)
            except TouchstoneError as error:
                yield from document.placed((*at, "import", key), error.problems)
    strata = _names(recipe.strata)
    for key in recipe.stratum_values.keys() - set(strata):
        cause = f"The import of {pack.id!r} has no stratum {key!r}."
        yield document.problem((*at, "import"), "stratum_undeclared", cause, suggestion(key, strata))


def manifest_of(pack: PlannedPack) -> Manifest:
    """What the recipe says of the rows, as a pack's manifest would."""
    recipe = _recipe(pack)
    outcomes = _names(recipe.outcomes)
    directions = dict.fromkeys(recipe.higher_is_better, True) | dict.fromkeys(recipe.lower_is_better, False)
    metrics = [*outcomes, *_names(recipe.scores), *recipe.ranges, *directions]
    return Manifest(
        name=pack.id,
        version="import",
        calibrates=outcomes[0] if recipe.confidence and len(outcomes) == 1 else None,
        classifier=recipe.classifier,
        strata=tuple(
            Stratum(name=key, values=recipe.stratum_values.get(key)) for key in _names(recipe.strata)
        ),
        metrics={
            name: MetricDeclaration(range=recipe.ranges.get(name), higher_is_better=directions.get(name))
            for name in metrics
        },
    )


def lock_import(plan: Plan, pack: PlannedPack) -> LockedPack:
    manifest, recipe = manifest_of(pack), _recipe(pack)
    return LockedPack(
        id=pack.id,
        imported=recipe,
        systems=pack.systems,
        calibrates=manifest.calibrates,
        classifier=manifest.classifier,
        metrics=manifest.metrics,
        figures=frozen_definitions(plan.analysis.figures),
        strata=declared_strata(manifest),
        items=recipe.items,
        seeds=(unit_seed(plan.seed or 0, pack.id, 0),),
    )


def _recipe(pack: PlannedPack) -> PlannedImport:
    """With what the pack says beside it, so that the recipe alone gives the rows."""
    assert pack.imported
    stated = {**pack.imported.stratum_values, **pack.strata}
    return replace(
        pack.imported,
        pack=pack.id,
        items=pack.imported.items or pack.items,
        stratum_values={normal_form(key): distinct_values(values) for key, values in stated.items()},
    )


def _names(texts: tuple[str, ...]) -> list[str]:
    names = []
    for text in texts:
        with suppress(TouchstoneError):  # `check_import` reports it
            names.append(normal_form(parse_named(text)[0]))
    return names
