"""False awards and items saved with ten looks, worked out exactly for the shipped stopping rule.

A real run gives the roster, the looks and the rows. Its outcomes are then replaced, to find by bisection how many
passes the code that `run` and `verify` call needs at each look. The binomial distribution gives the rest.
"""

import subprocess
import tempfile
from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs
from scipy.stats import binom

from benchmarks.paid_runs import card, write_plan
from touchstone.bundle.record_reader import read_record
from touchstone.grade.looks import settled_at
from touchstone.items.reader import read_items

LOOKS = 10


class Run:
    def __init__(self, place, size, packs):
        never_settled = card(0.8, "equal_to", pack_id="bench")
        subprocess.run(
            write_plan(place, never_settled, LOOKS, packs, items=size), check=True, capture_output=True
        )
        self.record, self.items = read_record(place / "run"), read_items(place / "run/items.jsonl")
        self.step = size // LOOKS

    def settled(self, card_text, look, passes):
        """The passes are spread evenly over the ids. A base passes every item."""
        size, frame = look * self.step, self.items.frame
        rank = frame["item_id"].head(size).rank().cast(int).to_numpy()
        correct = np.ones(frame.height, bool)
        correct[:size] = rank * passes // size > (rank - 1) * passes // size
        items = replace(self.items, frame=frame.with_columns(pl.Series("outcome.correct", correct)))
        record = replace(self.record, lock=structs.replace(self.record.lock, score_card=card_text))
        return settled_at(record, items, record.looks[look - 1])

    def edges(self, card_text, bar, *, both=False):
        """At each look, the most passes that stop it as failed, and the fewest that stop it as passed."""

        def nearest(look, sign):
            size = look * self.step
            counts = [round(size * bar) + sign * away for away in range(int(5 * size**0.5 / 2))]
            counts = [passes for passes in counts if 0 <= passes <= size]
            at = bisect_left(counts, True, key=lambda passes: self.settled(card_text, look, passes))
            return counts[at] if at < len(counts) else counts[-1] + sign

        return [(nearest(look, -1) if both else -1, nearest(look, 1)) for look in range(1, LOOKS + 1)]

    def outcome(self, edges, truth):
        """The chance of an award, and the share of the items saved."""
        going, awarded, saved = np.ones(1), 0.0, 0.0
        for look, (failed, passed) in enumerate(edges, 1):
            going = np.convolve(going, binom.pmf(np.arange(self.step + 1), self.step, truth))
            awarded += going[passed:].sum()
            saved += (going[passed:].sum() + going[: failed + 1].sum()) * (1 - look / LOOKS)
            going[passed:], going[: failed + 1] = 0, 0
        return awarded, saved


def main(scratch):
    large, small = (Run(scratch / str(size), size, ["bench"]) for size in (5000, 500))
    edges = large.edges(card(0.8), 0.8, both=True)
    print(f"5,000 items, bar 0.8: false awards {large.outcome(edges, 0.8)[0]:.2%}")
    for truth in (0.7, 0.75, 0.82, 0.85, 0.9):
        print(
            f"  truth {truth}: awarded {(found := large.outcome(edges, truth))[0]:.1%}, saved {found[1]:.1%}"
        )
    for run, bar in ((large, 0.98), (small, 0.02), (small, 0.5), (small, 0.8), (small, 0.98)):
        false = run.outcome(run.edges(card(bar), bar), bar)[0]
        print(f"{run.step * LOOKS:,} items, bar {bar}: false awards {false:.2%}")
    paired = Run(scratch / "paired", 2000, ["bench", "base"])
    gate = card(-0.02, source="paired_difference", pack_id="bench", base_pack_id="base")
    print(
        f"2,000 pairs, 2% lost, margin 0.02: false awards {paired.outcome(paired.edges(gate, 0.98), 0.98)[0]:.2%}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
