"""One attempt at one unit, from its Job's creation, or from wherever an earlier harness left it."""

import shutil
import time
from threading import Event

from touchstone.backends.breaches import INTERRUPTED, Breach, timed_out, unit_end
from touchstone.backends.egress.configuration import PROXY_PORT
from touchstone.backends.egress.log import EgressLog
from touchstone.backends.interface import LogSink, UnitEnd, UnitSpec
from touchstone.backends.kubernetes import identity, jobs, pack_job
from touchstone.backends.kubernetes.gate import open_gate
from touchstone.backends.kubernetes.mirror import Mirror
from touchstone.backends.kubernetes.objects import Pod
from touchstone.backends.kubernetes.observer import FollowedJob
from touchstone.backends.kubernetes.pack_log import PackLog
from touchstone.backends.kubernetes.pod_status import Ended, has_started, kill_after, pack_ending
from touchstone.backends.kubernetes.policies import proxy_policy
from touchstone.backends.kubernetes.proxy import check_proxy, finish_proxy, proxy_job
from touchstone.backends.kubernetes.session import Session, address_of
from touchstone.backends.kubernetes.transfer import fetch_output

_KUBELET_SECONDS = 20  # how late the kubelet may be in killing a pack before the harness does it
_STOPPING_SECONDS = 30
_SHORT_SECONDS = 1.5  # the log of a pack that ends within this is fetched once, and never followed


class UnitRun:
    def __init__(
        self,
        session: Session,
        unit: UnitSpec,
        log: LogSink,
        stop: Event,
        survivor: Pod | None,
        *,
        uplink: bool,
    ) -> None:
        """`uplink` gives the pack the cluster's whole network in place of a proxy."""
        self._session, self._observer, self._cluster = session, session.observer, session.cluster
        self._unit, self._log, self._stop, self._uplink = unit, log, stop, uplink
        self._since = time.monotonic()
        self._enforced = session.enforced and not uplink
        self._proxy: FollowedJob | None = None
        self._survivor = survivor
        name = identity.unit_name(session.id, unit.run_label, unit.run_id, unit.attempt)
        self._job = self._observer.follow(
            self._survivor.metadata.labels[identity.JOB] if self._survivor else name
        )

    def run(self) -> UnitEnd:
        """An error from the cluster leaves the Jobs in place, for a resumption to attach to."""
        drops = self._observer.drops
        try:
            ending = self._see_through()
        except Ended as ended:
            ending = ended.breach
        self._remove(self._job)
        ending, egress = self._close_egress(ending)
        if self._observer.drops > drops:
            self._log.write(b"touchstone: the watch on the cluster was dropped, and was re-established.\n")
        return unit_end(ending, "pod", enforced=self._enforced, egress=egress)

    def _check(self) -> None:
        if self._stop.is_set():
            raise Ended(*INTERRUPTED)
        if self._proxy:
            check_proxy(self._proxy)
        pod = self._job.pod if self._enforced else None
        if pod and (breach := self._observer.policies.breach(pod.metadata.labels, self._since)):
            # A pack whose gate has not even started has had no chance to use the opening.
            gate = pod.state(identity.GATE)
            self._enforced = not (gate.running or gate.terminated)
            raise Ended("not_started" if self._enforced else "lost", breach)

    def _see_through(self) -> Breach | int:
        if self._survivor:
            self._attach(self._survivor)
        else:
            self._check()
            self._create()
        proxy = address_of(self._proxy)
        open_gate(self._session, self._job, self._unit, self._check, probe=self._enforced, proxy=proxy)
        pod = self._job.until(has_started, self._check)
        log = PackLog(self._cluster, pod.metadata.name, self._log)
        output, followed = self._unit.output, self._unit.followed
        mirror = Mirror(self._cluster, pod.metadata.name, output, followed) if followed else None
        # The whole output takes the place of the mirror only once it has arrived.
        arriving = output.with_name("arriving")
        try:
            try:
                ending = self._wait_for_the_pack(pod, log, mirror)
            finally:
                log.finish()
            shutil.rmtree(arriving, ignore_errors=True)
            arriving.mkdir(mode=0o700)
            fetch_output(self._cluster, self._job, arriving, self._check)
        except Ended as ended:
            if mirror and ended.breach.termination in ("interrupted", "timeout"):
                mirror.rescue()
            raise
        shutil.rmtree(output)
        arriving.rename(output)
        self._check()
        return ending

    def _attach(self, pod: Pod) -> None:
        notes = pod.metadata.annotations
        self._enforced = self._session.enforced and notes.get(identity.ENFORCED) == "True"
        if notes.get(identity.PROXIED) == "True":
            self._proxy = self._observer.follow(f"{self._job.name}-proxy")
            if self._proxy.pod is None:
                raise Ended("lost", "Its egress proxy has gone, and the egress log with it.")
        if self._job.pod is None:
            raise Ended("lost", f"Pod {pod.metadata.name} was deleted, and not by this run.")
        if not has_started(pod) and (owner := self._cluster.job(self._job.name)):
            self._cluster.create("secrets", pack_job.secret(self._job.name, self._unit, owner))

    def _create(self) -> None:
        session, unit, name = self._session, self._unit, self._job.name
        labels = session.labels | {identity.RUN: unit.run_label, identity.UNIT: name}
        url = self._start_proxy(labels) if unit.pack.destinations and not self._uplink else None
        listener = address_of(session.listener(self._check)) if self._enforced else ""
        pod = pack_job.pod(name, unit, session.settings.helper_image, listener, url)
        labels |= {identity.ROLE: identity.PACK} | ({identity.UPLINK: "true"} if self._uplink else {})
        notes = {
            identity.RUN_ID: unit.run_id,
            identity.ATTEMPT: str(unit.attempt),
            identity.ENFORCED: str(self._enforced),
            identity.PROXIED: str(url is not None),
        }
        job = jobs.job(name, labels, session.keepers.pods, pod if self._uplink else pod | jobs.NO_DNS, notes)
        self._cluster.create("secrets", pack_job.secret(name, unit, self._cluster.create_job(job)))

    def _start_proxy(self, labels: dict[str, str]) -> str:
        session = self._session
        self._proxy = proxy = self._observer.follow(f"{self._job.name}-proxy")
        job = proxy_job(
            proxy.name, self._unit.pack, labels, session.keepers.pods, session.settings.helper_image
        )
        owner = self._cluster.create_job(job)
        self._cluster.create("networkpolicies", proxy_policy(session.id, self._job.name, PROXY_PORT, owner))
        address = proxy.running(identity.SQUID, self._check).status.pod_ip
        return f"http://[{address}]:{PROXY_PORT}" if ":" in address else f"http://{address}:{PROXY_PORT}"

    def _wait_for_the_pack(self, pod: Pod, log: PackLog, mirror: Mirror | None) -> Breach | int:
        pack, began = self._unit.pack, time.monotonic()
        limit, running = kill_after(pack), pod.state(identity.PACK).running
        age = (
            (self._cluster.now() - running.started_at).total_seconds()
            if running and running.started_at
            else 0
        )

        def has_ended(pod: Pod) -> object:
            self._observer.last_busy = now = time.monotonic()
            if end := pod.state(identity.PACK).terminated:
                return end
            if limit is not None and now - began > max(limit - age, 0) + _KUBELET_SECONDS:
                raise Ended(*timed_out(pack))
            if now - began > _SHORT_SECONDS:
                log.follow()
            if mirror:
                mirror.refresh()
            return None

        end = self._job.until(has_ended, self._check).state(identity.PACK).terminated
        assert end is not None
        return pack_ending(end, pack)

    def _remove(self, job: FollowedJob) -> None:
        """Waits only for a pod that may still hold a live pack. The helpers are harmless, and follow soon."""
        self._cluster.delete_job(job.name)
        if job is self._job and job.pod and not job.pod.state(identity.PACK).terminated:
            job.until_gone(_STOPPING_SECONDS)
        self._observer.forget(job.name)

    def _close_egress(self, ending: Breach | int) -> tuple[Breach | int, EgressLog | None]:
        if self._proxy is None:
            return ending, None
        egress = finish_proxy(self._cluster, self._proxy, self._unit.output.parent)
        self._remove(self._proxy)
        if not egress.complete and not isinstance(ending, Breach):
            ending = Breach("lost", "The whole of its egress log could not be brought back.")
        return ending, egress
