"""What the cluster and the network can do to a unit. Each is made to happen."""

import hashlib
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.cluster import pinned_probe
from tests.support.conformance import WAIT
from tests.support.rig import eventually
from touchstone.backends.kubernetes import jobs
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Pod, Policy
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.backends.kubernetes.watch import Watch
from touchstone.contracts.manifest import Resources
from touchstone.errors import TouchstoneError
from touchstone.files.digest import walk

pytestmark = pytest.mark.kubernetes

CLOSED = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": {"podSelector": {}}}


@pytest.fixture(autouse=True)
def no_second_pull(monkeypatch):
    monkeypatch.setattr("touchstone.backends.kubernetes.observer._RETRIES_SECONDS", 1)


def impatient(rig):
    """Only once the first pods are up, which on a busy machine takes longer than this."""
    assert rig.facts
    observer = rig.backend._session.observer
    observer.settings = replace(observer.settings, start_seconds=25)
    return rig


def test_an_evicted_pod_is_called_evicted_and_is_not_replaced(namespace, rig, tmp_path):
    with rig.running(tmp_path, WAIT) as trial:
        pod = namespace.pod()
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
        path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
        namespace.kubectl("create", "--raw", path, "-f", "-", stdin=eviction)
        eventually(lambda: trial.end)
    assert (trial.end.termination, trial.end.exit_code) == ("evicted", None)
    assert "EvictionByEvictionAPI" in trial.end.detail
    created = [it for it in namespace.objects("events") if it["reason"] == "SuccessfulCreate"]
    assert sum("probe-0" in event["message"] for event in created) == 1


def test_a_pod_that_cannot_start_says_why(namespace, rig, tmp_path):
    absent = pinned_probe().partition("@")[0] + "@sha256:" + "0" * 64
    causes = {
        "image cannot be pulled": {"image": absent},
        "Insufficient memory": {"resources": Resources(memory_mb=10_000_000)},
        "entrypoint could not be started": {"image": os.environ["TOUCHSTONE_KUBE_HELPER_IMAGE"]},
    }
    impatient(rig)
    with ThreadPoolExecutor() as pool:
        trials = list(pool.map(lambda fields: rig.run(tmp_path, "tell(0)", **fields), causes.values()))
    for cause, trial in zip(causes, trials, strict=True):
        assert trial.end.termination == "not_started" and cause in trial.end.detail, trial.end
        assert namespace.leftovers(trial.unit.run_label) == []


def test_a_pod_that_admission_refuses_says_why(namespace, rig, tmp_path):
    assert rig.facts
    spec = {"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]}
    namespace.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": spec})
    end = rig.run(tmp_path, "tell(0)").end
    assert end.termination == "not_started" and "maximum memory usage per Container is 1Gi" in end.detail


def test_units_take_turns_under_a_quota(namespace, rig, tmp_path):
    assert rig.facts
    spec = {"hard": {"limits.memory": "3Gi"}}  # the listener, and one pack of 2 GiB
    namespace.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "one"}, "spec": spec})
    namespace.kubectl("wait", "resourcequota/one", "--for=jsonpath={.status.used}", "--timeout=60s")
    with ThreadPoolExecutor() as pool:
        told = pool.map(lambda _: rig.run(tmp_path, "import time; time.sleep(8); tell(1)").told, range(2))
        assert list(told) == [1, 1]
    assert any("exceeded quota" in event["message"] for event in namespace.objects("events"))


def test_a_helper_image_that_cannot_be_pulled_refuses_the_run(namespace, rig, monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_KUBE_HELPER_IMAGE", f"{os.environ['TEST_REGISTRY']}/absent:1")
    with pytest.raises(TouchstoneError, match=r"cannot be pulled.*TOUCHSTONE_KUBE_HELPER_IMAGE"):
        rig.backend.prepare([])
    assert namespace.names() == []


def test_a_timeout_is_kept_by_the_kubelet_and_the_output_so_far_comes_back(rig, tmp_path):
    trial = rig.run(tmp_path, f"tell('so far'); {WAIT}", timeout_seconds=2)
    assert trial.end.termination == "timeout"
    assert (trial.unit.output / "told.json").read_text() == '"so far"'


def test_a_unit_that_ends_while_the_watch_is_down_is_collected(relay, namespace, rig, tmp_path):
    code = "import time; print('ready', flush=True); time.sleep(5); print('late'); tell('done')"
    with rig.running(tmp_path, code) as trial:
        relay.down = True
        relay.cut()
        ended = (
            "--for=jsonpath={.status.containerStatuses[?(@.name=='pack')].state.terminated.reason}=Completed"
        )
        namespace.kubectl("wait", f"pod/{namespace.pod()}", ended, "--timeout=60s")
        relay.down = False
        eventually(lambda: trial.end)
    assert trial.told == "done"
    assert trial.log.startswith(b"ready\nlate\n") and b"watch on the cluster was dropped" in trial.log


def test_a_cluster_that_stays_away_stops_the_run_and_leaves_the_unit(
    relay, namespace, rig, tmp_path, monkeypatch
):
    for module in ("watch", "cluster"):
        monkeypatch.setattr(f"touchstone.backends.kubernetes.{module}.OUTAGE_SECONDS", 1)
    with (
        pytest.raises(TouchstoneError, match=r"does not answer.*--resume"),
        rig.running(tmp_path, WAIT) as trial,
    ):
        relay.down = True
        relay.cut()
        eventually(lambda: any(watch.failure for watch in rig.backend._session.observer._watches))
        time.sleep(1)
    relay.down = False
    assert rig.open(rig.permissions).survivors(trial.unit.run_label) == {("probe-0", 1)}


def test_an_expired_watch_lists_again_in_pages_and_misses_no_change(namespace, monkeypatch):
    monkeypatch.setattr("touchstone.backends.kubernetes.cluster.PAGE", 2)
    for name in "abcde":
        namespace.create(CLOSED | {"metadata": {"name": name}})
    gone = {}
    cluster = Cluster(KubeSettings.from_environment())
    watch = Watch(cluster, "networkpolicies", Policy, lambda it, went: gone.update({it.metadata.name: went}))
    assert gone == dict.fromkeys("abcde", False)
    namespace.kubectl("delete", "networkpolicy", "c")
    watch.version = "1"  # older than anything that the server still holds
    watch.start()
    eventually(lambda: gone["c"])
    namespace.create(CLOSED | {"metadata": {"name": "f"}})
    eventually(lambda: "f" in gone)
    watch.close()
    assert watch.drops >= 1 and namespace.calls().count(("list", "networkpolicies")) == 3 + 2


def test_a_bookmark_moves_a_watch_on_and_is_no_drop(namespace, monkeypatch):
    monkeypatch.setattr("touchstone.backends.kubernetes.watch._RENEW_SECONDS", 5)
    watch = Watch(Cluster(KubeSettings.from_environment()), "pods", Pod, print, labelSelector="absent")
    listed, others = watch.version, threading.enumerate()
    watch.start()
    (following,) = (
        each for each in threading.enumerate() if each.name == "watch pods" and each not in others
    )
    pod = jobs.helper_pod(os.environ["TOUCHSTONE_KUBE_HELPER_IMAGE"], "true")
    namespace.create(jobs.job("unwatched", {}, None, pod))
    eventually(lambda: watch.drops or watch.version != listed)
    watch.close()
    following.join(60)
    assert watch.drops == 0


def test_a_cut_stream_is_sent_again_and_never_passes_as_whole(relay, rig, tmp_path):
    content = os.urandom(6 << 20)
    (tmp_path / "large").write_bytes(content)
    copy = "(OUTPUT / 'copy').write_bytes((INPUT / 'large').read_bytes()); print('ready', flush=True)"
    relay.budgets = [2 << 20]
    with rig.running(
        tmp_path, f"{copy}; import time; time.sleep(4)", inputs={"large": tmp_path / "large"}
    ) as trial:
        assert relay.budgets == []
        relay.budgets = [2 << 20]
        eventually(lambda: trial.end)
    assert (trial.end.termination, relay.budgets) == ("exited", [])
    assert (
        hashlib.sha256((trial.unit.output / "copy").read_bytes()).digest() == hashlib.sha256(content).digest()
    )

    relay.budgets = [2 << 20] * 10
    trial = rig.run(tmp_path, "tell(0); (OUTPUT / 'large').write_bytes(bytes(6 << 20))")
    assert trial.end.termination == "lost" and "did not arrive whole" in trial.end.detail
    assert list(trial.unit.output.iterdir()) == []


def test_links_and_special_files_come_back_as_irregular_and_all_else_as_it_was(rig, tmp_path):
    code = """
        import socket
        os.chdir(OUTPUT); tell(0)
        os.symlink("/etc/passwd", "link"); os.symlink("..", "up"); os.mkfifo("pipe")
        socket.socket(socket.AF_UNIX).bind("socket")
        deep = Path(*["é" * 60] * 3); deep.mkdir(parents=True); (deep / "-a\\nb").write_text("deep")
        Path("closed").write_text("closed"); os.link("closed", "twin"); os.chmod("closed", 0); deep.chmod(0)
    """
    output = rig.run(tmp_path, code).unit.output
    tree = walk(output)
    assert tree.irregular == ["link", "pipe", "socket", "up"]
    assert not any(path.is_symlink() for path in output.iterdir())
    assert [(output / path).read_text() for path in tree.regular] == ["closed", "0", "closed", "deep"]


def test_the_cluster_removes_an_abandoned_run_and_not_a_live_one(namespace, rig, tmp_path, monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_KUBE_KEEP_SECONDS", "12")
    with rig.running(tmp_path, WAIT) as trial:
        time.sleep(14)
        assert trial.end is None
        keepers = rig.backend._session.keepers
        keepers.close()  # as when the harness is killed
        eventually(lambda: trial.end)
    eventually(lambda: time.sleep(1) or not namespace.names("pods,secrets"))
    assert len(namespace.names("networkpolicies")) == 3

    an_hour_later = json.dumps({"spec": {"activeDeadlineSeconds": 1}})
    namespace.kubectl("patch", "job", keepers.policies.metadata.name, "--patch", an_hour_later)
    eventually(lambda: time.sleep(1) or not namespace.names())
