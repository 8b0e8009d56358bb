"""The rows of a run, or of two side by side, as the columns that the viewer filters. Every judgement is made here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from touchstone.compare.entrants import Entrant
from touchstone.compare.pairing import Pairing
from touchstone.contracts import limits
from touchstone.contracts.booleans import SUCCESSES
from touchstone.contracts.definitions import parse_definition
from touchstone.errors import TouchstoneError
from touchstone.figures.editions import current
from touchstone.figures.measures import Columns, build
from touchstone.figures.pack_rows import PackRows

_FIELDS = ("outcome", "score", "cost")
_ORDER = (
    *("item", "pack", "replicate", "flip", "outcome", "stratum"),
    *("score", "status", "confidence", "weight", "cost", "cluster"),
)
_MISSING = "(missing)"


@dataclass(frozen=True)
class ItemTable:
    """`frame` has the columns that the sides share, and each side's own after its number, as in `0 outcome.correct`."""

    frame: pl.DataFrame
    sides: int
    good: dict[str, bool]  # for each outcome with a direction, the value that is no failure

    def by_need(self) -> pl.Series:
        """The rows, in the order in which their traces are kept: failures that changed, other failures, the rest."""
        frame, sides = self.frame, range(self.sides)
        good = {f"{side} outcome.{name}": value for side in sides for name, value in self.good.items()}
        failures = [frame[name] != value for name, value in good.items() if name in frame]
        failures += [frame[f"{side} status"] == "error" for side in sides]
        flips = (frame[name].is_in(["rose", "fell"]) for name in frame.columns if name.startswith("flip."))
        need = pl.any_horizontal(failures).fill_null(False).cast(pl.Int8) * 2
        need += pl.any_horizontal(False, *flips).fill_null(False).cast(pl.Int8)
        return (
            frame.select(need.alias("need"))
            .with_row_index()
            .sort("need", descending=True, maintain_order=True)["index"]
        )

    def columns(self) -> Iterator[dict[str, Any]]:
        """What two sides both have stands together."""
        found = [
            (name[2:], int(name[0]), name) if name[0].isdigit() else (name, None, name)
            for name in self.frame.columns
        ]
        first = {key: at for at, key in enumerate(dict.fromkeys(key for key, _, _ in found))}
        shown = (each for each in found if each[0] != "line")
        for key, side, name in sorted(
            shown, key=lambda each: (_ORDER.index(each[0].partition(".")[0]), first[each[0]])
        ):
            yield self._column(key, side, self.frame[name])

    def _column(self, key: str, side: int | None, values: pl.Series) -> dict[str, Any]:
        field, _, name = key.partition(".")
        column = {"field": field, "name": name or field, "side": side}
        if values.dtype.is_float():
            return column | {"kind": "number", "values": values.to_list()}
        if field in ("item", "cluster"):
            return column | {"kind": "text", "values": values.to_list()}
        texts = values.cast(pl.String).fill_null("(unset)" if field == "stratum" else _MISSING)
        levels = texts.unique().sort().to_list()
        tones = {"error": "unsettled", "no row": "unsettled"} if field == "status" else {}
        if field == "outcome":
            tones = {_MISSING: "unsettled"}
        if (good := self.good.get(name)) is not None and field == "outcome":
            tones |= {str(good).lower(): "good", str(not good).lower(): "bad"}
        elif good is not None and field == "flip":
            tones = {"rose": "good" if good else "bad", "fell": "bad" if good else "good"}
        return column | {
            "kind": "choice",
            "name": f"{name} flip" if field == "flip" else column["name"],
            "levels": levels,
            "tones": [tones.get(level, "") for level in levels],
            "values": texts.cast(pl.Enum(levels)).to_physical().to_list(),
        }


def of_one(entrants: Sequence[Entrant]) -> ItemTable:
    """Every pack of one run. An item flips if its replicates disagree."""
    _refuse_too_many(entrants)
    frames = []
    for pack in (each.pack for each in entrants):
        rows = _own(pack, 0)
        flips = [
            pl.Series(f"flip.{name}", np.where((mean > 0) & (mean < 1), "varies", "steady")[pack.item])
            for name, mean in (_means(pack, rows, 0).items() if len(pack.rows) < len(pack.item) else ())
        ]
        packs = [pl.lit(pack.pack_id, pl.String).alias("pack")] * (len(entrants) > 1)
        frames.append(pl.concat([_shared(pack).with_columns(*packs, *flips), rows], how="horizontal"))
    return ItemTable(_tidied(pl.concat(frames, how="diagonal")), 1, _good(entrants))


def of_two(entrants: Sequence[Entrant]) -> ItemTable:
    """Items are paired as `compare` pairs them, and flip as it counts them: by their mean over replicates."""
    _refuse_too_many(entrants)
    packs = [each.pack for each in entrants]
    pairing, own = Pairing(packs[0], packs[1], ()), [_own(pack, side) for side, pack in enumerate(packs)]
    base, candidate = (
        pl.concat([_shared(pack).with_columns(place=pl.Series(place[pack.item])), rows], how="horizontal")
        for pack, place, rows in zip(packs, pairing.places, own, strict=True)
    )
    # The suffix cannot clash with a name, which has no space at its end.
    frame = base.join(candidate, ["place", "replicate"], "full", suffix=" ", coalesce=True).sort(
        "place", "replicate"
    )
    twice = [name for name in base.columns if f"{name} " in frame]
    frame = frame.with_columns(frame[name].fill_null(frame[f"{name} "]) for name in twice)
    frame = frame.drop(f"{name} " for name in twice).with_columns(
        pl.col("0 status", "1 status").fill_null("no row")
    )
    means = [_means(pack, rows, side) for side, (pack, rows) in enumerate(zip(packs, own, strict=True))]
    for name in (name for name in means[0] if name in means[1]):
        before, after = (pairing.spread(side, means[side][name], np.nan) for side in (0, 1))
        flip = np.select(
            [after > before, after < before, after == before], ["rose", "fell", "same"], "unpaired"
        )
        frame = frame.with_columns(pl.Series(f"flip.{name}", flip).gather(frame["place"]))
    return ItemTable(_tidied(frame.drop("place")), 2, _good(entrants))


def _refuse_too_many(entrants: Sequence[Entrant]) -> None:
    frames = [each.pack.items.frame for each in entrants]
    rows, columns = (
        sum(each.height for each in frames),
        len({name for each in frames for name in each.columns}),
    )
    if rows * columns > limits.VIEW_VALUES:
        cause = f"{rows:,} rows of {columns:,} values pass the limit of {limits.VIEW_VALUES:,} values for one page."
        raise TouchstoneError.of(
            "too_large", cause, "View one pack with --pack, or read items.jsonl as a frame."
        )


def _shared(pack: PackRows) -> pl.DataFrame:
    frame = pack.items.frame
    strata = []
    for key in pack.items.strata:
        codes, values = pack.stratum(key)
        strata.append(pl.Series(f"stratum.{key}", values, pl.String).gather(codes[pack.item]))
    return pl.DataFrame([frame["item_id"].alias("item"), frame["replicate"], frame["cluster"], *strata])


def _own(pack: PackRows, side: int) -> pl.DataFrame:
    frame = pack.items.frame
    status = pl.when(pl.col("line").is_null()).then(pl.lit("no row")).when("error").then(pl.lit("error"))
    measured = (each for each in frame if each.name.partition(".")[0] in (*_FIELDS, "confidence", "weight"))
    rows = frame.select("line", status=status.otherwise(pl.lit("answered"))).with_columns(
        *_agreement(pack), *measured
    )
    return rows.rename(lambda name: f"{side} {name}")


def _agreement(pack: PackRows) -> Iterator[pl.Series]:
    """A classifier's rows hold the truth and the prediction, and a reader wants those where they differ."""
    definition = pack.expected.classifier and pack.expected.figures.get("accuracy")
    if definition and "correct" not in pack.items.outcomes:
        values = build(parse_definition("accuracy", definition), Columns(pack), current()).values
        yield pl.Series("outcome.correct", values, nan_to_null=True).cast(pl.Boolean)


def _means(pack: PackRows, rows: pl.DataFrame, side: int) -> dict[str, Any]:
    outcomes = {each.name.removeprefix(f"{side} outcome."): each for each in rows if each.dtype == pl.Boolean}
    return {name: pack.tally(each.cast(float).to_numpy()).mean for name, each in outcomes.items()}


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    idle = [each.name for each in frame if each.null_count() == frame.height and each.name[2:] != "line"]
    return frame.drop(*idle, *["replicate"] * (frame["replicate"].n_unique() == 1))


def _good(entrants: Sequence[Entrant]) -> dict[str, bool]:
    packs = [each.pack for each in entrants]
    named = {
        name: True
        for pack in packs
        for name in (*pack.items.outcomes, "correct")
        if name.casefold() in SUCCESSES
    }
    declared = (
        (name, each.higher_is_better) for pack in packs for name, each in pack.expected.metrics.items()
    )
    return named | {name: direction for name, direction in declared if direction is not None}
