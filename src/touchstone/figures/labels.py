"""Matching the rows of a gold file to the items that they label."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.estimators.interface import Labels
from touchstone.figures.gold import IDENTIFYING, Gold
from touchstone.figures.pack_rows import PackRows
from touchstone.items.fields import MOST_PROBLEMS
from touchstone.text import listing


def match_labels(gold: Gold, packs: Sequence[PackRows]) -> dict[tuple[str | None, str], Labels]:
    """By pack and outcome."""
    outcomes = sorted({name for pack in packs for name in pack.items.outcomes} - set(IDENTIFYING))
    headings = {name: heading for name in outcomes if (heading := gold.heading(name))}
    if not headings:
        remedy = (
            f"Head a column with one of {listing(outcomes)}." if outcomes else "The rows have no outcomes."
        )
        raise TouchstoneError(
            gold.problem(gold.grid.header_line, "No column is named after an outcome.", remedy)
        )
    judged = [pack for pack in packs if headings.keys() & set(pack.items.outcomes)]
    table = _table(gold, headings)
    matches = [_matches(table, pack) for pack in judged]
    raise_errors(islice(_unmatched(gold, table, matches), MOST_PROBLEMS))
    found = {
        (pack.pack_id, name): labels
        for pack, rows in zip(judged, matches, strict=True)
        for name in pack.items.outcomes
        if name in headings and (labels := _labels(gold, pack, rows, name))
    }
    if not found:
        message = "No label is for an item that the judge gave a verdict on."
        raise TouchstoneError(
            gold.problem(gold.grid.header_line, message, "Label a random sample of the judged items.")
        )
    return found


def _table(gold: Gold, headings: dict[str, str]) -> pl.DataFrame:
    keys = {name: gold.column(heading) for name in IDENTIFYING if (heading := gold.heading(name))}
    if "replicate" in keys:
        keys["replicate"] = keys["replicate"].cast(pl.Float64, strict=False)
    labels = {f"gold.{name}": gold.labels(heading) for name, heading in headings.items()}
    return pl.DataFrame({"line": gold.lines, **keys, **labels})


def _matches(table: pl.DataFrame, pack: PackRows) -> pl.DataFrame:
    """Each line of the file beside each row that it is about."""
    rows = pack.items.frame.select(
        "item",
        "item_id",
        pl.col("pack_id").cast(pl.String).fill_null(""),
        pl.col("replicate").cast(pl.Float64),
    ).with_row_index("row")
    keys = [name for name in IDENTIFYING if name in table.columns]
    return table.join(rows.select("row", "item", *keys), on=keys)


def _unmatched(gold: Gold, table: pl.DataFrame, matches: list[pl.DataFrame]) -> Iterator[Problem]:
    lines = pl.concat([each["line"].unique() for each in matches]).value_counts(name="packs")
    counted = table.join(lines, on="line", how="left").filter(pl.col("packs").ne_missing(1)).sort("line")
    for row in counted.head(MOST_PROBLEMS).iter_rows(named=True):
        if row["packs"]:
            yield gold.problem(
                row["line"], f"Several packs have item {row['item_id']!r}.", "Add a pack_id column."
            )
            continue
        others = "".join(f" and this {name}" for name in IDENTIFYING[1:] if name in row)
        remedy = "Copy the id from items.jsonl. A spreadsheet may have changed one that looks like a number or a date."
        yield gold.problem(row["line"], f"No judged row has the item_id {row['item_id']!r}{others}.", remedy)


def _labels(gold: Gold, pack: PackRows, matches: pl.DataFrame, name: str) -> Labels | None:
    label = pl.col(f"gold.{name}")
    response = ["item", "replicate"] if "replicate" in matches.columns else ["item"]
    each = matches.group_by(response).agg(
        pl.col("item_id").first(),
        label=label.max(),
        true_on=pl.col("line").filter(label).min(),
        false_on=pl.col("line").filter(~label).min(),
    )
    clashes = (
        each.drop_nulls(["true_on", "false_on"]).sort("true_on").select("item_id", "true_on", "false_on")
    )
    raise_errors(
        gold.problem(
            max(true_on, false_on),
            f"Item {item_id!r} is true for {name!r} on line {true_on} and false on line {false_on}.",
            "Keep one label, or add a replicate column if they are for different responses.",
        )
        for item_id, true_on, false_on in clashes.head(MOST_PROBLEMS).rows()
    )
    item, value, items = each["item"].to_numpy(), each["label"].cast(float).to_numpy(), len(pack.rows)
    true, given, blank = (
        np.bincount(item[chosen], minlength=items)
        for chosen in (value == 1, ~np.isnan(value), np.isnan(value))
    )
    judged = pack.count(~np.isnan(pack.column(f"outcome.{name}"))) > 0
    if not given[judged].any():
        return None
    # In a list of every item, a blank is one that was not drawn, unless the aim was plainly to label all.
    if (given + blank)[judged].all() and (given[judged] > 0).mean() <= 0.5:
        blank = np.zeros_like(blank)
    rows = np.zeros(len(pack.item), np.bool_)
    rows[matches.filter(label.is_not_null())["row"].to_numpy()] = True
    return Labels(true=true, given=given, blank=blank, rows=rows)
