"""What the proxy lets through. Each guard is also taken away once, to show that its test can fail."""

import json
import os
import re

import pytest

from tests.backends.conftest import ENGINES
from tests.support.engines import engine_rig, local_rig
from touchstone.backends.containers import proxy_settings
from touchstone.backends.egress import configuration

pytestmark = pytest.mark.containers

DECLARED = {
    "egress": ("API.example.test", "loopback.example.test"),
    "endpoints": ("https://other.example.test:8443", "http://plain.example.test:8000/v1"),
}
FETCH = """
    import ssl, urllib.request
    trust = ssl.create_default_context(cafile=INPUT / "certificate")
    def fetch(url):
        try:
            return urllib.request.urlopen(url, context=trust, timeout=15).read().decode()
        except OSError as error:
            return str(error)
    tell([fetch(url) for url in sys.argv[2:]])
"""
ALLOWED = {
    "https://api.example.test/private-path?key=private": ("api.example.test", 443),
    "https://other.example.test:8443/": ("other.example.test", 8443),
    "http://plain.example.test:8000/private-path?key=private": ("plain.example.test", 8000),
}
# What is tried, and the edit to squid's configuration that takes its guard away.
GUARDS = {
    "subdomain": ("https://sub.api.example.test:443/", "-n api", "-n .api"),
    "undeclared name": ("https://other.example.test:443/", "tunnel host0 ", "tunnel "),
    "bare address": ("https://{address}:443/", "dstdomain -n api", "dstdomain api"),
    "another port": ("https://api.example.test:8443/", "host0 port0", "host0"),
    "plain http": (
        "http://api.example.test:8000/",
        "access deny all",
        "access allow plain host0 mark_allowed",
    ),
    "plain http to a tls port": ("http://api.example.test:443/", "allow tunnel host0", "allow host0"),
    "loopback": ("https://loopback.example.test:443/", " !forbidden", ""),
}


# A directory pack's squid runs on this machine, which reaches the uplink only under Docker as root.
@pytest.fixture(params=["image", *["directory"] * (ENGINES == ["docker"] and os.getuid() == 0)])
def rig(request, engine):
    return engine_rig(engine) if request.param == "image" else local_rig()


def fetch(rig, uplink, place, urls, **declared):
    inputs = {"certificate": uplink.certificate}
    return rig.run(place, FETCH, arguments=urls, inputs=inputs, **(declared or DECLARED))


def decisions(trial):
    return {(found.host, found.port): found.decision for found in trial.end.connections}


def target(url):
    host, port = re.search(r"//(.*):(\d+)", url).groups()
    return host, int(port)


def edit_configuration(monkeypatch, old, new):
    original = configuration.squid_configuration

    def edited(*arguments, **options):
        assert old in original(*arguments, check_names=True)
        return original(*arguments, **options).replace(old, new)

    monkeypatch.setattr(configuration, "squid_configuration", edited)


def with_a_squid_that_reads_no_names(monkeypatch):
    whole = configuration.squid_configuration
    monkeypatch.setattr(configuration, "squid_configuration", lambda setting, **_: whole(setting))


def test_declared_hosts_answer_and_the_log_has_no_path(rig, uplink, tmp_path):
    trial = fetch(rig, uplink, tmp_path, ALLOWED)
    assert trial.told == ["hello"] * 3  # the server's own certificate passed, so nothing terminated TLS
    assert decisions(trial) == dict.fromkeys(ALLOWED.values(), "allowed")
    assert len(trial.end.connections) == 3 and "private" not in repr(trial.end)
    assert trial.end.egress_enforced and trial.end.tls_names_checked
    assert rig.leftovers(trial.unit.run_label) == []


def test_all_else_is_denied_logged_and_never_resolved(rig, uplink, tmp_path):
    urls = [url.format(address=uplink.address) for url, _, _ in GUARDS.values()]
    urls.append("https://never.example.test:443/")
    before = len(uplink.seen())
    trial = fetch(rig, uplink, tmp_path, urls)
    assert all("403" in answer for answer in trial.told), trial.told
    assert [(found.host, found.port, found.decision) for found in trial.end.connections] == [
        (*target(url), "denied") for url in urls
    ]
    assert {line for line in uplink.seen()[before:] if ".example.test" in line or "in-addr" in line} == {
        "query loopback.example.test"
    }


@pytest.mark.parametrize("guard", GUARDS)
def test_without_its_guard_the_request_is_allowed(guard, rig, uplink, tmp_path, monkeypatch):
    url, old, new = GUARDS[guard]
    url = url.format(address=uplink.vacant)  # for a container's address, the engine gives the reverse name
    edit_configuration(monkeypatch, old, new)
    with_a_squid_that_reads_no_names(monkeypatch)
    trial = fetch(rig, uplink, tmp_path, [url])
    assert decisions(trial) == {target(url): "allowed"}
    # Nothing listens at the vacant address or the proxy's loopback, and a TLS port does not speak plain HTTP.
    assert (trial.told[0] == "hello") == (
        guard not in ("bare address", "loopback", "plain http to a tls port")
    )


def test_without_the_order_of_the_rules_an_undeclared_name_is_resolved(rig, uplink, tmp_path, monkeypatch):
    edit_configuration(monkeypatch, "deny manager", "deny forbidden")
    fetch(rig, uplink, tmp_path, ["https://leaked.example.test/"])
    assert "query leaked.example.test" in uplink.seen()


def test_an_endpoint_may_be_an_address(rig, uplink, tmp_path):
    url = f"http://{uplink.address}:8000/"
    trial = fetch(rig, uplink, tmp_path, [url, "http://api.example.test:8000/"], endpoints=(url,))
    assert trial.told[0] == "hello"
    assert decisions(trial) == {(uplink.address, 8000): "allowed", ("api.example.test", 8000): "denied"}


def test_requests_that_are_not_http_cannot_forge_or_hide_a_line(rig, uplink, tmp_path):
    code = r"""
        import socket
        def send(request):
            with socket.create_connection(("egress", 3128)) as connection:
                connection.sendall(request)
                return connection.recv(12).decode() if request else ""
        tell([send(request) for request in (
            b"",
            b"nonsense\0\r\n\r\n",
            b"CONNECT x.test%0aegress%201%20allowed%20200%20443%20forged.test%20.:443 HTTP/1.1\r\n\r\n",
            b"GET http://egress:3128/squid-internal-mgr/menu HTTP/1.1\r\n\r\n",
            b"GET https://api.example.test/ HTTP/1.1\r\n\r\n",
        )])
    """
    trial = rig.run(tmp_path, code, **DECLARED)
    assert all(answer.startswith("HTTP/1.1 4") for answer in trial.told[1:]), trial.told
    assert [found.decision for found in trial.end.connections] == ["denied"] * 4


def test_a_tunnel_that_is_open_when_the_pack_is_stopped_is_logged(rig, uplink, tmp_path):
    code = r"""
        import socket, time
        connection = socket.create_connection(("egress", 3128))
        connection.sendall(b"CONNECT api.example.test:443 HTTP/1.1\r\n\r\n")
        assert b" 200 " in connection.recv(100)
        print("ready", flush=True); time.sleep(600)
    """
    with rig.running(tmp_path, code, **DECLARED) as trial:
        pass
    assert (trial.end.termination, decisions(trial)) == (
        "interrupted",
        {("api.example.test", 443): "allowed"},
    )


TUNNEL = r"""
    import socket, ssl
    def through(target, name, tls=True):
        connection = socket.create_connection(("egress", 3128), timeout=15)
        connection.sendall(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
        assert b" 200 " in connection.recv(100)
        trust = ssl.create_default_context(cafile=INPUT / "certificate")
        trust.check_hostname = False
        try:
            with trust.wrap_socket(connection, server_hostname=name) if tls else connection as stream:
                stream.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return stream.makefile().read().endswith("hello")
        except OSError:
            return False
    tell([through(*each) for each in json.loads(sys.argv[2])])
"""


def tunnel(rig, uplink, place, *tries, **declared):
    inputs, arguments = {"certificate": uplink.certificate}, [json.dumps(tries)]
    return rig.run(place, TUNNEL, arguments=arguments, inputs=inputs, **(declared or DECLARED))


def test_a_tunnel_is_cut_unless_its_tls_name_is_the_host_that_was_allowed(rig, uplink, tmp_path):
    api, address = "api.example.test", uplink.address
    tries = [(f"{api}:443", name) for name in (api, "hidden.example.test", "other.example.test", None)]
    tries += [
        (f"{api}:443", None, False),
        (f"{address}:443", None),
        (f"{address}:443", "fronted.example.test"),
    ]
    endpoints = ("https://other.example.test", f"https://{address}")
    trial = tunnel(rig, uplink, tmp_path, *tries, egress=(api,), endpoints=endpoints)
    assert trial.told == [True, False, False, False, False, True, False]
    assert sorted((found.decision, found.host) for found in trial.end.connections) == [
        ("allowed", address),
        *[("allowed", api), ("denied", api), ("denied", api)],
        *[("denied", f"{name}.example.test") for name in ("fronted", "hidden", "other")],
    ]


def test_without_the_check_another_tls_name_passes_and_that_is_recorded(rig, uplink, tmp_path, monkeypatch):
    with_a_squid_that_reads_no_names(monkeypatch)
    trial = tunnel(rig, uplink, tmp_path, ("api.example.test:443", "hidden.example.test"))
    assert (trial.told, trial.end.tls_names_checked) == ([True], False)


def test_a_plain_endpoint_may_be_reached_by_a_tunnel_as_node_does(rig, uplink, tmp_path):
    trial = tunnel(rig, uplink, tmp_path, ("plain.example.test:8000", None, False))
    assert (trial.told, decisions(trial)) == ([True], {("plain.example.test", 8000): "allowed"})


def test_a_corporate_proxy_carries_what_is_allowed_and_its_password_reaches_no_pack(
    rig, uplink, tmp_path, monkeypatch
):
    monkeypatch.setenv("TOUCHSTONE_PROXY_PARENT", "http://ada:p%40ss%20word@corporate.example.test:8080")
    monkeypatch.setenv("no_proxy", "other.example.test")
    urls = [*ALLOWED, "https://loopback.example.test/", "https://never.example.test/"]
    before = len(uplink.seen())
    code = FETCH.replace("tell([", "tell([str(os.environ)] + [")
    trial = rig.run(tmp_path, code, arguments=urls, inputs={"certificate": uplink.certificate}, **DECLARED)
    assert trial.told[1:4] == ["hello"] * 3 and all("403" in answer for answer in trial.told[4:])
    assert "ada" not in trial.told[0]
    assert [line for line in uplink.seen()[before:] if line.startswith("proxied")] == [
        "proxied ada:p@ss word CONNECT api.example.test:443",
        "proxied ada:p@ss word GET http://plain.example.test:8000/private-path?key=private",
    ]


def test_an_endpoint_is_completed_by_the_search_domains(engine, uplink, tmp_path, monkeypatch):
    joined = proxy_settings.uplink

    def with_a_search_domain(*arguments):
        found = joined(*arguments)
        return found._replace(
            resolvers=(), options=(*found.options, f"--volume={settings}:/etc/resolv.conf:ro")
        )

    settings = tmp_path / "resolv.conf"
    settings.write_text(f"nameserver {uplink.address}\nsearch example.test\n")
    monkeypatch.setattr(proxy_settings, "uplink", with_a_search_domain)
    url = "http://vllm.models.svc:8000/"
    assert fetch(engine_rig(engine), uplink, tmp_path, [url], endpoints=(url,)).told == ["hello"]
    assert "query vllm.models.svc.example.test" in uplink.seen()
