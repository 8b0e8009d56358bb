"""The Kubernetes backend."""

import atexit
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from threading import Event, Lock

from touchstone.backends.egress.configuration import chosen_resolvers
from touchstone.backends.interface import BackendFacts, LogSink, Permissions, UnitEnd, UnitSpec
from touchstone.backends.kubernetes import identity, jobs, keepers
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Pod
from touchstone.backends.kubernetes.proxy import cluster_parents, proxy_image
from touchstone.backends.kubernetes.session import Session
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.backends.kubernetes.unit_run import UnitRun
from touchstone.contracts.lock import LockedPack
from touchstone.errors import Problem, TouchstoneError, raise_errors


class KubernetesBackend:
    name = "kubernetes"

    def __init__(self, permissions: Permissions) -> None:
        self._unenforced = permissions.unenforced_egress
        self._settings = KubeSettings.from_environment()
        self._lock = Lock()
        self._session: Session | None = None
        self._survivors: dict[tuple[str, str, int], Pod] = {}

    def prepare(self, packs: Sequence[LockedPack]) -> BackendFacts:
        proxied = not self._unenforced and any(pack.destinations for pack in packs)
        raise_errors(_refusals(packs, proxied))
        self._open()
        return BackendFacts(
            version=f"{self._cluster.version} (helper {self._settings.helper_image})",
            isolation="pod",
            user=f"{jobs.USER}:{jobs.USER}",
            proxy_digests=(proxy_image(),) if proxied else (),
            unenforced_limits=("pids",),  # a setting of the node, which a pod cannot choose
        )

    def run(self, unit: UnitSpec, log: LogSink, stop: Event) -> UnitEnd:
        uplink = self._unenforced and bool(unit.pack.destinations)
        survivor = self._survivors.pop((unit.run_label, unit.run_id, unit.attempt), None)
        return UnitRun(self._open(unit.run_label), unit, log, stop, survivor, uplink=uplink).run()

    def survivors(self, run_label: str) -> set[tuple[str, int]]:
        selector = identity.selector({identity.RUN: run_label, identity.ROLE: identity.PACK})
        found = {
            (pod.metadata.annotations[identity.RUN_ID], int(pod.metadata.annotations[identity.ATTEMPT])): pod
            for pod in self._cluster.find("pods", Pod, labelSelector=selector)
            if not pod.metadata.deletion_timestamp
        }
        self._survivors |= {(run_label, *key): pod for key, pod in found.items()}
        return set(found)

    def clean_up(self, run_label: str) -> None:
        """Other runs are never touched: the cluster removes an abandoned one by itself."""
        with self._lock:
            self._survivors = {key: pod for key, pod in self._survivors.items() if key[0] != run_label}
            if self._session and self._session.run_label == run_label:
                self._session.close()
                self._session = None
        keepers.remove(self._cluster, {identity.RUN: run_label})

    def release(self) -> None:
        """Undo `prepare`, if no unit has run since."""
        if self._session and self._session.run_label is None:
            session, self._session = self._session, None
            session.close()
            with suppress(TouchstoneError):
                keepers.remove(self._cluster, session.labels)

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._settings)

    def _open(self, run_label: str | None = None) -> Session:
        with self._lock:
            if self._session is None:
                self._session = Session(self._cluster, self._settings, self._unenforced)
                atexit.register(self.release)
            if run_label is not None and self._session.run_label is None:
                self._session.join(run_label)
                atexit.unregister(self.release)
            return self._session


def _refusals(packs: Sequence[LockedPack], proxied: bool) -> Iterator[Problem]:
    for pack in packs:
        if "@" not in str(pack.image):
            yield Problem(
                "image_not_pushed",
                f"Pack {pack.id!r} uses an image that was never pushed, so the cluster cannot pull it.",
                "Push it where the cluster can pull it (docker tag IMAGE REGISTRY/NAME && "
                "docker push REGISTRY/NAME), put REGISTRY/NAME in the plan, and freeze again.",
                subject=pack.id,
            )
    for setting in (
        (proxy_image, chosen_resolvers, lambda: list(map(cluster_parents, packs))) if proxied else ()
    ):
        try:
            setting()
        except TouchstoneError as error:
            yield from error.problems
