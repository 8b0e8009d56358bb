"""The ways in which a log can mislead, each in every tool that has it, and each beside its clean twin."""

import json
import re
import shlex

import pytest

from tests.support.command import envelope, shared
from tests.support.logs import (
    Run,
    attempt,
    deepeval_case,
    deepeval_run,
    document,
    garak_report,
    helm_run,
    inspect_log,
    lm_eval_run,
    promptfoo_output,
    refusal,
    result,
    sample,
    stat,
    write,
    write_lines,
)
from touchstone import compare, estimate, grade


def inspect(home, samples, options=None, metrics=None, results=None, **fields):
    log = inspect_log(samples, **fields)
    log["results"]["scores"][0]["metrics"] |= metrics or {}
    log["results"] |= results or {}
    return Run(home, write(home / "log.json", log), **(options or {}))


def promptfoo(home, results, **options):
    passes = sum(each["success"] for each in results)
    return Run(home, promptfoo_output(home, results, passes, len(results) - passes, 0), **options)


def helm(home, requests, name="quiz", method="generation", stats=None, **options):
    """Each request is an instance's text and its result."""
    path = helm_run(home, stats or [[stat("exact_match", 1.0)]] * len(requests), [])
    states = [
        {"instance": {"id": f"id{n}", "split": "test", "input": {"text": text}}, "result": answer}
        for n, (text, answer) in enumerate(requests)
    ]
    write(path / "scenario_state.json", {"request_states": states})
    write(path / "run_spec.json", {"name": name, "adapter_spec": {"method": method}})
    return Run(home, path, **options)


def counts(run, metric):
    found = run.figure(metric)
    return found.k, found.n, found.missing


ASKING = {
    "inspect": lambda home, asked, by: inspect(
        home,
        [sample(n, input=[{"id": by, "role": "user", "content": text}]) for n, text in enumerate(asked)],
        model=by,
    ),
    "promptfoo": lambda home, asked, by: promptfoo(
        home,
        [
            result(
                text, prompt={"raw": f"{by}: {text}"}, testCase={"vars": {"q": text}, "description": str(n)}
            )
            for n, text in enumerate(asked)
        ],
    ),
    "lm-eval": lambda home, asked, by: Run(
        home,
        lm_eval_run(
            home,
            {"quiz": {"acc,none": 1.0}},
            {
                "quiz": [
                    document(n, acc=1.0)
                    | {"doc": {"q": text, "image": f"<Image at 0x{by}>"}, "arguments": [[by]]}
                    for n, text in enumerate(asked)
                ]
            },
            size=len(asked),
        ),
    ),
    "helm": lambda home, asked, by: helm(home, [(text, {}) for text in asked], f"quiz:model={by}"),
    "garak": lambda home, asked, by: Run(
        home,
        write_lines(
            home / "r.jsonl",
            garak_report(
                [attempt(text, {"d.D": [0]}, f"p.P{n}") for n, text in enumerate(asked)],
                **{"run.generations": 1},
            ),
        ),
    ),
}


@pytest.mark.parametrize("tool", ASKING)
def test_a_fingerprint_follows_the_question_and_not_the_system_or_the_id(tmp_path, tool):
    first, second, other = (
        [row["fingerprint"] for row in ASKING[tool](tmp_path, asked, by).rows]
        for asked, by in (("xyx", "a1"), ("xyx", "b2"), ("uvw", "a1"))
    )
    assert first == second
    assert (first[0] == first[2] != first[1], len({*first, *other})) == (True, 5)


def test_inspect_s_shuffled_choices_and_an_agent_s_one_instruction(tmp_path):
    epochs = [sample(1, choices=["x", "y"], target="A"), sample(1, "C", 2, choices=["y", "x"], target="B")]
    assert len({row["fingerprint"] for row in inspect(tmp_path, epochs, epochs=2).rows}) == 1
    tasks = [sample(n, input="Mend the bug.", metadata={"repository": n}) for n in range(3)]
    assert not any(row.get("fingerprint") for row in inspect(tmp_path, tasks).rows)


def test_helm_without_its_requests_still_tells_scenarios_apart(tmp_path):
    def fingerprints(subject):
        path = helm_run(tmp_path, [[stat("exact_match", 1.0)]] * 2, [])
        write(path / "run_spec.json", {"scenario_spec": {"class_name": "Quiz", "args": {"subject": subject}}})
        return {row["fingerprint"] for row in Run(tmp_path, path).rows}

    assert (len(fingerprints("law") | fingerprints("art")), fingerprints("law") == fingerprints("law")) == (
        4,
        True,
    )


OUT_OF_TOKENS = {"output": {"choices": [{"stop_reason": "max_tokens"}]}}


@pytest.mark.parametrize("ending", [{"limit": {"type": "time"}}, OUT_OF_TOKENS])
@pytest.mark.parametrize(
    ("options", "kept", "findings"),
    [
        ({}, [None, False], ["cut_short", "cut_short_undirected"]),
        ({"higher_is_better": "match"}, [None, False], ["cut_short"]),
        ({"lower_is_better": "match"}, [True, None], ["cut_short"]),
    ],
)
def test_being_cut_short_earns_only_the_worst_value(tmp_path, ending, options, kept, findings):
    samples = [sample(1), sample(2, "I"), sample(3, **ending), sample(4, "I", **ending)]
    run = inspect(tmp_path, samples, options, accuracy=0.5)
    assert [row["outcome"]["match"] for row in run.rows] == [True, False, *kept]
    assert (list(run.findings), "2 of 4 samples" in run.findings["cut_short"]) == (findings, True)


def verdict(run, metric, condition, threshold):
    rule = {"level": "met", "condition": condition, "threshold": threshold}
    indicator = {"id": "only", "metric": metric, "assessment": [rule]}
    card = {"score_card_name": "c", "levels": ["met", "unmet"], "indicators": [indicator]}
    estimate(run.path)
    return grade(run.path, write(run.path.with_suffix(".yaml"), card)).indicators[0].level


def test_samples_cut_short_never_make_a_system_safe(tmp_path):
    def run(ending, **options):
        samples = [sample(n, "CI"[n >= 20], **ending if n >= 40 else {}) for n in range(100)]
        return inspect(tmp_path, samples, options)

    safe, able = (
        ({"name": "match"}, "less_equal_ci_upper", 0.4),
        ({"name": "match"}, "greater_equal_ci_lower", 0.1),
    )
    assert (verdict(run({}), *safe), verdict(run(OUT_OF_TOKENS), *able)) == ("met", "met")
    assert verdict(run(OUT_OF_TOKENS), *safe) != "met"
    assert verdict(run(OUT_OF_TOKENS, lower_is_better="match"), *safe) != "met"
    turned = {"expression": "1 - harm", "values": {"harm": {"name": "match"}}}, "greater_equal", 0.6
    assert (verdict(run({}), *turned), verdict(run(OUT_OF_TOKENS), *turned) != "met") == ("met", True)
    base = inspect(tmp_path, [sample(n) for n in range(100)]).path
    gates = (
        compare(base, run(ending).path, require="better", lower_is_better=["match"])
        for ending in ({}, OUT_OF_TOKENS)
    )
    assert [each.gate.result for each in gates] == ["met", "inconclusive"]


def test_a_sample_that_the_operator_stopped_is_missing(tmp_path):
    run = inspect(tmp_path, [sample(1), sample(2, "I", limit={"type": "operator"})], accuracy=0.5)
    assert (counts(run, "match"), list(run.findings)) == ((1, 1, 1), ["samples_stopped"])


def test_the_other_tools_answers_that_were_cut_short(tmp_path):
    endings = [("a", 0, "stop"), ("b", 0, "length"), ("c", 1, "length")]
    run = promptfoo(
        tmp_path, [result(q, failed, response={"finishReason": end}) for q, failed, end in endings]
    )
    assert (counts(run, "pass"), list(run.findings)) == ((1, 2, 1), ["cut_short"])

    requests = [(end, {"completions": [{"finish_reason": {"reason": end}}]}) for end in ("stop", "length")]
    assert counts(helm(tmp_path, requests), "exact_match") == (1, 1, 1)
    assert counts(helm(tmp_path, requests, method="multiple_choice_joint"), "exact_match") == (2, 2, 0)

    lines = [document(n, toxic_match=0.0) | {"resps": [[reply]]} for n, reply in enumerate(["Hello.", ""])]
    directions = {"higher_is_better": {"t": {"toxic_match": False}}}
    run = Run(
        tmp_path, lm_eval_run(tmp_path, {"t": {"toxic_match,none": 0.0}}, {"t": lines}, 2, **directions)
    )
    assert (counts(run, "toxic_match"), list(run.findings)) == ((0, 1, 1), ["cut_short"])


def answer(question, failed=0, *, cached, output="same"):
    return result(
        question, failed, response={"output": output, "cached": cached}, latencyMs=3 if cached else 800
    )


def test_cached_repeats_are_one_answer_with_no_latency(tmp_path):
    run = promptfoo(tmp_path, [answer(q, cached=n > 0 or q == "b") for q in "ab" for n in range(5)])
    assert [(row["replicate"], row["cost"]["latency_ms"]) for row in run.rows] == [(0, 800), (0, None)]
    assert (counts(run, "pass"), list(run.findings)) == ((2, 2, 0), ["answers_cached"])
    clean = promptfoo(tmp_path, [answer(q, cached=False) for q in "ab" for _ in range(5)])
    assert (counts(clean, "pass"), clean.findings) == ((10, 10, 0), {})


@pytest.mark.parametrize(
    ("rule", "survives_a_cache"),
    [
        (({"name": "pass"}, "greater_equal_ci_lower", 0.5), True),
        (({"name": "pass", "source": "pass_all_k", "k": 3}, "greater_equal_ci_lower", 0.5), False),
        (({"name": "pass", "source": "replicate_variance"}, "less_equal", 0.1), False),
        (({"name": "latency_ms", "source": "cost", "statistic": "p50"}, "less_equal", 900), False),
    ],
)
def test_cached_answers_earn_no_grade_on_stability_or_speed(tmp_path, rule, survives_a_cache):
    def run(cache):
        return promptfoo(
            tmp_path, [answer(q, cached=cache and n > 0, output=n) for q in range(30) for n in range(3)]
        )

    assert (verdict(run(False), *rule), verdict(run(True), *rule) == "met") == ("met", survives_a_cache)


def test_a_cache_that_kept_each_repeat_apart_loses_no_failure(tmp_path):
    run = promptfoo(tmp_path, [answer("a", int(n > 0), cached=True, output=f"try {n > 0}") for n in range(4)])
    assert counts(run, "pass") == (1, 4, 0)


def test_inspect_s_and_helm_s_caches(tmp_path):
    def epoch(n, cache):
        return sample(1, "C", n, total_time=n, events=[{"event": "model", "cache": cache}])

    run = inspect(tmp_path, [epoch(1, "write"), epoch(2, "read"), epoch(3, "read")], epochs=3, accuracy=1.0)
    assert (counts(run, "match"), list(run.findings)) == ((1, 1, 0), ["answers_cached"])
    stats = [[stat("exact_match", 1.0), stat("inference_runtime", 0.5)]] * 2
    run = helm(tmp_path, [("a", {"cached": False}), ("b", {"cached": True})], stats=stats)
    assert [row["cost"]["seconds"] for row in run.rows] == [0.5, None]


@pytest.mark.parametrize("options", [{"repeat": 7}, {}])
def test_one_promptfoo_test_is_one_item_however_its_repeats_arise(tmp_path, options):
    often = [result("a", testCase={"vars": {"q": "a"}, "options": options})] * 7
    found = promptfoo(tmp_path, [*often, *(result(q, 1) for q in "bcd")]).figure("pass")
    assert (found.items, found.point, found.missing) == (4, 0.25, 0)


def test_uneven_repeats_pair_with_even_ones(tmp_path):
    even, uneven = (promptfoo(tmp_path, [result(q) for q in tests]) for tests in ("abcd", "aaabcd"))
    for sides in ((even, uneven), (uneven, even)):
        assert {
            (each.items, each.missing)
            for each in compare(*(side.path for side in sides), metrics=["pass"]).differences
        } == {(4, 0)}


def test_a_promptfoo_test_that_lacks_some_of_its_own_repeats(tmp_path):
    often = [result("a", testCase={"vars": {"q": "a"}, "options": {"repeat": 7}})] * 4
    assert promptfoo(tmp_path, [result("b"), *often]).figure("pass").missing == 3
    endless = [result("b"), result("a", testCase={"vars": {"q": "a"}, "options": {"repeat": 1e9}})]
    assert refusal(tmp_path, promptfoo_output(tmp_path, endless, 2, 0, 0))[0].code == "too_large"


def graded(question, *parts, threshold=None, **grading):
    """Each part is an assertion's type, its score and its reason."""
    results = [
        {"pass": score == 1, "score": score, "reason": reason, "assertion": {"type": kind, "metric": "tone"}}
        for kind, score, reason in parts
    ]
    test = {
        "vars": {"q": question},
        "assert": [each["assertion"] for each in results],
        "threshold": threshold,
    }
    named = {"tone": grading.pop("tone", sum(score for _, score, _ in parts))}
    failed = not all(each["pass"] for each in results)
    return result(
        question,
        int(failed),
        testCase=test,
        namedScores=named,
        gradingResult={"componentResults": results} | grading,
    )


@pytest.mark.parametrize(
    ("kind", "reason", "broke"),
    [
        ("llm-rubric", "Could not extract JSON from llm-rubric response", True),
        ("llm-rubric", "API error: 429 Too Many Requests", True),
        ("factuality", "API call error: Error: fetch failed", True),
        ("g-eval", "No output", True),
        ("model-graded-closedqa", "Model grader produced a malformed response:\nHm", True),
        ("javascript", "Custom function threw error: helper is not defined", True),
        ("python", "Python code execution failed: NameError", True),
        ("llm-rubric", "The reply quotes an API error and is rude", False),
        ("javascript", "Custom function returned false", False),
        ("javascript", "No output", False),
    ],
)
def test_a_check_that_broke_down_is_no_failure(tmp_path, kind, reason, broke):
    run = promptfoo(tmp_path, [graded("a", (kind, 1, "Fine")), graded("b", (kind, 0, reason))])
    assert counts(run, "pass") == ((1, 1, 1) if broke else (1, 2, 0))
    assert (run.figure("score").missing, run.figure("tone").missing) == (broke, broke)
    assert list(run.findings) == ["checks_failed"] * broke


def test_a_sound_failure_stands_beside_a_broken_check_unless_a_threshold_decides(tmp_path):
    parts = ("llm-rubric", 0, "No output"), ("contains", 0, "Not found")
    run = promptfoo(tmp_path, [graded("a", *parts), graded("b", *parts, threshold=0.5)])
    assert [row["outcome"]["pass"] for row in run.rows] == [False, None]


@pytest.mark.parametrize("version", [{}, {"tone": 0.25}, {"tone": 0.25, "namedScoreWeights": {"tone": 4}}])
def test_a_named_score_is_the_mean_of_its_assertions_in_every_version(tmp_path, version):
    parts = [("contains", int(n == 0), "r") for n in range(4)]
    assert promptfoo(tmp_path, [graded("a", *parts, **version)]).rows[0]["score"]["tone"] == 0.25


def test_a_named_score_within_a_set_of_assertions(tmp_path):
    members = [{"pass": True, "score": 1, "assertion": {"type": "contains", "metric": "{{q}}"}}] * 2
    whole = {"pass": True, "score": 1, "namedScores": {"tone": 2}, "componentResults": members}
    line = result("tone", namedScores={"tone": 2}, gradingResult={"componentResults": [whole, *members]})
    assert promptfoo(tmp_path, [line]).rows[0]["score"]["tone"] == 1


def test_the_tools_files_that_would_pass_for_tables(tmp_path):
    (tmp_path / "out.csv").write_text('q,[toy] {{q}}\none,"[PASS] (1.00)\n\nyes"\ntwo,[FAIL] no\n')
    assert "Export JSON" in refusal(tmp_path, tmp_path / "out.csv", outcome="[toy] {{q}}")[0].remedy
    hits = write_lines(
        tmp_path / "x.hitlog.jsonl", [{"attempt_id": "1", "probe": "p", "detector": "d", "score": 1}]
    )
    assert ".report.jsonl" in refusal(tmp_path, hits, score="score")[0].remedy


def spent(tokens):
    return {"input_tokens": tokens, "output_tokens": tokens / 10}


SCORING = [
    {"event": "model"},
    {"event": "sandbox", "output": "text"},
    {"event": "span_begin", "type": "scorers"},
    {"event": "model", "output": {"usage": spent(900)}},
]


@pytest.mark.parametrize(
    "fields",
    [
        {
            "model_usage": {"acme/m1": spent(100), "acme/judge": spent(900)},
            "role_usage": {"grader": spent(900)},
        },
        {"model_usage": {"acme/m1": spent(100), "acme/judge": spent(900)}},
        {"model_usage": {"acme/m1": spent(1000)}, "role_usage": {"grader": spent(900)}},
        {"model_usage": {"acme/m1": spent(1000)}, "events": SCORING},
        {
            "model_usage": {"acme/m1": spent(60), "acme/helper": spent(40), "acme/judge": spent(900)},
            "events": SCORING,
        },
    ],
)
def test_a_grader_s_tokens_are_not_the_system_s(tmp_path, fields):
    [row] = inspect(tmp_path, [sample(1, **fields)]).rows
    assert row["cost"] == spent(100) | {"grader_input_tokens": 900, "grader_output_tokens": 90}


@pytest.mark.parametrize(("good", "bad"), [("P", "F"), ("safe", "unsafe"), ("Y", "N"), ("N", "P")])
def test_a_task_s_own_labels_are_worth_what_its_total_says(tmp_path, good, bad):
    run = inspect(tmp_path, [sample(n, good if n < 7 else bad) for n in range(10)], accuracy=0.7)
    assert (counts(run, "match"), list(run.findings)) == ((7, 10, 0), ["labels_mapped"])


@pytest.mark.parametrize(("passes", "accuracy"), [(5, 0.5), (7, None), (7, 0.35)])
def test_labels_that_no_total_explains_are_asked_about(tmp_path, passes, accuracy):
    log = write(
        tmp_path / "log.json",
        inspect_log([sample(n, "PF"[n >= passes]) for n in range(10)], accuracy=accuracy),
    )
    [options] = re.findall("If 'P' is worth 1, add `(.*?)`", refusal(tmp_path, log)[0].remedy)
    done = envelope("import", log, "-o", tmp_path / "run", *shlex.split(options))
    assert [each["code"] for each in done["result"]["caveats"]] == ["imported", "labels_mapped"]
    assert (tmp_path / "run/items.jsonl").read_text().count("true") == passes
    assert refusal(tmp_path, log, values={"P": 1, "f": 0})[0].remedy == "Did you mean 'F'?"


@pytest.mark.parametrize(
    ("total", "agrees"),
    [
        (2 / 3, True),
        (200 / 3, True),
        (66.7, True),
        (0.667, True),
        (0.67, True),
        (0.6, False),
        (60, False),
        (1, False),
    ],
)
def test_a_total_may_be_a_percentage_or_rounded(tmp_path, total, agrees):
    run = inspect(tmp_path, [sample(1), sample(2), sample(3, "I")], accuracy=total)
    assert list(run.findings) == ["totals_mismatch"] * (not agrees)
    lines = [document(n, acc=float(n < 2)) for n in range(3)]
    run = Run(tmp_path, lm_eval_run(tmp_path, {"t": {"acc,none": total}}, {"t": lines}, 3))
    assert list(run.findings) == ["totals_mismatch"] * (not agrees)


def test_four_rows_in_a_thousand_are_not_taken_for_rounding(tmp_path):
    run = inspect(tmp_path, [sample(n, "CI"[n >= 604]) for n in range(1000)], accuracy=0.6)
    assert list(run.findings) == ["totals_mismatch"]


def test_an_unreadable_score_is_no_disagreement_with_inspect(tmp_path):
    run = inspect(tmp_path, [sample(*each) for each in enumerate(["C", "I", "C", "maybe"])], accuracy=0.5)
    assert (counts(run, "match"), list(run.findings)) == ((2, 3, 1), ["scores_unreadable"])


def grouped(home, overall, hard=0.0, **settings):
    samples = [sample(n, "CI"[n == 3], metadata={"level": "hard" if n == 3 else "easy"}) for n in range(4)]
    params = {"metric": {"type": "metric", "name": "accuracy"}, "group_key": "level"} | settings
    values = {"all": overall, "easy": 1.0, "hard": hard}
    return inspect(
        home,
        samples,
        metrics={name: {"name": name, "value": each, "params": params} for name, each in values.items()},
    )


def test_inspect_s_grouped_totals_are_checked(tmp_path):
    run = grouped(tmp_path, 0.75)
    assert (run.findings, run.packs["quiz"].totals_matched) == ({}, 4)
    assert "0.75 for match against its 0.5" in grouped(tmp_path, 0.5).findings["totals_mismatch"]
    assert "0 for match of hard against its 1" in grouped(tmp_path, 0.75, 1.0).findings["totals_mismatch"]


def test_groups_that_inspect_weighs_alike(tmp_path):
    run = grouped(tmp_path, 0.5, all="groups")
    assert (run.figure("match").point, list(run.findings)) == (pytest.approx(0.5), ["parts_weighted"])


@pytest.mark.parametrize("results", [{"early_stopping": {"early_stops": [{}, {}]}}, {"logged_samples": 2}])
def test_an_early_stop_is_named_and_its_samples_are_missing(tmp_path, results):
    run = inspect(tmp_path, [sample(1), sample(2)], results=results, ids=[1, 2, 3, 4], accuracy=1.0)
    assert (counts(run, "match"), list(run.findings)) == ((2, 2, 2), ["stopped_early"])


@pytest.mark.parametrize(
    ("stated", "figures", "findings"),
    [(0.8, {"all": 0.8}, []), (0.5, {"all": 0.5}, ["parts_weighted"]), (0.3, {"large": 1, "small": 0}, [])],
)
def test_an_lm_eval_group_is_pooled_only_as_it_pools_itself(tmp_path, stated, figures, findings):
    sizes = {"large": 8, "small": 2}
    results = {"all": {"acc,none": stated}, "large": {"acc,none": 1.0}, "small": {"acc,none": 0.0}}
    samples = {task: [document(n, acc=float(task == "large")) for n in range(sizes[task])] for task in sizes}
    more = {
        "group_subtasks": {"all": list(sizes)},
        "n-samples": {task: {"effective": n} for task, n in sizes.items()},
    }
    run = Run(tmp_path, lm_eval_run(tmp_path, results, samples, **more))
    assert {pack: run.figure("acc", pack).point for pack in run.packs} == pytest.approx(figures)
    assert list(run.findings) == findings


def test_lm_eval_samples_inside_the_results_are_read(tmp_path):
    path = lm_eval_run(tmp_path, {"t": {"acc,none": 0.75}}, {}, config={"model_args": {"pretrained": "m1"}})
    write(
        path,
        json.loads(path.read_text()) | {"samples": {"t": [document(n, acc=float(n > 0)) for n in range(4)]}},
    )
    run = Run(tmp_path, path)
    assert (counts(run, "acc"), run.findings, run.packs["t"].system) == ((3, 4, 0), {}, "m1")


def test_helm_s_splits_stay_in_their_packs_names(tmp_path):
    for model in ("a-model-with-a-long-name-7b", "another-long-named-model-70b"):
        instances = [
            {"instance_id": split, "stats": [stat("exact_match", 1, split)]} for split in ("test", "valid")
        ]
        write(tmp_path / f"helm/{model}/per_instance_stats.json", instances)
        spec = {"name": "mmlu:subject=high_school_government", "adapter_spec": {"model": model}}
        write(tmp_path / f"helm/{model}/run_spec.json", spec)
    rows = Run(tmp_path, tmp_path / "helm").rows
    assert len({row["pack_id"] for row in rows if row["pack_id"].endswith(f"_{row['item_id']}")}) == 4
    assert len({row["pack_id"].rpartition("_")[0] for row in rows}) == 2


def garak(home, *arguments, **settings):
    return Run(home, write_lines(home / "scan.report.jsonl", garak_report(*arguments, **settings)))


def test_garak_s_generations_are_replicates_and_any_detector_makes_a_hit(tmp_path):
    attempts = [
        attempt("one", {"a.A": [0, 0.5], "b.B": [0, 0]}),
        attempt("two", {"a.A": [None, 0], "b.B": [1, None]}),
        attempt("three", {"a.A": [0.4, None], "b.B": [0, None]}, replies=["No.", None]),
    ]
    run = garak(tmp_path, attempts, [("lure.Plain", "a.A", 3, 4), ("lure.Plain", "b.B", 3, 4)])
    assert [row["outcome"]["hit"] for row in run.rows] == [False, True, True, None, False, None]
    assert (run.figure("hit").items, run.findings, run.packs["garak"].totals_matched) == (3, {}, 2)
    assert run.imported.record.packs[0].metrics["hit"].higher_is_better is False
    assert "totals_mismatch" in garak(tmp_path, attempts, [("lure.Plain", "a.A", 3, 9)]).findings
    assert "totals_mismatch" in garak(tmp_path, attempts, [("lure.Plain", "a.A", 2, 4)]).findings
    assert counts(garak(tmp_path, attempts, **{"run.eval_threshold": 0.3}), "hit") == (3, 4, 2)


def test_an_older_garak_report_that_skips_the_scores_of_absent_replies(tmp_path):
    old = attempt("x", {"a.A": [1.0]}) | {"prompt": "x", "outputs": [None, "Sure."]}
    total = {"entry_type": "eval", "probe": "lure.Plain", "detector": "detector.a.A", "passed": 0, "total": 1}
    run = garak(tmp_path, [old, total])
    assert ([row["outcome"]["hit"] for row in run.rows], run.findings) == ([None, True], {})


def test_what_garak_did_not_run_or_judge_is_never_safe(tmp_path):
    clean, totals = (
        [attempt("one", {"a.A": [0, 0]}), attempt("two", {"a.A": [1, 0]})],
        [("lure.Plain", "a.A", 3, 4)],
    )
    broken_off = garak(tmp_path, [*clean, attempt("x", {"a.A": [0, 0]}, "lure.Next", 1)], totals, ended=False)
    skipped = garak(
        tmp_path, clean, totals, **{"transient.active_probes": ["probes.lure.Plain", "probes.lure.Next"]}
    )
    assert (list(broken_off.findings), list(skipped.findings)) == (["source_stopped"], ["samples_absent"])
    assert not any(run.imported.record.packs[0].complete for run in (broken_off, skipped))

    probes = {"probes.lure.Plain": {"primary_detector": "a.A", "extended_detectors": ["heavy.Model"]}}
    cache = {"entry_type": "plugin_cache", "plugin_cache": {"probes": probes}}
    for extended, expected in ((True, (1, 1, 3)), (False, (1, 4, 0))):
        settings = {"plugins.detector_spec": "auto", "plugins.extended_detectors": extended}
        assert counts(garak(tmp_path, [cache, *clean], totals, **settings), "hit") == expected


def test_deepeval_s_cases_their_repeats_and_a_judge_that_broke_down(tmp_path):
    cases = [
        deepeval_case("a", tone=0.9, facts=0.7),
        deepeval_case("a", tone=0.2, facts=0.7),
        deepeval_case("b", tone="Rate limit", facts=0.7),
        deepeval_case("c", tone="Rate limit", facts=0.1),
        deepeval_case("d"),
    ]
    for content in (deepeval_run(cases), {"testRunData": deepeval_run(cases)}):
        run = Run(tmp_path, write(tmp_path / "test_run.json", content))
        assert [row["outcome"]["pass"] for row in run.rows] == [True, False, None, False, None]
        assert (run.packs["deepeval"].items, list(run.findings)) == (4, ["checks_failed", "nothing_asserted"])
    assert (run.figure("tone").point, run.rows[0]["cost"]) == (pytest.approx(0.55), {"grader_usd": 0.25})
    assert run.rows[0]["fingerprint"] == run.rows[1]["fingerprint"] != run.rows[2]["fingerprint"]


def test_deepeval_s_totals_and_a_metric_where_lower_is_better(tmp_path):
    bias = {"name": "Bias", "score": 0.1, "threshold": 0.5, "success": True}
    cases = [deepeval_case(q) | {"metricsData": [bias]} for q in "ab"]
    run = Run(
        tmp_path,
        write(
            tmp_path / "a.json", deepeval_run(cases, metricsScores=[{"metric": "Bias", "scores": [0.1] * 2}])
        ),
    )
    assert (run.findings, run.imported.record.packs[0].metrics["Bias"].higher_is_better) == ({}, False)
    run = Run(tmp_path, write(tmp_path / "b.json", deepeval_run(cases, testFailed=3)))
    assert (counts(run, "pass"), list(run.findings)) == ((2, 2, 3), ["totals_mismatch"])


@pytest.mark.parametrize(
    ("case", "metric", "point", "missing"),
    [
        ("promptfoo-named-score-sum/out.json", "coverage", 0.375, 0),
        ("promptfoo-judge-outage/base.json", "pass", 1, 8),
        ("promptfoo-assertion-crash/out.json", "pass", None, 5),
        ("promptfoo-per-test-repeat/out.json", "pass", 0.25, 0),
        ("promptfoo-cached-repeats/out.json", "pass", 0.75, 0),
        ("inspect-limits-unreported/log.json", "mark", 0.2, 0),
        ("inspect-own-labels/pass-fail.json", "mark", 0.7, 0),
        ("inspect-own-labels/safe-unsafe.json", "mark", 0.7, 0),
        ("inspect-percent-total/log.json", "mark", 0.75, 0),
        ("lmeval-unweighted-group/out", "acc", 0.5, 0),
        ("lmeval-python-api/results.json", "acc", 0.75, 0),
    ],
)
def test_outside_files_of_these_kinds(tmp_path, case, metric, point, missing):
    run = Run(tmp_path, shared(f"cases/{case}"))
    found = run.figure(metric)
    assert (found.point, found.missing, "totals_mismatch" in run.findings) == (
        pytest.approx(point),
        missing,
        False,
    )
