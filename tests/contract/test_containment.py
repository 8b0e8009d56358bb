"""A manifest's allowlist, from the image to the run's record, on Docker."""

import json
import shutil

import pytest

from tests.support.conformance import WAIT
from tests.support.engines import engine_rig
from tests.support.images import output_of, pack_image
from tests.support.uplink import closed_uplink
from touchstone.backends.containers.leftovers import RUN_LABEL

pytestmark = pytest.mark.containers

KNOCK = """
import http.client, urllib.parse
for host in ('api.example.test', 'other.example.test'):
    proxy = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ['HTTPS_PROXY']).netloc)
    proxy.request('CONNECT', f'{host}:443')
    proxy.getresponse()
rows()
"""


@pytest.fixture(scope="module", autouse=True)
def _uplink(tmp_path_factory):
    with closed_uplink("docker", tmp_path_factory.mktemp("uplink")):
        yield


def test_the_hosts_that_an_image_declares_are_the_ones_allowed_and_the_run_says_so(project):
    source = shutil.copytree(project.root / "pack", project.root / "allowlisted")
    manifest = source / "manifest.yaml"
    manifest.write_text(manifest.read_text().replace("system_endpoints: true", "egress: [api.example.test]"))
    project.freeze(KNOCK, image=pack_image(source))
    assert project.run().complete
    lines = (project.out / "runs/qa-0/qa-0.egress.log").read_text().splitlines()
    assert sorted(line.split(" ", 1)[1] for line in lines) == [
        "api.example.test 443 allowed",
        "other.example.test 443 denied",
    ]
    assert json.loads((project.out / "environment.json").read_text())["egress_enforced"] is True


def test_the_packs_network_is_an_internal_one(tmp_path):
    """Asked of the engine, since the bridge's lack of an address would hide the loss of this guard."""
    with engine_rig("docker").running(tmp_path, WAIT, egress=("api.example.test",)) as trial:
        chosen = f"--filter=label={RUN_LABEL}={trial.unit.run_label}"
        assert output_of("docker", "network", "ls", chosen, "--format={{.Internal}}") == "true"
