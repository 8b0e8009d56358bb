"""The cells of a grouping: those that items fall in, and those that ought to have had some."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from math import prod

import numpy as np
import polars as pl

from touchstone.contracts import limits
from touchstone.contracts.base import Cell
from touchstone.errors import TouchstoneError
from touchstone.estimators.clusters import Clusters, Membership, totals
from touchstone.estimators.intervals import Bools, Floats, Ints
from touchstone.figures.pack_rows import PackRows
from touchstone.text import normal_form

Values = tuple[str | None, ...]
_MEMBERSHIPS_KEPT = 3


@dataclass(frozen=True, kw_only=True)
class Grouping:
    keys: tuple[str, ...]
    cells: list[Cell]
    cell: Ints  # of each item; of no meaning for an item that lacks a key and has only errors
    unset: Bools | None  # the items that lack a key, if there are any
    # Two rows: a cell whose items lack some keys, and another cell that those items may belong to.
    kin: Ints
    undeclared: tuple[str, ...]  # the keys whose values are not known in advance

    def clusters(self, means: Floats, cluster: Ints | None, rows: Ints | None) -> Clusters:
        """As `to_clusters`. Most figures lack the same items, so the last few memberships are used again."""
        seen = ~np.isnan(means)
        found = next((each for each in self._recent.copy() if each.is_for(seen, cluster, rows)), None)
        if found is None:
            self._recent.appendleft(found := Membership(seen, self.cell, len(self.cells), cluster, rows))
        return found.of(means)

    @cached_property
    def _recent(self) -> deque[Membership]:
        return deque(maxlen=_MEMBERSHIPS_KEPT)

    def from_unset(self, by_item: Floats | Bools) -> Floats:
        """For each cell, the sum over the items that lack a key and may belong to it."""
        own = totals(self.cell, by_item.astype(np.float64), len(self.cells))
        return np.bincount(self.kin[1], own[self.kin[0]], len(self.cells)).astype(np.float64)


def grouping(pack: PackRows, keys: tuple[str, ...], metrics: int = 1) -> Grouping:
    columns = [pack.stratum(key) for key in keys]
    combination, example = _combinations([code for code, _ in columns], len(pack.rows))
    refuse_too_many(len(example), keys, metrics)
    spelled = [[values[code] for code in codes[example].tolist()] for codes, values in columns]
    seen: list[Values] = list(zip(*spelled, strict=True)) if keys else [()] * len(example)
    unset = np.array([None in values for values in seen], dtype=np.bool_)[combination]
    # An error that names no stratum says nothing about where its item belongs.
    unknown = unset & pack.only_errors if unset.any() else unset
    known = np.bincount(combination[~unknown], minlength=len(seen)) if unknown.any() else np.ones(len(seen))
    found = {values for values, items in zip(seen, known.tolist(), strict=True) if items}

    declared = [tuple(map(normal_form, pack.expected.strata.get(key) or ())) for key in keys]
    if not all(declared) and (unknown.any() or pack.shortfall.unplaced or not found):
        # What is missing may be all there was of a value that no row shows.
        found.add((None,) * len(keys))
    found |= _untested(found, declared, keys, metrics)
    ordered = sorted(found, key=lambda values: [(value is None, value) for value in values])
    number = {values: at for at, values in enumerate(ordered)}
    return Grouping(
        keys=keys,
        cells=[dict(zip(keys, values, strict=True)) for values in ordered],
        cell=np.array([number.get(values, 0) for values in seen], dtype=np.intp)[combination],
        unset=unset if unset.any() else None,
        kin=_kin(ordered) if unset.any() else np.empty((2, 0), np.intp),
        undeclared=tuple(key for key, values in zip(keys, declared, strict=True) if not values),
    )


def _kin(ordered: list[Values]) -> Ints:
    names = [str(at) for at in range(len(ordered[0]))]
    cells = pl.DataFrame(ordered, schema=dict.fromkeys(names, pl.String), orient="row").with_row_index("cell")
    cells = cells.with_columns(pl.col(names).rank("dense"), anywhere=0)
    pairs = [np.empty((0, 2), np.intp)]
    for states, lacking in cells.group_by(pl.col(name).is_not_null().alias(f"has {name}") for name in names):
        if not all(states):
            found = lacking.join(cells, on=["anywhere", *compress(names, states)])
            pairs.append(found["cell", "cell_right"].to_numpy())
    every = np.concatenate(pairs)
    return np.asarray(every[every[:, 0] != every[:, 1]].T)


def _combinations(columns: list[Ints], items: int) -> tuple[Ints, Ints]:
    """Number the combinations of codes that occur. Gives each item's, and an item that has each."""
    combination: Ints = np.zeros(items, np.intp)
    for codes in columns:
        paired = combination * (int(codes.max(initial=0)) + 1) + codes
        if paired.max(initial=0) <= 4 * items:
            combination = (np.cumsum(np.bincount(paired) > 0) - 1)[paired]
        else:
            combination = np.unique(paired, return_inverse=True)[1]
    example = np.empty(int(combination.max(initial=-1)) + 1, np.intp)
    example[combination] = np.arange(items)
    return combination, example


def _untested(
    found: set[Values], declared: list[tuple[str, ...]], keys: tuple[str, ...], metrics: int
) -> set[Values]:
    """Each combination of declared values that has no rows, crossed with what was seen of other keys."""
    fixed = [at for at, values in enumerate(declared) if values]
    free = [at for at, values in enumerate(declared) if not values]
    refuse_too_many(prod(len(declared[at]) for at in fixed), keys, metrics)
    tested = {tuple(values[at] for at in fixed) for values in found}
    lacking = [each for each in product(*(declared[at] for at in fixed)) if each not in tested]
    others = {tuple(values[at] for at in free) for values in found} if free else {()}
    refuse_too_many(len(found) + len(lacking) * len(others), keys, metrics)
    position = np.argsort([*fixed, *free]).tolist()
    return {tuple((*one, *other)[at] for at in position) for one in lacking for other in others}


def refuse_too_many(cells: int, keys: tuple[str, ...], metrics: int) -> None:
    if cells * max(metrics, 1) > limits.FIGURES:
        raise TouchstoneError.of(
            "too_many_cells",
            f"Grouping by {' x '.join(keys)} gives {cells:,} cells for each of {metrics:,} metrics, "
            f"past the limit of {limits.FIGURES:,} figures.",
            "Group by fewer keys, or by keys with fewer values.",
        )
