"""The arguments that follow a pack's entrypoint."""

import json
from collections.abc import Mapping

from touchstone.contracts import names
from touchstone.contracts.lock import Lock, Unit
from touchstone.contracts.plan import SECRET_IN_ARGV


def pack_arguments(lock: Lock, unit: Unit, secrets: Mapping[str, str]) -> tuple[str, ...]:
    """A listing is given no secret: null stands in its place."""
    secrets = {} if unit.listing else secrets
    systems = {
        role: {"type": lock.systems[name].type, "params": _revealed(lock.systems[name].params, secrets)}
        for role, name in unit.pack.systems.items()
    }
    test = {name: _revealed(value, secrets) for name, value in unit.pack.params.items()}
    test |= {"replicate": unit.replicate, "seed": unit.seed}
    if unit.listing:
        test["list_items"] = True
    elif unit.by_item:
        test["item_ids"] = names.ITEM_IDS
    elif unit.pack.shards > 1:
        test |= {"shard": unit.shard, "shards": unit.pack.shards}
    if confidential := sorted(name for name, pin in unit.pack.inputs.items() if pin.confidential):
        test["confidential"] = confidential  # so that the pack can keep them out of its traces
    return ("--systems-params", _argument(systems), "--test-params", _argument(test))


def _argument(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _revealed(value: object, secrets: Mapping[str, str]) -> object:
    if isinstance(value, list):
        return [_revealed(child, secrets) for child in value]
    if not isinstance(value, dict):
        return value
    if list(value) == [SECRET_IN_ARGV]:
        return secrets.get(str(value[SECRET_IN_ARGV]))
    return {key: _revealed(child, secrets) for key, child in value.items()}
