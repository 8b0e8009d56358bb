"""One pack's rows by item: what they lack, and which are alike."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from touchstone.estimators.clusters import joined
from touchstone.estimators.intervals import Bools, Floats, Ints
from touchstone.figures import rostered
from touchstone.figures.classifier import with_classifier
from touchstone.figures.expectations import Expected
from touchstone.figures.spellings import respelt_codes, shared_codes
from touchstone.figures.weights import item_weights
from touchstone.items.spellings import plain_ids
from touchstone.items.table import Items
from touchstone.text import normal_form

_FEWEST_IN_A_GROUP = 10  # on average; smaller groups are often in order by chance


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """Rows that were expected and are not there."""

    replicates: int  # expected
    by_item: Ints | None = None  # of items that have other rows
    items: int = 0  # items with no row at all; each lacks `replicates` rows
    # Where replicates sample different items, an absent row may be of any item, seen or not.
    stray: int = 0
    open_ended: bool = False

    @property
    def unplaced(self) -> int:
        """Rows that may belong to any cell."""
        return self.items * self.replicates + self.stray


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One metric, with an entry for each item."""

    total: Floats
    mean: Floats  # NaN where nothing was observed
    observed: Ints
    missing: Ints | None  # None if no item that has rows lacks a value
    # Of the rows: those with a value, and those that ought to have one.
    seen: Bools | slice = field(default_factory=lambda: slice(None))
    due: Bools | slice = field(default_factory=lambda: slice(None))

    def filled(self, value: float) -> Floats:
        """Each item's mean if all its missing values were `value`."""
        if self.missing is None:
            return self.mean
        known, share = self._parts
        return known + value * share

    @cached_property
    def _parts(self) -> tuple[Floats, Floats]:
        """Of each item: what its observed values add to that mean, and the share that is missing."""
        with np.errstate(invalid="ignore"):
            share = (self.expected - self.observed) / self.expected
        return np.nan_to_num(self.mean) * (1 - share), share

    def only(self, kept: Bools, item: Ints) -> "Tally":
        """As if the metric applied to these items alone. `item` is that of each row."""
        seen, due = (
            kept[item] & (True if isinstance(each, slice) else each) for each in (self.seen, self.due)
        )
        return Tally(
            total=np.where(kept, self.total, 0),
            mean=np.where(kept, self.mean, np.nan),
            observed=self.observed * kept,
            missing=None if self.missing is None else self.missing * kept,
            seen=seen,
            due=due,
        )

    @cached_property
    def expected(self) -> Ints:
        return self.observed if self.missing is None else self.observed + self.missing


class PackRows:
    """One pack's rows (`Items.of_pack`) beside what was expected of it."""

    revised_checks = True  # the checks on its assumptions are of their second version

    def __init__(self, pack_id: str | None, items: Items, expected: Expected) -> None:
        self.pack_id = pack_id
        self.sources = {pack_id}  # the packs that its rows came from, which for a composite are several
        self.items = items = rostered.completed(items, pack_id, expected.roster, expected.prices)
        expected = dataclasses.replace(expected, roster=None, prices={})  # these are in the rows now
        self.expected = with_classifier(expected, items)
        self.item: Ints = items.frame["item"].to_numpy().astype(np.intp)
        self.error: Bools = items.frame["error"].to_numpy()
        self.rows: Ints = np.bincount(self.item)  # of each item
        self._strata: dict[str, tuple[Ints, list[str | None]]] = {}

    @property
    def unanswered(self) -> int:
        """The error rows that stand in for items of the roster."""
        return self.items.frame["line"].null_count()

    def column(self, name: str) -> Floats:
        """A value for each row, NaN where it is missing."""
        if name not in self.items.frame.columns:
            return np.full(len(self.item), np.nan)
        return self.items.frame[name].cast(float).to_numpy()

    def stratum(self, key: str) -> tuple[Ints, list[str | None]]:
        """Each item's code, and the value that each code stands for."""
        if key not in self.items.strata:
            return np.zeros(len(self.rows), np.intp), [None]
        if key not in self._strata:
            column = self.items.frame[f"stratum.{key}"]
            assert isinstance(column.dtype, pl.Enum)
            values, codes = [*column.dtype.categories.to_list(), None], column.to_physical()
            if column.has_nulls():
                codes = codes.cast(pl.UInt32).fill_null(len(values) - 1)
            self._strata[key] = self.one_spelling(key, self.of_items(codes.to_numpy()), values), values
        # Kept in their narrow type, and widened for arithmetic.
        narrow, values = self._strata[key]
        return narrow.astype(np.intp), values

    def one_spelling(self, key: str, codes: Ints, values: list[str | None]) -> Ints:
        """Or failures that are spelt `Yo` would leave the cell `yo` flawless."""
        return respelt_codes(codes, values, {*map(normal_form, self.expected.strata.get(key) or ())})

    def of_items(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """What is the same on all rows of an item, once for each item."""
        return by_row[self.example_row]

    @cached_property
    def example_row(self) -> NDArray[np.uint32]:
        row = np.empty(len(self.rows), np.uint32)
        row[self.item] = np.arange(len(self.item), dtype=np.uint32)
        return row

    @cached_property
    def ids(self) -> pl.Series:
        return self.items.frame["item_id"].gather(pl.Series(self.example_row))

    @cached_property
    def fingerprints(self) -> pl.Series | None:
        """Of each item: the least, if its rows have several."""
        frame = self.items.frame
        if "fingerprint" not in frame.columns:
            return None
        if len(self.rows) == len(self.item):
            return frame["fingerprint"].gather(pl.Series(self.example_row))
        return frame.group_by("item").agg(pl.col("fingerprint").min()).sort("item")["fingerprint"]

    @cached_property
    def copies(self) -> Ints | None:
        """As `cluster`, for items that ask the same thing, or whose ids are one id spelt in two ways."""
        plain = plain_ids(self.ids)
        by_id = None if plain is self.ids else shared_codes(plain)
        return joined(by_id, None if self.fingerprints is None else shared_codes(self.fingerprints))

    @property
    def respelt_items(self) -> int:
        """Second spellings of an id, which cannot make up for absent items. Ids may rightly differ in case."""
        return 0 if self.copies is None else len(self.ids) - plain_ids(self.ids, keep_case=True).n_unique()

    @cached_property
    def cluster(self) -> Ints | None:
        """Of each item, -1 for one in no cluster; None if no item is in one."""
        return joined(self.declared_cluster, self.copies)

    @cached_property
    def declared_cluster(self) -> Ints | None:
        frame = self.items.frame
        if frame["cluster"].null_count() == frame.height:
            return None
        code = self.of_items(frame["cluster_code"].to_numpy()).astype(np.intp)
        code = np.where(self.of_items(frame["cluster"].is_null().to_numpy()), -1, code)
        return self.one_name(code) if frame["cluster"].dtype == pl.String else code

    def one_name(self, cluster: Ints) -> Ints | None:
        """Or a cluster that is spelt in two ways would count as two independent ones."""
        names = self.items.frame["cluster"].gather(pl.Series(self.example_row))
        plain = plain_ids(names)
        if plain is names or plain.n_unique() == names.n_unique():
            return cluster
        return joined(cluster, shared_codes(plain))

    @cached_property
    def weight(self) -> Floats | None:
        """Of each item, NaN where it is not known; None if no row has one."""
        return item_weights(self.items, self.item, self.only_errors) if "weight" in self.items.frame else None

    @cached_property
    def only_errors(self) -> Bools:
        """Items of which every row is an error."""
        return np.asarray(self.count(self.error) == self.rows)

    @cached_property
    def replicates(self) -> dict[int, int]:
        """The rows in each replicate, in order."""
        return dict(sorted(self.items.frame["replicate"].value_counts().rows()))

    @cached_property
    def replicate(self) -> Ints:
        """Each row's place in `replicates`."""
        numbers = self.items.frame["replicate"].to_numpy().astype(np.intp)
        if max(self.replicates, default=0) < len(self.replicates):
            return numbers
        return np.searchsorted(np.array(list(self.replicates)), numbers)

    @cached_property
    def id_order(self) -> Ints:
        """The items, sorted by id: an order that does not depend on that of the rows."""
        return self.ids.arg_sort().to_numpy().astype(np.intp)

    @cached_property
    def sorted_by_result(self) -> bool:
        """The ids were given after sorting by a result, so that their order says nothing of a shared source."""
        by_number = self.ids.to_frame().select(pl.arg_sort_by(pl.col("item_id").str.len_bytes(), "item_id"))
        keys = [self.stratum(key)[0] for key in self.items.strata]
        groups = [[], *([each] for each in keys), keys]
        results = [
            name for name in self.items.frame.columns if name.startswith(("outcome.", "score.", "confidence"))
        ]
        means = [self.tally(self.column(name)).mean for name in results]
        return any(
            _in_order(means, order, group)
            for order in (by_number.to_series().to_numpy(), self.id_order)
            for group in groups
        )

    @property
    def size_is_stated(self) -> bool:
        """A number that the rows exceed is wrong, and so cannot show that any are absent."""
        return self.expected.items is not None and self.expected.items >= max(
            self.replicates.values(), default=0
        )

    @property
    def may_sample(self) -> bool:
        """Whether replicates with different items may have drawn them so, and not lost the others."""
        return self.expected.items is not None or len(set(self.replicates.values())) == 1

    @cached_property
    def shortfall(self) -> Shortfall:
        expected, seen = self.expected, self.replicates
        if expected.uneven_repeats and not expected.open_ended:
            return Shortfall(replicates=1, items=max((expected.items or 0) - len(self.rows), 0))
        # A pack's own repeats widen each planned replicate into several.
        width = (
            -(-(max(seen, default=0) + 1) // expected.merged_replicates) if expected.merged_replicates else 1
        )
        replicates = max(len(seen), expected.replicates * width)
        each = max(expected.items + self.respelt_items if expected.items else 0, *seen.values(), 0)
        each = each if self.may_sample else max(each, len(self.rows))
        absent = each * replicates - len(self.item)
        if expected.open_ended:
            return Shortfall(replicates=replicates, stray=max(absent, 1), open_ended=True)
        if len(self.rows) > each or not absent:
            return Shortfall(replicates=replicates, stray=absent)
        return Shortfall(replicates=replicates, by_item=replicates - self.rows, items=each - len(self.rows))

    @property
    def due(self) -> Ints:
        """The rows that each item should have."""
        return self.rows if self.shortfall.by_item is None else self.rows + self.shortfall.by_item

    def count(self, chosen: Bools) -> Ints:
        """How many of each item's rows are chosen."""
        return np.bincount(self.item[chosen], minlength=len(self.rows))

    def errors_with(self, values: Floats) -> int:
        """The error rows that have a value, as they may for a cost."""
        return int(np.count_nonzero(~np.isnan(values[self.error])))

    def tally(self, values: Floats, excused: Bools | bool = False) -> Tally:
        """A blank is missing unless its row is `excused`, which an error row or an absent one never is."""
        blank = np.isnan(values)
        observed, missing = self.rows, self.shortfall.by_item
        rows: dict[str, Any] = {}
        if blank.any():
            rows = {"seen": ~blank, "due": ~blank | self.error | np.logical_not(excused)}
            values = np.where(blank, 0, values)
            observed = self.rows - self.count(blank)
            lacking = self.count(blank & rows["due"])
            missing = lacking if missing is None else lacking + missing
        total = np.bincount(self.item, values, len(self.rows)).astype(np.float64, copy=False)
        with np.errstate(invalid="ignore"):
            mean = total / observed
            if np.isinf(total).any():
                mean = np.bincount(self.item, values / observed[self.item]).astype(np.float64, copy=False)
        any_missing = missing is not None and missing.any()
        return Tally(
            total=total, mean=mean, observed=observed, missing=missing if any_missing else None, **rows
        )

    def replicate_alone(self, number: int, values: Floats, whole: Tally) -> Tally:
        """The tally of one replicate. An item with no value in it is missing there if it lacks any in `whole`."""
        inside = self.replicate == number
        alone = self.tally(np.where(inside, values, np.nan))
        lacking = (alone.observed == 0) & (whole.observed < whole.expected)
        return dataclasses.replace(
            alone,
            missing=lacking.astype(np.intp) if lacking.any() else None,
            due=inside & (~np.isnan(values) | lacking[self.item]),
        )

    def missing(self, tally: Tally) -> int:
        """All the values that the metric lacks."""
        return self.shortfall.unplaced + (0 if tally.missing is None else int(tally.missing.sum()))


def _in_order(results: list[Floats], order: Ints, keys: list[Ints]) -> bool:
    """Whether some result only rises, or only falls, within each group of these keys."""
    if keys:
        order = order[np.lexsort([each[order] for each in keys])]
    group = np.cumsum(np.diff([each[order] for each in keys], prepend=0).any(axis=0)) if keys else order * 0
    if (group.max(initial=0) - group.min(initial=0)) * _FEWEST_IN_A_GROUP > len(order):
        return False
    for values in (each[order] for each in results):
        seen = ~np.isnan(values)
        steps = np.diff(values[seen])[np.diff(group[seen]) == 0]
        if (steps > 0).any() != (steps < 0).any():
            return True
    return False
