"""Matching the rows of a gold file to the items that they label."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from touchstone.bundle.record import RunRecord
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.estimators.interface import Labels
from touchstone.estimators.intervals import Bools
from touchstone.figures.editions import Edition
from touchstone.figures.gold import IDENTIFYING, Gold
from touchstone.figures.label_draw import Draw, held_against, seed_of
from touchstone.figures.pack_rows import PackRows
from touchstone.items.fields import MOST_PROBLEMS
from touchstone.text import figure, listing


def match_labels(
    gold: Gold, packs: Sequence[PackRows], record: RunRecord, edition: Edition
) -> dict[tuple[str | None, str], Labels]:
    """By pack and metric."""
    kinds = ("outcome", "score") if "judge_corrected_mean" in edition.functions else ("outcome",)
    fields = [
        {name: kind for name, kind in _fields(pack).items() if kind in kinds and name not in IDENTIFYING}
        for pack in packs
    ]
    known = sorted({name for each in fields for name in each})
    headings = {name: heading for name in known if (heading := gold.heading(name))}
    if not headings:
        remedy = f"Head a column with one of {listing(known)}." if known else "The rows have no outcomes."
        raise TouchstoneError(
            gold.problem(gold.grid.header_line, "No column is named after an outcome or a score.", remedy)
        )
    if record.imported and record.imported.has_pseudonyms:
        raise_errors(_revealing(gold, {*headings.values(), *map(gold.heading, IDENTIFYING)}))
    judged = [(pack, each) for pack, each in zip(packs, fields, strict=True) if headings.keys() & each]
    table = _table(gold)
    matches = [_matches(table, pack) for pack, _ in judged]
    raise_errors(islice(_unmatched(gold, table, matches), MOST_PROBLEMS))
    found = {}
    for (pack, own), rows in zip(judged, matches, strict=True):
        draw = Draw(pack.items.frame, seed_of(record)) if edition.effect("labels_left_out") else None
        for name in (name for name in own if name in headings):
            span = pack.expected.metrics.get(name, MetricDeclaration()).range
            cells = (
                gold.labels(headings[name]) if own[name] == "outcome" else gold.scores(headings[name], span)
            )
            given = rows.join(pl.DataFrame({"line": gold.lines, "label": cells.cast(pl.Float64)}), on="line")
            has_value = ~np.isnan(pack.column(f"{own[name]}.{name}"))
            if labels := _labels(gold, pack, given, name, own[name], has_value):
                found[pack.pack_id, name] = held_against(draw, labels, has_value) if draw else labels
    if not found:
        message = "No label is for an item that the judge gave a verdict on."
        raise TouchstoneError(
            gold.problem(gold.grid.header_line, message, "Label a random sample of the judged items.")
        )
    return found


def _revealing(gold: Gold, needed: set[str | None]) -> Iterator[Problem]:
    if others := [heading for heading in gold.grid.headings if heading and heading not in needed]:
        message = (
            f"This file is kept in the bundle, and {listing(others, 5)} could undo the run's pseudonyms."
        )
        yield gold.problem(gold.grid.header_line, message, "Keep only the pseudonyms and the labels.")


def _fields(pack: PackRows) -> dict[str, str]:
    return dict.fromkeys(pack.items.scores, "score") | dict.fromkeys(pack.items.outcomes, "outcome")


def _table(gold: Gold) -> pl.DataFrame:
    keys = {name: gold.column(heading) for name in IDENTIFYING if (heading := gold.heading(name))}
    if "replicate" in keys:
        keys["replicate"] = keys["replicate"].cast(pl.Float64, strict=False)
    return pl.DataFrame({"line": gold.lines, **keys})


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
        remedy = (
            "Copy the id from items.jsonl, where it may be a pseudonym. "
            "A spreadsheet may have changed one that looks like a number or a date."
        )
        yield gold.problem(row["line"], f"No judged row has the item_id {row['item_id']!r}{others}.", remedy)


def _labels(
    gold: Gold, pack: PackRows, matches: pl.DataFrame, name: str, kind: str, has_value: Bools
) -> Labels | None:
    label = pl.col("label")
    response = ["item", "replicate"] if "replicate" in matches.columns else ["item"]
    each = matches.group_by(response).agg(
        pl.col("item_id").first(),
        label=label.max(),
        least=label.min(),
        highest_on=pl.col("line").filter(label == label.max()).min(),
        least_on=pl.col("line").filter(label == label.min()).min(),
    )

    def said(value: float) -> str:
        return figure(value) if kind == "score" else "true" if value else "false"

    raise_errors(
        gold.problem(
            max(row["highest_on"], row["least_on"]),
            f"Item {row['item_id']!r} is {said(row['label'])} for {name!r} on line {row['highest_on']} "
            f"and {said(row['least'])} on line {row['least_on']}.",
            "Keep one label, or add a replicate column if they are for different responses.",
        )
        for row in each.filter(label != pl.col("least"))
        .sort("highest_on")
        .head(MOST_PROBLEMS)
        .rows(named=True)
    )
    each = each.sort(response)  # so that the order of the lines cannot change a sum's last digit
    item, value, items = each["item"].to_numpy(), each["label"].to_numpy(), len(pack.rows)
    true = np.bincount(item, np.nan_to_num(value), items).astype(np.float64)
    given, blank = (
        np.bincount(item[chosen], minlength=items) for chosen in (~np.isnan(value), np.isnan(value))
    )
    judged = pack.count(has_value) > 0
    if not given[judged].any():
        return None
    # In a list of every item, a blank is one that was not drawn, unless the aim was plainly to label all.
    if (given + blank)[judged].all() and (given[judged] > 0).mean() <= 0.5:
        blank = np.zeros_like(blank)
    rows = np.zeros(len(pack.item), np.bool_)
    rows[matches.filter(label.is_not_null())["row"].to_numpy()] = True
    return Labels(true=true, given=given, blank=blank, rows=rows)
