"""`rank` and `trend`: any number of runs, bundles, archives or frames."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import structs

from touchstone.compare.ranking import compute_ranking
from touchstone.compare.sides import ComparedRun
from touchstone.compare.trend import compute_trend
from touchstone.contracts import names
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.contracts.ranking import Ranking, RankingSettings
from touchstone.contracts.trend import Trend
from touchstone.errors import Problem
from touchstone.text import normal_form
from touchstone.workflows.compare import check_destination, read_inputs, store

T = TypeVar("T", Ranking, Trend)


class Drawn(NamedTuple, Generic[T]):
    document: T
    sha256: str | None  # of the sealed output
    warnings: list[Problem]


def rank_in_full(runs: Any, settings: RankingSettings, out: Path | None) -> Drawn[Ranking]:
    metric = settings.metric and normal_form(settings.metric)
    settings = structs.replace(settings, metric=metric, margin=_plain(settings.margin))
    return _drawn(
        runs, lambda inputs: compute_ranking(inputs, settings), (), settings.figures, out, names.RANKING
    )


def trend_in_full(runs: Any, settings: ComparisonSettings, out: Path | None) -> Drawn[Trend]:
    settings = structs.replace(settings, margin=_plain(settings.margin))
    return _drawn(
        runs, lambda inputs: compute_trend(inputs, settings), settings.by, settings.figures, out, names.TREND
    )


def _plain(margin: float | None) -> float | None:
    """One from NumPy cannot be written as JSON."""
    return None if margin is None else float(margin)


def in_number_order(paths: Iterable[Path]) -> list[Path]:
    """A shell puts night-10 before night-9, which would gate the wrong night. Any other order is the user's own."""
    given = list(paths)
    parts = [re.split(r"([0-9]+)", str(path)) for path in given]
    # Some locales sort as if there were no punctuation.
    spellings = ([str(path) for path in given], [re.sub(r"[\W_]", "", str(path)) for path in given])
    if len({tuple(each[::2]) for each in parts}) > 1 or not any(each == sorted(each) for each in spellings):
        return given
    return [path for _, path in sorted(zip(([*map(int, each[1::2])] for each in parts), given, strict=True))]


def _drawn(
    runs: Any,
    compute: Callable[[list[ComparedRun]], T],
    keys: tuple[str, ...],
    figures: Mapping[str, str],
    out: Path | None,
    file: str,
) -> Drawn[T]:
    if out is not None:
        check_destination(out)
    if isinstance(runs, str | PathLike) or hasattr(runs, "columns"):
        runs = [runs]
    sources = list(runs.values() if isinstance(runs, Mapping) else runs)
    labels = (
        list(map(str, runs))
        if isinstance(runs, Mapping)
        else [f"frame {at + 1}" for at in range(len(sources))]
    )
    with ExitStack() as stack:
        inputs = [
            replace(each, name=label) if isinstance(runs, Mapping) or each.record.directory is None else each
            for label, each in zip(labels, read_inputs(sources, keys, figures, stack, labels), strict=True)
        ]
        document = compute(inputs)
    said = {caveat.code for caveat in document.caveats}
    warnings = dict.fromkeys(each for run in inputs for each in run.items.warnings if each.code not in said)
    return Drawn(document, None if out is None else store(document, out, file), list(warnings))
