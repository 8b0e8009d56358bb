"""Inspect logs: a sample is an item, an epoch a replicate, and a scorer a metric."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError, warning
from touchstone.importers.credential_screen import screened
from touchstone.importers.inspect_files import Dataset, Log, read_log
from touchstone.importers.inspect_samples import SampleRows
from touchstone.importers.inspect_scores import (
    NO_LABEL,
    LabelScale,
    StatedMean,
    follow_groups,
    listed_metrics,
    note_reducers,
    other_figures,
    reducer_of,
    score_totals,
    stated_totals,
)
from touchstone.importers.model import Pack, Reading, Request
from touchstone.importers.totals import (
    Totals,
    note_left_out,
    note_marked,
    note_part_run,
    note_scored_errors,
)
from touchstone.text import count, figure, listing

_ENDINGS = {"cancelled": "was cancelled", "error": "ended in an error", "started": "was never closed"}
_Scales = dict[str, LabelScale]


def read_inspect(path: Path, request: Request) -> Reading:
    samples = SampleRows(traces=request.traces)
    log = read_log(path, samples.take)
    spec = log.eval
    samples.share_costs(spec.model)
    samples.drop_shared_instruction()
    # Samples are logged as they finish, and the same log should give the same rows.
    rows = sorted(samples.rows, key=lambda row: (row.replicate, len(row.item_id), row.item_id))
    epochs = max(spec.config.epochs or 1, rows[-1].replicate + 1 if rows else 1)
    names = {name for row in rows for name in row.values}
    names.update(score.name for score in score_totals(log) if score.scorer in (None, score.name))
    stated = list(stated_totals(log, names))
    reducers = {reducer_of(log, score) for score in score_totals(log) if epochs > 1} - {"mean"}
    means = [total for score, total in stated if reducer_of(log, score) not in reducers]
    scales = {name: _scale(name, samples, means, request) for name in sorted(names)}
    read = {name for row in rows for name, value in row.values.items() if value is not None}
    if not read:
        raise _nothing_to_import(path, log, samples, scales)
    pack = Pack(
        name=spec.task.rpartition("/")[2],
        path=path,
        system=spec.model,
        description=f"Inspect task {spec.task}",
        rows=rows,
        items=_planned_items(log, epochs),
        planned_ids=[str(each) for each in spec.dataset.sample_ids or ()],
        replicates=epochs,
        complete=log.status == "success",
        cluster=next(_cluster_keys(log), None),
        labels={label for scale in scales.values() for label in scale.labels},
    )
    _declare(pack, log, samples, scales, {total.metric for _, total in stated if total.pass_rate})
    _note_losses(pack, log, samples)
    _note_labels(pack, scales, request)
    _note_selection(pack, spec.dataset)
    unread = {name for name, scale in scales.items() if scale.labels and name not in read}
    not_means = _check_totals(pack, log, scales)
    note_left_out(pack, {*unread, *not_means, *other_figures(log, (score for score, _ in stated))})
    note_reducers(pack, reducers)
    follow_groups(pack, means)
    return Reading(f"Inspect {spec.packages.get('inspect_ai', '')}".strip(), [path], [pack])


def _scale(name: str, samples: SampleRows, means: list[StatedMean], request: Request) -> LabelScale:
    """Gives the rows their values on the way."""
    scale = LabelScale(samples.logged[name], [each for each in means if each.metric == name], request.values)
    for row, value in scale.logged:
        row.values[name] = scale.worth.get(value) if isinstance(value, str) else value
    return scale


def _nothing_to_import(path: Path, log: Log, samples: SampleRows, scales: _Scales) -> TouchstoneError:
    ending = f" The evaluation {_ENDINGS[log.status]}." if log.status in _ENDINGS else ""
    held = count(len(samples.rows), "sample")
    labelled = {name: scale for name, scale in scales.items() if scale.labels}
    if not samples.rows:
        code, cause = "log_empty", "This log holds no samples, so it has no rows and no scores to import."
        remedy = "Give the whole log and not only its header, from a run without --no-log-samples."
    elif all(row.error for row in samples.rows):
        code, cause = "log_unscored", f"This log holds {held} and no scores: every sample ended in an error."
        remedy = "Mend the cause, and run `inspect eval-retry` on it."
    elif labelled:
        code, names = "log_unscored", listing(map(screened, labelled))
        cause = f"Not every score under {names} is a number or a grade such as C or I."
        labels = sorted(
            {screened(label) for scale in labelled.values() for label in scale.labels} - {NO_LABEL}
        )
        remedy = (
            _asking_for_worth(labels) or "Score it again with `inspect score`, with a scorer that gives one."
        )
    else:
        code, cause = "log_unscored", f"This log is unscored: it holds {held} and no scores."
        remedy = "Score it with `inspect score`, then import it."
    return TouchstoneError.of(code, cause + ending, remedy, path=path)


def _asking_for_worth(labels: list[str]) -> str | None:
    def options(passing: str) -> str:
        return " ".join(f"--value {shlex.quote(f'{each}={int(each == passing)}')}" for each in labels)

    if len(labels) == 2:
        return " ".join(f"If {label!r} is worth 1, add `{options(label)}`." for label in labels)
    return f"Say what each of {listing(labels)} is worth, with --value LABEL=NUMBER." if labels else None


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
        metric.params or metric.options for score in score_totals(log) for metric in score.metrics.values()
    ]
    settings += [metric.get("options") for metric in listed_metrics(log)]
    keys = (each.get("cluster") for each in settings if isinstance(each, dict))
    return (key for key in keys if isinstance(key, str))


def _declare(pack: Pack, log: Log, samples: SampleRows, scales: _Scales, accurate: set[str]) -> None:
    """A number is pass or fail only where the task reports its accuracy."""
    scorers = log.eval.scorers or ()
    partial = {
        each.name for each in scorers if each.name == "f1" or (each.options or {}).get("partial_credit")
    }
    read = {name for row in pack.rows for name, value in row.values.items() if value is not None}
    for name, scale in scales.items():
        worth = [scale.worth[label] for label in scale.labels & scale.worth.keys()]
        graded = name not in samples.numeric and all(0 <= each <= 1 for each in worth)
        if name in read:
            pack.metrics[name] = MetricDeclaration(range=(0, 1) if graded or name in partial else None)
            if name not in partial and (graded or name in accurate):
                pack.pass_or_fail.add(name)
        # A scorer that gave no sample a score is wholly missing, and must not pass for one never asked for.
        elif not scale.labels and not any(other.startswith(f"{name}.") for other in read):
            pack.metrics[name] = MetricDeclaration()


def _note_losses(pack: Pack, log: Log, samples: SampleRows) -> None:
    if not pack.complete:
        ending = _ENDINGS.get(log.status, "did not end in success")
        pack.note(
            "source_stopped", f"comes from a log that {ending}, with {count(len(pack.rows), 'sample')}."
        )
    if skipped := _skipped(log, len(pack.rows)):
        pack.note(
            "stopped_early",
            f"was stopped early in Inspect, and {count(skipped, 'sample')} that never ran count as missing.",
        )
    note_marked(pack, samples.marked)
    note_scored_errors(pack, samples.scored_errors, "Inspect")


def _skipped(log: Log, rows: int) -> int:
    """The samples that an early-stopping rule or the operator left unrun, in a log that still ends in success."""
    if log.results is None:
        return 0
    absent, logged = (log.results.total_samples or rows) - rows, log.results.logged_samples
    stops = len(log.results.early_stopping.early_stops) if log.results.early_stopping else 0
    return max(absent if logged is not None and logged <= rows else min(stops, absent), 0)


def _note_labels(pack: Pack, scales: _Scales, request: Request) -> None:
    unreadable = {}
    for name, scale in scales.items():
        if used := sorted(scale.labels & {*(scale.deduced or ()), *request.values}):
            worth = ", ".join(f"{label!r} as {figure(scale.worth[label])}" for label in used)
            why = (
                "as --value says" if request.values.keys() & used else "which alone gives Inspect's own total"
            )
            pack.note("labels_mapped", f"reads {worth} under {name!r}, {why}.")
        if name not in pack.metrics and 0 < len(own := sorted(scale.labels - {NO_LABEL})) <= 2:
            message = screened(f"{name!r} is left out: nothing says what its labels are worth.")
            pack.warnings.append(warning("labels_unknown", message, screened(_asking_for_worth(own) or "")))
        if name in pack.metrics and scale.labels - scale.worth.keys():
            unreadable[name] = sum(row.values[name] is None for row, _ in scale.logged)
    if unreadable:
        pack.note(
            "scores_unreadable",
            f"has {count(sum(unreadable.values()), 'value')} under {listing(unreadable)} that cannot be read as "
            "a number or a grade. Inspect counts such a value as 0; here it is missing, unless --value gives "
            "its worth.",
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


def _check_totals(pack: Pack, log: Log, scales: _Scales) -> list[str]:
    """Gives the task's figures that turn out to be no means."""
    totals = Totals(pack, "Inspect")
    if pack.complete:
        stated = (log.results and log.results.total_samples) or (pack.items or 0) * (pack.replicates or 1)
        totals.count("samples", len(pack.rows), stated - _skipped(log, len(pack.rows)) if stated else None)
    not_means = [
        each for name, scale in scales.items() if name in pack.metrics for each in scale.check(totals)
    ]
    totals.close()
    return not_means
