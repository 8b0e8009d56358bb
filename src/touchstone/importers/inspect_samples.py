"""One sample of an Inspect log as a row: what it asked, how it ended and what it cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from touchstone.contracts.booleans import LITERALS
from touchstone.importers.documents import Fields, labels, number
from touchstone.importers.inspect_files import LoggedEvent, LoggedSample, Score, Usage
from touchstone.importers.inspect_scores import NO_LABEL, ONLY_SCORER, Logged
from touchstone.importers.model import Row
from touchstone.items.fingerprints import fingerprint

_WORDS = LITERALS | {"yes": True, "no": False}  # all that Inspect reads
_GRADER_FAILED = ("grader_failed", "scoring_failed")
_OUT_OF_TOKENS = ("max_tokens", "model_length", "length")
_LONGEST_LABEL = 40
_GRADER = "grader"


class _Spent(NamedTuple):
    """Who is the system is known only once the header has been read."""

    by_model: dict[str, Usage]
    by_role: dict[str, Usage]
    scoring: list[Usage] | None  # by models with no role; None where the log has no events to show it


class SampleRows:
    """Keeps a small row of each sample."""

    def __init__(self, *, traces: bool) -> None:
        self.rows: list[Row] = []
        self.logged: dict[str, Logged] = defaultdict(list)
        self.numeric: set[str] = set()
        self.marked: Counter[str] = Counter()
        self.scored_errors = 0
        self._spent: list[_Spent] = []
        self._traces = traces

    def take(self, sample: LoggedSample) -> None:
        scores = sample.scores or ({ONLY_SCORER: sample.score} if sample.score else {})
        stopped = sample.limit is not None and sample.limit.type == "operator"
        errored = sample.error is not None or any(
            score.reason in _GRADER_FAILED and score.value is not None for score in scores.values()
        )
        answering, scoring = _calls(sample.events or [])
        choices = (sample.output and sample.output.choices) or ()
        row = Row(
            str(sample.id),
            sample.epoch - 1,
            cost={"seconds": sample.total_time},
            metadata=labels(sample.metadata),
            error=errored or stopped or sample.invalidation is not None,
            fingerprint=_fingerprint(sample),
            cut_short=sample.limit is not None or any(each.stop_reason in _OUT_OF_TOKENS for each in choices),
            cached=(fingerprint(_reply(sample)) or "") if any(e.cache == "read" for e in answering) else None,
            trace=_trace(sample, scores) if self._traces else None,
        )
        for name, value in _flattened(scores):
            row.values[name] = None
            if value is not None:
                self.logged[name].append((row, self._read(name, value)))
        self.marked["samples_invalidated"] += sample.invalidation is not None
        self.marked["samples_stopped"] += stopped
        self.marked["scores_edited"] += any(score.history for score in scores.values())
        self.marked["samples_retried"] += bool(sample.error_retries)
        self.marked["model_fell_back"] += bool(sample.model_fallbacks)
        self.scored_errors += errored and any(value is not None for _, value in _flattened(scores))
        self.rows.append(row)
        graders = [usage for each in scoring if not each.role and (usage := each.usage())]
        self._spent.append(
            _Spent(
                sample.model_usage or {}, sample.role_usage or {}, graders if answering or scoring else None
            )
        )

    def _read(self, name: str, value: object) -> float | str:
        if isinstance(value, str | bool) and (known := _WORDS.get(str(value).lower())) is not None:
            return float(known)
        if (found := number(value)) is not None:
            self.numeric.add(name)
            return found
        return value if isinstance(value, str) and len(value) <= _LONGEST_LABEL else NO_LABEL

    def share_costs(self, model: str | None) -> None:
        for row, spent in zip(self.rows, self._spent, strict=True):
            row.cost.update(_costs(spent, model))

    def drop_shared_instruction(self) -> None:
        """An agent's task may give every sample one instruction, and say in its metadata what differs."""
        if len({row.fingerprint for row in self.rows}) == 1:
            described = {row.item_id: frozenset(row.metadata.items()) for row in self.rows}
            for row in self.rows if len(set(described.values())) > 1 else ():
                row.fingerprint = None


def _flattened(scores: dict[str, Score]) -> Iterator[tuple[str, object]]:
    for name, score in scores.items():
        if isinstance(score.value, dict):
            yield from ((f"{name}.{key}", value) for key, value in score.value.items())
        else:
            yield name, score.value


def _calls(events: list[LoggedEvent]) -> tuple[list[LoggedEvent], list[LoggedEvent]]:
    """The calls to models before the scorers began, and after."""
    start = next((at for at, each in enumerate(events) if each.begins_scoring), len(events))
    before, after = (
        [each for each in part if each.event == "model"] for part in (events[:start], events[start:])
    )
    return before, [each for each in after if each.cache != "read"]


def _costs(spent: _Spent, model: str | None) -> Iterator[tuple[str, float]]:
    """The system's cost is all that is not shown to be a grader's or another role's."""
    apart = {role: [usage] for role, usage in spent.by_role.items()}
    if spent.scoring is not None:
        apart.setdefault(_GRADER, []).extend(spent.scoring)
    elif model in spent.by_model and not apart:
        apart[_GRADER] = [usage for name, usage in spent.by_model.items() if name != model]
    if model not in spent.by_model:  # the task answered under a role, or from a cache
        apart = {_GRADER: apart.get(_GRADER, [])}
    own = _amounts(spent.by_model.values())
    for role, usage in apart.items():
        for name, amount in _amounts(usage).items():
            yield f"{role}_{name}", amount
            if name in own:
                own[name] = max(own[name] - amount, 0)
    yield from own.items()


def _amounts(usages: Iterable[Usage]) -> dict[str, float]:
    if not (usage := list(usages)):
        return {}
    # Inspect counts cached input apart from the rest.
    inputs = (
        n for e in usage for n in (e.input_tokens, e.input_tokens_cache_read, e.input_tokens_cache_write)
    )
    found = {
        "input_tokens": sum(filter(None, inputs)),
        "output_tokens": sum(each.output_tokens or 0 for each in usage),
    }
    if all(each.total_cost is not None for each in usage):
        found["usd"] = sum(each.total_cost or 0 for each in usage)
    return found


def _fingerprint(sample: LoggedSample) -> str | None:
    """Choices may be shuffled, and the target is then another letter."""
    if not (asked := _text(sample.input)):
        return None
    choices = sorted(map(str, sample.choices)) if isinstance(sample.choices, list) else None
    return fingerprint(asked, choices or sample.target, sample.files, sample.setup)


def _text(content: Any) -> str:
    """Of messages or their parts, without the ids that differ from run to run."""
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        keys = ("content", "text", "image", "audio", "video", "document")
        return _text(next((content[key] for key in keys if key in content), None))
    return "" if content is None else str(content)


def _reply(sample: LoggedSample) -> str:
    return _text([choice.message for choice in (sample.output and sample.output.choices) or ()])


def _trace(sample: LoggedSample, scores: dict[str, Score]) -> Fields:
    error = sample.error.get("message") if isinstance(sample.error, dict) else sample.error
    return {
        "prompt": _text(sample.input),
        "response": _reply(sample),
        "target": sample.target,
        "explanations": {name: score.explanation for name, score in scores.items() if score.explanation},
        "error": error,
    }
