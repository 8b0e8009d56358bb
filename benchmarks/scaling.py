"""Times every step on untidy rows at several sizes, as a command and as a Python script.

python -m benchmarks.scaling [ROWS ...]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rows import bare_parse, untidy
from benchmarks.timing import TOUCHSTONE, measure

SIZES = (1_000, 100_000, 1_000_000)
# In order: a command's arguments, the same as a call, and what must be removed before each.
STEPS = [
    ("freeze plan.yaml -o lock", "freeze('plan.yaml', 'lock')", "lock"),
    ("run lock -o run", "run_lock('lock', 'run')", "run"),
    ("estimate run", "estimate('run')", "run/estimates.json"),
    ("grade run", "grade('run')", "run/scorecard.json"),
    ("power run --metric correct --threshold 0.5", "power('run', metric='correct', threshold=0.5)", ""),
    ("bundle run", "seal('run')", "run/MANIFEST.json"),
    ("verify run", "verify('run')", ""),
    ("report run -o run.pdf", "report('run', 'run.pdf')", "run.pdf"),
    ("compare run other/run -o out", "compare('run', 'other/run', out='out')", "out"),
    ("evaluate plan.yaml -o run", "evaluate('plan.yaml', 'run')", "run"),
]


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def timings(rows, scratch):
    """By command: its timing, and the script's."""
    for seed, directory in enumerate((scratch, scratch / "other")):
        shutil.copytree(untidy(rows, seed).parent, directory, dirs_exist_ok=True)
    other = [TOUCHSTONE, "evaluate", "plan.yaml", "-o", "run"]
    subprocess.run(other, cwd=scratch / "other", check=True, capture_output=True)
    found = {}
    for arguments, call, written in STEPS:
        sides = (
            [TOUCHSTONE, *arguments.split()],
            [sys.executable, "-c", f"import touchstone; touchstone.{call}"],
        )
        found[arguments.split()[0]] = [
            measure(
                argv,
                cwd=scratch,
                repeats=3 if rows <= 100_000 else 1,
                before=written and (lambda path=scratch / written: remove(path)),
            )
            for argv in sides
        ]
    return found, measure(bare_parse(scratch / "run"), repeats=2)


def main():
    earlier = {}
    for rows in [int(each) for each in sys.argv[1:]] or SIZES:
        with tempfile.TemporaryDirectory() as name:
            found, parse = timings(rows, Path(name))
        print(f"\n{rows:,} rows. Only parsing them: {parse.seconds:.2f} s, {parse.peak_mb:,.0f} MB\n")
        print(
            "| Command | Seconds | CPU seconds | MB | Over parsing | Over the last size | Script over command |"
        )
        print("|---|---|---|---|---|---|---|")
        for step, (command, script) in found.items():
            growth = f"{command.seconds / earlier[step][0].seconds:.1f}" if earlier else ""
            print(
                f"| {step} | {command.seconds:.2f} | {command.cpu_seconds:.2f} | {command.peak_mb:,.0f} | "
                f"{command.seconds / parse.seconds:.2f} | {growth} | {script.seconds / command.seconds:.2f} |",
                flush=True,
            )
        earlier = found


if __name__ == "__main__":
    main()
