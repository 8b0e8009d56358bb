"""A few failing items, with the traces that the pack kept of them."""

import re
from collections import Counter, defaultdict
from typing import Any

import polars as pl

from touchstone.bundle.traces import TraceFinder
from touchstone.contracts.booleans import SUCCESSES
from touchstone.contracts.scorecard import Scorecard
from touchstone.items.reader import fetch_rows
from touchstone.items.table import Items
from touchstone.present.dossier import Dossier
from touchstone.present.model import Block, Listing, Paragraph, Section, Table, TableColumn, Text
from touchstone.present.wording import Glossary
from touchstone.text import cell_label, count, figure

_EACH = 5
_GROUPS = 8
_TRACE_BYTES = 1500
_ERRORS_READ = 200
_ERROR_LENGTH = 200
_ON_THE_RATE = (
    "estimate",
    "worst_stratum",
    "judge_corrected",
    "pass_at_k",
    "pass_all_k",
    "paired_difference",
)
# An error's text may quote an item, so by default only its kind is printed.
_KINDS = {
    "Timed out": re.compile(r"time[d ]*out", re.IGNORECASE),
    "Rate limit": re.compile(r"rate.?limit|HTTP 429", re.IGNORECASE),
    "Server error": re.compile(r"HTTP 5\d\d|overloaded|server error", re.IGNORECASE),
    "No connection": re.compile(r"connect", re.IGNORECASE),
    "The judge failed": re.compile(r"\bjudge", re.IGNORECASE),
    "Blocked by a filter": re.compile(r"filter|blocked", re.IGNORECASE),
    "Cut off": re.compile(r"cut (off|short)|max_tokens", re.IGNORECASE),
    "Nothing was observed": re.compile(r"nothing was observed"),
}
_UNQUOTED = "An error's own words may identify a person, so only its kind is given. `--examples` quotes them."
_UNDIRECTED = (
    "Where nothing says which value of an outcome is the failure, both are shown. "
    "Declare it in the pack's manifest, or import with --higher-is-better or --lower-is-better."
)


def errors(glossary: Glossary, items: Items, *, quoted: bool) -> Section:
    """Why values are missing. It has no traces, so it can go into a pull request."""
    failed = {pack_id: items.of_pack(pack_id).frame.filter("error")["line"].sort() for pack_id in items.packs}
    sampled = [(pack_id, lines) for pack_id, lines in failed.items() if len(lines)][:_GROUPS]
    if items.path is None or not sampled:
        return Section("Errors", [])
    rows = fetch_rows(items.path, [line for _, lines in sampled for line in lines.head(_ERRORS_READ)])
    blocks: list[Block] = []
    for pack_id, lines in sampled:
        said = (str(rows[line]["error"])[:_ERROR_LENGTH] for line in lines.head(_ERRORS_READ))
        causes = Counter(said if quoted else map(_kind, said))
        among = f"the first {_ERRORS_READ} of " * (len(lines) > _ERRORS_READ) + count(len(lines), "row")
        commonest = [[Text(cause), Text(str(n))] for cause, n in causes.most_common(_EACH)]
        title = f"{glossary.label(pack_id, 'error')}: the commonest on {among}"
        columns = [TableColumn("The pack said" if quoted else "Kind"), TableColumn("Rows", "number")]
        blocks.append(Table(columns, commonest, title, [] if quoted else [_UNQUOTED]))
    return Section("Errors", blocks)


def _kind(error: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(error)), "Other")


def failing_items(glossary: Glossary, dossier: Dossier, items: Items) -> Section:
    if items.path is None or not dossier.options.examples:
        return Section("Failing items", [])
    wanted = {
        pack_id: _good_values(glossary, dossier.scorecard, items.of_pack(pack_id), pack_id)
        for pack_id in items.packs
    }
    groups = [
        group
        for pack_id, good in wanted.items()
        for group in _groups(glossary, items.of_pack(pack_id), pack_id, good)
    ]
    rows = fetch_rows(items.path, [line for _, lines in groups[:_GROUPS] for line in lines])
    finder = TraceFinder(dossier.record)
    undirected = any(None in good.values() for good in wanted.values())
    blocks: list[Block] = [Paragraph(_UNDIRECTED)] if undirected and groups else []
    for summary, lines in groups[:_GROUPS]:
        blocks.append(Paragraph(summary))
        blocks += [Listing(_title(rows[line]), _trace(finder, line, rows[line])) for line in lines]
    if len(groups) > _GROUPS:
        blocks.append(Paragraph(f"items.jsonl holds {count(len(groups) - _GROUPS, 'further kind')} of row."))
    return Section("Example items" if undirected else "Failing items", blocks, in_brief=False)


def _good_values(
    glossary: Glossary, scorecard: Scorecard | None, items: Items, pack_id: str | None
) -> dict[str, bool | None]:
    """For each outcome to show: as declared, or as the card's rules ask, or as its name plainly says."""
    asked: defaultdict[str | None, set[int]] = defaultdict(set)
    for verdict in scorecard.indicators if scorecard else ():
        for each in () if verdict.expression else verdict.measured:
            if each.pack_id == pack_id and each.ref.source in _ON_THE_RATE:
                asked[each.ref.name].update(rule.direction for rule in verdict.rules if rule.direction)

    def good(name: str) -> bool | None:
        if (declared := glossary.higher_is_better(pack_id, name)) is not None:
            return declared
        return asked[name] == {1} if len(asked[name]) == 1 else name.lower() in SUCCESSES or None

    found = {name: good(name) for name in items.outcomes if glossary.has(pack_id, name)}
    # Beside outcomes that have a direction, one without, such as `refused`, has no failing value.
    return {name: each for name, each in found.items() if each is not None} or found


def _groups(
    glossary: Glossary, items: Items, pack_id: str | None, good: dict[str, bool | None]
) -> list[tuple[str, list[int]]]:
    wanted = {f"{glossary.label(pack_id, 'error')}: no answer came on": pl.col("error")}
    for name, value in ((name, value) for name in good for value in (True, False) if value != good[name]):
        summary = f"{glossary.label(pack_id, name)} was {str(value).lower()} on"
        wanted[summary] = pl.nth(items.frame.get_column_index(f"outcome.{name}")) == value
    if not good and {"truth", "predicted"} <= {*items.outcomes}:
        for name, truth in (("A false negative", True), ("A false positive", False)):
            wrong = (pl.col("outcome.truth") == truth) & (pl.col("outcome.predicted") != truth)
            wanted[f"{glossary.label(pack_id, name)} was given on"] = wrong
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
