"""What only a container engine can get wrong."""

import json
import shutil
import subprocess

import pytest

from tests.support.conformance import WAIT
from tests.support.engines import engine_rig
from tests.support.images import output_of, pack_image
from tests.support.rig import eventually, probe_image
from touchstone.backends.containers.engine import Engine
from touchstone.backends.containers.leftovers import RUN_LABEL, removal
from touchstone.backends.images import pin_image
from touchstone.contracts.manifest import Resources
from touchstone.errors import TouchstoneError

pytestmark = pytest.mark.containers


def container_of(engine, trial):
    return output_of(engine, "ps", "--quiet", f"--filter=label={RUN_LABEL}={trial.unit.run_label}")


def test_the_engine_keeps_no_log_runs_no_health_check_and_limits_the_cpus(engine, tmp_path):
    rig = engine_rig(engine)
    with rig.running(tmp_path, WAIT, resources=Resources(cpus=0.5)) as trial:
        (found,) = Engine(engine).inspect("container", container_of(engine, trial))
        logs = subprocess.run([engine, "logs", found["Id"]], capture_output=True)
    assert found["HostConfig"]["LogConfig"]["Type"] == "none" and b"ready" not in logs.stdout
    assert found["Config"].get("Healthcheck", {"Test": ["NONE"]})["Test"] == ["NONE"]
    assert found["HostConfig"]["NanoCpus"] == (0 if "cpus" in rig.facts.unenforced_limits else 500_000_000)


def test_more_cpus_than_the_machine_has_is_no_error(engine, tmp_path):
    assert engine_rig(engine).run(tmp_path, "tell(0)", resources=Resources(cpus=4096)).told == 0


def test_the_clients_proxy_settings_stay_out(engine, tmp_path, monkeypatch):
    rig = engine_rig(engine)
    address = "http://user:private@proxy.test:1"
    proxies = dict.fromkeys(("httpProxy", "httpsProxy", "ftpProxy", "allProxy", "noProxy"), address)
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": proxies}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("https_proxy", address)
    assert "private" not in rig.run(tmp_path, "tell(str(os.environ))").told
    plain = output_of(engine, "create", "--network=none", rig.image)
    (unguarded,) = Engine(engine).inspect("container", plain)
    output_of(engine, "rm", "--volumes", plain)
    assert "private" in str(unguarded["Config"]["Env"])


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "unguarded"])
def test_what_podman_is_set_to_mount_in_every_container_stays_out(guarded, tmp_path, monkeypatch):
    (tmp_path / "subscription").mkdir()
    (tmp_path / "subscription/key").touch()
    (tmp_path / "mounts.conf").write_text(f"{tmp_path}/subscription:/run/secrets\n")
    # The option names a list in place of the machine's own, which a test must not change.
    client = f'#!/bin/sh\nexec {shutil.which("podman")} --default-mounts-file={tmp_path}/mounts.conf "$@"\n'
    (tmp_path / "podman").write_text(client)
    (tmp_path / "podman").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    if not guarded:
        monkeypatch.setattr(
            Engine, "starting", lambda self, name: [self.executable, "start", "--attach", name]
        )
    assert engine_rig("podman").run(tmp_path, "tell(os.path.exists('/run/secrets/key'))").told != guarded


def test_volumes_over_the_usual_places_change_nothing(engine, tmp_path):
    (tmp_path / "Dockerfile").write_text(
        "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nVOLUME /output/ /input /tmp /a,b\n"
    )
    tag = pack_image(tmp_path, "localhost/touchstone-test-volumes", engine=engine, base=probe_image(engine))
    (tmp_path / "q").write_text("questions")
    code = "tell([(INPUT / 'q').read_text(), works(Path('/a,b/file').touch), works(Path('/tmp/file').touch)])"
    rig = engine_rig(engine)
    trial = rig.run(tmp_path, code, image=pin_image(tag, engine).image, inputs={"q": tmp_path / "q"})
    assert trial.told == ["questions", False, True]
    assert rig.leftovers(trial.unit.run_label) == []


def test_a_secret_that_would_steer_the_client_is_refused_and_not_shown(engine, tmp_path):
    with pytest.raises(TouchstoneError, match="another name") as raised:
        engine_rig(engine).run(tmp_path, "", secrets={"DOCKER_CONFIG": "private\nlines"})
    assert "private" not in str(raised.value)


def test_a_container_that_somebody_removes_is_no_success(engine, tmp_path):
    with engine_rig(engine).running(tmp_path, WAIT) as trial:
        output_of(engine, *removal(Engine(engine), "container", container_of(engine, trial)))
        eventually(lambda: trial.end)
    assert (trial.end.termination, trial.end.exit_code) in (("lost", None), ("exited", 137))


def test_an_engine_that_goes_away_is_a_clear_error(engine, tmp_path, monkeypatch):
    rig, cleaner = engine_rig(engine), engine_rig(engine).backend
    cleaner.prepare([])
    gone, client = tmp_path / "gone", tmp_path / engine
    refusal = f"if [ -e '{gone}' ]; then echo Cannot connect >&2; exit 1; fi"
    client.write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which(engine)} "$@"\n')
    client.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(TouchstoneError, match="--resume") as raised, rig.running(tmp_path, WAIT) as trial:
        gone.touch()
    assert raised.value.problems[0].code == "engine_unavailable"
    cleaner.clean_up(trial.unit.run_label)
    gone.unlink()
    assert rig.leftovers(trial.unit.run_label) == []
