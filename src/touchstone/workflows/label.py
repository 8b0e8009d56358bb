"""`label`: a random sample of a run's replies, without the judge's verdicts, for a person to label."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from touchstone.bundle.record import RunRecord
from touchstone.bundle.traces import TraceFinder
from touchstone.cards.reader import read_card
from touchstone.contracts import limits, names
from touchstone.contracts.arguments import Location
from touchstone.contracts.card import Indicator
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.labelling import FOR_READING, Advice, Labelling
from touchstone.errors import Problem, TouchstoneError, warning
from touchstone.figures.label_draw import Draw, seed_of
from touchstone.figures.run_files import rows_of
from touchstone.files.atomic import refuse_sealed, write_bytes
from touchstone.files.reader import read_bytes, read_text
from touchstone.importers.tables.headings import REPLY
from touchstone.items.reader import fetch_rows
from touchstone.items.table import Items
from touchstone.power.labels_needed import advise
from touchstone.present.label_sheet import csv_sheet, workbook_sheet
from touchstone.tables.grid import folded
from touchstone.text import count, listing, suggestion
from touchstone.workflows.verify import opened

# For each of FOR_READING, what a trace or a row may call it. Nothing else is copied, since it could be a verdict.
_FIELDS = (
    ("prompt", "question", "input", "request"),
    ("reply", "response", "output", "completion"),
    ("accepted", "target", "reference"),
    ("rubric",),
)


def label_run(
    run: Location, out: Location | None, n: int, metrics: Sequence[str], pack: str | None
) -> Labelling:
    sheet = None if out is None else _checked_destination(Path(out), Path(run))
    if n < 1:
        raise _error(f"The sample's size is {n}.", "Give 1 or more with -n.")
    with opened(run) as contents:
        record = contents.record
        if record.unfinished_packs:
            raise _error(
                "The run is incomplete, so its sample would change.", "Finish it with --resume first."
            )
        items = rows_of(record)
        chosen = _columns_by_pack(items, record, metrics, pack)
        drawn: list[int] = []
        available = 0
        for pack_id, columns in chosen.items():
            lines, among = _draw(items.of_pack(pack_id).frame, columns, n, seed_of(record))
            drawn, available = [*drawn, *lines], available + among
        rows = _sheet_rows(items, record, drawn) if sheet else []
        advice = tuple(_advice(items, record, chosen))
    labelled = list(dict.fromkeys(column.partition(".")[2] for each in chosen.values() for column in each))
    if sheet:
        rows = [row | dict.fromkeys(labelled, "") for row in rows]
        write_bytes(sheet, workbook_sheet(rows, items.outcomes) if _is_workbook(sheet) else csv_sheet(rows))
    return Labelling(
        path=str(sheet) if sheet else None,
        drawn=len(drawn),
        items=available,
        metrics=tuple(labelled),
        advice=advice,
        problems=tuple(_without_replies(rows, "traces" in record.withheld.kinds)),
    )


def _error(cause: str, remedy: str, path: Path | None = None) -> TouchstoneError:
    return TouchstoneError.of("label_error", cause, remedy, path=path)


def _is_workbook(sheet: Path) -> bool:
    return sheet.suffix.lower() == ".xlsx"


def _checked_destination(sheet: Path, run: Path) -> Path:
    if sheet.suffix.lower() != ".csv" and not _is_workbook(sheet):
        raise _error("A sheet is a .csv or an .xlsx file.", "Give its name one of those endings.", sheet)
    if sheet.exists():
        raise _error("This already exists, and may hold labels.", "Choose another name.", sheet)
    if sheet.resolve().is_relative_to(run.resolve()):
        raise _error("This lies inside the run.", "Put the sheet beside it.", sheet)
    refuse_sealed(sheet)
    return sheet


def _columns_by_pack(
    items: Items, record: RunRecord, metrics: Sequence[str], pack: str | None
) -> dict[str | None, list[str]]:
    """Those that were asked for; or else those that a judge marks; or else all."""
    if pack is not None and pack not in items.packs:
        raise _error(f"There is no pack {pack!r}.", suggestion(pack, filter(None, items.packs)))
    present = {
        pack_id: {
            column.name.partition(".")[2]: column.name
            for column in items.of_pack(pack_id).frame
            if column.name.startswith(("outcome.", "score.")) and column.count()
        }
        for pack_id in items.packs
        if pack in (None, pack_id)
    }
    known = {name for each in present.values() for name in each}
    if unknown := [name for name in metrics if name not in known]:
        raise _error(f"No row has a value for {unknown[0]!r}.", suggestion(unknown[0], known))
    judged = {
        each.id: [name for marked in each.judges.values() for name in marked]
        for each in (record.lock.packs if record.lock else ())
        if each.judges and each.id in present
    }
    wanted = {
        pack_id: metrics or (judged.get(pack_id or "", ()) if judged else each)
        for pack_id, each in present.items()
    }
    chosen = {
        pack_id: [each[name] for name in wanted[pack_id] if name in each] for pack_id, each in present.items()
    }
    if not any(chosen.values()):
        raise _error("No row has a verdict to check.", "See the errors in the run's report.")
    return {pack_id: columns for pack_id, columns in chosen.items() if columns}


def _draw(frame: pl.DataFrame, columns: list[str], n: int, seed: str) -> tuple[list[int], int]:
    """The lines of one response for each of the first n items, and the number of items that have a verdict."""
    marked = (
        frame.select(pl.any_horizontal(pl.col(name).is_not_null() for name in columns)).to_series().to_numpy()
    )
    draw = Draw(frame, seed)
    order = draw.items(marked)
    rows = frame.filter(draw.responses(marked, order[:n]))
    line_of = dict(rows.select("item", "line").rows())
    return [line_of[each] for each in order[:n].tolist()], len(order)


def _sheet_rows(items: Items, record: RunRecord, lines: list[int]) -> list[dict[str, str]]:
    assert items.path
    whole, finder = fetch_rows(items.path, lines), TraceFinder(record)
    keys = [
        "item_id",
        *["pack_id"] * (len(items.packs) > 1),
        *["replicate"] * (items.frame["replicate"] > 0).any(),
    ]
    named = items.frame.filter(pl.col("line").is_in(lines)).select("line", pl.col(keys).cast(pl.String))
    rows = {line: dict(zip(keys, cells, strict=True)) for line, *cells in named.rows()}
    for line, row in rows.items():
        reference = whole[line].get("trace_ref")
        trace = _trace(finder.path(line, reference) if isinstance(reference, str) else None)
        said = whole[line] | (_by_role(trace, record.imported) if record.imported else trace)
        for heading, fields in zip(FOR_READING, _FIELDS, strict=True):
            row[heading] = next((_text(said[name]) for name in fields if said.get(name) is not None), "")
    unused = [heading for heading in FOR_READING[2:] if not any(row[heading] for row in rows.values())]
    return [{key: cell or "" for key, cell in rows[line].items() if key not in unused} for line in lines]


def _trace(path: Path | None) -> dict[str, Any]:
    try:
        trace = json.loads(read_bytes(path, limits.ROW_BYTES)) if path else None
    except (TouchstoneError, ValueError, RecursionError):
        return {}
    return trace if isinstance(trace, dict) else {}


def _by_role(trace: dict[str, Any], imported: ImportRecord) -> dict[str, Any]:
    """The trace of a table's row holds what was asked and replied under the table's own headings."""
    if not trace or not any(each.table for each in imported.sources):
        return trace
    named = {folded(heading) for recipe in imported.recipes for heading in recipe.replies}
    replies = [heading for heading in trace if (folded(heading) in named if named else REPLY(heading))]
    return {
        "prompt": [_text(value) for heading, value in trace.items() if heading not in replies],
        "reply": [_text(trace[heading]) for heading in replies],
    }


def _text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _without_replies(rows: list[dict[str, str]], withheld: bool) -> Iterator[Problem]:
    if bare := sum(not (row["prompt"] or row["reply"]) for row in rows):
        yield warning(
            "sheet_without_replies",
            f"The run holds no prompt or reply for {count(bare, 'item')} of the sheet.",
            "This copy withholds its traces. The full bundle gives the same sample, with them."
            if withheld
            else f"Look them up by id. A trace is read for {listing(FOR_READING[:2])}; `import --traces` keeps them.",
        )


def _advice(items: Items, record: RunRecord, chosen: dict[str | None, list[str]]) -> Iterator[Advice]:
    indicators = _indicators(record)
    for pack_id, columns in chosen.items():
        for column in columns:
            kind, _, name = column.partition(".")
            means = items.of_pack(pack_id).frame.group_by("item").agg(value=pl.col(column).mean())
            grading = [
                each
                for each in indicators
                if (each.metric.name, each.metric.stratum) == (name, {})
                and each.metric.source in ("estimate", "judge_corrected")
                and each.metric.pack_id in (None, pack_id)
            ]
            yield advise(
                pack_id, name, means["value"].drop_nulls().to_numpy(), grading, is_rate=kind == "outcome"
            )


def _indicators(record: RunRecord) -> Sequence[Indicator]:
    """Of the card that graded the run, or else of the frozen one."""
    assert record.directory
    kept = record.directory / names.SCORE_CARD
    text = read_text(kept) if kept.exists() else record.lock and record.lock.score_card
    return read_card(text, names.SCORE_CARD).value.indicators if text else ()
