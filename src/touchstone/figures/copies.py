"""Copies of an item count as one cluster, and the extra ones must not give it more weight than the others."""

import numpy as np

from touchstone.estimators.intervals import Bools, Floats, Ints
from touchstone.figures.cells import Grouping
from touchstone.figures.pack_rows import PackRows, Tally


def without_extras(pack: PackRows, tally: Tally, values: Floats, grouping: Grouping) -> list[Bools]:
    """Ways to keep equally many copies of each item of a cell. None is needed where they are already even.

    The first by id are kept. Where only some items were copied, that is not the design, and they may have
    been asked again for their result: so the lowest are kept too, and then the highest.
    """
    if pack.copies is None:
        return []
    cell = _cells(pack, pack.copies, grouping)
    items = pack.id_order[tally.expected[pack.id_order] > 0].astype(np.intp)
    size, cells = len(pack.rows), int(cell.max()) + 1
    original = np.where(pack.copies < 0, pack.copies.max() + 1 + np.arange(size), pack.copies)
    names, group, copies = np.unique(
        (original * cells + cell)[items], return_inverse=True, return_counts=True
    )
    fewest = np.full(cells, size)
    np.minimum.at(fewest, names % cells, copies)
    allowed = fewest[names % cells]
    if (copies == allowed).all():
        return []
    by_design = (np.bincount(names % cells, np.where(copies > 1, 1, -1), cells) > 0)[cell[items]]
    unsure = (np.isnan(values) | (tally.observed < tally.expected))[items]
    first, found = np.cumsum(copies) - copies, []
    for sign in (0,) if by_design.all() else (0, 1, -1):
        order = np.lexsort(
            (np.where(by_design | (sign == 0), 0, np.where(unsure, -np.inf, sign * values[items])), group)
        )
        kept = np.ones(size, np.bool_)
        kept[items[order]] = np.arange(len(items)) - first[group[order]] < allowed[group[order]]
        found.append(kept)
    return found


def _cells(pack: PackRows, copies: Ints, grouping: Grouping) -> Ints:
    """Each item's cell. One that states no group is counted with a copy of it that does."""
    cell, unset = grouping.cell, grouping.unset
    if unset is not None:
        stated, home = (copies >= 0) & ~unset, np.full(copies.max() + 2, -1)
        np.maximum.at(home, copies[stated], cell[stated])
        cell = np.where(unset & (home[copies] >= 0), home[copies], cell)
    if (mix := pack.expected.mix) and mix.in_cells:  # each part of a composite has its fixed share
        part, parts = pack.stratum(mix.key)
        cell = cell * len(parts) + part
    return cell
