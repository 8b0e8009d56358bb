"""Where a stored document departs from the one recomputed. Prose is never compared."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct

from touchstone.contracts.caveats import Caveat
from touchstone.contracts.estimates import Assumption, UncertaintySource
from touchstone.text import cell_label

TOLERANCE = 1e-9
# A figure that should be 0 may come out as rounding noise, on the scale of the figures beside it.
_NOISE = 1e-12

PROSE = frozenset({"definition", "message", "note", "reason", "reference", "statement", "touchstone_version"})
_MORE_PROSE: dict[type, set[str]] = {Assumption: {"finding"}, UncertaintySource: {"method"}}
_NAMING = ("id", "pack_id", "metric", "which")


class Departure(NamedTuple):
    place: str
    stored: str
    recomputed: str


def is_prose(model: type, field: str) -> bool:
    return field in PROSE or field in _MORE_PROSE.get(model, ())


@dataclass(frozen=True)
class Comparer:
    unrecorded: Collection[str] = ()  # the fields that the stored format lacks

    def departures(
        self, stored: Any, recomputed: Any, place: str = "", scale: float = 0.0
    ) -> Iterator[Departure]:
        if isinstance(recomputed, Struct) and type(stored) is type(recomputed):
            if stored != recomputed:
                yield from self._in_struct(stored, recomputed, place)
        elif (
            isinstance(recomputed, Mapping)
            and isinstance(stored, Mapping)
            and stored.keys() == recomputed.keys()
        ):
            for key, value in recomputed.items():
                yield from self.departures(stored[key], value, f"{place}.{key}", scale)
        elif isinstance(recomputed, list | tuple) and isinstance(stored, list | tuple):
            yield from self._in_sequence(stored, recomputed, place, scale)
        elif not _same(stored, recomputed, scale):
            yield Departure(place, _shown(stored), _shown(recomputed))

    def _in_struct(self, stored: Struct, recomputed: Struct, place: str) -> Iterator[Departure]:
        figures = (getattr(recomputed, name, None) for name in ("point", "low", "high", "value"))
        scale = max((abs(figure) for figure in figures if isinstance(figure, float)), default=0.0)
        for field in recomputed.__struct_fields__:
            old, new = getattr(stored, field), getattr(recomputed, field)
            if old != new and not is_prose(type(recomputed), field) and (old or field not in self.unrecorded):
                yield from self.departures(old, new, f"{place}.{field}".removeprefix("."), scale)

    def _in_sequence(
        self, stored: Sequence[Any], recomputed: Sequence[Any], place: str, scale: float
    ) -> Iterator[Departure]:
        if any(isinstance(each, Caveat) for each in (*stored[:1], *recomputed[:1])):
            codes = [
                sorted(f"{each.code} {each.pack_id or ''}".strip() for each in side)
                for side in (stored, recomputed)
            ]
            if codes[0] != codes[1]:
                yield Departure(place, *(", ".join(side) or "empty" for side in codes))
        elif len(stored) != len(recomputed):
            yield Departure(place, f"{len(stored):,} long", f"{len(recomputed):,}")
        else:
            for index, (old, new) in enumerate(zip(stored, recomputed, strict=True)):
                if old != new:
                    yield from self.departures(old, new, f"{place}[{_name(new) or index}]", scale)


def _same(stored: object, recomputed: object, scale: float) -> bool:
    if isinstance(recomputed, float) and isinstance(stored, float):
        return math.isclose(stored, recomputed, rel_tol=TOLERANCE, abs_tol=_NOISE * scale)
    return stored == recomputed


def _name(entry: object) -> str:
    words = [word for field in _NAMING if isinstance(word := getattr(entry, field, None), str)]
    if stratum := getattr(entry, "stratum", None):
        words.append(cell_label(stratum))
    return " ".join(words)


def _shown(value: object) -> str:
    text = "null" if value is None else repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."
