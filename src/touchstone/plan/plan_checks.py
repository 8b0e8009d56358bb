"""The mistakes that show in a plan by itself."""

from collections.abc import Iterator

from touchstone.contracts import limits
from touchstone.contracts.destinations import is_loopback, parse_endpoint
from touchstone.contracts.plan import IMAGE_REFERENCE, Input, Plan, PlannedPack
from touchstone.contracts.register import ADDRESS_FORMS, is_address
from touchstone.errors import Problem
from touchstone.files.yaml_documents import Document
from touchstone.files.yaml_problems import At
from touchstone.plan.definitions import check_definitions
from touchstone.plan.planned_imports import check_import
from touchstone.plan.secrets import check_secrets
from touchstone.text import repeated, suggestion


def check_plan(document: Document[Plan]) -> Iterator[Problem]:
    plan = document.value
    yield from check_secrets(document)
    yield from _check_endpoints(document)
    if plan.register is not None and not is_address(plan.register):
        cause = "A register is a git URL or a full path, with no password or token."
        yield document.problem(("register",), "register_invalid", cause, ADDRESS_FORMS)
    yield from check_definitions(document, ("analysis", "figures"), plan.analysis.figures)
    for name, system in plan.systems.items():
        yield from document.doubtful_words(("systems", name, "params")) if system.params else ()
    for index, name in repeated(pack.id for pack in plan.packs):
        cause = f"Two packs have the id {name!r}."
        yield document.problem(("packs", index, "id"), "duplicate_pack_id", cause, "Give each its own.")
    for index, key in repeated(plan.analysis.by):
        cause = f"{key!r} is listed twice."
        yield document.problem(("analysis", "by", index), "duplicate_name", cause, "List it once.")
    for index, pack in enumerate(plan.packs):
        yield from _check_pack(document, pack, ("packs", index))
    if unit_count(plan) > limits.UNITS:
        cause = f"The plan has {unit_count(plan):,} units, and the limit is {limits.UNITS:,}."
        yield document.problem(("packs",), "too_large", cause, "Use fewer replicates or shards.")


def unit_count(plan: Plan) -> int:
    return sum(pack.replicates * pack.looks * pack.shards for pack in plan.packs)


def _check_pack(document: Document[Plan], pack: PlannedPack, at: At) -> Iterator[Problem]:
    if pack.imported:
        yield from check_import(document, int(at[-1]))
    elif (pack.image, pack.path, pack.builtin).count(None) != 2:
        yield document.problem(
            at,
            "pack_source",
            f"Pack {pack.id!r} needs one of `image`, `path`, `builtin` and `import`.",
            "Give `image: NAME:TAG` for a container, `path: DIRECTORY` for a directory, "
            "or `builtin: NAME` for a pack that Touchstone ships.",
        )
    elif pack.image and not IMAGE_REFERENCE.fullmatch(pack.image):
        remedy = "Write NAME:TAG or NAME@sha256:DIGEST. For a directory, use `path`."
        yield document.problem((*at, "image"), "image_invalid", "This is not the name of an image.", remedy)
    for role, system in pack.systems.items():
        if system not in document.value.systems:
            cause = f"There is no system {system!r} under `systems`."
            remedy = suggestion(system, document.value.systems)
            yield document.problem((*at, "systems", role), "system_undefined", cause, remedy)
    for name in reserved_parameters(pack):
        if name in pack.params:
            yield document.problem(
                (*at, "params", name),
                "parameter_reserved",
                f"Touchstone passes {name!r} to the pack itself, so this value would be lost.",
                "Remove it. Use the plan's `seed`, and the pack's `replicates`, `shards` and `inputs`.",
            )


def reserved_parameters(pack: PlannedPack) -> tuple[str, ...]:
    confidential = any(isinstance(each, Input) and each.confidential for each in pack.inputs.values())
    return ("seed", "replicate", *["shard", "shards"] * (pack.shards > 1), *["confidential"] * confidential)


def _check_endpoints(document: Document[Plan]) -> Iterator[Problem]:
    used_by_images = {name for pack in document.value.packs if pack.image for name in pack.systems.values()}
    for name, system in document.value.systems.items():
        for index, url in enumerate(system.endpoints):
            at, reached = ("systems", name, "endpoints", index), parse_endpoint(url)
            if reached is None:
                yield document.problem(
                    at,
                    "endpoint_invalid",
                    "An endpoint is http:// or https://, a host and a port, with no password or query. "
                    "The host cannot be link-local or an IPv6 address.",
                    "Write it like https://llm.corp.example:8443, or http://127.0.0.1:8080.",
                )
            elif is_loopback(reached.host) and name in used_by_images:
                yield document.problem(
                    at,
                    "endpoint_invalid",
                    "A pack that runs as an image cannot reach this machine as localhost or 127.0.0.1.",
                    "Use http://host.docker.internal:PORT, or run the pack by `builtin` or `path`.",
                )
