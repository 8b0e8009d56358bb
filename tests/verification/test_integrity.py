import json
import os
import subprocess

import pytest

from tests.support.bundles import codes, edit_json, entries, refusal, reseal, results, rows_directory
from tests.support.command import shared
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.verify.authenticity import Trust
from touchstone.workflows.verify import opened


@pytest.fixture
def bundle(tmp_path):
    run = rows_directory(tmp_path / "run")
    for name in ("a/b", "a.txt", ".hidden", "Türkçe 中文"):
        (run / "attachments" / name).parent.mkdir(parents=True, exist_ok=True)
        (run / "attachments" / name).write_text(name)
    (run / "attachments/large").write_bytes(bytes(range(256)) * 20_000)
    seal(run)
    return run


def test_the_manifest_has_the_established_shape(bundle):
    manifest = json.loads((bundle / "MANIFEST.json").read_bytes())
    assert list(manifest) == [
        "bundle_format",
        "files",
        "run_ledger",
        "sealed_utc",
        "sha256",
        "touchstone_version",
    ]
    assert manifest["files"] == entries(bundle)
    paths = [entry["path"] for entry in manifest["files"]]
    assert paths.index("attachments/a/b") < paths.index("attachments/a.txt")


def test_jq_and_sha256sum_alone_check_a_bundle(bundle):
    script = """
        jq -r '.files[] | .sha256 + "  " + .path' MANIFEST.json | sha256sum --check --quiet
        jq -cjS .files MANIFEST.json | sha256sum
    """
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=bundle, capture_output=True, check=True
    )
    assert done.stdout.split()[0].decode() == verify(bundle).sha256


def test_every_failure_is_named_at_once(bundle):
    (bundle / "attachments/a.txt").unlink()
    (bundle / "attachments/a/b").write_text("a/c")
    (bundle / "added").write_text("")
    (bundle / "link").symlink_to("items.jsonl")
    edit_json(bundle / "MANIFEST.json", lambda manifest: manifest["files"][-1].update(size=1))
    verification = verify(bundle)
    assert {(problem.code, problem.path) for problem in verification.problems} == {
        ("bundle_hash_mismatch", "MANIFEST.json"),
        ("file_missing", "attachments/a.txt"),
        ("file_hash_mismatch", "attachments/a/b"),
        ("file_not_recorded", "added"),
        ("symlink", "link"),
        ("file_size_mismatch", "items.jsonl"),
    }
    assert (verification.level, verification.sha256) == (None, None)
    assert "passed" not in results(verification).values()


@pytest.mark.parametrize("name", ["items.jsonl", "MANIFEST.json"])
def test_a_link_to_the_right_content_still_fails(bundle, name):
    (bundle / name).symlink_to((bundle / name).rename(bundle.parent / "moved"))
    assert codes(verify(bundle)) == {"symlink"}


def test_a_pipe_is_never_opened(bundle):
    (bundle / "items.jsonl").unlink()
    os.mkfifo(bundle / "items.jsonl")
    assert codes(verify(bundle)) == {"symlink"}


@pytest.mark.parametrize(
    "path", ["../outside", "{tmp}/outside", "a/../items.jsonl", "./items.jsonl", "", "a\0"]
)
def test_a_path_that_leaves_the_bundle_is_refused(bundle, tmp_path, path):
    listed = entries(bundle)
    reseal(bundle, [*listed, listed[-1] | {"path": path.format(tmp=tmp_path)}])
    assert codes(verify(bundle)) == {"path_outside_bundle"}


def test_a_path_listed_twice_is_refused(bundle):
    assert codes(verify(reseal(bundle, entries(bundle) * 2))) == {"path_repeated"}


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"bundle_format": 2, "new": 1}, "bundle_format_unknown"),
        ({"bundle_format": 0}, "bundle_format_unknown"),
        ({"bundle_format": True}, "file_malformed"),
        ({"verified": "authentic"}, "file_malformed"),
        ({"run_ledger": "complete"}, "manifest_disagrees"),
    ],
)
def test_the_fields_outside_the_hash_are_still_checked(bundle, fields, code):
    assert codes(verify(reseal(bundle, **fields))) == {code}


def test_a_manifest_that_reads_two_ways_is_refused(bundle):
    path = bundle / "MANIFEST.json"
    path.write_text(path.read_text().replace("{", '{"files": [],', 1))
    assert codes(verify(bundle)) == {"duplicate_key"}


def test_the_expected_hash(bundle):
    sha256 = verify(bundle).sha256
    for typed in (sha256, f" {sha256.upper()}\n", f"sha256:{sha256}"):
        assert results(verify(bundle, expect=typed))["authentic"] == "passed"
    assert codes(verify(bundle, expect="0" * 64)) == {"unexpected_bundle"}
    for typed in ("", sha256[:12]):
        assert codes(refusal(verify, bundle, expect=typed)) == {"expect_malformed"}


def test_dropping_the_manifest_does_not_slip_past_an_expected_hash(bundle):
    sha256 = verify(bundle).sha256
    (bundle / "MANIFEST.json").unlink()
    assert codes(refusal(verify, bundle)) == {"bundle_error"}
    assert codes(refusal(opened(bundle, Trust(expect=sha256)).__enter__)) == {"bundle_error"}
    with opened(bundle) as contents:
        assert contents.verification is None


@pytest.mark.parametrize("name", ["golden-0.0.1", "golden-0.3.0"])
def test_the_existing_tools_bundles_are_intact_only(name):
    with opened(shared(f"data/bundles/{name}")) as contents:
        assert (contents.verification.level, contents.verification.kind) == ("intact", "foreign")
        assert "intact only" in contents.verification.conclusion
        whole = [
            each for each in contents.estimates.estimates if each.metric == "correct" and not each.stratum
        ]
        assert (sum(each.k for each in whole), sum(each.n for each in whole)) == (80, 120)
