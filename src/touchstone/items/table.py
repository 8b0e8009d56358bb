"""Validated rows, as columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from touchstone.errors import Problem, raise_errors
from touchstone.items.fields import LATER
from touchstone.text import suggestion


@dataclass(frozen=True, kw_only=True, eq=False)
class Items:
    """`frame` has one row for each row of the source, in its order, and always these columns:

    line          UInt32   from 1; a frame's rows are numbered in the same way
    pack_id       Enum     null where the rows name no pack
    item_id       String
    item          UInt32   one code for each pack and item id, from 0 in order of first appearance
    replicate     UInt32
    cluster       String   the same on all rows of an item; may be null
    cluster_code  UInt32   as `item`, for clusters; an item in no cluster is one by itself
    error         Boolean  such a row has no outcome, score or confidence, but keeps its costs
    confidence    Float64

    Then `fingerprint` (String), only if some row has one; it may differ between an item's rows.
    Then `weight` (Float64), likewise; NaN where a row holds anything but a number from 0 up.
    Then, sorted by name: `stratum.<key>` (Enum of sorted values, the same on all rows of an item),
    `outcome.<name>` (Boolean), `score.<name>` and `cost.<name>` (finite Float64). Missing is null.
    """

    frame: pl.DataFrame
    path: Path | None = None
    sha256: str | None = None
    warnings: tuple[Problem, ...] = ()
    # Keys whose value differs between an item's rows. They have no column.
    varying_strata: Mapping[str, Problem] = field(default_factory=dict)
    written: pl.DataFrame | None = None  # the rows as `read_rows` gave them, if they were asked for

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def packs(self) -> list[str | None]:
        packs: list[str | None] = self.frame["pack_id"].unique().sort().to_list()
        return packs

    @cached_property
    def strata(self) -> list[str]:
        return self._names("stratum.")

    @cached_property
    def outcomes(self) -> list[str]:
        return self._names("outcome.")

    @cached_property
    def scores(self) -> list[str]:
        return self._names("score.")

    @cached_property
    def costs(self) -> list[str]:
        return self._names("cost.")

    @property
    def passed_over(self) -> list[Problem]:
        """The warnings of columns or fields not analysed: the likeliest cause of a name that is not found."""
        return [each for each in self.warnings if each.code == "unknown_fields"]

    def _names(self, prefix: str) -> list[str]:
        return [column.removeprefix(prefix) for column in self.frame.columns if column.startswith(prefix)]

    def of_pack(self, pack_id: str | None) -> Self:
        """One pack's rows, coded from 0 again, without the names that only other packs have values for."""
        if self.packs == [pack_id]:
            return self
        rows = self.frame[self._rows_of_packs.get(pack_id, slice(0))]
        foreign = [
            column.name
            for column in rows
            if ("." in column.name or column.name in LATER) and column.null_count() == rows.height
            if self.frame[column.name].null_count() < len(self)
        ]
        recoded = (pl.col("item", "cluster_code").rank("dense") - 1).cast(pl.UInt32)
        return replace(self, frame=rows.drop(foreign).with_columns(recoded), written=None)

    @cached_property
    def _rows_of_packs(self) -> dict[str | None, pl.Series]:
        """Found once, so that time does not grow with packs times rows."""
        found = self.frame.select("pack_id").with_row_index("row").group_by("pack_id").agg("row")
        return dict(zip(found["pack_id"], found["row"], strict=True))

    def check_strata(self, keys: Iterable[str], declared: Iterable[str] = ()) -> None:
        """Refuse keys that the items cannot be grouped by. A `declared` key need not be on any row."""
        known = {*self.strata, *declared}
        raise_errors(
            self.varying_strata.get(key)
            or Problem(
                "stratum_unknown", f"No row has a stratum named {key!r}.", suggestion(key, known), subject=key
            )
            for key in keys
            if key not in known or key in self.varying_strata
        )
