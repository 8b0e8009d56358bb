"""Every figure, with its interval, from a run's rows or from a frame."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.contracts import names
from touchstone.contracts.arguments import Location
from touchstone.contracts.estimates import Estimates
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.figures.choices import groupings, settings_for
from touchstone.figures.compute import compute_estimates
from touchstone.figures.derived_columns import named_columns
from touchstone.figures.estimates_store import check_destination, refuse_broken_seal, store
from touchstone.figures.gold import IDENTIFYING, Gold, read_sheet
from touchstone.figures.run_files import kept_gold, rows_of
from touchstone.items.table import Items
from touchstone.text import listing


class Estimated(NamedTuple):
    estimates: Estimates
    written: list[Path]  # estimates.json first
    warnings: list[Problem]


def estimate_in_full(
    source: Any,
    *,
    gold: Location | None = None,
    out: Location | None = None,
    csv: bool = False,
    rows: Items | None = None,
    **choices: Any,
) -> Estimated:
    """`source` is a run or a frame, and `choices` are those of `settings_for`. `rows` are the run's, if read."""
    directory = _run_directory(Path(source)) if isinstance(source, str | PathLike) else None
    destination = directory if out is None else Path(out)
    if destination is not None:
        check_destination(destination, directory)
    elif csv:
        raise TouchstoneError.of("estimate_error", "There is nowhere to write the CSV file.", "Give `out`.")
    record = read_record(directory) if directory else RunRecord()
    settings = settings_for(record, **choices)
    labels = kept_gold(record) if gold is None else read_sheet(Path(gold))
    if directory:
        items = rows_of(record) if rows is None else rows
        refuse_broken_seal(directory, items.sha256)
    else:
        from touchstone.items.frames import items_from_frame

        items = items_from_frame(
            source, {key for keys in groupings(settings) for key in keys}, named_columns(settings.figures)
        )
    try:
        estimates = compute_estimates(items, record, settings, labels)
    except TouchstoneError as error:
        raise TouchstoneError(*error.problems, *items.passed_over) from None
    said = {caveat.code for caveat in estimates.caveats}
    warnings = [
        *(each for each in items.warnings if each.code not in said),
        *_unused_columns(labels, estimates),
    ]
    written, removals = store(estimates, destination, labels, csv=csv) if destination else ([], [])
    return Estimated(estimates, written, warnings + removals)


def _run_directory(path: Path) -> Path:
    if path.is_dir():
        return path
    if path.name == names.ITEMS:
        return path.parent
    remedy = f"Give the directory that holds {names.ITEMS}, or make one with `touchstone import`."
    message = "This is a file, not a run." if path.exists() else "There is no such directory."
    raise TouchstoneError.of("estimate_error", message, remedy, path=path)


def _unused_columns(gold: Gold | None, estimates: Estimates) -> Iterator[Problem]:
    if gold is not None:
        used = {gold.heading(name) for name in (*IDENTIFYING, *(each.metric for each in estimates.judged))}
        if unused := [heading for heading in gold.grid.headings if heading and heading not in used]:
            message = f"These columns of {gold.path} label no outcome or score, and are not used: {listing(unused)}."
            yield warning("gold_columns_unused", message)
