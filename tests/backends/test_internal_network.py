"""What a pack reaches when it ignores the proxy. Each guard is also taken away once."""

import json
import os
import re
import select
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.command import BIN
from tests.support.conformance import WAIT
from tests.support.engines import engine_rig
from tests.support.images import output_of
from tests.support.rig import eventually
from touchstone.backends.containers import leftovers, sidecar
from touchstone.backends.containers.engine import Engine
from touchstone.backends.containers.proxy_settings import proxy_reference
from touchstone.backends.egress import configuration, squid
from touchstone.errors import TouchstoneError

pytestmark = pytest.mark.containers

DECLARED = {"egress": ("api.example.test",)}
OWN_ADDRESS = "import socket; own = socket.gethostbyname(socket.gethostname())"
both_ways = pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "unguarded"])


def proxy_of(engine, trial):
    chosen = f"--filter=label={leftovers.RUN_LABEL}={trial.unit.run_label}"
    (proxy,) = output_of(engine, "ps", "--quiet", chosen, "--filter=name=egress").split()
    return proxy


@both_ways
def test_a_connection_that_ignores_the_proxy_and_dns_lead_nowhere(guarded, engine, uplink, tmp_path):
    name = f"{'guarded' if guarded else 'open'}.example.test"
    code = r"""
        import socket
        address, name = sys.argv[2:]
        def ask_directly():
            resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            resolver.settimeout(2)
            resolver.sendto(bytes([0, 1, 1, 0, 0, 1, *[0] * 6]) + b"\6direct\4test\0\0\1\0\1", (address, 53))
            resolver.recv(512)
        tell([works(socket.create_connection, (address, 443), 2), works(socket.gethostbyname, name),
              works(ask_directly)])
    """
    rig = engine_rig(engine, unenforced_egress=not guarded)
    trial = rig.run(tmp_path, code, arguments=(uplink.address, name), **DECLARED)
    connected, resolved, answered = trial.told
    assert connected == answered == (not guarded)
    # The tests' uplink is internal too, and out of that some engines forward no query, guarded or not.
    assert resolved == (f"query {name}" in uplink.seen()) and not (guarded and resolved)
    assert (trial.end.egress_enforced, trial.end.connections) == ((True, []) if guarded else (False, None))


@both_ways
def test_a_sibling_unit_is_out_of_reach(guarded, engine, uplink, tmp_path):
    rig = engine_rig(engine, unenforced_egress=not guarded)
    listen = f"{OWN_ADDRESS}; server = socket.create_server(('', 9000)); print(own); {WAIT}"
    with rig.running(tmp_path, listen, **DECLARED) as sibling:
        address = re.search(r"\d+(\.\d+){3}", sibling.log.decode())[0]
        code = "import socket; tell(works(socket.create_connection, (sys.argv[2], 9000), 2))"
        assert rig.run(tmp_path, code, arguments=(address,), **DECLARED).told == (not guarded)


@both_ways
def test_the_host_is_out_of_reach(guarded, engine, uplink, tmp_path, monkeypatch):
    if not guarded:
        plain = ["--internal"]
        monkeypatch.setattr(sidecar, "isolation_options", lambda engine: plain)
    code = f"""
        {OWN_ADDRESS}
        import ipaddress
        gateway = str(ipaddress.ip_interface(own + "/29").network[1])
        addresses = Path("/proc/net/if_inet6").read_text() if os.path.exists("/proc/net/if_inet6") else ""
        tell([works(socket.create_connection, (gateway, int(sys.argv[2])), 2), "eth" in addresses])
    """
    with socket.create_server(("", 0)) as listener:
        port = str(listener.getsockname()[1])
        assert engine_rig(engine).run(tmp_path, code, arguments=(port,), **DECLARED).told == [
            not guarded,
            False,
        ]


@both_ways
def test_a_broadcast_does_not_reach_the_host(guarded, engine, uplink, tmp_path, monkeypatch):
    def let_datagrams_in(client, network):
        """Newer Podman filters its bridges by itself."""
        if bridge := client.inspect("network", network)[0].get("network_interface"):
            Path(f"/proc/sys/net/ipv4/conf/{bridge}/rp_filter").write_text("0")

    if not guarded:
        monkeypatch.setattr(sidecar, "keep_datagrams_out", let_datagrams_in)
    code = """
        import socket
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
        tell(works(sender.sendto, b"leak", ("255.255.255.255", int(sys.argv[2]))))
    """
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("", 0))
        assert (
            engine_rig(engine)
            .run(tmp_path, code, arguments=(str(listener.getsockname()[1]),), **DECLARED)
            .told
        )
        arrived = bool(select.select([listener], [], [], 0)[0])
    settings = (Path(f"/proc/sys/net/ipv4/conf/{name}/rp_filter").read_text() for name in ("all", "default"))
    assert arrived == (not guarded and not any(map(int, settings)))


def test_a_caller_who_cannot_keep_broadcasts_out_is_refused(engine, uplink, tmp_path):
    """tests/support/setups.py runs it as a member of the docker group too."""
    rig = engine_rig(engine)
    settings = (Path(f"/proc/sys/net/ipv4/conf/{name}/rp_filter").read_text() for name in ("all", "default"))
    if os.getuid() and not Engine(engine).traits.rootless and not any(map(int, settings)):
        with pytest.raises(TouchstoneError, match="rp_filter=2"):
            rig.backend.prepare([rig.pack(**DECLARED)])
        rig = engine_rig(engine, unenforced_egress=True)
    assert rig.run(tmp_path, "tell(0)", **DECLARED).told == 0


def test_a_server_on_the_host_can_be_an_endpoint(engine, uplink, tmp_path):
    code = r"""
        import socket
        def connect(port):
            with socket.create_connection(("egress", 3128)) as connection:
                connection.sendall(f"CONNECT host.docker.internal:{port} HTTP/1.1\r\n\r\n".encode())
                return connection.recv(12).decode()[-3:]
        tell([connect(port) for port in sys.argv[2:]])
    """
    with (
        socket.create_server((uplink.gateway, 0)) as model,
        socket.create_server((uplink.gateway, 0)) as other,
    ):
        ports = [str(listener.getsockname()[1]) for listener in (model, other)]
        endpoints = (f"https://host.docker.internal:{ports[0]}",)
        assert engine_rig(engine).run(tmp_path, code, arguments=ports, endpoints=endpoints).told == [
            "200",
            "403",
        ]


def test_the_proxy_is_named_in_every_spelling(engine, uplink, tmp_path):
    environment = engine_rig(engine).run(tmp_path, "tell(dict(os.environ))", **DECLARED).told
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"):
        assert environment[name] == "http://egress:3128"
    assert environment["NO_PROXY"] == environment["no_proxy"] == ""


def test_a_pack_that_declares_nothing_has_no_network_even_when_egress_is_unenforced(engine, uplink, tmp_path):
    code = "import socket; tell(works(socket.create_connection, (sys.argv[2], 443), 2))"
    trial = engine_rig(engine, unenforced_egress=True).run(tmp_path, code, arguments=(uplink.address,))
    assert (trial.told, trial.end.egress_enforced) == (False, True)


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_a_proxy_that_dies_fails_the_unit(signal, engine, uplink, tmp_path):
    rig = engine_rig(engine)
    with rig.running(tmp_path, WAIT, **DECLARED) as trial:
        subprocess.run([engine, "kill", f"--signal={signal}", proxy_of(engine, trial)], capture_output=True)
        eventually(lambda: trial.end)
    assert trial.end.termination == "lost" and "not complete" in trial.end.detail
    assert rig.leftovers(trial.unit.run_label) == []


def test_a_log_that_is_cut_fails_a_pack_that_exited_well(engine, uplink, tmp_path, monkeypatch):
    whole = squid.parse_log
    monkeypatch.setattr(squid, "parse_log", lambda text: whole(text.partition("Closing")[0]))
    assert engine_rig(engine).run(tmp_path, "pass", **DECLARED).end.termination == "lost"


def test_a_proxy_that_cannot_start_is_an_error_and_the_pack_never_runs(engine, uplink, tmp_path, monkeypatch):
    monkeypatch.setattr(configuration, "squid_configuration", lambda *arguments, **options: "nonsense\n")
    rig = engine_rig(engine)
    trial = rig.trial(tmp_path, "tell(0)", **DECLARED)
    with pytest.raises(TouchstoneError, match="did not start"):
        rig.finish(trial)
    assert list(trial.unit.output.iterdir()) == rig.leftovers(trial.unit.run_label) == []


def test_the_default_proxy_is_built_on_first_use(engine, uplink, tmp_path, monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_PROXY_BASE_IMAGE", os.environ["TOUCHSTONE_PROXY_IMAGE"])
    monkeypatch.delenv("TOUCHSTONE_PROXY_IMAGE")
    subprocess.run([engine, "rmi", proxy_reference()], capture_output=True)
    rig = engine_rig(engine)
    facts = rig.backend.prepare([rig.pack(**DECLARED)])
    assert facts.proxy_digests[0].endswith(
        tuple([image["Id"] for image in Engine(engine).inspect("image", proxy_reference())])
    )
    assert rig.run(tmp_path, "tell(0)", **DECLARED).told == 0


def test_a_missing_uplink_is_refused_before_anything_starts(engine, monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_PROXY_NETWORK", "touchstone-test-absent")
    rig = engine_rig(engine)
    with pytest.raises(TouchstoneError, match="TOUCHSTONE_PROXY_NETWORK"):
        rig.backend.prepare([rig.pack(**DECLARED)])


def test_the_proxys_default_route_is_its_uplink(engine, uplink, tmp_path, monkeypatch):
    """The usual uplink is not internal. This one is not either, and nothing is sent through it."""
    name = f"{uplink.name}-ordinary"
    closed = "--disable-dns" if engine == "podman" else "--opt=com.docker.network.bridge.inhibit_ipv4=true"
    output_of(engine, "network", "create", closed, "--subnet=10.199.199.0/24", name)
    monkeypatch.setenv("TOUCHSTONE_PROXY_NETWORK", name)
    monkeypatch.setenv("TOUCHSTONE_PROXY_DNS", "127.0.0.1")
    try:
        with engine_rig(engine).running(tmp_path, WAIT, **DECLARED) as trial:
            routes = output_of(engine, "exec", proxy_of(engine, trial), "cat", "/proc/net/route")
    finally:
        output_of(engine, "network", "rm", name)
    gateways = [row[2] for row in map(str.split, routes.splitlines()) if row[1] == "00000000"]
    assert [socket.inet_ntoa(bytes.fromhex(gateway)[::-1]) for gateway in gateways] == ["10.199.199.1"]


def test_podman_is_refused_where_the_hosts_firewall_would_cut_a_pack_from_its_proxy():
    doctor = f"{BIN}/touchstone doctor --json | jq -c '.result.checks[] | select(.name == \"podman proxy\")'"
    script = f'iptables -P FORWARD DROP; {doctor}; eval "$({doctor} | jq -r .remedy | cut -d: -f2)"; {doctor}'
    clean = {"PATH": os.environ["PATH"]}
    before, after = map(json.loads, output_of("unshare", "--net", "sh", "-c", script, env=clean).splitlines())
    assert (before["ready"], after["ready"]) == (False, True)
