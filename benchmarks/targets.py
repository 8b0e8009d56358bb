"""The main commands at their defaults, each over a bare parse of one run's rows, as whole processes.

python -m benchmarks.targets [ROWS]

The two sides take turns, so that a busy moment falls on both, and the fastest try of each counts.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.estimating import estimate_arguments
from benchmarks.rows import bare_parse, tidy, untidy
from benchmarks.timing import TOUCHSTONE, measure

TRIES = 3
LONG_SECONDS = 20  # a command that has had this long in all is not tried again


def cases(rows, scratch):
    """Each with its target, the run that is parsed, and the command without its `-o`."""
    plain, packs = tidy(rows), tidy(rows, packs=500)
    base, candidate = scratch / "base", scratch / "candidate"
    for seed, run in enumerate((base, candidate)):
        measure([TOUCHSTONE, "evaluate", untidy(rows, seed), "-o", run])
    return {
        "`estimate`, tidy rows": (1.5, plain, estimate_arguments(plain)),
        "`estimate`, untidy rows": (2, base, ["estimate", base]),
        "`estimate`, tidy rows in 500 packs": (3, packs, estimate_arguments(packs)),
        "The same, with no strata": (3, packs, ["estimate", packs]),
        "`evaluate`, untidy rows": (6, base, ["evaluate", untidy(rows)]),
        "`compare` of two sealed runs of untidy rows": (6, base, ["compare", base, candidate]),
    }


def main():
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print(f"| {rows:,} rows | Touchstone | Bare parse | Ratio | Target | Ratio of CPU times |\n|{'---|' * 6}")
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, "out")
        for label, (target, run, arguments) in cases(rows, Path(name)).items():
            ours, bare = [], []
            while len(ours) < TRIES and sum(each.seconds for each in ours) < LONG_SECONDS:
                bare.append(measure(bare_parse(run)))
                ours.append(measure([TOUCHSTONE, *arguments, "-o", out]))
                shutil.rmtree(out)
            best, floor = min(ours), min(bare)
            cpu, least_cpu = (min(each.cpu_seconds for each in side) for side in (ours, bare))
            print(
                f"| {label} | {best.seconds:.2f} s, {best.peak_mb:,.0f} MB | {floor.seconds:.2f} s "
                f"| {best.seconds / floor.seconds:.2f} | {target} | {cpu / least_cpu:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
