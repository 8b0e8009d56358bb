"""What the public functions take."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas
    import polars

    Frame: TypeAlias = polars.DataFrame | pandas.DataFrame

Location = str | PathLike[str]
Locations = Location | Iterable[Location]
Ranges = Mapping[str, tuple[float, float]] | Iterable[tuple[str, float, float]]
Names = str | Sequence[str]


def optional_path(given: Location | None) -> Path | None:
    return None if given is None else Path(given)


def path_list(given: Locations) -> list[Path]:
    return [Path(each) for each in ([given] if isinstance(given, str | PathLike) else given)]


def distinct_names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))
