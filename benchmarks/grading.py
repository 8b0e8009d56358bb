"""Grading 1,000 indicators over 10,000 cells, against the estimate that comes before it."""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.timing import TOUCHSTONE, measure

CELLS, INDICATORS = 10_000, 1_000
RULES = """\
    assessment:
      - {{level: A, condition: greater_equal_ci_lower, threshold: {best:.3f}}}
      - {{level: B, condition: greater_equal_ci_lower, threshold: 0.5}}
"""


def write_rows(path, rows, seed=0):
    draw = random.Random(seed)
    with path.open("w") as stream:
        for n in range(rows):
            row = {
                "item_id": f"q{n}",
                "stratum": {"site": f"s{n % CELLS}"},
                "outcome": {"correct": draw.random() < 0.9},
            }
            stream.write(json.dumps(row) + "\n")


def metric(number, name):
    """Eight in ten read one cell, one reads all the cells, and one is an expression."""
    cell = f"{{{name}, stratum: {{site: s{number * 7 % CELLS}}}}}"
    if number % 10 == 0:
        return f"{{source: worst_stratum, {name}, keys: [site], min_n: {number + 1}}}"
    if number % 10 == 1:
        return f"{{expression: cell / overall, values: {{cell: {cell}, overall: {{{name}}}}}}}"
    return cell


def write_card(path, size=INDICATORS, pack_id=None):
    name = "name: correct" + (f", pack_id: {pack_id}" if pack_id else "")
    indicators = (
        f"  - id: i{n}\n    metric: {metric(n, name)}\n" + RULES.format(best=0.6 + n % 300 / 1000)
        for n in range(size)
    )
    path.write_text("score_card_name: Large\nlevels: [A, B]\nindicators:\n" + "".join(indicators))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            run, card = Path(scratch, "run"), Path(scratch, "card.yaml")
            run.mkdir()
            write_rows(run / "items.jsonl", rows)
            write_card(card)
            estimate = measure([TOUCHSTONE, "estimate", run, "--by", "site"], repeats=3)
            grade = measure([TOUCHSTONE, "grade", run, "-s", card], repeats=3)
        print(
            f"{rows:>9,} rows: estimate {estimate.seconds:.2f} s, {estimate.peak_mb:.0f} MB; "
            f"grade {grade.seconds:.2f} s, {grade.peak_mb:.0f} MB; "
            f"grade / estimate {grade.seconds / estimate.seconds:.2f}"
        )


if __name__ == "__main__":
    main()
