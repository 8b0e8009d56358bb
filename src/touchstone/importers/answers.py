"""What any tool's answers are worth when they were cut short, came from a cache or were repeated unevenly.

An importer only marks its rows. These rules come after it has held them against the tool's totals.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from touchstone.contracts import limits
from touchstone.contracts.item import TIMES
from touchstone.errors import TouchstoneError
from touchstone.importers.model import Pack, Request, Row
from touchstone.text import count, listing


def settle_answers(pack: Pack, request: Request) -> None:
    _discount_cut_short(pack, request)
    _discount_cached(pack)


def by_item(rows: Iterable[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.item_id].append(row)
    return found


def number_repeats(pack: Pack, due: Mapping[str, int]) -> None:
    """`due` is how many rows each item should have. Where that differs, an absent repeat gets an error row."""
    items = by_item(pack.rows)
    sizes = {item: max(due.get(item, 1), len(rows)) for item, rows in items.items()}
    pack.replicates = max(sizes.values(), default=1)
    pack.uneven_repeats = len(set(sizes.values())) > 1
    refuse_too_many_absent(pack, sum(sizes.values()) if pack.uneven_repeats else 0)
    for item, rows in items.items():
        for _ in range(sizes[item] - len(rows) if pack.uneven_repeats else 0):
            rows.append(absent_repeat(rows[0]))
            pack.rows.append(rows[-1])
        for number, row in enumerate(rows):
            row.replicate = number


def refuse_too_many_absent(pack: Pack, due: int) -> None:
    if due > len(pack.rows) + limits.ABSENT_ROWS:
        cause = f"This log lacks more than {limits.ABSENT_ROWS:,} of the results that it planned."
        raise TouchstoneError.of("too_large", cause, "Check that the tool ran to its end.", path=pack.path)


def absent_repeat(row: Row) -> Row:
    return replace(row, values={}, cost={}, error=True, cached=None, cut_short=False, trace=None)


def weigh_alike(pack: Pack, part_of: Mapping[str, str], parts: str) -> None:
    """`part_of` gives each item's part. The tool's figure is the plain mean of the parts' means."""
    sizes = Counter(part_of.values())
    if len(set(sizes.values())) > 1:
        for row in pack.rows:
            row.weight = len(part_of) / len(sizes) / sizes[part_of[row.item_id]]
        pack.note(
            "parts_weighted", f"weighs its {len(sizes):,} {parts} alike, as the tool's own figure does."
        )


def _discount_cut_short(pack: Pack, request: Request) -> None:
    """An answer that a limit ended keeps only the worst value, since the rest of it might have earned that."""
    rows = [row for row in pack.rows if row.cut_short and not row.error]
    if not rows:
        return
    withheld, undirected = 0, []
    for name, declared in pack.metrics.items():
        stated = name in request.higher_is_better or name in request.lower_is_better
        higher = name in request.higher_is_better if stated else declared.higher_is_better
        span = request.ranges.get(name) or declared.range
        if span is None and (name in pack.pass_or_fail or name in request.outcomes):
            span = (0, 1)
        worst = span and span[higher is False]
        scored = [row for row in rows if row.values.get(name) is not None]
        if higher is None and any(row.values[name] == worst for row in scored):
            undirected.append(name)
        for row in (row for row in scored if row.values[name] != worst):
            row.values[name] = None
            withheld += 1
    missing = f" Such an answer can earn only the worst value, so {count(withheld, 'value is', 'values are')} missing."
    pack.note(
        "cut_short",
        f"has {len(rows):,} of {count(len(pack.rows), 'sample')} cut short by a limit, such as on time or tokens."
        + missing * bool(withheld),
    )
    if undirected:
        pack.note(
            "cut_short_undirected",
            f"counts samples that were cut short at the lowest value of {listing(undirected, 5)}. "
            "If lower is better there, import it with --lower-is-better, and they will be missing.",
        )


def _discount_cached(pack: Pack) -> None:
    """A cache hands out one answer again, and takes no time to do it."""
    cached = [row for row in pack.rows if row.cached is not None and not row.error]
    if not cached:
        return
    for row in cached:
        # Some tools put a cached answer's cost at nothing.
        row.cost = {name: None if name in TIMES else each or None for name, each in row.cost.items()}
    items, due = by_item(pack.rows), {}
    copies: set[int] = set()
    for item, rows in items.items():
        copies.update(map(id, found := _copies(rows)))
        due[item] = (len(rows) if pack.uneven_repeats else pack.replicates or 1) - len(found)
    total = len(pack.rows)
    if copies:
        pack.rows = [row for row in pack.rows if id(row) not in copies]
        number_repeats(pack, due)
    left_out = f" Left out: {count(len(copies), 'repeat')} of an answer that is already counted."
    pack.note(
        "answers_cached",
        f"took {len(cached):,} of {count(total, 'answer')} from a cache, which says nothing of stability or speed."
        + left_out * bool(copies),
    )


def _copies(rows: list[Row]) -> list[Row]:
    """Of one item's rows, the cached ones that add nothing."""
    cached = [row for row in rows if row.cached is not None and not row.error]
    fresh = [row.values for row in rows if row.cached is None and not row.error]
    # A cache that gives an item several answers has kept each repeat apart, or several that were asked at once.
    if len({row.cached for row in cached}) > 1:
        return [] if len(fresh) <= 1 else [row for row in cached if row.values in fresh]
    copies = []
    for row in cached:
        if row.values in fresh:
            copies.append(row)
        else:
            fresh.append(row.values)
    return copies
