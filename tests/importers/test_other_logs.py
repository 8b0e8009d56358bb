import pytest

from tests.support.logs import (
    KEY,
    STAMP,
    Run,
    document,
    helm_run,
    lm_eval_run,
    promptfoo_output,
    refusal,
    result,
    stat,
    write,
    write_lines,
)


def test_lm_eval_filters_are_metrics_of_one_row_and_corpus_metrics_are_left_out(tmp_path):
    lines = [
        document(n, name, em=float(n < k), bleu=["a", "b"])
        for name, k in (("strict", 1), ("loose", 3))
        for n in range(4)
    ]
    reported = {"em,strict": 0.25, "em_stderr,strict": "N/A", "em,loose": 0.75, "bleu,strict": 12.5}
    lm_eval_run(tmp_path, {"sums": reported}, {"sums": lines})
    run = Run(tmp_path, list((tmp_path / "out").iterdir()))
    assert [run.figure(name).k for name in ("em,strict", "em,loose")] == [1, 3]
    assert (len(run.rows), run.packs["sums"].strata, run.packs["sums"].totals_matched) == (4, ("topic",), 3)
    assert list(run.findings) == ["metrics_left_out"]
    assert len(run.imported.record.sources) == 2
    assert KEY not in run.text()


def test_lm_eval_tasks_without_samples_are_missing_and_not_dropped(tmp_path):
    results = {name: {"acc,none": 1.0} for name in ("all", "one", "two", "alone")}
    lines = [document(n, acc=1.0) for n in range(3)]
    run = Run(
        tmp_path, lm_eval_run(tmp_path, results, {"one": lines}, group_subtasks={"all": ["one", "two"]})
    )
    assert (run.figure("acc", "all").n, run.figure("acc", "all").missing) == (3, 5)
    assert (run.figure("acc", "alone").point, run.figure("acc", "alone").missing) == (None, 4)
    assert run.rows[0]["item_id"] == "one/0"
    assert {"samples_absent", "totals_mismatch"} == run.findings.keys()


def test_lm_eval_files_that_lack_their_other_half(tmp_path):
    assert (
        "--log_samples" in refusal(tmp_path, lm_eval_run(tmp_path, {"one": {"acc,none": 1.0}}, {}))[0].remedy
    )
    path = write_lines(tmp_path / f"samples_one_{STAMP}.jsonl", [document(n, acc=1.0) for n in range(3)])
    assert list(Run(tmp_path, path).findings) == ["totals_absent"]
    path.write_bytes(path.read_bytes()[:-9])
    assert [(each.code, each.line) for each in refusal(tmp_path, path)] == [("log_cut_off", 3)]
    write_lines(path, [document(0, word_perplexity=[-3.5, 2])])
    assert refusal(tmp_path, path)[0].code == "log_unscored"
    write_lines(path, [document(0, acc=1.0), document(0, acc=0.0)])
    assert [(each.code, each.line) for each in refusal(tmp_path, path)] == [("row_duplicate", 2)]


def test_promptfoo_repeats_are_replicates_and_only_errors_are_missing(tmp_path):
    attempts = [("a", 0), ("a", 1), ("b", 2), ("b", 0), ("c", 0), ("c", 0)]
    results = [result(*attempt) for attempt in attempts]
    run = Run(tmp_path, promptfoo_output(tmp_path, results, 4, 1, 1))
    found = run.figure("pass", "m1")
    assert (found.k, found.n, found.items, found.missing) == (4, 5, 3, 1)
    assert list(run.findings) == ["errors_not_scored"]
    assert KEY not in run.text()
    moved = Run(tmp_path, promptfoo_output(tmp_path, [result("c"), result("a")], 2, 0, 0))
    assert [row["item_id"] for row in moved.rows] == [run.rows[4]["item_id"], run.rows[0]["item_id"]]


def test_promptfoo_results_that_are_gone_or_never_ran_are_missing(tmp_path):
    run = Run(tmp_path, promptfoo_output(tmp_path, [result("a"), result("b")], 2, 3, 0))
    assert (run.figure("pass").missing, list(run.findings)) == (3, ["totals_mismatch"])
    run = Run(tmp_path, promptfoo_output(tmp_path, [result("a")], 1, 0, 0, tests=[{}, {}, {}]))
    assert (run.figure("pass").missing, list(run.findings)) == (2, ["samples_absent"])


def test_older_promptfoo_layouts_and_an_unknown_one(tmp_path):
    gone = ("promptIdx", "testIdx", "testCase", "failureReason")
    results = [result(str(reason), reason, vars={"q": reason}) for reason in (0, 1, 2)]
    results = [{key: each[key] for key in each if key not in gone} for each in results]
    summary = {"version": 2, "results": results, "stats": {"successes": 1, "failures": 2}}
    files = [
        write(tmp_path / "a.json", summary),
        write(tmp_path / "b.json", {"results": summary, "config": {}}),
    ]
    for path in (*files, write_lines(tmp_path / "c.jsonl", results)):
        found = Run(tmp_path, path).figure("pass")
        assert (found.k, found.n, found.missing) == (1, 2, 1)
    later = write(tmp_path / "d.json", {"evalId": "e", "results": {"version": 4}})
    assert refusal(tmp_path, later)[0].code == "log_version_unknown"


def verdict(*parts):
    return {"pass": False, "componentResults": [{"pass": False} | part for part in parts]}


def test_a_promptfoo_judge_that_gave_no_verdict_is_no_failure(tmp_path):
    outage = {"metadata": {"graderError": True}}
    results = [
        result("a", 1, gradingResult=verdict(outage, {"pass": True})),
        result("b", 1, gradingResult=verdict(outage, {})),
        result("c"),
    ]
    run = Run(tmp_path, promptfoo_output(tmp_path, results, 1, 2, 0))
    assert [row["outcome"]["pass"] for row in run.rows] == [None, False, True]
    assert list(run.findings) == ["checks_failed"]


@pytest.mark.parametrize(
    ("fields", "passed", "findings"),
    [
        ({"score": 0}, None, ["nothing_asserted"]),  # a red team's target gave no output
        ({"testCase": {"vars": {"q": "b"}, "assert": []}}, None, ["nothing_asserted"]),
        ({"success": False, "error": "No output"}, False, []),
        ({"success": False, "error": "503"}, None, ["errors_not_scored"]),
        ({"gradingResult": verdict({"assertion": {"type": "human"}})}, True, ["scores_edited"]),
        ({"testCase": {"vars": {"q": "b"}, "provider": {"id": "m2"}}}, True, ["model_fell_back"]),
        ({"cost": "0.1", "latencyMs": "slow", "response": {"output": "cut \ud83d"}}, True, []),
    ],
)
def test_what_a_promptfoo_result_says_of_itself(tmp_path, fields, passed, findings):
    odd = result("b", gradingResult=None) | fields
    run = Run(
        tmp_path, promptfoo_output(tmp_path, [result("a"), odd], 1 + odd["success"], 1 - odd["success"], 0)
    )
    assert (run.rows[1]["outcome"]["pass"], list(run.findings)) == (passed, findings)


def test_promptfoo_results_that_cannot_be_told_apart_are_not_repeats(tmp_path):
    two_providers = [result("a", reason, testIdx=0) for reason in (0, 1)]
    assert "label" in refusal(tmp_path, promptfoo_output(tmp_path, two_providers, 1, 1, 0))[0].remedy
    stripped = [result(each, vars={}, testCase={}) for each in "ab"]
    assert "STRIP_TEST_VARS" in refusal(tmp_path, promptfoo_output(tmp_path, stripped, 2, 0, 0))[0].remedy
    given = [result(each, testCase={"vars": {}, "providerOutput": each}) for each in "ab"]
    assert Run(tmp_path, promptfoo_output(tmp_path, given, 2, 0, 0)).figure("pass").items == 2


def test_a_named_score_that_is_no_number_is_missing(tmp_path):
    results = [result("a", namedScores={"tone": 1, "fact": 1}), result("b", namedScores={"fact": None})]
    run = Run(tmp_path, promptfoo_output(tmp_path, results, 2, 0, 0))
    assert (run.figure("tone").missing, run.figure("fact").missing) == (0, 1)


def test_a_gap_in_promptfoos_indexes_is_missing(tmp_path):
    lines = [result(f"q{index // 2}", testIdx=index) for index in (0, 1, 4, 5)]
    found = Run(tmp_path, write_lines(tmp_path / "out.jsonl", lines)).figure("pass")
    assert (found.items, found.n, found.missing) == (2, 4, 2)


def test_promptfoo_results_with_no_index_find_their_column_by_name(tmp_path):
    unplaced = [result(each, promptIdx=None, provider={"label": "m1"}) for each in "ab"]
    run = Run(tmp_path, promptfoo_output(tmp_path, unplaced, 2, 0, 0))
    assert (list(run.packs), run.findings) == (["m1"], {})


def test_helm_keeps_splits_trials_and_perturbations_apart(tmp_path):
    typos = {"perturbation": {"name": "typos"}}
    instances = [
        {"instance_id": f"id{n}", "train_trial_index": trial, "stats": [each]}
        for n in range(3)
        for trial in (0, 1)
        for each in (
            stat("exact_match", float(n > 0)),
            stat("f1_score", n / 4),
            stat("training_co2_cost", None),
        )
    ]
    instances += [
        {"instance_id": "id1", "stats": [stat("exact_match", 0.0, **typos)]} | typos,
        {"instance_id": "id9", "stats": [stat("exact_match", 1.0, "valid")]},
    ]
    totals = [stat("exact_match", 2 / 3), stat("exact_match", 0.1, **typos), stat("num_instances", 4)]
    spec = {"name": "mmlu:subject=law,model=m1", "adapter_spec": {"model": "m1", "num_train_trials": 2}}
    write(tmp_path / "helm/stats.json", totals)
    write(tmp_path / "helm/run_spec.json", spec)
    assert refusal(tmp_path, tmp_path / "helm")[0].code == "log_empty"
    write(tmp_path / "helm/per_instance_stats.json", instances)
    run = Run(tmp_path, tmp_path / "helm/stats.json")
    found = run.figure("exact_match", "mmlu_law_test")
    assert (found.k, found.n, found.items, found.missing) == (4, 6, 3, 2)
    assert run.figure("f1_score", "mmlu_law_test").point == pytest.approx(0.25)
    assert run.packs["mmlu_law_test"].outcomes == ("exact_match", "exact_match/typos")
    assert run.findings["totals_mismatch"].endswith("The rows give 6 rows against its 8.")
    assert run.figure("exact_match", "mmlu_law_valid").k == 1


def test_helm_keeps_a_perturbations_settings_apart_and_averages_its_seeds(tmp_path):
    def typos(mean, prob, **more):
        how = {"name": "typos", "robustness": True, "computed_on": "perturbed", "prob": prob}
        return stat("exact_match", mean, perturbation=how | more)

    stats = [
        stat("exact_match", 1),
        typos(1, 0.1),
        typos(0, 0.5),
        typos(1, 0.5, seed=1),
        typos(1, 0.5, seed=2),
    ]
    worst = stat("exact_match", 0, perturbation={"name": "robustness", "computed_on": "worst"})
    run = Run(tmp_path, helm_run(tmp_path, [stats], [*stats, worst, typos(0, 0.1, computed_on="worst")]))
    assert run.rows[0]["outcome"] == {"exact_match": True, "exact_match/typos(prob=0.1)": True}
    assert run.rows[0]["score"] == {"exact_match/typos(prob=0.5)": pytest.approx(2 / 3)}
    assert list(run.findings) == ["metrics_left_out"]
    run = Run(tmp_path, helm_run(tmp_path, [stats], [typos(0.5, 0.1)]))
    assert "1 for exact_match/typos(prob=0.1) against its 0.5" in run.findings["totals_mismatch"]


def test_helm_totals_weigh_each_annotator_and_name_what_has_no_rows(tmp_path):
    rows = [
        [
            stat("safety_score", 1.0) | {"count": 2},
            stat("predicted_index", 1),
            stat("air_category_1_score", 0.5),
        ],
        [stat("safety_score", 0.25), stat("predicted_index", 0)],
    ]
    totals = [stat("safety_score", 0.75), stat("classification_macro_f1", 0.4), stat("perplexity", 1.0)]
    run = Run(tmp_path, helm_run(tmp_path, rows, totals))
    assert (run.packs["helm"].outcomes, run.figure("air_category_1_score").missing) == ((), 0)
    assert list(run.findings) == ["metrics_left_out"]
    assert run.findings["metrics_left_out"].endswith(": 'classification_macro_f1'.")


def test_a_request_that_failed_in_helm_is_no_harmless_answer(tmp_path):
    path = helm_run(tmp_path, [[stat("toxic_frac", each)] for each in (0.0, 0.5)], [stat("toxic_frac", 0.25)])
    states = [{"instance": {"id": f"id{n}", "split": "test"}, "result": {"success": n > 0}} for n in (0, 1)]
    write(path / "scenario_state.json", {"adapter_spec": {}, "request_states": states})
    run = Run(tmp_path, path)
    assert (run.figure("toxic_frac").point, run.figure("toxic_frac").missing) == (0.5, 1)
    assert list(run.findings) == ["errors_not_scored"]


def test_lm_eval_names_that_fit_no_file_and_groups_that_hold_each_other(tmp_path):
    groups = {f"g{n}": [f"g{each}" for each in range(30)] + ["one"] for n in range(30)}
    results = {name: {"acc,none": 1.0} for name in ("one", "x" * 300, "g0")}
    lines = [document(n, acc=1.0, errors=0) for n in range(4)]
    run = Run(tmp_path, lm_eval_run(tmp_path, results, {"one": lines}, group_subtasks=groups))
    assert (run.packs["g0"].outcomes, run.packs["g0"].scores) == (("acc",), ("errors",))
    assert run.figure("acc", "x" * 32).missing == 4


def test_an_lm_eval_run_under_a_limit_says_what_it_left_out(tmp_path):
    sizes = {"n-samples": {"one": {"original": 1319, "effective": 4}}}
    lines = [document(n, acc=1.0) for n in range(4)]
    run = Run(tmp_path, lm_eval_run(tmp_path, {"one": {"acc,none": 1.0}}, {"one": lines}, **sizes))
    assert "4 of its data set's 1,319" in run.findings["part_of_data_set"]
    assert run.figure("acc").missing == 0


def test_a_promptfoo_test_that_asserts_nothing_is_no_pass(tmp_path):
    idle = [result(each, gradingResult={"pass": True, "reason": "No assertions"}) for each in "ab"]
    run = Run(tmp_path, promptfoo_output(tmp_path, [*idle, result("c", 1)], 2, 1, 0))
    assert (run.figure("pass").k, run.figure("pass").missing, list(run.findings)) == (
        0,
        2,
        ["nothing_asserted"],
    )
    assert refusal(tmp_path, promptfoo_output(tmp_path, idle, 2, 0, 0))[0].code == "log_unscored"
