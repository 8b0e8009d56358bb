"""A rate or a mean at a fixed mix of strata: the sum of each stratum's share times its own figure.

No share is ever handed to another stratum. One with too few items gives nothing to the lower limit and its
whole share to the upper, and an item of unknown stratum is put wherever it does most harm.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from touchstone.estimators.clusters import Clusters, group, own_cluster_if_none, totals
from touchstone.estimators.interface import Estimator, ItemMean, Mix
from touchstone.estimators.intervals import Bools, Deciding, Floats, Intervals, Ints, Method, Range
from touchstone.estimators.means import RELIABLE_FROM
from touchstone.estimators.rates import from_share, to_share
from touchstone.estimators.weighted import Reweighted
from touchstone.estimators.worst_case import WORST_CASE, lower_edge

if TYPE_CHECKING:
    from touchstone.figures.sample import Sample

MIXED = Method("mixed-mean/1", "post_stratified_worst_case", WORST_CASE.reference)
_STRATA_TRIED = 12


class MixedMean(Reweighted):
    def __init__(self, plain: ItemMean, mix: Mix, unmixed: Estimator) -> None:
        """`unmixed` gives the cells that the mix says nothing of."""
        super().__init__(plain, f"at the plan's mix of {mix.key}")
        self.mix, self.unmixed, self.words = mix, unmixed, mix.words or self.words
        self._shares = np.array(list(mix.shares.values())) / sum(mix.shares.values())

    def within(self, keys: tuple[str, ...]) -> Estimator:
        return self if not keys or (self.mix.in_cells and self.mix.key not in keys) else self.unmixed

    def counted(self, sample: "Sample") -> Clusters:
        means, rows = self.plain.by_item(sample.tally)
        return sample.clusters(np.where(self._strata(sample) < 0, np.nan, means), rows)

    def uncounted(self, sample: "Sample") -> Ints:
        """The items of no listed stratum, and one for each stratum that has no item at all."""
        stratum, strata = self._strata(sample), len(self._shares)
        placed = (stratum >= 0) & (sample.tally.expected > 0)
        sizes = np.bincount(
            (sample.grouping.cell * strata + stratum)[placed], minlength=sample.cells * strata
        )
        empty = ((sizes.reshape(-1, strata) == 0) & (self._shares > 0)).sum(axis=1)
        return np.asarray(sample.total((stratum < 0) & (sample.tally.observed > 0)) + empty)

    def averaged(self, sample: "Sample", means: Floats, worst: Range, end: int | None = None) -> Intervals:
        stratum, cluster, weight, gaps = self._strata(sample), sample.cluster, sample.weight, sample.gaps
        with np.errstate(invalid="ignore"):
            share = np.clip(np.nan_to_num(to_share(means, worst)), 0, 1)
        chosen, added, heaviest = ~np.isnan(means) & (stratum >= 0), np.zeros(sample.cells), 1.0
        if end is not None:
            loose = (gaps.loose & sample.unset) | (~np.isnan(means) & (stratum < 0))
            chosen, (added, heaviest) = chosen & ~loose, sample.unplaced(loose)
            if cluster is not None:  # blanks of unknown cluster do most harm together
                cluster = np.where(gaps.loose, cluster.max(initial=0) + 1, cluster)
        tried = []  # for each cell, the ways in which what it lacks may fall
        for at, more in zip(sample.items_by_cell(chosen), added.tolist(), strict=True):
            strata = Strata.of(
                share[at],
                weight[at],
                stratum[at],
                None if cluster is None else cluster[at],
                self._shares,
                weighted=sample.pack.weight is not None,
            )
            tried.append([strata] if end is None else strata.with_unplaced(more, heaviest, end))
        found, furthest = [ways[0] for ways in tried], np.max if end else np.min

        @cache
        def limits(tail: float) -> Floats:
            by_cell = [furthest([each.limits(tail) for each in ways], axis=0) for ways in tried]
            return from_share(np.array(by_cell).T, worst)

        return Intervals.decided(
            from_share(np.array([each.point(end) for each in found]), worst),
            Deciding(MIXED, limits),
            sample.tail,
            span=worst,
            effective=np.array([each.effective for each in found]),
            reason=np.full(sample.cells, None),
            flags={
                "share_untested": np.array([each.thin.any() for each in found]),
                "share_unlisted": sample.total((stratum < 0) & (sample.tally.observed > 0)) > 0,
            },
        )

    def _strata(self, sample: "Sample") -> Ints:
        """Each item's place in the mix, or -1."""
        codes, values = sample.pack.stratum(self.mix.key)
        places: dict[str | None, int] = {value: at for at, value in enumerate(self.mix.shares)}
        return np.array([places.get(value, -1) for value in values])[codes]


@dataclass(frozen=True, kw_only=True)
class Strata:
    """An entry for each cluster in each stratum: its weight `b`, and `a`, the weighted sum of values from 0 to 1."""

    a: Floats
    b: Floats
    stratum: Ints
    copies: Floats
    cluster: Ints | None  # None if each entry stands alone
    shares: Floats
    thin: Bools  # the strata that have a share, and too few clusters to say anything of it
    weighted: bool

    @classmethod
    def of(
        cls,
        value: Floats,
        weight: Floats,
        stratum: Ints,
        cluster: Ints | None,
        shares: Floats,
        *,
        weighted: bool = False,
    ) -> "Strata":
        """From items."""
        kept = (shares[stratum] > 0) & (weight != 0)
        a, b, stratum = (value * weight)[kept], weight[kept], stratum[kept]
        if cluster is not None:
            codes = own_cluster_if_none(cluster[kept])
            entry, stratum = group(codes, stratum)
            a, b = (np.bincount(entry, each, len(stratum)).astype(np.float64) for each in (a, b))
            cluster = np.empty(len(stratum), np.intp)
            cluster[entry] = codes
            cluster = group(cluster, np.zeros_like(cluster))[0]
        thin = (np.bincount(stratum, minlength=len(shares)) < RELIABLE_FROM) & (shares > 0)
        return cls(
            a=a,
            b=b,
            stratum=stratum,
            copies=np.ones(len(b)),
            cluster=cluster,
            shares=shares,
            thin=thin,
            weighted=weighted,
        )

    def total(self, each: Floats) -> Floats:
        return totals(self.stratum, each * self.copies, len(self.shares))

    def point(self, empty_as: float | None = None) -> float:
        size = self.total(self.b)
        with np.errstate(invalid="ignore"):
            means = np.where(size == 0, np.nan if empty_as is None else empty_as, self.total(self.a) / size)
        return float(np.clip((self.shares * means)[self.shares > 0].sum(), 0, 1))

    @property
    def effective(self) -> float:
        with np.errstate(all="ignore"):
            spread = (self.shares**2 * self.total(self.b**2) / self.total(self.b) ** 2)[self.shares > 0]
        return float(1 / spread.sum())

    def with_unplaced(self, weight: float, each: float, value: int) -> list["Strata"]:
        """With items of this total weight and one value.

        First they are shared out so as to move the figure furthest. Then, since that need not move its limit
        furthest, they are tried in each of the strata that they would move most.
        """
        if not weight:
            return [self]
        if np.isnan(weight) or np.isnan(self.b).any():
            return [replace(self, b=self.b * np.nan)]
        size, passed, items = self.total(self.b), self.total(self.a), np.ceil(weight / each - 1e-9)
        pull = self.shares * np.maximum(size - passed if value else passed, 0)
        moves = np.round(pull / np.maximum(size * (size + weight), 1e-300), 12)
        hosts = [at for at in np.argsort(-moves, kind="stable")[:_STRATA_TRIED] if self.shares[at]]
        ways = [
            _shared_out(pull / each, size / each, items),
            *(items * (np.arange(len(size)) == at) for at in hosts),
        ]
        return [self._with_items(counts, each, value) for counts in ways]

    def _with_items(self, counts: Floats, each: float, value: int) -> "Strata":
        at = np.flatnonzero(counts)
        if self.cluster is None:
            return self._with(at, np.full(len(at), each), value, counts[at])
        return self._with(at, counts[at] * each, value)

    def _with(self, strata: Ints, size: Floats, value: int, copies: Floats | None = None) -> "Strata":
        """Where there are clusters, the new entries form one."""
        cluster = self.cluster
        return replace(
            self,
            a=np.append(self.a, size * value),
            b=np.append(self.b, size),
            stratum=np.append(self.stratum, strata),
            copies=np.append(self.copies, np.ones(len(strata)) if copies is None else copies),
            cluster=None
            if cluster is None
            else np.append(cluster, [cluster.max(initial=-1) + 1] * len(strata)).astype(np.intp),
        )

    def limits(self, tail: float) -> Range:
        if np.isnan(self.b).any():
            return 0.0, 1.0
        return self._lower(tail), 1 - replace(self, a=self.b - self.a)._lower(tail)

    def _lower(self, tail: float) -> float:
        shares = np.where(self.thin, 0, self.shares)
        if not (shares * self.total(self.a)).any():
            return 0.0
        grown = self._with_worst(shares)
        h, size = grown.stratum, np.maximum(grown.total(grown.b), 1e-300)
        means = grown.total(grown.a) / size
        # How far the figure would fall without each entry, and then without each cluster.
        rest = size[h] - grown.b
        change = shares[h] * (grown.a - means[h] * grown.b) / np.where(rest > 0, rest, np.inf)
        copies = grown.copies * (shares[h] > 0)
        if grown.cluster is not None:
            change, copies = (
                totals(grown.cluster, each, grown.cluster.max() + 1) for each in (change, copies)
            )
            copies = np.sign(copies)
        count = copies.sum()
        pull = (count - 1) * (change - (change * copies).sum() / count)
        moments = np.array(
            [(shares * means).sum(), *((pull**n * copies).sum() / count for n in (2, 3)), count]
        )
        return float(np.clip(lower_edge(moments[:1], moments[1:2], moments[2:3], moments[3:], tail)[0], 0, 1))

    def _with_worst(self, shares: Floats) -> "Strata":
        """With one more cluster that fails throughout, in the stratum or the linked strata where it costs most."""
        size, power = self.total(self.b), 2 + self.weighted
        with np.errstate(invalid="ignore"):
            added = self.total(self.b**power) / self.total(self.b ** (power - 1))
            cost = np.nan_to_num(shares * self.total(self.a) / size * added / (size + added))
        at = np.argmax(cost, keepdims=True)
        if self.cluster is not None:
            linked = np.unique(self.stratum[np.bincount(self.cluster)[self.cluster] > 1])
            at = linked if cost[linked].sum() > cost.max() else at
        return self._with(at, added[at], 0)


def _shared_out(pull: Floats, size: Floats, items: float) -> Floats:
    """How many of the items go to each stratum, where its j-th moves the figure by pull / (size + j) (size + j - 1)."""

    def counts(level: float) -> Floats:
        found: Floats = np.clip(np.floor(np.sqrt(pull * 2.0**level + 0.25) - size + 0.5), 0, items)
        return found * (pull > 0)

    low, high = -200.0, 400.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if counts(middle).sum() >= items else (middle, high)
    return counts(high)
