"""The mistakes that show when a plan is held against a pack's manifest."""

from collections.abc import Collection, Iterator, Sequence

from touchstone.contracts.manifest import Manifest, MetricDeclaration
from touchstone.contracts.plan import Plan
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document
from touchstone.plan.manifest_checks import check_ranges
from touchstone.plan.spending_checks import check_spending
from touchstone.text import listing, normal_form, suggestion

METRIC_KEYS = ("range", "unit", "higher_is_better")  # that a plan may add to a manifest's


def check_binding(document: Document[Plan], index: int, manifest: Manifest) -> Iterator[Problem]:
    pack, at = document.value.packs[index], ("packs", index)
    yield from _check_systems(document, index, manifest)
    yield from check_ranges(document, (*at, "metrics"), pack.metrics)
    yield from _check_metrics(document, index, manifest)
    yield from _check_strata(document, index, manifest)
    yield from check_spending(document, index, manifest)
    if pack.shards > 1 and not (manifest.shardable or manifest.selectable):
        cause = f"Pack {pack.id!r} does not declare `shardable: true`, so each shard would do all the work."
        yield document.problem((*at, "shards"), "pack_not_shardable", cause, "Remove `shards`.")
    if pack.path and not manifest.command:
        cause = f"The manifest of {pack.id!r} has no `command`, so it cannot run from its directory."
        remedy = "Add one to the manifest, such as `command: [python3, run.py]`, or use `image`."
        yield document.problem((*at, "path"), "command_missing", cause, remedy)
    if not manifest.emits_items and (pack.items or pack.shards > 1):
        key = "items" if pack.items else "shards"
        cause = f"Pack {pack.id!r} is summary-only, so it has no items to count or split."
        yield document.problem((*at, key), "pack_summary_only", cause, f"Remove `{key}`.")


def check_analysis(document: Document[Plan], manifests: Sequence[Manifest]) -> Iterator[Problem]:
    declared = {
        pack.id: declared_strata(manifest)
        for pack, manifest in zip(document.value.packs, manifests, strict=True)
        if manifest.emits_items
    }
    known = {key for strata in declared.values() for key in strata}
    for index, key in enumerate(map(normal_form, document.value.analysis.by)):
        at = ("analysis", "by", index)
        if key not in known:
            cause = f"No pack declares the stratum {key!r}."
            yield document.problem(at, "stratum_undeclared", cause, _undeclared(key, known, manifests))
        elif lacking := [pack_id for pack_id, strata in declared.items() if key not in strata]:
            cause = f"The stratum {key!r} is not declared by {listing(lacking)}."
            remedy = "Those results will not be split by it."
            yield document.problem(at, "stratum_undeclared", cause, remedy, "warning")


def _undeclared(key: str, known: Collection[str], manifests: Sequence[Manifest]) -> str:
    parameter = next(filter(None, (each.strata_parameter for each in manifests)), None)
    place = f"the pack's `{parameter}`" if parameter else "`strata` in the pack's manifest"
    return f"{suggestion(key, known)} Or add it to {place}." if known else f"Add it to {place}."


def declared_strata(manifest: Manifest) -> dict[str, tuple[str, ...] | None]:
    return {normal_form(each.name): distinct_values(each.values or ()) or None for each in manifest.strata}


def distinct_values(values: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(normal_form, values)))


def _check_systems(document: Document[Plan], index: int, manifest: Manifest) -> Iterator[Problem]:
    pack, at = document.value.packs[index], ("packs", index, "systems")
    roles = {each.name: each for each in manifest.input_systems}
    for role, name in pack.systems.items():
        system = document.value.systems.get(name)
        if role not in roles:
            cause = f"Pack {pack.id!r} has no role {role!r}."
            yield document.problem((*at, role), "system_role_unknown", cause, suggestion(role, roles))
        elif system and system.type not in roles[role].types:
            cause = f"System {name!r} is of type {system.type!r}, and {role!r} takes {listing(roles[role].types)}."
            remedy = "Bind a system of such a type, or correct this one's `type`."
            yield document.problem((*at, role), "system_type_mismatch", cause, remedy)
        elif system and system.endpoints and not manifest.network.system_endpoints:
            cause = f"Pack {pack.id!r} will not be able to reach the endpoints of {name!r}."
            remedy = "If it should, set `network.system_endpoints: true` in its manifest."
            yield document.problem((*at, role), "endpoints_unused", cause, remedy, "warning")
    for role, declared in roles.items():
        if declared.required and role not in pack.systems:
            cause = f"Pack {pack.id!r} needs a system for its role {role!r}."
            yield document.problem(at, "system_missing", cause, f"Add `{role}: NAME` under its `systems`.")


def _check_metrics(document: Document[Plan], index: int, manifest: Manifest) -> Iterator[Problem]:
    for name, added in document.value.packs[index].metrics.items():
        at, declared = ("packs", index, "metrics", name), manifest.metrics.get(name, MetricDeclaration())
        overruled = [
            key for key in METRIC_KEYS if len({getattr(declared, key), getattr(added, key)} - {None}) > 1
        ]
        if added.optional and not declared.optional:
            overruled.append("optional")
        for key in overruled:
            cause = f"The plan cannot overrule the pack's manifest on the `{key}` of {name!r}."
            yield document.problem((*at, key), "metric_conflict", cause, "Remove it here.")


def _check_strata(document: Document[Plan], index: int, manifest: Manifest) -> Iterator[Problem]:
    pack, declared = document.value.packs[index], declared_strata(manifest)
    for key, values in pack.strata.items():
        at = ("packs", index, "strata", key)
        if normal_form(key) not in declared:
            cause = f"Pack {pack.id!r} declares no stratum {key!r}."
            yield document.problem(at, "stratum_undeclared", cause, _undeclared(key, declared, [manifest]))
        elif known := set(declared[normal_form(key)] or ()):
            for position, value in enumerate(values):
                if normal_form(value) not in known:
                    cause = f"Pack {pack.id!r} declares no value {value!r} of {key!r}."
                    remedy = suggestion(value, known)
                    yield document.problem((*at, position), "stratum_value_undeclared", cause, remedy)
