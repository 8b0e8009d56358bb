"""Bundles of each format, which all later code must verify."""

import shutil

import pytest

from tests.support.bundles import FIXTURES, codes, edit_json, refusal, reseal, sha256, unsealed_copy
from tests.support.forging import edit_lines
from tests.support.logs import KEY
from touchstone.api.estimate import estimate
from touchstone.api.report import report
from touchstone.api.seal import seal
from touchstone.api.verify import verify

PEER = FIXTURES / "touchstone-dqi-0.8.0"
each_format = pytest.mark.parametrize(
    "kept", [FIXTURES / "format-1", FIXTURES / "format-2"], ids=lambda path: path.name
)


@each_format
def test_a_signed_and_stamped_run(kept):
    verification = verify(kept / "run", signers=kept / "allowed_signers", tsa_cert=kept / "tsa-root.pem")
    assert (verification.problems, verification.level) == ((), "authentic")
    assert verification.timestamps["lock"] <= verification.timestamps["bundle"]


@each_format
def test_an_archive_with_a_prior(kept):
    verification = verify(kept / "with-prior.zip", inputs=[kept / "run"])
    assert (verification.problems, verification.level) == ((), "recomputed")


@pytest.mark.parametrize(
    "name", ["format-1/comparison", "format-2/comparison", "format-2/ranking", "format-2/trend"]
)
def test_a_comparison(name):
    bundle = FIXTURES / name
    verification = verify(bundle, inputs=[bundle.with_name("run"), bundle.with_name("with-prior.zip")])
    assert (verification.problems, verification.level) == ((), "recomputed")


@each_format
def test_an_import(kept):
    verification = verify(kept / "import")
    assert (verification.problems, verification.level, verification.kind) == ((), "recomputed", "import")
    assert "nothing ties them to a run" in verification.conclusion


def test_a_full_bundle_of_the_existing_tool_is_intact_only(tmp_path):
    verification = verify(PEER)
    assert (verification.level, verification.kind) == ("intact", "foreign")
    assert "intact only" in verification.conclusion
    assert seal(unsealed_copy(PEER, tmp_path / "again")).sha256 == verification.sha256


def test_its_lock_is_still_held_against_its_hash(tmp_path):
    bundle = shutil.copytree(PEER, tmp_path / "bundle")
    edit_json(bundle / "plan.lock.json", lambda lock: lock.update(access_tier="white_box"))
    assert codes(verify(reseal(bundle))) == {"plan_hash_mismatch"}


@pytest.mark.filterwarnings("ignore:.*has been removed")
def test_its_run_estimated_here_is_recomputed_apart(tmp_path):
    run = unsealed_copy(PEER, tmp_path / "run")
    estimate(run)
    seal(run)
    verification = verify(run)
    assert (verification.level, verification.checks[2].result) == ("intact", "passed")


def test_a_key_in_its_lock_is_neither_sealed_nor_reported(tmp_path):
    run = unsealed_copy(PEER, tmp_path / "run")
    edit_json(run / "plan.lock.json", lambda lock: lock["packs"][0]["params"].update(api_key=KEY))
    plan_hash = sha256((run / "plan.lock.json").read_bytes())
    (run / "PLAN.sha256").write_text(plan_hash)
    edit_lines(run / "ledger/RUNLOG.jsonl", lambda events: events[0].update(plan_hash=plan_hash))
    assert codes(refusal(seal, run)) == {"credential_in_plan"}
    report(run, out=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("(withheld)" in page, KEY in page) == (True, False)
