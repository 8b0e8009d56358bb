"""`compare`, `rank` and `trend`: each reads runs, bundles, archives or frames, and may seal what it finds."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.compare.caveats import planned_keys
from touchstone.compare.compute import check_settings, compute_comparison
from touchstone.compare.ranking import compute_ranking
from touchstone.compare.sides import ROLES, ComparedRun
from touchstone.compare.trend import compute_trend
from touchstone.contracts import names
from touchstone.contracts.arguments import Location
from touchstone.contracts.comparison import Comparison, ComparisonSettings
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.definitions import by_name
from touchstone.contracts.ranking import Ranking, RankingSettings
from touchstone.contracts.trend import Trend
from touchstone.errors import Problem, TouchstoneError
from touchstone.figures.choices import by_metric, normal_names
from touchstone.figures.derived_columns import named_columns
from touchstone.figures.estimates_store import refuse_broken_seal
from touchstone.files.copies import refuse_in_use
from touchstone.files.json_documents import write_json
from touchstone.items.frames import items_from_frame
from touchstone.items.threads import in_order
from touchstone.text import normal_form
from touchstone.workflows.seal import SealOptions, seal_directory
from touchstone.workflows.verify import opened

T = TypeVar("T", Comparison, Ranking, Trend)
S = TypeVar("S", ComparisonSettings, RankingSettings)


class Compared(NamedTuple, Generic[T]):
    document: T
    sha256: str | None  # of the sealed output
    warnings: list[Problem]


def compare_in_full(base: Any, candidate: Any, out: Location | None, **given: Any) -> Compared[Comparison]:
    settings = _settings(ComparisonSettings, given)
    check_settings(settings)
    _check_destination(out)
    with ExitStack() as stack:
        inputs = read_inputs((base, candidate), settings.by, settings.figures, stack)
        keys = settings.by or planned_keys(inputs) or _imported_keys(inputs[0], settings)
        try:
            comparison = compute_comparison(inputs[0], inputs[1], replace(settings, by=keys))
        except TouchstoneError as error:
            hints = dict.fromkeys(each for side in inputs for each in side.items.passed_over)
            raise TouchstoneError(*error.problems, *hints) from None
    return _finished(comparison, inputs, out, names.COMPARISON)


def rank_in_full(runs: Any, out: Location | None, **given: Any) -> Compared[Ranking]:
    settings = _settings(RankingSettings, given)
    _check_destination(out)
    with ExitStack() as stack:
        inputs = _named_inputs(runs, (), settings.figures, stack)
        ranking = compute_ranking(inputs, settings)
    return _finished(ranking, inputs, out, names.RANKING)


def trend_in_full(runs: Any, out: Location | None, pack: str | None, **given: Any) -> Compared[Trend]:
    settings = _settings(ComparisonSettings, given | {"base_pack": pack, "candidate_pack": pack})
    _check_destination(out)
    with ExitStack() as stack:
        inputs = _named_inputs(runs, settings.by, settings.figures, stack)
        keys = settings.by or (_imported_keys(inputs[0], settings) if inputs else ())
        trend = compute_trend(inputs, replace(settings, by=keys))
    return _finished(trend, inputs, out, names.TREND)


def _imported_keys(base: ComparedRun, settings: ComparisonSettings) -> tuple[str, ...]:
    """An import has no plan to name its groups. Those of the base count, so that a candidate cannot drop one."""
    if base.record.lock or not (imported := base.record.imported):
        return ()
    packs = [pack for pack in imported.packs if settings.base_pack in (None, pack.id)] or imported.packs
    return tuple(key for key in imported.strata if all(key in pack.strata for pack in packs))


def _settings(kind: type[S], given: Mapping[str, Any]) -> S:
    """Keywords as they are stored: names spelled as in the rows, and no number of NumPy's, which JSON lacks."""
    lists = ("by", "metrics", "packs", "higher_is_better", "lower_is_better", "optional")
    stored_form: dict[str, Callable[[Any], Any]] = dict.fromkeys(lists, normal_names)
    stored_form |= {"metric": normal_form, "margin": float, "figures": by_name, "ranges": by_metric}
    stated = ((key, value) for key, value in given.items() if value is not None)
    return kind(**{key: stored_form[key](value) if key in stored_form else value for key, value in stated})


def _check_destination(given: Location | None) -> None:
    if given is not None:
        refuse_in_use(Path(given), "compare_error")


def _named_inputs(
    runs: Any, keys: tuple[str, ...], figures: Mapping[str, str], stack: ExitStack
) -> list[ComparedRun]:
    """A mapping names the runs. Otherwise frames are numbered, and a name that runs share follows its parent's."""
    if isinstance(runs, str | PathLike) or hasattr(runs, "columns"):
        runs = [runs]
    named = isinstance(runs, Mapping)
    sources = list(runs.values() if named else runs)
    labels = list(map(str, runs)) if named else [f"frame {at + 1}" for at in range(len(sources))]
    inputs = read_inputs(sources, keys, figures, stack, labels)
    uses = Counter(each.name for each in inputs)
    for at, each in enumerate(inputs):
        if not named and each.record.directory is not None:
            parent = Path(sources[at]).resolve().parents[Path(sources[at]).name == names.ITEMS]
            labels[at] = f"{parent.name}/{each.name}" if uses[each.name] > 1 else each.name
    return [dataclasses.replace(each, name=label) for label, each in zip(labels, inputs, strict=True)]


def read_inputs(
    sources: Iterable[Any],
    keys: tuple[str, ...],
    figures: Mapping[str, str],
    stack: ExitStack,
    roles: Iterable[str] = ROLES,
) -> list[ComparedRun]:
    """Two packs of one run are verified and read once. The problems of all the sources are raised together."""
    given = [
        (Path(source).resolve() if isinstance(source, str | PathLike) else id(source), role, source)
        for role, source in zip(roles, sources, strict=True)
    ]
    distinct: dict[object, tuple[str, Any, ExitStack]] = {}
    for key, role, source in given:
        distinct.setdefault(key, (role, source, stack.enter_context(ExitStack())))

    def read(key: object) -> ComparedRun | TouchstoneError:
        role, source, own_stack = distinct[key]
        try:
            if isinstance(key, Path):
                return _from_path(Path(source), own_stack)
            return _from_frame(source, role, keys, named_columns(figures))
        except TouchstoneError as error:
            return error

    # Two at a time, since much of verifying keeps only one core busy.
    found = dict(zip(distinct, in_order(read, distinct, 2), strict=True))
    if errors := [each for each in found.values() if isinstance(each, TouchstoneError)]:
        raise TouchstoneError(*dict.fromkeys(problem for error in errors for problem in error.problems))
    return [run for key, _, _ in given if isinstance(run := found[key], ComparedRun)]


def _from_frame(frame: Any, role: str, keys: tuple[str, ...], named: tuple[str, ...]) -> ComparedRun:
    try:
        return ComparedRun("a frame", RunRecord(), items_from_frame(frame, keys, named))
    except TouchstoneError as error:
        raise TouchstoneError(*(replace(each, path=role) for each in error.problems)) from None


def _from_path(path: Path, stack: ExitStack) -> ComparedRun:
    path = path.parent if path.name == names.ITEMS else path
    if path.suffix == ".jsonl" or not path.exists():
        message = (
            "This is a file of rows, not a run." if path.exists() else "There is no such file or directory."
        )
        remedy = f"Give a bundle, its archive, or a directory that holds {names.ITEMS}."
        raise TouchstoneError.of("compare_error", message, remedy, path=path)
    contents = stack.enter_context(opened(path))
    items = contents.items
    refuse_broken_seal(contents.directory, items.sha256)
    # The name alone, since the output is handed over and a full path says too much about this machine.
    return ComparedRun(path.resolve().name, contents.record, items, contents.verification)


def _finished(document: T, inputs: Iterable[ComparedRun], out: Location | None, file: str) -> Compared[T]:
    said = {caveat.code for caveat in document.caveats}
    warnings = dict.fromkeys(each for run in inputs for each in run.items.warnings if each.code not in said)
    return Compared(document, None if out is None else _store(document, Path(out), file), list(warnings))


def _store(comparison: AnyComparison, out: Path, file: str) -> str:
    write_json(out / file, comparison)
    try:
        return seal_directory(out, SealOptions()).sha256
    except BaseException:
        (out / file).unlink()
        raise
