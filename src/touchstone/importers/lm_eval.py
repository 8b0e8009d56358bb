"""lm-evaluation-harness: a results file, and beside it a samples file for each task."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, ValidationError, convert, field
from msgspec.json import encode

from touchstone.contracts.base import Count
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.importers.answers import weigh_alike
from touchstone.importers.documents import Fields, labels, misshapen, number, read_document, read_lines
from touchstone.importers.model import Pack, Reading, Request, Row
from touchstone.importers.totals import Totals, agree, mean_of, note_left_out, note_no_totals, note_part_run
from touchstone.items.fingerprints import fingerprint
from touchstone.text import count, listing

_PRODUCER = "lm-evaluation-harness"
_SAMPLE = "a sample of lm-evaluation-harness"
_STAMP = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+$")
# An image is logged as Python prints it, with its place in memory.
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+>")
_NOT_METRICS = frozenset(
    {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
    | {"doc_hash", "prompt_hash", "target_hash"}
)
# A document holds its right answer too, which describes no group of items.
_ANSWER_KEYS = re.compile(r"answer|label|target|gold|correct|solution|choice|option", re.IGNORECASE)
_PASS_OR_FAIL = re.compile(r"(^|_)(acc|accuracy|em|match|correct|pass|verify)(_|@|$)", re.IGNORECASE)


class _Aggregation(Struct):
    metric: Any = None
    aggregation: Any = None


class _Task(Struct):
    metric_list: list[_Aggregation] | None = None


class _Size(Struct):
    original: Count | None = None
    effective: Count | None = None


class _Results(Struct):
    results: dict[str, dict[str, Any]] = {}
    group_subtasks: dict[str, list[str]] = {}
    configs: dict[str, _Task] = {}
    higher_is_better: dict[str, dict[str, bool | None] | None] = {}
    sizes: dict[str, _Size] = field(name="n-samples", default={})
    model_name: str | None = None
    model_source: str | None = None
    lm_eval_version: str | None = None
    config: Any = None
    samples: dict[str, list[Fields]] | None = None  # where the result of simple_evaluate was saved whole

    @property
    def system(self) -> str | None:
        config = self.config if isinstance(self.config, dict) else {}
        given = config.get("model_args")
        if not isinstance(given, dict):
            given = dict(each.partition("=")[::2] for each in str(given).split(","))
        names = (
            self.model_name,
            given.get("pretrained"),
            given.get("model"),
            self.model_source,
            config.get("model"),
        )
        return next((name for name in names if name and isinstance(name, str)), None)

    def reported(self, name: str) -> dict[str, float | None]:
        """A task's or a group's figures, without their standard errors."""
        keys = (key for key in self.results.get(name, {}) if "," in key and "_stderr," not in key)
        return {key.removesuffix(",none"): number(self.results[name][key]) for key in keys}

    def tasks(self, name: str) -> list[str]:
        seen, waiting, found = set(), [name], []
        while waiting:
            if (each := waiting.pop()) not in seen:
                seen.add(each)
                if members := self.group_subtasks.get(each):
                    waiting += reversed(members)
                else:
                    found.append(each)
        return found or [name]


class _Key(Struct):
    doc_id: int | str
    doc: Any = None
    filter: str | None = None
    metrics: list[str] | None = None
    resps: Any = None


class _Samples(NamedTuple):
    """One task's, each with its line if it has one."""

    path: Path
    lines: Iterable[tuple[int | None, Fields]]


def results_beside(samples: Path) -> Path | None:
    """The files of one run share the time in their names."""
    stamp = _STAMP.search(samples.stem)
    return min(samples.parent.glob(f"*{stamp[0]}.json"), default=None) if stamp else None


def read_lm_eval(path: Path, request: Request) -> Reading:
    """`path` is a results file, or a samples file that has none beside it."""
    if path.suffix.lower() == ".jsonl":
        task = _task_of(path)
        pack = _pack(task, {task: _rows(task, _in_file(path), request)}, _Results(), path)
        note_no_totals(pack, "its results file")
        return Reading(_PRODUCER, [path], _scored([pack], path))
    results = read_document(path, _Results, "a results file of lm-evaluation-harness")
    beside = _samples_beside(path)
    samples = {}
    for task in dict.fromkeys(task for name in results.results for task in results.tasks(name)):
        if inside := (results.samples or {}).get(task):
            samples[task] = _Samples(path, [(None, each) for each in inside])
        elif file := beside.get(task.replace("/", "_")):
            samples[task] = _in_file(file)
    if not samples:
        cause = (
            "This results file has only totals, and no samples_<task>_<time>.jsonl of its time is beside it."
        )
        remedy = (
            "Keep the files of a run together, under their own names. lm_eval writes them with --log_samples."
        )
        raise TouchstoneError.of("log_empty", cause, remedy, path=path)
    packs = []
    for name in _wholes(results):
        rows = {
            task: _rows(task, samples[task], request) if task in samples else []
            for task in results.tasks(name)
        }
        packs.append(_pack(name, rows, results, path))
    files = dict.fromkeys([path, *(each.path for each in samples.values())])
    producer = f"{_PRODUCER} {results.lm_eval_version or ''}".strip()
    return Reading(producer, list(files), _scored(packs, path))


def _in_file(path: Path) -> _Samples:
    return _Samples(path, read_lines(path, Fields, _SAMPLE))


def _scored(packs: list[Pack], path: Path) -> list[Pack]:
    if any(row.values.get(name) is not None for pack in packs for row in pack.rows for name in pack.metrics):
        return packs
    cause = "These samples are unscored: none has a metric that is a mean of one number an item."
    remedy = "Run it without --predict_only. Perplexity and corpus BLEU cannot be imported."
    raise TouchstoneError.of("log_unscored", cause, remedy, path=path)


def _task_of(samples: Path) -> str:
    return _STAMP.sub("", samples.stem).removeprefix("samples_")


def _samples_beside(results: Path) -> dict[str, Path]:
    """By task. A results file with no time in its name takes those of which there is only one."""
    stamp = _STAMP.search(results.stem)
    found = list(results.parent.glob(f"samples_*{stamp[0] if stamp else '_????-??-??T*'}.jsonl"))
    times = Counter(map(_task_of, found))
    return {_task_of(path): path for path in found if times[_task_of(path)] == 1}


def _wholes(results: _Results) -> Iterator[str]:
    """The largest groups for which lm-evaluation-harness itself gives a figure, and the tasks in none."""
    taken: set[str] = set()
    for name in sorted(
        results.results, key=lambda name: (-len(results.tasks(name)), name not in results.group_subtasks)
    ):
        tasks = results.tasks(name)
        if taken.isdisjoint(tasks) and (tasks == [name] or _parts(name, results) is not None):
            taken.update(tasks)
            yield name


def _parts(group: str, results: _Results) -> dict[str, str] | None:
    """How a group's figures follow from its tasks': the part of each task, where parts weigh alike.

    Empty where documents weigh alike, and None where the group has no figure that is made in either way.
    """
    tasks = results.tasks(group)
    figures = {task: results.reported(task) for task in tasks}
    sizes = {task: results.sizes.get(task, _Size()).effective or 1 for task in tasks}
    members = {task: member for member in results.group_subtasks[group] for task in results.tasks(member)}

    def gives(name: str, theirs: float, part_of: dict[str, str]) -> bool:
        parts = defaultdict(list)
        for task in tasks:
            if (value := figures[task].get(name)) is not None:
                parts[part_of.get(task)].append((value * sizes[task], sizes[task]))
        means = [sum(total for total, _ in part) / sum(size for _, size in part) for part in parts.values()]
        return not means or agree(sum(means) / len(means), theirs)

    stated = {name: each for name, each in results.reported(group).items() if each is not None}
    ways = ({}, {task: task for task in tasks}, members) if stated else ()
    return next((way for way in ways if all(gives(*each, way) for each in stated.items())), None)


def _pack(name: str, rows: dict[str, list[Row]], results: _Results, path: Path) -> Pack:
    sizes = {task: results.sizes.get(task, _Size()).effective for task in rows}
    pack = Pack(
        name=name,
        path=path,
        system=results.system,
        description=f"{_PRODUCER} {'task' if name in rows else 'group'} {name}",
        rows=[row for each in rows.values() for row in each],
        items=sum(max(sizes[task] or 0, len(rows[task])) for task in rows) or None,
        complete=all(rows[task] or sizes[task] for task in rows),
        strata=() if name in rows else ("task",),
    )
    usable = {task: _averaged(task, rows[task], results) for task in rows}
    for task, metrics in usable.items():
        directions = results.higher_is_better.get(task) or {}
        for metric in metrics:
            pack.metrics[metric] = MetricDeclaration(
                higher_is_better=directions.get(metric.partition(",")[0]),
                optional=any(metric not in each for each in usable.values()),
            )
    pack.pass_or_fail = {metric for metric in pack.metrics if _PASS_OR_FAIL.search(metric.partition(",")[0])}
    given = {metric for row in pack.rows for metric in row.values}
    note_left_out(pack, given.union(*map(results.reported, rows)) - pack.metrics.keys())
    if absent := [task for task in rows if not rows[task]]:
        pack.note(
            "samples_absent", f"has no samples file for {count(len(absent), 'task')}: {listing(absent, 5)}."
        )
    _check_totals(pack, rows, results)
    if part_of := name not in rows and _parts(name, results):
        weigh_alike(
            pack, {row.item_id: part_of.get(task, task) for task in rows for row in rows[task]}, "tasks"
        )
    return pack


def _rows(task: str, samples: _Samples, request: Request) -> list[Row]:
    """A document has one line for each filter, and they make one row."""
    rows: dict[int | str, Row] = {}
    path = samples.path
    for line, fields in samples.lines:
        try:
            key = convert(fields, _Key)
        except ValidationError as error:
            raise misshapen(str(error), path, _SAMPLE, line) from None
        if key.doc_id not in rows:
            doc = key.doc if isinstance(key.doc, dict) else {}
            metadata = labels({name: doc[name] for name in _described(tuple(doc))})
            rows[key.doc_id] = Row(
                f"{task}/{key.doc_id}",
                metadata=metadata | {"task": task},
                fingerprint=fingerprint(
                    _ADDRESS.sub(">", encode(doc, order="sorted").decode()) if doc else None
                ),
                # It logs no reason for an ending. A model that runs out of tokens while reasoning leaves no text.
                cut_short=key.resps in ([[""]], [[None]]),
                trace={
                    "prompt": _prompt(fields),
                    "response": fields.get("filtered_resps"),
                    "target": fields.get("target"),
                }
                if request.traces
                else None,
            )
        values = rows[key.doc_id].values
        for metric in key.metrics or [name for name in fields if name not in _NOT_METRICS]:
            name = metric if key.filter in (None, "none") else f"{metric},{key.filter}"
            if name in values:
                cause = f"Document {key.doc_id} has {name!r} a second time, with no other filter to tell them apart."
                remedy = "Give the file as it was written, by lm-evaluation-harness 0.4.6 or later."
                raise TouchstoneError.of("row_duplicate", cause, remedy, path=path, line=line)
            values[name] = number(fields.get(metric))
    return list(rows.values())


def _prompt(sample: Fields) -> object:
    """The first argument of the first request."""
    found = sample.get("arguments") or sample.get("doc")
    while sample.get("arguments") and found and isinstance(found, dict | list):
        found = next(iter(found.values() if isinstance(found, dict) else found))
    return found


@lru_cache(maxsize=64)
def _described(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if not _ANSWER_KEYS.search(key)]


def _averaged(task: str, rows: list[Row], results: _Results) -> list[str]:
    """Perplexity, corpus BLEU and their like are not the mean of what each row holds."""
    reported = results.reported(task)
    if len(filters := {name.partition(",")[2] for name in reported}) == 1 and (only := filters.pop()):
        for row in rows:  # early versions do not name the filter on a sample
            row.values = {
                name if "," in name else f"{name},{only}": each for name, each in row.values.items()
            }
    listed = results.configs.get(task, _Task()).metric_list or ()
    how = {str(each.metric): each.aggregation for each in listed}
    given = dict.fromkeys(name for row in rows for name in row.values)
    found = []
    for name in given | reported:
        metric, mean = name.partition(",")[0], _mean(rows, name)
        aggregation = how.get(metric) or ("perplexity" if "perplexity" in metric else "mean")
        is_mean = aggregation in ("mean", "nanmean") and (mean is not None or name not in given)
        if is_mean or ((theirs := reported.get(name)) is not None and agree(mean, theirs)):
            found.append(name)
    return found


def _mean(rows: list[Row], metric: str) -> float | None:
    return mean_of(row.values.get(metric) for row in rows)


def _check_totals(pack: Pack, rows: dict[str, list[Row]], results: _Results) -> None:
    totals = Totals(pack, _PRODUCER)
    stated = [results.sizes.get(task, _Size()).effective for task in rows]
    totals.count("documents", len(pack.rows), None if None in stated else sum(filter(None, stated)))
    if pack.items and None not in stated:
        note_part_run(pack, pack.items, sum(results.sizes[task].original or 0 for task in rows))
    for task, its_rows in rows.items():
        for name, theirs in results.reported(task).items():
            if its_rows and name in pack.metrics:
                what = name if task == pack.name else f"{name} of {task}"
                totals.mean(what, _mean(its_rows, name), theirs, len(its_rows))
    totals.close()
