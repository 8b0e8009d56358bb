"""Inspect's two containers, .eval and .json, read a few samples at a time."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from touchstone.contracts import limits
from touchstone.contracts.base import Count, Repeats
from touchstone.errors import TouchstoneError
from touchstone.importers.archives import opened_archive, read_member
from touchstone.importers.documents import COPY_AGAIN, Fields, decode, unknown_version
from touchstone.importers.json_stream import around_list

_WHAT = "an Inspect log"
_VERSIONS = (1, 2)


class Score(Struct, gc=False):
    value: Any = None
    reason: Any = None
    explanation: Any = None
    history: list[Raw] | None = None  # of edits


class Usage(Struct, gc=False):
    input_tokens: float | None = None
    input_tokens_cache_read: float | None = None
    input_tokens_cache_write: float | None = None
    output_tokens: float | None = None
    total_cost: float | None = None


class _Choice(Struct, gc=False):
    message: Any = None
    stop_reason: Any = None


class _Output(Struct, gc=False):
    choices: list[_Choice] | None = None


class _Billed(Struct, gc=False):
    usage: Usage | None = None


class LoggedEvent(Struct, gc=False):
    """Each kind of event has fields of its own, under names that the kinds share."""

    event: Any = None
    type: Any = None
    role: Any = None
    cache: Any = None
    output: Raw = Raw()

    @property
    def begins_scoring(self) -> bool:
        return (self.event, self.type) in (("span_begin", "scorers"), ("step", "scorer"))

    def usage(self) -> Usage | None:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(self.output, type=_Billed).usage
        return None


class _Limit(Struct, gc=False):
    type: Any = None


class LoggedSample(Struct, gc=False):
    id: int | str
    epoch: Repeats = 1
    input: Any = None
    choices: Any = None
    target: Any = None
    files: Any = None
    setup: Any = None
    output: _Output | None = None
    limit: _Limit | None = None
    events: list[LoggedEvent] | None = None
    scores: dict[str, Score] | None = None
    score: Score | None = None  # version 1
    metadata: Fields | None = None
    model_usage: dict[str, Usage] | None = None
    role_usage: dict[str, Usage] | None = None
    total_time: float | None = None
    error: Fields | str | None = None
    invalidation: Fields | None = None
    error_retries: list[Raw] | None = None
    model_fallbacks: list[Raw] | None = None


class LoggedMetric(Struct):
    name: str = ""
    value: Any = None
    params: dict[str, Any] | None = None
    options: dict[str, Any] | None = None


class Scorer(Struct):
    name: str
    options: dict[str, Any] | None = None
    metrics: Any = None


class ScoreTotals(Struct):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, LoggedMetric] = {}


class _EarlyStopping(Struct):
    early_stops: list[Raw] = []


class Results(Struct):
    total_samples: Count | None = None
    logged_samples: Count | None = None  # only where the operator let the task drain
    early_stopping: _EarlyStopping | None = None
    scores: list[ScoreTotals] = []
    scorer: Scorer | None = None  # version 1
    metrics: dict[str, LoggedMetric] = {}  # version 1


class Dataset(Struct):
    samples: Count | None = None
    sample_ids: list[int | str] | None = None
    shuffled: bool | None = None


class Config(Struct):
    limit: int | tuple[int, int] | None = None
    epochs: Repeats | None = None
    epochs_reducer: list[str] | None = None


class Spec(Struct):
    task: str
    model: str | None = None
    dataset: Dataset = field(default_factory=Dataset)
    config: Config = field(default_factory=Config)
    scorers: list[Scorer] | None = None
    metrics: Any = None  # where the task replaces its scorers' own
    packages: dict[str, str] = {}


class Log(Struct):
    eval: Spec
    status: str = "started"
    results: Results | None = None


class _Versioned(Struct):
    version: Any = 2


def read_log(path: Path, take: Callable[[LoggedSample], object]) -> Log:
    """The log's header. Each sample goes to `take` as it is read."""
    with path.open("rb") as stream:
        start = stream.read(2)
    if start == b"PK" or (path.suffix.lower() == ".eval" and not start.startswith(b"{")):
        return _read_zipped(path, take)
    try:
        header = around_list(path, "samples", lambda sample: take(decode(sample, LoggedSample, path, _WHAT)))
    except TouchstoneError:
        _check_version(around_list(path, "samples", len), path)
        raise
    return _header(header, path)


def _header(content: bytes, path: Path) -> Log:
    _check_version(content, path)
    return decode(content, Log, path, _WHAT)


def _check_version(header: bytes, path: Path) -> None:
    """Another version is named as such, whether or not it happens to fit the model."""
    if (version := decode(header, _Versioned, path, _WHAT).version) not in _VERSIONS:
        raise unknown_version(path, _WHAT, version, "versions 1 and 2")


def _read_zipped(path: Path, take: Callable[[LoggedSample], object]) -> Log:
    with opened_archive(path, most=limits.ARCHIVE_BYTES, most_each=limits.LOG_SAMPLE_BYTES) as archive:
        # A sample that was run again is written again under the same name, and the last one stands.
        members = {member.filename: member for member in archive.infolist()}
        # A log that was never closed has only its journal.
        first = members.get("header.json") or members.get("_journal/start.json")
        if first is None:
            cause = "This archive is not an Inspect log: it has no header.json."
            raise TouchstoneError.of("log_malformed", cause, COPY_AGAIN, path=path)
        log = _header(read_member(archive, first), path / first.filename)
        for name, member in members.items():
            if name.startswith("samples/") and name.endswith(".json"):
                take(decode(read_member(archive, member), LoggedSample, path / name, _WHAT))
    return log
