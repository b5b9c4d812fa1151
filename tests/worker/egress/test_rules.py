from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from roost.errors import Forbidden
from roost.schema.destinations import Destination
from roost.schema.network import Network
from roost.worker.egress.rules import Attempt, Extent, Rules

PUBLIC = "93.184.215.14"


def verdict(place, address=PUBLIC, *, private=(), forwarded=False, is_own=False, extent=None, **network):
    """The reason for which `place` is refused when it has `address`; None if it is not."""
    rules, attempt = (
        Rules(Network(**network), private, extent),
        Attempt(Destination.parse(place, 443), forwarded),
    )
    try:
        rules.check_name(attempt)
        rules.check(attempt, address and ip_address(address), is_own=is_own)
    except Forbidden as refusal:
        return refusal.message
    return None


@pytest.mark.parametrize("address", [PUBLIC, "172.32.0.1", "2606:4700::1111", f"::ffff:{PUBLIC}"])
def test_a_public_address_passes_by_default(address):
    assert verdict("example.com", address) is None


@pytest.mark.parametrize(
    ("kind", "addresses"),
    [
        ("loopback", "127.0.0.1 127.255.0.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 64:ff9b::7f00:1"),
        ("private", "10.1.2.3 172.31.255.255 192.168.0.1 100.64.0.1 fd00::1 2002:a00:1::"),
        ("cloud", "168.63.129.16 100.100.100.200 fd00:ec2::254"),
        ("link-local", "169.254.169.254 fe80::1 ::ffff:169.254.169.254"),
        ("reserved", "224.0.0.1 255.255.255.255 ff02::1 ::127.0.0.1 2001::1"),
    ],
)
def test_an_address_that_is_not_public_is_refused_whatever_its_name(kind, addresses):
    for address in addresses.split():
        assert kind in verdict("example.com", address)
        assert kind in verdict("example.com", address, mode="allowlist", allow=["*", "0.0.0.0/0", "::/0"])
        assert kind in verdict("example.com", address, forwarded=True)


@settings(derandomize=True, database=None)
@given(st.ip_addresses(v=4))
def test_no_way_of_writing_an_address_changes_the_verdict(address):
    forms = [
        address,
        f"::ffff:{address}",
        f"64:ff9b::{address}",
        IPv6Address(b"\x20\x02" + address.packed + bytes(10)),
    ]
    for network in ({}, {"deny": ["128.0.0.0/1"]}):
        assert len({verdict("example.com", str(form), **network) is None for form in forms}) == 1


def test_the_servers_own_public_address_is_refused():
    assert "the server's own" in verdict("example.com", is_own=True)


def test_the_operator_opens_only_what_is_listed():
    private = ["10.0.0.0/24", "db.corp:5432"]
    assert verdict("wiki.corp", "10.0.0.7", private=private) is None
    assert verdict("db.corp:5432", "10.9.9.9", private=private) is None
    assert verdict("db.corp:22", "10.9.9.9", private=private)
    assert verdict("wiki.corp", "10.0.1.7", private=private)
    assert "network.allow" in verdict("wiki.corp", "10.0.0.7", private=private, mode="allowlist")


@pytest.mark.parametrize(
    ("entry", "admitted", "refused"),
    [
        ("example.com", "example.com EXAMPLE.com. example.com:8080", "www.example.com notexample.com"),
        (
            "*.example.com",
            "a.example.com a.b.example.com",
            "example.com badexample.com a.example.com.evil.org",
        ),
        ("example.com:443", "example.com:443", "example.com:22"),
        ("bücher.example", "xn--bcher-kva.example BÜCHER.example", "bucher.example"),
        ("93.184.215.0/24:443", f"anything.org {PUBLIC}", "anything.org:80"),
        ("93.184.216.0/24", "", f"anything.org {PUBLIC}"),
    ],
)
def test_an_allowlist_admits_what_it_names(entry, admitted, refused):
    for place in admitted.split():
        assert verdict(place, mode="allowlist", allow=[entry]) is None
    for place in refused.split():
        assert "network.allow" in verdict(place, mode="allowlist", allow=[entry])


def test_a_name_off_the_list_is_refused_before_it_is_looked_up():
    rules = Rules(Network(mode="allowlist", allow=["example.com"]), [])
    with pytest.raises(Forbidden):
        rules.check_name(Attempt(Destination("secret.leak.example", 443)))


def test_deny_and_none_beat_everything():
    assert "network.deny lists *.com" in verdict("a.com", mode="allowlist", allow=["a.com"], deny=["*.com"])
    assert "network.deny" in verdict("a.com", deny=[PUBLIC], forwarded=True, private=["*"])
    assert "no network" in verdict("a.com", mode="none", allow=["a.com"], forwarded=True, private=["*"])


def test_a_name_that_only_an_upstream_proxy_knows_must_not_look_local():
    assert verdict("example.com", None) is None
    for name in ("intranet", "metadata.google.internal", "printer.local"):
        assert "local name" in verdict(name, None)


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"deny": ["https://example.com"]}, "give only its host"),
        ({"deny": ["example.com/path"]}, "paths are not judged"),
        ({"deny": ["ex*.com"]}, "a wildcard looks like"),
        ({"deny": ["example.com:70000"]}, "no valid port"),
        ({"deny": ["10.0.0"]}, "neither a name nor an address"),
        ({"allow": ["example.com"]}, "set mode to allowlist"),
        ({"forward": [{"port": 5432, "to": "db"}]}, "is not HOST:PORT"),
        ({"forward": [{"port": 5432, "to": "a:1"}, {"port": 5432, "to": "b:1"}]}, "a port of its own"),
    ],
)
def test_a_rule_that_would_not_do_what_it_seems_to_is_refused(network, words):
    with pytest.raises(ValidationError, match=words):
        Network(**network)


def test_a_clouds_own_addresses_are_in_no_overlay():
    """A proxy would dial them on its machine."""
    extent = Extent("tailnet", "socks5", [ip_network("100.64.0.0/10"), ip_network("fc00::/7")], [])
    places = ["100.100.100.199", "100.100.100.200", "fd00::1", "fd00:ec2::254"]
    assert [each for each in places if extent.has_address(ip_address(each))] == places[::2]


@pytest.mark.parametrize("address", [f"64:ff9b::{PUBLIC}", "2002:5db8:d70e::"])
def test_a_gateways_form_of_an_address_is_no_way_around_an_overlay(address):
    extent = Extent("office", "wireguard", [ip_network(PUBLIC)], [])
    assert "leads around the overlay office" in verdict("a.test", address, extent=extent, overlay="office")


def test_an_overlay_that_the_server_no_longer_has_refuses_everything():
    assert "has no overlay office" in verdict("example.com", overlay="office")
