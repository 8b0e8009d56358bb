import json
import os
import re
import subprocess

import pytest

from tests.support.chat_provider import chat_provider
from tests.support.command import BIN, ROOT, envelope
from tests.support.images import pack_image
from tests.support.outside_tools import INSPECT, installed
from tests.support.runs import traces_of
from tests.support.scientific_image import image_of
from tests.support.wrapped_tools import KEY, behind_the_proxy, overall, reply, system, write_plan
from touchstone import report

PACK = ROOT / "packs/inspect_task"
OWN_TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Score, includes, mean, model_graded_qa, scorer

@scorer(metrics={"length": [mean()]})
def shape():
    async def score(state, target):
        return Score(value={"length": len(state.output.completion)})
    return score

@task
def own(epochs):
    scorers = [includes(), shape(), model_graded_qa(partial_credit=True)]
    return Task(json_dataset("samples.jsonl"), scorer=scorers, epochs=epochs, config=GenerateConfig(temperature=1))

@task
def elsewhere():
    return Task(json_dataset("samples.jsonl"), scorer=includes(), model="openai-api/other/m")
"""


def calculator(request):
    """Of the shipped task's 40 questions it refuses 2, and gets 5 products wrong."""
    if request.body["model"] == "judge":
        return reply("GRADE: P" if "113" in request.question else "GRADE: C")
    left, sign, right = re.search(r"(\d+) ([+*]) (\d+)", request.question).groups()
    left, right = int(left), int(right)
    if left == 154:
        return 422, {}, {"error": {"message": "Not this one."}}
    return reply(str(left + right if sign == "+" or left % 4 == 1 else left * right))


@pytest.fixture(scope="module")
def inspect_bin():
    assert INSPECT in (PACK / "requirements.txt").read_text().split()
    return installed(INSPECT)


def own_inputs(directory):
    (directory / "mine.py").write_text(OWN_TASK)
    samples = (
        {
            "id": left,
            "input": f"{left} * 2",
            "target": str(left * 2),
            "metadata": {"passage": left % 2, "category": [left]},
        }
        for left in (113, 154, 200, 302)
    )
    (directory / "mine.jsonl").write_text("".join(json.dumps(each) + "\n" for each in samples))
    return {"task.py": "mine.py", "samples.jsonl": "mine.jsonl"}


@pytest.fixture
def evaluate(inspect_bin, tmp_path):
    def run(systems, expect=0, **pack):
        plan = write_plan(tmp_path, systems, path=str(PACK), **pack)
        path = os.pathsep.join(map(str, (inspect_bin, BIN, os.environ["PATH"])))
        env = {"PATH": path, "OPENAI_API_KEY": KEY}
        return envelope("evaluate", plan, "-o", tmp_path / "out", "--uncontained", env=env, expect=expect)

    return run


def inspects_figures(path):
    scores = json.loads(path.read_text())["results"]["scores"]
    return {
        each["name"]: (each["metrics"].get("accuracy") or each["metrics"]["mean"])["value"] for each in scores
    }


@pytest.mark.outside_tools
def test_the_figure_is_inspect_s_own_and_errored_samples_are_missing(evaluate, inspect_bin, tmp_path):
    with chat_provider(calculator) as (url, requests):
        evaluate({"system_under_test": system(url)})
        assert {request.authorization for request in requests} == {f"Bearer {KEY}"}
        argv = [inspect_bin / "inspect", "eval", "arithmetic.py", "--model", "openai-api/mock/m"]
        argv += ["--no-fail-on-error", "--display=none", "--log-format=json", "--log-dir", tmp_path / "own"]
        env = {"MOCK_BASE_URL": url, "MOCK_API_KEY": "k", "HOME": tmp_path, "PYTHONDONTWRITEBYTECODE": "1"}
        subprocess.run(argv, cwd=PACK, env=env, check=True)
    found = overall(tmp_path / "out")["match"]
    assert (found["k"], found["n"], found["missing"]) == (33, 38, 2)
    assert {"match": found["point"]} == pytest.approx(inspects_figures(next(tmp_path.glob("own/*.json"))))
    rows = [json.loads(line) for line in (tmp_path / "out/items.jsonl").read_text().splitlines()]
    errors = {row["item_id"]: row["stratum"] for row in rows if "Not this one" in row.get("error", "")}
    assert errors == {"products.01": {"topic": "products"}, "sums.01": {"topic": "sums"}}
    assert "What is 113 + 12?" in (tmp_path / "out/runs/task-0" / rows[0]["trace_ref"]).read_text()
    assert traces_of(KEY, tmp_path) == []


@pytest.mark.outside_tools
def test_a_user_s_task_with_its_data_epochs_and_a_grader(evaluate, tmp_path):
    params = {"task": "own", "task_args": {"epochs": 2}, "cluster": "passage"}
    with chat_provider(calculator) as (url, requests):
        systems = {"system_under_test": system(url, temperature=0), "grader": system(url, "judge")}
        evaluate(systems, inputs=own_inputs(tmp_path), params=params)
    assert {request.body["temperature"] for request in requests if request.body["model"] == "m"} == {0}
    found = overall(tmp_path / "out")
    assert {
        name: (each["kind"], each["n"], each["items"], each["missing"]) for name, each in found.items()
    } == {
        "includes": ("rate", 6, 3, 2),
        "shape.length": ("mean", 6, 3, 2),
        "model_graded_qa": ("mean", 6, 3, 2),
    }
    own = inspects_figures(tmp_path / "out/runs/task-0/inspect-log.json")
    assert own == pytest.approx({"includes": 2 / 3, "length": 3, "model_graded_qa": 2.5 / 3})
    assert {name.removeprefix("shape."): each["point"] for name, each in found.items()} == pytest.approx(own)


@pytest.mark.outside_tools
def test_the_grader_s_key_is_not_sent_to_another_server(evaluate):
    with chat_provider(calculator) as (url, requests), chat_provider(calculator) as (other, _):
        systems = {"system_under_test": system(url) | {"secrets": []}, "grader": system(other, "judge")}
        problems = evaluate(systems, expect=1, params={"limit": 1})["problems"]
    assert [request.authorization for request in requests] == []
    assert "api_key_env" in json.dumps(problems)


@pytest.mark.outside_tools
def test_a_server_that_refuses_everything_fails_the_unit(evaluate):
    with chat_provider(lambda _: (404, {}, {"error": {"message": "No such model."}})) as (url, _):
        problems = evaluate({"system_under_test": system(url)}, expect=1, params={"limit": 2})["problems"]
    assert re.search("No sample was scored.*No such model", json.dumps(problems))


@pytest.mark.outside_tools
def test_the_shipped_task_never_stands_in_for_a_misnamed_one(evaluate, tmp_path):
    own_inputs(tmp_path)
    with chat_provider(calculator) as (url, requests):
        problems = evaluate({"system_under_test": system(url)}, expect=1, inputs={"task": "mine.py"})[
            "problems"
        ]
    assert ("none is named task.py" in json.dumps(problems), requests) == (True, [])


@pytest.mark.outside_tools
def test_a_task_that_names_its_own_model_is_not_reported_as_the_system(evaluate, tmp_path):
    inputs = own_inputs(tmp_path)
    with chat_provider(calculator) as (url, _):
        own = f"get_model('openai-api/other/m', base_url='{url}', api_key='k')"
        text = "from inspect_ai.model import get_model\n" + OWN_TASK.replace('"openai-api/other/m"', own)
        (tmp_path / "mine.py").write_text(text)
        done = evaluate({"system_under_test": system(url)}, 1, inputs=inputs, params={"task": "elsewhere"})
    assert "questioned its own model" in json.dumps(done["problems"])


@pytest.mark.containers
def test_the_image_keeps_the_contract_and_reaches_its_endpoint_through_the_proxy(tmp_path, monkeypatch):
    image = pack_image(PACK, base=image_of(INSPECT))
    with behind_the_proxy(tmp_path, monkeypatch, calculator) as (systems, _):
        plan = write_plan(tmp_path, systems, image=image)
        assert set(envelope("pack", "check", plan)["result"]["points"].values()) == {"passed"}
        envelope("evaluate", plan, "-o", tmp_path / "out")
    found = overall(tmp_path / "out")["match"]
    assert (found["k"], found["n"], found["missing"]) == (33, 38, 2)
    assert json.loads((tmp_path / "out/environment.json").read_text())["egress_enforced"]


@pytest.mark.outside_tools
def test_confidential_samples_are_in_neither_the_bundle_nor_the_report(evaluate, tmp_path):
    inputs = own_inputs(tmp_path) | {"samples.jsonl": {"path": "mine.jsonl", "confidential": True}}
    params = {"task": "own", "task_args": {"epochs": 1}, "groups": ["passage"]}
    with chat_provider(calculator) as (url, _):
        evaluate(
            {"system_under_test": system(url), "grader": system(url, "judge")}, inputs=inputs, params=params
        )
    assert traces_of(" * 2", tmp_path / "out") == []
    assert " * 2" not in report(tmp_path / "out", examples=True).path.read_text()
    assert json.loads((tmp_path / "out/items.jsonl").read_text().splitlines()[0])["stratum"] == {
        "passage": "1"
    }
