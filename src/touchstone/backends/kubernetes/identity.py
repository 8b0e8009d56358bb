"""The names, labels and annotations by which a run finds its own objects and no one else's."""

from touchstone.backends.kubernetes.objects import Manifest, Resource
from touchstone.files.digest import sha256_bytes

OURS = {"app.kubernetes.io/managed-by": "touchstone"}
RUN = "touchstone/run"  # one run directory, across resumptions
SESSION = "touchstone/session"  # one harness's part in a run
ROLE = "touchstone/role"
JOB = "touchstone/job"
UNIT = "touchstone/unit"  # a pack's pod and its proxy's
UPLINK = "touchstone/uplink"  # may connect to anything

RUN_ID = "touchstone/run-id"
ATTEMPT = "touchstone/attempt"
ENFORCED = "touchstone/egress-enforced"
PROXIED = "touchstone/proxied"

GATE, PACK, COLLECTOR, SQUID, HELPER = "gate", "pack", "collector", "squid", "helper"


def selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def session_name(session: str, part: str) -> str:
    return f"ts-{session}-{part}"


def unit_name(session: str, run_label: str, run_id: str, attempt: int) -> str:
    """Readable, and short enough for a label's 63 characters with a suffix."""
    unique = sha256_bytes(f"{run_label} {run_id} {attempt}".encode())[:12]
    return session_name(session, f"{run_id.replace('_', '-')[:24]}-{unique}")


def metadata(name: str, labels: dict[str, str], owner: Resource | None) -> Manifest:
    """Every owner is a Job. The cluster deletes an object when its owner goes."""
    owners = [] if owner is None else [owner.metadata]
    references = [{"apiVersion": "batch/v1", "kind": "Job", "name": it.name, "uid": it.uid} for it in owners]
    return {"name": name, "labels": OURS | labels, "ownerReferences": references}
