"""What all of a run's Jobs have in common: one pod, never retried, under the `restricted` standard."""

from collections.abc import Sequence

from touchstone.backends import sandbox
from touchstone.backends.kubernetes import identity, scripts
from touchstone.backends.kubernetes.objects import Manifest, Resource
from touchstone.contracts import limits

USER = 65532

# A service mesh's sidecar would be a way out of the pod.
_NO_ISTIO = {"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none"}  # labels
_NO_LINKERD = {"linkerd.io/inject": "disabled"}  # an annotation
_NOT_TO_BE_MOVED = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
NO_DNS = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
SCRATCH = {"name": "scratch", "emptyDir": {}}


def job(
    name: str,
    labels: dict[str, str],
    owner: Resource | None,
    pod: Manifest,
    annotations: dict[str, str] | None = None,
) -> Manifest:
    run_as = {"runAsNonRoot": True, "runAsUser": USER, "runAsGroup": USER}
    template = {
        "metadata": {
            "labels": identity.OURS | _NO_ISTIO | labels | {identity.JOB: name},
            "annotations": _NO_LINKERD | _NOT_TO_BE_MOVED | (annotations or {}),
        },
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 1,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": run_as | {"seccompProfile": {"type": "RuntimeDefault"}},
            **pod,
        },
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": identity.metadata(name, labels, owner),
        "spec": {"backoffLimit": 0, "podReplacementPolicy": "Failed", "template": template},
    }


def container(name: str, image: str, mounts: dict[str, str], **fields: object) -> Manifest:
    """`mounts` gives a path for each volume's name."""
    return {
        "name": name,
        "image": image,
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
        "resources": {
            "requests": {"cpu": "10m", "memory": "16Mi"},
            "limits": {"cpu": "1", "memory": "256Mi"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        **fields,
    }


def literal(argv: Sequence[object]) -> list[str]:
    """Kubernetes expands $(NAME) in commands, and reads $$ as $."""
    return [str(word).replace("$", "$$") for word in argv]


def helper(name: str, image: str, script: str, *arguments: object, **mounts: str) -> Manifest:
    command = literal(["sh", "-c", script, "sh", *arguments])
    return container(name, image, {"scratch": "/scratch", **mounts}, command=command)


def helper_pod(image: str, script: str) -> Manifest:
    return NO_DNS | {"containers": [helper(identity.HELPER, image, script)], "volumes": [SCRATCH]}


def collector(image: str, most_bytes: int) -> Manifest:
    """Outlives the container that writes /output, so that the files can still be fetched."""
    most = (most_bytes // 1024, limits.UNIT_OUTPUT_FILES)
    return helper(identity.COLLECTOR, image, scripts.COLLECTOR, *most, output=sandbox.OUTPUT)


def output_volume(most_bytes: int) -> Manifest:
    return {"name": "output", "emptyDir": {"sizeLimit": str(most_bytes)}}
