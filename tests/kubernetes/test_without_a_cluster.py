"""The parts that need no cluster: refusals, untrusted streams, and the reading of policies and statuses."""

import hashlib
import io
import socket
import sys
import tarfile
import time
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
import yaml

from tests.support.command import ROOT
from touchstone.backends.breaches import unit_end
from touchstone.backends.interface import Permissions
from touchstone.backends.kubernetes import identity
from touchstone.backends.kubernetes.backend import KubernetesBackend
from touchstone.backends.kubernetes.channel import Cut
from touchstone.backends.kubernetes.diagnosis import NEEDED, diagnose
from touchstone.backends.kubernetes.objects import Pod, Policy, Terminated
from touchstone.backends.kubernetes.pack_job import tampering
from touchstone.backends.kubernetes.pod_status import pack_ending
from touchstone.backends.kubernetes.policies import PolicyHistory, session_policies
from touchstone.backends.kubernetes.transfer import receive_directory, unpack
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError

DIGEST = "sha256:" + "a" * 64
PACK = LockedPack(id="qa", image=f"registry.test/qa@{DIGEST}", seeds=(1,), timeout_seconds=10)
KUBECONFIG = """current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:PORT"}}]
users: [{name: a, user: {token: private}}]
"""


@pytest.fixture(autouse=True)
def kubeconfig(tmp_path, monkeypatch):
    """Leads to a port that the test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        path = tmp_path / "kubeconfig"
        path.write_text(KUBECONFIG.replace("PORT", str(held.getsockname()[1])))
        monkeypatch.setenv("KUBECONFIG", str(path))
        monkeypatch.setattr("touchstone.backends.kubernetes.login._OWN_NAMESPACE", tmp_path / "absent")
        yield path


def refusal(*packs):
    with pytest.raises(TouchstoneError) as raised:
        KubernetesBackend(Permissions()).prepare(packs)
    assert "private" not in str(raised.value)
    return {problem.code: str(problem) for problem in raised.value.problems}


def test_a_local_image_and_a_missing_proxy_are_refused_together(monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_PROXY_IMAGE", "squid:latest")
    found = refusal(LockedPack(id="qa", image=DIGEST, seeds=(1,), egress=("api.example.test",)))
    assert "docker push" in found["image_not_pushed"] and "@sha256:" in found["proxy_image_missing"]


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes.client", None)
    assert "pip install 'touchstone-evidence[kubernetes]'" in refusal(PACK)["extra_missing"]


@pytest.mark.parametrize("content", [None, "", "[]", "users: [{token: private", "current-context: a"])
def test_an_unusable_kubeconfig_is_named_and_not_quoted(content, kubeconfig):
    kubeconfig.unlink() if content is None else kubeconfig.write_text(content)
    assert str(kubeconfig) in refusal(PACK)["kubeconfig_unusable"]


def test_an_unknown_context_and_a_bad_number_are_refused(monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_KUBE_CONTEXT", "mistyped")
    assert "mistyped" in refusal(PACK)["kubeconfig_unusable"]
    monkeypatch.setenv("TOUCHSTONE_KUBE_START_SECONDS", "10m")
    assert "TOUCHSTONE_KUBE_START_SECONDS" in refusal(PACK)["setting_invalid"]


def test_a_cluster_that_does_not_answer_is_not_ready():
    (found,) = diagnose()
    assert not found.ready and "does not answer" in found.detail


def test_doctor_asks_for_exactly_what_the_role_grants():
    (role,) = (
        it for it in yaml.safe_load_all((ROOT / "deploy/role.yaml").read_text()) if it["kind"] == "Role"
    )
    assert {name: tuple(rule["verbs"]) for rule in role["rules"] for name in rule["resources"]} == NEEDED


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, target, 4 * (kind == tarfile.REGTYPE)
            tar.addfile(member, io.BytesIO(b"data"))
    return stream.getvalue()


def file(name):
    return name, tarfile.REGTYPE, ""


@pytest.mark.parametrize(
    "members",
    [
        lambda outside: [file("../escaped")],
        lambda outside: [file(f"{outside}/escaped")],
        lambda outside: [("up", tarfile.SYMTYPE, str(outside)), file("up/escaped")],
        lambda outside: [("name", tarfile.SYMTYPE, f"{outside}/escaped"), file("name")],
        lambda outside: [("twin", tarfile.LNKTYPE, "../kubeconfig")],
        lambda outside: [file("twice"), file("twice")],
    ],
)
def test_no_member_reaches_outside_the_output(members, tmp_path):
    (tmp_path / "output").mkdir()
    with pytest.raises(Cut):
        unpack(io.BytesIO(archive(*members(tmp_path))), tmp_path / "output")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kubeconfig", "output"]
    assert (tmp_path / "kubeconfig").stat().st_nlink == 1


class Recording:
    """The far end of a channel: it announces the hash of what it sent, and other bytes may arrive."""

    def __init__(self, sent, arrived):
        self.stderr = f"{hashlib.sha256(sent).hexdigest()}  -\n".encode()
        self.pending = [arrived[at : at + 700] for at in range(0, len(arrived), 700)]

    def receive(self, seconds=None):
        if not self.pending:
            raise Cut("closed")
        return self.pending.pop(0)


def test_only_the_bytes_that_were_sent_pass(tmp_path):
    sent, output = archive(file("a"), file("b")), tmp_path / "output"
    output.mkdir()
    for arrived in (sent[:1024], archive(file("a")), sent.replace(b"data", b"date"), sent[:-1]):
        with pytest.raises(Cut):
            receive_directory(Recording(sent, arrived), output)
        assert list(output.iterdir()) == []
    receive_directory(Recording(sent, sent), output)
    assert {path.name: path.read_text() for path in output.iterdir()} == {"a": "data", "b": "data"}


def policy(name, selector, **spec):
    spec = {"podSelector": selector, "policyTypes": ["Ingress", "Egress"]} | spec
    return msgspec.convert({"metadata": {"name": name, "uid": name, "generation": 1}, "spec": spec}, Policy)


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("selector", "spec", "opens"),
    [
        ({}, {"egress": [{}]}, True),
        ({}, {"ingress": [{}]}, True),
        ({}, {}, False),
        ({}, {"egress": [{}], "policyTypes": ["Ingress"]}, False),
        ({"matchLabels": {"app": "web"}}, {"egress": [{}]}, False),
        ({"matchLabels": {identity.SESSION: "s"}}, {"egress": [{}]}, True),
        (expression("app", "NotIn", "web"), {"egress": [{}]}, True),
        (expression("app", "DoesNotExist"), {"egress": [{}]}, True),
        (expression("app", "Exists"), {"egress": [{}]}, False),
        (expression(identity.SESSION, "In", "s", "t"), {"egress": [{}]}, True),
    ],
)
def test_a_policy_that_allows_a_pack_anything_is_a_breach_even_after_it_has_gone(selector, spec, opens):
    labels, history, began = {identity.SESSION: "s"}, PolicyHistory(), time.monotonic()
    deny = session_policies("s", Pod())[0]
    history.notice(msgspec.convert(deny, Policy), gone=False)
    history.notice(policy("other", selector, **spec), gone=False)
    history.notice(policy("other", selector, **spec), gone=True)
    assert bool(history.breach(labels, began)) == opens
    assert history.breach(labels, time.monotonic() + 1) is None


@pytest.mark.parametrize(
    ("reason", "code", "seconds", "termination"),
    [
        ("Completed", 0, 10, "exited"),
        ("Error", 137, 3, "exited"),
        ("Completed", 0, 11, "timeout"),  # it answered SIGTERM with success
        ("OOMKilled", 0, 3, "out_of_memory"),
        ("ContainerStatusUnknown", 137, 3, "lost"),
    ],
)
def test_an_exit_is_the_packs_own_unless_the_node_says_otherwise(reason, code, seconds, termination):
    began = datetime(2026, 1, 1, tzinfo=UTC)
    end = Terminated(reason, exit_code=code, started_at=began, finished_at=began + timedelta(seconds=seconds))
    assert unit_end(pack_ending(end, PACK), "pod", enforced=True).termination == termination


@pytest.mark.parametrize(
    ("pack", "others", "named"),
    [
        ({"image": f"mirror.test/qa@{DIGEST}"}, [], None),
        ({"image": "registry.test/qa:latest"}, [], "qa:latest"),
        ({}, [{"name": "mesh"}], "mesh"),
        ({"volumeMounts": [{"mountPath": "/var/run/secrets/cloud"}]}, [], "/var/run/secrets/cloud"),
    ],
)
def test_what_a_webhook_changed_is_named(pack, others, named):
    containers = [{"name": "pack", "image": PACK.image} | pack, {"name": "collector"}, *others]
    pod = msgspec.convert({"spec": {"initContainers": [{"name": "gate"}], "containers": containers}}, Pod)
    assert tampering(pod, PACK) is None if named is None else named in tampering(pod, PACK)
