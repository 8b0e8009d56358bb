"""A composite as a pack of its own: its parts' rows together, at a fixed mix of the parts.

So it gets cells, bounds, comparisons and grades as any pack's figure does.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from touchstone.bundle import provenance
from touchstone.bundle.record import RunRecord
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.contracts.plan import Composite, CompositePart
from touchstone.errors import TouchstoneError
from touchstone.estimators.clusters import joined
from touchstone.estimators.interface import Column, Mix, Unfit
from touchstone.estimators.intervals import Ints, Range
from touchstone.estimators.rates import to_share
from touchstone.figures.expectations import Expected
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.measures import Columns
from touchstone.figures.pack_rows import PackRows, Shortfall
from touchstone.items.assembly import assemble
from touchstone.items.codes import dense_codes

PART = "part"
_MOST_ABSENT = 1_000_000  # items, each of which is given a row; past this the part counts as unknown


def composites_of(record: RunRecord) -> Mapping[str, Composite]:
    return record.lock.analysis.composites if record.lock else {}


def composite_rows(name: str, record: RunRecord, rows_of: Callable[[str], PackRows]) -> PackRows:
    composite = composites_of(record)[name]
    packs = [rows_of(part.pack) for part in composite.parts]
    columns = [_column(name, *each) for each in zip(composite.parts, packs, strict=True)]
    keys = set.intersection(*({*pack.items.strata, *pack.expected.strata} for pack in packs)) - {PART}
    unfinished = record.unfinished_packs
    parts = [
        _part_rows(part, pack, column, keys, finished=part.pack not in unfinished)
        for part, pack, column in zip(composite.parts, packs, columns, strict=True)
    ]
    frame = pl.concat([rows for rows, _ in parts], how="diagonal")
    if "weight" in frame:
        frame = frame.with_columns(pl.col("weight").fill_null(1.0))
    value = pl.col("value")
    passes = all(column.is_outcome for column in columns)
    copies = _codes(frame, "pack", "copies")
    frame = frame.select(
        pl.exclude("value", "pack", "own_id", "cluster", "copies"),
        (value > 0).alias(f"outcome.{name}") if passes else value.alias(f"score.{name}"),
        cluster=_clusters(frame, composite),
        pack_id=pl.lit(name),
    )
    expected = Expected(
        items=frame["item_id"].n_unique() if all(pack.expected.items for pack in packs) else None,
        metrics={
            name: MetricDeclaration(range=(0.0, 1.0), higher_is_better=_direction(name, composite, columns))
        },
        strata={key: _declared(key, packs) for key in keys} | {PART: tuple(composite.shares)},
        tail=min(pack.expected.tail for pack in packs),
        mix=Mix(
            PART,
            composite.shares,
            in_cells=True,
            scales=dict(zip(composite.shares, map(_scale, composite.parts, packs), strict=True)),
            words=_words(composite, columns),
        ),
    )
    items = assemble(frame.with_row_index("line", 1), ())
    rows = PackRows(name, items, expected)
    # Its parts have their own numbers of replicates, so each item is due what it was due in its part.
    rows.shortfall = Shortfall(replicates=1, by_item=np.concatenate([lacking for _, lacking in parts]))
    # A question that two parts ask is one cluster, and no extra copy.
    rows.copies = None if copies is None else rows.of_items(copies)
    rows.sources = {part.pack for part in composite.parts}
    return rows


def _mistake(name: str, cause: str, remedy: str) -> TouchstoneError:
    return TouchstoneError.of("figure_error", f"In the composite {name!r}: {cause}", remedy, subject=name)


def _column(name: str, part: CompositePart, pack: PackRows) -> Column:
    if not len(pack.items):
        return Column(name=part.metric, values=np.empty(0), span=(0.0, 1.0), is_outcome=True)
    try:
        column = Columns(pack)(part.metric)
    except Unfit as unfit:
        raise _mistake(name, f"in the pack {part.pack}, {unfit.args[0]}", unfit.args[1]) from None
    if np.isnan(column.values).all() and column.span is None:
        return replace(column, span=(0.0, 1.0), is_outcome=True)
    if column.span is None:
        cause = "has values outside its range" if column.outside_range else "has no declared range"
        raise _mistake(name, f"{part.label} {cause}, so it cannot be rescaled.", "Declare its true range.")
    return column


def _part_rows(
    part: CompositePart, pack: PackRows, column: Column, keys: Iterable[str], *, finished: bool
) -> tuple[pl.DataFrame, Ints]:
    """With how many more rows each item lacks. An error row stands for each absent item.

    A part of unknown size gives no rows, and so could hold anything.
    """
    frame, shortfall, weight = pack.items.frame, pack.shortfall, pack.weight
    share = np.clip(to_share(column.values, column.span or (0.0, 1.0)), 0, 1)
    known = finished and not shortfall.stray and shortfall.items <= _MOST_ABSENT
    known = known and (weight is None or not (shortfall.items or np.isnan(weight).any()))
    rows = frame.select(
        "replicate",
        *(pl.col(f"stratum.{key}").cast(pl.String) for key in keys if key in pack.items.strata),
        *["fingerprint"] * ("fingerprint" in frame),
        *[pl.Series("weight", weight[pack.item])] if weight is not None else [],
        own_id="item_id",
        cluster=_by_row(pack.cluster, pack),
        copies=_by_row(pack.copies, pack),
        error="error",
        value=pl.Series(1 - share if part.reversed else share, nan_to_null=True),
    )
    rows, absent = (rows, shortfall.items) if known else (rows.clear(), 0)
    blanks = pl.select(own_id=pl.format("(absent {})", pl.int_range(absent))).with_columns(error=True)
    rows = pl.concat([rows, blanks], how="diagonal").with_columns(
        pl.lit(part.label).alias(f"stratum.{PART}"),
        pack=pl.lit(part.pack),
        item_id=pl.lit(f"{part.label} ") + pl.col("own_id"),
    )
    return rows, np.append(
        pack.due - pack.rows if known else pack.rows[:0], np.full(absent, shortfall.replicates - 1)
    )


def _by_row(codes: Ints | None, pack: PackRows) -> pl.Series:
    """From a code for each item, with null for -1."""
    by_row = np.full(len(pack.item), -1) if codes is None else codes[pack.item]
    return pl.Series(by_row, dtype=pl.Int64).replace(-1, None).cast(pl.String)


def _codes(frame: pl.DataFrame, *keys: str) -> Ints | None:
    """One code for the rows that agree on these keys, and -1 for a row that lacks the last."""
    if keys[-1] not in frame or not frame[keys[-1]].count():
        return None
    codes = dense_codes(frame.select(keys)).to_numpy().astype(np.intp)
    return np.where(frame[keys[-1]].is_null().to_numpy(), -1, codes)


def _clusters(frame: pl.DataFrame, composite: Composite) -> pl.Series:
    """An item or a question that several parts hold is one draw, and so are the items of one pack's cluster."""
    item = _codes(frame, "own_id") if composite.shared_items else _codes(frame, "pack", "own_id")
    found = joined(joined(item, _codes(frame, "pack", "cluster")), _codes(frame, "fingerprint"))
    return pl.Series(found).cast(pl.String)


def _scale(part: CompositePart, pack: PackRows) -> Range:
    """The values that count as 0 and as 1."""
    low, high = pack.expected.metrics.get(part.metric, MetricDeclaration()).range or (0.0, 1.0)
    return (high, low) if part.reversed else (low, high)


def _declared(key: str, packs: Sequence[PackRows]) -> tuple[str, ...] | None:
    values = [pack.expected.strata.get(key) for pack in packs]
    return tuple(dict.fromkeys(value for each in values for value in each or ())) if all(values) else None


def _direction(name: str, composite: Composite, columns: Sequence[Column]) -> bool | None:
    stated = {
        column.higher_is_better != part.reversed
        for part, column in zip(composite.parts, columns, strict=True)
        if column.higher_is_better is not None
    }
    if len(stated) > 1:
        cause = "higher is better in some parts and worse in others."
        raise _mistake(name, cause, "Add `reversed: true` to those in which lower is better.")
    return next(iter(stated), None)


def _words(composite: Composite, columns: Sequence[Column]) -> str:
    def term(part: CompositePart, column: Column) -> str:
        notes = ["rescaled to 0 to 1"] * (column.span != (0.0, 1.0)) + ["reversed"] * part.reversed
        return f"{composite.shares[part.label]:.3g} x {part.label}" + f" ({', '.join(notes)})" * bool(notes)

    return " + ".join(map(term, composite.parts, columns))


def composite_caveats(
    name: str, record: RunRecord, labelled: Iterable[tuple[str | None, str]]
) -> Iterator[Caveat]:
    """`labelled` holds each pack and metric that has trusted labels."""
    parts = composites_of(record)[name].parts
    if {*labelled} & {(part.pack, part.metric) for part in parts}:
        message = (
            f"The composite {name} takes a judge's verdicts as they are, though they have trusted labels."
        )
        yield Caveat("composite_uncorrected", message, name)
    cut_short = {each.pack_id for each in provenance.caveats(record) if each.code == "cut_short_undirected"}
    if any(part.reversed and part.pack in cut_short for part in parts):
        yield Caveat("cut_short_reversed", CATALOGUE["cut_short_reversed"].sentence, name)
