"""Which tool wrote a file, and the one way in to every tool's importer."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from touchstone.contracts.manifest import Tool
from touchstone.errors import TouchstoneError
from touchstone.importers import helm, lm_eval
from touchstone.importers.answers import settle_answers
from touchstone.importers.deepeval import read_deepeval
from touchstone.importers.documents import Fields, read_lines
from touchstone.importers.garak import read_garak
from touchstone.importers.inspect import read_inspect
from touchstone.importers.json_stream import top_keys
from touchstone.importers.model import Reading, Request
from touchstone.importers.promptfoo import read_promptfoo

_READERS: dict[Tool, Callable[[Path, Request], Reading]] = {
    "inspect": read_inspect,
    "lm-eval": lm_eval.read_lm_eval,
    "promptfoo": read_promptfoo,
    "helm": helm.read_helm,
    "garak": read_garak,
    "deepeval": read_deepeval,
}
_INDEXES = ("logs.json", "listing.json", "eval-set.json")  # Inspect writes these beside its logs
_FIRST_OF_GARAK = ("start_run setup", "config", "init", "attempt")
_START_BYTES = 16 * 1024


class ToolLog(NamedTuple):
    """All the files of one run lead to the same ToolLog."""

    tool: Tool
    path: Path

    def read(self, request: Request) -> Reading:
        reading = _READERS[self.tool](self.path, request)
        for pack in reading.packs:
            settle_answers(pack, request)
        return reading


def logs_in(directory: Path, skip: tuple[str, ...] = ()) -> Iterator[ToolLog]:
    if (directory / helm.INSTANCES).exists():
        yield ToolLog("helm", directory)
        return
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name in (*_INDEXES, *skip):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from logs_in(path)
        elif path.is_file() and (log := _log(path)):
            yield log


def log_at(path: Path) -> ToolLog | None:
    """For a file that the user named. Raises for a tool's other files, which would pass for tables."""
    suffix = path.suffix.lower()
    try:
        first = _first_line(path) if suffix == ".jsonl" else {}
    except TouchstoneError:  # no log starts so, and the table's reader will say what is wrong
        return None
    if log := _log(path):
        return log
    if {"attempt_id", "detector", "probe"} <= first.keys():
        cause = "This is garak's hit log, which leaves out every reply that was no hit."
        raise TouchstoneError.of("format_unknown", cause, "Give the .report.jsonl beside it.", path=path)
    if suffix in (".csv", ".tsv"):
        with path.open("rb") as stream:
            start = stream.read(_START_BYTES)
        if _has_promptfoo_cells(start):
            cause = "This is promptfoo's CSV export, which does not show its repeats, its cache or a judge's errors."
            remedy = "Export JSON, with `promptfoo export eval latest -o out.json`, and import that."
            raise TouchstoneError.of("format_unknown", cause, remedy, path=path)
    return None


def _has_promptfoo_cells(start: bytes) -> bool:
    """A column is headed "[provider] prompt", and its cells start with their verdict."""
    cell = re.search(rb'[,;\t\n]"?\[(PASS|FAIL|ERROR)\]', start)
    return bool(cell and re.search(rb'(^|[,;\t\xbf])"?\[[^\]\n]{1,200}\] ', start[: cell.start()]))


def _first_line(path: Path) -> Fields:
    return next(read_lines(path, Fields, "a line of results"), (0, {}))[1]


def _log(path: Path) -> ToolLog | None:
    suffix = path.suffix.lower()
    if path.name in helm.FILES:
        return ToolLog("helm", path.parent)
    if suffix == ".eval":
        return ToolLog("inspect", path)
    if suffix == ".jsonl":
        first = _first_line(path)
        if "doc_id" in first and first.keys() & {"doc", "resps", "filtered_resps", "metrics", "filter"}:
            return ToolLog("lm-eval", lm_eval.results_beside(path) or path)
        if first.get("entry_type") in _FIRST_OF_GARAK:
            return ToolLog("garak", path)
        return ToolLog("promptfoo", path) if {"success", "provider"} <= first.keys() else None
    return ToolLog(tool, path) if suffix == ".json" and (tool := _writer_of_json(path)) else None


def _writer_of_json(path: Path) -> Tool | None:
    keys = set()
    for key in top_keys(path):
        keys.add(key)
        if key == "eval":
            return "inspect"
        if key in ("testRunData", "conversationalTestCases", "metricsScores"):
            return "deepeval"
        if "results" in keys and keys & {"configs", "n-shot", "n-samples"}:
            return "lm-eval"
        if "results" in keys and keys & {"evalId", "shareableUrl"}:
            return "promptfoo"
    # Inspect has stats too, and lm-evaluation-harness a config, so these decide only once all keys are known.
    return "promptfoo" if "results" in keys and keys & {"config", "stats"} else None
