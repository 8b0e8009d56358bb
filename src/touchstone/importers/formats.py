"""Which importer reads each file, and which files in a directory are results."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.files.reader import require_file
from touchstone.importers.logs import ToolLog, log_at, logs_in
from touchstone.importers.model import Reading, Request
from touchstone.importers.tables.reader import JSON_SUFFIXES, SUFFIXES, read_table

_KNOWN = (
    "Give an Inspect log (.eval or .json), lm-evaluation-harness's results and samples, promptfoo's JSON "
    "output, a HELM run's directory, a garak report, a DeepEval test run, "
    "or a table (.csv, .tsv, .xlsx, .parquet, .jsonl or .json)."
)


def read_all(paths: Iterable[Path], request: Request) -> list[Reading]:
    """Raises with the problems of all the files at once."""
    problems: list[Problem] = []
    sources: dict[Path, ToolLog | Path] = {}
    for path in paths:
        with _gathering(problems):
            found = _sources(path, request)
            sources.update(
                ((each.path if isinstance(each, ToolLog) else each).resolve(), each) for each in found
            )
    readings = []
    for source in sources.values():
        with _gathering(problems):
            readings.append(
                source.read(request) if isinstance(source, ToolLog) else read_table(source, request)
            )
    raise_errors(problems)
    return readings


@contextmanager
def _gathering(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except TouchstoneError as error:
        problems.extend(error.problems)


def _sources(path: Path, request: Request) -> list[ToolLog | Path]:
    found: list[ToolLog | Path]
    if path.is_dir():
        found = list(logs_in(path))
    else:
        require_file(path)
        suffix = path.suffix.lower()
        # A table's rows may have the very fields by which a tool's lines are known.
        log = None if request.encoding or (request.id and suffix == ".jsonl") else log_at(path)
        found = [log] if log else [path] * (suffix in (*SUFFIXES, *JSON_SUFFIXES))
    if not found:
        cause = "This directory holds no log" if path.is_dir() else "This is not a kind of file"
        raise TouchstoneError.of("format_unknown", f"{cause} that Touchstone imports.", _KNOWN, path=path)
    return found
