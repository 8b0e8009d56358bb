"""500 seeded changes, spread over every file that a real bundle lists."""

import json
import random
import re
from typing import NamedTuple

import msgspec

from tests.support.bundles import reseal, snapshot
from tests.support.command import ROOT
from tests.support.forging import rehash
from touchstone.api.verify import verify
from touchstone.contracts.environment import Environment
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.lock import Lock
from touchstone.contracts.scorecard import Scorecard

MUTATIONS, SEED = 500, 0

# Each kind, named as in docs/threat-model.md, and the places where a forger who repairs hashes gets one through.
NEEDS_A_SIGNATURE = {
    "Wording": r"(estimates|scorecard).json .*\.(message|reason|reference|statement|finding|touchstone_version"
    r"|components\.\d+\.method)",
    "Spelling": r".* \(the default\)|PLAN.sha256 .*|.*(_sha256|\.previous|\.plan_hash)",
    "Facts stated once": r"ledger/.* (\.\d+\.(utc|run_label|wall_seconds|egress_enforced|attempt)|line 1)"
    r"|plan.lock.json \.(analysis|systems|packs\.\d\.(command|directory|items|name|version|description"
    r"|inputs\.(answers|questions\.path)|params|resources|strata|systems|timeout_seconds|metrics)).*"
    r"|scorecard.json \.copied.*",
    "Files that no figure reads": r"runs/.*/trace.txt .*",
    "Leaving out what is optional": r"scorecard.json \.gate",
}
# A fresh manifest alone gets through only what no hash inside the bundle covers.
UNCOVERED = r"scorecard.json .*|ledger/.* \.7\.utc|environment.json .* \(the default\)"
MODELS = {
    "estimates.json": Estimates,
    "scorecard.json": Scorecard,
    "plan.lock.json": Lock,
    "environment.json": Environment,
}


class Mutation(NamedTuple):
    place: str
    content: bytes


def leaves(value, trail=()):
    if value and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key, (*trail, key)
            yield from leaves(value[key], (*trail, key))


def other_than(value, chance):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + chance.choice([1, 10])
    if isinstance(value, float):
        return value * chance.choice([1.000001, 0.9]) or 0.5
    if isinstance(value, str):
        return value[:-1] + ("1" if value.endswith("0") else "0")
    return 1


def change_a_value(name, content, chance):
    lines = content.splitlines(keepends=True) if name.endswith(".jsonl") else [content]
    number = chance.randrange(len(lines))
    document = json.loads(lines[number])
    parent, key, trail = chance.choice(list(leaves(document)))
    if parent[key] and (isinstance(parent[key], dict | list) or chance.random() < 0.2):
        del parent[key]
    else:
        parent[key] = other_than(parent[key], chance)
    lines[number] = json.dumps(document, separators=(",", ":")).encode() + b"\n"
    place = "".join(f".{part}" for part in ((number, *trail) if name.endswith(".jsonl") else trail))
    changed = b"".join(lines)
    return Mutation(f"{name} {place}{' (the default)' * reads_alike(name, content, changed)}", changed)


def reads_alike(name, *contents):
    try:
        before, after = (msgspec.json.decode(content, type=MODELS[name]) for content in contents)
    except (KeyError, msgspec.DecodeError):
        return False
    return before == after


def change_a_line(name, content, chance):
    lines = content.splitlines(keepends=True)
    number = chance.randrange(len(lines))
    lines[number] *= chance.choice([0, 2])
    return Mutation(f"{name} line {number + 1}", b"".join(lines))


def change_a_byte(name, content, chance):
    at = chance.choice([found.start() for found in re.finditer(rb"\S", content)])
    return Mutation(f"{name} byte {at}", content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :])


def mutate(name, content, chance):
    if name.endswith(".json"):
        ways = [change_a_value] * 9 + [change_a_byte]
    else:
        ways = [change_a_value] * 4 * name.endswith(".jsonl") + [change_a_line, change_a_byte]
    return chance.choice(ways)(name, content, chance)


def kind_of(mutation):
    return next(
        (kind for kind, where in NEEDS_A_SIGNATURE.items() if re.fullmatch(where, mutation.place)), None
    )


def test_every_mutation_is_caught_or_is_a_kind_that_needs_a_signature(bundle):
    original = {path: content for path, content in snapshot(bundle).items() if content is not None}
    manifest = json.loads(original[bundle / "MANIFEST.json"])
    listed = [entry["path"] for entry in manifest["files"]]
    chance, uncaught = random.Random(SEED), []
    for number in range(MUTATIONS):
        name = listed[number % len(listed)]
        mutation = mutate(name, original[bundle / name], chance)
        (bundle / name).write_bytes(mutation.content)
        assert not verify(bundle).ok, mutation.place
        # Every other pass over the files repairs the hashes inside the bundle as well as its manifest.
        forger = rehash if number // len(listed) % 2 else reseal
        if (verification := verify(forger(bundle))).ok:
            assert verification.sha256 != manifest["sha256"]
            kind = kind_of(mutation)
            if kind is None or (forger is reseal and not re.fullmatch(UNCOVERED, mutation.place)):
                uncaught.append((forger.__name__, mutation.place))
        for path, content in original.items():
            if path.read_bytes() != content:
                path.write_bytes(content)
    assert uncaught == []


def test_the_manual_lists_each_kind():
    manual = (ROOT / "docs/threat-model.md").read_text()
    assert [kind for kind in NEEDS_A_SIGNATURE if f"| {kind} |" not in manual] == []
