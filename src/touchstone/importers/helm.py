"""A HELM run's directory. HELM never pools its splits, so each one is a pack."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from statistics import mean
from typing import Any

from msgspec import Struct, field

from touchstone.contracts.base import Count, Repeats
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.importers.documents import Fields, decode, read_document
from touchstone.importers.json_stream import around_list
from touchstone.importers.model import Pack, Reading, Request, Row
from touchstone.importers.totals import Totals, note_left_out, note_no_totals, note_scored_errors
from touchstone.items.fingerprints import fingerprint

INSTANCES = "per_instance_stats.json"
FILES = (INSTANCES, "stats.json", "run_spec.json", "scenario_state.json")

_WHAT = "a HELM run's file"
_COSTS = {
    "num_prompt_tokens": "input_tokens",
    "num_output_tokens": "output_tokens",
    "inference_runtime": "seconds",
}
# What HELM records of every request, and not of the answer's merit.
_BOOKKEEPING = re.compile(
    r"(max_|estimated_)?num_|training_|finish_reason_|inference_|logprob|ref\d+_rank"
    r"|(batch_size|prompt_truncated|prompt_length|max_prob|predicted_index|perplexity|bits_per_byte)$"
)
_FROM_0_TO_1 = re.compile(r"(chinese_)?(f1|rouge|bleu|iou)_")
_PASS_OR_FAIL = re.compile(r"match|equiv|acc|correct|success|^pass|^max_\w+_probability")
_FOR_SOME_INSTANCES = re.compile(r"/|^air_category_|_given_")
# The rest of a perturbation's description are its settings.
_NOT_SETTINGS = ("name", "robustness", "fairness", "computed_on", "seed")


class _Name(Struct, gc=False):
    name: str
    split: str | None = None
    sub_split: str | None = None
    perturbation: Fields | None = None


class _Stat(Struct, gc=False):
    name: _Name
    mean: float | None = None
    count: Count = 1


class _Instance(Struct):
    instance_id: str
    stats: list[_Stat]
    train_trial_index: Repeats = 0


class _Adapter(Struct):
    method: str = ""
    model: str | None = None
    model_deployment: str | None = None
    num_train_trials: Repeats = 1


class _Spec(Struct):
    name: str = "helm"
    scenario_spec: Any = None
    adapter_spec: _Adapter = field(default_factory=_Adapter)


class _Reference(Struct):
    output: Any = None


class _Asked(Struct):
    id: str | None = None
    split: str | None = None
    input: Any = None
    references: list[_Reference] = []
    perturbation: Any = None


class _Completion(Struct):
    text: str | None = None
    finish_reason: Any = None


class _Answer(Struct):
    success: bool = True
    cached: bool = False
    completions: list[_Completion] = []
    error: Any = None


class _Sent(Struct):
    prompt: Any = None


class _Request(Struct):
    instance: _Asked
    train_trial_index: int = 0
    request: _Sent | None = None
    result: _Answer | None = None


class _Split:
    """Gathers rows. An instance has an entry for each class of metric and each perturbation."""

    def __init__(self, path: Path) -> None:
        self.rows: dict[tuple[str, int], Row] = {}
        self._path = path
        self._seeds: Counter[tuple[str, int, str]] = Counter()
        # By metric and sub-split, then by trial: the sum and the count that HELM's total is made of.
        self._sums: dict[tuple[str, str | None], dict[int, tuple[float, int]]] = defaultdict(dict)

    def take(self, instance: _Instance, stat: _Stat) -> None:
        key, name = (instance.instance_id, instance.train_trial_index), stat.name
        if (row := self.rows.get(key)) is None:
            row = self.rows[key] = Row(*key, metadata={"split": name.split} if name.split else {})
            if name.sub_split:
                row.metadata["sub_split"] = name.sub_split
        if name.name in _COSTS and not name.perturbation:
            row.cost[_COSTS[name.name]] = stat.mean
        elif name.name == "finish_reason_length" and not name.perturbation:
            row.cut_short = bool(stat.mean)
        elif not _is_bookkeeping(name.name) and stat.mean is not None:
            self._observe(row, stat, stat.mean)

    def _observe(self, row: Row, stat: _Stat, value: float) -> None:
        metric = _metric(stat.name)
        before = row.values.get(metric)
        if before is None:
            row.values[metric] = value
        elif stat.name.perturbation:
            self._seeds[key := (row.item_id, row.replicate, metric)] += 1
            row.values[metric] = before + (value - before) / (self._seeds[key] + 1)
        elif before != value:
            cause = f"Instance {row.item_id!r} has two values of {metric!r} in one trial."
            raise TouchstoneError.of(
                "row_duplicate", cause, "Give the file as HELM wrote it.", path=self._path
            )
        if _has_a_total(stat.name):
            trials = self._sums[metric, stat.name.sub_split]
            total, times = trials.get(row.replicate, (0, 0))
            trials[row.replicate] = total + value * stat.count, times + stat.count

    def total(self, name: _Name) -> float | None:
        trials = self._sums[_metric(name), name.sub_split].values()
        return mean(means) if (means := [total / times for total, times in trials if times]) else None


@lru_cache(maxsize=1024)
def _is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.match(name))


def _metric(name: _Name) -> str:
    """Such as exact_match/typos(prob=0.1). A path is of the machine, and says nothing of the perturbation."""
    if not (given := name.perturbation):
        return name.name
    settings = [
        f"{key}={given[key]}" for key in sorted(given) if key not in _NOT_SETTINGS and "path" not in key
    ]
    return f"{name.name}/{given.get('name')}" + (f"({','.join(settings)})" if settings else "")


def _has_a_total(name: _Name) -> bool:
    """HELM adds a total for each further seed, and for the worst and the original of each perturbation."""
    given = name.perturbation
    return not given or (given.get("computed_on") == "perturbed" and given.get("seed") is None)


def read_helm(directory: Path, request: Request) -> Reading:
    path, stats_path, spec_path, state_path = files = [directory / name for name in FILES]
    if not path.exists():
        cause = f"This HELM run has no {INSTANCES}, and its totals alone give no rows."
        raise TouchstoneError.of("log_empty", cause, "Put the run's files in one directory.", path=directory)
    splits = _splits(path)
    if state_path.exists():
        _read_requests(state_path, splits, traces=request.traces)
    spec = read_document(spec_path, _Spec, _WHAT) if spec_path.exists() else _Spec()
    stats = defaultdict(list)
    for stat in read_document(stats_path, list[_Stat], _WHAT) if stats_path.exists() else ():
        if stat.mean is not None:
            stats[stat.name.split or ""].append(stat)
    names = sorted({*splits, *(name for name in stats if _instances(stats[name]))})
    packs = [
        _pack(spec, name, list(splits[name].rows.values()), path, alone=len(names) == 1) for name in names
    ]
    for name, pack in zip(names, packs, strict=True):
        note_scored_errors(pack, sum(row.error for row in pack.rows), "HELM")
        _check_totals(pack, splits[name], stats[name])
    return Reading("HELM", [file for file in files if file.exists()], packs)


def _splits(path: Path) -> dict[str, _Split]:
    splits: dict[str, _Split] = defaultdict(lambda: _Split(path))

    def take(content: bytes) -> None:
        instance = decode(content, _Instance, path, _WHAT)
        for stat in instance.stats:
            splits[stat.name.split or ""].take(instance, stat)

    decode(around_list(path, "", take), list, path, _WHAT)
    if not any(row.values for split in splits.values() for row in split.rows.values()):
        cause = "This run is unscored: no instance has a metric of its own."
        remedy = "Run it again with such a metric. Perplexity and macro F1 cannot be imported."
        raise TouchstoneError.of("log_unscored", cause, remedy, path=path)
    return splits


def _read_requests(path: Path, splits: dict[str, _Split], *, traces: bool) -> None:
    """What each instance asked, and how its requests ended."""

    def take(content: bytes) -> None:
        request = decode(content, _Request, path, _WHAT)
        split = splits.get(request.instance.split or "")
        row = split.rows.get((request.instance.id or "", request.train_trial_index)) if split else None
        if row is None:
            return
        instance, answer, prompt = (
            request.instance,
            request.result or _Answer(),
            request.request and request.request.prompt,
        )
        # HELM scores a request that failed, or that the provider blocked, as an empty answer.
        row.error |= not answer.success
        if instance.perturbation is None:
            replies = [each.text for each in answer.completions]
            if instance.input:
                row.fingerprint = fingerprint(
                    instance.input, sorted(str(each.output) for each in instance.references)
                )
            row.cut_short |= any(each.finish_reason == {"reason": "length"} for each in answer.completions)
            row.cached = (fingerprint(prompt, replies) or "") if answer.cached else row.cached
            row.trace = {"prompt": prompt, "response": replies, "error": answer.error} if traces else None

    around_list(path, "request_states", take)


def _pack(spec: _Spec, split: str, rows: list[Row], path: Path, *, alone: bool) -> Pack:
    scenario, _, arguments = spec.name.partition(":")
    pairs = (argument.partition("=") for argument in arguments.split(","))
    name = "_".join(
        [scenario, *(value for key, _, value in pairs if key in ("dataset", "subject", "subset", "task"))]
    )
    for row in rows:
        # Without the instance's text, its scenario and its id still tell it from another scenario's.
        row.fingerprint = (
            row.fingerprint or (spec.scenario_spec and fingerprint(spec.scenario_spec, row.item_id)) or None
        )
        # A choice among letters is given just the tokens for one, and is whole when they run out.
        row.cut_short &= not spec.adapter_spec.method.startswith("multiple_choice")
    metrics = sorted({metric for row in rows for metric in row.values})
    graded = set(filter(_FROM_0_TO_1.match, metrics))
    return Pack(
        name=name,
        variant="" if alone else split,
        path=path,
        system=spec.adapter_spec.model or spec.adapter_spec.model_deployment,
        description=f"HELM run {spec.name}, split {split or '(unset)'}",
        rows=rows,
        replicates=spec.adapter_spec.num_train_trials,
        # HELM skips a perturbation that leaves an instance unchanged.
        metrics={
            each: MetricDeclaration(
                range=(0, 1) if each in graded else None, optional=bool(_FOR_SOME_INSTANCES.search(each))
            )
            for each in metrics
        },
        pass_or_fail={each for each in metrics if _PASS_OR_FAIL.search(each.partition("/")[0])} - graded,
        strata=("split",),
    )


def _instances(stats: list[_Stat]) -> int:
    counts = (
        stat.mean or 0 for stat in stats if stat.name.name == "num_instances" and not stat.name.perturbation
    )
    return round(min(max(sum(counts), 0), 2**63))


def _check_totals(pack: Pack, split: _Split, stats: list[_Stat]) -> None:
    if not stats:
        note_no_totals(pack, "its stats.json")
        return
    totals, stated = Totals(pack, "HELM"), _instances(stats)
    pack.items = max(stated, len({row.item_id for row in pack.rows}))
    totals.count("rows", len(pack.rows), stated * (pack.replicates or 1) or None)
    perturbed, left_out = any("/" in each for each in pack.metrics), set()
    for stat in (each for each in stats if not _is_bookkeeping(each.name.name)):
        if (metric := _metric(stat.name)) in pack.metrics and _has_a_total(stat.name):
            totals.mean(metric, split.total(stat.name), stat.mean, len(pack.rows))
        # The worst cases under the names robustness and fairness are written even with no perturbation.
        elif metric not in pack.metrics and (perturbed or not stat.name.perturbation):
            left_out.add(metric)
    note_left_out(pack, left_out)
    totals.close()
