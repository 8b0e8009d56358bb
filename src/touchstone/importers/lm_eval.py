"""lm-evaluation-harness: a results file, and beside it a samples file for each task."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert, field

from touchstone.contracts.base import Count
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.importers.documents import Fields, labels, misshapen, number, read_document, read_lines
from touchstone.importers.model import Pack, Reading, Row
from touchstone.importers.totals import (
    Totals,
    agree,
    note_left_out,
    note_no_totals,
    note_part_run,
)
from touchstone.text import count, listing

_PRODUCER = "lm-evaluation-harness"
_SAMPLE = "a sample of lm-evaluation-harness"
_STAMP = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+$")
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


def results_beside(samples: Path) -> Path | None:
    """The files of one run share the time in their names."""
    stamp = _STAMP.search(samples.stem)
    return min(samples.parent.glob(f"*{stamp[0]}.json"), default=None) if stamp else None


def read_lm_eval(path: Path) -> Reading:
    """`path` is a results file, or a samples file that has none beside it."""
    if path.suffix.lower() == ".jsonl":
        task = _task_of(path)
        pack = _pack(task, {task: path}, _Results(), path)
        note_no_totals(pack, "its results file")
        return Reading(_PRODUCER, [path], _scored([pack], path))
    results = read_document(path, _Results, "a results file of lm-evaluation-harness")
    beside = _samples_beside(path)
    files = {
        task: beside.get(task.replace("/", "_")) for name in results.results for task in results.tasks(name)
    }
    if not any(files.values()):
        cause = (
            "This results file has only totals, and no samples_<task>_<time>.jsonl of its time is beside it."
        )
        remedy = (
            "Keep the files of a run together, under their own names. lm_eval writes them with --log_samples."
        )
        raise TouchstoneError.of("log_empty", cause, remedy, path=path)
    packs = [
        _pack(name, {t: files[t] for t in results.tasks(name)}, results, path) for name in _wholes(results)
    ]
    producer = f"{_PRODUCER} {results.lm_eval_version or ''}".strip()
    return Reading(producer, [path, *filter(None, files.values())], _scored(packs, path))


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
        if (results.reported(name) or tasks == [name]) and taken.isdisjoint(tasks):
            taken.update(tasks)
            yield name


def _pack(name: str, files: dict[str, Path | None], results: _Results, path: Path) -> Pack:
    rows = {task: _rows(task, file) if file else [] for task, file in files.items()}
    sizes = {task: results.sizes.get(task, _Size()).effective for task in files}
    pack = Pack(
        name=name,
        path=path,
        system=results.model_name or results.model_source,
        description=f"{_PRODUCER} {'task' if name in files else 'group'} {name}",
        rows=[row for each in rows.values() for row in each],
        items=sum(max(sizes[task] or 0, len(rows[task])) for task in files) or None,
        complete=all(files[task] or sizes[task] for task in files),
        strata=() if name in files else ("task",),
    )
    usable = {task: _averaged(task, rows[task], results) for task in files}
    for task, metrics in usable.items():
        directions = results.higher_is_better.get(task) or {}
        for metric in metrics:
            pack.metrics[metric] = MetricDeclaration(
                higher_is_better=directions.get(metric.partition(",")[0]),
                optional=any(metric not in each for each in usable.values()),
            )
    pack.pass_or_fail = {metric for metric in pack.metrics if _PASS_OR_FAIL.search(metric.partition(",")[0])}
    given = {metric for row in pack.rows for metric in row.values}
    note_left_out(pack, given.union(*map(results.reported, files)) - pack.metrics.keys())
    if absent := [task for task, file in files.items() if not file]:
        pack.note(
            "samples_absent", f"has no samples file for {count(len(absent), 'task')}: {listing(absent, 5)}."
        )
    _check_totals(pack, rows, results)
    return pack


def _rows(task: str, path: Path) -> list[Row]:
    """A document has one line for each filter, and they make one row."""
    rows: dict[int | str, Row] = {}
    for line, fields in read_lines(path, Fields, _SAMPLE):
        try:
            key = convert(fields, _Key)
        except ValidationError as error:
            raise misshapen(str(error), path, _SAMPLE, line) from None
        if key.doc_id not in rows:
            doc = key.doc if isinstance(key.doc, dict) else {}
            metadata = labels({name: doc[name] for name in _described(tuple(doc))})
            rows[key.doc_id] = Row(f"{task}/{key.doc_id}", metadata=metadata | {"task": task})
        values = rows[key.doc_id].values
        for metric in key.metrics or [name for name in fields if name not in _NOT_METRICS]:
            name = metric if key.filter in (None, "none") else f"{metric},{key.filter}"
            if name in values:
                cause = f"Document {key.doc_id} has {name!r} a second time, with no other filter to tell them apart."
                remedy = "Give the file as it was written, by lm-evaluation-harness 0.4.6 or later."
                raise TouchstoneError.of("row_duplicate", cause, remedy, path=path, line=line)
            values[name] = number(fields.get(metric))
    return list(rows.values())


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
    values = [value for row in rows if (value := row.values.get(metric)) is not None]
    return sum(values) / len(values) if values else None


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
                totals.mean(what, _mean(its_rows, name), theirs)
    for name, theirs in results.reported(pack.name).items() if pack.name not in rows else ():
        if name in pack.metrics:
            totals.mean(f"{name} with each item of the group weighted alike", _mean(pack.rows, name), theirs)
    totals.close()
