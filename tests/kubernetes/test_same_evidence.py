"""The installed command, on Docker and on the cluster."""

import json
import subprocess
import time

import pytest

from tests.support.cluster import example_lock, published
from tests.support.command import BIN, ROOT, envelope, environment, touchstone
from tests.support.images import one_at_a_time, pack_image
from tests.support.rig import eventually
from touchstone.backends.kubernetes.diagnosis import diagnose

pytestmark = pytest.mark.kubernetes

UNITS = 3
JOBS = UNITS + 1  # with the listing
# On the cluster, where a pod is named after its unit, the second unit waits to be let go.
HOLDING = r"""ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ENTRYPOINT ["sh", "-c", "while grep -q qa-1- /etc/hostname && ! test -e /tmp/go; do sleep 0.5; done; \
    exec python3 /app/run.py \"$@\"", "sh"]
"""


# On the cluster, the first attempt stalls after its twelfth row.
STALLING = r"""ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN sed -i 's/row = examine/len(wanted) == 20 and item_id[-2:] == "13" and os.system("sleep 300"); &/' /app/run.py
"""


def frozen(place, dockerfile=None, units=UNITS):
    with one_at_a_time("example"):
        image = pack_image(ROOT / "packs/example_pack")
        if dockerfile:
            (place / "Dockerfile").write_text(dockerfile)
            image = pack_image(place, "localhost/touchstone-test-holding:latest", base=image)
        return example_lock(place, published(image), units)


def on_docker(lock):
    touchstone("run", lock, "-o", lock.parent / "docker")
    return verified_items(lock.parent / "docker")


def verified_items(out):
    for command in ("estimate", "bundle", "verify"):
        touchstone(command, out)
    return (out / "items.jsonl").read_bytes()


def ledger(out, event):
    lines = (out / "ledger/RUNLOG.jsonl").read_text().splitlines()
    return [entry for entry in map(json.loads, lines) if entry["event"] == event]


def start(lock, out, jobs, **popen):
    argv = [BIN / "touchstone", "run", lock, "-o", out, "--backend=kubernetes", f"--jobs={jobs}"]
    return subprocess.Popen(argv, env=environment(), **popen)


def running_pack(namespace, unit=""):
    time.sleep(0.5)
    for pod in namespace.objects("pods"):
        statuses = pod["status"].get("containerStatuses", ())
        if unit in pod["metadata"]["name"] and any(it["name"] == "pack" and it["started"] for it in statuses):
            return pod["metadata"]["name"]
    return None


def unit_secrets(namespace):
    return [name for name in namespace.names("secrets") if "roster" not in name]


def test_one_lock_gives_the_same_rows_as_on_docker(namespace, tmp_path):
    lock, out = frozen(tmp_path), tmp_path / "run"
    touchstone("run", lock, "-o", out, "--backend", "kubernetes")
    assert namespace.names() == []
    assert verified_items(out) == on_docker(lock)
    assert (out / "items.jsonl").read_text().count("\n") == 20 * UNITS
    recorded = json.loads((out / "environment.json").read_text())
    assert [
        recorded[key] for key in ("backend", "isolation", "user", "egress_enforced", "unenforced_limits")
    ] == [*("kubernetes", "pod", "65532:65532", True, ["pids"])]
    calls = namespace.calls()
    assert calls.count(("create", "secrets")) == JOBS
    assert calls.count(("watch", "pods")) <= 3 and ("get", "pods") not in calls


def test_a_killed_harness_attaches_to_its_jobs_and_gives_the_same_rows(namespace, tmp_path):
    lock, out = frozen(tmp_path, HOLDING), tmp_path / "run"
    with start(lock, out, jobs=1) as harness:
        try:
            pod = eventually(lambda: running_pack(namespace, "qa-1-"), 180)
        finally:
            harness.kill()
    assert (len(ledger(out, "unit_started")), len(ledger(out, "unit_finished"))) == (3, 2)
    namespace.kubectl("exec", pod, "--container=pack", "--", "touch", "/tmp/go")

    # Somebody else's run comes and goes in the same namespace.
    before = {name for name in namespace.names() if "qa-1-" in name or "keeper" in name or "deny" in name}
    other = namespace.rig()
    other.backend.clean_up(other.run(tmp_path, "tell(0)").unit.run_label)
    assert before <= set(namespace.names())

    touchstone("run", lock, "-o", out, "--resume")
    assert [entry["attempt"] for entry in ledger(out, "unit_started")] == [1] * JOBS
    assert namespace.calls().count(("create", "secrets")) == JOBS + 1
    assert namespace.names() == []
    assert verified_items(out) == on_docker(lock)


def test_a_harness_killed_before_its_packs_start_resumes_too(enter, tmp_path):
    namespace, lock, out = enter("slow"), frozen(tmp_path), tmp_path / "run"
    with start(lock, out, jobs=UNITS) as harness:
        try:
            eventually(lambda: time.sleep(0.3) or len(unit_secrets(namespace)) == UNITS, 240)
        finally:
            harness.kill()
    assert [entry["run_id"] for entry in ledger(out, "unit_finished")] == ["qa-roster"]
    touchstone("run", lock, "-o", out, "--resume")
    assert ledger(out, "unit_failed") == [] and namespace.names() == []
    assert verified_items(out) == on_docker(lock)


def test_sigterm_leaves_nothing_behind(namespace, tmp_path):
    with start(frozen(tmp_path, HOLDING), tmp_path / "run", jobs=2) as harness:
        try:
            eventually(lambda: running_pack(namespace, "qa-1-"), 120)
        finally:
            harness.terminate()
    assert harness.returncode == 130 and namespace.names() == []


@pytest.mark.parametrize("mishap", ["stopped", "deleted"])
def test_the_rows_of_a_pod_that_goes_are_not_asked_again(namespace, tmp_path, mishap):
    lock, out = frozen(tmp_path, STALLING, units=1), tmp_path / "run"
    with start(lock, out, jobs=1, stderr=subprocess.PIPE, text=True) as harness:
        try:
            assert any(line.startswith("12 of 20 calls done") for line in harness.stderr)
            if mishap == "deleted":
                namespace.kubectl("delete", "pod", running_pack(namespace, "qa-0-"), "--wait=false")
                harness.wait(120)
        finally:
            harness.terminate()
            harness.communicate()
    assert [end["harvest"]["rows"] for end in ledger(out, "unit_failed")] == [12]
    touchstone("run", lock, "-o", out, "--resume")
    assert [entry["asked"] for entry in ledger(out, "unit_started")] == [None, 20, 8]
    assert verified_items(out).count(b"\n") == 20
    assert mishap == "deleted" or ledger(out, "unit_finished")[-1]["harvest"]["dangling_traces"] == 0


def test_doctor_probes_the_policies_and_names_missing_rights(namespace, monkeypatch):
    assert "NetworkPolicies are enforced" in json.dumps(envelope("doctor", "--kubernetes", expect=None))
    assert namespace.names() == []

    monkeypatch.setenv("TOUCHSTONE_KUBE_NAMESPACE", "default")
    (found,) = diagnose()
    assert (
        not found.ready and "you may not create jobs" in found.detail and "deploy/role.yaml" in found.remedy
    )
