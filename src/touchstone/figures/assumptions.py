"""Checks of what the intervals assume. Each can fail; passing one proves nothing."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
from msgspec import structs

from touchstone.contracts.estimates import Assumption, Extreme, MetricFacts
from touchstone.estimators.clusters import power_of_two, totals
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, z_for
from touchstone.figures.measures import Measure
from touchstone.figures.pack_rows import PackRows, Tally
from touchstone.figures.shuffles import bunched, drift_limits
from touchstone.text import count

# The chance that a check fails on sound data. Small, since a run may make hundreds.
FALSE_ALARM = 0.001
_BUNCHED_BY_CHANCE = 0.002
ALIKE = (
    "Items with neighbouring ids are alike, as if they shared a source. Give related items a cluster. "
    "If only these sources matter, give them a stratum instead."
)

_FEWEST_ITEMS = 20
_FEWEST_BLOCKS = 10
_LIKE_ENOUGH = 1.0  # in standard errors: runs that are more alike than this are made longer
_CHECKS = {
    "independent_items": (
        "Items are independent of one another, except within declared clusters.",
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
        yield self._dated(_independent(measure), _BUNCHED_BY_CHANCE)
        yield _form(measure, whole)
        yield _one_figure(measure.facts, extremes)
        if len(self.pack.replicates) > 1:
            yield self._dated(_steady(measure), FALSE_ALARM)

    def _dated(self, found: Assumption, more_alarms: float) -> Assumption:
        """The second version of a check also holds its statistic against shuffles."""
        if not self.pack.revised_checks:
            return found
        parameters = found.parameters and {"false_alarm": FALSE_ALARM + more_alarms}
        return structs.replace(found, method=found.method.replace("/1", "/2"), parameters=parameters)

    @cached_property
    def _strata(self) -> list[tuple[Ints, Ints]]:
        """Codes in id order, and their counts. A key of very many values would explain all likeness away."""
        columns = (self.pack.stratum(key) for key in self.pack.items.strata)
        ordered = ((codes[self.pack.id_order], len(values)) for codes, values in columns)
        return [
            (codes, np.bincount(codes, minlength=size)) for codes, size in ordered if size * 10 <= len(codes)
        ]

    @cached_property
    def _unrelated(self) -> Bools | bool:
        """Of each pair of neighbours, whether they are in different clusters."""
        if self.pack.cluster is None:
            return True
        cluster = self.pack.cluster[self.pack.id_order]
        return np.asarray((cluster[1:] != cluster[:-1]) | (cluster[1:] < 0))

    def neighbours_alike(self, by_item: Floats) -> bool | None:
        """None if too few items differ to tell, or if their order can tell nothing."""
        (away, seen), by_chance = self._residuals(by_item), 0.0
        if (items := np.count_nonzero(seen)) < _FEWEST_ITEMS:
            return None
        if self.pack.revised_checks:
            # A few pairs may all pass, and so not vary. They are then held to the spread of all the items.
            by_chance = float(np.square(away).sum() / items) * sqrt(
                np.count_nonzero(seen[1:] & seen[:-1] & self._unrelated)
            )
        if (likeness := _likeness(away, self._unrelated, by_chance)) is None:
            return None
        alike = likeness > z_for(FALSE_ALARM)
        if self.pack.revised_checks and self.pack.cluster is None and not alike:
            alike = bunched(away, seen, self._strata, _BUNCHED_BY_CHANCE)
        return alike and (None if self.pack.sorted_by_result else True)

    def blocks(self, by_item: Floats) -> Ints:
        """Runs of neighbouring items, long enough to be taken for independent clusters."""
        away, size = self._residuals(by_item)[0], 2
        while len(away) >= 2 * size * _FEWEST_BLOCKS:
            likeness = _likeness(np.add.reduceat(away, np.arange(0, len(away), size)), True)
            if (likeness or 0) < _LIKE_ENOUGH:
                break
            size *= 2
        # Twice the length at which the likeness fades, since a source may straddle two runs.
        blocks, block = max(len(away) // (2 * size), _FEWEST_BLOCKS), np.empty(len(away), np.intp)
        block[self.pack.id_order] = np.arange(len(away)) * blocks // len(away)
        return block

    def _residuals(self, by_item: Floats) -> tuple[Floats, Bools]:
        """In id order, less what the strata explain; and which items have a value."""
        away = by_item.take(self.pack.id_order) / _scale(by_item)
        blank = np.isnan(away)
        blanks = np.flatnonzero(blank)
        away[blanks] = 0
        away -= away.sum() / max(len(away) - len(blanks), 1)
        away[blanks] = 0
        for codes, items in self._strata:
            seen = items - np.bincount(codes[blanks], minlength=len(items))
            away -= (totals(codes, away, len(items)) / np.maximum(seen, 1)).take(codes)
            away[blanks] = 0
        return away, ~blank

    def odd_replicates(self, values: Floats, tally: Tally) -> list[int] | None:
        """The lowest and the highest, if one differs from the same items' other replicates. None if few repeat."""
        pack, replicates = self.pack, len(self.pack.replicates)
        if replicates < 2 or (tally.observed > 1).sum() < _FEWEST_ITEMS:
            return None
        scale = _scale(values)
        away = values / scale
        away -= (tally.mean / scale).take(pack.item)
        blank, tail = np.isnan(away), FALSE_ALARM / (2 * replicates)
        away[blank] = 0
        drift, squares = (totals(pack.replicate, each, replicates) for each in (away, away * away))
        limit = z_for(tail) * np.sqrt(squares)
        # A replicate that fell widens its own limit. Shuffles do not, but they take several passes over the rows.
        if pack.revised_checks and np.abs(drift).max() > limit.min():
            limit = np.minimum(limit, drift_limits(away, ~blank, pack.item, pack.replicate, tail))
        return [int(drift.argmin()), int(drift.argmax())] if (np.abs(drift) > limit + 1e-9).any() else []


def _independent(measure: Measure) -> Assumption:
    if measure.alike is None:
        return verdict(
            "independent_items", measure.facts, None, "Too few items differ, or they were sorted by a result."
        )
    finding = ALIKE if measure.alike else "Items with neighbouring ids are no more alike than others."
    return verdict("independent_items", measure.facts, measure.alike, finding, false_alarm=FALSE_ALARM)


def _steady(measure: Measure) -> Assumption:
    if (odd := measure.odd_replicates) is None:
        return verdict("steady_replicates", measure.facts, None, "Too few items were repeated.")
    finding = (
        f"Replicates {odd[0]} and {odd[1]} differ by more than chance: the system may have changed."
        if odd
        else "No replicate differs from the others by more than chance."
    )
    return verdict("steady_replicates", measure.facts, bool(odd), finding, false_alarm=FALSE_ALARM)


def _likeness(away: Floats, counted: Bools | bool, least_spread: float = 0) -> float | None:
    """Of neighbours, in standard errors. None if they do not vary."""
    pairs = away[1:] * away[:-1] * counted
    spread = sqrt(float((pairs * pairs).sum()))
    return None if spread < 1e-12 else float(pairs.sum()) / max(spread, least_spread)


def _scale(values: Floats) -> float:
    """Dividing by it keeps the squares of 1e200 and 1e-200 in range."""
    largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    return float(power_of_two(np.array(largest)))


def _form(measure: Measure, whole: Intervals) -> Assumption:
    if outside := measure.facts.outside_range:
        finding = f"The declared range leaves out {count(outside, 'value')}, so this metric is not graded."
        return verdict("functional_form", measure.facts, True, finding)
    return verdict("functional_form", measure.facts, *measure.estimator.misfit(whole))


def _one_figure(facts: MetricFacts, extremes: Sequence[Extreme]) -> Assumption:
    gaps = [
        each for each in extremes if each.which == "gap" and each.point is not None and each.low is not None
    ]
    if not gaps:
        return verdict("unidimensional", facts, None, "Fewer than two cells have an interval.")
    if real := [" x ".join(gap.keys) for gap in gaps if gap.low]:
        return verdict("unidimensional", facts, True, f"The figure differs by {real[0]}: read the cells too.")
    return verdict("unidimensional", facts, False, "No two cells differ by more than chance.")
