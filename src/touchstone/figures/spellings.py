"""Ids and stratum values that are spelt differently and mean the same."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl

from touchstone.estimators.intervals import Ints
from touchstone.items.codes import dense_codes
from touchstone.items.spellings import folded

_NOT_PLAIN = r"^\s|\s$|[^\x00-\x7f]|[A-Z]|^0\d|\.0+$"


def plain_ids(ids: pl.Series, *, keep_case: bool = False) -> pl.Series:
    """Without what spreadsheets and editors change: case, outer spaces, composition, and 007 or 7.0 for 7."""
    if not ids.str.contains(_NOT_PLAIN).any():
        return ids
    if (ids.str.len_bytes() != ids.str.len_chars()).any():
        ids = ids.str.normalize("NFC")
    ids = ids.str.strip_chars() if keep_case else ids.str.strip_chars().str.to_lowercase()
    return ids.str.replace(r"^0*(\d+)(?:\.0+)?$", "$1") if ids.str.contains(r"^0\d|\.0+$").any() else ids


def shared_codes(texts: pl.Series) -> Ints | None:
    """One code for the entries that share a text, and -1 for the rest. None if no two share one."""
    if texts.drop_nulls().hash().n_unique() == texts.count():
        return None
    codes = dense_codes(texts.fill_null("").to_frame()).to_numpy().astype(np.intp)
    shared = (np.bincount(codes)[codes] > 1) & texts.is_not_null().to_numpy()
    return np.where(shared, codes, -1) if shared.any() else None


def respelt_codes(codes: Ints, values: list[str | None], declared: Collection[str]) -> Ints:
    """Spellings of one value take the declared one, or else the commonest. Declared ones stay apart."""
    alike = defaultdict(list)
    for code, value in enumerate(folded(pl.Series(values, dtype=pl.String)).to_list()):
        alike[value and value.casefold()].append(code)
    if len(alike) == len(values):
        return codes
    items, spelling = np.bincount(codes, minlength=len(values)), np.arange(len(values), dtype=codes.dtype)
    for group in alike.values():
        chosen = max(group, key=lambda code: (values[code] in declared, items[code]))
        spelling[[code for code in group if values[code] not in declared]] = chosen
    return spelling[codes]
