"""A few failing items, with the traces that the pack kept of them."""

from collections import Counter
from typing import Any

import polars as pl

from touchstone.bundle.record import RunRecord
from touchstone.bundle.traces import TraceFinder
from touchstone.items.reader import fetch_rows
from touchstone.items.table import Items
from touchstone.present.model import Block, Column, Listing, Paragraph, Section, Table, Text
from touchstone.present.wording import Glossary
from touchstone.text import cell_label, count, figure

_EACH = 5
_GROUPS = 8
_TRACE_BYTES = 1500
_ERRORS_READ = 200
_ERROR_LENGTH = 200


def errors(glossary: Glossary, items: Items) -> Section:
    """Why values are missing. It has no traces, so it can go into a pull request."""
    failed = {pack_id: items.of_pack(pack_id).frame.filter("error")["line"].sort() for pack_id in items.packs}
    sampled = [(pack_id, lines) for pack_id, lines in failed.items() if len(lines)][:_GROUPS]
    if items.path is None or not sampled:
        return Section("Errors", [])
    rows = fetch_rows(items.path, [line for _, lines in sampled for line in lines.head(_ERRORS_READ)])
    blocks: list[Block] = []
    for pack_id, lines in sampled:
        causes = Counter(str(rows[line]["error"])[:_ERROR_LENGTH] for line in lines.head(_ERRORS_READ))
        among = f"the first {_ERRORS_READ} of " * (len(lines) > _ERRORS_READ) + count(len(lines), "row")
        commonest = [[Text(cause), Text(str(n))] for cause, n in causes.most_common(_EACH)]
        title = f"{glossary.label(pack_id, 'error')}: the commonest on {among}"
        blocks.append(Table([Column("The pack said"), Column("Rows", "number")], commonest, title))
    return Section("Errors", blocks)


def failing_items(glossary: Glossary, record: RunRecord, items: Items) -> Section:
    if items.path is None:
        return Section("Failing items", [])
    groups = [
        group for pack_id in items.packs for group in _groups(glossary, items.of_pack(pack_id), pack_id)
    ]
    rows = fetch_rows(items.path, [line for _, lines in groups[:_GROUPS] for line in lines])
    finder = TraceFinder(record)
    blocks: list[Block] = []
    for summary, lines in groups[:_GROUPS]:
        blocks.append(Paragraph(summary))
        blocks += [Listing(_title(rows[line]), _trace(finder, line, rows[line])) for line in lines]
    if len(groups) > _GROUPS:
        blocks.append(
            Paragraph(f"items.jsonl holds {count(len(groups) - _GROUPS, 'further kind')} of failure.")
        )
    return Section("Failing items", blocks, in_brief=False)


def _groups(glossary: Glossary, items: Items, pack_id: str | None) -> list[tuple[str, list[int]]]:
    wanted = {f"{glossary.label(pack_id, 'error')}: no answer came on": pl.col("error")}
    directed = [name for name in items.outcomes if glossary.higher_is_better(pack_id, name) is not None]
    # Beside outcomes that have a direction, one without, such as `selected`, has no failing value.
    for name in directed or items.outcomes:
        good = glossary.higher_is_better(pack_id, name)
        if good is None:
            # With no stated direction, the rarer value of one outcome among several is the one to look at.
            good = len(items.outcomes) == 1 or items.frame[f"outcome.{name}"].sum() * 2 >= len(items)
        summary = f"{glossary.label(pack_id, name)} was {'false' if good else 'true'} on"
        wanted[summary] = pl.nth(items.frame.get_column_index(f"outcome.{name}")) != good
    groups = []
    for summary, failed in wanted.items():
        rows = items.frame.lazy().filter(failed).select("line", "item", "confidence").collect()
        if rows.height:
            surest = rows.top_k(_EACH * 20, by=["confidence", "line"], reverse=[False, True])
            ordered = surest.sort("confidence", "line", descending=[True, False], nulls_last=True)
            lines = ordered.unique("item", keep="first", maintain_order=True)["line"].head(_EACH).to_list()
            which = "most confident" if rows["confidence"].count() else "first"
            groups.append((f"{summary} {count(rows.height, 'row')}. The {which}:", lines))
    return groups


def _title(row: dict[str, Any]) -> str:
    stratum = {
        key: None if value is None else str(value) for key, value in (row.get("stratum") or {}).items()
    }
    confidence = row.get("confidence")
    facts = (
        str(row["item_id"]),
        cell_label(stratum) if stratum else "",
        f"confidence {figure(confidence, rate=True)}" if isinstance(confidence, int | float) else "",
    )
    return " · ".join(filter(None, facts))


def _trace(finder: TraceFinder, line: int, row: dict[str, Any]) -> str:
    error = f"{row['error']}\n"[:_TRACE_BYTES] if row.get("error") else ""
    if not isinstance(reference := row.get("trace_ref"), str):
        return error
    if (path := finder.path(line, reference)) is None:
        return f"{error}(Its trace, {reference[:200]}, is not in the bundle.)"
    with path.open("rb") as stream:
        content = stream.read(_TRACE_BYTES + 1)
    more = f"\n(The rest is in {reference}.)" if len(content) > _TRACE_BYTES else ""
    return error + content[:_TRACE_BYTES].decode(errors="replace") + more
