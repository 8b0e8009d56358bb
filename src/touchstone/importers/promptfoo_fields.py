"""The fields that are read from promptfoo's output, and what a result says of itself."""

import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from touchstone.contracts.base import Count
from touchstone.importers.documents import Fields, number

FAILED, ERROR = 1, 2  # values of failureReason

# How promptfoo words an assertion that broke down. It records one as a failure, and tags only some of them.
_CRASHED = re.compile(
    r"Custom function threw error|(Python|Ruby) code execution failed|Webhook error|Scoring function error"
)
_NO_VERDICT = re.compile(
    r"Could not (extract JSON|perform remote)|[\w -]{1,40} produced (a )?malformed response|Error parsing output"
    r"|No output( from .*)?$|Factuality checker output did not match|Invalid category value|No embedding$"
    r"|LLM does not propose any evaluation step|LLM-proposed evaluation \w+ (is|are) not in JSON"
    r"|Unknown error fetching|Embedding not found|Moderation API error|Invalid select-best verdict"
    # The judge's provider failed, and its error stands as the reason.
    r"|(\w+ ){0,2}API (call |response )?error\b|Rate limit exceeded|Request timed out|\w*Error: "
)
_JUDGED = re.compile(
    r"(not-)?(llm-rubric|search-rubric|model-graded-|factuality|g-eval|answer-relevance|context-|similar"
    r"|classifier|moderation|select-best|conversation-relevance|pi$|promptfoo:redteam:)"
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class _Named(Struct, gc=False):
    id: str | None = None
    label: str | None = None
    display: str | None = None
    raw: Any = None

    @property
    def name(self) -> str:
        return self.label or self.display or self.id or ""


class _Assertion(Struct, gc=False):
    type: str | None = None
    value: Any = None
    metric: Any = None
    members: "list[_Assertion] | None" = field(name="assert", default=None)  # of an assert-set


class _Options(Struct, gc=False):
    repeat: Any = None
    prefix: Any = None
    suffix: Any = None


class _Test(Struct, gc=False, rename="camel"):
    description: str | None = None
    vars: Fields | None = None
    assertions: list[_Assertion] | None = field(name="assert", default=None)
    metadata: Fields | None = None
    options: _Options | None = None
    threshold: Any = None  # with one, the weighted score decides and no single assertion does
    prompts: Any = None  # these two keep a test to some columns
    providers: Any = None
    provider: Any = None  # answers in place of the column's
    provider_output: Any = None


class _Kind(Struct, gc=False):
    type: str | None = None
    metric: Any = None


class _Marks(Struct, gc=False, rename="camel"):
    grader_error: Any = None


class _Grading(Struct, gc=False, rename="camel"):
    """The verdict on a result, or one assertion's part in it."""

    passed: Any = field(name="pass", default=None)
    score: Any = None
    reason: object = None
    assertion: _Kind | None = None
    metadata: _Marks | None = None
    named_scores: Fields | None = None
    named_score_weights: Fields | None = None
    component_results: "list[_Grading | None] | None" = None

    @property
    def broke_down(self) -> bool:
        if (tagged := bool(self.metadata and self.metadata.grader_error)) or self.passed or self.score:
            return tagged
        reason, kind = str(self.reason), self.assertion and self.assertion.type
        return bool(
            _CRASHED.match(reason) or ((not kind or _JUDGED.match(kind)) and _NO_VERDICT.match(reason))
        )

    @property
    def parts(self) -> "list[_Grading]":
        """promptfoo lists the members of a part after it as well as inside it."""
        found, again = [], 0
        for part in filter(None, self.component_results or ()):
            if again:
                again -= 1
            else:
                found.append(part)
                again = sum(each is not None for each in part.component_results or ())
        return found

    def checks(self) -> "list[_Grading]":
        """The single assertions, however they are grouped."""
        if not self.component_results:
            return [self]
        return [each for part in self.component_results if part for each in part.checks()] or [self]


class _Response(Struct, gc=False, rename="camel"):
    output: Any = None
    cached: Any = None
    finish_reason: Any = None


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
    response: _Response | None = None
    vars: Fields | None = None
    cost: Any = None
    latency_ms: Any = None

    @property
    def checks(self) -> list[_Grading]:
        return self.grading_result.checks() if self.grading_result else []

    @property
    def errored(self) -> bool:
        """The provider gave no answer. `error` is set on an ordinary failure too."""
        if self.success or self.failure_reason == ERROR or self.grading_result:
            return self.failure_reason == ERROR
        return self.failure_reason != FAILED and bool(self.error) and self.error != "No output"

    @property
    def broken_checks(self) -> list[_Grading]:
        whole = self.grading_result
        if whole and str(whole.reason).startswith("Scoring function error"):
            return [whole]
        return [each for each in self.checks if each.broke_down]

    def verdict(self, broken: list[_Grading]) -> bool | None:
        """None where it turns on a check that broke down."""
        if not broken:
            return self.success
        if self.success:  # a negated judge passes by failing
            return None if any(each.passed for each in broken) else True
        assert self.grading_result
        if self.test_case.threshold or self.grading_result in broken:
            return None
        # Within a set, which may have a threshold of its own, no single member decides.
        failed = (part for part in self.grading_result.parts if not part.passed)
        return False if any(not any(each.broke_down for each in part.checks()) for part in failed) else None

    @property
    def unchecked(self) -> bool:
        """promptfoo passes a test that asserts nothing, and in a red team one that got no answer."""
        if self.grading_result:
            return self.grading_result.reason == "No assertions"
        return self.success and (self.score == 0 or self.test_case.assertions == [])

    @property
    def rated_by_hand(self) -> bool:
        return any(each.assertion and each.assertion.type == "human" for each in self.checks)

    def named_score(self, name: str) -> float | None:
        """The mean over the assertions that share the name. Versions that record no weights give their sum."""
        value, whole = number((self.named_scores or {}).get(name)), self.grading_result or _Grading()
        parts = list(self._parts_in(whole, name))
        if value is None or any(each.broke_down for part in parts for each in part.checks()):
            return None
        if whole.named_score_weights is not None:
            return value
        scores = [number(self._own_score(part, name)) or 0 for part in parts]
        asserted = self._times_asserted(self.test_case.assertions or [], name)
        if len(scores) >= asserted and not math.isclose(value, sum(scores), abs_tol=1e-9):
            return value
        return value / max(len(scores), asserted, 1)

    def _parts_in(self, whole: _Grading, name: str) -> Iterator[_Grading]:
        for part in whole.parts:
            if part.assertion and self._is_named(part.assertion.metric, name):
                yield part
            elif name in (part.named_scores or ()):
                yield from list(self._parts_in(part, name)) or [part]

    def _own_score(self, part: _Grading, name: str) -> object:
        named = part.assertion and self._is_named(part.assertion.metric, name)
        return part.score if named else (part.named_scores or {}).get(name)

    def _times_asserted(self, assertions: list[_Assertion], name: str) -> int:
        return sum(
            self._is_named(each.metric, name) or self._times_asserted(each.members or [], name)
            for each in assertions
        )

    def _is_named(self, metric: object, name: str) -> bool:
        """An assertion's metric may be a template."""
        given = self.vars or self.test_case.vars or {}
        return metric == name or (
            isinstance(metric, str)
            and "{{" in metric
            and _VARIABLE.sub(lambda found: str(given.get(found[1], "")), metric) == name
        )


class Counts(Struct, rename="camel"):
    test_pass_count: Count = 0
    test_fail_count: Count = 0
    test_error_count: Count | None = None  # older versions count an error as a failure


class PromptColumn(Struct):
    provider: str = ""
    label: str = ""
    metrics: Counts | None = None


class _Config(Struct):
    tests: list[msgspec.Raw] | str | Fields | None = None


class Summary(Struct):
    """Older files have it at the top, and newer ones under `results`."""

    results: "Summary | list[Any]" = []
    version: Any = None
    prompts: list[PromptColumn] = []
    stats: Fields | None = None
    config: _Config | None = None
    metadata: Fields | None = None
