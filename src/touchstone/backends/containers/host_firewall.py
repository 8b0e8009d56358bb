"""Where the host's own packet filtering bears on an internal network."""

import os
import shutil
import subprocess
from ipaddress import IPv4Network
from pathlib import Path

from touchstone.backends.containers.engine import Engine, Traits
from touchstone.errors import TouchstoneError

# For the internal networks. It is reserved (RFC 2544), and Docker's own pools hold only about 30 networks.
POOL = IPv4Network("198.18.0.0/15")

_INTERFACES = Path("/proc/sys/net/ipv4/conf")
_BRIDGES_FILTERED = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")


def check(traits: Traits) -> None:
    """Refuses a host on which a pack could reach more than its proxy, or less."""
    _require_forwarding(traits)
    if _takes_datagrams(traits) and not os.access(_INTERFACES / "lo/rp_filter", os.W_OK):
        raise _open_to_datagrams()


def _require_forwarding(traits: Traits) -> None:
    """Podman adds no rule for an internal network, so a policy of DROP cuts a pack off from its proxy."""
    iptables = traits.podman and traits.bridges_on_host and shutil.which("iptables")
    if not iptables or not _is_on(_BRIDGES_FILTERED):
        return
    rules = subprocess.run([iptables, "-S"], capture_output=True, text=True, errors="replace").stdout
    rule = f"-s {POOL} -d {POOL} -j ACCEPT"
    if "-P FORWARD DROP" in rules and rule not in rules:
        raise TouchstoneError.of(
            "proxy_unreachable",
            "This machine's firewall drops forwarded packets, as Docker makes it do, so under Podman as root "
            "a pack could not reach its proxy.",
            f"Run as an ordinary user, use --backend docker, or: iptables -I FORWARD {rule}",
        )


def keep_datagrams_out(engine: Engine, network: str) -> None:
    """Most distributions filter every new interface. Elsewhere root can, for this network's bridge alone."""
    if not _takes_datagrams(engine.traits):
        return
    try:
        (found,) = engine.inspect("network", network)
        bridge = found.get("network_interface") or f"br-{found['Id'][:12]}"
        (_INTERFACES / bridge / "rp_filter").write_text("1")
    except (OSError, ValueError):  # as from inside a container, where the engine's bridges are out of sight
        engine.require_running()
        raise _open_to_datagrams() from None


def _takes_datagrams(traits: Traits) -> bool:
    """Even with no address on a bridge, the host takes UDP from it unless reverse-path filtering is on."""
    filtered = any(_is_on(_INTERFACES / name / "rp_filter") for name in ("all", "default"))
    return traits.bridges_on_host and not filtered


def _open_to_datagrams() -> TouchstoneError:
    return TouchstoneError.of(
        "egress_unenforceable",
        "Reverse-path filtering is off here, so a pack with an allowlist could send UDP to this machine's services.",
        "On the engine's machine run: sudo sysctl net.ipv4.conf.default.rp_filter=2 (put it in /etc/sysctl.d to "
        "keep it). Or use a rootless engine, or pass --allow-unenforced-egress, which is recorded.",
    )


def _is_on(setting: Path) -> bool:
    try:
        return setting.read_text().strip() != "0"
    except OSError:
        return False
