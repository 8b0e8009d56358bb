"""Times `touchstone estimate` beside touchstone-dqi and a plain Polars script, as whole processes.

python -m benchmarks.estimating               the cases that take seconds
python -m benchmarks.estimating --all         also the slow ones (about ten minutes)
python -m benchmarks.estimating full-1M ...   the cases named
"""

import argparse
import sys
import tempfile
from functools import cache
from typing import NamedTuple

from benchmarks.estimating_inputs import BENCH, SHAPES, generated, shaped
from benchmarks.timing import TOUCHSTONE, measure, peer

BY = ["--by", "language", "--by", "topic"]


class Case(NamedTuple):
    shape: str
    rows: int
    against: str | None = None  # "peer", "baseline", or another case
    target: float | None = None  # the least ratio of their time to ours
    most_mb: int | None = None
    slow: bool = False


CASES = {
    "rates-1k": Case("rates", 1_000, "peer", 1 / 1.3),
    "full-1k": Case("full", 1_000, "peer", 2),
    "full-10k": Case("full", 10_000, "peer", 15),
    "full-100k": Case("full", 100_000, "peer", 150, slow=True),
    "rates-1M": Case("rates", 1_000_000, "peer", 30, slow=True),
    "full-1M": Case("full", 1_000_000, "baseline", 15, 1000, slow=True),
    "full-1M-read": Case("full", 1_000_000, "read-only", 1 / 2, 1000),
    "full-10M": Case("full", 10_000_000, "full-1M", 1 / 12, 3000, slow=True),
} | {name: Case(name, rows, "plain") for name, (rows, _) in SHAPES.items() if name != "plain"}
PLAIN = Case("plain", SHAPES["plain"][0])


def directory(case):
    return shaped(case.shape) if case.shape in SHAPES else generated(case.shape, case.rows)


def estimate_with(program, case, repeats):
    calibrate = [] if case.shape == "rates" else ["--calibrate", "correct"]
    with tempfile.TemporaryDirectory() as out:
        return measure([program, "estimate", directory(case), *BY, *calibrate, "-o", out], repeats=repeats)


@cache
def ours(shape, rows):
    return estimate_with(
        TOUCHSTONE, Case(shape, rows), 7 if rows <= 10_000 else 3 if rows <= 1_000_000 else 2
    )


def theirs(case):
    if case.against == "peer":
        return estimate_with(peer(), case, 7 if case.rows <= 1_000 else 1)
    if case.against == "baseline":
        return measure([sys.executable, BENCH / "baseline.py", directory(case)])
    if case.against == "read-only":
        return measure([sys.executable, BENCH / "baseline.py", directory(case), "--read-only"], repeats=3)
    return ours(*CASES.get(case.against, PLAIN)[:2])


def row(name, case):
    """A line of the table, and whether the targets were met."""
    mine, other = ours(case.shape, case.rows), theirs(case)
    ratio = other.seconds / mine.seconds
    met = ratio >= (case.target or 0) and mine.peak_mb <= (case.most_mb or mine.peak_mb)
    wanted = (speed(case.target) if case.target else "") + (
        f", under {case.most_mb:,} MB" if case.most_mb else ""
    )
    size = (directory(case) / "items.jsonl").stat().st_size / 1e6
    cells = [name, f"{size:,.1f} MB", f"{mine.seconds:.2f} s, {mine.peak_mb:,.0f} MB"]
    cells += [
        f"{case.against}: {other.seconds:.2f} s",
        speed(ratio),
        wanted,
        wanted and ("yes" if met else "NO"),
    ]
    return f"| {' | '.join(cells)} |", met


def speed(ratio):
    return f"{ratio:.1f}x as fast" if ratio >= 1 else f"{1 / ratio:.2f}x the time"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--all", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print("| Case | Input | Touchstone | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
    missed = False
    for name in given.cases or [name for name, case in CASES.items() if given.all or not case.slow]:
        if CASES[name].shape not in SHAPES and not BENCH.is_dir():
            print(f"| {name} | not run: needs ../shared/bench | | | | | |")
            continue
        line, met = row(name, CASES[name])
        print(line, flush=True)
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
