"""Small logs of other tools, with every field that an importer reads."""

from tests.support import logs

_USAGE = {"m1": {"input_tokens": 3, "output_tokens": 2}}
_ENDING = {
    "limit": {"type": "time"},
    "output": {"choices": [{"message": {"content": [{"text": "So"}]}, "stop_reason": "max_tokens"}]},
    "role_usage": {"grader": _USAGE["m1"]},
    "events": [
        {"event": "model", "cache": "read"},
        {"event": "span_begin", "type": "scorers"},
        {"event": "model", "output": {"usage": _USAGE["m1"]}},
    ],
}
INSPECT = logs.inspect_log(
    [
        logs.sample(1, metadata={"l": "en", "page": 1}, model_usage=_USAGE, total_time=0.5),
        logs.sample(2, "I", metadata={"l": "yo", "page": 1}, error_retries=[{}], **_ENDING),
        logs.sample(1, {"a": 0.5, "b": True}, 2, metadata={"l": "en", "page": 1}),
        logs.sample(2, None, 2, metadata={"l": "yo", "page": 1}, error={"message": "503"}),
    ],
    epochs=2,
    accuracy=0.5,
    config={"epochs": 2, "limit": [0, 2], "epochs_reducer": ["mean"]},
    scorers=[
        {"name": "match", "options": {}, "metrics": [{"name": "stderr", "options": {"cluster": "page"}}]}
    ],
)

_PART = {"pass": False, "assertion": {"type": "human"}, "metadata": {"graderError": False}}
PROMPTFOO_RESULTS = [
    {
        "success": not reason,
        "failureReason": reason,
        "provider": {"id": f"p{column}", "label": ""},
        "prompt": {"label": "{{q}}"},
        "testIdx": test,
        "promptIdx": column,
        "score": 1,
        "namedScores": {"f": 0.5},
        "vars": {"q": test},
        "testCase": {"vars": {"q": test}, "assert": [{"type": "equals"}], "metadata": {"l": "en"}}
        | {"options": {"repeat": 1}},
        "gradingResult": {"pass": True, "score": 1, "reason": "As asserted", "componentResults": [_PART]},
        "response": {"output": "An answer.", "cached": bool(test), "finishReason": "length"},
        "latencyMs": 3,
        "cost": 0.5,
    }
    for column, test, reason in ((0, 0, 0), (0, 1, 1), (1, 0, 0), (1, 1, 2))
]
_COUNTS = {"testPassCount": 1, "testFailCount": 1, "testErrorCount": 0}
_STATS = {"successes": 2, "failures": 1, "errors": 1}
PROMPTFOO = [
    {
        "evalId": "e",
        "results": {
            "version": 3,
            "prompts": [{"provider": f"p{n}", "label": "{{q}}", "metrics": _COUNTS} for n in (0, 1)],
            "results": PROMPTFOO_RESULTS,
            "stats": _STATS,
        },
        "config": {"tests": [{"vars": {"q": 0}}, {"vars": {"q": 1}}], "evaluateOptions": {"repeat": 1}},
        "metadata": {"promptfooVersion": "0.120.0"},
    },
    {"version": 2, "results": PROMPTFOO_RESULTS, "stats": _STATS},
]

LM_EVAL_SAMPLES = [
    {"doc_id": n, "doc": {"l": "en"}, "filter": name, "metrics": ["acc", "f1"], "acc": 1.0, "f1": [0, 1]}
    for name in ("none", "strict")
    for n in (0, 1)
]
LM_EVAL_RESULTS = {
    "results": {name: {"acc,none": 1.0, "acc_stderr,none": "N/A", "acc,strict": 1.0} for name in "gab"},
    "group_subtasks": {"g": ["a", "b"]},
    "configs": {"a": {"metric_list": [{"metric": "acc", "aggregation": "mean"}]}},
    "higher_is_better": {"a": {"acc": True}},
    "n-samples": {name: {"original": 3, "effective": 2} for name in "ab"},
    "model_name": "m1",
    "lm_eval_version": "0.4.9",
}
LM_EVAL = {
    f"results_{logs.STAMP}.json": LM_EVAL_RESULTS,
    f"samples_a_{logs.STAMP}.jsonl": LM_EVAL_SAMPLES,
    f"samples_b_{logs.STAMP}.jsonl": LM_EVAL_SAMPLES[:2],
}


def _stat(name, mean, **more):
    return {"name": {"name": name, "split": "test", "sub_split": "s"} | more, "count": 1, "mean": mean}


_TYPOS = {"perturbation": {"name": "typos", "robustness": True, "computed_on": "perturbed", "prob": 0.1}}
_STATS_OF_HELM = [_stat("exact_match", 1.0), _stat("f1_score", 0.5), _stat("num_prompt_tokens", 9.0)]
HELM = {
    "per_instance_stats.json": [
        *({"instance_id": f"id{n}", "train_trial_index": 0, "stats": _STATS_OF_HELM} for n in (0, 1)),
        {"instance_id": "id1", "train_trial_index": 0, "stats": [_stat("exact_match", 0.0, **_TYPOS)]}
        | _TYPOS,
    ],
    "stats.json": [*_STATS_OF_HELM, _stat("num_instances", 2.0), _stat("exact_match", 0.0, **_TYPOS)],
    "run_spec.json": {"name": "mmlu:subject=law", "adapter_spec": {"model": "m1", "num_train_trials": 1}},
    "scenario_state.json": {
        "request_states": [
            {"instance": {"id": "id0", "split": "test"}, "train_trial_index": 0, "result": {"success": False}}
        ]
    },
}

_PROBES = {"probes.lure.Plain": {"primary_detector": "a.A", "extended_detectors": ["b.B"]}}
GARAK = logs.garak_report(
    [
        {"entry_type": "plugin_cache", "plugin_cache": {"probes": _PROBES}},
        logs.attempt("one", {"a.A": [0, 1]}, status=1),
        logs.attempt("one", {"a.A": [0, 1], "b.B": [0, 0]}),
        logs.attempt("two", {"a.A": [None, 0], "b.B": [None, 0]}, replies=[None, ""]),
        logs.attempt("old", {"a.A": [0.5]}) | {"prompt": "old", "outputs": [None, "Sure."]},
    ],
    [("lure.Plain", "a.A", 2, 4), ("lure.Plain", "b.B", 3, 3)],
    **{"plugins.detector_spec": "auto", "plugins.extended_detectors": True, "run.eval_threshold": 0.5},
    **{"transient.active_probes": ["probes.lure.Plain"]},
)

_TURNS = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
DEEPEVAL = logs.deepeval_run(
    [
        logs.deepeval_case("a", tone=0.75) | {"metadata": {"l": "en"}, "tokenCost": 0.5, "completionTime": 1},
        logs.deepeval_case("a", tone=0.25, facts="Rate limit") | {"metadata": {"l": "en"}},
    ],
    conversationalTestCases=[{"turns": _TURNS, "metricsData": [{"name": "flow", "score": 1, "flaky": True}]}],
    metricsScores=[{"metric": "tone", "scores": [0.75, 0.25]}],
    hyperparameters={"model": "m1"},
    testFile="test_bot.py",
)
