"""A reader can tell that a report is the very file that its author signed."""

import subprocess

import pytest

import touchstone as api
from tests.support.command import envelope, touchstone
from touchstone.api.init import init


@pytest.fixture
def signed(tmp_path):
    init(tmp_path)
    for name in ("ada", "other"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    done = api.evaluate(
        tmp_path / "plan.yaml",
        tmp_path / "run",
        sign=tmp_path / "ada",
        archive=True,
        report=tmp_path / "r.pdf",
    )
    assert done.report_signature == tmp_path / "r.pdf.sig"
    return tmp_path


def refusal(directory, report="r.pdf", key="ada.pub"):
    return envelope("verify", report, "--signers", key, cwd=directory, expect=1)["problems"][0]["code"]


def test_only_the_unchanged_file_and_its_author_s_key_pass(signed):
    assert envelope("verify", "r.pdf", "--signers", "ada.pub", cwd=signed)["result"]["signer"] == "ada.pub"
    assert refusal(signed, key="other.pub") == "signer_untrusted"
    with (signed / "r.pdf").open("ab") as appended:
        appended.write(b"\n")
    assert refusal(signed) == "signature_invalid"
    (signed / "r.pdf.sig").unlink()
    assert refusal(signed) == "signature_missing"


def test_a_bundle_s_signature_is_no_report_s(signed):
    (signed / "run/MANIFEST.json").rename(signed / "forged.md")
    (signed / "run.sig").rename(signed / "forged.md.sig")
    assert refusal(signed, "forged.md") == "signature_invalid"


def test_a_report_never_passes_for_a_check_of_the_bundle(signed):
    for options in ((), ("--signers", "ada.pub", "--require", "recomputed")):
        touchstone("verify", "r.pdf", *options, cwd=signed, expect=2)


def test_a_signed_report_is_not_lost_to_an_unsigned_one_or_a_bad_key(signed):
    before = (signed / "r.pdf").read_bytes()
    for options in ((), ("--sign", "plan.yaml")):
        touchstone("report", "run.zip", "-o", "r.pdf", *options, cwd=signed, expect=1)
    assert (signed / "r.pdf").read_bytes() == before


def test_the_report_s_commands_work_and_never_trust_its_own_hash(signed):
    touchstone("report", "run.zip", "-o", "r.md", "--sign", "ada", cwd=signed)
    commands = [
        line.split()[1:]
        for line in (signed / "r.md").read_text().splitlines()
        if line.startswith("    touchstone")
    ]
    given = {"KEY.pub": "ada.pub", "HASH": api.verify(signed / "run").sha256}
    assert [command[1] for command in commands] == ["run.zip", "run.zip", "r.md"]
    for *words, placeholder in commands:
        assert envelope(*words, given[placeholder], cwd=signed)["ok"]
