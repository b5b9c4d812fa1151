import base64
import codecs
from pathlib import Path

import pytest

from roost.errors import InvalidConfig
from roost.schema.destinations import Destination
from roost.worker.egress.overlays import wgquick
from tests.cli.command import Roost
from tests.support.needs import need_program, need_root

PRIVATE, PUBLIC, SHARED, OTHER = (base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2, 3, 4))
FILE = f"""# Büro
[Interface]
PrivateKey = {PRIVATE}  # keep it safe
Address = 10.0.0.2/24, fd00::2/64
Address = 10.1.0.2
DNS = 10.0.0.1, 192.0.2.53, Office.Test
MTU = 1300
ListenPort = 51820
PostUp = iptables -A FORWARD -i %i -j ACCEPT; a=b

[Peer]
PublicKey={PUBLIC}
PresharedKey = {SHARED}
AllowedIPs = 10.0.0.1/24,
AllowedIPs = fd00::/64
Endpoint = vpn.example.com:51820
PersistentKeepalive = 15

[Peer]
PublicKey = {OTHER}
AllowedIPs = 10.1.0.0/16
PersistentKeepalive = 300
"""


@pytest.fixture
def read(tmp_path):
    def saved_as(content):
        (tmp_path / "wg0.conf").write_bytes(content if isinstance(content, bytes) else content.encode())
        return wgquick.read(tmp_path / "wg0.conf")

    return saved_as


def test_an_ordinary_file_is_read(read):
    interface = read(FILE)
    first, second = interface.peers
    assert (interface.private_key, first.public_key, first.preshared_key) == (
        b"\1" * 32,
        b"\2" * 32,
        b"\3" * 32,
    )
    assert [str(each.ip) for each in interface.addresses] == ["10.0.0.2", "fd00::2", "10.1.0.2"]
    assert [*map(str, interface.routes)] == ["10.0.0.0/24", "fd00::/64", "10.1.0.0/16"]
    assert ([*map(str, interface.name_servers)], interface.search) == (["10.0.0.1"], ["office.test"])
    assert (interface.mtu, first.keepalive_s, second.keepalive_s) == (1300, 15, 25)
    assert first.endpoint == Destination("vpn.example.com", 51820)
    assert interface.ignored == [
        "PostUp is never run",
        "ListenPort is ignored",
        "DNS 192.0.2.53 is outside AllowedIPs, and is not asked",
        "the [Peer] of line 19 has no Endpoint, and cannot be reached",
    ]
    assert "\\x01" not in repr(interface)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FILE.replace("\n", "\r\n").encode(),
        FILE.replace("\n", "\r").encode(),
        FILE.encode("utf-16"),
        FILE.encode("cp1252"),
        FILE.replace("= 300", "= Off"),
        FILE.replace("[Peer]", "\t[PEER] ").replace("AllowedIPs", "allowedips").rstrip(),
    ],
    ids=["windows", "cr", "utf-16", "cp1252", "off", "letter case"],
)
def test_it_does_not_matter_how_it_was_saved(read, saved):
    assert read(saved) == read(FILE)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (PRIVATE, PRIVATE[:-2], "line 3: PrivateKey takes a key"),
        ("PrivateKey = ", "", "line 3 sets none of PrivateKey, Address"),
        ("PrivateKey", "#", "line 2: this section has no PrivateKey"),
        ("10.1.0.2", PRIVATE, "line 5: Address takes addresses"),
        ("Address", "#", "has no Address"),
        ("1300", "13", "line 7: MTU takes a number"),
        (":51820", "", "line 16: Endpoint takes HOST:PORT"),
        ("Endpoint", "#", "no [Peer] has both an Endpoint and AllowedIPs"),
        ("[Interface]", "", "line 3 is before [Interface]"),
        (FILE, "", "exactly one [Interface]"),
    ],
    ids=range(10),
)
def test_a_mistake_is_located_and_not_quoted(read, old, new, complaint):
    with pytest.raises(InvalidConfig) as raised:
        read(FILE.replace(old, new))
    assert complaint in raised.value.message
    assert PRIVATE[:20] not in str(raised.value)


def test_a_file_that_sandboxes_could_read_is_refused():
    with pytest.raises(InvalidConfig, match="every sandbox can read"):
        wgquick.read(Path("/usr/local/etc/wireguard/absent.conf"))


@pytest.mark.slow
def test_the_doctor_examines_files_and_a_server_does_not_start_with_a_bad_one(tmp_path):
    need_root()
    need_program("wireguard-go")
    (tmp_path / "good.conf").write_text(FILE, "utf-8")
    (tmp_path / "bad.conf").write_text("[Interface]\nAdress = 10.0.0.2\n")
    (tmp_path / "roost.toml").write_text(
        "".join(
            f'[overlays.{name}]\nprovider = "wireguard"\nfile = "{tmp_path}/{name}.conf"\n'
            for name in ("bad", "good")
        )
    )
    with Roost(tmp_path / "data", tmp_path) as roost:
        report = roost.out("doctor", "--config", "roost.toml")
        assert "bad.conf: line 2" in roost.complaint("serve", "--config", "roost.toml")
    assert "overlay good (wireguard): 10.0.0.0/24, fd00::/64, 10.1.0.0/16, office.test" in report
    assert "warning  file: PostUp is never run" in report
    assert "ok       tunnel:" in report
    assert f"failed   file: {tmp_path}/bad.conf: line 2" in report


def test_a_proxy_given_as_a_url_is_refused_without_its_password(tmp_path):
    (tmp_path / "roost.toml").write_text(
        '[overlays.a]\nprovider = "socks5"\nproxy = "socks5://me:sesame@a.test:1"\ndomains = ["a.test"]\n'
    )
    with Roost(tmp_path / "data", tmp_path) as roost:
        complaint = roost.complaint("doctor", "--config", "roost.toml")
    assert "must be HOST:PORT" in complaint
    assert "sesame" not in complaint
