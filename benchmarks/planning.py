"""Whether planning, running, grading and `power` grow with their input and no faster: a size, and ten times it."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.grading import write_card, write_rows
from benchmarks.timing import ENVIRONMENT, TOUCHSTONE, measure

MANIFEST = "name: bench\nversion: '1'\ncommand: [sh, run.sh]\nstrata: [{name: site}]\n"
ROW = """echo '{"item_id": "only", "outcome": {"correct": true}}' > /output/items.jsonl\n"""
SECRETS = {f"BENCH_KEY_{n}": f"bench-{os.urandom(24).hex()}" for n in range(2)}
RESUME = ("run", "out", "-o", "out", "--resume")


def write_plan(home, script=ROW, *, packs=1, **fields):
    """With one more pack that always fails, so that there is a run to resume."""
    for name, text in (("pack", script), ("failing", "exit 1")):
        (home / name).mkdir(exist_ok=True)
        (home / name / "run.sh").write_text(text)
        (home / name / "manifest.yaml").write_text(f"{MANIFEST}input_systems: [{{name: it, type: api}}]\n")
    bound = {"systems": {"it": "bot"}, **fields}
    plan = {
        "plan_name": "Benchmark",
        "access_tier": "black_box",
        "systems": {"bot": {"type": "api", "secrets": list(SECRETS)}},
        "packs": [{"id": f"p{n}", "path": "pack" if n else "failing", **bound} for n in range(packs + 1)],
    }
    (home / "plan.yaml").write_text(json.dumps(plan, indent=1))
    return {
        "validate": (0, "validate", "plan.yaml"),
        "freeze": (0, "freeze", "plan.yaml", "-o", "lock"),
        "run": (1, "run", "lock", "-o", "out"),
        "resume": (1, *RESUME),
    }


def packs(home, size):
    """They share a directory of a hundred files, and an input."""
    pack_files(home, 100)
    (home / "data").write_bytes(os.urandom(100_000))
    return write_plan(home, packs=size, inputs={"data": "data"})


def input_megabytes(home, size):
    block = os.urandom(500_000).hex().encode()
    with (home / "data").open("wb") as stream:
        stream.writelines([block] * size)
    return write_plan(home, inputs={"data": "data"})


def pack_files(home, size):
    for n in range(size):
        (home / f"pack/{n // 100}").mkdir(parents=True, exist_ok=True)
        (home / f"pack/{n // 100}/{n}.py").write_text(f"number = {n}\n" * 100)
    return write_plan(home)


def traces(home, size):
    script = f"mkdir /output/traces; seq {size * 200} | split -a 6 -l 200 - /output/traces/\n"
    return write_plan(home, script + ROW)


def indicators(home, size):
    steps = write_plan(home)
    write_card(home / "card.yaml", size, pack_id="p1")
    plan = json.loads((home / "plan.yaml").read_text())
    (home / "plan.yaml").write_text(json.dumps(plan | {"score_card": "card.yaml"}))
    (home / "rows").mkdir()
    write_rows(home / "rows/items.jsonl", 100_000)
    write_card(home / "rows.yaml", size)
    measure([TOUCHSTONE, "estimate", "rows", "--by", "site"], cwd=home)
    return {"validate": steps["validate"], "grade": (0, "grade", "rows", "-s", "rows.yaml")}


def pilot_rows(home, size):
    for seed, name in enumerate(("old", "new")):
        (home / name).mkdir()
        write_rows(home / name / "items.jsonl", size, seed)
    return {
        "power": (0, "power", "old", "--threshold", "0.85"),
        "power, two": (0, "power", "old", "new", "--margin", "0.01"),
    }


SIZES = {
    packs: 100,
    input_megabytes: 100,
    pack_files: 1_000,
    traces: 10_000,
    indicators: 1_000,
    pilot_rows: 100_000,
}
CASES = {case.__name__.replace("_", "-"): case for case in SIZES}


def timings(case, size):
    with tempfile.TemporaryDirectory() as scratch:
        options = {"cwd": scratch, "env": ENVIRONMENT | SECRETS | {"TOUCHSTONE_WORK_DIR": scratch}}
        return {
            step: measure([TOUCHSTONE, *argv], expect=code, **options)
            for step, (code, *argv) in case(Path(scratch), size).items()
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of {', '.join(CASES)}; all by default.")
    for name in parser.parse_args().cases or CASES:
        size = SIZES[CASES[name]]
        small, large = timings(CASES[name], size), timings(CASES[name], size * 10)
        print(f"{name}: {size:,} and {size * 10:,}")
        for step, one in small.items():
            ten = large[step]
            print(
                f"  {step:<10} CPU {one.cpu_seconds:6.2f} s {ten.cpu_seconds:6.2f} s "
                f"{ten.cpu_seconds / one.cpu_seconds:4.1f}x   wall {ten.seconds:6.2f} s   "
                f"{one.peak_mb:4.0f} MB {ten.peak_mb:4.0f} MB {ten.peak_mb / one.peak_mb:4.1f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
