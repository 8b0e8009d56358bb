"""Inputs for the estimate benchmark, written once and kept under .cache."""

import json
import random
import subprocess
import sys

from benchmarks.timing import CACHE, ROOT

BENCH = ROOT.parent / "shared/bench"

# Each differs from the plain shape in one way: its rows, and the arguments of `_rows`.
SHAPES = {
    "plain": (200_000, {}),
    "10000-cells": (200_000, {"values": 100}),
    "200-metrics": (20_000, {"metrics": 200}),
    "100-replicates": (200_000, {"replicates": 100}),
    "heavy-tails": (200_000, {"tail": 1.1}),
    "long-text": (20_000, {"text": 5_000}),
    "clusters": (200_000, {"cluster": 20}),
    "missing-values": (200_000, {"lost": 0.05}),
    "clusters-missing": (200_000, {"cluster": 20, "lost": 0.05}),
    "shuffled-keys": (200_000, {"shuffled": True}),
    "500-packs": (200_000, {"packs": 500}),
}


def generated(shape, rows):
    def write(scratch):
        subprocess.run(
            [sys.executable, BENCH / "make_items.py", scratch, str(rows), "--shape", shape], check=True
        )

    return _kept(f"{shape}-{rows}", write)


def shaped(name):
    def write(scratch):
        rows, options = SHAPES[name]
        with (scratch / "items.jsonl").open("w") as out:
            out.writelines(json.dumps(row) + "\n" for row in _rows(rows, **options))

    return _kept(name, write)


def _kept(name, write):
    directory = CACHE / "estimating" / name
    if not directory.exists():
        scratch = directory.with_suffix(".partial")
        scratch.mkdir(parents=True, exist_ok=True)
        write(scratch)
        scratch.rename(directory)
    return directory


def _rows(
    rows, *, values=5, metrics=4, replicates=2, tail=None, text=0, cluster=0, lost=0, packs=1, shuffled=False
):
    rng = random.Random(0)
    outcomes = ["correct", *(f"outcome_{number}" for number in range(1, metrics // 2))]
    scores = [f"score_{number}" for number in range(metrics // 2)]
    for item in range(rows // replicates):
        stratum = {key: f"{key[0]}{rng.randrange(values)}" for key in ("language", "topic")}
        ease = rng.betavariate(2, 1)
        for replicate in range(replicates):
            row = {"item_id": f"item.{item:08d}", "pack_id": f"pack_{item % packs}", "replicate": replicate}
            if rng.random() < lost:
                yield row | {"error": "timeout"}
                continue
            row = (
                row
                | {
                    "stratum": stratum,
                    "outcome": {name: rng.random() < ease for name in outcomes},
                    "score": {
                        name: round(rng.paretovariate(tail) if tail else rng.gauss(ease, 1), 4)
                        for name in scores
                    },
                    "confidence": round(ease, 4),
                    "cost": {"latency_ms": rng.randrange(80, 4000)},
                }
                | ({"cluster": f"c{item // cluster}"} if cluster else {})
                | ({"response": rng.randbytes(text // 2).hex()} if text else {})
            )
            yield dict(rng.sample(list(row.items()), len(row))) if shuffled else row
