"""Engines as their clients describe them, and what `doctor` makes of that."""

import json
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.support.command import envelope, touchstone
from touchstone.backends.containers import host_firewall, options, proxy_settings
from touchstone.backends.containers.engine import Engine, Traits
from touchstone.backends.doctor import doctor
from touchstone.backends.images import local_manifest, obtain
from touchstone.errors import TouchstoneError

INFO = {"ServerVersion": "27.0", "NCPU": 4, "CpuCfsQuota": True, "MemoryLimit": True, "PidsLimit": True}


@pytest.fixture
def docker(tmp_path, monkeypatch):
    """Puts a stand-in for the docker command alone on PATH. It notes each call in `calls`."""
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)

    def install(info, context="unix:///run/docker.sock", answers=None):
        said = {"context*": context, "info*": json.dumps(info)} | (answers or {})
        cases = " ".join(f"{call}) echo {shlex.quote(text)};;" for call, text in said.items())
        (tmp_path / "docker").write_text(
            f'#!/bin/sh\necho $1 >> {tmp_path}/calls\ncase "$*" in {cases} esac\n'
        )
        (tmp_path / "docker").chmod(0o755)
        return Engine("docker")

    return install


def test_on_a_bare_machine_everything_missing_has_a_remedy(tmp_path):
    bare = {"PATH": str(tmp_path)}
    checks = {check["name"]: check for check in envelope("doctor", env=bare)["result"]["checks"]}
    assert list(checks) == ["local", "docker", "podman", "kubernetes", "ssh-keygen"]
    assert all(not check["ready"] and check["remedy"] for check in checks.values())
    assert "apt install bubblewrap" in " ".join(touchstone("doctor", env=bare).stdout.split())


def test_the_backend_named_in_the_environment_is_also_the_one_that_freeze_asks(tmp_path):
    (tmp_path / "plan.yaml").write_text(
        "{plan_name: p, access_tier: t, systems: {}, packs: [{id: qa, image: qa}]}"
    )
    chosen = {"PATH": str(tmp_path), "TOUCHSTONE_BACKEND": "podman"}
    assert "no podman command" in touchstone("freeze", "plan.yaml", cwd=tmp_path, env=chosen, expect=1).stderr


def test_no_cluster_is_contacted_unless_asked(docker, monkeypatch):
    diagnosis = pytest.importorskip("touchstone.backends.kubernetes.diagnosis")
    asked = []
    monkeypatch.setattr(diagnosis, "diagnose", lambda: asked.append(True) or [])
    doctor()
    assert not asked
    doctor(kubernetes=True)
    assert asked


@pytest.mark.parametrize(
    ("remote", "by_variable"),
    [("ssh://private@engine.test", True), ("ssh://private@engine.test", False), ("engine.test:2375", True)],
)
def test_a_remote_engine_is_refused_without_being_contacted(
    remote, by_variable, docker, tmp_path, monkeypatch
):
    engine = docker(INFO) if by_variable else docker(INFO, context=remote)
    if by_variable:
        monkeypatch.setenv("DOCKER_HOST", remote)
    with pytest.raises(TouchstoneError, match="remote engine") as raised:
        engine.traits  # noqa: B018
    assert "private" not in str(raised.value)
    assert local_manifest("qa:1") is None
    assert not next(line for line in doctor() if line.name == "docker").ready
    assert by_variable != (tmp_path / "calls").exists()
    assert by_variable or set((tmp_path / "calls").read_text().split()) == {"context"}


@pytest.mark.parametrize(
    ("said", "remedy"), [("Cannot connect", "Start it"), ("permission denied", "docker group")]
)
def test_an_engine_that_does_not_answer_gets_the_right_remedy(said, remedy, docker):
    docker({"ServerErrors": [said]})
    assert remedy in next(line for line in doctor() if line.name == "docker").remedy


def test_limits_that_an_engine_lacks_are_reported(docker):
    traits = docker(INFO | {"CpuCfsQuota": False, "SecurityOptions": ["name=rootless"]}).traits
    assert (traits.user, traits.unenforced_limits) == ("0:0", ("cpus",))
    assert "cannot limit cpus" in next(line for line in doctor() if line.name == "docker limits").detail


def test_an_image_that_the_containerd_store_has_unnamed_is_found_by_its_digest(docker, tmp_path):
    digest = f"sha256:{'a' * 64}"
    engine = docker(INFO, answers={f"image*\\ {digest}": json.dumps([{"Id": digest, "RepoDigests": []}])})
    assert obtain(engine, f"qa@{digest}")["Id"] == digest
    assert "pull" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(("platform", "named"), [("linux", True), ("darwin", False)])
def test_the_gateway_stands_for_the_host_only_where_no_virtual_machine_is_between(
    platform, named, docker, monkeypatch
):
    bridge = [{"Driver": "bridge", "IPAM": {"Config": [{"Gateway": "172.17.0.1"}]}}]
    engine = docker(INFO, answers={"network*": json.dumps(bridge)})
    monkeypatch.setattr(sys, "platform", platform)
    assert (
        "--add-host=host.docker.internal:172.17.0.1" in proxy_settings.uplink(engine, ()).options
    ) == named


def test_an_engine_that_cannot_see_the_work_directory_gets_the_right_remedy(docker):
    said = 'invalid mount config for type "bind": bind source path does not exist: /home/a/output'
    assert "TOUCHSTONE_WORK_DIR" in docker(INFO).failure("create", said).problems[0].remedy


def test_under_selinux_mounts_are_relabelled():
    docker, podman = (Traits(podman=podman, version="1", cpus=1, selinux=True) for podman in (False, True))
    assert options.bind(docker, Path("/a,b"), "/output", writable=True) == "--volume=/a,b:/output:Z"
    assert options.bind(docker, Path("/a"), "/input/q") == "--volume=/a:/input/q:ro,z"
    assert options.bind(podman, Path("/a:b"), "/input/q").endswith(
        "/a:b,target=/input/q,readonly,relabel=shared"
    )
    with pytest.raises(TouchstoneError, match="colon"):
        options.bind(docker, Path("/a:b"), "/output")


@pytest.mark.parametrize(("setting", "refused"), [("0", True), ("2", False)])
def test_a_host_that_would_take_datagrams_from_a_pack_is_refused(
    setting, refused, docker, tmp_path, monkeypatch
):
    (tmp_path / "conf/default").mkdir(parents=True)
    (tmp_path / "conf/default/rp_filter").write_text(setting)
    monkeypatch.setattr(host_firewall, "_INTERFACES", tmp_path / "conf")
    engine = docker(INFO, answers={"network*": json.dumps([{"Driver": "bridge", "Id": "out-of-sight"}])})
    line = next(line for line in doctor() if line.name == "docker proxy")
    assert (line.ready, "rp_filter=2" in line.remedy) == (not refused, refused)
    with pytest.raises(TouchstoneError, match="rp_filter=2") if refused else nullcontext():
        host_firewall.keep_datagrams_out(engine, "internal")
