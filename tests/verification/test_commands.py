import shutil

from tests.support.bundles import FIXTURES, edit_json, reseal
from tests.support.command import envelope, touchstone
from tests.support.notaries import Authority, new_signer, serving
from tests.support.runs_to_seal import graded, ran
from touchstone.api.plan import freeze
from touchstone.api.seal import seal
from touchstone.api.verify import verify


def test_from_a_stamped_plan_to_an_authentic_archive(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    signer, authority = new_signer(tmp_path / "keys"), Authority(tmp_path / "authority")
    with serving(authority.reply) as url:
        run = graded(tmp_path, timestamp=url)
        sealed = envelope("bundle", run, "--sign", signer.key, "--timestamp", url, "--archive")["result"]
    shutil.rmtree(run)
    trust = ("--signers", signer.allowed, "--tsa-cert", authority.root, "--expect", sealed["sha256"])
    printed = touchstone("verify", sealed["archive"], *trust, "--require", "authentic").stdout
    assert printed.splitlines()[-1].startswith("Level reached: authentic")
    assert "Signed by auditor@example.org" in printed
    assert "does not show that it had not been run before" in printed
    assert "was stamped at" not in printed


def test_a_plan_stamped_after_its_run_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with monkeypatch.context() as clock:
        clock.setattr("time.strftime", lambda *_: "2020-01-01T00:00:00Z")
        run = ran(tmp_path)
    authority = Authority(tmp_path / "authority")
    with serving(authority.reply) as url:
        freeze(tmp_path / "project/plan.yaml", tmp_path / "late", timestamp=url)
    shutil.copytree(tmp_path / "late/anchors", run / "anchors")
    seal(run)
    assert verify(run, tsa_cert=authority.root).caveats[-1].code == "plan_stamped_late"


def test_exit_codes_and_the_last_line(bundle):
    result = envelope("verify", bundle, "--require", "recomputed")["result"]
    assert (result["path"], result["level"], result["files"]) == (str(bundle), "recomputed", 16)
    short = touchstone("verify", bundle, "--require", "authentic", expect=3)
    assert short.stdout.splitlines()[-1].startswith("Level reached: recomputed")
    edit_json(bundle / "scorecard.json", lambda each: each["indicators"][0].update(level="\x1b[2JA"))
    failed = touchstone("verify", reseal(bundle), "--require", "consistent", expect=1)
    assert failed.stdout.splitlines()[-1].startswith("Level reached: none")
    assert "indicators[accuracy].level" in failed.stderr
    assert "\x1b" not in failed.stdout + failed.stderr


def test_a_requirement_is_not_met_by_an_import_unless_the_reader_expects_one():
    required = ("verify", FIXTURES / "format-1/import", "--require")
    assert "--allow-imported" in touchstone(*required, "recomputed", expect=3).stderr
    touchstone(*required, "recomputed", "--allow-imported")
    touchstone(*required, "intact")
