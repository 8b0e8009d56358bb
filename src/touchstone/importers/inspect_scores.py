"""What the scores in an Inspect log are worth, and whether they give the log's own totals."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from touchstone.importers.answers import weigh_alike
from touchstone.importers.documents import number
from touchstone.importers.inspect_files import Log, LoggedMetric, ScoreTotals
from touchstone.importers.model import Pack, Row
from touchstone.importers.totals import Totals, agree, note_left_out
from touchstone.text import listing

# Correct, partial, incorrect and no answer, valued as Inspect values them.
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
ONLY_SCORER = "score"
NO_LABEL = ""  # stands for a list or a long text, which can be given no worth
_MEANS = ("accuracy", "mean")
_SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var")
_MOST_LABELS = 5

Worth = Mapping[str, float]
# One metric's values as they were logged: a number, or a label.
Logged = list[tuple[Row, float | str]]


class StatedMean(NamedTuple):
    """A mean that the log reports."""

    metric: str
    value: float | None
    pass_rate: bool
    own_worth: bool  # the task says what its labels are worth, in code that the log does not hold
    foreign: bool  # a package has its own metric under this name
    key: str | None = None  # of the metadata by which it is grouped
    group: str | None = None  # None with a key: the mean of the groups' means


def score_totals(log: Log) -> list[ScoreTotals]:
    if log.results and log.results.scorer:
        return [ScoreTotals(ONLY_SCORER, metrics=log.results.metrics)]
    return log.results.scores if log.results else []


def reducer_of(log: Log, score: ScoreTotals) -> str:
    return score.reducer or (log.eval.config.epochs_reducer or ["mean"])[0]


def stated_totals(log: Log, metrics: Container[str]) -> Iterator[tuple[ScoreTotals, StatedMean]]:
    for score in score_totals(log):
        name = next((each for each in (f"{score.scorer}.{score.name}", score.name) if each in metrics), None)
        listed = listed_metrics(log, score.scorer or score.name)
        for key, metric in score.metrics.items() if name else ():
            if total := _total(name or "", key, metric, listed):
                yield score, total


def listed_metrics(log: Log, scorer: str | None = None) -> list[dict[str, Any]]:
    """As the task names them, with their options."""
    lists = [each.metrics for each in log.eval.scorers or () if scorer in (None, each.name)]
    found = (metric for each in (log.eval.metrics, *lists) if isinstance(each, list) for metric in each)
    return [metric for metric in found if isinstance(metric, dict)]


def _total(name: str, key: str, metric: LoggedMetric, listed: list[dict[str, Any]]) -> StatedMean | None:
    settings, value = metric.params or metric.options or {}, number(metric.value)
    if key in _MEANS and "group_key" not in settings:
        packages = {str(each.get("name")).removesuffix(key) for each in listed}
        foreign = any(each.endswith("/") for each in packages) and "inspect_ai/" not in packages
        return StatedMean(name, value, key == "accuracy", "to_float" in settings, foreign)
    if not settings and key not in _SPREADS and metric.name in ("", key):
        options = (each.get("options") for each in listed)
        groupings = [each for each in options if isinstance(each, dict) and "group_key" in each]
        settings = groupings[0] if len(groupings) == len(listed) == 1 else {}
    inner = settings.get("metric")
    kind = str(inner.get("name") if isinstance(inner, dict) else inner).rpartition("/")[2]
    if kind not in _MEANS or not isinstance(by := settings.get("group_key"), str):
        return None
    total, label = (
        StatedMean(name, value, kind == "accuracy", "to_float" in str(inner), False),
        metric.name or key,
    )
    if label == settings.get("all_label", "all") and settings.get("all") is not False:
        return total._replace(key=by) if settings.get("all") == "groups" else total
    before, _, after = str(settings.get("name_template", "")).partition("{group_name}")
    return total._replace(key=by, group=label.removeprefix(before).removesuffix(after))


def _shares(logged: Logged, total: StatedMean) -> Counter[float | str]:
    """How much each value weighs in a total. Inspect averages an item's epochs first."""
    groups: dict[str, dict[str, list[float | str]]] = defaultdict(lambda: defaultdict(list))
    for row, value in logged:
        group = str(row.metadata.get(total.key)) if total.key else ""
        if total.group in (None, group):
            groups[group][row.item_id].append(value)
    shares: Any = Counter()
    for items in groups.values():
        for values in items.values():
            for value in values:
                shares[value] += 1 / (len(groups) * len(items) * len(values))
    return shares  # type: ignore[no-any-return]


def _mean(shares: Counter[float | str], worth: Worth) -> float | None:
    """Inspect counts a label that it does not know as 0."""
    if not shares:
        return None
    return sum(
        share * (worth.get(each, 0) if isinstance(each, str) else each) for each, share in shares.items()
    )


class LabelScale:
    """One metric's labels. `worth` has those that can be read, and the others are missing."""

    def __init__(self, logged: Logged, totals: list[StatedMean], given: Worth) -> None:
        self.logged = logged
        self.labels = {value for _, value in logged if isinstance(value, str)}
        self._checks = [(total, _shares(logged, total)) for total in totals if total.value is not None]
        # P and N are also Pass, Positive and No. Only beside C, I or nothing unknown are they Inspect's grades.
        graded = self.labels <= GRADES.keys() or bool(self.labels & {"C", "I"})
        self.deduced = None if self._fits(GRADES) else self._only_worth_that_fits()
        self._tasks_own = self.deduced or GRADES
        in_doubt = bool(self.labels - GRADES.keys()) and not self._fits(self._tasks_own)
        self.worth = {**(self._tasks_own if self.deduced or (graded and not in_doubt) else {}), **given}
        if given and self._fits(self.worth):
            self._tasks_own = self.worth

    def _fits(self, worth: Worth) -> bool:
        return all(
            agree(_mean(shares, worth), total.value or 0, len(self.logged))
            for total, shares in self._checks
            if not total.foreign
        )

    def _only_worth_that_fits(self) -> Worth | None:
        """A task's own labels are worth what its total says, if it can be met in just one way."""
        fixed = {label: GRADES[label] for label in self.labels & {"C", "I"}}
        own = sorted(self.labels - fixed.keys() - {NO_LABEL})
        stated = any(total.own_worth for total, _ in self._checks)
        if not 0 < len(own) <= _MOST_LABELS or (fixed and not stated and self.labels <= GRADES.keys()):
            return None
        choices = (0.0, 0.5, 1.0) if len(own) + len(fixed) > 2 else (0.0, 1.0)
        tried = (fixed | dict(zip(own, values, strict=True)) for values in product(choices, repeat=len(own)))
        fitting = [worth for worth in tried if self._fits(worth)]
        return fitting[0] if len(fitting) == 1 else None

    def check(self, totals: Totals) -> Iterator[str]:
        """Gives the totals that are not means after all."""
        for total, shares in self._checks:
            ours, rows = _mean(shares, self._tasks_own), len(self.logged)
            if total.foreign and not agree(ours, total.value or 0, rows):
                yield f"the task's own figure for {total.metric}"
            # A group's name may be spelt otherwise than its metadata, as a list's is.
            elif shares or total.group is None:
                what = total.metric if total.group is None else f"{total.metric} of {total.group}"
                totals.mean(what, ours, total.value, rows)


def follow_groups(pack: Pack, totals: list[StatedMean]) -> None:
    """Where the task's only overall figures weigh its groups alike, so do ours."""
    keys = {total.key for total in totals if total.group is None}
    if len(keys) == 1 and (key := keys.pop()):
        weigh_alike(
            pack, {row.item_id: str(row.metadata.get(key)) for row in pack.rows}, f"groups by {key!r}"
        )
    elif means := sorted(filter(None, keys)):
        note_left_out(pack, (f"the mean of the groups by {key}" for key in means))


def other_figures(log: Log, checked: Iterable[ScoreTotals]) -> Iterator[str]:
    """What a task reports in place of a mean, such as a weighted average."""
    averaged = {score.name for score in checked}
    averaged.update(score.name for score in score_totals(log) if score.metrics.keys() & _MEANS)
    for score in score_totals(log):
        if score.name not in averaged:
            yield from (f"{name} of {score.name}" for name in score.metrics.keys() - _SPREADS)


def note_reducers(pack: Pack, reducers: set[str]) -> None:
    if reducers:
        pack.note(
            "epochs_averaged",
            f"is averaged over epochs here, where Inspect reduced them by {listing(sorted(reducers))}.",
        )
