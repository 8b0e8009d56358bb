"""Which importer reads each file, and which files in a directory are results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import require_file
from touchstone.importers import helm, lm_eval
from touchstone.importers.documents import Fields, read_lines
from touchstone.importers.inspect import read_inspect
from touchstone.importers.json_stream import top_keys
from touchstone.importers.model import Reading, Request
from touchstone.importers.promptfoo import read_promptfoo
from touchstone.importers.tables.reader import JSON_SUFFIXES, SUFFIXES, read_table

# An importer, and the path that it starts from. All the files of one run lead to the same pair.
_Source = tuple[Callable[..., Reading], Path]

_INDEXES = ("logs.json", "listing.json", "eval-set.json")  # Inspect writes these beside its logs
_KNOWN = (
    "Give an Inspect log (.eval or .json), lm-evaluation-harness's results and samples, promptfoo's JSON "
    "output, a HELM run's directory, or a table (.csv, .tsv, .xlsx, .parquet, .jsonl or .json)."
)


def read_all(paths: Iterable[Path], request: Request) -> list[Reading]:
    """Raises with the problems of all the files at once."""
    problems: list[Problem] = []
    sources: dict[Path, _Source] = {}
    for path in paths:
        with _gathering(problems):
            sources.update((start.resolve(), (read, start)) for read, start in _sources(path, request))
    readings = []
    for read, path in sources.values():
        with _gathering(problems):
            readings.append(read(path, request) if read is read_table else read(path))
    raise_errors(problems)
    return readings


@contextmanager
def _gathering(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except TouchstoneError as error:
        problems.extend(error.problems)


def _sources(path: Path, request: Request) -> list[_Source]:
    if path.is_dir():
        found = list(_in_directory(path))
    else:
        require_file(path)
        found = list(filter(None, [_log_or_table(path, request)]))
    if not found:
        cause = "This directory holds no log" if path.is_dir() else "This is not a kind of file"
        raise TouchstoneError.of("format_unknown", f"{cause} that Touchstone imports.", _KNOWN, path=path)
    return found


def _log_or_table(path: Path, request: Request) -> _Source | None:
    suffix = path.suffix.lower()
    # A table's rows may have the very fields by which a tool's lines are known.
    if not (request.encoding or (request.id and suffix == ".jsonl")):
        # A first line that is no log's is left for the table's reader to speak of.
        with suppress(*[TouchstoneError] * (suffix == ".jsonl")):
            if log := _log(path):
                return log
    return (read_table, path) if suffix in (*SUFFIXES, *JSON_SUFFIXES) else None


def _in_directory(directory: Path) -> Iterator[_Source]:
    if (directory / helm.INSTANCES).exists():
        yield helm.read_helm, directory
        return
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name in _INDEXES:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _in_directory(path)
        elif path.is_file() and (source := _log(path)):
            yield source


def _log(path: Path) -> _Source | None:
    suffix = path.suffix.lower()
    if path.name in helm.FILES:
        return helm.read_helm, path.parent
    if suffix == ".eval":
        return read_inspect, path
    if suffix == ".jsonl":
        _, first = next(read_lines(path, Fields, "a line of results"), (0, {}))
        if "doc_id" in first and first.keys() & {"doc", "resps", "filtered_resps", "metrics", "filter"}:
            return lm_eval.read_lm_eval, lm_eval.results_beside(path) or path
        return (read_promptfoo, path) if {"success", "provider"} <= first.keys() else None
    return _json_log(path) if suffix == ".json" else None


def _json_log(path: Path) -> _Source | None:
    keys = set()
    for key in top_keys(path):
        keys.add(key)
        if key == "eval":
            return read_inspect, path
        if "results" in keys and keys & {"configs", "n-shot", "n-samples"}:
            return lm_eval.read_lm_eval, path
        # lm-evaluation-harness has a config too, further on.
        if "results" in keys and keys & {"evalId", "stats", "shareableUrl"}:
            return read_promptfoo, path
    return (read_promptfoo, path) if {"results", "config"} <= keys else None
