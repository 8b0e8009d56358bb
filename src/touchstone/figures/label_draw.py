"""The order in which a run's items are drawn for labelling.

Nobody chooses it: it follows from hashes. So `verify` can draw it again, a larger sample begins with the
smaller one, and docs/methods.md gives a recipe that never changes.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from touchstone.bundle.record import RunRecord
from touchstone.estimators.interface import Labels
from touchstone.estimators.intervals import Bools, Floats, Ints

_COINCIDENCE = 1e-6


def seed_of(record: RunRecord) -> str:
    return record.plan_hash or (record.imported.items_sha256 if record.imported else "")


class Draw:
    def __init__(self, frame: pl.DataFrame, seed: str) -> None:
        """`frame` holds the rows of one pack."""
        self._frame, self._start = frame, f"{seed}\0{frame['pack_id'].first() or ''!s}\0"
        self.item: Ints = frame["item"].to_numpy()
        items = frame.select("item", "item_id").unique("item", maintain_order=True)
        self._order = items["item"].to_numpy()[self._ranking(items["item_id"])]

    def items(self, eligible: Bools) -> Ints:
        """Those that have an eligible row, in the order in which they are drawn."""
        return np.asarray(self._order[np.isin(self._order, self.item[eligible])])

    def responses(self, eligible: Bools, items: Ints) -> Bools:
        """Of the eligible rows, the one that is drawn for each of these items."""
        rows = self._frame.select("item", "item_id", "replicate").with_row_index("row")
        rows = rows.filter(eligible & np.isin(self.item, items))
        names = (
            f"{item_id}\0{replicate}" for item_id, replicate in rows.select("item_id", "replicate").rows()
        )
        chosen = np.zeros(len(self.item), np.bool_)
        chosen[rows[self._ranking(names)].unique("item", keep="first")["row"].to_numpy()] = True
        return chosen

    def _ranking(self, names: Iterable[str]) -> Ints:
        digests = (hashlib.sha256(f"{self._start}{name}".encode()).digest()[:8] for name in names)
        return np.argsort(np.frombuffer(b"".join(digests), ">u8"), kind="stable")


def held_against(draw: Draw, labels: Labels, has_value: Bools) -> Labels:
    """The labels, marked if they are for the drawn sample. A drawn item that they pass over becomes a blank."""
    order = draw.items(has_value)
    listed = (labels.given + labels.blank > 0)[order]
    places = np.flatnonzero(listed)
    passed_over = order[: places[-1] + 1][~listed[: places[-1] + 1]]
    if len(passed_over) and not _is_no_coincidence(places, len(order)):
        return labels
    blank = labels.blank.copy()
    blank[passed_over] = 1
    # A label that names no response is about all of its item's, and so about the drawn one too.
    labelled = np.unique(draw.item[labels.rows & has_value])
    drawn = bool(labels.rows[draw.responses(has_value, labelled)].all())
    return replace(labels, blank=blank, drawn=drawn, left_out=len(passed_over))


def _is_no_coincidence(places: Ints, items: int) -> bool:
    """Whether too many of the labelled items come early in the order for them to have been chosen another way."""
    log_factorial = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, items + 1)))])

    def log_choose(n: Ints | int, k: Ints | int) -> Floats:
        return np.asarray(log_factorial[n] - log_factorial[k] - log_factorial[n - k])

    n, early, among = len(places), np.arange(1, len(places) + 1), places + 1
    chance = log_choose(among, early) + log_choose(items - among, n - early) - log_choose(items, n)
    return bool((chance[early * items > among * n] < np.log(_COINCIDENCE / n)).any())
