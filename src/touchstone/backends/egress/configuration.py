"""squid's configuration for one unit.

The pack talks to the *front* port, which allows or denies by the host that it asks for. Where squid can, it
hands each allowed TLS tunnel to its own *inner* port, which reads the server name in the client's hello and
cuts the tunnel unless that is the same host. One port cannot do both, since it would then answer a denied
CONNECT with 200 and a false certificate.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Address, ip_address
from typing import NamedTuple
from urllib.parse import quote

from touchstone.backends.egress.log import INNER_PORT, LOG_FORMAT, NAMES_LOG_FORMAT
from touchstone.backends.egress.parents import Parent
from touchstone.contracts.destinations import HOST_NAMES, Destination, is_name
from touchstone.errors import TouchstoneError

PROXY_PORT = 3128
PROXY_URL = f"http://egress:{PROXY_PORT}"
DIRECTORY = "/etc/touchstone-squid"
CERTIFICATE = "unused.pem"
NAME_HELPER = "has-a-name.sh"

# This machine, link-local (where clouds keep their metadata service), and two clouds' other addresses for it.
FORBIDDEN_ADDRESSES = (
    "0.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "::/128",
    "::1/128",
    "fe80::/10",
    "100.100.100.200/32",
    "fd00:ec2::254/128",
)

# Rootless Podman 5.3 and later gives HOST_NAMES one link-local address.
_PODMAN_HOST = "169.254.1.2/32"

_PEER = "no-query no-digest no-netdb-exchange default"
_SETTINGS = """\
visible_hostname egress
buffered_logs off
# Each connection is announced and carries one request, so a reader of the log can tell if any is owed.
debug_options ALL,1 5,2 15,2
client_persistent_connections off
# A name such as vllm.models.svc is completed by the resolver's search domains.
dns_defnames on
netdb_filename none
pinger_enable off
mime_table /dev/null
cache deny all
cache_mem 0 MB
digest_generation off
max_filedescriptors 4096
shutdown_lifetime 0 seconds
read_timeout 1 day
client_lifetime 7 days
forwarded_for delete
via off
# Their defaults name the client, which makes squid look up its address.
url_rewrite_extras "-"
store_id_extras "-"
httpd_suppress_version_string on
"""


class Setting(NamedTuple):
    destinations: Sequence[Destination]
    listen: str = str(PROXY_PORT)
    inner_address: str = "127.0.0.1"  # one that no pack can reach
    resolvers: Sequence[str] = ()
    parents: Mapping[Destination, Parent] = {}
    log: str = "/dev/stdout"
    pid_file: str = "none"


def squid_configuration(setting: Setting, *, check_names: bool = False) -> str:
    """CONNECT to each destination, plain requests to each that has no TLS, and nothing else."""
    destinations = sorted(setting.destinations)
    lines = [
        # The inner port opens first, since the front one's opening is the sign that squid is ready.
        *([_inner_port(setting.inner_address)] if check_names else ()),
        f"http_port {setting.listen} name=front",
        *([f"dns_nameservers {' '.join(setting.resolvers)}"] if setting.resolvers else ()),
        _SETTINGS,
        f"logformat egress {NAMES_LOG_FORMAT if check_names else LOG_FORMAT}",
        f"access_log stdio:{setting.log} egress",
        f"cache_log {setting.log}",
        f"pid_filename {setting.pid_file}",
        *_rules(destinations),
        *(_name_checks(destinations, setting.inner_address) if check_names else ()),
        *_parents(destinations, setting.parents, check_names),
    ]
    return "\n".join([*lines, ""])


def _rules(destinations: Sequence[Destination]) -> Iterator[str]:
    yield "acl tunnel method CONNECT"
    yield "acl plain proto HTTP"
    yield f"acl forbidden dst {' '.join(FORBIDDEN_ADDRESSES)}"
    yield f"acl podman_host dst {_PODMAN_HOST}"
    yield "acl mark_allowed annotate_transaction decision=allowed"
    # squid would answer these itself, whichever host they name.
    yield "http_access deny manager"
    for number, (host, port, tls) in enumerate(destinations):
        if not is_name(host):
            IPv4Address(host)  # raises for any other text, which could be a directive
        # Without -n, squid would match an address by its reverse DNS name, which its owner chooses.
        yield f"acl host{number} dstdomain -n {host}"
        yield f"acl port{number} port {port:d}"
        # Node's fetch asks for a tunnel even to an http:// address.
        for kind in ("tunnel",) if tls else ("tunnel", "!tunnel plain"):
            # `forbidden` looks the name up, so it stands after the tests that an undeclared name fails.
            declared = f"http_access allow {kind} host{number} port{number}"
            yield f"{declared} !forbidden mark_allowed"
            if host in HOST_NAMES:
                yield f"{declared} podman_host mark_allowed"
    yield "http_access deny all"


def _inner_port(address: str) -> str:
    certificate = f"tls-cert={DIRECTORY}/{CERTIFICATE} generate-host-certificates=off"
    return f"http_port {address}:{INNER_PORT} name=inner ssl-bump {certificate}"


def _name_checks(destinations: Sequence[Destination], address: str) -> Iterator[str]:
    """The hello is read and passed on as it is. TLS is never opened."""
    yield "sslproxy_session_cache_size 0"
    yield "tls_outgoing_options default-ca=off"
    yield "acl front myportname front"
    yield "acl before_hello at_step SslBump1"
    # For a hello with no name, ssl::server_name takes the one in the CONNECT line.
    helper = (
        f"children-max=1 children-startup=0 queue-size=4096 ipv4 %ssl::>sni /bin/sh {DIRECTORY}/{NAME_HELPER}"
    )
    yield f"external_acl_type has_a_name {helper}"
    yield "acl named external has_a_name"
    yield f"cache_peer {address} parent {INNER_PORT} 0 name=inner {_PEER}"
    # squid tries the inner port once as it starts, a moment before that listens, and would give it up for dead.
    yield "connect_retries 3"
    yield "ssl_bump peek before_hello"
    for number, (host, _, tls) in enumerate(destinations):
        if tls:
            declared = f"host{number} port{number}"
            yield f"acl name{number} ssl::server_name --client-requested {host}"
            # A client sends no name for an address.
            yield f"ssl_bump splice {declared} name{number}{' named' * is_name(host)}"
            yield f"cache_peer_access inner allow front {declared}"
            yield f"never_direct allow front {declared}"
    yield "ssl_bump terminate all"
    yield "cache_peer_access inner deny all"


def _parents(
    destinations: Sequence[Destination], parents: Mapping[Destination, Parent], check_names: bool
) -> Iterator[str]:
    if parents:
        # Behind one, the resolver may never answer for an outside name.
        yield "dns_timeout 3 seconds"
    for index, parent in enumerate(dict.fromkeys(parents.values())):
        login = f" login={':'.join(quote(part, safe='') for part in parent.login)}" if parent.login else ""
        yield f"cache_peer {parent.host} parent {parent.port:d} 0 name=corporate{index} {_PEER}{login}"
        for number, destination in enumerate(destinations):
            if parents.get(destination) == parent:
                declared = f"{'!front ' * (check_names and destination.tls)}host{number} port{number}"
                yield f"cache_peer_access corporate{index} allow {declared}"
                yield f"never_direct allow {declared}"
        yield f"cache_peer_access corporate{index} deny all"


def chosen_resolvers() -> tuple[str, ...]:
    """The addresses in TOUCHSTONE_PROXY_DNS. With none, the proxy uses the engine's resolver."""
    listed = os.environ.get("TOUCHSTONE_PROXY_DNS", "").replace(",", " ").split()
    try:
        return tuple(str(ip_address(address)) for address in listed)
    except ValueError as error:
        raise TouchstoneError.of(
            "proxy_dns_invalid",
            f"In TOUCHSTONE_PROXY_DNS, {error}.",
            "List the resolvers' addresses, separated by commas, or unset it.",
        ) from None
