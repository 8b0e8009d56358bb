"""squid's configuration for one unit."""

import os
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address, ip_address

from touchstone.backends.egress.log import LOG_FORMAT
from touchstone.contracts.destinations import Destination, is_name
from touchstone.errors import TouchstoneError

PROXY_PORT = 3128
SQUID_ARGUMENTS = ("-N", "-f")  # followed by the configuration's path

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

# The engine's machine. Rootless Podman 5.3 and later gives these names one link-local address.
HOST_NAMES = ("host.docker.internal", "host.containers.internal")
_PODMAN_HOST = "169.254.1.2/32"

_SETTINGS = f"""\
visible_hostname egress
logformat egress {LOG_FORMAT}
buffered_logs off
# Each connection is announced and carries one request, so a reader of the log can tell if any is owed.
debug_options ALL,1 5,2
client_persistent_connections off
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


def squid_configuration(
    destinations: Iterable[Destination],
    *,
    listen: str = str(PROXY_PORT),
    resolvers: Sequence[str] = (),
    log: str = "/dev/stdout",
    pid_file: str = "none",
) -> str:
    """CONNECT to each TLS destination, plain requests to each other one, and nothing else."""
    nameservers = [f"dns_nameservers {' '.join(resolvers)}"] if resolvers else []
    files = [f"access_log stdio:{log} egress", f"cache_log {log}", f"pid_filename {pid_file}"]
    return "\n".join(
        [f"http_port {listen}", *nameservers, _SETTINGS, *files, *_rules(sorted(destinations)), ""]
    )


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
        # `forbidden` looks the name up, so it stands after the tests that an undeclared name fails.
        kind = "tunnel" if tls else "!tunnel plain"
        declared = f"http_access allow {kind} host{number} port{number}"
        yield f"{declared} !forbidden mark_allowed"
        if host in HOST_NAMES:
            yield f"{declared} podman_host mark_allowed"
    yield "http_access deny all"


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
