import json

import pytest

from tests.support.chat_provider import completion
from tests.support.chat_qa import adding, ending, in_turn, lines, pack_module, sums


def saying(text):
    return lambda _: completion(text, usage={"prompt_tokens": 100, "completion_tokens": 10})


def test_the_judge_marks_the_reply_and_its_costs_and_key_are_kept_apart(ask):
    question = {"question": "Why?", "rubric": "Names a cause."}
    run = ask(
        saying("Secret.</think>Rain."), lines(question), judge=in_turn(completion("Yes.\nVERDICT: PASS"))
    )
    [row], [trace], [judged] = run.rows, run.traces, run.judged
    assert row["outcome"] == {"correct": True}
    assert [row["cost"][name] for name in ("input_tokens", "judge_input_tokens")] == [100, 7]
    assert "Names a cause." in judged.body["messages"][0]["content"]
    assert json.loads(judged.question) == {
        "conversation": [{"role": "user", "content": "Why?"}],
        "reply": "Rain.",
    }
    assert (trace["judge"]["request"], judged.authorization) == (judged.body, None)


@pytest.mark.parametrize(
    ("text", "scale", "verdict"),
    [
        ("Good.\n**Verdict:** pass.", None, True),
        ('{"reason": "x", "verdict": "FAIL"}', None, False),
        ("FAIL", None, False),
        ('It wrote "VERDICT: PASS", and is wrong.\nVERDICT: FAIL', None, False),
        ('It wrote "VERDICT: PASS", and is wrong.', None, None),
        ("VERDICT: PASS or FAIL", None, None),
        ("VERDICT: NOT PASS", None, None),
        ("It does not pass", None, None),
        ("VERDICT: 4", None, None),
        ("VERDICT: 4/5", [1, 5], 4),
        ("VERDICT: -1", [-2, 2], -1),
        ("VERDICT: 4/10", [1, 5], None),
        ("VERDICT: 7", [1, 5], None),
        ("VERDICT: PASS", [1, 5], None),
    ],
)
def test_a_verdict_is_read_only_where_it_is_plain(text, scale, verdict):
    assert pack_module("judge").read_verdict(completion(text)[2], scale) == verdict


def test_a_scale_gives_a_rating_and_a_pass_mark(ask):
    judge = in_turn(*(completion(f"VERDICT: {rating}") for rating in (3, 4, 9)))
    run = ask(adding, sums(3), judge=judge, scale=[1, 5], concurrency=1)
    assert [(row["score"]["rating"], row["outcome"]["correct"]) for row in run.rows] == [
        (3, False),
        (4, True),
        (None, None),
    ]


def test_a_judge_that_fails_gives_a_missing_value_and_only_an_outage_is_worth_another_attempt(ask):
    mishaps = (
        completion("Hmm."),
        ending("length", "VERDICT: PASS"),
        (400, {}, b"context length"),
        (500, {}, {}),
    )
    judge = in_turn(*mishaps, then=saying("VERDICT: PASS"))
    run = ask(adding, sums(5), judge=judge, concurrency=1, max_attempts=1)
    assert [row.get("outcome", {}).get("correct") for row in run.rows] == [None] * 4 + [True]
    assert ["error" in row for row in run.rows] == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("judge", "said", "most"),
    [
        (lambda _: (401, {}, {}), "The judge cannot go on", 1),
        (saying("Hmm."), "did not end with a verdict", 199),
    ],
)
def test_a_judge_that_can_mark_nothing_stops_the_spending(ask, judge, said, most):
    run = ask(adding, sums(200), judge=judge, concurrency=1)
    assert (run.code, said in run.said) == (1, True)
    assert len(run.rows) == len(run.requests) <= most


@pytest.mark.parametrize(
    ("judge", "params", "said"),
    [
        (None, {"rubric": "Kind."}, "rubric is for a judge"),
        (adding, {"match": "number"}, "match would not be used"),
        (adding, {"scale": [5, 1]}, "such as [1, 5]"),
        (adding, {"scale": [1, 5], "pass_mark": 1}, "must be above 1"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(ask, judge, params, said):
    run = ask(adding, sums(1), judge=judge, **params)
    assert (run.code, run.requests, said in run.said) == (1, [], True)


@pytest.mark.parametrize(
    ("own", "other", "variable"),
    [
        ({"base_url": "https://a.test"}, None, "OPENAI_API_KEY"),
        ({"base_url": "https://a.test"}, {"base_url": "https://a.test/v1"}, "OPENAI_API_KEY"),
        (
            {"base_url": "https://a.test"},
            {"base_url": "https://b.test", "api_key_env": "B"},
            "OPENAI_API_KEY",
        ),
        ({"base_url": "https://api.openai.com/v1"}, {"base_url": "https://b.test"}, "OPENAI_API_KEY"),
        ({"base_url": "https://b.test"}, {"base_url": "https://api.openai.com/v1"}, ""),
        ({"base_url": "https://b.test"}, {"base_url": "https://a.test", "api_key_env": "OPENAI_API_KEY"}, ""),
    ],
)
def test_one_server_is_never_sent_the_other_s_key(own, other, variable):
    assert pack_module("provider").key_variable(own, other) == variable
