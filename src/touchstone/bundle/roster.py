"""The items that a selectable pack listed, and which of them each unit answers.

The order and the shares are a stored format, which docs/bundle-format.md sets out.
"""

import hashlib
from functools import cached_property
from pathlib import Path

import polars as pl

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.lock import LockedPack, Unit, listing_of
from touchstone.errors import TouchstoneError
from touchstone.items.merge import CheckedRows, check_frame
from touchstone.items.reader import read_rows

_LISTED = ("line", "item_id", "cluster", "fingerprint", "weight")


def check_roster(directory: Path, pack: LockedPack) -> CheckedRows:
    """Raises unless the listing in `directory` names each item once, within the plan's scope."""
    path = directory / names.ROSTER
    if not path.is_file():
        raise TouchstoneError.of(
            "no_roster",
            f"The pack declares `selectable: true`, and wrote no {names.ROSTER} when given `list_items`.",
            "Have it write one line for each item, or remove `selectable` from its manifest.",
        )
    frame = read_rows(path).frame
    listed = frame.select(name for name in frame.columns if name in _LISTED or name.startswith("stratum."))
    return check_frame(listed, (), listing_of(pack), path)


class Roster:
    def __init__(self, pack: LockedPack, root_seed: int, listed: pl.DataFrame) -> None:
        self._pack, self._root_seed, self._listed = pack, root_seed, listed

    def __len__(self) -> int:
        return self._listed.height

    def share(self, unit: Unit) -> pl.Series:
        """The ids that are the unit's to answer, in the order in which they are handed out."""
        ids = self.frame["item_id"]
        if unit.look:
            ids = ids[self.size_at(unit.look - 1) : self.size_at(unit.look)]
        return ids.gather_every(self._pack.shards, unit.shard)

    def size_at(self, look: int) -> int:
        """The items that are due by that look: they are the first of `frame`."""
        return self._sizes[look] if self._pack.looks > 1 else len(self)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """As `Items.frame`. With looks, whole clusters are shuffled, alike in every pack of the plan."""
        if self._pack.looks == 1:
            return self._listed
        name = pl.coalesce("cluster:" + pl.col("cluster"), "item:" + pl.col("item_id"))
        keys = self._listed.select(f"{self._root_seed}:" + name).to_series().cast(pl.Binary).to_list()
        draws = pl.Series([hashlib.sha256(key).digest() for key in keys], dtype=pl.Binary)
        return self._listed.with_columns(draw=draws).sort("draw", maintain_order=True).drop("draw")

    @cached_property
    def _sizes(self) -> list[int]:
        starts = [*self.frame["cluster_code"].is_first_distinct().arg_true().to_list(), len(self)]
        looks = self._pack.looks
        return [starts[(len(starts) - 1) * look // looks] for look in range(looks + 1)]


def roster_of(record: RunRecord, pack: LockedPack) -> Roster:
    """The pack's listing has finished."""
    assert record.directory and record.lock
    if pack.id not in record.rosters_read:
        listed = check_roster(record.directory / names.unit_directory(names.listing_id(pack.id)), pack)
        record.rosters_read[pack.id] = Roster(pack, record.lock.root_seed, listed.items.frame)
    roster: Roster = record.rosters_read[pack.id]
    return roster


def share_of(record: RunRecord, unit: Unit) -> pl.Series | None:
    """None for a unit that chooses its own items."""
    return roster_of(record, unit.pack).share(unit) if unit.by_item else None
