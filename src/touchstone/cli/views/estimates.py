"""Estimates for a person: every cell while there are few, and the worst once there are many."""

import heapq
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from touchstone.cli.terminal import Heading, sparse_table
from touchstone.cli.views.estimate_details import FIGURE_COLUMNS, detail_lines, figure_cells, most
from touchstone.contracts import limits, names
from touchstone.contracts.estimates import Estimate, Estimates, MetricFacts
from touchstone.text import cell_label, count

_ROWS_IN_FULL = 60
_METRICS_SHOWN = 40
_LABEL_WIDTH = 60
_SLOW_FROM = 100 * limits.MIB


def estimating_status(run: Path) -> AbstractContextManager[object]:
    """A spinner on a terminal, while rows that take more than a moment are worked through."""
    rows = run / names.ITEMS if run.is_dir() else run
    if not (sys.stderr.isatty() and rows.is_file() and rows.stat().st_size >= _SLOW_FROM):
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(f"Estimating from {rows.stat().st_size // limits.MIB:,} MiB of rows")


def estimate_lines(estimates: Estimates) -> Iterator[str]:
    facts = {(each.pack_id, each.metric): each for each in estimates.metrics}
    packs: dict[str | None, dict[str, list[Estimate]]] = {}
    for cell in estimates.estimates:
        packs.setdefault(cell.pack_id, {}).setdefault(cell.metric, []).append(cell)
    for pack_id in (*estimates.unfinished_packs, *(each.pack_id for each in estimates.costs)):
        packs.setdefault(pack_id, {})
    details = detail_lines(estimates)
    for number, (pack_id, metrics) in enumerate(packs.items()):
        if number:
            yield ""
        title = "Rows with no pack" if pack_id is None else f"Pack {pack_id}"
        yield Heading(title + (" (unfinished)" if pack_id in estimates.unfinished_packs else ""))
        yield from _cell_table([(facts[pack_id, name], cells) for name, cells in metrics.items()])
        yield from details.get(pack_id, ())


def _cell_table(metrics: Sequence[tuple[MetricFacts, list[Estimate]]]) -> Iterator[str]:
    if not metrics:
        yield "No outcome or score was observed."
        return
    shown = metrics[:_METRICS_SHOWN]
    in_full = sum(len(cells) for _, cells in shown) <= _ROWS_IN_FULL
    notes: dict[str, int] = {}
    rows = []
    for facts, cells in shown:
        name = f"{facts.metric} ({facts.unit})" if facts.unit else facts.metric
        groups = _by_keys(cells)
        room = len(cells) if in_full else _ROWS_IN_FULL // (len(shown) * max(1, len(groups) - 1))
        for keys, group in groups.items():
            chosen, rest = _choose(group, room if keys else 1, facts.higher_is_better)
            for cell in chosen:
                mark = f"[{notes.setdefault(cell.reason, len(notes) + 1)}]" if cell.reason else ""
                rows.append([name, _label(cell), *figure_cells(cell, cell.kind == "rate"), mark])
                name = ""
            if rest and chosen:
                rows.append(["", f"... {rest}", *[""] * len(FIGURE_COLUMNS), ""])
    yield from sparse_table(
        ["metric", "cell", *FIGURE_COLUMNS, "note"], rows, ("estimate", "items", "missing")
    )
    yield from most([f"[{number}] {reason}" for reason, number in notes.items()], "note")
    if left_out := sum(len(cells) for _, cells in metrics) - sum(bool(row[2]) for row in rows):
        more = f", and {count(len(metrics) - len(shown), 'more metric')}" if metrics[len(shown) :] else ""
        yield f"Not shown: {count(left_out, 'figure')}{more}. estimates.json holds them all, as does --csv."


def _by_keys(cells: list[Estimate]) -> dict[tuple[str, ...], list[Estimate]]:
    groups: dict[tuple[str, ...], list[Estimate]] = {}
    for cell in cells:
        groups.setdefault(tuple(cell.stratum), []).append(cell)
    return groups


def _choose(cells: list[Estimate], room: int, higher_is_better: bool | None) -> tuple[list[Estimate], str]:
    """The cells to show, and words for the rest. With no known direction, both ends are shown."""
    if len(cells) <= room + (room > 1):
        return cells, ""
    empty = [cell for cell in cells if cell.point is None]
    seen = [cell for cell in cells if cell.point is not None]
    chosen = empty[: min(room, 1)]
    room = min(room - len(chosen), len(seen), 10)
    lows = {True: room, False: 0, None: (room + 1) // 2}[higher_is_better]
    # Among equal points, the cell with the most items is the surest to be bad.
    chosen += heapq.nsmallest(lows, seen, key=lambda cell: (cell.point, -cell.items))
    taken = set(map(id, chosen))
    others = (cell for cell in seen if id(cell) not in taken)
    highest = heapq.nlargest(room - lows, others, key=lambda cell: (cell.point, cell.items))
    chosen += highest[::-1] if lows else highest
    where = "none worse" if higher_is_better is not None else "in between" if highest else "none lower"
    hidden_empty = f", {len(empty) - 1:,} empty" if len(empty) > 1 else ""
    return chosen, f"{len(cells) - len(chosen):,} more{hidden_empty or ', ' + where}"


def _label(cell: Estimate) -> str:
    label = cell_label(cell.stratum)
    half = _LABEL_WIDTH // 2
    return label if len(label) <= _LABEL_WIDTH else f"{label[:half]}...{label[-half:]}"
