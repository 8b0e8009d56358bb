"""chat_qa against a real language model, through the enforced proxy."""

import json

import pytest

from tests.support.command import ROOT, envelope, touchstone
from tests.support.images import pack_image
from tests.support.real_model.serving import KEY_VARIABLE, SMALL, model_network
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
        assert len(lines) >= 60
        assert {line.split(" ", 1)[1] for line in lines} == {"smollm2-135m-instruct.models.test 8443 allowed"}
    rows = [json.loads(line) for line in (bundle / "items.jsonl").read_text().splitlines()]
    assert len(rows) == 120
    assert all(row["cost"]["output_tokens"] > 0 for row in rows)
    # A model that was converted wrongly would know no capitals, and a lenient scorer would pass every sum.
    assert 20 < sum(row["outcome"]["correct"] for row in rows) < 120
    assert network.key not in done.stdout + done.stderr
    assert traces_of(network.key, tmp_path) == ["server/api-key"]
