"""One harness's footing in the namespace: its policies, and the proof that the cluster obeys them."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from threading import Lock

from touchstone.backends.kubernetes import identity, jobs, keepers, scripts
from touchstone.backends.kubernetes.channel import Cut, execute, persist
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Pod
from touchstone.backends.kubernetes.observer import FollowedJob, Observer
from touchstone.backends.kubernetes.pod_status import Ended, disruption
from touchstone.backends.kubernetes.policies import session_policies
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.errors import TouchstoneError

_OR_DOWNGRADE = "or pass --allow-unenforced-egress, which is recorded in the evidence."


def carry_on() -> None:
    pass


class Session:
    def __init__(self, cluster: Cluster, settings: KubeSettings, allow_unenforced: bool) -> None:
        self.cluster, self.settings = cluster, settings
        self.observer = Observer(cluster, settings)
        self.id = os.urandom(4).hex()
        self.labels = {identity.SESSION: self.id}
        self.enforced = True
        self.run_label: str | None = None
        self._listener: FollowedJob | None = None
        self._lock, self._probes = Lock(), count(1)
        with ExitStack() as undo:
            undo.callback(self.observer.close)
            undo.callback(keepers.remove, self.cluster, self.labels)
            self.keepers = keepers.Keepers(self.cluster, self.settings, self.id)
            for policy in session_policies(self.id, self.keepers.policies):
                self.cluster.create("networkpolicies", policy)
            if refusal := self._first_probe():
                if not allow_unenforced:
                    raise refusal
                self.enforced = False
            undo.pop_all()

    def join(self, run_label: str) -> None:
        self.keepers.join(run_label)
        self.run_label = run_label

    def close(self) -> None:
        self.keepers.close()
        self.observer.close()

    def listener(self, check: Callable[[], None]) -> FollowedJob:
        """A listener that a pod with an uplink was seen to reach. One that has gone is replaced."""
        with self._lock:
            while self._listener is None or not is_up(self._listener):
                if refusal := self._probe(check):
                    raise refusal
            return self._listener

    def _first_probe(self) -> TouchstoneError | None:
        try:
            return self._probe(carry_on)
        except Ended as error:
            raise TouchstoneError.of(
                "cluster_unusable",
                f"A test pod did not work in namespace {self.cluster.namespace!r}. {error}",
                f"The cluster must have room, and be able to pull {self.settings.helper_image}; "
                "TOUCHSTONE_KUBE_HELPER_IMAGE names another BusyBox image. "
                "`touchstone doctor --kubernetes` checks your rights.",
            ) from None

    def _probe(self, check: Callable[[], None]) -> TouchstoneError | None:
        """The canary is labelled as a pack is. The control differs from it in one label."""
        number = next(self._probes)
        names = [
            identity.session_name(self.id, f"{part}-{number}") for part in ("listener", "control", "canary")
        ]
        with self.observer.owning(names[1]) as control, self.observer.owning(names[2]) as canary:
            listener = self.observer.follow(names[0])
            self._start(listener, scripts.LISTEN, {identity.ROLE: "listener"})
            self._start(control, scripts.IDLE, {identity.ROLE: identity.PACK, identity.UPLINK: "true"})
            self._start(canary, scripts.IDLE, {identity.ROLE: identity.PACK})
            target = listener.running(identity.HELPER, check)
            held = canary.until(lambda _: self.observer.policies.has_seen(self.id), check)
            if breach := self.observer.policies.breach(held.metadata.labels, time.monotonic()):
                return self._unenforced(breach, "Use a namespace of its own (deploy/role.yaml makes one),")
            # The control goes before and after, so that a dead listener never passes for a policy.
            for job, expected in ((control, "reached"), (canary, "blocked"), (control, "reached")):
                if not self._sees(job, expected, target, check):
                    return self._failed_probe(expected)
            self._listener = listener
            return None

    def _start(self, job: FollowedJob, script: str, labels: dict[str, str]) -> None:
        pod = jobs.helper_pod(self.settings.helper_image, script)
        self.cluster.create_job(jobs.job(job.name, self.labels | labels, self.keepers.pods, pod))

    def _sees(self, job: FollowedJob, expected: str, listener: Pod, check: Callable[[], None]) -> bool:
        seconds = self.settings.policy_seconds
        probe = (scripts.PROBE, seconds, expected, listener.status.pod_ip)
        pod = job.running(identity.HELPER, check).metadata.name

        def attempt() -> bool:
            with execute(self.cluster, pod, identity.HELPER, *probe, check=check) as channel:
                return channel.line(seconds + 60) == "yes"

        try:
            return persist(attempt, job, check, seconds)
        except Cut as cut:
            raise Ended("not_started", f"No command could be run in pod {pod}: {cut}") from None

    def _failed_probe(self, expected: str) -> TouchstoneError:
        if expected == "reached":
            return self._unenforced(
                "Containment cannot be tested: even a pod with permission could not reach the test listener.",
                "Let the namespace's pods reach each other on port 8080,",
            )
        return self._unenforced(
            f"The cluster accepts NetworkPolicies and ignores them: {self.settings.policy_seconds} s after "
            "its start, a pod under a deny-all policy still reached the test listener.",
            "Install a network plugin that enforces them, such as Calico or Cilium,",
        )

    def _unenforced(self, cause: str, remedy: str) -> TouchstoneError:
        message = f"Packs cannot be contained in namespace {self.cluster.namespace!r}. {cause}"
        return TouchstoneError.of("egress_unenforceable", message, f"{remedy} {_OR_DOWNGRADE}")


def is_up(job: FollowedJob) -> bool:
    pod = job.pod
    return pod is not None and not disruption(pod, job.gone) and not pod.condition("Ready", "False")


def address_of(job: FollowedJob | None) -> str:
    return job.pod.status.pod_ip if job and job.pod else ""
