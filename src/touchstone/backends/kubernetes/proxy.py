"""A unit's squid pod. Its log comes back as a file, since a node discards the older part of a pod's log."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from touchstone.backends import sandbox
from touchstone.backends.egress.configuration import SQUID_ARGUMENTS, chosen_resolvers, squid_configuration
from touchstone.backends.egress.log import EgressLog, parse_log
from touchstone.backends.kubernetes import identity, jobs, scripts
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Manifest, Resource
from touchstone.backends.kubernetes.observer import FollowedJob
from touchstone.backends.kubernetes.pod_status import Ended
from touchstone.backends.kubernetes.session import carry_on
from touchstone.backends.kubernetes.transfer import fetch_output
from touchstone.contracts import limits
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError

_LOG = "squid.log"
_ANNOTATION = "touchstone/squid.conf"


def proxy_image() -> str:
    image = os.environ.get("TOUCHSTONE_PROXY_IMAGE", "").strip()
    if "@sha256:" not in image:
        recipe = Path(__file__).parents[1] / "containers"
        raise TouchstoneError.of(
            "proxy_image_missing",
            "A pack with an allowlist needs a proxy image that the cluster can pull, named by its digest.",
            "Set TOUCHSTONE_PROXY_IMAGE to NAME@sha256:DIGEST of an image with squid on its PATH. "
            f"To make one: docker build -t NAME {recipe} && docker push NAME",
        )
    return image


def proxy_job(name: str, pack: LockedPack, labels: dict[str, str], owner: Resource, helper: str) -> Manifest:
    configuration = squid_configuration(
        pack.destinations,
        resolvers=chosen_resolvers(),
        log=f"{sandbox.OUTPUT}/{_LOG}",
        pid_file=scripts.SQUID_PID,
    )
    squid = jobs.container(
        identity.SQUID,
        proxy_image(),
        {"output": sandbox.OUTPUT, "configuration": "/configuration"},
        command=["squid", *SQUID_ARGUMENTS, "/configuration/squid.conf"],
    )
    squid["resources"] = {
        "requests": {"cpu": "20m", "memory": "64Mi"},
        "limits": {"cpu": "2", "memory": "512Mi"},
    }
    from_annotation = {
        "path": "squid.conf",
        "fieldRef": {"fieldPath": f"metadata.annotations['{_ANNOTATION}']"},
    }
    pod = {
        "shareProcessNamespace": True,  # the collector stops squid
        "containers": [squid, jobs.collector(helper, limits.EGRESS_LOG_BYTES)],
        "volumes": [
            jobs.SCRATCH,
            jobs.output_volume(limits.EGRESS_LOG_BYTES),
            {"name": "configuration", "downwardAPI": {"items": [from_annotation]}},
        ],
    }
    marks = labels | {identity.ROLE: "proxy", identity.UPLINK: "true"}
    return jobs.job(name, marks, owner, pod, {_ANNOTATION: configuration})


def check_proxy(job: FollowedJob) -> None:
    try:
        job.check()
    except Ended as ended:
        raise Ended(ended.breach.termination, f"Its egress proxy failed. {ended}") from None
    if job.pod and (end := job.pod.state(identity.SQUID).terminated):
        account = f"{end.reason}, exit code {end.exit_code}"
        raise Ended("lost", f"Its egress proxy stopped ({account}), so the egress log is not complete.")


def finish_proxy(cluster: Cluster, job: FollowedJob, beside: Path) -> EgressLog:
    """Call once the pack has stopped."""
    if job.pod is None or not job.pod.state(identity.COLLECTOR).running:
        return EgressLog([], complete=False)
    with TemporaryDirectory(dir=beside) as scratch:
        try:
            fetch_output(cluster, job, Path(scratch), carry_on, first=scripts.STOP_SQUID)
            return parse_log((Path(scratch) / _LOG).read_text(encoding="utf-8", errors="replace"))
        except (Ended, FileNotFoundError):
            return EgressLog([], complete=False)
