"""What a run's record adds to a pack's rows: the roster's items that have none, and money."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from touchstone.bundle.environment import spent
from touchstone.bundle.record import RunRecord
from touchstone.bundle.roster import roster_of
from touchstone.contracts.lock import LockedPack
from touchstone.contracts.money import MONEY, PRICED_PER, with_money
from touchstone.estimators.spending import look_tail
from touchstone.items.assembly import assemble
from touchstone.items.codes import enumerated
from touchstone.items.table import Items


def from_roster(record: RunRecord, pack: LockedPack) -> dict[str, Any]:
    """Fields of `Expected`. Unless a look stopped the run, every item is due, as at the last look."""
    if pack.id not in record.listed:
        return {}
    roster, look = roster_of(record, pack), record.look if record.stopped and pack.looks > 1 else pack.looks
    due = roster.frame.head(roster.size_at(look))
    unlisted = math.ceil(max((pack.items or 0) - len(roster), 0) * look / pack.looks)
    with_rows = [unit.replicate for unit in record.merged if unit.pack.id == pack.id]
    return {
        "items": due.height + unlisted,
        "roster": due,
        "open_ended": False,
        "merged_replicates": max(with_rows) + 1 if with_rows else None,
        "strata": {**pack.strata, **_not_reached(roster.frame, due, pack)},
        "tail": look_tail(look, pack.looks),
    }


def _not_reached(listed: pl.DataFrame, due: pl.DataFrame, pack: LockedPack) -> dict[str, tuple[str, ...]]:
    """A group that the run stopped short of is an empty cell, and could be the worst."""
    found = {}
    for name in listed.columns if due.height < listed.height else ():
        kind, _, key = name.partition(".")
        if kind == "stratum" and due[name].n_unique() < listed[name].n_unique():
            found[key] = tuple(
                dict.fromkeys([*(pack.strata.get(key) or ()), *listed[name].drop_nulls().unique().sort()])
            )
    return found


def superseded_costs(record: RunRecord, pack: LockedPack) -> dict[str, float]:
    """What was spent on rows that do not stand."""
    assert record.lock
    units = [unit for unit in record.troubled if unit.pack.id == pack.id]
    totals, merged = spent(record, units), {unit.run_id for unit in record.merged} if units else ()
    for unit in (unit for unit in units if unit.run_id in merged):
        for name, amount in record.ends[unit.run_id][-1].harvest.cost.items():
            totals[name] = totals.get(name, 0.0) - amount
    return with_money(totals, record.lock.prices(pack))


def completed(
    items: Items, pack_id: str | None, roster: pl.DataFrame | None, prices: Mapping[str, float]
) -> Items:
    items = items if roster is None else _with_roster(items, pack_id, roster)
    priced = [
        pl.col(f"cost.{name}") * prices[name] / PRICED_PER for name in sorted(prices) if name in items.costs
    ]
    if not priced:
        return items
    priced += [pl.col(f"cost.{MONEY}")] * (MONEY in items.costs)
    money = pl.when(pl.any_horizontal(each.is_not_null() for each in priced)).then(pl.sum_horizontal(priced))
    return replace(items, frame=items.frame.with_columns(money.alias(f"cost.{MONEY}")))


def _with_roster(items: Items, pack_id: str | None, roster: pl.DataFrame) -> Items:
    """An item with no row gets an error row with no `line`. A row takes from the roster what it leaves out."""
    rows = items.frame
    described = [
        name
        for name in roster.columns
        if name.partition(".")[0] in ("stratum", "cluster", "fingerprint", "weight")
        if roster[name].count() and name.removeprefix("stratum.") not in items.varying_strata
    ]
    lacking = [name for name in described if name not in rows.columns or rows[name].has_nulls()]
    if not lacking and rows["item"].n_unique() == roster.height:
        return items
    as_text = pl.selectors.by_dtype(pl.Enum).cast(pl.String)
    listed, rows = roster.select("item_id", *described).with_columns(as_text), rows.with_columns(as_text)
    absent = listed.join(rows, "item_id", how="anti", maintain_order="left").with_columns(
        pack_id=pl.lit(pack_id, pl.String),
        replicate=pl.lit(rows["replicate"].min() or 0, pl.UInt32),
        error=True,
    )
    rows = rows.join(
        listed.select("item_id", *lacking), "item_id", how="left", maintain_order="left", suffix="\0"
    )
    both = [name for name in lacking if name in items.frame.columns]
    rows = rows.with_columns(pl.coalesce(name, f"{name}\0") for name in both).drop(
        f"{name}\0" for name in both
    )
    whole = pl.concat([rows, absent], how="diagonal").drop("item", "cluster_code")
    coded = whole.with_columns(
        enumerated(whole[name]) for name in whole.columns if name.startswith("stratum.")
    )
    return replace(items, frame=assemble(coded, (), items.path).frame)
