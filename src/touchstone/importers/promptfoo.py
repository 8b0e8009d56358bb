"""promptfoo's JSON and JSON Lines output. Each provider with each prompt is a pack."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import chain
from math import ceil
from pathlib import Path
from statistics import multimode

import msgspec

from touchstone.contracts import limits
from touchstone.contracts.credentials import names_a_credential
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes
from touchstone.importers.answers import number_repeats
from touchstone.importers.documents import Fields, decode, labels, number, read_lines, unknown_version
from touchstone.importers.json_stream import around_list
from touchstone.importers.model import Pack, Reading, Request, Row
from touchstone.importers.promptfoo_fields import ERROR, Counts, PromptColumn, Result, Summary
from touchstone.importers.totals import Totals, note_marked, note_no_totals, note_scored_errors
from touchstone.items.fingerprints import fingerprint
from touchstone.text import count

_WHAT = "promptfoo's output"
_VERSIONS = (None, 1, 2, 3)


def read_promptfoo(path: Path, request: Request) -> Reading:
    top, summary, results = _read(path, request)
    _refuse_unusable(results, path)
    headings, columns = _columns(summary, results)
    rows = [[_row(each, traces=request.traces) for each in column] for column in columns]
    plan = _Plan(top, columns, rows)
    packs = []
    for heading, column, its_rows in zip(headings, columns, rows, strict=True):
        pack = _pack(path, heading, headings, its_rows)
        tests = {row.item_id for row in its_rows}
        if plan.never_run:
            pack.note(
                "samples_absent", f"has no result for {count(plan.never_run, 'test')} that promptfoo planned."
            )
        marked = {
            "nothing_asserted": sum(each.unchecked for each in column),
            "checks_failed": sum(bool(each.broken_checks) for each in column),
            "scores_edited": sum(each.rated_by_hand for each in column),
            "model_fell_back": sum(bool(each.test_case.provider) for each in column),
        }
        note_marked(pack, marked)
        note_scored_errors(pack, sum(each.errored for each in column), "promptfoo")
        gone = _check_totals(pack, column, heading.metrics, summary.stats, results)
        # Results that the totals count, and that are no repeats of these tests, are of tests that are gone.
        tests_gone = ceil((len(column) + gone - sum(plan.due[test] for test in tests)) / plan.usual)
        pack.items = max(len(plan.for_all | tests) + plan.never_run, len(tests) + tests_gone)
        number_repeats(pack, plan.due)
        packs.append(pack)
    producer = f"promptfoo {(top.metadata or {}).get('promptfooVersion', '')}".strip()
    return Reading(producer, [path], [pack for pack in packs if pack.items])


class _Plan:
    """The tests that promptfoo meant to run, and how often. It gives every repeat an index of its own."""

    def __init__(self, top: Summary, columns: list[list[Result]], rows: list[list[Row]]) -> None:
        pairs = list(zip(chain(*columns), chain(*rows), strict=True))
        self.for_all = {
            row.item_id for each, row in pairs if not (each.test_case.prompts or each.test_case.providers)
        }
        seen: Counter[str] = Counter()
        for column in rows:
            seen |= Counter(row.item_id for row in column)
        indexes = {(each.test_idx, row.item_id) for each, row in pairs if each.test_idx is not None}
        seen |= Counter(test for _, test in indexes)
        own = {row.item_id: times for each, row in pairs if (times := _own_repeats(each))}
        # --repeat is not recorded. Most tests show it, and some may be written twice or have lost a repeat.
        self.usual = max(multimode(times for test, times in seen.items() if test not in own), default=1)
        highest, last = max(indexes, default=(-1, ""))
        tests = top.config and top.config.tests
        spelt_out = sum(bytes(test).startswith(b"{") for test in tests) if isinstance(tests, list) else 0
        if spelt_out == seen.total() and not own:
            self.usual = 1
        # With no index unused, only the last test can lack repeats.
        short = {last} if len({at for at, _ in indexes}) == highest + 1 > 0 else set(seen)
        self.due = {
            test: max(times, own.get(test, self.usual * (test in short))) for test, times in seen.items()
        }
        written = sum(ceil(times / own.get(test, self.usual)) for test, times in seen.items())
        unused_indexes = highest + 1 - sum(self.due.values())
        self.never_run = max(spelt_out - written, ceil(unused_indexes / self.usual), 0)


def _own_repeats(result: Result) -> int:
    options = result.test_case.options
    return min(max(int(number(options and options.repeat) or 0), 0), limits.LARGEST_REPLICATE)


def _read(path: Path, request: Request) -> tuple[Summary, Summary, list[Result]]:
    if path.suffix.lower() == ".jsonl":
        return Summary(), Summary(), [_slim(result, request) for _, result in read_lines(path, Result, _WHAT)]
    results: list[Result] = []
    try:
        rest = around_list(
            path, "results", lambda each: results.append(_slim(decode(each, Result, path, _WHAT), request))
        )
    except TouchstoneError:
        _summaries(around_list(path, "results", len), path)
        raise
    return *_summaries(rest, path), results


def _slim(result: Result, request: Request) -> Result:
    """All the results are held at once, so their bulk is let go."""
    if not request.traces:
        result.prompt.raw = None
        if result.response:
            result.response.output = result.response.cached and fingerprint(result.response.output)
    return result


def _summaries(content: bytes, path: Path) -> tuple[Summary, Summary]:
    top = decode(content, Summary, path, _WHAT)
    summary = top.results if isinstance(top.results, Summary) else top
    if summary.version not in _VERSIONS:
        raise unknown_version(path, _WHAT, summary.version, "versions 1 to 3")
    return top, summary


def _refuse_unusable(results: list[Result], path: Path) -> None:
    places = [
        (each.prompt_idx, each.test_idx) for each in results if None not in (each.prompt_idx, each.test_idx)
    ]
    if not results:
        code, cause, remedy = "log_empty", "This file holds no results.", "Run the tests first."
    elif all(each.errored or each.unchecked for each in results):
        code, remedy = "log_unscored", "Mend that, and run the tests again."
        cause = "These results are unscored: each ended in an error, or its test has no assertions."
    elif len(set(places)) < len(places):
        code = "row_duplicate"
        cause = "One test has two results in one column, which may be of two systems or two runs."
        remedy = "Give each provider and each prompt a label of its own, and each run a new output file."
    elif all(
        each.vars == {} and each.test_case.vars is None and not each.test_case.description for each in results
    ):
        code, cause = (
            "log_malformed",
            "The tests' variables were stripped, so the tests cannot be told apart.",
        )
        remedy = "Export it again without PROMPTFOO_STRIP_TEST_VARS, or give each test a description."
    else:
        return
    raise TouchstoneError.of(code, cause, remedy, path=path)


def _columns(summary: Summary, results: list[Result]) -> tuple[list[PromptColumn], list[list[Result]]]:
    """Each provider with each prompt, and its results in the order of the tests."""
    headings: dict[object, PromptColumn] = dict(enumerate(summary.prompts))
    places = {(each.provider, each.label): at for at, each in headings.items()}
    columns = defaultdict(list)
    for result in sorted(results, key=lambda each: (each.prompt_idx or 0, each.test_idx or 0)):
        names = result.provider.name, result.prompt.name
        place = places.get(names, names) if result.prompt_idx is None else result.prompt_idx
        if place not in headings:
            headings[place] = PromptColumn(*names)
        columns[place].append(result)
    return list(headings.values()), [columns[place] for place in headings]


def _test_id(result: Result) -> str:
    """From what the test asks and asserts, so that it is the same wherever the test stands in a file."""
    test = result.test_case
    asserted = [{"type": each.type, "value": each.value} for each in test.assertions or ()]
    return sha256_bytes(msgspec.json.encode([test.description, _asked(result), asserted], order="sorted"))[
        :16
    ]


def _asked(result: Result) -> object:
    """Without the prompt, which belongs to the system."""
    test = result.test_case
    given = (result.vars or {}) if test.vars is None else test.vars
    return {name: value for name, value in given.items() if _is_the_tests_own(name)} or test.provider_output


@lru_cache(maxsize=1024)
def _is_the_tests_own(variable: str) -> bool:
    """promptfoo adds variables at run time."""
    return not (variable.startswith("_") or variable == "sessionId" or names_a_credential(variable))


def _row(result: Result, *, traces: bool) -> Row:
    response, options, broken = result.response, result.test_case.options, result.broken_checks
    verdict = result.verdict(broken)
    values = {
        "pass": None if verdict is None else float(verdict),
        "score": None if broken else number(result.score),
    }
    for name in result.named_scores or ():
        values[f"score.{name}" if name in ("pass", "score") else name] = result.named_score(name)
    output = response and response.output
    reason = result.grading_result and result.grading_result.reason
    trace = {
        "prompt": result.prompt.raw,
        "response": output,
        "error" if result.errored else "reason": reason or result.error,
    }
    return Row(
        _test_id(result),
        values={} if result.unchecked else values,
        cost={"usd": number(result.cost), "latency_ms": number(result.latency_ms)},
        metadata=labels(result.test_case.metadata),
        error=result.errored,
        fingerprint=fingerprint(_asked(result), options and options.prefix, options and options.suffix),
        cut_short=bool(response and response.finish_reason in ("length", "max_tokens")),
        cached=(fingerprint(output) or "") if response and response.cached else None,
        trace=trace if traces else None,
    )


def _pack(path: Path, heading: PromptColumn, headings: list[PromptColumn], rows: list[Row]) -> Pack:
    prompts = list(dict.fromkeys(each.label for each in headings))
    name = (heading.provider or "promptfoo").rpartition(":")[2].rpartition("/")[2]
    named = sorted({name for row in rows for name in row.values} - {"pass", "score"})
    metrics = {
        "pass": MetricDeclaration(higher_is_better=True),
        "score": MetricDeclaration(higher_is_better=True, range=_range("score", rows)),
    }
    return Pack(
        name=f"{name[:22]}_prompt{prompts.index(heading.label) + 1}" if len(prompts) > 1 else name,
        path=path,
        system=heading.provider or None,
        description=f"promptfoo prompt {heading.label}",
        rows=rows,
        metrics=metrics | {name: _named_declaration(name, rows) for name in named},
        pass_or_fail={"pass"},
    )


def _named_declaration(name: str, rows: list[Row]) -> MetricDeclaration:
    """A named score belongs to an assertion, which perhaps only some tests make."""
    partly = any(name not in row.values and not row.error for row in rows)
    return MetricDeclaration(range=_range(name, rows), optional=partly)


def _range(name: str, rows: list[Row]) -> tuple[float, float] | None:
    """A score is from 0 to 1, unless a custom assertion makes it otherwise."""
    return (0, 1) if all(0 <= (row.values.get(name) or 0) <= 1 for row in rows) else None


def _check_totals(
    pack: Pack, own: list[Result], stated: Counts | None, stats: Fields | None, whole: list[Result]
) -> int:
    """Gives the number of results that the totals count and the file lacks."""
    totals, gone = Totals(pack, "promptfoo"), 0
    if stated:
        results = stated.test_pass_count + stated.test_fail_count + (stated.test_error_count or 0)
        gone = results - len(own)
        totals.count("results", len(own), results)
        totals.count("passes", sum(each.success for each in own), stated.test_pass_count)
        totals.count("errors", sum(each.failure_reason == ERROR for each in own), stated.test_error_count)
    elif stats:
        passes, *others = (int(number(stats.get(key)) or 0) for key in ("successes", "failures", "errors"))
        # The file does not say whose results are gone, so any of them may be this pack's.
        gone = passes + sum(others) - len(whole)
        totals.count("results in the whole file", len(whole), passes + sum(others))
        totals.count("passes in the whole file", sum(each.success for each in whole), passes)
    else:
        note_no_totals(pack, "promptfoo's totals")
    totals.close()
    return max(gone, 0)
