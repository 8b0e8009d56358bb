"""Times `estimate` beside touchstone-dqi, and on other shapes of rows beside plain ones, as whole processes.

python -m benchmarks.estimating               the cases that take seconds
python -m benchmarks.estimating full-100k     the cases named
"""

import sys
import tempfile
from functools import cache

from benchmarks.rows import tidy
from benchmarks.timing import TOUCHSTONE, measure, peer

PLAIN_ROWS = 200_000
# By name: the number of rows, and how they differ from plain ones.
BESIDE_PEER = {
    "rates-1k": (1_000, {"rates_only": True}),
    "full-1k": (1_000, {}),
    "full-10k": (10_000, {}),
}
SLOW_FOR_PEER = {"full-100k": (100_000, {}), "rates-1M": (1_000_000, {"rates_only": True})}
BESIDE_PLAIN = {
    "10000-cells": (PLAIN_ROWS, {"languages": 100, "topics": 100}),
    "200-metrics": (20_000, {"metrics": 200}),
    "100-replicates": (PLAIN_ROWS, {"replicates": 100}),
    "heavy-tails": (PLAIN_ROWS, {"tail": 1.1}),
    "long-text": (20_000, {"text": 5_000}),
    "clusters": (PLAIN_ROWS, {"cluster": 20}),
    "missing-values": (PLAIN_ROWS, {"lost": 0.05}),
    "clusters-missing": (PLAIN_ROWS, {"cluster": 20, "lost": 0.05}),
    "shuffled-keys": (PLAIN_ROWS, {"shuffled": True}),
}
CASES = BESIDE_PEER | SLOW_FOR_PEER | BESIDE_PLAIN


def estimate_arguments(run, calibrate=True):
    return ["estimate", run, "--by", "language", "--by", "topic", *["--calibrate", "correct"] * calibrate]


@cache
def timed(program, rows, **changes):
    arguments = estimate_arguments(tidy(rows, **changes), "rates_only" not in changes)
    with tempfile.TemporaryDirectory() as out:
        repeats = 7 if rows <= 1_000 else 3 if program == TOUCHSTONE else 1
        return measure([program, *arguments, "-o", out], repeats=repeats)


def main(names):
    if not CASES.keys() >= {*names}:
        sys.exit(f"The cases are {', '.join(CASES)}.")
    print("| Case | Touchstone | Against | Our time over theirs |\n|---|---|---|---|")
    for name in names or BESIDE_PEER | BESIDE_PLAIN:
        rows, changes = CASES[name]
        ours = timed(TOUCHSTONE, rows, **changes)
        if name in BESIDE_PLAIN:
            against, theirs = "Plain rows", timed(TOUCHSTONE, PLAIN_ROWS)
        else:
            against, theirs = "The peer", timed(peer(), rows, **changes)
        print(
            f"| {name} | {ours.seconds:.2f} s, {ours.peak_mb:,.0f} MB | {against}, {theirs.seconds:.2f} s "
            f"| {ours.seconds / theirs.seconds:.3g} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
