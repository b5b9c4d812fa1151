"""Serving the console, and the routes that were made for it."""

import httpx2
import pytest

from tests.support.console import need_the_console
from tests.support.server import DIRECT, error_of


@pytest.fixture
def anyone(server):
    need_the_console()
    with httpx2.Client(base_url=server.url, follow_redirects=True, **DIRECT) as http:
        yield http


def test_every_view_is_the_page_under_a_policy_with_a_new_nonce(anyone):
    nonces = set()
    for path in ("/", "/console", "/console/workspaces/a/files?path=b"):
        page = anyone.get(path)
        policy = page.headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert "frame-ancestors 'none'" in policy
        nonces.add(nonce := policy.split("'nonce-")[1].split("'")[0])
        assert f'nonce="{nonce}"' in page.text
    assert len(nonces) == 3


def test_only_the_consoles_own_files_come_without_a_token(anyone):
    assert "react" in anyone.get("/console/assets/notices.txt").text
    for name in ("..", "%2e%2e", "*", "%00", "absent.js"):
        assert anyone.get(f"/console/assets/{name}x").status_code == 404
    for path in ("/console/assets/..%2f..%2fpages.py", "/console/%2e%2e/api/v1/workspaces"):
        assert anyone.get(path).text.startswith("<!doctype html>")


def test_the_log_is_read_from_its_end_and_by_type(server, workspace, sh, put):
    for number in range(3):
        put(f"{number}.txt", b"")
        sh(f"echo {number}")
    path = f"/workspaces/{workspace}/events/latest"
    assert server.call("GET", path, params={"cursor": 6})["items"] == server.events(workspace)[4::-1]
    first = server.call("GET", path, params={"type": "command.", "limit": 2})
    rest = server.call("GET", path, params={"type": "command.", "limit": 2, "cursor": first["next_cursor"]})
    assert [each["command"] for each in first["items"] + rest["items"]] == ["echo 2", "echo 1", "echo 0"]
    assert rest["next_cursor"] is None
    assert server.call("GET", path, params={"type": "c_mmand"})["items"] == []
    error_of(server.api.get(path, params={"type": "%"}), 400, "invalid_request")


def test_the_log_is_filtered_by_an_events_own_type_alone(server, create):
    workspace = create(network={"mode": "none"})
    server.run(workspace, "curl -s http://refused.test/")
    server.tool(workspace, "exec", command="true", env={"type": "network.x"})
    found = server.call("GET", f"/workspaces/{workspace}/events/latest", params={"type": "network."})
    assert [each["host"] for each in found["items"]] == ["refused.test"]


def test_one_who_only_looks_does_not_undo_a_stop(server, workspace):
    def look(route, **headers):
        return server.api.get(f"/sandboxes/{workspace}/{route}", headers=headers)

    never = {"Roost-Wake": "never"}
    for route in ("files/list", "files/watch", "processes"):
        error_of(look(route, **never), 409, "sandbox_asleep")
    assert server.events(workspace, "sandbox") == []
    assert look("files/list").status_code == 200  # on the same connection
    assert look("files/list", **never).status_code == 200
