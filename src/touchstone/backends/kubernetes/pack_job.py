"""A unit's Job and Secret.

The pod has three containers. The gate holds the pack back until it is contained and has its inputs,
the pack runs under its image's own entrypoint, and the collector keeps /output within reach.
"""

import os
from base64 import b64encode

from touchstone.backends import sandbox
from touchstone.backends.interface import UnitSpec
from touchstone.backends.kubernetes import identity, jobs, scripts
from touchstone.backends.kubernetes.objects import Manifest, Pod, Resource
from touchstone.backends.kubernetes.pod_status import kill_after
from touchstone.contracts import limits
from touchstone.contracts.lock import LockedPack

# A manifest's `cpus` is a ceiling. Reserving all of it would leave the default, 2, no room on a 2-core node.
_RESERVED_MILLICORES = 100
_MOUNTS = {"output": sandbox.OUTPUT, "input": sandbox.INPUT, "tmp": sandbox.SCRATCH, "shm": "/dev/shm"}


def _hidden(unit: UnitSpec) -> dict[str, str]:
    """Any argument may hold a secret, so all travel as variables. What Kubernetes fills in stays text."""
    return {**unit.secrets, **{_argument(at): text for at, text in enumerate(unit.arguments)}}


def _argument(position: int) -> str:
    return f"TOUCHSTONE_ARGUMENT_{position}"


def secret(name: str, unit: UnitSpec, owner: Resource) -> Manifest:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": identity.metadata(name, {identity.RUN: unit.run_label}, owner),
        "immutable": True,
        "data": {key: b64encode(os.fsencode(value)).decode() for key, value in _hidden(unit).items()},
    }


def pod(name: str, unit: UnitSpec, helper_image: str, listener: str, proxy_url: str | None) -> Manifest:
    # In memory, as on Docker, where they count towards the pack's limit.
    in_memory = {"medium": "Memory", "sizeLimit": f"{unit.pack.resources.memory_mb}Mi"}
    most = limits.UNIT_OUTPUT_BYTES
    return {
        "initContainers": [
            jobs.helper(identity.GATE, helper_image, scripts.GATE, listener, input=sandbox.INPUT)
        ],
        "containers": [_pack(name, unit, proxy_url), jobs.collector(helper_image, most)],
        "volumes": [
            jobs.SCRATCH,
            jobs.output_volume(most),
            {"name": "input", "emptyDir": {}},
            {"name": "tmp", "emptyDir": in_memory},
            {"name": "shm", "emptyDir": in_memory},
        ],
    }


def _pack(name: str, unit: UnitSpec, proxy_url: str | None) -> Manifest:
    plain = {key: {"value": value} for key, value in sandbox.pack_environment(proxy_url).items()}
    hidden = {key: {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}} for key in _hidden(unit)}
    memory, millicores = f"{unit.pack.resources.memory_mb}Mi", max(10, round(unit.pack.resources.cpus * 1000))
    container = jobs.container(
        identity.PACK,
        str(unit.pack.image),
        _MOUNTS,
        args=[f"$({_argument(at)})" for at in range(len(unit.arguments))],
        env=[{"name": key, **source} for key, source in (plain | hidden).items()],
        resources={
            "requests": {"memory": memory, "cpu": f"{min(millicores, _RESERVED_MILLICORES)}m"},
            "limits": {"memory": memory, "cpu": f"{millicores}m"},
        },
        **_timeout(unit.pack),
    )
    for mount in container["volumeMounts"]:
        mount["readOnly"] = mount["name"] == "input"
    return container


def _timeout(pack: LockedPack) -> Manifest:
    """A probe that always fails makes the kubelet kill the pack on time, with or without a harness.

    A Job's own deadline would count the wait for a node, and would take the collector with it.
    """
    if (seconds := kill_after(pack)) is None:
        return {}
    timing = {"initialDelaySeconds": seconds, "periodSeconds": 1, "failureThreshold": 1}
    return {"livenessProbe": {"tcpSocket": {"port": 1}, "terminationGracePeriodSeconds": 1, **timing}}


def tampering(seen: Pod, pack: LockedPack) -> str | None:
    """What an admission webhook has changed that bears on the evidence. A mirror of the image is fine."""
    containers = seen.containers
    if added := containers.keys() ^ {identity.GATE, identity.PACK, identity.COLLECTOR}:
        return f"changed its containers ({', '.join(sorted(added))})"
    if containers[identity.PACK].image.partition("@")[2] != str(pack.image).partition("@")[2]:
        return f"changed the pack's image to {containers[identity.PACK].image}"
    if added := {mount.mount_path for mount in containers[identity.PACK].volume_mounts} - set(
        _MOUNTS.values()
    ):
        return f"mounted {', '.join(sorted(added))} in the pack"
    return "gave it the node's network" if seen.spec.host_network else None
