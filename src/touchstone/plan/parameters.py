"""A pack's parameters, read as the types that its manifest declares."""

from dataclasses import replace
from typing import Any

from msgspec import structs

from touchstone.contracts.base import Name
from touchstone.contracts.manifest import Manifest, Stratum
from touchstone.contracts.plan import SECRET_IN_ARGV, Plan
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document
from touchstone.plan.plan_checks import reserved_parameters
from touchstone.plan.sources import FoundPack
from touchstone.text import normal_form, suggestion

# A manifest may use any other word for a type; such a parameter is passed as it is.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("string", "str", "text"), str),
    **dict.fromkeys(("integer", "int"), int),
    **dict.fromkeys(("number", "float"), float),
    **dict.fromkeys(("boolean", "bool"), bool),
    **dict.fromkeys(("list", "array"), tuple[Any, ...]),
    **dict.fromkeys(("object", "map", "dict"), dict[str, Any]),
}


def read_parameters(
    document: Document[Plan], index: int, manifest: Manifest
) -> tuple[dict[str, Any], list[Problem]]:
    pack, at = document.value.packs[index], ("packs", index, "params")
    reserved = reserved_parameters(pack)
    declared = {each.name: each for each in manifest.input_schema if each.name not in reserved}
    values, problems = dict(pack.params), []
    for name, value in pack.params.items():
        if name in declared:
            names_strata = name == manifest.strata_parameter
            kind = tuple[Name, ...] if names_strata else _TYPES.get(declared[name].type.lower())
            if kind and not _passes_as_it_is(value, kind):
                typed, mistakes = document.read_as((*at, name), kind)
                values[name] = list(typed) if isinstance(typed, tuple) else typed
                problems += mistakes
            if kind not in (str, bool) and not names_strata:
                problems += document.doubtful_words((*at, name))
        elif name not in reserved:
            cause = f"Pack {pack.id!r} takes no parameter {name!r}."
            problems.append(
                document.problem((*at, name), "parameter_unknown", cause, suggestion(name, declared))
            )
    for name, parameter in declared.items():
        if parameter.required and pack.params.get(name) is None:
            cause = f"Pack {pack.id!r} needs the parameter {name!r} ({parameter.type})."
            problems.append(
                document.problem((*at, name), "parameter_missing", cause, "Add it under `params`.")
            )
    return values, problems


def with_chosen_strata(found: FoundPack, params: dict[str, Any]) -> FoundPack:
    """The manifest, with the strata that the plan names in its `strata_parameter`."""
    manifest = found.manifest.value
    chosen = params.get(manifest.strata_parameter or "")
    if not isinstance(chosen, list):
        return found
    declared = {normal_form(each.name) for each in manifest.strata}
    added = (Stratum(name=name) for name in chosen if normal_form(name) not in declared)
    manifest = structs.replace(manifest, strata=(*manifest.strata, *added))
    return found._replace(manifest=replace(found.manifest, value=manifest))


def _passes_as_it_is(value: object, kind: object) -> bool:
    is_secret = isinstance(value, dict) and SECRET_IN_ARGV in value
    return value is None or is_secret or (kind is float and type(value) is int)
