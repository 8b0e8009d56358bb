"""The proxy's image, uplink and resolvers, as the operator's environment chooses them."""

import os
from importlib.resources import files
from tempfile import TemporaryDirectory
from typing import NamedTuple

from touchstone.backends import images
from touchstone.backends.containers.engine import Engine
from touchstone.backends.containers.options import within_reach
from touchstone.contracts.destinations import HOST_NAMES
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes


class Uplink(NamedTuple):
    network: str
    resolvers: tuple[str, ...]
    options: tuple[str, ...]  # join it, with its resolvers and the names of the engine's host


def uplink(engine: Engine, resolvers: tuple[str, ...]) -> Uplink:
    traits = engine.traits
    name = os.environ.get("TOUCHSTONE_PROXY_NETWORK") or "bridge"
    name = "podman" if traits.podman and name == "bridge" else name
    found = engine.inspect("network", name)
    if not found or found[0].get("Driver") in ("host", "null"):
        raise TouchstoneError.of(
            "proxy_network_missing",
            f"{engine.name} has no network {name!r} that a proxy can join.",
            f"Set TOUCHSTONE_PROXY_NETWORK to a bridge network from `{engine.name} network ls`.",
        )
    options = [f"--network={name}", *(f"--dns={address}" for address in resolvers)]
    # Elsewhere the gateway is not the host, and the engine supplies such a name itself if it can.
    if traits.bridges_on_host and (gateway := _gateway(engine, found[0])):
        options += [f"--add-host={host}:{gateway}" for host in HOST_NAMES]
    return Uplink(name, resolvers, tuple(options))


def _gateway(engine: Engine, network: images.Image) -> str | None:
    subnets = network.get("subnets") or (network.get("IPAM") or {}).get("Config") or ()
    gateways = (subnet.get("gateway") or subnet.get("Gateway") or "" for subnet in subnets)
    fallback = None if engine.traits.podman else "host-gateway"
    return next((gateway for gateway in gateways if "." in gateway), fallback)


def proxy_reference() -> str:
    """The default's tag follows its recipe, so a new release never reuses an old proxy."""
    recipe = sha256_bytes((_dockerfile() + _base_image()).encode())
    return os.environ.get("TOUCHSTONE_PROXY_IMAGE") or f"localhost/touchstone-proxy:{recipe[:12]}"


def proxy_image(engine: Engine) -> images.Image:
    reference = proxy_reference()
    if os.environ.get("TOUCHSTONE_PROXY_IMAGE"):
        return images.obtain(engine, reference)
    return images.find(engine, reference) or _build(engine, reference)


def _build(engine: Engine, reference: str) -> images.Image:
    base = [f"--build-arg=BASE_IMAGE={_base_image()}"] if _base_image() else []
    limits = map(within_reach, ("nofile", "nproc")) if engine.traits.podman else ()
    with TemporaryDirectory() as context:
        arguments = ["build", "--force-rm", f"--tag={reference}", *base, *limits, "--file=-", context]
        done = engine.attempt(*arguments, stdin=_dockerfile(), seconds=None)
    if image := images.find(engine, reference):
        return image
    raise TouchstoneError.of(
        "proxy_image_missing",
        f"The egress proxy's image could not be built: {done.stderr.strip()[-500:]}",
        "The first build needs the internet. Without it, set TOUCHSTONE_PROXY_IMAGE to any image that has "
        "squid on its PATH, or TOUCHSTONE_PROXY_BASE_IMAGE to your mirror's Debian.",
    )


def _dockerfile() -> str:
    return files(__package__).joinpath("Dockerfile").read_text(encoding="utf-8")


def _base_image() -> str:
    return os.environ.get("TOUCHSTONE_PROXY_BASE_IMAGE", "")
