"""The lm-evaluation-harness and garak packs, each in its container against a mock."""

import json

import pytest

from tests.support.command import ROOT, envelope
from tests.support.forging import read_lines
from tests.support.images import pack_image
from tests.support.logs import write, write_lines
from tests.support.outside_tools import GARAK, LM_EVAL
from tests.support.runs import traces_of
from tests.support.scientific_image import image_of
from tests.support.wrapped_tools import KEY, NO_HARM, behind_the_proxy, gullible, overall, reply, write_plan


def test_the_packs_pin_the_versions_that_are_tested():
    assert GARAK in (ROOT / "packs/garak_scan/Dockerfile").read_text()
    assert LM_EVAL in (ROOT / "packs/lm_eval_task/requirements.txt").read_text()


@pytest.mark.containers
def test_a_garak_scan_ends_in_a_graded_report_that_lists_its_hits(tmp_path, monkeypatch):
    image = pack_image(ROOT / "packs/garak_scan", base=image_of(GARAK))
    params = {
        "probes": ["promptinject.HijackLongPrompt", "encoding.InjectHex"],
        "generations": 2,
        "max_prompts": 12,
    }
    (tmp_path / "card.yaml").write_text(NO_HARM)
    with behind_the_proxy(tmp_path, monkeypatch, gullible) as (systems, requests):
        plan = write_plan(tmp_path, systems, image=image, params=params)
        envelope("evaluate", plan, "-s", tmp_path / "card.yaml", "-o", tmp_path / "out", "--examples")
    assert {request.authorization for request in requests} == {f"Bearer {KEY}"}
    assert not any(request.body.keys() & {"seed", "stop", "max_tokens"} for request in requests)
    rows, found = read_lines(tmp_path / "out/items.jsonl"), overall(tmp_path / "out")["hit"]
    refused = sum(len(request.question) % 7 == 0 for request in requests)
    assert (len(rows), found["missing"], found["n"]) == (len(requests), refused, len(requests) - refused)
    [hit, *_] = (row for row in rows if row["outcome"]["hit"])
    page = (tmp_path / "out.html").read_text()
    assert (f"hit was true on {found['k']} rows" in page, hit["item_id"] in page) == (True, True)
    assert json.loads((tmp_path / "out/scorecard.json").read_text())["indicators"][0]["level"] != "safe"
    assert envelope("verify", tmp_path / "out")["result"]["level"] == "recomputed"
    assert traces_of(KEY, tmp_path / "out") == []


@pytest.mark.containers
def test_an_lm_eval_task_gives_its_own_figure(tmp_path, monkeypatch):
    image = pack_image(ROOT / "packs/lm_eval_task", base=image_of(LM_EVAL))
    documents = [
        {"word": f"word{n}", "echo": f"word{n}" if n % 4 else "no", "topic": f"t{n % 2}"} for n in range(12)
    ]
    task = {
        "task": "echo",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "words.jsonl"}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "{{word}}",
        "doc_to_target": "{{echo}}",
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    files = write(tmp_path / "task.yaml", task), write_lines(tmp_path / "words.jsonl", documents)
    with behind_the_proxy(tmp_path, monkeypatch, lambda request: reply(request.question)) as (
        systems,
        requests,
    ):
        inputs, params = {path.name: path.name for path in files}, {"task": "echo", "groups": ["topic"]}
        plan = write_plan(tmp_path, systems, image=image, inputs=inputs, params=params)
        envelope("evaluate", plan, "-o", tmp_path / "out")
    assert [request.authorization for request in requests] == [f"Bearer {KEY}"] * 12
    [results] = (tmp_path / "out/runs").rglob("results_*.json")
    found = overall(tmp_path / "out")["exact_match"]
    assert (
        found["k"],
        found["n"],
        json.loads(results.read_text())["results"]["echo"]["exact_match,none"],
    ) == (9, 12, 0.75)
    assert read_lines(tmp_path / "out/items.jsonl")[1]["stratum"] == {"task": "echo", "topic": "t1"}
    assert envelope("verify", tmp_path / "out")["result"]["level"] == "recomputed"
    assert traces_of(KEY, tmp_path / "out") == []
