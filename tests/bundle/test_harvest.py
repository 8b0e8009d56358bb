"""The ledger's account of a unit is the same from its own file, from the merged rows, and by the manual."""

import hashlib
import json
import math
import random
import struct

import pytest

from tests.support.rows import unit, write_rows
from touchstone.bundle.harvest import examine, harvests
from touchstone.items.merge import check_merged, merged_bytes


def some_rows(chance):
    def values(*names):
        return {name: chance.choice([None, 0, 1]) for name in names if chance.random() < 0.6}

    ids = chance.sample(["b", "a", "é", "Z", "a b", "10", "9", "😀", "\uff5e"], chance.randint(1, 6))
    repeats = chance.choice([[{}], [{"replicate": 0}], [{"replicate": 7}, {"replicate": 2}]])
    return [
        {
            "item_id": item,
            "outcome": values("right", "kind"),
            "score": values("s"),
            "cost": {name: value and 0.1 for name, value in values("usd", "tokens").items()},
            "confidence": chance.choice([None, 0.5]),
            "error": chance.choice([None, None, "timeout"]),
            "trace_ref": chance.choice([None, "items.jsonl#3", "/output/./items.jsonl", "gone", "lost"]),
        }
        | own
        for own in repeats
        for item in ids
    ]


def observations_sha256(rows):
    def observed(row):
        if row["error"]:
            return {"error": 1}
        named = {f"{kind}.{name}": row[kind][name] for kind in ("outcome", "score") for name in row[kind]}
        return {"error": 0, "confidence": row["confidence"], **named}

    rows = sorted(rows, key=lambda row: row["item_id"].encode())
    seen = [{name: value for name, value in observed(row).items() if value is not None} for row in rows]
    names = ["error", "confidence", *sorted({name for each in seen for name in each if "." in name})]
    content = json.dumps(["item_id", *names], separators=(",", ":")) + "\n".join(r["item_id"] for r in rows)
    numbers = (struct.pack("<d", each.get(name, math.inf)) for name in names for each in seen)
    return hashlib.sha256(content.encode() + b"".join(numbers)).hexdigest()


@pytest.mark.parametrize("seed", range(15))
def test_a_harvest_does_not_depend_on_the_units_beside_it(tmp_path, seed):
    chance = random.Random(seed)
    units = [unit(pack, replicate) for pack in ("qa", "other") for replicate in range(3)]
    written = [some_rows(chance) for _ in units]
    folders = [tmp_path / each.run_id for each in units]
    for folder, rows in zip(folders, written, strict=True):
        folder.mkdir()
        write_rows(folder / "items.jsonl", rows)
    files = [(each, folder / "items.jsonl") for each, folder in zip(units, folders, strict=True)]
    (tmp_path / "merged").write_bytes(b"".join(merged_bytes(files)))
    together = harvests(
        check_merged(tmp_path / "merged", []), [*zip(folders, map(len, written), strict=True)]
    )
    assert together == [examine(each, path.parent).harvest for each, path in files]
    for found, rows in zip(together, written, strict=True):
        assert found.observations_sha256 == observations_sha256(rows)
        assert found.dangling_traces == len({row["trace_ref"] for row in rows} & {"gone", "lost"})
        assert found.rows_costed == sum(set(row["cost"].values()) - {None} != set() for row in rows)


def test_a_cost_that_no_row_gives_is_not_totalled_as_nothing(tmp_path):
    write_rows(
        tmp_path / "items.jsonl", [{"item_id": n, "cost": {"usd": None, "tokens": 2}} for n in range(3)]
    )
    assert examine(unit(), tmp_path).harvest.cost == {"tokens": 6}
