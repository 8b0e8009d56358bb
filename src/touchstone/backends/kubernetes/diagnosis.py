"""What `doctor` says about Kubernetes."""

from collections.abc import Iterator

from touchstone.backends.interface import Diagnosis, Permissions
from touchstone.backends.kubernetes.backend import KubernetesBackend
from touchstone.backends.kubernetes.cluster import GROUPS, Cluster
from touchstone.backends.kubernetes.objects import Manifest
from touchstone.backends.kubernetes.settings import KubeSettings
from touchstone.errors import TouchstoneError

# As deploy/role.yaml grants them.
NEEDED = {
    "jobs": ("create", "list", "patch", "delete"),
    "pods": ("list", "watch"),
    "pods/exec": ("get", "create"),
    "pods/log": ("get",),
    "secrets": ("create",),
    "networkpolicies": ("create", "list", "watch"),
    "events": ("list",),
}
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def diagnose() -> list[Diagnosis]:
    try:
        cluster = Cluster(KubeSettings.from_environment())
        where = f"{cluster.version} at {cluster.host}, namespace {cluster.namespace}"
        if missing := list(_missing_rights(cluster)):
            remedy = (
                "Ask for the Role in deploy/role.yaml, and set TOUCHSTONE_KUBE_NAMESPACE to its namespace."
            )
            return [Diagnosis("kubernetes", False, f"{where}: you may not {', '.join(missing)}.", remedy)]
        backend = KubernetesBackend(Permissions())
        backend.prepare([])
        backend.release()
        return [Diagnosis("kubernetes", True, f"{where}; NetworkPolicies are enforced.")]
    except TouchstoneError as error:
        return [Diagnosis("kubernetes", False, problem.message, problem.remedy) for problem in error.problems]


def _missing_rights(cluster: Cluster) -> Iterator[str]:
    for name, verbs in NEEDED.items():
        resource, _, part = name.partition("/")
        about = {"namespace": cluster.namespace, "group": GROUPS.get(name, ""), "resource": resource}
        for verb in verbs:
            review = {"spec": {"resourceAttributes": about | {"subresource": part, "verb": verb}}}
            if not cluster.json("POST", _REVIEWS, Manifest, review)["status"].get("allowed"):
                yield f"{verb} {name}"
