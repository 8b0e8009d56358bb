"""chat_qa is killed part way, resumes, and stops early with its grade."""

import json
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support.chat_provider import chat_provider, completion
from tests.support.chat_qa import ending, in_turn, sums
from tests.support.command import BIN, envelope, environment, touchstone
from tests.support.real_model.serving import SMALL, on_loopback
from tests.support.rig import eventually

CONCURRENCY = 2


def killed_and_resumed(place, url, questions):
    """Gives the result of the resumed command."""
    asked = ({"question": f"What is {n} + {n % 7}?", "answer": str(n + n % 7)} for n in range(questions))
    (place / "sums.jsonl").write_text("".join(json.dumps(each) + "\n" for each in asked))
    touchstone("init", "--chat", url, "--model", "m", "--questions", "sums.jsonl", cwd=place)
    plan = (place / "plan.yaml").read_text().replace('model: "m"', 'model: "m"\n      max_tokens: 8')
    more = f"      concurrency: {CONCURRENCY}\n      score_cut_off: true\n    looks: 10\n"
    (place / "plan.yaml").write_text(plan + more)

    work, command = {"TOUCHSTONE_WORK_DIR": str(place / "work")}, ("evaluate", "plan.yaml", "-o", "run")
    options = {"cwd": place, "env": environment(**work), "start_new_session": True}
    with subprocess.Popen([BIN / "touchstone", *command], **options) as harness:
        try:
            written = "work/*/*/attempts/*/output/items.jsonl"
            eventually(lambda: any(rows.read_text().count("\n") >= 8 for rows in place.glob(written)), 180)
        finally:
            os.killpg(harness.pid, signal.SIGKILL)
    result = envelope(*command, "--resume", cwd=place, env=work)["result"]

    ledger = [json.loads(line) for line in Path(place, "run/ledger/RUNLOG.jsonl").read_text().splitlines()]
    (killed,) = (entry for entry in ledger if entry["event"] == "unit_failed")
    assert 8 <= killed["harvest"]["rows"] < questions / 10
    assert "stopped_at_look" in {caveat["code"] for caveat in result["caveats"]}
    assert envelope("verify", "run", cwd=place)["result"]["level"] == "recomputed"
    return result


def test_against_a_mock_only_requests_in_flight_are_paid_twice(tmp_path):
    def answer(request):
        time.sleep(0.02)
        return completion(
            str(sum(int(word) for word in request.question.strip("?").split() if word.isdigit()))
        )

    with chat_provider(answer) as (url, requests):
        result = killed_and_resumed(tmp_path, url, 1000)
    paid = Counter(request.question for request in requests)
    assert (result["items"], len(paid), result["grades"][0]["level"]) == (100, 100, "A")
    assert paid.total() - len(paid) <= CONCURRENCY


def test_resuming_gives_no_second_try_at_a_reply_that_was_filtered_or_cut_off(tmp_path):
    (tmp_path / "sums.jsonl").write_text(sums(4))
    mishaps = completion("1"), ending("content_filter", "x"), ending("length", "x"), (400, {}, b"no")
    with chat_provider(in_turn(*mishaps)) as (url, requests):
        touchstone("init", "--chat", url, "--model", "m", "--questions", "sums.jsonl", cwd=tmp_path)
        with (tmp_path / "plan.yaml").open("a") as plan:
            plan.write("      concurrency: 1\n")
        options = {"cwd": tmp_path, "env": {"TOUCHSTONE_WORK_DIR": str(tmp_path / "work")}}
        touchstone("freeze", "plan.yaml", "-o", "run", **options)
        for _ in range(3):
            touchstone("run", "run", "-o", "run", "--resume", **options)
    assert [request.question for request in requests] == ["0+1", "1+1", "2+1", "3+1", "3+1"]
    envelope("evaluate", "run", **options)
    assert envelope("verify", "run", **options)["result"]["level"] == "recomputed"


@pytest.mark.real_model
def test_against_a_real_model(tmp_path):
    with on_loopback(SMALL, tmp_path / "server.log") as url:
        result = killed_and_resumed(tmp_path, url, 300)
    assert (result["items"] < 300, result["grades"][0]["level"]) == (True, "C")
