"""Typed rows as Items, after the checks that look at more than one row."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from touchstone.errors import Problem, TouchstoneError
from touchstone.items import cross_checks
from touchstone.items.codes import dense_codes, enumerated
from touchstone.items.fields import LATER, MAPS, MOST_PROBLEMS, kind_of
from touchstone.items.table import Items

_DEFAULTS = {
    "pack_id": pl.lit(None, pl.String),
    "item_id": pl.lit(None, pl.String),
    "replicate": pl.lit(None, pl.UInt32),
    "cluster": pl.lit(None, pl.String),
    "error": pl.lit(False),
    "confidence": pl.lit(None, pl.Float64),
}
_LEADING = (
    "line",
    "pack_id",
    "item_id",
    "item",
    "replicate",
    "cluster",
    "cluster_code",
    "error",
    "confidence",
)


def refuse(problems: Iterable[Problem], path: Path | None) -> None:
    """Raise the first few problems, if there are any."""
    found = sorted(dict.fromkeys(problems), key=lambda problem: (problem.line or 0, problem.message))
    if len(found) > MOST_PROBLEMS:
        message = f"Only the first {MOST_PROBLEMS} problems are shown."
        found[MOST_PROBLEMS:] = [Problem("more_problems", message, "Mend these and try again.")]
    if found:
        raise TouchstoneError(*(placed(problem, path) for problem in found))


def placed(problem: Problem, path: Path | None) -> Problem:
    if path is None and problem.line is not None:
        return replace(problem, message=f"Row {problem.line:,}: {problem.message}", line=None)
    return replace(problem, path=path and str(path))


def assemble(
    rows: pl.DataFrame, unknown: Collection[str], path: Path | None = None, sha256: str | None = None
) -> Items:
    frame = rows.with_columns(**{name: _DEFAULTS[name] for name in _DEFAULTS if name not in rows.columns})
    frame = frame.with_columns(
        pl.col("replicate").fill_null(0), pl.col("error").fill_null(False), enumerated(frame["pack_id"])
    )
    frame = frame.with_columns(item=_codes(frame, ["item_id"]))
    frame, varying = _per_item(frame)
    clash = [varying.pop("cluster")] if "cluster" in varying else []
    refuse(
        [
            *cross_checks.duplicates(frame),
            *cross_checks.names_in_doubt(frame),
            *cross_checks.rows_without_pack(frame),
            *clash,
        ],
        path,
    )
    warnings = [
        *cross_checks.unknown_fields(unknown),
        *cross_checks.case_variants(frame),
        *cross_checks.values_on_errors(frame),
    ]
    warnings += [replace(problem, severity="warning") for problem in varying.values()]
    if frame["error"].any():
        frame = frame.with_columns(
            pl.when(~pl.col("error")).then(name) for name in cross_checks.observations(frame)
        )
    named = [name for kind in MAPS for name in sorted(frame.columns) if kind_of(name) == kind]
    named[:0] = [name for name in LATER if name in frame.columns and frame[name].count()]
    return Items(
        frame=frame.with_columns(cluster_code=_cluster_codes(frame)).select(*_LEADING, *named),
        path=path,
        sha256=sha256,
        warnings=tuple(placed(problem, path) for problem in warnings),
        varying_strata={name.partition(".")[2]: placed(problem, path) for name, problem in varying.items()},
    )


def _codes(frame: pl.DataFrame, keys: list[str]) -> pl.Series:
    """Nothing is shared between packs."""
    packs = ["pack_id"] * (frame["pack_id"].n_unique() > 1)
    return dense_codes(pl.DataFrame([frame[key] for key in packs + keys]))


def _cluster_codes(frame: pl.DataFrame) -> pl.Series:
    if frame["cluster"].null_count() == frame.height:
        return frame["item"]
    alone = pl.when(pl.col("cluster").is_null()).then("item")
    return _codes(frame.select("pack_id", "cluster", alone), ["cluster", "item"])


def _per_item(frame: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, Problem]]:
    """Strata and cluster belong to the item: a row that leaves one out takes it from the item's others."""
    item = frame["item"].to_numpy()
    varying = {}
    for name in sorted(name for name in frame.columns if kind_of(name) in ("stratum", "cluster")):
        column = frame[name] if name == "cluster" else _stated(frame[name])
        if column.null_count() < frame.height and int(item.max()) + 1 == frame.height:
            frame = frame.with_columns(column)
        elif column.null_count() < frame.height:
            stating = column.is_not_null().arg_true().to_numpy()[::-1]
            source = np.empty(int(item.max()) + 1, np.uint32)
            source[item] = np.arange(len(item), dtype=np.uint32) if column.has_nulls() else 0
            source[item[stating]] = stating
            filled = column.gather(pl.Series(source[item]))
            if len(differing := (filled != column).arg_true()):
                varying[name] = cross_checks.differs(
                    frame, name, int(source[item[differing[0]]]), differing[0]
                )
            frame = frame.with_columns(filled)
        if name != "cluster" and (name in varying or column.null_count() == frame.height):
            frame = frame.drop(name)
    return frame, varying


def _stated(stratum: pl.Series) -> pl.Series:
    """A blank value states nothing."""
    column = enumerated(stratum)
    assert isinstance(column.dtype, pl.Enum)
    return enumerated(column.cast(pl.String).replace("", None)) if "" in column.dtype.categories else column
