"""Running chat_qa by itself against stand-in providers."""

import importlib
import json
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

from tests.support.chat_provider import chat_provider, completion
from tests.support.command import ROOT

PACK = ROOT / "packs/chat_qa"
KEY = "mock-key-0123456789"


@cache
def pack_module(name):
    """Other packs have modules of the same names, so none stays imported."""
    with patch.object(sys, "path", [str(PACK), *sys.path]), patch.object(sys, "dont_write_bytecode", True):
        module = importlib.import_module(name)
    for path in PACK.glob("*.py"):
        sys.modules.pop(path.stem, None)
    return module


def lines(*questions):
    return "".join(json.dumps(question) + "\n" for question in questions)


def sums(count):
    return lines(*({"id": n, "question": f"{n}+1", "answer": n + 1} for n in range(count)))


def adding(request):
    return completion(str(sum(map(int, request.question.split("+")))))


def ending(finish_reason, text):
    return completion(None, choices=[{"message": {"content": text}, "finish_reason": finish_reason}])


def in_turn(*replies, then=adding):
    """These replies, each called if it can be, and right answers after them."""
    pending = list(replies)

    def answer(request):
        reply = pending.pop(0) if pending else then(request)
        return reply() if callable(reply) else reply

    return answer


def run_pack(place, answer, questions, system=None, judge=None, **params):
    (place / "questions").write_text(questions, newline="")
    with ExitStack() as servers:
        url, requests = servers.enter_context(chat_provider(answer))
        systems = {"system_under_test": {"params": {"base_url": url, "model": "m"} | (system or {})}}
        judged = []
        if judge:
            url, judged = servers.enter_context(chat_provider(judge))
            systems["judge"] = {"params": {"base_url": url, "model": "j", "api_key_env": ""}}
        argv = [sys.executable, "-B", "-S", PACK / "run.py", "--output-dir", place / "out"]
        argv += ["--systems-params", json.dumps(systems), "--test-params", json.dumps(params)]
        environment = {"TOUCHSTONE_INPUT_DIR": str(place), "OPENAI_API_KEY": KEY}
        done = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr, done.stderr
    path = place / "out/items.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    traces = [
        json.loads((place / "out" / row["trace_ref"]).read_text()) for row in rows if "trace_ref" in row
    ]
    return SimpleNamespace(
        code=done.returncode, said=done.stderr, rows=rows, traces=traces, requests=requests, judged=judged
    )
