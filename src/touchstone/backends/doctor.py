"""What this machine can run, and how to fix the rest. Nothing is pulled or built."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from touchstone.backends import images
from touchstone.backends.containers import host_firewall, proxy_settings
from touchstone.backends.containers.engine import Engine
from touchstone.backends.egress.configuration import chosen_resolvers
from touchstone.backends.interface import Diagnosis
from touchstone.backends.local import bubblewrap, egress, usage
from touchstone.backends.registry import ENGINES
from touchstone.contracts.manifest import Resources
from touchstone.errors import TouchstoneError

_DELEGATION = "Limits need cgroup v2, and for a rootless engine systemd's delegation of cpu, memory and pids."
_ROOTLESS_PARTS = {("newuidmap",): "uidmap", ("pasta", "slirp4netns"): "slirp4netns"}


def _local() -> Iterator[Diagnosis]:
    try:
        yield Diagnosis("local", True, f"{bubblewrap.version()} contains packs given as a directory.")
    except TouchstoneError as error:
        yield _refused("local", error)
        return
    if egress.has_squid():
        yield Diagnosis("local proxy", True, "squid limits a directory pack to the hosts that it declares.")
    else:
        detail = "Without squid, a contained directory pack can reach only servers on this machine."
        yield Diagnosis("local proxy", False, detail, egress.INSTALL_SQUID)
    if limits := list(usage.unenforced_limits(Resources())):
        yield _without_limits("local", limits, "Run the pack as an image if these limits must be enforced.")


def _engine(name: str) -> Iterator[Diagnosis]:
    engine = Engine(name)
    try:
        traits = engine.traits
    except TouchstoneError as error:
        yield _refused(name, error)
        return
    kinds = {"rootless": traits.rootless, "Docker Desktop": traits.desktop, "SELinux": traits.selinux}
    version = ", ".join([traits.version, *(kind for kind, holds in kinds.items() if holds)])
    missing = [
        package
        for programs, package in _ROOTLESS_PARTS.items()
        if traits.podman and traits.rootless and not any(map(shutil.which, programs))
    ]
    if missing:
        remedy = (
            f"Install {' and '.join(missing)}, and give your user a range in /etc/subuid and /etc/subgid."
        )
        yield Diagnosis(name, False, f"Version {version} lacks programs that it needs.", remedy)
        return
    yield Diagnosis(name, True, f"Version {version} runs packs given as an image.")
    if traits.unenforced_limits:
        yield _without_limits(name, list(traits.unenforced_limits), _DELEGATION)
    yield _proxy(engine)


def _proxy(engine: Engine) -> Diagnosis:
    name, reference = f"{engine.name} proxy", proxy_settings.proxy_reference()
    try:
        uplink = proxy_settings.uplink(engine, chosen_resolvers())
        host_firewall.check(engine.traits)
        present = images.find(engine, reference)
    except TouchstoneError as error:
        return _refused(name, error)
    if present:
        return Diagnosis(
            name, True, f"{reference} enforces allowlists, through the network {uplink.network}."
        )
    made = "pulled" if os.environ.get("TOUCHSTONE_PROXY_IMAGE") else "built"
    remedy = (
        "That needs the internet. Without it, set TOUCHSTONE_PROXY_IMAGE to a local image that has squid."
    )
    return Diagnosis(name, True, f"Its image will be {made} when a pack first declares a host.", remedy)


def _without_limits(backend: str, limits: list[str], remedy: str) -> Diagnosis:
    detail = f"It cannot limit {', '.join(limits)} here. Packs still run, and the bundle says so."
    return Diagnosis(f"{backend} limits", False, detail, remedy)


def _refused(name: str, error: TouchstoneError) -> Diagnosis:
    return Diagnosis(name, False, error.problems[0].message, error.problems[0].remedy)


def doctor(*, kubernetes: bool = False) -> list[Diagnosis]:
    """Looks only at this machine, unless `kubernetes` asks for the current cluster as well."""
    with ThreadPoolExecutor() as pool:
        parts = pool.map(lambda lines: list(lines), [_local(), *map(_engine, ENGINES)])
        return [*(line for part in parts for line in part), *_cluster(kubernetes), _signing()]


def _cluster(asked: bool) -> list[Diagnosis]:
    if not find_spec("kubernetes"):
        remedy = "pip install 'touchstone-evidence[kubernetes]'"
        return [Diagnosis("kubernetes", False, "The Kubernetes client is not installed.", remedy)]
    if not asked:
        remedy = "Run `touchstone doctor --kubernetes` to check the cluster of the current context."
        return [Diagnosis("kubernetes", None, "The client is installed. No cluster was contacted.", remedy)]
    from touchstone.backends.kubernetes.diagnosis import diagnose

    return diagnose()


def _signing() -> Diagnosis:
    if shutil.which("ssh-keygen"):
        return Diagnosis("ssh-keygen", True, "It signs bundles and checks signatures.")
    remedy = "Install OpenSSH: apt install openssh-client, or dnf install openssh."
    return Diagnosis(
        "ssh-keygen", False, "Without it, bundles cannot be signed nor signatures checked.", remedy
    )
