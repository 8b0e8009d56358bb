"""Time `import` and `estimate` of a classifier's table, beside scikit-learn's points and fairlearn's intervals.

python benchmarks/auditing.py [ROWS...]

The peers' script is ../shared/bench/audit_peers.py. It needs pandas and scikit-learn, and fairlearn if installed.
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec

from timing import CACHE, ROOT, TOUCHSTONE, Timing, measure

PEERS = ROOT.parent / "shared/bench/audit_peers.py"
RESAMPLES = 20  # of fairlearn's 1,000, which take minutes
OPTIONS = ["--truth", "truth", "--predicted", "risk>=0.5", "--risk", "risk", "--stratum", "group"]


def ours(table, repeats):
    run = CACHE / "audit"
    steps = (
        measure(
            [TOUCHSTONE, "import", table, "-o", run, *OPTIONS],
            repeats=repeats,
            before=lambda: shutil.rmtree(run, True),
        ),
        measure([TOUCHSTONE, "estimate", run], repeats=repeats),
    )
    seconds, peaks, cpu = zip(*steps, strict=True)
    return Timing(sum(seconds), max(peaks), sum(cpu))


def fairlearn(table):
    """Scaled up to 1,000 resamples, from two smaller numbers of them."""
    scripts = (PEERS.read_text().replace("n_boot=1000", f"n_boot={each}") for each in (1, RESAMPLES + 1))
    few, more = (measure([sys.executable, "-c", each, "fairlearn", table]) for each in scripts)
    return Timing(
        *(one + (other - one) * 999 / RESAMPLES for one, other in zip(few, more, strict=True))
    )._replace(peak_mb=more.peak_mb)


def main():
    CACHE.mkdir(exist_ok=True)
    for rows in map(int, sys.argv[1:] or (10_000, 1_000_000)):
        table, repeats = CACHE / f"audit-{rows}.csv", 3 if rows < 100_000 else 1
        if not table.exists():
            subprocess.run([sys.executable, PEERS, "make", table, str(rows)], check=True)
        found = {"Touchstone": ours(table, repeats)}
        if rows <= 1_000_000:
            found["scikit-learn's points"] = measure(
                [sys.executable, PEERS, "points", table], repeats=repeats
            )
        if rows <= 10_000 and find_spec("fairlearn"):
            found["fairlearn's intervals"] = fairlearn(table)
        for name, each in found.items():
            print(
                f"{rows:>10,}  {name:22} {each.seconds:7.2f} s {each.cpu_seconds:7.2f} s of CPU {each.peak_mb:6.0f} MB"
            )


if __name__ == "__main__":
    main()
