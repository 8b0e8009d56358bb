"""A pack for tests: it runs the `script` parameter, in its output directory, with these names at hand."""

import argparse
import json
import os
import random
import sys  # noqa: F401
import time  # noqa: F401
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--systems-params", type=json.loads)
parser.add_argument("--test-params", type=json.loads)
parser.add_argument("--output-dir", default="/output")
arguments = parser.parse_args()
params = arguments.test_params
replicate, shard = params["replicate"], params.get("shard", 0)
inputs = Path(os.environ["TOUCHSTONE_INPUT_DIR"])
listing = params.get("list_items", False)
ids = json.loads((inputs / params["item_ids"]).read_text()) if "item_ids" in params else None


def quiz(count, answer=lambda n: None, *, skip=lambda n: False, describe=lambda n: {}, tally=os.devnull):
    """As a selectable pack. `answer` gives the fields that differ from those of a correct row."""
    with (
        Path("roster.jsonl" if listing else "items.jsonl").open("w", buffering=1) as out,
        Path(tally).open("a", buffering=1) as paid,
    ):
        for n in range(count) if listing else (int(each[1:]) for each in ids):
            row = {
                "item_id": f"q{n}",
                "stratum": {"half": "first" if n < count / 2 else "second"},
            } | describe(n)
            if listing:
                print(json.dumps(row), file=out)
            elif not skip(n):
                print(n, file=paid)
                print(
                    json.dumps(
                        row | {"outcome": {"correct": True}, "cost": {"tokens": 10}} | (answer(n) or {})
                    ),
                    file=out,
                )


def rows(count=10, **fields):
    """This shard's share of `count` items, their outcomes drawn from the unit's seed."""
    chance = random.Random(params["seed"])
    drawn = [
        {"item_id": f"q{n}", "outcome": {"correct": chance.random() < 0.5}} | fields for n in range(count)
    ]
    Path("items.jsonl").write_text(
        "".join(f"{json.dumps(row)}\n" for row in drawn[shard :: params.get("shards", 1)])
    )


os.chdir(arguments.output_dir)
exec(params.get("script", "rows()"))
