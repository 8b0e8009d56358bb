"""DeepEval's saved test runs: a test case is an item, and the same case again is a repeat of it."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from touchstone.contracts.base import Count
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.importers.answers import number_repeats
from touchstone.importers.documents import Fields, labels, number, read_document
from touchstone.importers.model import Pack, Reading, Request, Row
from touchstone.importers.totals import Totals, mean_of, note_marked, note_no_totals
from touchstone.items.fingerprints import fingerprint


class _Metric(Struct, gc=False):
    name: str
    score: Any = None
    threshold: Any = None
    success: bool | None = None
    error: Any = None
    reason: Any = None
    flaky: bool = False  # such a metric never decides a case

    @property
    def verdict(self) -> float | None:
        return None if self.error or self.success is None else float(self.success)


class _Turn(Struct, gc=False):
    role: str = ""
    content: Any = None


class _Case(Struct, gc=False, rename="camel"):
    name: str = ""
    input: Any = None
    actual_output: Any = None
    expected_output: Any = None
    context: Any = None
    scenario: Any = None
    turns: list[_Turn] = []
    success: bool | None = None
    metrics_data: list[_Metric] | None = None
    metadata: Fields | None = None
    additional_metadata: Fields | None = None  # older versions
    token_cost: Any = None
    completion_time: Any = None
    evaluation_cost: Any = None
    trace: Any = None

    @property
    def asked(self) -> Any:
        """A simulated user's turns follow the system's, so a scenario stands for them."""
        return self.input or self.scenario or [turn.content for turn in self.turns if turn.role == "user"]


class _Total(Struct):
    metric: str
    scores: list[Any] = []


class _TestRun(Struct, rename="camel"):
    test_run_data: "_TestRun | None" = None  # .latest_test_run.json wraps the run
    test_cases: list[_Case] = []
    conversational_test_cases: list[_Case] = []
    metrics_scores: list[_Total] = []
    test_passed: Count | None = None
    test_failed: Count | None = None
    test_file: str | None = None
    dataset_alias: str | None = None
    hyperparameters: Fields | None = None


def read_deepeval(path: Path, request: Request) -> Reading:
    run = read_document(path, _TestRun, "a DeepEval test run")
    run = run.test_run_data or run
    cases = [*run.test_cases, *run.conversational_test_cases]
    rows = [_row(case, path, traces=request.traces) for case in cases]
    if all(value is None for row in rows for value in row.values.values()):
        code = "log_unscored" if cases else "log_empty"
        cause = "This test run is unscored: it has no test case on which a metric gave a result."
        raise TouchstoneError.of(code, cause, "Mend its metrics, and run it again.", path=path)
    model = {key.lower(): value for key, value in (run.hyperparameters or {}).items()}.get("model")
    pack = Pack(
        name=run.dataset_alias or Path(run.test_file or "deepeval").stem,
        path=path,
        system=model if isinstance(model, str) else None,
        description="DeepEval test run",
        rows=rows,
        items=len({row.item_id for row in rows}),
    )
    _declare(pack, cases)
    marked = {
        "checks_failed": sum(any(each.error for each in case.metrics_data or ()) for case in cases),
        "nothing_asserted": sum(not case.metrics_data for case in cases),
    }
    note_marked(pack, marked)
    _check_totals(pack, run, cases)
    number_repeats(pack, {})
    return Reading("DeepEval", [path], [pack])


def _row(case: _Case, path: Path, *, traces: bool) -> Row:
    metrics, values = case.metrics_data or [], {"pass": _verdict(case)}
    for each in metrics:
        if f"{each.name}.pass" in values:
            cause = f"Test case {case.name!r} has two metrics named {each.name!r}."
            raise TouchstoneError.of("row_duplicate", cause, "Give each a name of its own.", path=path)
        values[_score_name(each.name)] = None if each.error else number(each.score)
        values[f"{each.name}.pass"] = each.verdict
    asked = fingerprint(case.asked, case.expected_output, case.context)
    reply = case.actual_output or [turn.content for turn in case.turns if turn.role != "user"]
    reasons = {each.name: each.error or each.reason for each in metrics}
    return Row(
        # A name is a position unless the user gave one, and pytest gives all of a function's cases its own.
        asked or case.name or "unnamed",
        values=values,
        cost={
            "usd": number(case.token_cost),
            "seconds": number(case.completion_time),
            "grader_usd": number(case.evaluation_cost),
        },
        metadata=labels(case.metadata or case.additional_metadata),
        fingerprint=asked,
        cut_short=case.actual_output == "",
        trace={"prompt": case.asked, "response": reply, "explanations": reasons} if traces else None,
    )


def _score_name(metric: str) -> str:
    return f"score.{metric}" if metric == "pass" else metric


def _verdict(case: _Case) -> float | None:
    """DeepEval fails a case whose judge broke down, and passes one that nothing judged."""
    deciding = [each for each in case.metrics_data or () if not each.flaky]
    if any(each.verdict == 0 for each in deciding):
        return 0.0
    if any(each.error for each in deciding) or all(each.verdict is None for each in deciding):
        return None
    return float(case.success is not False)


def _declare(pack: Pack, cases: list[_Case]) -> None:
    by_name: dict[str, list[_Metric]] = {}
    for each in (each for case in cases for each in case.metrics_data or ()):
        by_name.setdefault(each.name, []).append(each)
    pack.metrics["pass"] = MetricDeclaration(higher_is_better=True)
    for name, results in by_name.items():
        partly = len(results) < len(cases)
        bounded = all(0 <= (number(each.score) or 0) <= 1 for each in results)
        pack.metrics[_score_name(name)] = MetricDeclaration(
            range=(0, 1) if bounded else None, higher_is_better=_direction(results), optional=partly
        )
        if any(each.success is not None for each in results):
            pack.metrics[f"{name}.pass"] = MetricDeclaration(higher_is_better=True, optional=partly)
            pack.pass_or_fail.add(f"{name}.pass")
    pack.pass_or_fail.add("pass")


def _direction(results: list[_Metric]) -> bool | None:
    """From the side of its threshold on which a metric passes, which differs between metrics and versions."""
    sides = {
        (score > bar) == each.success
        for each in results
        if each.verdict is not None
        and (score := number(each.score)) is not None
        and (bar := number(each.threshold)) not in (None, score)
        and bar is not None
    }
    return sides.pop() if len(sides) == 1 else None


def _check_totals(pack: Pack, run: _TestRun, cases: list[_Case]) -> None:
    if run.test_passed is None and not run.metrics_scores:
        note_no_totals(pack, "DeepEval's totals")
    totals = Totals(pack, "DeepEval")
    verdicts = [case.success for case in cases]
    totals.count("passes", verdicts.count(True), run.test_passed)
    totals.count("failures", verdicts.count(False), run.test_failed)
    gone = (run.test_passed or 0) + (run.test_failed or 0) - len(cases)
    pack.items = (pack.items or 0) + max(gone, 0)
    # The totals of a traced run include what was measured on its spans.
    for total in run.metrics_scores if not any(case.trace for case in cases) else ():
        counted = (each for case in cases for each in case.metrics_data or () if each.success is not None)
        ours = [each.score for each in counted if each.name == total.metric]
        totals.mean(total.metric, mean_of(map(number, ours)), mean_of(map(number, total.scores)), len(ours))
    totals.close()
