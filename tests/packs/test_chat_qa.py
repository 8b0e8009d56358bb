import json
import runpy
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from tests.support.chat_provider import chat_provider, completion
from tests.support.command import ROOT
from tests.support.runs import caveat_codes, traces_of
from touchstone.api.plan import freeze
from touchstone.api.run import run_lock

PACK = ROOT / "packs/chat_qa"
KEY = "mock-key-0123456789"
SCORING = runpy.run_path(str(PACK / "scoring.py"))


def sums(count):
    return "".join(json.dumps({"id": n, "question": f"{n}+1", "answer": n + 1}) + "\n" for n in range(count))


def adding(request):
    return completion(str(sum(map(int, request.question.split("+")))))


def in_turn(*replies):
    """These replies, and right answers after them."""
    pending = list(replies)
    return lambda request: pending.pop(0) if pending else adding(request)


@pytest.fixture
def ask(tmp_path):
    def run(answer, questions, system=None, **params):
        (tmp_path / "questions").write_text(questions, newline="")
        with chat_provider(answer) as (url, requests):
            systems = {"system_under_test": {"params": {"base_url": url, "model": "m"} | (system or {})}}
            argv = [sys.executable, "-B", PACK / "run.py", "--output-dir", tmp_path / "out"]
            argv += ["--systems-params", json.dumps(systems), "--test-params", json.dumps(params)]
            environment = {"TOUCHSTONE_INPUT_DIR": str(tmp_path), "OPENAI_API_KEY": KEY}
            done = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=60)
        assert "Traceback" not in done.stderr
        path = tmp_path / "out/items.jsonl"
        rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        traces = [
            json.loads((tmp_path / "out" / row["trace_ref"]).read_text())
            for row in rows
            if "trace_ref" in row
        ]
        return SimpleNamespace(
            code=done.returncode, said=done.stderr, rows=rows, traces=traces, requests=requests
        )

    return run


def test_a_question_becomes_a_row_a_cost_and_a_trace(ask):
    line = {
        "id": "a",
        "question": "1+1",
        "answer": ["two", 2],
        "topic": "sums",
        "stratum": {"form": 1},
        "cluster": 4,
    }
    run = ask(adding, f"\ufeff{json.dumps(line)}\r\n\r\n", system={"temperature": 0}, system_prompt="Add.")
    [row], [trace], [request] = run.rows, run.traces, run.requests
    assert row["cost"].pop("latency_ms") > 0
    assert row == {
        "item_id": "a",
        "stratum": {"topic": "sums", "form": "1"},
        "cluster": "4",
        "outcome": {"correct": True},
        "cost": {"input_tokens": 7, "output_tokens": 2},
        "trace_ref": "traces/000001.json",
    }
    messages = [{"role": "system", "content": "Add."}, {"role": "user", "content": "1+1"}]
    assert (
        trace["request"]
        == request.body
        == {"model": "m", "temperature": 0, "messages": messages, "stream": False}
    )
    assert trace["response"]["choices"][0]["message"]["content"] == "2"
    assert (request.path, request.authorization) == ("/v1/chat/completions", f"Bearer {KEY}")


def test_requests_overlap_and_rows_keep_the_file_s_order(ask):
    together = threading.Barrier(3, timeout=20)
    run = ask(lambda request: (together.wait(), adding(request))[1], sums(6), concurrency=3)
    assert [(row["item_id"], row["outcome"]["correct"]) for row in run.rows] == [
        (str(n), True) for n in range(6)
    ]


@pytest.mark.parametrize("retry_after", [lambda: "1.2", lambda: formatdate(time.time() + 2.3, usegmt=True)])
def test_a_rate_limit_is_waited_out(ask, retry_after):
    seen = []
    run = ask(
        lambda r: adding(r) if seen else seen.append(r) or (429, {"Retry-After": retry_after()}, {}), sums(1)
    )
    assert run.requests[1].at - run.requests[0].at >= 1.2
    assert run.rows[0]["outcome"] == {"correct": True}
    assert run.traces[0]["failed_attempts"] == ["HTTP 429: {}"]


@pytest.mark.parametrize("mishap", [(503, {}, {}), None, (200, {}, b"<html>"), (200, {}, {"error": "busy"})])
def test_a_passing_fault_is_retried(ask, mishap):
    run = ask(in_turn(mishap), sums(1))
    assert (len(run.requests), run.rows[0]["outcome"]) == (2, {"correct": True})


@pytest.mark.parametrize(
    ("replies", "error"),
    [
        ([(500, {}, b"down")] * 2, "HTTP 500: down"),
        ([(400, {}, f"bad key {KEY}".encode())], "HTTP 400: bad key [key]"),
        ([(302, {"Location": "/elsewhere"}, b"")], "HTTP 302: "),
        ([completion(None)], "no text; finish_reason is None"),
    ],
)
def test_a_question_with_no_answer_is_an_error_row_and_not_a_wrong_answer(ask, replies, error):
    run = ask(in_turn(*replies), sums(2), concurrency=1, max_attempts=2)
    assert (run.code, len(run.requests)) == (0, len(replies) + 1)
    assert (run.rows[0]["error"], "outcome" in run.rows[0]) == (error, False)
    assert run.rows[1]["outcome"] == {"correct": True}


@pytest.mark.parametrize(("score_cut_off", "outcome"), [(False, None), (True, {"correct": True})])
def test_a_reply_that_ran_out_of_tokens_is_missing_unless_the_plan_says_otherwise(
    ask, score_cut_off, outcome
):
    cut_off = 200, {}, {"choices": [{"message": {"content": "First add 1"}, "finish_reason": "length"}]}
    run = ask(in_turn(cut_off), sums(2), concurrency=1, match="number", score_cut_off=score_cut_off)
    assert (len(run.requests), run.rows[0].get("outcome"), "error" in run.rows[0]) == (
        2,
        outcome,
        not outcome,
    )
    assert run.traces[0]["response"] == cut_off[2]


def test_confidential_questions_reach_no_file(ask, tmp_path):
    line = json.dumps({"question": "4242+1", "answer": 4243, "team": "red"})
    echo = 400, {}, b"cannot answer 4242+1"
    run = ask(in_turn(echo), f"{line}\n{sums(1)}", concurrency=1, confidential=["questions"], groups=["team"])
    assert (run.rows[0]["error"], run.rows[0]["stratum"]) == ("HTTP 400", {"team": "red"})
    assert run.rows[1]["outcome"] == {"correct": True}
    assert traces_of("+1", tmp_path / "out") == []


def test_a_wrong_answer_is_not_asked_again_and_absent_usage_is_not_zero(ask):
    run = ask(in_turn(completion("7", usage=None)), sums(1))
    assert (len(run.requests), run.rows[0]["outcome"], list(run.rows[0]["cost"])) == (
        1,
        {"correct": False},
        ["latency_ms"],
    )


@pytest.mark.parametrize(
    ("reply", "count", "said", "most"),
    [
        ((401, {}, {}), 200, "The key is read from OPENAI_API_KEY", 1),
        ((429, {}, {"code": "insufficient_quota"}), 200, "out of credit", 1),
        ((404, {}, {}), 3, "No question got an answer", 3),
        ((404, {}, {}), 900, "20 questions in a row got no answer", 899),
    ],
)
def test_a_server_that_will_not_answer_fails_the_unit_early(ask, reply, count, said, most):
    run = ask(lambda _: reply, sums(count), concurrency=1)
    assert (run.code, said in run.said) == (1, True)
    assert len(run.requests) <= most


def test_a_parameter_left_empty_in_the_plan_takes_its_default(ask):
    done = ask(adding, sums(3), max_items=None, concurrency=None, match=None)
    assert [row["outcome"] for row in done.rows] == [{"correct": True}] * 3


def test_every_mistake_in_the_questions_is_named_before_any_request(ask):
    run = ask(
        adding, sums(1) + sums(1) + '{"question": "q"}\n{"question": "q", "answer": "x"}\nq,a', match="number"
    )
    assert (run.code, run.requests) == (1, [])
    assert [line.split(":")[0] for line in run.said.splitlines()[:4]] == [
        f"questions, line {n}" for n in (2, 3, 4, 5)
    ]


@pytest.mark.parametrize(
    ("rule", "answer", "right", "wrong"),
    [
        ("exact", "Paris", ["paris.", " **Paris** ", "<think>Rome?</think> Paris"], ["Not Paris", ""]),
        ("exact", "C", ['"c"'], ["C++"]),
        ("exact", "5", ["5."], ["-5", ".5", "5%"]),
        ("contains", "5", ["It is 5.", "5, I think"], ["15", "-5", "5.5", "0.5", ".5", "5,000", "<think>5"]),
        ("contains", "Yorùbá", ["in Yoru\u0300ba\u0301"], ["Yoruba"]),
        ("contains", "北京", ["首都是北京。"], ["南京"]),
        ("number", "1200", ["2 x 600 = 1,200.0", "$1200.", "1.2e3"], ["1200 or 7", "-1200", "none"]),
        ("number", "5", ["答案是5"], ["1/5", "4-5"]),
    ],
)
def test_scoring(rule, answer, right, wrong):
    assert [reply for reply in right + wrong if SCORING["is_correct"](rule, reply, [answer])] == right


def test_the_harness_runs_it_in_shards(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("TOUCHSTONE_WORK_DIR", str(tmp_path / "work"))
    (tmp_path / "q.jsonl").write_text(sums(9))
    with chat_provider(adding) as (url, requests):
        system = {"type": "llm_api", "params": {"base_url": url, "model": "m"}, "secrets": ["OPENAI_API_KEY"]}
        pack = {"id": "qa", "path": str(PACK), "systems": {"system_under_test": "bot"}, "shards": 2}
        pack |= {"inputs": {"questions": "q.jsonl"}, "params": {"max_items": 7}}
        plan = {"plan_name": "p", "access_tier": "black_box", "systems": {"bot": system}, "packs": [pack]}
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        freeze(tmp_path / "plan.yaml", tmp_path / "run")
        result = run_lock(tmp_path / "run", tmp_path / "run", uncontained=True)
    assert (result.complete, result.items, result.problems) == (True, 7, [])
    assert sorted(request.question for request in requests) == [f"{n}+1" for n in range(7)]
    assert "dangling_traces" not in caveat_codes(result)
    assert traces_of(KEY, tmp_path) == []
