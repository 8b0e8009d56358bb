"""Letting a pack start, once its own pod is seen to be contained and its inputs have arrived."""

from collections.abc import Callable
from contextlib import suppress

from touchstone.backends.egress.configuration import PROXY_PORT
from touchstone.backends.interface import UnitSpec
from touchstone.backends.kubernetes import identity, scripts
from touchstone.backends.kubernetes.channel import Cut, execute, persist
from touchstone.backends.kubernetes.objects import Pod
from touchstone.backends.kubernetes.observer import FollowedJob
from touchstone.backends.kubernetes.pack_job import tampering
from touchstone.backends.kubernetes.pod_status import Ended
from touchstone.backends.kubernetes.session import Session, address_of, is_up
from touchstone.backends.kubernetes.transfer import Checksum, pack_inputs, send_inputs

_REFUSALS = {
    "open": "its NetworkPolicy was still not in force",
    "no-proxy": "it still could not reach its egress proxy",
}


def _is_open(pod: Pod) -> bool:
    return pod.state(identity.GATE).terminated is not None


def open_gate(
    session: Session, job: FollowedJob, unit: UnitSpec, check: Callable[[], None], *, probe: bool, proxy: str
) -> None:
    # At once, since a container that a webhook put first may never let the gate start.
    if change := tampering(job.until(lambda _: True, check), unit.pack):
        raise Ended("not_started", f"The cluster {change}. Exempt the namespace from that admission webhook.")

    def attempt() -> None:
        # The word may have got through on an earlier try, and the gate's exit have cut off the answer.
        pod = job.until(lambda pod: pod.state(identity.GATE).running or _is_open(pod), check)
        if not _is_open(pod):
            _admit(session, pod, unit, check, session.listener(check) if probe else None, proxy)

    try:
        persist(attempt, job, check)
    except Cut as cut:
        if not (job.pod and _is_open(job.pod)):
            raise Ended("not_started", f"Its inputs could not be delivered in several tries: {cut}") from None


def _admit(
    session: Session,
    pod: Pod,
    unit: UnitSpec,
    check: Callable[[], None],
    listener: FollowedJob | None,
    proxy: str,
) -> None:
    seconds, size = session.settings.policy_seconds, pack_inputs(unit.inputs, Checksum()).size
    script = (scripts.ADMIT, seconds, address_of(listener), proxy, PROXY_PORT, size)
    with execute(session.cluster, pod.metadata.name, identity.GATE, *script, check=check) as channel:
        if (said := channel.line(2 * seconds + 120)) != "contained":
            raise Ended(
                "not_started", f"The pack was held back: after {seconds} s {_REFUSALS.get(said, said)}."
            )
        if listener and not is_up(listener):
            raise Cut("the test listener, which is needed to check containment, has gone")
        send_inputs(channel, unit.inputs)
        channel.write(b"go\n")
        channel.line()
        # Closing the stream could end the script before it has passed the word on.
        with suppress(Cut):
            channel.line(10)
