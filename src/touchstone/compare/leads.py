"""Every pair of a ranking's systems, compared as `compare` would compare them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from msgspec import structs

from touchstone.compare import caveats
from touchstone.compare.compute import Comparing, refuse_other_items
from touchstone.compare.differences import differences, known
from touchstone.compare.entrants import Entrant
from touchstone.compare.metrics import ComparedMetric
from touchstone.compare.pair import Pair
from touchstone.contracts.comparison import ComparisonSettings, Difference
from touchstone.contracts.ranking import Lead
from touchstone.estimators.intervals import Floats
from touchstone.estimators.means import Mean
from touchstone.estimators.rates import Rate, to_share
from touchstone.estimators.worst_case import EvenMoments
from touchstone.figures.assumptions import Checks
from touchstone.figures.cells import grouping
from touchstone.figures.decision import Known, Span
from touchstone.figures.editions import Edition
from touchstone.figures.findings import BLOCKS, VOIDS
from touchstone.figures.pack_rows import PackRows

# Of a pair, and not of either system alone.
_PAIR_CAVEATS = frozenset(
    {"unpaired", "items_unmatched", "questions_differ", "same_rows", "packs_differ", "recipes_differ"}
)
_CHECKED_BY_PAIR = "independent_items_violated"  # so it says nothing of either system's other pairs


@dataclass(frozen=True)
class Duel:
    """The second of two systems less the first."""

    lead: Lead
    known: Sequence[Known]  # for each size of family that was asked for
    codes: tuple[str, ...] = ()  # of the caveats on this pair

    def blocked_by(self, codes: Iterable[str], edition: Edition) -> "Duel":
        """With these blockers beside its own, all applied to its limits."""
        every = tuple(dict.fromkeys([*self.lead.blockers, *codes]))
        blockers = edition.findings(every, BLOCKS, VOIDS)
        known = [each._replace(blockers=blockers) for each in self.known]
        return replace(self, lead=structs.replace(self.lead, blockers=every), known=known)


class Duels:
    """`families` are the numbers of comparisons to allow for. A lead shows the limits for the first."""

    def __init__(
        self,
        entrants: Sequence[Entrant],
        settings: ComparisonSettings,
        edition: Edition,
        families: Sequence[int],
        tail: float,
    ) -> None:
        self._entrants, self._settings, self._edition = entrants, settings, edition
        self._families, self._tail = families, tail
        self.items = [0] * len(entrants)  # of each system, the most that a pairing shows there to be
        # The systems that have one value for every item of the first, and nothing to allow for.
        self._plain: dict[int, Floats] = {}
        self._span = (0.0, 1.0)  # of those values

    def all(self) -> dict[tuple[int, int], Duel]:
        size = len(self._entrants)
        found = {(0, at): self._compared(0, at) for at in range(1, size)}
        found |= self._counted(found)
        return {pair: found.get(pair) or self._compared(*pair) for pair in combinations(range(size), 2)}

    def _compared(self, first: int, second: int) -> Duel:
        sides, edition = [self._entrants[at] for at in (first, second)], self._edition
        inputs = [each.run for each in sides]
        both = Comparing(inputs, [each.pack for each in sides], self._settings, edition)
        refuse_other_items(both)
        for at in (first, second) if both.pairing.paired else ():
            self.items[at] = max(self.items[at], both.pairing.size)
        metric = both.comparable.metric(self._settings.metrics[0])
        matching = both.matching(metric)
        pair = Pair(matching, grouping(both.pairing.union, ()), self._tail)
        shown, *_ = by_family = list(differences(metric, pair, edition, families=self._families))
        blockers = [each.code for each in both.blockers([metric], ())]
        blockers += [each.code for each in edition.findings(shown.flags, BLOCKS, VOIDS)]
        said = [each.code for each in caveats.about_items(inputs, both.pairing, ())]
        if (
            first == 0
            and all(each.all() for each in both.pairing.has)
            and not (shown.missing or set(shown.flags) - {_CHECKED_BY_PAIR} or blockers)
            and _of_one_build(metric, *both.packs)
            and metric.base.span
        ):
            self._plain |= {first: matching.means[0], second: matching.means[1]}
            self._span = metric.base.span
        return Duel(
            _lead(shown, sides, blockers),
            [known(each.adjusted, each.deciding) for each in by_family],
            tuple(code for code in said if code in _PAIR_CAVEATS),
        )

    def _counted(self, with_first: dict[tuple[int, int], Duel]) -> Iterator[tuple[tuple[int, int], Duel]]:
        """Two systems that each match the first item for item also match each other, so sums are all that is needed."""
        members = sorted(self._plain.keys() - {0})
        if len(members) < 2:
            return
        values, checks = np.stack([self._plain[at] for at in members]), Checks(self._entrants[0].pack)
        pairs = [
            (one, other)
            for one, other in combinations(range(len(members)), 2)
            if not checks.neighbours_alike(values[other] - values[one])
        ]
        if not pairs:
            return
        changes, width = _changes(to_share(values, self._span), pairs), self._span[1] - self._span[0]
        found = [
            np.clip(changes.limits((-1, 1), self._tail / each), -1, 1) * width for each in self._families
        ]
        for at, pair in enumerate((members[one], members[other]) for one, other in pairs):
            spans = [Span(*each[:, at].tolist()) for each in found]
            lead = structs.replace(
                with_first[0, pair[1]].lead,
                other=self._entrants[pair[0]].name,
                point=float(changes.figure[at] * width),
                low=spans[0].low,
                high=spans[0].high,
                flags=(),
                reason=None,
            )
            yield pair, Duel(lead, [Known(span, span) for span in spans])


def _changes(shares: Floats, pairs: Sequence[tuple[int, int]]) -> EvenMoments:
    """Of the second row less the first, for each pair of rows. Two matrix products serve for them all."""
    (one, other), items = np.array(pairs).T, shares.shape[1]
    means = shares.mean(axis=1)
    away = shares - means[:, None]
    squares, cubes = away @ away.T, (away * away) @ away.T
    sums = {
        (2, 0): squares[other, other] - 2 * squares[other, one] + squares[one, one],
        (3, 0): cubes[other, other] - 3 * cubes[other, one] + 3 * cubes[one, other] - cubes[one, one],
    }
    return EvenMoments(
        means[other] - means[one], np.full(len(pairs), float(items)), sums, np.ones(len(pairs))
    )


def _of_one_build(metric: ComparedMetric, first: PackRows, other: PackRows) -> bool:
    """Each has one row for each item, and the first shows all that could tell the other apart from a third."""
    kinds = {type(metric.base), type(metric.candidate)}
    scored_alike = (first.items.scores, first.expected.metrics) == (
        other.items.scores,
        other.expected.metrics,
    )
    return (
        (kinds == {Rate} or (kinds == {Mean} and scored_alike))
        and all(each.cluster is None and len(each.rows) == len(each.item) for each in (first, other))
        and (
            other.fingerprints is None
            or (first.fingerprints is not None and not first.fingerprints.has_nulls())
        )
        and (first.items.strata, first.expected.classifier) == (other.items.strata, other.expected.classifier)
    )


def _lead(found: Difference, sides: Sequence[Entrant], blockers: Sequence[str]) -> Lead:
    return Lead(
        system=sides[1].name,
        other=sides[0].name,
        metric=found.metric,
        kind=found.kind,
        method=found.method,
        items=found.items,
        missing=found.missing,
        paired=found.paired,
        point=found.point,
        low=found.adjusted.low,
        high=found.adjusted.high,
        flags=found.flags,
        reason=found.reason,
        winner=None,
        blockers=tuple(blockers),
    )
