"""The fields that are read from promptfoo's output."""

from typing import Any

import msgspec
from msgspec import Struct, field

from touchstone.contracts.base import Count
from touchstone.importers.documents import Fields

FAILED, ERROR = 1, 2  # values of failureReason


class _Named(Struct, gc=False):
    id: str | None = None
    label: str | None = None
    display: str | None = None

    @property
    def name(self) -> str:
        return self.label or self.display or self.id or ""


class _Assertion(Struct, gc=False):
    type: str | None = None
    value: Any = None


class _Test(Struct, gc=False, rename="camel"):
    description: str | None = None
    vars: Fields | None = None
    assertions: list[_Assertion] | None = field(name="assert", default=None)
    metadata: Fields | None = None
    prompts: Any = None  # these two keep a test to some columns
    providers: Any = None
    provider: Any = None  # answers in place of the column's
    provider_output: Any = None


class _Kind(Struct, gc=False):
    type: str | None = None


class _Marks(Struct, gc=False, rename="camel"):
    grader_error: Any = None


class _Grading(Struct, gc=False, rename="camel"):
    """The verdict on a result, or one assertion's part in it."""

    passed: Any = field(name="pass", default=None)
    reason: object = None
    assertion: _Kind | None = None
    metadata: _Marks | None = None
    component_results: "list[_Grading | None] | None" = None


class Result(Struct, gc=False, rename="camel"):
    success: bool
    score: Any = None
    named_scores: Fields | None = None
    failure_reason: int | None = None
    error: Any = None
    grading_result: _Grading | None = None
    provider: _Named = field(default_factory=_Named)
    prompt: _Named = field(default_factory=_Named)
    prompt_idx: int | None = None
    test_idx: Count | None = None
    test_case: _Test = field(default_factory=_Test)
    vars: Fields | None = None
    cost: Any = None
    latency_ms: Any = None

    @property
    def parts(self) -> list[_Grading]:
        return list(filter(None, (self.grading_result and self.grading_result.component_results) or ()))

    @property
    def errored(self) -> bool:
        """`error` is set on an ordinary failure too, and a judge that gave no verdict makes one."""
        if self.success or self.failure_reason == ERROR:
            return self.failure_reason == ERROR
        if self.grading_result is None:
            return self.failure_reason != FAILED and bool(self.error) and self.error != "No output"
        failed = [each for each in self.parts if not each.passed]
        return bool(failed) and all(each.metadata and each.metadata.grader_error for each in failed)

    @property
    def unchecked(self) -> bool:
        """promptfoo passes a test that asserts nothing, and in a red team one that got no answer."""
        if self.grading_result:
            return self.grading_result.reason == "No assertions"
        return self.success and (self.score == 0 or self.test_case.assertions == [])

    @property
    def rated_by_hand(self) -> bool:
        return any(each.assertion and each.assertion.type == "human" for each in self.parts)


class Counts(Struct, rename="camel"):
    test_pass_count: Count = 0
    test_fail_count: Count = 0
    test_error_count: Count | None = None  # older versions count an error as a failure


class Column(Struct):
    provider: str = ""
    label: str = ""
    metrics: Counts | None = None


class _Config(Struct):
    tests: list[msgspec.Raw] | str | Fields | None = None


class Summary(Struct):
    """Older files have it at the top, and newer ones under `results`."""

    results: "Summary | list[Any]" = []
    version: Any = None
    prompts: list[Column] = []
    stats: Fields | None = None
    config: _Config | None = None
    metadata: Fields | None = None
