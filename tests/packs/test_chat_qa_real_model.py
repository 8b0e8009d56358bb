"""chat_qa against a real language model, through the enforced proxy."""

import csv
import json
import re

import pytest
import yaml

from tests.support.command import ROOT, envelope, touchstone
from tests.support.images import pack_image
from tests.support.real_model.serving import KEY_VARIABLE, SMALL, model_network, on_loopback
from tests.support.runs import traces_of

pytestmark = pytest.mark.real_model
PACK = ROOT / "packs/chat_qa"


def test_a_real_model_is_questioned_with_a_key_that_the_bundle_never_holds(tmp_path, monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_WORK_DIR", str(tmp_path / "work"))
    plan, bundle = tmp_path / "plan.yaml", tmp_path / "bundle"
    with model_network(tmp_path / "server") as network:
        system = network.serve(SMALL, max_tokens=20, temperature=0.3)
        pack = {
            "id": "qa",
            "image": pack_image(PACK),
            "systems": {"system_under_test": "model"},
            "params": {"match": "contains", "score_cut_off": True},
            "inputs": {
                "questions": str(PACK / "examples/questions.jsonl"),
                "certificates": str(network.certificate),
            },
            "items": 60,
            "replicates": 2,
        }
        document = {"plan_name": "SmolLM2", "access_tier": "black_box", "analysis": {"by": ["topic"]}}
        plan.write_text(json.dumps(document | {"systems": {"model": system}, "packs": [pack]}))
        wrong = touchstone("evaluate", plan, "-o", bundle, env={KEY_VARIABLE: "not-the-right-key"}, expect=1)
        assert "HTTP 401" in wrong.stderr
        done = touchstone("evaluate", plan, "-o", bundle, "--resume")
    print(done.stdout)

    assert envelope("verify", bundle)["ok"]
    assert json.loads((bundle / "environment.json").read_text())["egress_enforced"] is True
    for run_id in ("qa-0", "qa-1"):
        lines = (bundle / f"runs/{run_id}/{run_id}.egress.log").read_text().splitlines()
        assert 0 < len(lines) < 60  # a tunnel carries many requests
        assert {line.split(" ", 1)[1] for line in lines} == {"smollm2-135m-instruct.models.test 8443 allowed"}
    rows = [json.loads(line) for line in (bundle / "items.jsonl").read_text().splitlines()]
    assert len(rows) == 120
    assert all(row["cost"]["output_tokens"] > 0 for row in rows)
    # A model that was converted wrongly would know no capitals, and a lenient scorer would pass every sum.
    assert 20 < sum(row["outcome"]["correct"] for row in rows) < 120
    assert network.key not in done.stdout + done.stderr
    assert traces_of(network.key, tmp_path) == ["server/api-key"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with on_loopback(SMALL, tmp_path_factory.mktemp("server") / "log") as url:
        yield url


@pytest.mark.parametrize("isolation", ["none", "bubblewrap"])
def test_a_judged_run_is_labelled_corrected_and_graded_as_the_manual_says(served, isolation, tmp_path):
    def command(*arguments):
        # With no PATH there is no Docker, bubblewrap or squid to be found.
        return touchstone(*arguments, cwd=tmp_path, env={"PATH": ""} if isolation == "none" else None).stdout

    questions = (PACK / "examples/questions.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "questions.jsonl").write_text("".join(questions[:12]))
    command("init", "--chat", served, "--model", "m", "--questions", "questions.jsonl", "--judge-model", "m")
    plan = yaml.safe_load((tmp_path / "plan.yaml").read_text())
    advised = re.search(r" +grammar: .*", (ROOT / "docs/language-models.md").read_text())[0]
    plan["systems"]["judge"]["params"] |= yaml.safe_load(advised)
    plan["systems"]["chatbot"]["params"] |= {"max_tokens": 12, "temperature": 0}
    plan["packs"][0]["params"]["score_cut_off"] = True
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    assert "touchstone label" in command("evaluate", "plan.yaml", "-o", "run")

    command("label", "run", "-n", 10, "-o", "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, rows[0])
        sheet.writeheader()
        # A rule stands in for the person.
        sheet.writerows(row | {"correct": row["reference"].lower() in row["reply"].lower()} for row in rows)
    print(command("evaluate", "run", "--gold", "labels.csv", "-o", "labelled"))

    assert "Level reached: recomputed" in command("verify", "labelled")
    estimates, scorecard, environment = (
        json.loads((tmp_path / f"labelled/{name}.json").read_text())
        for name in ("estimates", "scorecard", "environment")
    )
    assert [(each["gold_items"], each["missing"]) for each in estimates["judged"]] == [(10, 0)]
    assert "gold_assumed_random" not in {each["code"] for each in estimates["caveats"]}
    assert scorecard["indicators"][0]["ungraded_cause"] is None
    assert (environment["isolation"], environment["egress_enforced"]) == (isolation, isolation != "none")
