"""Checks of what the intervals assume. Each can fail; passing one proves nothing."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from touchstone.contracts.estimates import Assumption, Extreme, MetricFacts
from touchstone.estimators.clusters import power_of_two
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, z_for
from touchstone.figures.measures import Measure
from touchstone.figures.pack_rows import PackRows
from touchstone.text import count

# The chance that a check fails on sound data. Small, since a run may make hundreds.
FALSE_ALARM = 0.001
ALIKE = (
    "Items with neighbouring ids are alike. If they share a source, the interval is too narrow: "
    "give them a cluster."
)

_FEWEST_ITEMS = 20
_CHECKS = {
    "independent_items": (
        "Items are independent of one another, but for declared clusters.",
        "neighbour-correlation/1",
    ),
    "steady_replicates": ("Every replicate has the same expected value.", "replicate-residuals/1"),
    "functional_form": ("The interval's model suits the values.", "range-and-influence/1"),
    "unidimensional": ("One figure describes every part of the sample.", "largest-gap/1"),
    "random_gold_sample": ("The labelled items are a random sample of the judged ones.", "sample-balance/1"),
}


def verdict(
    name: str, facts: MetricFacts, violated: bool | None, finding: str, **parameters: Any
) -> Assumption:
    """`violated` is None if the check could not be made."""
    statement, method = _CHECKS[name]
    return Assumption(
        name=name,
        statement=statement,
        metric=facts.metric,
        pack_id=facts.pack_id,
        result="not checked" if violated is None else "violated" if violated else "consistent",
        finding=finding,
        method=method,
        parameters=parameters,
        reference="docs/estimating.md",
    )


class Checks:
    """For one pack, so that its metrics share the sorting of its items."""

    def __init__(self, pack: PackRows) -> None:
        self.pack = pack

    def of(self, measure: Measure, whole: Intervals, extremes: Sequence[Extreme]) -> Iterator[Assumption]:
        yield self._independent(measure)
        yield _form(measure, whole)
        yield _one_figure(measure.facts, extremes)
        if len(self.pack.replicates) > 1:
            yield self._steady(measure)

    @cached_property
    def _strata(self) -> list[tuple[Ints, int]]:
        """In id order. A key with a value for every few items would explain all likeness away."""
        columns = (self.pack.stratum(key) for key in self.pack.items.strata)
        ordered = ((codes[self.pack.id_order], len(values)) for codes, values in columns)
        return [(codes, size) for codes, size in ordered if size * 10 <= len(codes)]

    @cached_property
    def _unrelated(self) -> Bools | bool:
        """Of each pair of neighbours, whether they are in different clusters."""
        if self.pack.cluster is None:
            return True
        cluster = self.pack.cluster[self.pack.id_order]
        return np.asarray((cluster[1:] != cluster[:-1]) | (cluster[1:] < 0))

    def neighbours_alike(self, by_item: Floats) -> bool | None:
        """None if too few items differ to tell."""
        away = by_item[self.pack.id_order] / _scale(by_item)
        seen = ~np.isnan(away)
        away[~seen] = 0
        away -= away.sum() / max(seen.sum(), 1) * seen
        for codes, size in self._strata:
            centres = np.bincount(codes, away, size) / np.maximum(np.bincount(codes, seen, size), 1)
            away -= centres[codes] * seen
        pairs = away[1:] * away[:-1] * self._unrelated
        spread = sqrt(float((pairs * pairs).sum()))
        if seen.sum() < _FEWEST_ITEMS or spread < 1e-12:
            return None
        return float(pairs.sum()) / spread > z_for(FALSE_ALARM)

    def _independent(self, measure: Measure) -> Assumption:
        if (alike := self.neighbours_alike(measure.tally.mean)) is None:
            return verdict("independent_items", measure.facts, None, "There are too few items that differ.")
        finding = ALIKE if alike else "Items with neighbouring ids are no more alike than others."
        return verdict("independent_items", measure.facts, alike, finding, false_alarm=FALSE_ALARM)

    def _steady(self, measure: Measure) -> Assumption:
        """Holds each replicate against the same items' other replicates."""
        pack, replicates = self.pack, len(self.pack.replicates)
        scale = _scale(measure.estimator.values)
        away = measure.estimator.values / scale
        away -= (measure.tally.mean / scale)[pack.item]
        away[np.isnan(away)] = 0
        drift = np.bincount(pack.replicate, away, replicates)
        squares = np.bincount(pack.replicate, np.square(away, out=away), replicates)
        if (measure.tally.observed > 1).sum() < _FEWEST_ITEMS:
            return verdict("steady_replicates", measure.facts, None, "Too few items were repeated.")
        limit = z_for(FALSE_ALARM / (2 * replicates)) * np.sqrt(squares) + 1e-9
        odd = np.array(list(pack.replicates))[np.abs(drift) > limit].tolist()
        finding = (
            f"Replicate {odd[0]} differs from the others by more than chance: the system may have changed."
            if odd
            else "No replicate differs from the others by more than chance."
        )
        return verdict("steady_replicates", measure.facts, bool(odd), finding, false_alarm=FALSE_ALARM)


def _scale(values: Floats) -> float:
    """Dividing by it keeps the squares of 1e200 and 1e-200 in range."""
    largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    return float(power_of_two(np.array(largest)))


def _form(measure: Measure, whole: Intervals) -> Assumption:
    if outside := measure.facts.outside_range:
        finding = f"The declared range leaves out {count(outside, 'value')}, so nothing is graded on it."
        return verdict("functional_form", measure.facts, True, finding)
    return verdict("functional_form", measure.facts, *measure.estimator.misfit(whole))


def _one_figure(facts: MetricFacts, extremes: Sequence[Extreme]) -> Assumption:
    gaps = [
        each for each in extremes if each.which == "gap" and each.point is not None and each.low is not None
    ]
    if not gaps:
        return verdict("unidimensional", facts, None, "There are no two cells with intervals to compare.")
    if real := [" x ".join(gap.keys) for gap in gaps if gap.low]:
        return verdict("unidimensional", facts, True, f"The figure differs by {real[0]}: read the cells too.")
    return verdict("unidimensional", facts, False, "No two cells differ by more than chance.")
