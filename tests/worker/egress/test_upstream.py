import base64

import pytest

from tests.support.origins import ALLOWED, OFF_LIMITS, CorporateProxy, Listening

LOGIN = "me:p%40ss"


@pytest.fixture
def corporate(website):
    with Listening(CorporateProxy, "127.0.0.1") as proxy:
        proxy.target = website.server_address
        yield proxy


def test_the_usual_variables_name_the_operators_proxy(start_server, corporate, website, shouter):
    server = start_server(
        HTTPS_PROXY=f"http://{LOGIN}@{corporate.place}",
        NO_PROXY=shouter.place,
        ROOST_ALLOWED_PRIVATE=ALLOWED,
    )
    workspace = server.create()
    assert server.sh(workspace, f"curl -sS {website.url}/hello.txt") == "hello"
    assert server.sh(workspace, f"curl -sS --proxytunnel {website.url}/hello.txt") == "hello"
    plain, tunnel = corporate.heard
    assert plain.startswith(f"GET {website.url}/hello.txt ")
    assert tunnel.startswith(f"CONNECT {website.place} ")
    assert all(base64.b64encode(b"me:p@ss").decode() in request for request in corporate.heard)
    assert "p%40ss" not in server.sh(workspace, "env; cat $ROOST_METADATA_DIR/*")

    assert "loopback" in server.sh(workspace, f"curl -sS http://{OFF_LIMITS}:{website.port}/")
    server.run(workspace, f"curl -sS http://{shouter.place}/")
    assert shouter.heard
    assert len(corporate.heard) == 2


def test_it_may_speak_socks_and_is_named_when_it_fails(start_server, corporate, website):
    server = start_server(
        ROOST_UPSTREAM_PROXY=f"socks5://{LOGIN}@{corporate.place}", ROOST_ALLOWED_PRIVATE=ALLOWED
    )
    workspace = server.create()
    assert server.sh(workspace, f"curl -sS {website.url}/hello.txt") == "hello"
    assert corporate.heard == [(b"me", b"p@ss", ALLOWED)]

    corporate.__exit__()
    complaint = server.sh(workspace, f"curl -sS {website.url}/hello.txt")
    assert "through the upstream proxy 127.0.0.1" in complaint
    assert "ss@" not in complaint
