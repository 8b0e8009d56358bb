"""`scoring_rate(score)`: the share of a group that scores above the median of the whole pack."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from touchstone.estimators.interface import Column, Unfit
from touchstone.estimators.intervals import Floats, Intervals, Ints
from touchstone.estimators.rates import Rate

if TYPE_CHECKING:
    from touchstone.compare.pair import Pair
    from touchstone.figures.sample import Sample


class ScoringRate(Rate):
    correction = None

    def __init__(self, score: Column) -> None:
        if score.is_outcome:
            raise Unfit(f"{score.name!r} is a pass or a fail, not a score.", "Use its own rate.")
        if score.weight is not None or score.mix is not None:
            raise Unfit(
                "scoring_rate cannot take weights or a mix.", "Define an outcome with a fixed cut-off."
            )
        self.columns, self.span, self.higher_is_better = (score,), (0.0, 1.0), score.higher_is_better
        self.words = f"the share with {score.name} above its median"

    @cached_property
    def values(self) -> Floats:
        return self._above(np.empty(0))

    def _above(self, unseen: Floats) -> Floats:
        scores = self.columns[0].values
        every = np.append(scores[~np.isnan(scores)], unseen)
        with np.errstate(invalid="ignore"):
            return np.where(np.isnan(scores), np.nan, scores > (np.median(every) if len(every) else np.nan))

    def at_end(self, sample: "Sample", end: int) -> Intervals | None:
        """A missing score in any group also moves the median."""
        if sample.has_strays:
            return None
        lacking = min(sample.pack.missing(sample.tally) + int(np.sum(sample.unmatched)), len(self.values) + 1)
        moved = self._above(np.full(lacking, -np.inf if end else np.inf))
        passes = np.bincount(sample.pack.item, np.nan_to_num(moved), len(sample.pack.rows)).astype(np.float64)
        with np.errstate(invalid="ignore"):
            tally = replace(sample.tally, total=passes, mean=passes / sample.tally.observed)
        return super().at_end(replace(sample, tally=tally), end)

    def uncounted(self, sample: "Sample") -> Ints:
        """Every cell depends on what the others lack."""
        return np.asarray(np.maximum(sample.pack.missing(sample.tally) - sample.gaps.missing, 0))

    def paired_at_end(self, base: Self, pair: "Pair", end: int) -> Intervals | None:
        return self.unpaired_at_end(base, pair, end)
