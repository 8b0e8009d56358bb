"""Ids and stratum values that are spelt differently and mean the same."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

import numpy as np
import polars as pl

from touchstone.estimators.intervals import Ints
from touchstone.items.codes import dense_codes
from touchstone.items.spellings import folded


def shared_codes(texts: pl.Series) -> Ints | None:
    """One code for the entries that share a text, and -1 for the rest. None if no two share one."""
    if texts.drop_nulls().hash().n_unique() == texts.count():
        return None
    codes = dense_codes(texts.fill_null("").to_frame()).to_numpy().astype(np.intp)
    shared = (np.bincount(codes)[codes] > 1) & texts.is_not_null().to_numpy()
    return np.where(shared, codes, -1) if shared.any() else None


def respelt_codes(codes: Ints, values: list[str | None], declared: Collection[str]) -> Ints:
    """Spellings of one value take the declared one, or else the commonest. Declared ones stay apart."""
    if len(alike := _alike(tuple(values))) == len(values):
        return codes
    items, spelling = np.bincount(codes, minlength=len(values)), np.arange(len(values), dtype=codes.dtype)
    for group in alike:
        chosen = max(group, key=lambda code: (values[code] in declared, items[code]))
        spelling[[code for code in group if values[code] not in declared]] = chosen
    return spelling[codes]


@lru_cache(maxsize=16)  # every pack of a run has the same values
def _alike(values: tuple[str | None, ...]) -> list[list[int]]:
    alike = defaultdict(list)
    for code, value in enumerate(folded(pl.Series(values, dtype=pl.String)).to_list()):
        alike[value and value.casefold()].append(code)
    return list(alike.values())
