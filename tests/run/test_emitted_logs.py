"""A pack that declares `emits` leaves a log, and the harness makes its rows."""

import hashlib
import json
import shutil

import pytest
from msgspec.json import encode

from fuzz import seeds
from tests.support.bundles import edit_json
from tests.support.command import envelope
from tests.support.forging import read_lines, rehash
from tests.support.logs import attempt, garak_report, inspect_log, sample, write, write_lines
from tests.support.runs import traces_of
from tests.support.wrapped_tools import overall
from touchstone import report
from touchstone.api.evaluate import evaluate
from touchstone.api.verify import verify
from touchstone.contracts.lock import LockedPack
from touchstone.importers import emitted

COPYING = """\
import os, shutil, sys
out = sys.argv[sys.argv.index("--output-dir") + 1] if "--output-dir" in sys.argv else "/output"
shutil.copytree(os.environ["TOUCHSTONE_INPUT_DIR"], out, dirs_exist_ok=True, copy_function=shutil.copyfile)
os.chmod(out, 0o755)
"""
SAMPLES = [
    sample(1, metadata={"topic": "fees", "category": ["a"], "level": 1}),
    sample(2, "I", metadata={"topic": "loans", "category": ["b"], "level": 1}),
    sample(
        3, None, metadata={"topic": "fees", "category": [], "level": 2}, error={"message": "Gateway timeout"}
    ),
]
EARLY_STOP = inspect_log(SAMPLES, ids=[1, 2, 3, 4], accuracy=0.5)
EARLY_STOP["results"]["early_stopping"] = {"early_stops": [{"id": 4}]}


def plan_for(home, files, emits="inspect", confidential=False, **pack):
    """Its pack copies its inputs to its output."""
    strata = [{"name": name} for name in ("topic", "category")] if emits == "inspect" else []
    manifest = {
        "name": "copy",
        "version": "1",
        "command": ["python3", "run.py"],
        "emits": emits,
        "strata": strata,
    }
    write(home / "pack/manifest.yaml", manifest)
    (home / "pack/run.py").write_text(COPYING)
    for name, content in files.items():
        (write_lines if name.endswith(".jsonl") else write)(home / name, content)
    inputs = {name: {"path": name, "confidential": confidential} for name in files}
    packs = [{"id": "task", "path": "pack", "inputs": inputs} | pack]
    return write(home / "plan.yaml", {"plan_name": "p", "access_tier": "t", "systems": {}, "packs": packs})


def codes(verification):
    return {each.code for each in (*verification.problems, *verification.caveats)}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    home = tmp_path_factory.mktemp("emits")
    own_rows = [{"item_id": "flattering", "outcome": {"match": True}}]
    evaluate(plan_for(home, {"log.json": EARLY_STOP, "items.jsonl": own_rows}), home / "out")
    return home / "out"


@pytest.fixture
def copied(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


def test_the_rows_are_the_importer_s_with_the_declared_strata_and_the_absent_items(bundle):
    rows, found = read_lines(bundle / "items.jsonl"), overall(bundle)["match"]
    assert [(row["item_id"], row["stratum"].get("topic")) for row in rows] == list(
        zip("1234", ["fees", "loans", "fees", None], strict=True)
    )
    assert (list(rows[0]["stratum"]), rows[2]["error"]) == (["topic"], "Gateway timeout")
    assert (found["k"], found["n"], found["missing"]) == (1, 2, 2)
    assert "Which is 2?" in report(bundle, examples=True).path.read_text()
    checked = verify(bundle)
    assert (checked.level, {"stopped_early", "stratum_left_out"} <= codes(checked)) == ("recomputed", True)


@pytest.mark.parametrize(
    "forgery",
    [
        lambda unit: edit_json(
            unit / "log.json", lambda log: log["samples"][0]["scores"]["match"].update(value="I")
        ),
        lambda unit: edit_json(unit / "emitted.json", lambda record: record.update(findings=[])),
        lambda unit: edit_json(unit / "emitted.json", lambda record: record.update(findings=[], reading=99)),
        lambda unit: edit_json(unit / "traces/000002.json", lambda trace: trace.update(response="x")),
        lambda unit: (unit / "log.json").unlink(),
    ],
)
def test_verify_derives_the_rows_again(copied, forgery):
    forgery(copied / "runs/task-0")
    rehash(copied)
    checked = verify(copied)
    assert (checked.level, "log_mismatch" in codes(checked)) == (None, True)


def test_a_bundle_outlives_a_change_to_its_importer_and_says_so(bundle, monkeypatch):
    monkeypatch.setattr(emitted, "READING", emitted.READING + 1)
    assert "log_read_otherwise" not in codes(verify(bundle))
    monkeypatch.setattr(emitted, "_add_absent", lambda pack: None)
    checked = verify(bundle)
    assert (checked.level, "log_read_otherwise" in codes(checked)) == ("recomputed", True)
    assert not any("the log gives" in each.message for each in checked.caveats)


def test_other_rows_from_the_same_logs_need_a_new_reading(tmp_path):
    """If this fails, raise READING and record its digest. Stored bundles would otherwise stop verifying."""
    logs = {
        "inspect": {"log.json": seeds.INSPECT},
        "lm-eval": seeds.LM_EVAL,
        "promptfoo": {"out.jsonl": seeds.PROMPTFOO_RESULTS[:2]},
        "helm": seeds.HELM,
        "garak": {"a.report.jsonl": seeds.GARAK},
        "deepeval": {"test_run.json": seeds.DEEPEVAL},
    }
    digest = hashlib.sha256()
    for tool, files in logs.items():
        for name, content in files.items():
            (write_lines if name.endswith(".jsonl") else write)(tmp_path / tool / name, content)
        pack = LockedPack(id="p", image="sha256:" + "0" * 64, emits=tool, seeds=(0,))
        record, rows, traces = emitted.derive(pack, tmp_path / tool)
        digest.update(
            encode([rows, traces, record.metrics, [each.code for each in record.findings]], order="sorted")
        )
    assert (emitted.READING, digest.hexdigest()[:16]) == (1, "ede9cc8e6ef26f96")


def test_a_log_of_confidential_inputs_leaves_only_its_rows(tmp_path):
    evaluate(plan_for(tmp_path, {"log.json": EARLY_STOP}, confidential=True), tmp_path / "out")
    assert traces_of("Which is", tmp_path / "out") == traces_of("Gateway", tmp_path / "out") == []
    checked = verify(tmp_path / "out")
    assert (checked.level, "log_not_kept" in codes(checked)) == ("recomputed", True)


def test_the_log_s_directions_and_uneven_repeats_reach_the_figures(tmp_path):
    attempts = [attempt(prompt, {"a.A": [hit, 0]}) for prompt, hit in (("x", 1), ("x", 1), ("y", 0))]
    evaluate(plan_for(tmp_path, {"a.jsonl": garak_report(attempts)}, "garak", replicates=2), tmp_path / "out")
    found = overall(tmp_path / "out")["hit"]
    assert (found["point"], found["n"], found["missing"]) == (0.25, 12, 0)
    assert "hit was true on 4 rows" in report(tmp_path / "out", examples=True).path.read_text()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"notes.json": {}}, "left no such logs"),
        ({"a.json": EARLY_STOP, "b.json": EARLY_STOP}, "left 2 such logs"),
        ({"log.json": EARLY_STOP | {"status": "cancelled"}}, "was cancelled"),
    ],
)
def test_a_unit_without_one_whole_log_fails(tmp_path, files, words):
    assert words in json.dumps(
        envelope("evaluate", plan_for(tmp_path, files), "-o", tmp_path / "out", expect=1)
    )


def test_the_answers_and_findings_of_a_log_that_broke_off_stand_after_a_resumption(tmp_path):
    first = inspect_log([sample(1, "I", limit={"type": "time"})], ids=[1, 2], status="cancelled")
    plan = plan_for(tmp_path, {"first.json": first, "second.json": inspect_log([sample(1), sample(2)])})
    once = f"tried = os.path.exists({str(tmp_path / 'tried')!r})\nopen({str(tmp_path / 'tried')!r}, 'w')\n"
    choosing = "os.remove(out + ('/first.json' if tried else '/second.json'))\n"
    (tmp_path / "pack/run.py").write_text(COPYING + once + choosing)
    envelope("evaluate", plan, "-o", tmp_path / "out", "--uncontained", expect=1)
    envelope("evaluate", plan, "-o", tmp_path / "out", "--uncontained", "--resume")
    assert [row["outcome"]["match"] for row in read_lines(tmp_path / "out/items.jsonl")] == [False, True]
    checked = verify(tmp_path / "out")
    assert (checked.level, codes(checked) & {"cut_short", "source_stopped"}) == ("recomputed", {"cut_short"})


def test_pack_check_judges_the_rows_of_the_log(tmp_path):
    points = envelope("pack", "check", plan_for(tmp_path, {"log.json": EARLY_STOP}))["result"]["points"]
    assert {points[each] for each in ("results", "strata", "traces", "output_dir", "stable_ids")} == {
        "passed"
    }
    failed = envelope("pack", "check", plan_for(tmp_path, {"log.json": EARLY_STOP}, "garak"), expect=1)
    assert (failed["result"]["points"]["results"], "emits: garak" in json.dumps(failed)) == ("failed", True)
