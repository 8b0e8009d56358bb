"""`import` against Inspect's own reader, against `estimate`, and against merely parsing each format."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import CACHE, ROOT, TOUCHSTONE, measure
from tests.support.outside_tools import INSPECT, installed

HOME = CACHE / "importing"
READ_WITH_INSPECT = "import sys; from inspect_ai.log import read_eval_log; read_eval_log(sys.argv[1])"
COLUMNS = (
    "--id id --outcome correct --score quality --stratum language --stratum topic --confidence confidence"
)
TABLES = ("csv", "parquet", "jsonl", "xlsx")
# Each is also timed at a tenth of this.
ROWS = {
    "csv": 10**6,
    "parquet": 10**6,
    "jsonl": 10**6,
    "xlsx": 500_000,
    "lm_eval": 150_000,
    "promptfoo": 100_000,
    "helm": 50_000,
}


def inspect_log(python, samples, suffix):
    path = HOME / f"inspect-{samples}-{suffix[1:]}/log{suffix}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        writer = Path(__file__).with_name("importing_log.py")
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:
            subprocess.run([python, writer, str(samples), path.name], cwd=scratch, check=True)
            Path(scratch, path.name).rename(path)
    return path


def made(kind, rows):
    """A directory with that input. Another process writes it, since a child inherits its parent's peak memory."""
    home = HOME / f"{kind}-{rows}"
    if not home.exists():
        scratch = tempfile.mkdtemp(dir=HOME)
        subprocess.run(
            [sys.executable, "-m", "benchmarks.importing_inputs", kind, str(rows), scratch],
            cwd=ROOT,
            check=True,
        )
        Path(scratch).rename(home)
    return home


def time_import(source, *options, repeats):
    out = HOME / "run"
    argv = [TOUCHSTONE, "import", source, "-o", out, *options]
    return measure(argv, repeats=repeats, before=lambda: shutil.rmtree(out, ignore_errors=True))


def shown(timing):
    return f"{timing.seconds:.2f} s, {timing.peak_mb:.0f} MB"


def against_parsing(ours, home, repeats):
    bare = measure([sys.executable, Path(__file__).with_name("importing_parse.py"), home], repeats=repeats)
    print(
        f"{home.name}: import {ours.cpu_seconds:.2f} s of CPU, {ours.peak_mb:.0f} MB; "
        f"parsing {bare.cpu_seconds:.2f} s, {bare.peak_mb:.0f} MB; "
        f"{ours.cpu_seconds / bare.cpu_seconds:.1f} times as much"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5_000)
    parser.add_argument("--formats", nargs="*", choices=ROWS, default=list(ROWS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    for suffix in (".eval", ".json") if arguments.samples else ():
        python = installed(INSPECT) / "python"
        log = inspect_log(python, arguments.samples, suffix)
        ours = time_import(log, repeats=arguments.repeats)
        theirs = measure([python, "-c", READ_WITH_INSPECT, log], repeats=arguments.repeats)
        print(
            f"{arguments.samples:,} samples, {log.stat().st_size / 1e6:.0f} MB of {suffix}: import {shown(ours)}; "
            f"read_eval_log {shown(theirs)}; {theirs.seconds / ours.seconds:.1f} times faster (target 3)"
        )
        against_parsing(ours, log.parent, arguments.repeats)
    for kind in arguments.formats:
        for rows in (ROWS[kind] // 10, ROWS[kind]):
            home = made(kind, rows)
            source = [home / f"table.{kind}", *COLUMNS.split()] if kind in TABLES else [home]
            ours = time_import(*source, repeats=arguments.repeats)
            against_parsing(ours, home, arguments.repeats)
        if kind == "csv":
            estimate = measure([TOUCHSTONE, "estimate", HOME / "run"], repeats=arguments.repeats)
            print(
                f"{rows:,} rows of CSV: import {shown(ours)}; estimate {shown(estimate)}; "
                f"{ours.seconds / estimate.seconds:.2f} times as long (target at most 2)"
            )


if __name__ == "__main__":
    main()
