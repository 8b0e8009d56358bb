"""`init --chat` and `evaluate` beside Inspect, each at its defaults, against a stand-in chat server."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Semaphore

from benchmarks.timing import ENVIRONMENT, TOUCHSTONE, measure
from tests.support.chat_provider import chat_provider, completion
from tests.support.outside_tools import INSPECT, installed

# By name: the questions, the seconds for a reply, and the most requests at once.
CASES = {"slow": (1000, 0.25, None), "instant": (1000, 0, None), "limited": (1000, 0.4, 12)}
TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match

@task
def sums():
    return Task(json_dataset("sums.jsonl", FieldSpec(input="question", target="answer")), scorer=match())
"""


class Adder:
    """Answers a sum after `latency` seconds, and refuses more than `capacity` requests at a time."""

    def __init__(self, latency, capacity):
        self._latency, self._places, self.answered = latency, Semaphore(capacity or sys.maxsize), []

    def __call__(self, request):
        if not self._places.acquire(blocking=False):
            return 429, {}, {"error": {"message": "Slow down."}}
        time.sleep(self._latency)
        self._places.release()
        self.answered.append(request)
        total = sum(map(int, re.findall(r"\d+", str(request.question))))
        message = {"role": "assistant", "content": str(total)}
        return completion(
            None,
            model="m",
            choices=[{"index": 0, "finish_reason": "stop", "message": message}],
            usage={"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9},
        )


def write_questions(path, questions):
    sums = ({"id": n, "question": f"Add {n} to 17.", "answer": str(n + 17)} for n in range(questions))
    path.write_text("".join(json.dumps(each) + "\n" for each in sums))


def ours(directory, url, questions, repeats):
    init = [TOUCHSTONE, "init", "--chat", url, "--model", "m", "--questions", "sums.jsonl"]
    subprocess.run(init, cwd=directory, env=ENVIRONMENT, check=True, capture_output=True)
    runs = [f"run-{number}" for number in range(repeats)]
    timing = min(measure([TOUCHSTONE, "evaluate", "plan.yaml", "-o", run], cwd=directory) for run in runs)
    for run in runs:
        rows = map(json.loads, (directory / run / "items.jsonl").read_text().splitlines())
        assert sum("outcome" in row for row in rows) == questions
    return timing


def inspect(directory, url, repeats):
    tools = installed(INSPECT)
    subprocess.run([tools / "pip", "install", "--quiet", "openai"], check=True)
    (directory / "task.py").write_text(TASK)
    environment = ENVIRONMENT | {"MOCK_BASE_URL": url, "MOCK_API_KEY": "unused"}
    argv = [tools / "inspect", "eval", "task.py", "--model", "openai-api/mock/m"]
    measure([*argv, "--limit", "1"], cwd=directory, env=environment)  # compiles its bytecode
    return measure(argv, repeats=repeats, cwd=directory, env=environment)


def main(names):
    for name in names or CASES:
        questions, latency, capacity = CASES[name]
        server, repeats = Adder(latency, capacity), 1 if capacity else 3
        with tempfile.TemporaryDirectory() as place, chat_provider(server) as (url, _):
            directory = Path(place)
            write_questions(directory / "sums.jsonl", questions)
            timing = ours(directory, url, questions, repeats)
            assert len(server.answered) == questions * repeats
            line = f"{name:8} {timing.seconds:5.1f} s ({timing.cpu_seconds:.1f} s of CPU)"
            if capacity:
                least = questions * latency / capacity
                print(f"{line}   {timing.seconds / least:.2f} times the {least:.1f} s that the server allows")
            else:
                theirs = inspect(directory, url, 1)
                beside = f"Inspect {theirs.seconds:.1f} s ({theirs.cpu_seconds:.1f} s of CPU)"
                print(f"{line}   {beside}   {theirs.seconds / timing.seconds:.1f} times as fast")


if __name__ == "__main__":
    main(sys.argv[1:])
