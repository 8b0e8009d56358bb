"""A candidate against a base: runs, bundles, archives or frames."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.compare.caveats import planned_keys
from touchstone.compare.compute import check_settings, compute_comparison
from touchstone.compare.sides import ROLES, ComparedRun
from touchstone.contracts import names
from touchstone.contracts.comparison import Comparison, ComparisonSettings
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.errors import Problem, TouchstoneError
from touchstone.figures.choices import normal_names
from touchstone.figures.derived_columns import named_columns
from touchstone.figures.estimates_store import refuse_broken_seal
from touchstone.files.atomic import refuse_sealed
from touchstone.files.json_documents import write_json
from touchstone.items.frames import items_from_frame
from touchstone.workflows.seal import SealOptions, seal_directory
from touchstone.workflows.verify import opened


class Compared(NamedTuple):
    comparison: Comparison
    sha256: str | None  # of the sealed output
    warnings: list[Problem]


def compare_in_full(base: Any, candidate: Any, settings: ComparisonSettings, out: Path | None) -> Compared:
    """The comparison, with the hash of its sealed output and what deserves a warning."""
    if settings.margin is not None:
        settings = replace(settings, margin=float(settings.margin))
    check_settings(settings)
    if out is not None:
        check_destination(out)
    with ExitStack() as stack:
        chosen = normal_names(settings.by)
        inputs = read_inputs((base, candidate), chosen, settings.figures, stack)
        keys = chosen or planned_keys(inputs)
        try:
            comparison = compute_comparison(inputs[0], inputs[1], replace(settings, by=keys))
        except TouchstoneError as error:
            hints = dict.fromkeys(each for side in inputs for each in side.items.passed_over)
            raise TouchstoneError(*error.problems, *hints) from None
    said = {caveat.code for caveat in comparison.caveats}
    warnings = dict.fromkeys(each for side in inputs for each in side.items.warnings if each.code not in said)
    return Compared(
        comparison, None if out is None else store(comparison, out, names.COMPARISON), list(warnings)
    )


def check_destination(out: Path) -> None:
    refuse_sealed(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        message = "A comparison is sealed in a directory of its own, and this one is in use."
        raise TouchstoneError.of("compare_error", message, "Choose a new directory with -o.", path=out)


def read_inputs(
    sources: Iterable[Any],
    keys: tuple[str, ...],
    figures: Mapping[str, str],
    stack: ExitStack,
    roles: Iterable[str] = ROLES,
) -> list[ComparedRun]:
    """Two packs of one run are verified and read once. The problems of all the sources are raised together."""
    read: dict[object, ComparedRun] = {}
    inputs, problems = [], list[Problem]()
    for role, source in zip(roles, sources, strict=True):
        key = Path(source).resolve() if isinstance(source, str | PathLike) else id(source)
        try:
            if key not in read:
                read[key] = (
                    _from_path(Path(source), stack)
                    if isinstance(key, Path)
                    else _from_frame(source, role, keys, named_columns(figures))
                )
            inputs.append(read[key])
        except TouchstoneError as error:
            problems += error.problems
    if problems:
        raise TouchstoneError(*dict.fromkeys(problems))
    return inputs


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


def store(comparison: AnyComparison, out: Path, file: str) -> str:
    write_json(out / file, comparison)
    try:
        return seal_directory(out, SealOptions()).sha256
    except BaseException:
        (out / file).unlink()
        raise
