"""estimates.csv: one row for each figure, safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from touchstone.contracts.estimates import Estimates
from touchstone.contracts.figure import PackFigure
from touchstone.text import cell_label, inert, spreadsheet_text

_FIGURES = ("point", "low", "high", "items", "n", "missing")
_BOUNDS = {"low_with_missing": "low", "high_with_missing": "high"}
_COLUMNS = (
    *("pack_id", "figure", "metric", "cell", *_FIGURES, *_BOUNDS),
    *("unreliable", "summary_only", "method", "reason", "caveats"),
)


def estimates_csv(estimates: Estimates) -> bytes:
    stream = io.StringIO()
    writer = csv.DictWriter(stream, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    # On every row, so that they survive sorting, filtering and pasting.
    caveats = " ".join(dict.fromkeys(caveat.code for caveat in estimates.caveats))
    for row in _rows(estimates):
        writer.writerow({name: _shown(value) for name, value in (row | {"caveats": caveats}).items()})
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    return stream.getvalue().encode("utf-8-sig")


def _rows(estimates: Estimates) -> Iterator[dict[str, Any]]:
    for cell in estimates.estimates:
        yield _row(cell, cell.kind, cell_label(cell.stratum)) | {"summary_only": cell.summary_only}
    for extreme in estimates.extremes:
        yield _row(extreme, extreme.which, "by " + " x ".join(extreme.keys))
    for judged in estimates.judged:
        yield _row(judged, "judge_corrected")
    for repeats in estimates.replicate_variance:
        for passes in repeats.pass_at_k:
            yield _row(passes.any_passes, f"pass@{passes.k}")
            yield _row(passes.all_pass, f"pass^{passes.k}")
    for cost in estimates.costs:
        yield _row(cost, "cost")
    for each in estimates.calibration:
        shared = ("pack_id", "metric", *_FIGURES[1:], "method", "reason")
        yield {name: getattr(each, name) for name in shared} | {
            "figure": "calibration_error",
            "cell": cell_label({}),
            "point": each.ece,
        }


def _row(figure: PackFigure, kind: str, cell: str | None = None) -> dict[str, Any]:
    shared = ("pack_id", "metric", *_FIGURES, "unreliable", "method", "reason")
    row = {name: getattr(figure, name) for name in shared} | {"figure": kind, "cell": cell or cell_label({})}
    return row | {column: getattr(figure.bounds, end, None) for column, end in _BOUNDS.items()}


def _shown(value: object) -> object:
    if not isinstance(value, str):
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    return ";".join(map(spreadsheet_text, inert(value).split(";")))
