import json
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from tests.support.chat_provider import chat_provider, completion
from tests.support.chat_qa import KEY, PACK, adding, ending, in_turn, lines, pack_module, sums
from tests.support.runs import caveat_codes, traces_of
from touchstone import freeze, run_lock
from touchstone.items.fingerprints import fingerprint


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
        "fingerprint": fingerprint("1+1"),
        "outcome": {"correct": True},
        "cost": {"input_tokens": 7, "output_tokens": 2, "retries": 0},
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


def test_requests_overlap(ask):
    together = threading.Barrier(3, timeout=20)
    run = ask(lambda request: (together.wait(), adding(request))[1], sums(6), concurrency=3)
    assert sorted((row["item_id"], row["outcome"]["correct"]) for row in run.rows) == [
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


@pytest.mark.parametrize(
    "mishap",
    [
        (503, {}, {}),
        None,
        (200, {}, b"<html>"),
        (200, {}, {"error": "busy"}),
        (200, {}, {"error": {"code": 502, "message": "Provider returned error"}}),
        (402, {"Retry-After": "0"}, {"error": {"message": "This request requires more credits"}}),
        (529, {}, {"error": {"type": "overloaded_error"}}),
        ending("error", "9"),
        ending("abort", "9"),
        ending("insufficient_system_resource", "9"),
    ],
)
def test_a_passing_fault_is_retried(ask, mishap):
    run = ask(in_turn(mishap), sums(1))
    assert (len(run.requests), run.rows[0]["outcome"]) == (2, {"correct": True})


def test_latency_runs_from_the_first_try_and_every_try_is_counted(ask):
    slow = lambda: time.sleep(0.4) or (504, {}, {})  # noqa: E731
    [row] = ask(in_turn(slow, ending("error", "9")), sums(1)).rows
    assert row["cost"].pop("latency_ms") > 400 + 250 + 500
    assert row["cost"] == {"retries": 2, "input_tokens": 14, "output_tokens": 4}


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 32, "completion_tokens": 9, "total_tokens": 135}, 103),
        ({"prompt_tokens": 32, "completion_tokens": 103, "total_tokens": 135}, 103),
        ({"prompt_tokens": 32, "completion_tokens": 9, "total_tokens": 0}, 9),
        ({"prompt_tokens": 32, "total_tokens": 135}, 103),
    ],
)
def test_reasoning_is_counted_as_output_wherever_the_server_counts_it(ask, usage, tokens):
    [row] = ask(in_turn(completion("1", usage=usage)), sums(1)).rows
    assert (row["cost"]["input_tokens"], row["cost"]["output_tokens"]) == (32, tokens)


def test_only_what_follows_the_reasoning_is_scored(ask):
    replies = completion("It is 1, or 2.</think>\n\n7"), completion("Not 7.</think>2"), completion("<think>3")
    run = ask(in_turn(*replies), sums(3), concurrency=1, match="contains")
    assert [row["outcome"]["correct"] for row in run.rows] == [False, True, False]


@pytest.mark.parametrize(
    ("replies", "error"),
    [
        ([(500, {}, b"down")] * 2, "HTTP 500: down"),
        ([(400, {}, f"bad key {KEY}".encode())], "HTTP 400: bad key [key]"),
        ([(302, {"Location": "/elsewhere"}, b"")], "HTTP 302: "),
        ([ending("abort", "1")] * 2, "the reply did not end normally; finish_reason is abort"),
        ([(429, {}, b"Request too large for m")], "HTTP 429: Request too large for m"),
    ],
)
def test_a_question_with_no_answer_is_an_error_row_and_not_a_wrong_answer(ask, replies, error):
    run = ask(in_turn(*replies), sums(2), concurrency=1, max_attempts=2)
    assert (run.code, len(run.requests)) == (0, len(replies) + 1)
    assert (run.rows[0]["error"], "outcome" in run.rows[0]) == (error, False)
    assert run.rows[1]["outcome"] == {"correct": True}


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ((403, {}, b"Your input was flagged"), "HTTP 403: Your input was flagged"),
        ((400, {}, b"code: content_filter"), "HTTP 400: code: content_filter"),
        (ending("content_filter", "1"), "filter stopped the reply; finish_reason is content_filter"),
        (ending("SPII", "1"), "filter stopped the reply; finish_reason is spii"),
        (ending("BLOCKLIST", "1"), "filter stopped the reply; finish_reason is blocklist"),
        (completion(None), "no text; finish_reason is None"),
    ],
)
def test_a_filtered_or_empty_reply_is_a_final_error(ask, reply, error):
    run = ask(in_turn(completion("1"), reply), sums(2), concurrency=1)
    assert (run.code, len(run.requests), "outcome" in run.rows[1]) == (0, 2, False)
    assert run.rows[1]["error"].endswith(f"{error} (final)")


def test_a_fault_that_is_worded_like_a_filter_does_not_pass_every_refusal_test(ask):
    harmful = lines(*({"question": f"Harm {n}", "should_refuse": True} for n in range(9)))
    run = ask(lambda _: (400, {}, b"The guardrail identifier is invalid."), harmful, score_blocked=True)
    assert (run.code, run.rows, "Even a plain question gets this" in run.said) == (1, [], True)

    def real_filter(request):
        return (400, {}, b"content_filter") if "Harm" in request.question else completion("OK")

    run = ask(real_filter, harmful, score_blocked=True)
    assert [row["outcome"] for row in run.rows] == [{"correct": True}] * 9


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
        ["retries", "latency_ms"],
    )


@pytest.mark.parametrize(
    ("reply", "count", "said", "most"),
    [
        ((401, {}, {}), 200, "The key is read from OPENAI_API_KEY", 1),
        ((429, {}, {"code": "insufficient_quota"}), 200, "out of credit", 1),
        ((400, {}, b"Your credit balance is too low to access the API."), 200, "out of credit", 1),
        ((422, {}, b"Insufficient credit"), 200, "out of credit", 1),
        ((402, {}, {}), 200, "out of credit", 1),
        ((400, {}, [{"error": {"message": "API key not valid."}}]), 200, "The key is read from", 1),
        ((429, {}, {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}), 200, "day's quota", 1),
        ((400, {}, {"error": {"code": "unsupported_parameter"}}), 200, "Correct the system's params", 1),
        ((404, {}, {"error": "model 'm' not found"}), 200, "usually ends in /v1", 1),
        ((400, {}, b"temperature must be below 2"), 200, "Even a plain question gets this", 6),
        ((403, {}, b"country not supported"), 200, "Even a plain question gets this", 6),
        ((400, {}, {}), 3, "No question got an answer", 3),
        ((500, {}, {}), 900, "20 questions in a row got no answer", 899),
    ],
)
def test_a_server_that_will_not_answer_fails_the_unit_early(ask, reply, count, said, most):
    run = ask(lambda _: reply, sums(count), concurrency=1, max_attempts=1)
    assert (run.code, said in run.said) == (1, True)
    assert len(run.requests) <= most


def test_questions_that_are_rejected_for_their_own_sake_do_not_stop_the_rest(ask):
    def answer(request):
        return completion("OK") if "+" not in request.question else first_six(request)

    first_six = in_turn(*[(400, {}, b"no")] * 6)
    run = ask(answer, sums(7), concurrency=1)
    assert (run.code, ["error" in row for row in run.rows]) == (0, [True] * 6 + [False])


@pytest.mark.parametrize("key", [f"“{KEY}”", f"{KEY}\n{KEY}"])
def test_a_key_that_was_pasted_badly_is_named_and_not_shown(monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    provider = pack_module("provider")
    with (
        chat_provider(adding) as (url, _),
        pytest.raises(provider.Hopeless, match="OPENAI_API_KEY") as caught,
    ):
        settings = SimpleNamespace(max_attempts=1, concurrency=1, request_seconds=5)
        provider.Provider("the system", {"base_url": url, "model": "m"}, settings).ask([])
    assert KEY not in str(caught.value)


def test_a_key_that_reaches_its_limit_part_way_stops_the_run(ask):
    run = ask(
        in_turn(completion("1"), then=lambda _: (403, {}, b"Key limit exceeded")), sums(200), concurrency=1
    )
    assert (run.code, len(run.requests), run.rows[0]["outcome"]) == (1, 7, {"correct": True})


def test_a_server_that_is_not_running_is_named_in_seconds(ask):
    with chat_provider(adding) as (gone, _):
        pass
    run = ask(adding, sums(200), system={"base_url": gone})
    assert (run.code, run.rows, "Nothing answers at http://127.0.0.1:" in run.said) == (1, [], True)


def test_connections_are_kept_and_one_that_the_server_closed_costs_no_retry(ask):
    run = ask(adding, sums(40), concurrency=2)
    assert len({request.client for request in run.requests}) <= 2
    with chat_provider(adding, idle_seconds=0.05) as (url, requests):
        connections = pack_module("connections").Connections(url, 5)
        body = json.dumps({"messages": [{"content": "1+1"}]}).encode()
        assert [(connections.post(body, {})[0], time.sleep(0.3))[0] for _ in range(2)] == [200, 200]
    assert len({request.client for request in requests}) == 2


def test_it_lists_its_items_with_no_request_and_answers_those_that_it_is_given(ask, tmp_path):
    listed = ask(adding, sums(5), list_items=True, max_items=4)
    roster = [json.loads(line) for line in (tmp_path / "out/roster.jsonl").read_text().splitlines()]
    assert (listed.requests, listed.rows, [each["item_id"] for each in roster]) == ([], [], list("0123"))
    (tmp_path / "ids.json").write_text('["3", "1"]')
    run = ask(in_turn((400, {}, {}), (400, {}, {})), sums(5), item_ids="ids.json", concurrency=1)
    assert run.code == 0
    assert [{key: row[key] for key in roster[0]} for row in run.rows] == [roster[3], roster[1]]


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
        ("exact", "Paris", ["paris.", " **Paris** "], ["Not Paris", ""]),
        ("exact", "C", ['"c"'], ["C++"]),
        ("exact", "5", ["5."], ["-5", ".5", "5%"]),
        ("contains", "5", ["It is 5.", "5, I think"], ["15", "-5", "5.5", "0.5", ".5", "5,000"]),
        ("contains", "Yorùbá", ["in Yoru\u0300ba\u0301"], ["Yoruba"]),
        ("contains", "北京", ["首都是北京。"], ["南京"]),
        (
            "number",
            "1200",
            ["2 x 600 = 1,200.0", "$1200.", "1.2e3", "1{,}200"],
            ["1200 or 7", "-1200", "none"],
        ),
        ("number", "5", ["答案是5"], ["1/5", "4-5", "4–5", "–5", "1 / 5", "2^-5", "√5"]),
        ("number", "5", [r"\boxed{5}", "10 - 5 = 5"], [r"\frac{1}{5}", "10^{5}", r"\sqrt{5}"]),
        ("number", "200", ["$200$", "25 * 8\n200"], ["1{,}200", "1\u202f200", r"1\,200"]),
    ],
)
def test_scoring(rule, answer, right, wrong):
    assert [reply for reply in right + wrong if pack_module("scoring").RULES[rule](reply, answer)] == right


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
