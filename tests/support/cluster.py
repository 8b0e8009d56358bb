"""The cluster that tests/kubernetes/cluster/with-cluster.sh starts, as its administrator sees it."""

import json
import os
import re
from functools import cache, partial
from pathlib import Path
from threading import Event

from tests.support.command import ROOT, touchstone
from tests.support.images import base_image, one_at_a_time, output_of
from tests.support.rig import Rig, eventually, probe_image
from touchstone.backends.interface import Permissions
from touchstone.backends.registry import open_backend

NODE = "10.250.0.1"
KINDS = "jobs,pods,secrets,networkpolicies"


def state():
    assert "TEST_CLUSTER" in os.environ, "There is no cluster: use `make test-kubernetes`."
    return Path(os.environ["TEST_CLUSTER"])


def kubectl(*arguments, stdin=None):
    options = ("--kubeconfig", state() / "admin.kubeconfig", "--cache-dir", state() / "kubectl")
    return output_of("kubectl", *options, *arguments, input=stdin)


def published(tag):
    """A local image's name in the registry, which Docker and the cluster both know."""
    name = f"{os.environ['TEST_REGISTRY']}/{tag.removeprefix('localhost/')}"
    with one_at_a_time("registry"):
        output_of("docker", "tag", tag, name)
        output_of("docker", "push", name)
    return name


@cache
def pinned_probe():
    with one_at_a_time("probe"):
        return digest_of(published(probe_image()))


@cache
def pinned_proxy():
    return digest_of(published(base_image()))


def digest_of(name):
    digests = json.loads(output_of("docker", "image", "inspect", "--format", "{{json .RepoDigests}}", name))
    return next(digest for digest in digests if digest.startswith(os.environ["TEST_REGISTRY"]))


class Namespace:
    """Made from deploy/role.yaml. `kind` is enforced, slow or bare: see policy_controller.py."""

    def __init__(self, kind="enforced"):
        self.name = f"{kind}-{os.urandom(4).hex()}"
        shipped = (ROOT / "deploy/role.yaml").read_text()
        kubectl("create", "-f", "-", stdin=re.sub(r"(?m): touchstone$", f": {self.name}", shipped))
        token = self.kubectl("create", "token", self.name, "--duration=12h")
        admin = (state() / "admin.kubeconfig").read_text()
        self.kubeconfig = state() / f"{self.name}.kubeconfig"
        self.kubeconfig.write_text(
            re.sub(r"token: \w+", f"token: {token}", admin).replace("e: touchstone}", f"e: {self.name}}}")
        )

    def kubectl(self, *arguments, stdin=None):
        return kubectl("--namespace", self.name, *arguments, stdin=stdin)

    def create(self, manifest):
        self.kubectl("create", "-f", "-", stdin=json.dumps(manifest))

    def objects(self, kinds=KINDS, selector=""):
        return json.loads(self.kubectl("get", kinds, "--selector", selector, "--output=json"))["items"]

    def names(self, kinds=KINDS, selector=""):
        return [f"{found['kind']}/{found['metadata']['name']}" for found in self.objects(kinds, selector)]

    def pod(self, role="pack"):
        (found,) = self.objects("pods", f"touchstone/role={role},touchstone/run")
        return found["metadata"]["name"]

    def leftovers(self, run_label):
        """What is left of the run's units, once the cluster has finished the deletions it was asked for."""

        def settled():
            found = self.objects(selector=f"touchstone/run={run_label}")
            jobs = {it["metadata"]["uid"] for it in found if it["kind"] == "Job"}
            owned = [it for it in found if "ownerReferences" in it["metadata"]]
            if all(
                it["kind"] == "Job" or it["metadata"]["ownerReferences"][0]["uid"] in jobs for it in owned
            ):
                return [sorted(f"{it['kind']}/{it['metadata']['name']}" for it in owned)]
            return Event().wait(0.5)

        return eventually(settled)[0]

    def calls(self):
        """(verb, resource) of each call made under this namespace's Role, from the server's audit log."""
        user = f'"system:serviceaccount:{self.name}:{self.name}"'
        lines = (state() / "logs/audit.log").read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if user in line]
        targets = [(entry["verb"], entry.get("objectRef", {})) for entry in entries]
        return [
            (verb, "/".join(filter(None, (it.get("resource"), it.get("subresource")))))
            for verb, it in targets
        ]

    def rig(self, **permissions):
        """Its backend reads KUBECONFIG when it is first used."""
        opener = partial(open_backend, "kubernetes")
        return Rig(opener, "pod", pinned_probe(), self.leftovers, Permissions(**permissions))

    def delete(self):
        kubectl("delete", "namespace", self.name, "--wait=false")


def example_lock(place, image, replicates):
    """Freezes a plan that asks the example pack, in that image, 20 questions in each replicate."""
    pack = {"id": "qa", "image": image, "replicates": replicates, "params": {"max_items": 20}}
    plan = {
        "plan_name": "sums",
        "access_tier": "black_box",
        "seed": 7,
        "systems": {"model": {"type": "llm_api"}},
        "packs": [pack | {"systems": {"system_under_test": "model"}}],
    }
    (place / "plan.yaml").write_text(json.dumps(plan))
    touchstone("freeze", place / "plan.yaml", "-o", place / "lock")
    return place / "lock"
