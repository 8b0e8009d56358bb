"""Inspect logs: a sample is an item, an epoch a replicate, and a scorer a metric."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from touchstone.contracts.booleans import LITERALS
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.importers.documents import labels, number
from touchstone.importers.inspect_files import Dataset, Log, LoggedSample, Score, ScoreTotals, read_log
from touchstone.importers.model import Pack, Reading, Row
from touchstone.importers.totals import (
    Totals,
    note_left_out,
    note_marked,
    note_part_run,
    note_scored_errors,
)
from touchstone.text import count, listing

# Correct, partial, incorrect and no answer, valued as Inspect values them.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}
_ENDINGS = {"cancelled": "was cancelled", "error": "ended in an error", "started": "was never closed"}
_ONLY_SCORER = "score"
_MEANS = ("accuracy", "mean")
_SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var")
_GRADER_FAILED = ("grader_failed", "scoring_failed")


class _Samples:
    """Keeps a small row of each sample."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.unreadable: Counter[str] = Counter()
        self.numeric: set[str] = set()
        self.marked: Counter[str] = Counter()
        self.scored_errors = 0

    def take(self, sample: LoggedSample) -> None:
        scores = sample.scores or ({_ONLY_SCORER: sample.score} if sample.score else {})
        values = {name: self._value(name, value) for name, value in _flattened(scores)}
        self.marked["samples_invalidated"] += sample.invalidation is not None
        self.marked["scores_edited"] += any(score.history for score in scores.values())
        self.marked["samples_retried"] += bool(sample.error_retries)
        self.marked["model_fell_back"] += bool(sample.model_fallbacks)
        errored = sample.error is not None or any(
            score.reason in _GRADER_FAILED and score.value is not None for score in scores.values()
        )
        self.scored_errors += errored and any(each is not None for each in values.values())
        lost = errored or sample.invalidation is not None
        self.rows.append(
            Row(str(sample.id), sample.epoch - 1, values, _cost(sample), labels(sample.metadata), lost)
        )

    def _value(self, name: str, value: object) -> float | None:
        if isinstance(value, str) and (known := _GRADES.get(value, _WORDS.get(value.lower()))) is not None:
            return known
        if (found := number(value)) is not None:
            if str(value).lower() not in LITERALS:
                self.numeric.add(name)
        elif value is not None:
            self.unreadable[name] += 1
        return found


def _cost(sample: LoggedSample) -> dict[str, float | None]:
    cost = {"seconds": sample.total_time}
    if usage := (sample.model_usage or {}).values():
        # Inspect counts cached input apart from the rest.
        cost["input_tokens"] = sum(
            (each.input_tokens or 0)
            + (each.input_tokens_cache_read or 0)
            + (each.input_tokens_cache_write or 0)
            for each in usage
        )
        cost["output_tokens"] = sum(each.output_tokens or 0 for each in usage)
        if all(each.total_cost is not None for each in usage):
            cost["usd"] = sum(each.total_cost or 0 for each in usage)
    return cost


def _flattened(scores: dict[str, Score]) -> Iterator[tuple[str, object]]:
    for name, score in scores.items():
        if isinstance(score.value, dict):
            yield from ((f"{name}.{key}", value) for key, value in score.value.items())
        else:
            yield name, score.value


def read_inspect(path: Path) -> Reading:
    samples = _Samples()
    log = read_log(path, samples.take)
    # Samples are logged as they finish, and the same log should give the same rows.
    rows = sorted(samples.rows, key=lambda row: (row.replicate, len(row.item_id), row.item_id))
    read = {name for row in rows for name, value in row.values.items() if value is not None}
    if not read:
        raise _nothing_to_import(path, log, samples)
    spec = log.eval
    epochs = max(spec.config.epochs or 1, rows[-1].replicate + 1)
    pack = Pack(
        name=spec.task.rpartition("/")[2],
        path=path,
        system=spec.model,
        description=f"Inspect task {spec.task}",
        rows=rows,
        items=_planned_items(log, epochs),
        replicates=epochs,
        complete=log.status == "success",
        cluster=next(_cluster_keys(log), None),
    )
    _declare(pack, log, samples, read)
    _note_losses(pack, log, samples, read)
    _note_selection(pack, spec.dataset)
    _check_totals(pack, log)
    return Reading(f"Inspect {spec.packages.get('inspect_ai', '')}".strip(), [path], [pack])


def _nothing_to_import(path: Path, log: Log, samples: _Samples) -> TouchstoneError:
    ending = f" The evaluation {_ENDINGS[log.status]}." if log.status in _ENDINGS else ""
    held = count(len(samples.rows), "sample")
    if not samples.rows:
        code, cause = "log_empty", "This log holds no samples, so it has no rows and no scores to import."
        remedy = "Give the whole log and not only its header, from a run without --no-log-samples."
    elif all(row.error for row in samples.rows):
        code, cause = "log_unscored", f"This log holds {held} and no scores: every sample ended in an error."
        remedy = "Mend the cause, and run `inspect eval-retry` on it."
    elif samples.unreadable:
        code = "log_unscored"
        cause = f"No score in this log is a number or a grade such as C or I: {listing(samples.unreadable)}."
        remedy = "Score it again with a scorer that gives one, with `inspect score`."
    else:
        code, cause = "log_unscored", f"This log is unscored: it holds {held} and no scores."
        remedy = "Score it with `inspect score`, then import it."
    return TouchstoneError.of(code, cause + ending, remedy, path=path)


def _planned_items(log: Log, epochs: int) -> int | None:
    """`dataset.samples` is the size of the whole data set, which a limit cuts down."""
    dataset, limit = log.eval.dataset, log.eval.config.limit
    total = (log.results and log.results.total_samples) or 0
    if stated := max(len(dataset.sample_ids or ()), -(-total // epochs)):
        return stated
    if dataset.samples is None:
        return None
    return len(range(dataset.samples)[slice(*limit) if isinstance(limit, tuple) else slice(limit)])


def _cluster_keys(log: Log) -> Iterator[str]:
    """A task that asks for stderr(cluster=KEY) has said that its samples are not independent."""
    settings: list[Any] = [
        metric.params or metric.options for score in _totals(log) for metric in score.metrics.values()
    ]
    for scorer in log.eval.scorers or ():
        listed = scorer.metrics if isinstance(scorer.metrics, list) else ()
        settings += [metric.get("options") for metric in listed if isinstance(metric, dict)]
    keys = (each.get("cluster") for each in settings if isinstance(each, dict))
    return (key for key in keys if isinstance(key, str))


def _declare(pack: Pack, log: Log, samples: _Samples, read: set[str]) -> None:
    scorers = log.eval.scorers or ()
    partial = {
        each.name for each in scorers if each.name == "f1" or (each.options or {}).get("partial_credit")
    }
    # A number is pass or fail only where the task reports its accuracy.
    accurate = {_metric_of(score, read) for score in _totals(log) if "accuracy" in score.metrics}
    pack.pass_or_fail = {name for name in read - partial if name in accurate or name not in samples.numeric}
    for name in sorted(read):
        bounded = name in partial or name not in samples.numeric
        pack.metrics[name] = MetricDeclaration(range=(0, 1) if bounded else None)
    # A scorer that gave no sample a score is wholly missing, and must not pass for one never asked for.
    given = {name for row in pack.rows for name in row.values}
    given.update(score.name for score in _totals(log) if score.scorer in (None, score.name))
    for name in given - read - samples.unreadable.keys():
        if not any(other.startswith(f"{name}.") for other in read):
            pack.metrics[name] = MetricDeclaration()


def _note_losses(pack: Pack, log: Log, samples: _Samples, read: set[str]) -> None:
    if not pack.complete:
        ending = _ENDINGS.get(log.status, "did not end in success")
        pack.note(
            "source_stopped", f"comes from a log that {ending}, with {count(len(pack.rows), 'sample')}."
        )
    note_marked(pack, samples.marked)
    note_scored_errors(pack, samples.scored_errors, "Inspect")
    note_left_out(pack, {*(samples.unreadable.keys() - read), *_other_figures(log)})
    if names := sorted(samples.unreadable.keys() & read):
        held = count(sum(samples.unreadable[name] for name in names), "value")
        pack.note(
            "scores_unreadable",
            f"has {held} under {listing(names)} that cannot be read as a number or a grade. "
            "Inspect counts such a value as 0; here it is missing.",
        )


def _note_selection(pack: Pack, dataset: Dataset) -> None:
    note_part_run(pack, pack.items or len({row.item_id for row in pack.rows}), dataset.samples)
    # Inspect numbers samples that have no ids in the order that it gets them.
    ids = dataset.sample_ids or []
    if dataset.shuffled and len(ids) > 2 and ids == list(range(1, len(ids) + 1)):
        pack.note(
            "ids_by_position",
            "was shuffled and then numbered, so its ids name the same samples in another log "
            "only if that was shuffled alike.",
        )


def _other_figures(log: Log) -> Iterator[str]:
    """What a task reports in place of a mean, such as a weighted or a macro average."""
    averaged = {score.name for score in _totals(log) if score.metrics.keys() & _MEANS}
    for score in _totals(log):
        if score.name not in averaged:
            yield from (f"{name} of {score.name}" for name in score.metrics.keys() - _SPREADS)


def _totals(log: Log) -> list[ScoreTotals]:
    if log.results and log.results.scorer:
        return [ScoreTotals(_ONLY_SCORER, metrics=log.results.metrics)]
    return log.results.scores if log.results else []


def _mean_over_items(rows: list[Row], metric: str) -> float | None:
    by_item = defaultdict(list)
    for row in rows:
        if (value := row.values.get(metric)) is not None:
            by_item[row.item_id].append(value)
    return sum(sum(each) / len(each) / len(by_item) for each in by_item.values()) if by_item else None


def _metric_of(score: ScoreTotals, metrics: Container[str]) -> str | None:
    return next((each for each in (f"{score.scorer}.{score.name}", score.name) if each in metrics), None)


def _check_totals(pack: Pack, log: Log) -> None:
    totals = Totals(pack, "Inspect")
    if pack.complete:
        stated = log.results and log.results.total_samples
        totals.count(
            "samples", len(pack.rows), stated or (pack.items and pack.items * (pack.replicates or 1))
        )
    reducers = set()
    for score in _totals(log):
        name = _metric_of(score, pack.metrics)
        reducer = score.reducer or (log.eval.config.epochs_reducer or ["mean"])[0]
        if reducer != "mean" and pack.replicates != 1:
            reducers.add(reducer)
        elif name and (reported := score.metrics.get("accuracy") or score.metrics.get("mean")):
            totals.mean(name, _mean_over_items(pack.rows, name), number(reported.value))
    totals.close()
    if reducers:
        pack.note(
            "epochs_averaged",
            f"is averaged over epochs here, where Inspect reduced them by {listing(sorted(reducers))}.",
        )
