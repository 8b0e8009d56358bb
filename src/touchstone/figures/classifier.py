"""The figures that a pack has for saying which of its columns are a classifier's truth, prediction and risk."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from touchstone.conditions import column_text
from touchstone.contracts.classifier import (
    OF_NAMED_CLASSES,
    OF_PROBABILITIES,
    OF_TWO_CLASSES,
    Classifier,
    StandardFigure,
    possible_figures,
)
from touchstone.contracts.definitions import parse_definition
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.items.table import Items

if TYPE_CHECKING:
    from touchstone.figures.expectations import Expected


def with_classifier(expected: "Expected", items: Items) -> "Expected":
    """A name that the pack already uses keeps its meaning."""
    if expected.classifier is None:
        return expected
    taken = {*items.outcomes, *items.scores, *expected.figures}
    found = [each for each in _figures(expected.classifier, items) if each.name not in taken]
    metrics = dict(expected.metrics)
    for name, _, higher, _ in found:
        declared = metrics.get(name, MetricDeclaration())
        stated = declared.higher_is_better
        metrics[name] = structs.replace(declared, higher_is_better=higher if stated is None else stated)
    return replace(
        expected,
        metrics=metrics,
        figures={each.name: each.definition for each in found} | dict(expected.figures),
    )


def is_raw(name: str, expected: "Expected") -> bool:
    """A column that only feeds figures has none of its own: a classifier's, or one of a family of counts."""
    roles = structs.astuple(expected.classifier) if expected.classifier else ()
    if name in roles or name.partition("=")[0] in roles:
        return True
    family = name.rpartition(".")[0]
    return bool(family) and any(
        parse_definition(*each).arguments == (family,) for each in expected.figures.items()
    )


def classes_of(name: str | None, items: Items) -> list[str]:
    return [each.removeprefix(f"{name}=") for each in items.outcomes if name and each.startswith(f"{name}=")]


def _figures(roles: Classifier, items: Items) -> Iterator[StandardFigure]:
    named = {role: name for role, name in structs.asdict(roles).items() if name}
    chosen: tuple[StandardFigure, ...] = OF_NAMED_CLASSES
    if not (classes := classes_of(roles.truth, items)):
        # Where no row has a result, the figures are missing rather than unknown.
        answered = any(items.frame[f"outcome.{name}"].count() for name in items.outcomes)
        fields = {role: f"{'score' if role == 'risk' else 'outcome'}.{name}" for role, name in named.items()}
        named = {role: each for role, each in fields.items() if each in items.frame or not answered}
        risk = items.frame.get_column(named.get("risk", ""), default=None)
        chosen = OF_TWO_CLASSES + OF_PROBABILITIES * (risk is None or bool(risk.is_between(0, 1).all()))
    columns = {role: column_text(name) for role, name in named.items()}
    for each in possible_figures(Classifier(**named)):
        if each in chosen:
            yield each._replace(definition=each.definition.format(**columns))
    for name in classes if roles.predicted else ():
        text = 'rate({truth}=={predicted}, given={truth}=="{}")'.format(name.replace('"', '""'), **columns)
        yield StandardFigure(f"recall({name})", text, True)
