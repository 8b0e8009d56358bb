"""estimates.csv: one row for each figure, safe to open in a spreadsheet."""

import csv
import io
from typing import Any

from touchstone.contracts.estimates import Calibration, Disparity, Estimates, Extreme
from touchstone.contracts.figure import PackFigure
from touchstone.text import cell_label, inert, spreadsheet_text

_FIELDS = ("point", "low", "high", "items", "n", "missing")
_FORMAT_1 = (
    *("pack_id", "figure", "metric", "cell", *_FIELDS, "low_with_missing", "high_with_missing"),
    *("unreliable", "summary_only", "method", "reason", "caveats"),
)
_COLUMNS = {1: _FORMAT_1, 2: (*_FORMAT_1, "deciding_low", "deciding_high", "flags", "definition")}


def estimates_csv(estimates: Estimates) -> bytes:
    stream, columns = io.StringIO(), _COLUMNS[estimates.estimates_format]
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    # On every row, so that they survive sorting, filtering and pasting.
    caveats = " ".join(dict.fromkeys(caveat.code for caveat in estimates.caveats))
    for label, figure in estimates.figures():
        row = _row(label, figure) | {"caveats": caveats}
        writer.writerow(_shown(row[name]) for name in columns)
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    return stream.getvalue().encode("utf-8-sig")


def _row(label: str, figure: PackFigure) -> dict[str, Any]:
    limits = figure.limits()
    return {
        name: getattr(figure, name)
        for name in ("pack_id", "metric", *_FIELDS, "method", "reason", "definition")
    } | {
        "figure": label,
        "cell": "by " + " x ".join(figure.keys)
        if isinstance(figure, Extreme | Disparity)
        else cell_label(figure.stratum),
        "low_with_missing": figure.bounds and figure.bounds.low,
        "high_with_missing": figure.bounds and figure.bounds.high,
        "unreliable": None if isinstance(figure, Calibration) else figure.unreliable,
        "summary_only": getattr(figure, "summary_only", None),
        "deciding_low": None if figure.unreliable else limits.low,
        "deciding_high": None if figure.unreliable else limits.high,
        "flags": " ".join(figure.flags),
    }


def _shown(value: object) -> object:
    if not isinstance(value, str):
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    return ";".join(map(spreadsheet_text, inert(value).split(";")))
