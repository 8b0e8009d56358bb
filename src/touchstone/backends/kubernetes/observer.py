"""One view of the namespace's pods and policies, shared by all units."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock

from touchstone.backends.kubernetes import identity
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Container, Explained, Pod, Policy
from touchstone.backends.kubernetes.pod_status import Ended, disruption
from touchstone.backends.kubernetes.policies import PolicyHistory
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.backends.kubernetes.watch import Watch

_TICK_SECONDS = 0.25
_RETRIES_SECONDS = 60  # long enough for the kubelet to try a pull three times
_ADMISSION_SECONDS = 10
_IN_PROGRESS = ("", "ContainerCreating", "PodInitializing")


class Observer:
    def __init__(self, cluster: Cluster, settings: KubeSettings) -> None:
        self.cluster, self.settings = cluster, settings
        self.policies = PolicyHistory()
        self.last_busy = 0.0  # when a pack of this run was last seen running
        self.failing_images: set[str] = set()
        self._lock = Lock()
        self._pods: dict[str, Pod] = {}
        self._followed: dict[str, FollowedJob] = {}
        self._watches = (
            Watch(cluster, "pods", Pod, self._notice, labelSelector=identity.selector(identity.OURS)),
            Watch(cluster, "networkpolicies", Policy, self.policies.notice),
        )
        for watch in self._watches:
            watch.start()

    @property
    def drops(self) -> int:
        return sum(watch.drops for watch in self._watches)

    @property
    def current(self) -> bool:
        """Whether changes are being heard of. Raises once a watch has been given up."""
        for watch in self._watches:
            if watch.failure:
                raise watch.failure
        return all(watch.connected for watch in self._watches)

    def follow(self, name: str) -> "FollowedJob":
        job = FollowedJob(self, name)
        with self._lock:
            self._followed[name] = job
            job.pod = self._pods.get(name)
        return job

    def forget(self, name: str) -> None:
        with self._lock:
            self._followed.pop(name, None)

    @contextmanager
    def owning(self, name: str) -> Iterator["FollowedJob"]:
        """Follows a Job, and deletes it afterwards."""
        try:
            yield self.follow(name)
        finally:
            self.forget(name)
            self.cluster.delete_job(name)

    def close(self) -> None:
        for watch in self._watches:
            watch.close()

    def _notice(self, pod: Pod, gone: bool) -> None:
        name = pod.metadata.labels.get(identity.JOB, "")
        with self._lock:
            if gone:
                self._pods.pop(name, None)
            else:
                self._pods[name] = pod
            if job := self._followed.get(name):
                job.notice(pod, gone)


class FollowedJob:
    """A Job's first pod. A replacement is never followed, so it is never let past its gate."""

    def __init__(self, observer: Observer, name: str) -> None:
        self.name = name
        self.pod: Pod | None = None
        self.gone = False
        self._observer = observer
        self._changed = Event()
        self._obstacle = ("", time.monotonic())
        self._asked_why = False

    def notice(self, pod: Pod, gone: bool) -> None:
        if self.pod is None or self.pod.metadata.uid == pod.metadata.uid:
            self.pod, self.gone = pod, gone
            self._changed.set()

    def check(self) -> None:
        if self.pod and (ended := disruption(self.pod, self.gone)):
            raise ended

    def until(self, reached: Callable[[Pod], object], check: Callable[[], None]) -> Pod:
        """Raises Ended if the pod is disrupted or cannot start, and whatever `check` raises."""
        while True:
            self._changed.clear()
            pod = self.pod
            check()
            self.check()
            if self._observer.current:
                if pod and reached(pod):
                    return pod
                self._refuse_stuck(pod)
            self._changed.wait(_TICK_SECONDS)

    def running(self, container: str, check: Callable[[], None]) -> Pod:
        return self.until(lambda pod: pod.status.pod_ip and pod.state(container).running, check)

    def wait(self, seconds: float, check: Callable[[], None]) -> None:
        deadline = time.monotonic() + seconds
        self.until(lambda _: time.monotonic() > deadline, check)

    def until_gone(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.pod and not self.gone and time.monotonic() < deadline:
            self._changed.wait(_TICK_SECONDS)
            self._changed.clear()

    def _refuse_stuck(self, pod: Pod | None) -> None:
        patience = self._observer.settings.start_seconds
        if pod is None:
            if not self._asked_why and self._waited("pod") > min(patience, _ADMISSION_SECONDS):
                self._asked_why = True
                if (said := self._why_no_pod()) and "exceeded quota" not in said:
                    raise Ended("not_started", f"The cluster refused the pod: {said}")
            if self._waited("pod", queued=True) > patience:
                raise Ended("not_started", f"The Job got no pod in {patience} s. {self._why_no_pod()}")
        elif not pod.spec.node_name:
            if self._waited("node", queued=True) > patience:
                said = (pod.condition("PodScheduled", "False") or Explained()).message
                raise Ended("not_started", f"The pod could not be scheduled in {patience} s: {said}")
        else:
            self._refuse_waiting(pod, patience)

    def _refuse_waiting(self, pod: Pod, patience: int) -> None:
        waiting = {name: state.waiting for name, state in pod.states.items() if state.waiting}
        for name, cause in waiting.items():
            if cause.reason not in _IN_PROGRESS:
                self._refuse_failing(pod.containers[name], cause)
                return
        if (waiting or not pod.states) and self._waited("containers") > patience:
            raise Ended(
                "not_started", f"The pod was still starting on {pod.spec.node_name} after {patience} s."
            )

    def _refuse_failing(self, container: Container, cause: Explained) -> None:
        """A registry may be away for a moment. Once an image has had its time, later units do not wait."""
        given_up = self._observer.failing_images
        if container.image in given_up or self._waited(f"retrying {container.name}") > _RETRIES_SECONDS:
            given_up.add(container.image)
            fault = "'s image cannot be pulled" if "Image" in cause.reason else " cannot be made"
            raise Ended(
                "not_started", f"The {container.name} container{fault} ({cause.reason}): {cause.message}"
            )

    def _waited(self, obstacle: str, *, queued: bool = False) -> float:
        """Waiting for room does not count while this run's own packs are taking it up."""
        if obstacle != self._obstacle[0]:
            self._obstacle = (obstacle, time.monotonic())
        return time.monotonic() - max(self._obstacle[1], self._observer.last_busy if queued else 0)

    def _why_no_pod(self) -> str:
        about = f"involvedObject.name={self.name},reason=FailedCreate"
        events = self._observer.cluster.find("events", Explained, fieldSelector=about)
        return events[-1].message if events else ""
