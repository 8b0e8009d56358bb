"""What the ledger says of a finished unit's rows, worked out from its files."""

import hashlib
import math
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from touchstone.bundle.roster import check_roster
from touchstone.bundle.summary import read_summary
from touchstone.bundle.withheld import NOTHING, Withheld
from touchstone.contracts import names
from touchstone.contracts.ledger import Harvest
from touchstone.contracts.lock import Unit
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes, walk
from touchstone.files.json_documents import canonical_json
from touchstone.items.merge import CheckedRows, check_unit
from touchstone.items.table import Items


class Examined(NamedTuple):
    harvest: Harvest
    items: Items | None  # None for a summary


def examine(unit: Unit, directory: Path, withheld: Withheld = NOTHING) -> Examined:
    """Raises if the files are not those of a finished unit."""
    if unit.listing:
        listed = check_roster(directory, unit.pack).items
        return Examined(Harvest(rows=len(listed)), listed)
    if not unit.pack.emits_items:
        figures = read_summary(directory / names.RESULT)
        return Examined(Harvest(observations_sha256=sha256_bytes(canonical_json(figures))), None)
    if not (directory / names.ITEMS).is_file():
        remedy = "It must write one JSON object for each item to /output/items.jsonl."
        raise TouchstoneError.of("no_rows", "The pack wrote no items.jsonl.", remedy)
    rows = check_unit(directory / names.ITEMS, unit)
    [found] = harvests(rows, [(directory, len(rows.items))], withheld)
    return Examined(found, rows.items)


def harvests(
    rows: CheckedRows, units: Sequence[tuple[Path, int]], withheld: Withheld = NOTHING
) -> list[Harvest]:
    """`units` gives the directory and the number of rows of each unit in `rows`, in order."""
    frame, sizes = rows.items.frame, [size for _, size in units]
    spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]
    traces = rows.trace_refs
    return [
        Harvest(
            rows=size,
            rows_costed=costed,
            cost=cost,
            observations_sha256=observations,
            dangling_traces=0
            if traces is None
            else dangling(set(traces[span].to_list()), directory, withheld),
        )
        for (directory, size), span, (costed, cost), observations in zip(
            units, spans, _costs(frame, spans), _observations_sha256(frame, spans), strict=True
        )
    ]


def cost_totals(frame: pl.DataFrame) -> dict[str, float]:
    return dict(sorted(_costs(frame, [slice(0, frame.height)])[0][1].items())) if frame.height else {}


def _costs(frame: pl.DataFrame, spans: Sequence[slice]) -> list[tuple[int, dict[str, float]]]:
    """For each unit, its rows with a cost and the total of each cost that it reports."""
    costed = np.zeros(frame.height, bool)
    totals: list[dict[str, float]] = [{} for _ in spans]
    for column in (column for column in frame if column.name.startswith("cost.")):
        costed |= (given := column.is_not_null().to_numpy())
        amounts, name = column.fill_null(0).to_numpy().data, column.name.removeprefix("cost.")
        for unit in _units_with(given, spans):
            with suppress(OverflowError):
                # An exact sum, since any other depends on the order of adding.
                totals[unit][name] = math.fsum(amounts[spans[unit]])
    return [(int(np.count_nonzero(costed[span])), total) for span, total in zip(spans, totals, strict=True)]


def _observations_sha256(frame: pl.DataFrame, spans: Sequence[slice]) -> list[str]:
    """The same for the same results in any order of items, whatever they cost."""
    everyone = range(len(spans))
    holders: dict[str, Sequence[int]] = {"error": everyone, "confidence": everyone}
    for column in frame:
        if column.name.startswith(("outcome.", "score.")):
            holders[column.name] = _units_with(column.is_not_null().to_numpy(), spans)
    headings = [["item_id"] for _ in spans]
    for name, units in holders.items():
        for unit in units:
            headings[unit].append(name)
    unit_of_row = np.repeat(np.arange(len(spans), dtype=np.uint64), [s.stop - s.start for s in spans])
    order = np.argsort(unit_of_row << np.uint64(32) | _id_ranks(frame), kind="stable")
    in_order = pl.DataFrame({"unit": unit_of_row, "id": frame["item_id"].gather(order)})
    ids = in_order.group_by("unit", maintain_order=True).agg(pl.col("id").str.join("\n"))["id"]
    digests = [
        hashlib.sha256(canonical_json(heading) + joined)
        for heading, joined in zip(headings, ids.cast(pl.Binary), strict=True)
    ]
    for name, units in holders.items():
        values = frame[name].cast(float).fill_null(math.inf).to_numpy()[order].astype("<f8", copy=False).data
        for unit in units:
            digests[unit].update(values[spans[unit]])
    return [digest.hexdigest() for digest in digests]


def _units_with(given: NDArray[np.bool_], spans: Sequence[slice]) -> list[int]:
    having: list[int] = np.logical_or.reduceat(given, [span.start for span in spans]).nonzero()[0].tolist()
    return having


def _id_ranks(frame: pl.DataFrame) -> NDArray[np.uint32]:
    """For each row, a number that sorts as its item id does. Each item's text is compared only once."""
    item = frame["item"].to_numpy()
    a_row = np.empty(item.max() + 1, np.uint32)
    a_row[item] = np.arange(len(item))
    ranks = np.empty_like(a_row)
    ranks[frame["item_id"].gather(a_row).arg_sort().to_numpy()] = np.arange(len(a_row))
    return ranks.take(item)


def dangling(references: set[str | None], directory: Path, withheld: Withheld) -> int:
    """How many name no file of the unit. A `#fragment` may point into the file."""
    files = {*walk(directory).regular, *(entry.path for entry in withheld.of_attempt(directory))}

    def resolves(reference: str) -> bool:
        path = reference.removeprefix("/output/")
        return posixpath.normpath(path) in files or posixpath.normpath(path.partition("#")[0]) in files

    return sum(not resolves(reference) for reference in references - files if reference)
