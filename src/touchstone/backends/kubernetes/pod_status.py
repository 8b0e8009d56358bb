"""What a pod's status says about how a unit ended."""

import math

from touchstone.backends.breaches import Breach, out_of_memory, timed_out, too_much_output
from touchstone.backends.kubernetes import identity, scripts
from touchstone.backends.kubernetes.objects import Pod, Terminated
from touchstone.contracts.ledger import Termination
from touchstone.contracts.lock import LockedPack

_NEVER_RAN = ("StartError", "ContainerCannotRun")


class Ended(Exception):
    """The unit is over before its pack's output was collected."""

    def __init__(self, termination: Termination, detail: str) -> None:
        super().__init__(detail)
        self.breach = Breach(termination, detail)


def disruption(pod: Pod, gone: bool) -> Ended | None:
    """What the cluster, or somebody in it, has done to the pod."""
    collector = pod.state(identity.COLLECTOR).terminated
    if (collector and collector.exit_code == scripts.OVER_LIMIT) or 'volume "output"' in pod.status.message:
        return Ended(*too_much_output())
    if cause := pod.condition("DisruptionTarget", "True") or (pod.status.reason == "Evicted" and pod.status):
        return Ended("evicted", f"The cluster evicted the pod ({cause.reason}): {cause.message}")
    if gone or pod.metadata.deletion_timestamp:
        return Ended("lost", f"Pod {pod.metadata.name} was deleted, and not by this run.")
    return _breakdown(pod)


def _breakdown(pod: Pod) -> Ended | None:
    termination: Termination = "lost" if has_started(pod) else "not_started"
    for name, state in pod.states.items():
        end = state.terminated
        if end and name not in (identity.PACK, identity.SQUID) and (name != identity.GATE or end.exit_code):
            account = f"{end.reason}, exit code {end.exit_code}) {end.message}".strip()
            return Ended(termination, f"The {name} container of pod {pod.metadata.name} stopped ({account}")
    if pod.status.phase == "Failed":
        return Ended(termination, f"The pod failed ({pod.status.reason}): {pod.status.message}")
    return None


def has_started(pod: Pod) -> bool:
    state = pod.state(identity.PACK)
    return bool(state.running or state.terminated)


def kill_after(pack: LockedPack) -> int | None:
    """The kubelet records whole seconds, so one more makes sure that the pack has had all its time."""
    return None if pack.timeout_seconds is None else min(math.ceil(pack.timeout_seconds) + 1, 2**31 - 1)


def pack_ending(end: Terminated, pack: LockedPack) -> Breach | int:
    if end.reason in _NEVER_RAN:
        return Breach("not_started", f"The image's entrypoint could not be started: {end.message}")
    if end.reason == "OOMKilled":
        return out_of_memory(pack.resources.memory_mb)
    if not end.started_at or not end.finished_at or end.reason not in ("Completed", "Error"):
        return Breach("lost", f"The node lost track of the pack ({end.reason}): {end.message}")
    # By the node's own times, which hold also if no harness was there to see it.
    limit = kill_after(pack)
    if limit is not None and (end.finished_at - end.started_at).total_seconds() >= limit:
        return timed_out(pack)
    return end.exit_code
