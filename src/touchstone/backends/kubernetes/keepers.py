"""Two Jobs that start no pod and own all else that a harness creates.

While the harness lives it puts off their deadlines. If it dies, the cluster deletes them in time,
and with them the rest, so no run ever has to judge whether somebody else's is abandoned.
"""

import time
from contextlib import suppress
from threading import Event, Thread

from touchstone.backends.kubernetes import identity, jobs, scripts
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Pod, Policy, Resource
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.errors import TouchstoneError

# Policies have an owner of their own that goes later, so that no pack outlives its containment.
PODS, POLICIES = "keeper", "policy-keeper"

_WITHOUT_A_RUN_SECONDS = 600
_POLICIES_OUTLAST_SECONDS = 3600
_RENEW_SECONDS = 120
_REMOVAL_SECONDS = 120


class Keepers:
    def __init__(self, cluster: Cluster, settings: KubeSettings, session: str) -> None:
        self._cluster, self._settings = cluster, settings
        self._labels = {identity.SESSION: session}
        self._keep_seconds = settings.start_seconds + _WITHOUT_A_RUN_SECONDS
        self._closed = Event()
        self.pods, self.policies = (self._create(session, role) for role in (PODS, POLICIES))

    def join(self, run_label: str) -> None:
        """From now on they hold work worth resuming, as do those of the run's earlier harnesses."""
        self._keep_seconds = self._settings.keep_seconds
        self._labels = {identity.RUN: run_label}
        for keeper in (self.pods, self.policies):
            self._cluster.patch_job(keeper.metadata.name, {"metadata": {"labels": self._labels}})
        self._renew()
        Thread(target=self._keep_alive, name="keepers", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _lifetime(self, role: str) -> int:
        return self._keep_seconds + (_POLICIES_OUTLAST_SECONDS if role == POLICIES else 0)

    def _create(self, session: str, role: str) -> Resource:
        pod = jobs.helper_pod(self._settings.helper_image, scripts.IDLE)
        job = jobs.job(identity.session_name(session, role), self._labels | {identity.ROLE: role}, None, pod)
        job["spec"] |= {
            "parallelism": 0,
            "completions": 1,
            "activeDeadlineSeconds": self._lifetime(role),
            "ttlSecondsAfterFinished": 0,
        }
        return self._cluster.create_job(job)

    def _keep_alive(self) -> None:
        while not self._closed.wait(min(_RENEW_SECONDS, self._keep_seconds / 4)):
            with suppress(TouchstoneError):  # the units report an outage
                self._renew()

    def _renew(self) -> None:
        for keeper in _keepers(self._cluster, self._labels):
            now, meta = self._cluster.now(), keeper.metadata
            age = int((now - (meta.creation_timestamp or now)).total_seconds()) + 1
            deadline = age + self._lifetime(meta.labels[identity.ROLE])
            self._cluster.patch_job(meta.name, {"spec": {"activeDeadlineSeconds": deadline}})


def _keepers(cluster: Cluster, labels: dict[str, str]) -> list[Resource]:
    selector = f"{identity.selector(labels)},{identity.ROLE} in ({PODS},{POLICIES})"
    return cluster.find("jobs", Resource, labelSelector=selector)


def remove(cluster: Cluster, labels: dict[str, str]) -> None:
    """Delete the keepers with these labels, and wait until what they owned has gone."""
    keepers = [keeper.metadata for keeper in _keepers(cluster, labels)]
    sessions = ",".join(sorted({keeper.labels[identity.SESSION] for keeper in keepers}))
    for role, kind, model in ((PODS, "pods", Pod), (POLICIES, "networkpolicies", Policy)) if keepers else ():
        for keeper in keepers:
            if keeper.labels[identity.ROLE] == role:
                cluster.delete_job(keeper.name)
        if not _emptied(cluster, kind, model, f"{identity.SESSION} in ({sessions})"):
            return  # a pod on a dead node keeps its policy, until the policy keeper's own deadline


def _emptied(cluster: Cluster, kind: str, model: type[Resource], selector: str) -> bool:
    deadline, pause = time.monotonic() + _REMOVAL_SECONDS, 0.1
    while any(items for items, _ in cluster.pages(kind, model, labelSelector=selector)):
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.3, 5)
    return True
