"""Time `import` and `estimate` of a classifier's table, beside scikit-learn's points and fairlearn's intervals.

python -m benchmarks.auditing [ROWS...]

fairlearn is timed only if it is installed.
"""

import math
import random
import shutil
import sys
from importlib.util import find_spec

from benchmarks.timing import CACHE, TOUCHSTONE, Timing, measure

RESAMPLES = 20  # of fairlearn's 1,000, which take minutes
OPTIONS = ["--truth", "truth", "--predicted", "risk>=0.5", "--risk", "risk", "--stratum", "group"]
FIVE_FIGURES = """
import sys, pandas
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score, roc_auc_score
cases = pandas.read_csv(sys.argv[1])
scorers = {"auc": roc_auc_score}
for scorer in (accuracy_score, precision_score, recall_score, f1_score):
    scorers[scorer.__name__] = lambda truth, risk, scorer=scorer: scorer(truth, risk >= 0.5)
"""
POINTS = """
for cell in (cases, *(cell for _, cell in cases.groupby("group"))):
    print([scorer(cell["truth"], cell["risk"]) for scorer in scorers.values()])
"""
INTERVALS = """
from fairlearn.metrics import MetricFrame
print(MetricFrame(
    metrics=scorers, y_true=cases["truth"], y_pred=cases["risk"], sensitive_features=cases["group"],
    n_boot=int(sys.argv[2]), ci_quantiles=[0.025, 0.975],
).by_group_ci)
"""


def write_table(path, rows):
    """Six groups of uneven size, and a risk that is a true probability."""
    rng = random.Random(0)
    with path.open("w") as out:
        out.write("id,group,truth,risk\n")
        for case, group in enumerate(rng.choices("uvwxyz", [1 / n for n in range(1, 7)], k=rows)):
            risk = 1 / (1 + math.exp(rng.gauss(1, 1.5)))
            out.write(f"{case},{group},{rng.random() < risk:d},{risk:.6f}\n")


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
    script = [sys.executable, "-c", FIVE_FIGURES + INTERVALS, table]
    few, more = (measure([*script, resamples]) for resamples in (1, RESAMPLES + 1))
    return Timing(
        *(one + (other - one) * 999 / RESAMPLES for one, other in zip(few, more, strict=True))
    )._replace(peak_mb=more.peak_mb)


def main():
    CACHE.mkdir(exist_ok=True)
    for rows in map(int, sys.argv[1:] or (10_000, 1_000_000)):
        table, repeats = CACHE / f"audit-{rows}.csv", 3 if rows < 100_000 else 1
        if not table.exists():
            write_table(table, rows)
        found = {"Touchstone": ours(table, repeats)}
        if rows <= 1_000_000:
            found["scikit-learn's points"] = measure(
                [sys.executable, "-c", FIVE_FIGURES + POINTS, table], repeats=repeats
            )
        if rows <= 10_000 and find_spec("fairlearn"):
            found["fairlearn's intervals"] = fairlearn(table)
        for name, each in found.items():
            print(
                f"{rows:>10,}  {name:22} {each.seconds:7.2f} s {each.cpu_seconds:7.2f} s of CPU {each.peak_mb:6.0f} MB"
            )


if __name__ == "__main__":
    main()
