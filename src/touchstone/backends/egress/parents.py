"""The corporate proxy, if any, through which the egress proxy reaches each destination."""

import os
from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from touchstone.contracts.destinations import HOST_NAMES, Destination, is_address, is_loopback, is_name
from touchstone.errors import TouchstoneError

VARIABLE = "TOUCHSTONE_PROXY_PARENT"
_REMEDY = f"Set {VARIABLE} to one such as http://proxy.corp.example:8080, or to `none` to connect directly."


class Parent(NamedTuple):
    host: str
    port: int
    login: tuple[str, str] | None
    url: str

    def __repr__(self) -> str:
        return f"Parent({self.host}:{self.port})"


def parents_of(destinations: Iterable[Destination], *, usual: bool = True) -> dict[Destination, Parent]:
    """Only those that have one. `usual` lets HTTPS_PROXY and HTTP_PROXY stand in for our own variable."""
    found = {}
    for destination in destinations:
        variables = [VARIABLE, *_spellings("https_proxy" if destination.tls else "http_proxy") * usual]
        variable = next((name for name in variables if os.environ.get(name, "").strip()), None)
        if variable and not _is_direct(destination) and (url := os.environ[variable].strip()) != "none":
            found[destination] = _parent(variable, url if "://" in url else f"http://{url}")
    return found


def refuse_out_of_reach(parents: Iterable[Parent]) -> None:
    """For an egress proxy that does not share this machine's network."""
    if near := next((each for each in parents if is_loopback(each.host)), None):
        raise TouchstoneError.of(
            "proxy_parent_invalid",
            f"The corporate proxy is at {near.host}:{near.port}, which a container cannot reach.",
            f"Have it listen on the engine's bridge, and set {VARIABLE} to "
            f"http://host.docker.internal:{near.port}. Or set that to `none` to connect directly.",
        )


def _spellings(name: str) -> list[str]:
    return [name, name.upper()]


def _is_direct(destination: Destination) -> bool:
    host = destination.host
    listed = next(filter(None, map(os.environ.get, _spellings("no_proxy"))), "")
    entries = listed.lower().replace(",", " ").split()
    return is_loopback(host) or host in HOST_NAMES or any(_covers(entry, destination) for entry in entries)


def _covers(entry: str, destination: Destination) -> bool:
    """An entry of NO_PROXY is `*`, a domain with or without a port, an address or a network."""
    host, domain = destination.host, entry.removesuffix(f":{destination.port}").lstrip("*.")
    try:
        return ip_address(host) in ip_network(domain, strict=False)
    except ValueError:
        return entry == "*" or host == domain or host.endswith(f".{domain}")


def _parent(variable: str, url: str) -> Parent:
    """The URL may hold a password, so no message repeats it."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or 80
    except ValueError:
        host = ""
    if not (is_name(host) or is_address(host)) or parts.scheme != "http":
        raise TouchstoneError.of(
            "proxy_parent_invalid", f"{variable} is not the address of an http:// proxy.", _REMEDY
        )
    login = None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))
    return Parent(host, port, login, url)
