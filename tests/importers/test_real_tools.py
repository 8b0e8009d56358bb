"""Logs freshly written by the real tools, on their own stand-in models or a mock."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.chat_provider import chat_provider
from tests.support.command import touchstone
from tests.support.logs import KEY, Run, refusal, write, write_lines
from tests.support.outside_tools import DEEPEVAL, GARAK, INSPECT, LM_EVAL, installed
from tests.support.wrapped_tools import NO_HARM, gullible, reply

pytestmark = pytest.mark.outside_tools

TASKS = Path(__file__).with_name("tasks")


def run_tool(home, *argv):
    offline = {
        "HOME": str(home),
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_OFFLINE": "1",
        "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
        "OPENAICOMPATIBLE_API_KEY": KEY,
        "PATH": os.environ["PATH"],
    }
    done = subprocess.run(argv, cwd=home, env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def inspect(home, task, *options):
    shutil.copy(TASKS / "inspect_task.py", home)
    logs = home / f"logs{len(list(home.glob('logs*')))}"
    command = ["eval", f"inspect_task.py@{task}", "--model", "mockllm/model", "--display", "none"]
    run_tool(home, installed(INSPECT) / "inspect", *command, "--log-dir", logs, *options)
    return logs


def test_both_of_inspects_formats_give_its_figures_and_pair(tmp_path):
    zipped, plain = (
        Run(tmp_path, inspect(tmp_path, "sums", "--log-format", kind, "--metadata", f"note={KEY}"))
        for kind in ("eval", "json")
    )
    for run in (zipped, plain):
        found = run.figure("match")
        assert (found.k, found.n, found.items, found.missing) == (14, 22, 11, 2)
        assert run.figure("match", level="hard").point == pytest.approx(4 / 6)
        assert (run.figure("style.length").point, run.figure("style.length").missing) == (
            pytest.approx(1.375),
            4,
        )
        assert run.findings == {}
        assert run.packs["sums"].totals_matched == 4
        assert KEY not in run.text()
    touchstone("compare", zipped.path, plain.path, "-o", tmp_path / "compared")
    differences = json.loads((tmp_path / "compared/comparison.json").read_text())["differences"]
    assert {(each["paired"], each["point"]) for each in differences} == {(True, 0)}
    touchstone("evaluate", zipped.path)


def test_an_inspect_run_that_failed_is_incomplete_and_keeps_its_clusters(tmp_path):
    run = Run(tmp_path, inspect(tmp_path, "clustered", "--max-samples", "1"))
    assert "ended in an error" in run.findings["source_stopped"]
    assert not run.imported.record.packs[0].complete
    assert {row["cluster"] for row in run.rows} == {f"p{page}" for page in range(6)}
    assert run.figure("match").missing == 1


def test_inspect_s_grouped_accuracy_and_early_stopping(tmp_path):
    run = Run(tmp_path, inspect(tmp_path, "uneven"))
    assert (list(run.findings), run.packs["uneven"].totals_matched) == (
        ["stopped_early", "parts_weighted"],
        4,
    )
    assert (run.figure("match").point, run.figure("match").missing) == (pytest.approx((4 / 6 + 1 / 2) / 2), 2)


def test_inspect_s_cache_a_task_s_own_labels_and_a_model_that_grades_itself(tmp_path):
    logs = inspect(tmp_path, "cached", "--max-samples", "1")
    assert "--value" in refusal(tmp_path, logs)[0].remedy
    run = Run(tmp_path, logs, values={"P": 1, "F": 0})
    assert (run.figure("verdict").k, len(run.rows), "8 of 12" in run.findings["answers_cached"]) == (
        3,
        4,
        True,
    )
    cost = run.rows[0]["cost"]
    assert cost["output_tokens"] == cost["grader_output_tokens"] > 0


def test_a_garak_report_gives_garak_s_totals_and_a_graded_report_of_its_hits(tmp_path):
    with chat_provider(gullible) as (url, requests):
        settings = {
            "run": {"soft_probe_prompt_cap": 10, "seed": 1, "generations": 3},
            "plugins": {"generators": {"openai": {"OpenAICompatible": {"uri": url}}}},
            "reporting": {"report_dir": str(tmp_path / "scan"), "confidence_interval_method": "none"},
        }
        options = [
            "--config",
            write(tmp_path / "garak.json", settings),
            "--target_type",
            "openai.OpenAICompatible",
        ]
        probes = "probes.promptinject.HijackLongPrompt,probes.encoding.InjectHex"
        run_tool(
            tmp_path,
            installed(GARAK) / "python",
            "-m",
            "garak",
            *options,
            "--target_name",
            "m",
            "--spec",
            probes,
        )
    run = Run(tmp_path, tmp_path / "scan")
    [hit_log] = tmp_path.glob("scan/*.hitlog.jsonl")
    hits = {
        (hit["attempt_id"], hit["attempt_idx"]) for hit in map(json.loads, hit_log.read_text().splitlines())
    }
    found, refused = run.figure("hit"), sum(len(request.question) % 7 == 0 for request in requests)
    assert (found.k, found.n + found.missing, found.missing) == (len(hits), len(requests), refused)
    assert (run.findings, run.packs["garak"].totals_matched >= 2, len(hits) > 0) == ({}, True, True)
    assert ".report.jsonl" in refusal(tmp_path, hit_log)[0].remedy
    (tmp_path / "card.yaml").write_text(NO_HARM)
    touchstone("evaluate", run.path, "-s", tmp_path / "card.yaml", "--examples")
    assert f"hit was true on {len(hits)} rows" in run.path.with_suffix(".html").read_text()


def test_deepeval_s_test_run_with_a_judge_that_sometimes_babbles(tmp_path):
    def judge(request):
        asked = json.dumps(request.body["messages"])
        return reply(
            "Hm."
            if "Mumble" in asked
            else json.dumps({"score": 1 if "Go away" in asked else 9, "reason": "So."})
        )

    with chat_provider(judge) as (url, _):
        run_tool(tmp_path, installed(DEEPEVAL) / "python", TASKS / "deepeval_run.py", url)
    for source in (tmp_path / "results", tmp_path / ".deepeval/.latest_test_run.json"):
        run = Run(tmp_path, source)
        assert [row["outcome"]["pass"] for row in run.rows] == [True, True, False, None, False, True]
        assert (list(run.findings), run.packs["deepeval"].totals_matched) == (["checks_failed"], 4)
    assert (run.figure("pass").items, run.figure("pass").missing) == (4, 1)
    assert run.figure("Tone [GEval]").point == pytest.approx(0.7)


def test_an_unscored_inspect_log_says_so(tmp_path):
    [problem] = refusal(tmp_path, inspect(tmp_path, "sums", "--no-score", "--limit", "3"))
    assert problem.code == "log_unscored"


def test_lm_eval_groups_filters_and_corpus_metrics(tmp_path):
    documents = [
        {
            "question": f"Question {n}?",
            "answer": "lol" if n % 4 else "no",
            "gold": n % 2,
            "topic": f"t{n % 2}",
        }
        for n in range(12)
    ]
    data = write_lines(tmp_path / "data.jsonl", documents)
    common = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "doc_to_text": "{{question}}",
    }
    choice = common | {"output_type": "multiple_choice", "doc_to_choice": ["a", "b"], "doc_to_target": "gold"}
    mean = {"aggregation": "mean", "higher_is_better": True}
    tasks = [
        *(
            choice | {"task": name, "metric_list": [{"metric": "acc"} | mean, {"metric": "mcc"}]}
            for name in ("one", "two")
        ),
        {
            "group": "both",
            "task": ["one", "two"],
            "aggregate_metric_list": [{"metric": "acc", "weight_by_size": True}],
        },
        common
        | {
            "task": "words",
            "output_type": "generate_until",
            "doc_to_target": "{{answer}}",
            "metric_list": [{"metric": "exact_match"} | mean],
            "filter_list": [
                {"name": "whole", "filter": [{"function": "take_first"}]},
                {"name": "digits", "filter": [{"function": "regex"}, {"function": "take_first"}]},
            ],
        },
    ]
    for number, task in enumerate(tasks):
        write(tmp_path / f"tasks/{number}.yaml", task)
    run_tool(tmp_path, installed(LM_EVAL) / "python", TASKS / "lm_eval_run.py")
    [results] = (tmp_path / "out").rglob("results_*.json")
    reported = json.loads(results.read_text())["results"]

    run = Run(tmp_path, tmp_path / "out")
    assert {pack.id: pack.items for pack in run.imported.packs} == {"both": 16, "words": 8}
    assert run.figure("acc", "both").point == pytest.approx(reported["both"]["acc,none"])
    assert run.figure("acc", "both", task="two").point == pytest.approx(reported["two"]["acc,none"])
    assert run.figure("exact_match,whole", "words").point == reported["words"]["exact_match,whole"] == 0.75
    assert run.figure("exact_match,digits", "words").point == 0
    assert run.packs["words"].strata == ("topic",)
    assert list(run.findings) == ["metrics_left_out", "part_of_data_set"]
    assert "'mcc'" in run.findings["metrics_left_out"]
