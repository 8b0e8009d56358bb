"""One figure's two samples, item by item: what the paired form of an estimator is given."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from touchstone.caching import cached_property
from touchstone.compare.pairing import Pairing
from touchstone.estimators.clusters import Clusters, Sums, joined, to_clusters
from touchstone.estimators.differences import change_range, paired_clusters
from touchstone.estimators.intervals import Bools, Floats, Intervals, Ints, Range, combined
from touchstone.figures.assumptions import Checks
from touchstone.figures.cells import Grouping
from touchstone.figures.copies import without_extras
from touchstone.figures.pack_rows import PackRows, Tally
from touchstone.figures.sample import Sample


class Matching:
    """Which items have a value on each side. In a pairing, one that only one side has is missing on the other."""

    def __init__(self, pairing: Pairing, tallies: list[Tally]) -> None:
        self.pairing, self.tallies, self.strays = pairing, tallies, 0
        self._odd: list[list[int] | None] = []
        if pairing.paired:
            sides = list(zip(pairing.sides, map(pairing.unanswered, (0, 1)), strict=True))
            self.tallies = [_lacking(*side, tally) for side, tally in zip(sides, tallies, strict=True)]
            self.strays = sum(
                max(s.shortfall.stray - int(rows.sum()), s.shortfall.open_ended) for s, rows in sides
            )
        self.means = [pairing.spread(at, tally.mean, np.nan) for at, tally in enumerate(self.tallies)]
        self.seen = [~np.isnan(mean) for mean in self.means]
        lacking = [
            pairing.spread(at, tally.expected - tally.observed, side.shortfall.replicates)
            for at, (side, tally) in enumerate(zip(pairing.sides, self.tallies, strict=True))
        ]
        self.applies: Bools = self.seen[0] | self.seen[1] | (lacking[0] + lacking[1] > 0)
        missing = sum(
            np.maximum(lacks, self.applies & ~has) for lacks, has in zip(lacking, self.seen, strict=True)
        )
        # All that finding the gaps needs: which items have any value, and how many each lacks.
        self.tally = Tally(
            total=self.means[0],
            mean=self.means[0],
            observed=(self.seen[0] | self.seen[1]).astype(np.intp),
            missing=np.asarray(missing, dtype=np.intp),
        )

    def without_extras(self, grouping: Grouping) -> list["Matching"]:
        """Without the items that only the candidate has, which would dilute a loss, and without extra copies."""
        pairing, change = self.pairing, self.means[1] - self.means[0]
        found = [pairing.has[0]] if pairing.paired and (self.applies & ~pairing.has[0]).any() else []
        for at in (0,) if pairing.paired else (0, 1):
            side, place, tally = pairing.sides[at], pairing.places[at], self.tallies[at]
            values = change[place] if pairing.paired else tally.mean
            for kept in without_extras(side, tally, values, pairing.own_grouping(at, grouping)):
                found.append(pairing.spread(at, kept.astype(np.intp), not pairing.paired) > 0)
        return [self._only(kept) for kept in found]

    def odd_replicates(self, values: Sequence[Floats]) -> Iterator["Matching"]:
        """With a side as it was in its lowest replicate alone, and in its highest, if they differ beyond chance."""
        pairing = self.pairing
        # They are the same in every grouping.
        self._odd = self._odd or list(map(Checks.odd_replicates, pairing.checks, values, self.tallies))
        for at, side in enumerate(pairing.sides):
            for number in self._odd[at] or ():
                alone = side.replicate_alone(number, values[at], self.tallies[at])
                found = self._only(pairing.spread(at, alone.expected, 1) > 0)
                found.tallies[at], found.means[at] = alone, pairing.spread(at, alone.mean, np.nan)
                found.seen[at] = ~np.isnan(found.means[at])
                yield found

    def _only(self, kept: Bools) -> "Matching":
        found, pairing = copy(self), self.pairing
        sides = zip(self.tallies, pairing.places, pairing.sides, strict=True)
        found.tallies = [tally.only(kept[place], side.item) for tally, place, side in sides]
        found.means = [np.where(kept, each, np.nan) for each in self.means]
        found.seen, found.applies = [each & kept for each in self.seen], self.applies & kept
        found.tally = self.tally.only(kept, pairing.union.item)
        return found

    def blocks(self) -> list[Ints | None]:
        """Clusters of neighbouring items: for the base, for the candidate, and for the items of either."""
        pairing, change = self.pairing, self.means[1] - self.means[0]
        own = [
            joined(side.cluster, checks.blocks(change[place] if pairing.paired else tally.mean))
            for side, checks, place, tally in zip(
                pairing.sides, pairing.checks, pairing.places, self.tallies, strict=True
            )
        ]
        return [*own, joined(pairing.union.cluster, pairing.spread_clusters(0, own[0]))]

    @cached_property
    def dependent(self) -> bool:
        """Whether items with neighbouring ids change alike, or if unpaired are alike on either side."""
        sides = zip(self.pairing.checks, self.pairing.places, self.tallies, strict=True)
        if not self.pairing.paired:
            return any(checks.neighbours_alike(tally.mean) for checks, _, tally in sides)
        change = self.means[1] - self.means[0]
        return all(checks.neighbours_alike(change[place]) for checks, place, _ in sides)


def _lacking(side: PackRows, unanswered: Ints, tally: Tally) -> Tally:
    """An optional metric applies to an item that has a value, so its other rows are not excused."""
    due = np.where(tally.observed > 0, side.due, tally.expected) + unanswered
    missing = due - tally.observed
    return replace(tally, missing=missing if missing.any() else None)


@dataclass(frozen=True)
class Pair:
    matching: Matching
    grouping: Grouping
    tail: float
    blocks: list[Ints | None] | None = None  # as Matching.blocks, in place of the clusters

    @cached_property
    def both(self) -> Sample:
        """The items of either side."""
        union = self.matching.pairing.union
        return Sample(
            pack=union,
            tally=self.matching.tally,
            grouping=self.grouping,
            cluster=self.blocks[2] if self.blocks else union.cluster,
            tail=self.tail,
        )

    @cached_property
    def base(self) -> Sample:
        return self._side(0)

    @cached_property
    def candidate(self) -> Sample:
        return self._side(1)

    @property
    def missing(self) -> Ints:
        if self.matching.pairing.paired:
            return self.both.gaps.missing + self.matching.strays
        return self.base.gaps.missing + self.candidate.gaps.missing

    def listed(self, before: Floats, after: Floats) -> list[Floats]:
        """Each side's number for each item of either side, NaN where it has none."""
        return [self.matching.pairing.spread(at, each, np.nan) for at, each in enumerate((before, after))]

    def filled_changes(self, before: Floats, after: Floats, span: Range, end: int) -> Floats:
        """Each item's change, where a side that has no value takes the one that pushes it towards `end`."""
        matching = self.matching
        filled = [
            matching.pairing.spread(at, np.where(matching.tallies[at].observed > 0, each, value), value)
            for at, (each, value) in enumerate(((before, span[1 - end]), (after, span[end])))
        ]
        return np.where(matching.applies, filled[1] - filled[0], np.nan)

    def changes(self, before: Floats, after: Floats) -> tuple[Clusters, Floats, Floats]:
        """From each side's number for each of its items: the differences, and each side's mean over the pairs."""
        listed = self.listed(before, after)
        unpaired, cell, cells = np.isnan(listed[0]) | np.isnan(listed[1]), self.grouping.cell, self.both.cells
        sides = [to_clusters(np.where(unpaired, np.nan, each), cell=cell, cells=cells) for each in listed]
        found = paired_clusters(*listed, cell=cell, cells=cells, cluster=self.both.cluster)
        return found, sides[0].mean(sides[0].value), sides[1].mean(sides[1].value)

    @property
    def complete(self) -> Bools:
        """The items that lack no row on either side."""
        return self.matching.seen[0] & self.matching.seen[1] & (self.matching.tally.missing == 0)

    def item_means(
        self, before: Floats, after: Floats, unknown: tuple[Floats, Floats] | None = None
    ) -> Floats:
        """As `Sample.item_means`: the base's columns and then the candidate's, for each item of either side."""
        listed = []
        for at, (side, columns) in enumerate(((self.base, before), (self.candidate, after))):
            absent = np.full(len(columns), np.nan) if unknown is None else unknown[at]
            for row, value in zip(side.item_means(columns, unknown and absent), absent, strict=True):
                listed.append(self.matching.pairing.spread(at, np.where(np.isnan(row), value, row), value))
        return np.stack(listed)

    def sums(self, before: Floats, after: Floats, unknown: tuple[Floats, Floats] | None = None) -> Sums:
        """Over the pairs. With each side's values for an absent row, over all that may be one."""
        means = self.item_means(before, after, unknown)
        if unknown is None:
            return self.both.summed(means, self.matching.seen[0] & self.matching.seen[1])
        return self.with_gaps(means, np.concatenate(unknown))

    def with_gaps(self, by_item: Floats, unknown: Floats) -> Sums:
        """A row of an unknown item could move any, so it leaves nothing known."""
        found = self.both.with_gaps(by_item, self.matching.applies, unknown)
        return found.of(*found.x * np.nan) if self.matching.strays else found

    def at_end(
        self, before: Floats, after: Floats, span: Range, end: int, estimate: Callable[[Clusters], Intervals]
    ) -> Intervals:
        """As `Sample.at_end`, for differences. Each side's numbers have their own missing values filled."""
        matching, reach = self.matching, change_range(span, span)
        change = self.filled_changes(before, after, span, end)
        found = self.both.at_end(change, None, reach, end, estimate, neutral=0, more=matching.strays)
        # A row of an unknown item was counted as a new item. As a repeat instead, it moves an item by half.
        open_ended = any(side.shortfall.open_ended for side in matching.pairing.sides)
        pairs = self.both.total(matching.seen[0] & matching.seen[1])
        shift = reach[end] * (2 if open_ended else matching.strays / 2 / np.maximum(pairs, 1))
        return replace(combined(lambda each: np.clip(each + shift, *reach), found), effective=found.effective)

    def _side(self, side: int) -> Sample:
        matching, pairing = self.matching, self.matching.pairing
        unmatched = self.both.total(matching.applies & ~pairing.has[side]) if pairing.paired else 0
        return Sample(
            pack=pairing.sides[side],
            tally=matching.tallies[side],
            grouping=pairing.own_grouping(side, self.grouping),
            cluster=self.blocks[side] if self.blocks else pairing.sides[side].cluster,
            unmatched=unmatched,
            tail=self.tail,
        )
