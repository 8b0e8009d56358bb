"""promptfoo's JSON and JSON Lines output. Each provider with each prompt is a pack."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import chain
from pathlib import Path
from statistics import multimode

import msgspec

from touchstone.contracts.credentials import names_a_credential
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes
from touchstone.importers.documents import Fields, decode, labels, number, read_lines, unknown_version
from touchstone.importers.json_stream import around_list
from touchstone.importers.model import Pack, Reading, Row
from touchstone.importers.promptfoo_fields import ERROR, Column, Counts, Result, Summary
from touchstone.importers.totals import Totals, note_marked, note_no_totals, note_scored_errors
from touchstone.text import count

_WHAT = "promptfoo's output"
_VERSIONS = (None, 1, 2, 3)


def read_promptfoo(path: Path) -> Reading:
    top, summary, results = _read(path)
    _refuse_unusable(results, path)
    headings, columns = _columns(summary, results)
    ids = [list(map(_test_id, column)) for column in columns]
    # --repeat is not recorded, and gives every repeat an index of its own.
    repeats = max(multimode(times for each in ids for times in Counter(each).values()))
    rows = [_rows(column, its_ids, repeats) for column, its_ids in zip(columns, ids, strict=True)]
    pairs = list(zip(chain(*columns), chain(*rows), strict=True))
    for_all = {row.item_id for each, row in pairs if not (each.test_case.prompts or each.test_case.providers)}
    never_run = max(_planned_tests(top, results, repeats) - len({row.item_id for _, row in pairs}), 0)
    packs = []
    for heading, column, its_rows in zip(headings, columns, rows, strict=True):
        pack = _pack(path, heading, headings, its_rows)
        pack.items = len(for_all.union(row.item_id for row in its_rows)) + never_run
        pack.replicates = repeats
        if never_run:
            pack.note(
                "samples_absent", f"has no result for {count(never_run, 'test')} that promptfoo planned."
            )
        marked = {
            "nothing_asserted": sum(each.unchecked for each in column),
            "scores_edited": sum(each.rated_by_hand for each in column),
            "model_fell_back": sum(bool(each.test_case.provider) for each in column),
        }
        note_marked(pack, marked)
        note_scored_errors(pack, sum(row.error for row in its_rows), "promptfoo")
        _check_totals(pack, column, heading.metrics, summary.stats, results)
        packs.append(pack)
    producer = f"promptfoo {(top.metadata or {}).get('promptfooVersion', '')}".strip()
    return Reading(producer, [path], [pack for pack in packs if pack.items])


def _read(path: Path) -> tuple[Summary, Summary, list[Result]]:
    if path.suffix.lower() == ".jsonl":
        return Summary(), Summary(), [result for _, result in read_lines(path, Result, _WHAT)]
    results: list[Result] = []
    try:
        rest = around_list(path, "results", lambda each: results.append(decode(each, Result, path, _WHAT)))
    except TouchstoneError:
        _summaries(around_list(path, "results", len), path)
        raise
    return *_summaries(rest, path), results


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


def _columns(summary: Summary, results: list[Result]) -> tuple[list[Column], list[list[Result]]]:
    """Each provider with each prompt, and its results in the order of the tests."""
    headings: dict[object, Column] = dict(enumerate(summary.prompts))
    places = {(each.provider, each.label): at for at, each in headings.items()}
    columns = defaultdict(list)
    for result in sorted(results, key=lambda each: (each.prompt_idx or 0, each.test_idx or 0)):
        names = result.provider.name, result.prompt.name
        place = places.get(names, names) if result.prompt_idx is None else result.prompt_idx
        if place not in headings:
            headings[place] = Column(*names)
        columns[place].append(result)
    return list(headings.values()), [columns[place] for place in headings]


def _planned_tests(top: Summary, results: list[Result], repeats: int) -> int:
    """At least those that the config spells out, and those up to the last index."""
    tests = top.config and top.config.tests
    spelt_out = sum(bytes(test).startswith(b"{") for test in tests) if isinstance(tests, list) else 0
    return max(spelt_out, max(each.test_idx or 0 for each in results) // repeats + 1)


def _test_id(result: Result) -> str:
    """From what the test asks and asserts, so that it is the same wherever the test stands in a file."""
    test = result.test_case
    given = (result.vars or {}) if test.vars is None else test.vars
    asked = {name: value for name, value in given.items() if _is_the_tests_own(name)} or test.provider_output
    return sha256_bytes(
        msgspec.json.encode([test.description, asked, test.assertions or []], order="sorted")
    )[:16]


@lru_cache(maxsize=1024)
def _is_the_tests_own(variable: str) -> bool:
    """promptfoo adds variables at run time."""
    return not (variable.startswith("_") or variable == "sessionId" or names_a_credential(variable))


def _rows(results: list[Result], ids: list[str], repeats: int) -> list[Row]:
    """A test that is written twice is two items in one cluster."""
    times, seen, rows = Counter(ids), Counter[str](), []
    for result, test in zip(results, ids, strict=True):
        copy, replicate = divmod(seen[test], repeats)
        seen[test] += 1
        named = (result.named_scores or {}).items()
        values = {
            f"score.{name}" if name in ("pass", "score") else name: number(each) for name, each in named
        }
        rows.append(
            Row(
                f"{test}-{copy + 1}" if copy else test,
                replicate,
                values={}
                if result.unchecked
                else {"pass": float(result.success), "score": number(result.score)} | values,
                cost={"usd": number(result.cost), "latency_ms": number(result.latency_ms)},
                metadata=labels(result.test_case.metadata),
                error=result.errored,
                cluster=test if times[test] > repeats else None,
            )
        )
    return rows


def _pack(path: Path, heading: Column, headings: list[Column], rows: list[Row]) -> Pack:
    prompts = list(dict.fromkeys(each.label for each in headings))
    name = (heading.provider or "promptfoo").rpartition(":")[2].rpartition("/")[2]
    named = sorted({name for row in rows for name in row.values} - {"pass", "score"})
    # A score is from 0 to 1, unless a custom assertion makes it otherwise.
    bounded = all(0 <= (row.values.get("score") or 0) <= 1 for row in rows)
    metrics = {
        "pass": MetricDeclaration(higher_is_better=True),
        "score": MetricDeclaration(higher_is_better=True, range=(0, 1) if bounded else None),
    }
    return Pack(
        name=f"{name[:22]}_prompt{prompts.index(heading.label) + 1}" if len(prompts) > 1 else name,
        path=path,
        system=heading.provider or None,
        description=f"promptfoo prompt {heading.label}",
        rows=rows,
        # A named score belongs to an assertion, which only some tests make.
        metrics=metrics | dict.fromkeys(named, MetricDeclaration(optional=True)),
        pass_or_fail={"pass"},
    )


def _check_totals(
    pack: Pack, own: list[Result], stated: Counts | None, stats: Fields | None, whole: list[Result]
) -> None:
    totals = Totals(pack, "promptfoo")
    if stated:
        results = stated.test_pass_count + stated.test_fail_count + (stated.test_error_count or 0)
        pack.items = max(pack.items or 0, -(-results // (pack.replicates or 1)))
        totals.count("results", len(pack.rows), results)
        totals.count("passes", sum(each.success for each in own), stated.test_pass_count)
        totals.count("errors", sum(each.failure_reason == ERROR for each in own), stated.test_error_count)
    elif stats:
        passes, *others = (int(number(stats.get(key)) or 0) for key in ("successes", "failures", "errors"))
        # The file does not say whose results are gone, so any of them may be this pack's.
        gone = max(passes + sum(others) - len(whole), 0)
        pack.items = max(pack.items or 0, -(-(len(pack.rows) + gone) // (pack.replicates or 1)))
        totals.count("results in the whole file", len(whole), passes + sum(others))
        totals.count("passes in the whole file", sum(each.success for each in whole), passes)
    else:
        note_no_totals(pack, "promptfoo's totals")
    totals.close()
