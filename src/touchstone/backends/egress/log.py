"""squid's output, as the connections that it allowed and denied."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from touchstone.backends.interface import Connection

# The host is URL-encoded, so a pack cannot write a line of its own. The path is never logged.
LOG_FORMAT = "egress %ts %>p %{decision}note %03>Hs %>rP %#>rd ."
# Where squid checks TLS server names: its own port, the one that it connected from, and what it made of the hello.
NAMES_LOG_FORMAT = f"{LOG_FORMAT[:-1]}%>lp %<lp %ssl::bump_mode %#ssl::>sni %err_code ."
INNER_PORT = 3129
UNREADABLE_HOST = "(unreadable)"

_REQUEST = re.compile(
    r"egress (?P<seconds>\d{1,11}) (?P<client>\S+) (?P<decision>\S+) (?P<status>\d{3}) (?P<port>\d{1,5}|-) "
    r"(?P<host>\S*)(?: (?P<entry>\S+) (?P<exit>\S+) (?P<mode>\S+) (?P<name>\S*) (?P<error>\S+))? \."
)
_NOTICE = re.compile(r"[\d/]+ [\d:.]+(?: kid\d+)?\| (.*)")
_NOTICES = {
    "version_5": re.compile(r"Starting Squid Cache version 5\."),
    "ready": re.compile(r"Accepting HTTP Socket connections at "),
    "checks_names": re.compile(r"Accepting SSL bumped HTTP Socket connections at "),
    "has_parent": re.compile(r"Configuring Parent "),
    "parent_found": re.compile(r"15,2\| .* (?:TCP connection|connection) to .* succeeded"),
    "accepted": re.compile(r"5,2\| \S+ doAccept: New connection on FD "),
    "closed": re.compile(r"Closing HTTP\(S\) port "),
    "exited": re.compile(r"Squid Cache \(Version [^)]*\): Exiting normally\."),
}


class EgressLog(NamedTuple):
    """Unless `complete`, there may have been requests that `connections` lacks."""

    connections: list[Connection]
    complete: bool
    names_checked: bool | None = None  # of TLS servers; None where no squid ran


def parse_log(text: str) -> EgressLog:
    """The log is complete if it is undamaged, and runs from one start of squid to a point with nothing owed.

    That is squid's orderly exit, or, over a second sooner, the closing of its port with every connection
    that it accepted already logged.
    """
    requests = []
    seen = dict.fromkeys(_NOTICES, 0)
    damaged = False
    for line in text.split("\n"):
        if request := _REQUEST.fullmatch(line):
            requests.append(request)
        elif line.startswith("egress "):
            damaged = True
        elif name := notice(line):
            seen[name] += 1
    clients = {each.group("entry", "client") for each in requests if each["client"] not in ("-", "0")}
    # Only squid 5 is known to announce each connection; another must have been seen to.
    counted = seen["accepted"] or seen["version_5"]
    settled = seen["closed"] and counted and seen["accepted"] == len(clients)
    complete = seen["ready"] == 1 and not damaged and bool(seen["exited"] or settled)
    return EgressLog(
        list(_connections(requests)), complete, bool(seen["checks_names"]) if seen["ready"] else None
    )


def notice(line: str) -> str | None:
    """Which of _NOTICES the line is."""
    found = _NOTICE.match(line)
    return next((name for name, pattern in _NOTICES.items() if found and pattern.match(found[1])), None)


def timestamp(seconds: str) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _connections(requests: list[re.Match[str]]) -> Iterator[Connection]:
    """The inner port's line of a tunnel that it cut stands in for the front port's, which says `allowed`."""
    cut = {
        (each["client"], int(each["seconds"]) + lag)
        for each in requests
        if _is_cut(each)
        for lag in (-1, 0, 1)
    }
    for each in requests:
        named = each["host"] not in ("", "-")
        if _is_cut(each):
            yield _connection(
                each, each["host"] if each["name"] in ("", "-") else each["name"], allowed=False
            )
        elif each["entry"] == str(INNER_PORT) or (each["exit"], int(each["seconds"])) in cut:
            continue
        elif named or each["status"] != "000":  # a readiness probe asks for nothing
            yield _connection(each, each["host"] if named else UNREADABLE_HOST, each["decision"] == "allowed")


def _is_cut(request: re.Match[str]) -> bool:
    if request["entry"] != str(INNER_PORT) or request["host"] in ("", "-"):
        return False
    not_tls = request["error"] == "ERR_PROTOCOL_UNKNOWN"
    return request["mode"] == "terminate" or not_tls or request["decision"] != "allowed"


def _connection(request: re.Match[str], host: str, allowed: bool) -> Connection:
    port = 0 if request["port"] == "-" else int(request["port"])
    return Connection(timestamp(request["seconds"]), host, port, "allowed" if allowed else "denied")
