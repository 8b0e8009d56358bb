"""`evaluate` and a bundle that is sealed already."""

import json
import shutil

import pytest

import touchstone as api
from tests.support.command import envelope, touchstone
from tests.support.runs import codes, files
from touchstone.api.init import init
from touchstone.bundle.manifest import encode_manifest, new_manifest
from touchstone.files.digest import hash_files, walk


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    root = tmp_path_factory.mktemp("sealed")
    init(root)
    return api.evaluate(root / "plan.yaml", root / "run", require="B", optional=["closeness"])


@pytest.fixture
def labels(sealed, tmp_path):
    rows = [json.loads(line) for line in (sealed.path / "items.jsonl").read_text().splitlines()[:200:3]]
    lines = (f"{row['item_id']},0,{row['outcome']['correct']}\n" for row in rows)
    (tmp_path / "labels.csv").write_text("item_id,replicate,correct\n" + "".join(lines))
    return tmp_path / "labels.csv"


def test_late_labels_make_a_new_bundle_that_names_its_parent(sealed, labels, tmp_path):
    before = files(sealed.path)
    refused = envelope("evaluate", sealed.path, "--gold", labels, expect=1)["problems"]
    assert [f"touchstone evaluate {sealed.path} -o NEW" in each["remedy"] for each in refused] == [True]
    derived = api.evaluate(sealed.path, tmp_path / "new", gold=labels)
    assert (derived.verification.level, len(derived.estimates.judged)) == ("recomputed", 1)
    assert derived.estimates.settings.optional == ("closeness",)
    assert sealed.sealed.sha256 in derived.report.read_text()
    assert files(sealed.path) == before

    again = api.evaluate(derived.path, tmp_path / "newer")
    assert (len(again.estimates.judged), again.verification.level) == (1, "recomputed")
    assert json.loads((again.path / "parent.json").read_text())["sha256"] == derived.sealed.sha256


def test_a_derivation_that_fails_leaves_nothing(sealed, tmp_path):
    with pytest.raises(api.TouchstoneError):
        api.evaluate(sealed.path, tmp_path / "new", by=["absent"])
    assert not (tmp_path / "new").exists()


def test_a_bundle_cannot_claim_a_parent_with_other_rows(sealed, tmp_path):
    derived = api.evaluate(sealed.path, tmp_path / "new").path
    parent = json.loads((derived / "parent.json").read_text())
    next(each for each in parent["files"] if each["path"] == "items.jsonl")["sha256"] = "0" * 64
    (derived / "parent.json").write_text(json.dumps(parent))
    (derived / "MANIFEST.json").unlink()
    manifest = new_manifest(hash_files(derived, walk(derived).regular))
    (derived / "MANIFEST.json").write_bytes(encode_manifest(manifest))
    assert codes(api.verify(derived)) == ["parent_mismatch"]


def test_a_run_that_was_killed_after_sealing_gets_its_report(sealed, labels, tmp_path):
    shutil.copytree(sealed.path, out := tmp_path / "run")
    command = ("evaluate", sealed.path.parent / "plan.yaml", "-o", out, "--require", "B", "--resume")
    done = touchstone(*command, "--optional", "closeness", expect=None)
    assert done.returncode == {"met": 0, "not_met": 3, "inconclusive": 4}[sealed.scorecard.gate.result]
    assert sealed.sealed.sha256 in (tmp_path / "run.html").read_text()
    assert "-o NEW" in touchstone(*command, "--gold", labels, expect=1).stderr
    assert files(out) == files(sealed.path)


def test_the_same_command_finishes_whatever_its_options(tmp_path):
    init(tmp_path)
    command = ("evaluate", tmp_path / "plan.yaml", "-o", tmp_path / "run", "--disparity", "correct")
    command += ("--exclude-below", "0.02", "--range", "closeness", "0", "1", "--figure")
    touchstone(*command, "middle=quantile(closeness, 0.5)")
    (tmp_path / "run.html").unlink()
    assert "-o NEW" in touchstone(*command, "middle=quantile(closeness, 0.9)", "--resume", expect=1).stderr
    touchstone(*command, "middle=quantile(closeness, 0.5)", "--resume")
    assert (tmp_path / "run.html").exists()
