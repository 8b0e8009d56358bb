"""The places that a pack may be allowed to reach."""

import re
from ipaddress import IPv4Address
from typing import NamedTuple
from urllib.parse import urlsplit

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_NAME = re.compile(rf"(?:{_LABEL}\.)*{_LABEL}", re.IGNORECASE | re.ASCII)
# Resolvers read a name that ends in a number, such as 127.1 or 0x7f.0x1, as an IPv4 address.
_ENDS_IN_A_NUMBER = re.compile(r"(?:^|\.)(?:\d+|0x[0-9a-f]*)$", re.IGNORECASE)

# The machine that a container engine runs on.
HOST_NAMES = ("host.docker.internal", "host.containers.internal")


class Destination(NamedTuple):
    host: str
    port: int = 443
    tls: bool = True

    @property
    def in_clear(self) -> bool:
        """What is sent there crosses a network unencrypted."""
        return not self.tls and not is_loopback(self.host)


def is_name(host: str) -> bool:
    """A DNS name of one label or more, and not an address in any spelling."""
    return len(host) <= 253 and bool(_NAME.fullmatch(host)) and not _ENDS_IN_A_NUMBER.search(host)


def is_egress_host(host: str) -> bool:
    return is_name(host) and "." in host


def parse_endpoint(url: str) -> Destination | None:
    """`http(s)://host[:port][/path]`, where the host is a name or an IPv4 address. None for anything else."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    plain = url.isprintable() and parts.username is None and not parts.query and not parts.fragment
    if not plain or parts.scheme not in ("http", "https") or port == 0 or not _is_reachable(host):
        return None
    tls = parts.scheme == "https"
    return Destination(host, port or (443 if tls else 80), tls)


def is_address(host: str) -> bool:
    try:
        IPv4Address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    """This machine, which a plan's endpoint may name for a pack that runs from a directory."""
    return host == "localhost" or (is_address(host) and IPv4Address(host).is_loopback)


def _is_reachable(host: str) -> bool:
    if not is_address(host):
        return is_name(host)
    address = IPv4Address(host)
    return not (address.is_link_local or address.is_multicast or address.packed[0] == 0)
