"""What can only be seen to be wrong, or doubtful, by comparing rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from touchstone.errors import Problem, warning
from touchstone.items.fields import MAPS, MOST_PROBLEMS, SCALARS, brief, kind_of
from touchstone.text import closest, count, listing


def observations(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if kind_of(name) in ("outcome", "score", "confidence")]


def duplicates(frame: pl.DataFrame) -> Iterator[Problem]:
    keys = frame["item"].to_numpy().astype(np.uint64) << np.uint64(32) | frame["replicate"].to_numpy()
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return
    copies = frame.group_by("item", "replicate").agg(
        pl.col("item_id").first(),
        pl.len(),
        first=pl.col("line").first(),
        second=pl.col("line").slice(1).min(),
    )
    repeated = copies.filter(pl.col("len") > 1).sort("second").head(MOST_PROBLEMS + 1)
    for _, replicate, item_id, times, first, second in repeated.rows():
        yield Problem(
            "row_duplicate",
            f"Item {brief(item_id)} has {times:,} rows in replicate {replicate}, "
            f"first on lines {first} and {second}.",
            "Remove the copies, or give each repeat its own replicate number.",
            line=second,
            subject=item_id,
        )


def differs(frame: pl.DataFrame, column: str, one: int, other: int) -> Problem:
    (item_id, line, value), (_, other_line, other_value) = frame[
        [one, other], ["item_id", "line", column]
    ].rows()
    effect = "" if column == "cluster" else ", so the items cannot be grouped by it"
    return Problem(
        "item_inconsistent",
        f"Item {brief(item_id)} has {column} {brief(value)} on line {line} "
        f"and {brief(other_value)} on line {other_line}{effect}.",
        "Give different items different ids.",
        line=other_line,
        subject=column,
    )


def names_in_doubt(frame: pl.DataFrame) -> Iterator[Problem]:
    columns = set(frame.columns)
    for kind in MAPS:
        if f"{kind}." in columns:
            line = next(iter(frame["line"].filter(frame[f"{kind}."].is_not_null())), None)
            yield Problem("row_invalid", f"A name in {kind} is empty.", "Name it.", line=line)
    for name in [column.partition(".")[2] for column in columns if kind_of(column) == "outcome"]:
        if f"score.{name}" not in columns:
            continue
        firsts = frame.group_by("pack_id").agg(
            pl.col("line").filter(pl.col(f"{kind}.{name}").is_not_null()).min().alias(kind)
            for kind in ("outcome", "score")
        )
        for outcome, score in firsts.drop("pack_id").drop_nulls().rows():
            message = f"{brief(name)} is an outcome on line {outcome} and a score on line {score}."
            yield Problem(
                "row_invalid", message, "Rename one of them.", line=max(outcome, score), subject=name
            )


def rows_without_pack(frame: pl.DataFrame) -> Iterator[Problem]:
    if 0 < (unnamed := frame["pack_id"].null_count()) < frame.height:
        yield Problem(
            "row_invalid",
            f"pack_id is absent from {count(unnamed, 'row')}, of which this is the first, but other rows have one.",
            "Give it on every row or on none, so that each row counts towards its pack.",
            line=frame["line"].filter(frame["pack_id"].is_null())[0],
            subject="pack_id",
        )


def unknown_fields(names: Collection[str]) -> Iterator[Problem]:
    if names:
        shown = sorted(name[:60] for name in names)
        guesses = ((name, closest(name, SCALARS + MAPS, 0.7)) for name in shown[:12])
        hints = " ".join(f"Did you mean {close!r} for {name!r}?" for name, close in guesses if close)
        message = f"These fields are kept with the rows but not analysed: {listing(shown)}."
        yield warning("unknown_fields", message, hints or None)


def case_variants(frame: pl.DataFrame) -> Iterator[Problem]:
    spellings = {
        f"values of {name}": dtype.categories.to_list()
        for name, dtype in sorted(frame.schema.items())
        if isinstance(dtype, pl.Enum)
    }
    for what, texts in {"names": sorted(name for name in frame.columns if "." in name), **spellings}.items():
        folded = defaultdict(list)
        for text in texts:
            folded[text.casefold()].append(text)
        if alike := [text for group in folded.values() if len(group) > 1 for text in group]:
            message = f"These {what} differ only in case: {listing(alike)}."
            yield warning("case_variants", message, "Spell them alike if they mean the same.")


def values_on_errors(frame: pl.DataFrame) -> Iterator[Problem]:
    if not frame["error"].any():
        return
    observed = pl.any_horizontal(pl.col(name).is_not_null() for name in observations(frame))
    if len(lines := frame.lazy().filter(pl.col("error") & observed).select("line").collect().to_series()):
        yield Problem(
            "error_with_values",
            f"The outcomes, scores and confidence of {count(len(lines), 'row')} with an error count as missing.",
            "Leave out error where the values were observed, as when a timeout is to count as a failure.",
            severity="warning",
            line=lines[0],
        )
