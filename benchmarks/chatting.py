"""`init --chat` and `evaluate` beside Inspect, each at its defaults, against a stand-in chat server."""

import json
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from benchmarks.timing import ENVIRONMENT, ROOT, TOUCHSTONE, measure
from tests.support.outside_tools import INSPECT, installed

SERVER = ROOT.parent / "shared/bench/mock_chat.py"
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


@contextmanager
def serving(latency, capacity):
    argv = [sys.executable, SERVER, f"--latency={latency}", *[f"--capacity={capacity}"] * bool(capacity)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def ours(directory, url, questions, repeats):
    init = [TOUCHSTONE, "init", "--chat", url, "--model", "m", "--questions", "sums.jsonl"]
    subprocess.run(init, cwd=directory, env=ENVIRONMENT, check=True, capture_output=True)
    runs = [f"run-{number}" for number in range(repeats)]
    timing = min(measure([TOUCHSTONE, "evaluate", "plan.yaml", "-o", run], cwd=directory) for run in runs)
    for run in runs:
        rows = map(json.loads, (directory / run / "items.jsonl").read_text().splitlines())
        assert sum("outcome" in row for row in rows) == questions
    assert json.load(urllib.request.urlopen(f"{url}/count")) == questions * repeats
    return timing


def inspect(directory, url, repeats):
    tools = installed(INSPECT)
    subprocess.run([tools / "pip", "install", "--quiet", "openai"], check=True)
    (directory / "task.py").write_text(TASK)
    environment = ENVIRONMENT | {"MOCK_BASE_URL": f"{url}/v1", "MOCK_API_KEY": "unused"}
    argv = [tools / "inspect", "eval", "task.py", "--model", "openai-api/mock/m"]
    measure([*argv, "--limit", "1"], cwd=directory, env=environment)  # compiles its bytecode
    return measure(argv, repeats=repeats, cwd=directory, env=environment)


def main(names):
    if not SERVER.exists():
        sys.exit(f"This needs {SERVER}.")
    for name in names or CASES:
        questions, latency, capacity = CASES[name]
        with tempfile.TemporaryDirectory() as place, serving(latency, capacity) as url:
            directory = Path(place)
            listed = subprocess.check_output([sys.executable, SERVER, f"--questions={questions}"])
            (directory / "sums.jsonl").write_bytes(listed)
            timing = ours(directory, url, questions, 1 if capacity else 3)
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
