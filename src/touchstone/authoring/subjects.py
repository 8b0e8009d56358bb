"""The pack that `pack check` tries: one from a plan, or an image or directory with made-up surroundings."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from touchstone.contracts.lock import Lock, LockedPack, PinnedPath
from touchstone.contracts.plan import IMAGE_REFERENCE, Plan, PlannedPack, System
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.plan.lock_builder import lock_pack, lock_plan
from touchstone.plan.resolver import resolve
from touchstone.plan.sources import Sources
from touchstone.run.secrets import Secrets, read_secrets
from touchstone.text import suggestion

# Without a plan, the pack gets a worthless value under each name that it is likely to read.
_USUAL_SECRETS = ("API_KEY", "ANTHROPIC_API_KEY", "HF_TOKEN", "OPENAI_API_KEY")


class Subject(NamedTuple):
    lock: Lock
    pack: LockedPack
    plan_directory: Path
    secrets: Secrets


def subject_of(target: str, pack_id: str | None, engine: str) -> Subject:
    return _from_plan(Path(target), pack_id, engine) if Path(target).is_file() else _alone(target, engine)


def _from_plan(path: Path, pack_id: str | None, engine: str) -> Subject:
    lock = resolve(path, Sources(path.parent, engine)).lock
    pack = lock.packs[0] if pack_id is None and len(lock.packs) == 1 else lock.pack(pack_id)
    if pack is None:
        remedy = suggestion(pack_id or "", (each.id for each in lock.packs))
        raise TouchstoneError.of(
            "pack_unknown", "Say which of the plan's packs with --pack.", remedy, path=path
        )
    if pack.imported:
        cause = f"Pack {pack.id!r} is an import, so it has no code to check."
        raise TouchstoneError.of(
            "pack_source", cause, "Check the plan with `touchstone validate`.", path=path
        )
    secrets, unset = read_secrets(lock, [pack])
    raise_errors(unset)
    return Subject(lock, pack, path.parent, secrets)


def _alone(target: str, engine: str) -> Subject:
    is_directory = Path(target).is_dir()
    if not is_directory and not IMAGE_REFERENCE.fullmatch(target):
        cause = "This is neither a plan, a directory nor the name of an image."
        raise TouchstoneError.of("file_missing", cause, "Check the path.", path=target)
    sources = Sources(Path(), engine)
    planned = PlannedPack(id="pack", path=target) if is_directory else PlannedPack(id="pack", image=target)
    found = sources.find(planned)
    document, manifest = found.manifest, found.manifest.value
    problems: list[Problem] = list(document.problems)
    if is_directory and not manifest.command:
        remedy = "Add one, such as `command: [python3, run.py]`, or check the image."
        problems.append(document.problem((), "command_missing", "The manifest has no `command`.", remedy))
    for index, parameter in enumerate(manifest.input_schema):
        if parameter.required:
            cause = f"The pack cannot be tried without a value for {parameter.name!r}."
            remedy = "Write a small plan that gives one, and check that: touchstone pack check plan.yaml"
            problems.append(document.problem(("input_schema", index), "parameter_missing", cause, remedy))
    raise_errors(problems)

    systems = {
        role.name: System(type=role.types[0], secrets=_USUAL_SECRETS)
        for role in manifest.input_systems
        if role.required
    }
    planned = replace(planned, systems={role: role for role in systems})
    plan = Plan(plan_name="check", access_tier="check", systems=systems, packs=(planned,))
    pins = {target: PinnedPath(path=target, sha256=sources.sha256(target))} if is_directory else {}
    pack = lock_pack(plan, planned, found, {}, pins)
    canaries = Secrets({name: f"canary{os.urandom(12).hex()}" for name in _USUAL_SECRETS})
    return Subject(lock_plan(plan, [pack], None), pack, Path(), canaries)
