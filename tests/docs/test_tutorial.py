"""What the tutorial's reader may get wrong, and the page that needs language models."""

import json
import shutil
import subprocess
import zipfile

import pytest

import touchstone as api
from tests.docs.test_examples import FENCE, run_page
from tests.support.command import ROOT, environment, touchstone
from tests.support.images import base_image
from tests.support.real_model.serving import LARGER, SMALL, model_network
from touchstone.workflows.demo import demo


def test_an_unpacked_archive_and_a_wrong_key_are_explained(tmp_path):
    for name in ("author", "other"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    archive = api.seal(demo(tmp_path / "theirs").path, sign=tmp_path / "author", archive=True).archive
    with zipfile.ZipFile(archive) as members:
        members.extractall(tmp_path / "copy")
    assert "Did you mean copy/bundle?" in touchstone("verify", "copy", cwd=tmp_path, expect=1).stderr
    [problem] = api.verify(archive, signers=tmp_path / "other.pub").problems
    assert problem.code == "signer_untrusted" and "not from whoever sent the bundle" in problem.remedy


def test_the_readme_grades_a_table_of_results(tmp_path):
    rows = "".join(f"{item},{item % 10 > 0}\n" for item in range(200))
    (tmp_path / "results.csv").write_text("id,correct\n" + rows)
    [script] = [body for *_, body in FENCE.findall((ROOT / "README.md").read_text()) if "results.csv" in body]
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment(), check=True)
    [verdict] = json.loads((tmp_path / "run/scorecard.json").read_text())["indicators"]
    assert (verdict["level"], api.verify(tmp_path / "run").level) == ("pass", "recomputed")


@pytest.mark.real_model
def test_the_gate_between_two_real_models(tmp_path):
    with model_network(tmp_path / "servers") as network:
        network.serve(LARGER)
        network.serve(SMALL)
        shutil.copy(network.certificate, tmp_path / "ca.pem")
        run_page(ROOT / "docs/tutorial/model-gate.md", tmp_path, BASE_IMAGE=base_image())
    print((tmp_path / "change.md").read_text())
    for run, model in (("baseline", "360m"), ("candidate", "135m")):
        log = (tmp_path / run / "runs/qa-0/qa-0.egress.log").read_text().splitlines()
        assert {line.split(" ", 1)[1] for line in log} == {
            f"smollm2-{model}-instruct.models.test 8443 allowed"
        }
