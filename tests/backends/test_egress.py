"""squid's configuration and log, as text."""

from ipaddress import ip_address, ip_network

import pytest

from touchstone.backends.egress.configuration import Setting, chosen_resolvers, squid_configuration
from touchstone.backends.egress.log import parse_log
from touchstone.backends.egress.parents import parents_of, refuse_out_of_reach
from touchstone.contracts.destinations import Destination
from touchstone.errors import TouchstoneError

# As squid 5.7 wrote it. The tunnel from port 53040 was still open when squid was told to stop.
LOG = """\
2027/01/02 09:14:49| Starting Squid Cache version 5.7 for x86_64-pc-linux-gnu...
2027/01/02 09:14:49| Accepting HTTP Socket connections at conn2 local=0.0.0.0:3128 remote=[::] FD 10 flags=9
2027/01/02 09:14:49.926| 5,2| TcpAcceptor.cc(229) doAccept: New connection on FD 10
egress 1798881289 53026 - 403 443 b.test .
2027/01/02 09:14:49.932| 5,2| TcpAcceptor.cc(229) doAccept: New connection on FD 10
2027/01/02 09:14:49.932| 5,2| TcpAcceptor.cc(229) doAccept: New connection on FD 10
egress 1798881289 53050 - 000 - - .
2027/01/02 09:14:50| Closing HTTP(S) port 0.0.0.0:3128
egress 1798881291 53040 allowed 200 443 a.test .
2027/01/02 09:14:51| Squid Cache (Version 5.7): Exiting normally.
"""


def test_a_log_gives_its_connections_and_passes_over_one_that_asked_nothing():
    assert parse_log(LOG) == (
        [
            ("2027-01-02T09:14:49Z", "b.test", 443, "denied"),
            ("2027-01-02T09:14:51Z", "a.test", 443, "allowed"),
        ],
        True,
        False,
    )


def test_wherever_a_log_is_cut_it_is_complete_only_with_every_connection():
    for at in range(len(LOG)):
        for part in (LOG[:at], LOG[at:]):
            log = parse_log(part)
            assert not log.complete or len(log.connections) == 2, part
    assert parse_log(LOG.rpartition("2027")[0]).complete


def test_a_damaged_line_or_a_restart_makes_a_log_incomplete():
    assert not parse_log(LOG.replace("443 b.test .", "44")).complete
    assert not parse_log(LOG + LOG).complete


def test_a_second_line_for_one_connection_does_not_stand_in_for_one_that_is_owed():
    assert not parse_log(LOG.rpartition("2027")[0].replace("53040", "53026")).complete


def test_a_squid_that_may_not_announce_connections_is_complete_only_at_its_exit():
    quiet = "".join(line for line in LOG.splitlines(True) if "doAccept" not in line and "egress" not in line)
    assert parse_log(quiet.rpartition("2027")[0]).complete
    assert not parse_log(quiet.replace("5.7", "9.0").rpartition("2027")[0]).complete
    assert parse_log(quiet.replace("5.7", "9.0")).complete


def test_loopback_and_link_local_are_forbidden_on_every_rule_and_private_addresses_are_not():
    lines = squid_configuration(
        Setting([Destination("a.test"), Destination("b.test", 80, False)])
    ).splitlines()
    (listed,) = [line.split()[3:] for line in lines if line.startswith("acl forbidden dst")]

    def forbidden(address):
        return any(ip_address(address) in ip_network(network) for network in listed)

    assert all(map(forbidden, ["127.0.0.53", "0.0.0.0", "169.254.0.1", "169.254.255.254", "::1", "fe80::1"]))
    assert not any(map(forbidden, ["10.0.0.1", "172.17.0.1", "192.168.1.1", "fd12::1"]))
    assert [line.removeprefix("http_access ") for line in lines if line.startswith("http_access")] == [
        "deny manager",
        "allow tunnel host0 port0 !forbidden mark_allowed",
        "allow tunnel host1 port1 !forbidden mark_allowed",
        "allow !tunnel plain host1 port1 !forbidden mark_allowed",
        "deny all",
    ]


@pytest.mark.parametrize(
    "host", ["a.test\nhttp_access allow all", ".a.test", '"/etc/hosts"', "a.test b.test"]
)
def test_no_text_but_a_host_enters_the_configuration(host):
    with pytest.raises(ValueError):
        squid_configuration(Setting([Destination(host)]))


def test_resolvers_are_addresses(monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_PROXY_DNS", "10.0.0.1, 10.0.0.2 fd00::1")
    assert chosen_resolvers() == ("10.0.0.1", "10.0.0.2", "fd00::1")
    monkeypatch.setenv("TOUCHSTONE_PROXY_DNS", "dns.corp.test")
    with pytest.raises(TouchstoneError, match="TOUCHSTONE_PROXY_DNS"):
        chosen_resolvers()


def test_only_the_engines_own_name_may_lead_to_podmans_address_for_the_host():
    destinations = [
        Destination("api.example.test", 443, True),
        Destination("host.docker.internal", 8080, False),
    ]
    assert [
        line for line in squid_configuration(Setting(destinations)).splitlines() if "podman_host" in line
    ] == [
        "acl podman_host dst 169.254.1.2/32",
        "http_access allow tunnel host1 port1 podman_host mark_allowed",
        "http_access allow !tunnel plain host1 port1 podman_host mark_allowed",
    ]


@pytest.fixture
def settings(monkeypatch):
    for name in ("TOUCHSTONE_PROXY_PARENT", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    return monkeypatch.setenv


def test_the_usual_variables_choose_a_corporate_proxy_and_what_passes_it_by(settings):
    settings("HTTPS_PROXY", "ada:p%40ss@proxy.corp.test:8080")
    settings("no_proxy", ".corp.test, 10.0.0.0/8,one.test:8443")
    direct = ["llm.corp.test", "10.1.2.3", "127.0.0.1", "host.docker.internal"]
    far = [Destination("notcorp.test"), Destination("one.test"), Destination("11.0.0.1")]
    near = [*map(Destination, direct), Destination("one.test", 8443), Destination("plain.test", 80, False)]
    parents = parents_of([*far, *near])
    assert {to: parent[:3] for to, parent in parents.items()} == dict.fromkeys(
        far, ("proxy.corp.test", 8080, ("ada", "p@ss"))
    )
    assert parents_of(far, usual=False) == {}
    settings("TOUCHSTONE_PROXY_PARENT", "none")
    assert parents_of(far) == {}


@pytest.mark.parametrize("url", ["socks5://ada:hunter2@p.test", "http://ada:hunter2@p.test:x", "http://a b"])
def test_a_corporate_proxy_that_cannot_be_used_is_refused_without_its_password(settings, url):
    settings("HTTPS_PROXY", url)
    with pytest.raises(TouchstoneError, match="HTTPS_PROXY") as refusal:
        parents_of([Destination("a.test")])
    assert "hunter2" not in repr(refusal.value.problems)


def test_a_corporate_proxy_on_loopback_is_out_of_a_container_s_reach(settings):
    settings("HTTPS_PROXY", "http://127.0.0.1:3128")
    with pytest.raises(TouchstoneError, match="cannot reach"):
        refuse_out_of_reach(parents_of([Destination("a.test")]).values())
