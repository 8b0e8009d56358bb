"""A unit's squid pod. Its log comes back as a file, since a node discards the older part of a pod's log."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from touchstone.backends import sandbox
from touchstone.backends.egress.configuration import DIRECTORY, Setting, chosen_resolvers
from touchstone.backends.egress.files import COMMAND, squid_files
from touchstone.backends.egress.log import EgressLog, parse_log
from touchstone.backends.egress.parents import VARIABLE, Parent, parents_of, refuse_out_of_reach
from touchstone.backends.kubernetes import identity, jobs, scripts
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.objects import Manifest, Resource
from touchstone.backends.kubernetes.observer import FollowedJob
from touchstone.backends.kubernetes.pod_status import Ended
from touchstone.backends.kubernetes.session import carry_on
from touchstone.backends.kubernetes.transfer import fetch_output
from touchstone.contracts import limits
from touchstone.contracts.destinations import Destination
from touchstone.contracts.lock import LockedPack
from touchstone.errors import TouchstoneError

_LOG = "squid.log"
_ANNOTATION = "touchstone/squid.{}"


def proxy_image() -> str:
    image = os.environ.get("TOUCHSTONE_PROXY_IMAGE", "").strip()
    if "@sha256:" not in image:
        recipe = Path(__file__).parents[1] / "containers"
        raise TouchstoneError.of(
            "proxy_image_missing",
            "A pack with an allowlist needs a proxy image that the cluster can pull, named by its digest.",
            "Set TOUCHSTONE_PROXY_IMAGE to NAME@sha256:DIGEST of an image with sh and squid on its PATH. "
            f"To make one: docker build -t NAME {recipe} && docker push NAME",
        )
    return image


def cluster_parents(pack: LockedPack) -> dict[Destination, Parent]:
    """The proxy that this machine uses need not be the cluster's, so only our own variable counts."""
    parents = parents_of(pack.destinations, usual=False)
    refuse_out_of_reach(parents.values())
    if any(parent.login for parent in parents.values()):
        raise TouchstoneError.of(
            "proxy_parent_invalid",
            f"{VARIABLE} holds a password, which everyone who can list pods could read.",
            "Use a proxy that admits the cluster's addresses without one.",
        )
    return parents


def proxy_job(name: str, pack: LockedPack, labels: dict[str, str], owner: Resource, helper: str) -> Manifest:
    setting = Setting(
        pack.destinations,
        resolvers=chosen_resolvers(),
        parents=cluster_parents(pack),
        log=f"{sandbox.OUTPUT}/{_LOG}",
        pid_file=scripts.SQUID_PID,
    )
    files = squid_files(setting)
    squid = jobs.container(
        identity.SQUID,
        proxy_image(),
        {"output": sandbox.OUTPUT, "configuration": DIRECTORY},
        command=list(COMMAND),
    )
    squid["resources"] = {
        "requests": {"cpu": "20m", "memory": "64Mi"},
        "limits": {"cpu": "2", "memory": "512Mi"},
    }
    from_annotations = [
        {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{_ANNOTATION.format(file)}']"}}
        for file in files
    ]
    pod = {
        "shareProcessNamespace": True,  # the collector stops squid
        "containers": [squid, jobs.collector(helper, limits.EGRESS_LOG_BYTES)],
        "volumes": [
            jobs.SCRATCH,
            jobs.output_volume(limits.EGRESS_LOG_BYTES),
            {"name": "configuration", "downwardAPI": {"items": from_annotations}},
        ],
    }
    marks = labels | {identity.ROLE: "proxy", identity.UPLINK: "true"}
    return jobs.job(name, marks, owner, pod, {_ANNOTATION.format(file): files[file] for file in files})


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
