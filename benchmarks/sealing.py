"""`bundle` against sha256sum, and what reads a bundle against `estimate`, on real runs.

One has a million rows, and one thousands of tiny units.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import TOUCHSTONE, measure

PLAN = """
plan_name: Sealing benchmark
access_tier: black_box
analysis: {{by: [language, topic]}}
systems: {{}}
packs: [{{id: bench, path: pack, params: {{items: {items}}}, replicates: {replicates}}}]
"""
MANIFEST = """
name: bench
version: "1"
command: [{program}, run]
calibrates: correct
input_schema: [{{name: items, type: integer}}]
strata: [{{name: language}}, {{name: topic}}]
"""
PACK = """
import argparse, json, random
parser = argparse.ArgumentParser()
parser.add_argument("--test-params", type=json.loads)
parser.add_argument("--output-dir", default="/output")
arguments = parser.parse_known_args()[0]
chance = random.Random(arguments.test_params["seed"])
with open(arguments.output_dir + "/items.jsonl", "w") as rows:
    for n in range(arguments.test_params["items"]):
        row = {
            "item_id": f"bench.{n:08d}",
            "stratum": {"language": f"l{n % 5}", "topic": f"t{n % 4}"},
            "outcome": {"correct": chance.random() < 0.7, "refused": chance.random() < 0.04},
            "score": {"edit_distance": round(chance.lognormvariate(0, 0.8), 4), "rubric": chance.randrange(1, 6)},
            "confidence": round(chance.random(), 4),
            "cost": {"tokens": chance.randrange(40, 900), "latency_ms": chance.randrange(80, 4000)},
        }
        rows.write(json.dumps(row) + "\\n")
"""
# A shell starts far sooner than Python, which matters when there are thousands of units to run.
TINY_PACK = """
while [ "$1" != --output-dir ]; do shift; done
for n in 1 2 3 4 5; do
    printf '{"item_id": %s, "stratum": {"language": "l%s", "topic": "t"}, ' $n $((n % 2))
    printf '"outcome": {"correct": %s}, "confidence": 0.%s, "cost": {"tokens": 9}}\\n' $((n % 2)) $n
done > "$2/items.jsonl"
"""
SHA256SUM = ["sh", "-c", "find . -type f -print0 | xargs -0 sha256sum"]
ZIP = [sys.executable, "-m", "zipfile", "-c", "../theirs.zip", "."]
PARSE = """
import json, pathlib
for path in pathlib.Path().rglob("*.json*"):
    for document in path.read_bytes().splitlines() if path.suffix == ".jsonl" else [path.read_bytes()]:
        json.loads(document)
"""


def make_run(scratch, rows, replicates=2, program="python3", source=PACK):
    (scratch / "pack").mkdir(parents=True)
    (scratch / "plan.yaml").write_text(PLAN.format(items=rows // replicates, replicates=replicates))
    (scratch / "pack/manifest.yaml").write_text(MANIFEST.format(program=program))
    (scratch / "pack/run").write_text(source)
    for step in ("freeze plan.yaml -o lock", "run lock -o run --uncontained"):
        subprocess.run([TOUCHSTONE, *step.split()], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    return scratch / "run"


def make_small_files(directory, count):
    (directory / "attachments").mkdir(parents=True)
    (directory / "items.jsonl").write_text('{"item_id": "only", "outcome": {"correct": true}}\n')
    for number in range(count):
        (directory / f"attachments/{number}.json").write_bytes(os.urandom(4096))
    return directory


def report(label, ours, theirs, other):
    wall, cpu = ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds
    print(
        f"{label:<40} {ours.seconds:6.2f} s {ours.peak_mb:6.0f} MB   "
        f"{other} {theirs.seconds:.2f} s   {wall:.2f}x, and {cpu:.2f}x in CPU time",
        flush=True,
    )


def time_sealing(size, directory, repeats):
    def unseal():
        (directory / "MANIFEST.json").unlink(missing_ok=True)
        directory.with_suffix(".zip").unlink(missing_ok=True)

    for options, argv, other in (([], SHA256SUM, "sha256sum"), (["--archive"], ZIP, "zipfile")):
        theirs = measure(argv, repeats=repeats, cwd=directory)
        ours = measure([TOUCHSTONE, "bundle", directory, *options], repeats=repeats, before=unseal)
        report(f"{' '.join(['bundle', *options])}, {size}", ours, theirs, other)


def time_verifying(size, run, repeats):
    """Estimates and seals the run first. Gives the time of `estimate`."""
    estimating = measure([TOUCHSTONE, "estimate", run], repeats=repeats)
    time_sealing(size, run, repeats)
    for label, bundle in (("verify", run), ("verify its archive", run.with_suffix(".zip"))):
        verifying = measure([TOUCHSTONE, "verify", bundle, "--require", "recomputed"], repeats=repeats)
        report(f"{label}, {size}", verifying, estimating, "estimate")
    return estimating


def many_rows(scratch, rows, repeats):
    run = make_run(scratch, rows)
    estimating = time_verifying(f"{rows:,} rows", run, repeats)
    reporting = measure([TOUCHSTONE, "report", run], repeats=repeats)
    size = run.with_suffix(".html").stat().st_size / 1e6
    report(f"report, {size:.2f} MB of HTML", reporting, estimating, "estimate")
    other = shutil.copytree(run, scratch / "other")
    comparing = measure([TOUCHSTONE, "compare", run, other], repeats=repeats)
    report("compare, verifying both runs", comparing, estimating, "estimate")


def many_units(scratch, units, repeats):
    run = make_run(scratch, 5 * units, units, "sh", TINY_PACK)
    time_verifying(f"{units:,} units", run, repeats)
    parsing = measure([sys.executable, "-c", PARSE], repeats=repeats, cwd=run)
    verifying = measure([TOUCHSTONE, "verify", run], repeats=repeats)
    report(f"verify, {units:,} units", verifying, parsing, "parsing its files")


def many_files(scratch, files, repeats):
    time_sealing(f"{files:,} files of 4 KiB", make_small_files(scratch / "small", files), repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="A size of 0 leaves its case out.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--units", type=int, default=10_000)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for case, size in ((many_rows, options.rows), (many_units, options.units), (many_files, options.files)):
        if size:
            with tempfile.TemporaryDirectory() as name:
                case(Path(name), size, options.repeats)


if __name__ == "__main__":
    main()
