"""A checked plan as a lock, and the mistakes that only show once it is one."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.contracts.destinations import parse_endpoint
from touchstone.contracts.lock import LOCK_FORMAT, Lock, LockedPack, PinnedPath, unit_seed
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.plan import Analysis, Input, Plan, PlannedPack
from touchstone.errors import Problem
from touchstone.files.json_documents import canonical_json
from touchstone.files.yaml_documents import Document
from touchstone.plan.bindings import METRIC_KEYS, declared_strata, distinct_values
from touchstone.plan.definitions import frozen_definitions
from touchstone.plan.sources import FoundPack
from touchstone.plan.weighting import check_weighting, frozen_mix
from touchstone.text import normal_form


def inputs_of(pack: PlannedPack) -> dict[str, Input]:
    return {
        name: Input(path=given) if isinstance(given, str) else given for name, given in pack.inputs.items()
    }


def lock_plan(plan: Plan, packs: list[LockedPack], score_card: str | None) -> Lock:
    return Lock(
        lock_format=LOCK_FORMAT,
        plan_name=plan.plan_name,
        access_tier=plan.access_tier,
        root_seed=plan.seed or 0,
        systems=plan.systems,
        packs=tuple(packs),
        analysis=Analysis(
            by=distinct_values(plan.analysis.by), mix=frozen_mix(plan), composites=plan.analysis.composites
        ),
        score_card=score_card,
        register=plan.register,
    )


def lock_pack(
    plan: Plan, pack: PlannedPack, found: FoundPack, params: dict[str, Any], pins: Mapping[str, PinnedPath]
) -> LockedPack:
    manifest = found.manifest.value
    declared = declared_strata(manifest)
    chosen = {normal_form(key): distinct_values(values) for key, values in pack.strata.items()}
    endpoints = {url for system in pack.systems.values() for url in plan.systems[system].endpoints}
    return LockedPack(
        id=pack.id,
        name=manifest.name,
        version=manifest.version,
        description=manifest.description,
        image=found.image,
        directory=pins[pack.path] if pack.path else found.builtin,
        builtin=pack.builtin,
        command=() if found.image else manifest.command,
        systems=pack.systems,
        judges={
            each.name: each.judges
            for each in manifest.input_systems
            if each.judges and each.name in pack.systems
        },
        params=params,
        inputs={
            name: replace(pins[given.path], confidential=given.confidential)
            for name, given in inputs_of(pack).items()
        },
        egress=manifest.network.egress,
        endpoints=tuple(sorted(endpoints)) if manifest.network.system_endpoints else (),
        calibrates=manifest.calibrates,
        classifier=manifest.classifier,
        emits_items=manifest.emits_items,
        emits=manifest.emits,
        stand_in=manifest.stand_in,
        figures=frozen_definitions(manifest.figures, plan.analysis.figures),
        metrics=manifest.metrics
        | {name: _completed(manifest.metrics.get(name), added) for name, added in pack.metrics.items()},
        strata=declared | chosen,
        narrowed=tuple(
            sorted(key for key, values in chosen.items() if set(values) != set(declared[key] or ()))
        ),
        items=pack.items,
        resources=manifest.resources,
        timeout_seconds=pack.timeout_seconds,
        shards=pack.shards,
        selectable=manifest.selectable,
        looks=pack.looks,
        budget=pack.budget,
        seeds=tuple(unit_seed(plan.seed or 0, pack.id, replicate) for replicate in range(pack.replicates)),
    )


def _completed(declared: MetricDeclaration | None, added: MetricDeclaration) -> MetricDeclaration:
    if declared is None:
        return added
    return replace(
        declared, **{key: getattr(added, key) for key in METRIC_KEYS if getattr(declared, key) is None}
    )


def check_lock(document: Document[Plan], lock: Lock) -> Iterator[Problem]:
    yield from check_weighting(document, lock)
    for index, pack in enumerate(lock.packs):
        systems = {name: lock.systems[name] for name in pack.systems.values()}
        sizes = (len(canonical_json(each)) for each in (pack.params, [s.params for s in systems.values()]))
        if max(sizes) > limits.PARAMS_BYTES:
            cause = f"The parameters for {pack.id!r} are over the limit of {limits.PARAMS_BYTES // 1024} KiB."
            yield document.problem(("packs", index), "too_large", cause, "Give large data through `inputs`.")
        if pack.endpoints and (lock.secrets(pack) or lock.argv_secrets(pack)):
            for name, system in systems.items():
                reached = filter(None, map(parse_endpoint, system.endpoints))
                if not system.cleartext and any(destination.in_clear for destination in reached):
                    yield document.problem(
                        ("systems", name, "endpoints"),
                        "secret_in_cleartext",
                        f"Pack {pack.id!r} is given secrets, and plain http:// would send them unencrypted.",
                        "Use https://, or allow it with `cleartext: true` on this system. The bundle will say so.",
                    )
