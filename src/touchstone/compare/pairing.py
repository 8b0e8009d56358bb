"""The items of both sides on one list."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from touchstone.contracts.comparison import ItemList
from touchstone.errors import TouchstoneError
from touchstone.estimators.clusters import joined
from touchstone.estimators.intervals import Bools, Floats, Ints
from touchstone.figures.assumptions import Checks
from touchstone.figures.cells import Grouping
from touchstone.figures.expectations import Expected
from touchstone.figures.pack_rows import PackRows
from touchstone.items.codes import dense_codes, enumerated
from touchstone.items.spellings import plain_ids
from touchstone.items.table import Items


class Pairing:
    """`union` has a row for each item of either side. Its strata are the base's, or else the candidate's."""

    def __init__(self, base: PackRows, candidate: PackRows, keys: Collection[str]) -> None:
        self.sides = (base, candidate)
        self.checks = (Checks(base), Checks(candidate))
        ids = [side.ids for side in self.sides]
        if ids[0].equals(ids[1]):
            codes = np.tile(np.arange(len(ids[0])), 2)
        else:
            codes = dense_codes(pl.concat(ids).to_frame()).to_numpy().astype(np.intp)
        # One id for two questions is two items.
        self.asked_otherwise = _asked_otherwise(base, candidate, codes[len(ids[0]) :])
        if self.asked_otherwise.any():
            apart = pl.Series("apart", np.append(np.zeros(len(ids[0]), np.bool_), self.asked_otherwise))
            codes = dense_codes(pl.DataFrame([pl.concat(ids), apart])).to_numpy().astype(np.intp)
        # For each side: where each of its items is on the list, and which items of the list it has.
        self.places: Sequence[Ints] = np.split(codes, [len(ids[0])])
        self.size = int(codes.max(initial=-1)) + 1
        self.has: Sequence[Bools] = [np.bincount(place, minlength=self.size) > 0 for place in self.places]
        self.shared = int((self.has[0] & self.has[1]).sum())
        self.ids = pl.concat([ids[0], ids[1].filter(self.places[1] >= len(ids[0]))])
        self.relabelled: dict[str, int] = {}  # by key, the items to which the sides give different values
        if base.expected.mix != candidate.expected.mix:
            cause = "The two plans do not weigh their strata or parts alike, so their figures mean different things."
            remedy = "Freeze the same `mix` or composite in both, with the same range for each part."
            raise TouchstoneError.of("weights_differ", cause, remedy)
        keys = [*keys, base.expected.mix.key] if base.expected.mix else keys
        self.union = type(base)(None, Items(frame=self._frame(keys)), self._expected())
        self.union.copies = None  # each side has found its own

    @property
    def paired(self) -> bool:
        """By the smaller side, so that dropping items from one side cannot end the pairing."""
        return self.shared * 2 >= min(len(place) for place in self.places)

    @property
    def respelt(self) -> bool:
        """The sides have more items in common than their ids show."""
        base, candidate = self.sides
        same = (
            plain_ids(candidate.ids).is_in(plain_ids(base.ids).implode()).to_numpy() & ~self.asked_otherwise
        )
        if base.fingerprints is not None and candidate.fingerprints is not None:
            same = (
                same | candidate.fingerprints.is_in(base.fingerprints.implode()).fill_null(False).to_numpy()
            )
        return int(same.sum()) > self.shared

    def spread(self, side: int, by_item: Floats | Ints, otherwise: float) -> Floats:
        """A side's figure for each of its items, in the list's order."""
        listed = np.full(self.size, otherwise, dtype=np.float64)
        listed[self.places[side]] = by_item
        return listed

    def unanswered(self, side: int) -> Ints:
        """For each of a side's items, the rows that only the other side shows it to lack.

        By itself, a side with different rows left out of each replicate looks like one that sampled them.
        """
        own, other = self.sides[side], self.sides[1 - side]
        if own.shortfall.by_item is not None or own.expected.uneven_repeats or other.expected.uneven_repeats:
            return np.zeros_like(own.rows)
        share = self.spread(1 - side, other.due, 0)[self.places[side]].astype(np.intp)
        due = share * own.shortfall.replicates // other.shortfall.replicates
        return np.asarray(np.maximum(due - own.rows, 0))

    def own_grouping(self, side: int, grouping: Grouping) -> Grouping:
        place = self.places[side]
        return replace(
            grouping,
            cell=grouping.cell[place],
            unset=None if grouping.unset is None else grouping.unset[place],
        )

    def listed(self, chosen: Bools) -> ItemList:
        return ItemList(count=int(chosen.sum()), ids=tuple(self.ids.filter(chosen).sort().to_list()))

    def _frame(self, keys: Collection[str]) -> pl.DataFrame:
        failed = [self.spread(at, side.only_errors.astype(np.intp), 1) for at, side in enumerate(self.sides)]
        numbers = np.arange(self.size, dtype=np.uint32)
        columns = {"item": numbers, "replicate": numbers * 0, "error": failed[0] * failed[1] > 0}
        strata = {f"stratum.{key}": self._stratum(key) for key in keys}
        cluster = self._clusters()
        clusters = {"cluster": cluster, "cluster_code": cluster.fill_null(0)}
        return pl.DataFrame({**columns, **strata, **clusters, **self._weights()})

    def _weights(self) -> dict[str, pl.Series]:
        """Both sides must weigh an item alike, or a change of weights would pass for a change of results."""
        given = [
            self.spread(at, side.weight, np.nan)
            for at, side in enumerate(self.sides)
            if side.weight is not None
        ]
        remedy = "Give each item the same weight on both sides."
        if len(given) == 1:
            raise TouchstoneError.of("weights_differ", "Only one side's rows have weights.", remedy)
        if not given:
            return {}
        base, candidate = given
        both = ~np.isnan(base + candidate)
        if base[both].any() and candidate[both].any():
            candidate = candidate * (base[both].sum() / candidate[both].sum())
        if self.paired and (differing := both & ~np.isclose(base, candidate, rtol=1e-6, atol=0)).any():
            message = f"The sides weigh their items differently, such as {self.listed(differing).ids[0]!r}."
            raise TouchstoneError.of("weights_differ", message, remedy)
        weight = pl.Series(np.where(np.isnan(base), candidate, base), nan_to_null=True)
        return {"weight": weight, "line": pl.Series(np.arange(self.size)), "item_id": self.ids}

    def _columns(self, name: str) -> list[pl.Series]:
        """Each side's text for each item of the list."""
        found = []
        for at, side in enumerate(self.sides):
            column = side.items.frame.get_column(name, default=pl.Series(dtype=pl.String))
            rows = pl.Series(self.spread(at, side.example_row, np.nan), nan_to_null=True).cast(pl.UInt32)
            found.append(column.gather(rows).cast(pl.String) if len(column) else column.clear(self.size))
        return found

    def _stratum(self, key: str) -> pl.Series:
        base, candidate = self._columns(f"stratum.{key}")
        if differing := int((base != candidate).sum()):
            self.relabelled[key] = differing
        return enumerated(base.zip_with(base.is_not_null(), candidate))

    def _clusters(self) -> pl.Series:
        """Items that share a cluster on either side share one here."""
        found = joined(*(self.spread_clusters(at, side.cluster) for at, side in enumerate(self.sides)))
        if found is None:
            return pl.Series(dtype=pl.Int64).clear(self.size)
        return pl.Series(found).set(pl.Series(found < 0), None)

    def spread_clusters(self, side: int, cluster: Ints | None) -> Ints | None:
        return None if cluster is None else self.spread(side, cluster, -1).astype(np.intp)

    def _expected(self) -> Expected:
        """The items that a side lacks may be the other's extra ones, so only the rest are absent from both."""
        declared: dict[str, tuple[str, ...]] = {}
        for side in self.sides:
            for key, values in side.expected.strata.items():
                declared[key] = tuple(dict.fromkeys([*declared.get(key, ()), *(values or ())]))
        planned = (len(side.rows) + side.shortfall.items for side in self.sides)
        return Expected(items=max(self.size, *planned), strata=declared)


def _asked_otherwise(base: PackRows, candidate: PackRows, place: Ints) -> Bools:
    """The candidate's items whose id has another fingerprint in the base. The base's items come first in `place`."""
    if base.fingerprints is None or candidate.fingerprints is None:
        return np.zeros(len(place), np.bool_)
    theirs = base.fingerprints.gather(np.minimum(place, len(base.rows) - 1))
    return np.asarray(
        (theirs != candidate.fingerprints).fill_null(False).to_numpy() & (place < len(base.rows))
    )
