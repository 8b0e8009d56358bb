"""A comparison, for a person."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from touchstone.cli.terminal import Heading, caveat_lines, sparse_table
from touchstone.contracts import names
from touchstone.contracts.comparison import Comparison, Difference, ItemList, Side
from touchstone.present.ordering import worst_first
from touchstone.text import cell_label, count, figure, interval, listing

_MOST_CELLS = 30
_MOST_IDS = 4
_HEADER = (
    "Cell",
    "Base",
    "Candidate",
    "Change",
    "95% interval",
    "Items",
    "Missing",
    "Allowing for them",
    "Finding",
)
_DIRECTIONS = {True: "higher is better", False: "lower is better", None: "direction not stated"}
_MARGINS = {True: ", within margin", False: ", beyond margin", None: ""}


def comparison_lines(comparison: Comparison, out: Path | None, sha256: str | None) -> Iterator[str]:
    yield f"Base:      {_described(comparison.base)}"
    yield f"Candidate: {_described(comparison.candidate)}"
    by_metric = defaultdict(list)
    for each in comparison.differences:
        by_metric[each.metric].append(each)
    flips = {each.metric: each for each in comparison.flips}
    for metric, found in by_metric.items():
        how = "paired" if found[0].paired else "unpaired"
        yield from ("", Heading(f"{metric} ({_DIRECTIONS[found[0].higher_is_better]}; {how})"))
        yield from _table(found)
        if metric in flips:
            yield from (*_items("Fell", flips[metric].fell), *_items("Rose", flips[metric].rose))
    notes = [
        *_items("Only in the base", comparison.only_in_base),
        *_items("Only in the candidate", comparison.only_in_candidate),
    ]
    if (cells := max(each.adjusted.cells for each in comparison.differences)) > 1:
        notes.append(
            f"A cell's finding allows for all {cells:,} cells, so it asks more than its 95% interval does."
        )
    yield from ("", *notes) if notes else ()
    if gate := comparison.gate:
        yield from ("", Heading(f"Gate ({gate.requirement}): {gate.result.replace('_', ' ')}"), gate.reason)
    if out:
        yield from ("", f"Sealed {out}, with the hash {sha256}")
    yield from caveat_lines(comparison.caveats)
    yield ""
    yield f"Inputs: the base {_level(comparison.base)}; the candidate {_level(comparison.candidate)}."


def _table(found: Sequence[Difference]) -> Iterator[str]:
    shown = sorted(found, key=worst_first)[:_MOST_CELLS] if found[_MOST_CELLS:] else found
    yield from sparse_table(_HEADER, list(map(_row, shown)), right=("Base", "Candidate", "Change", "Items"))
    if len(shown) < len(found):
        yield f"These are the worst {len(shown)} of {len(found):,}; {names.COMPARISON} and --json hold them all."
    yield from (f"Note: {reason}." for reason in dict.fromkeys(each.reason for each in shown if each.reason))


def _row(each: Difference) -> list[str]:
    rate = each.kind == "rate"
    bounds = interval(each.bounds.low, each.bounds.high, rate=rate) if each.bounds else "no limit"
    return [
        cell_label(each.stratum),
        figure(each.base, rate=rate),
        figure(each.candidate, rate=rate),
        "+" * ((each.point or 0) > 0) + figure(each.point, rate=rate),
        interval(each.low, each.high, rate=rate),
        f"{each.items:,}",
        f"{each.missing:,}" if each.missing else "",
        bounds if each.missing else "",
        each.finding + _MARGINS[each.within_margin] * (each.finding != "better"),
    ]


def _items(what: str, items: ItemList) -> Iterator[str]:
    if items.count:
        yield f"{what}: {count(items.count, 'item')}: {listing(items.ids, _MOST_IDS)}"


def _described(side: Side) -> str:
    return ", ".join(
        filter(None, (side.name, side.pack_id and f"pack {side.pack_id}", count(side.items, "item")))
    )


def _level(side: Side) -> str:
    return f"is verified as {side.verified}" if side.verified else "is not sealed, so not verified"
