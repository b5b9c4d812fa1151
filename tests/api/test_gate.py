import re
import socket
from urllib.parse import urlsplit

import httpx2
import pytest

from roost.schema.base import MAX_JSON_BYTES
from tests.support.server import DIRECT, error_of


@pytest.fixture
def stranger(server):
    with httpx2.Client(base_url=server.url, **DIRECT) as client:
        yield client


@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer", "Basic eDp5", "Bearer é".encode()])
def test_no_route_answers_without_the_token(stranger, header):
    headers = {"Authorization": header} if header else {}
    for path, methods in stranger.get("/openapi.json").json()["paths"].items():
        for method in methods:
            error_of(stranger.request(method, path, headers=headers), 401, "unauthorized")


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/docs", "/openapi.json"])
def test_health_and_docs_are_open(stranger, path):
    assert stranger.get(path).status_code == 200


@pytest.mark.parametrize("name", ["rebound.example", "localhost.rebound.example:80", "127.0.0.1.example"])
def test_another_hosts_name_is_refused_even_with_the_token(server, name):
    error_of(server.api.get("/workspaces", headers={"Host": name}), 403, "forbidden")


@pytest.mark.parametrize("name", ["localhost:1", "LOCALHOST.", "[::1]:8787"])
def test_its_own_names_are_answered(server, name):
    assert server.api.get("/workspaces", headers={"Host": name}).status_code == 200


def test_a_declared_oversized_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30) as connection:
        connection.sendall(
            f"POST /api/v1/workspaces HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
            f"Content-Length: {MAX_JSON_BYTES + 1}\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_an_undeclared_one_is_refused_at_the_limit(server):
    error_of(server.api.post("/workspaces", content=iter([b" " * 2**20] * 17)), 413, "too_large")


def test_no_route_that_takes_raw_bytes_is_held_to_that_limit(server, stranger, workspace):
    raw = [
        (method, re.sub(r"\{\w+\}", workspace, path))
        for path, methods in stranger.get("/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
        if "application/octet-stream" in operation.get("requestBody", {}).get("content", {})
    ]
    assert ("put", f"/api/v1/runtimes/{workspace}") in raw
    for method, path in raw:
        response = server.api.request(method, server.url + path, content=b"x" * (MAX_JSON_BYTES + 1))
        assert response.status_code != 413, path


def test_unknown_routes_and_methods_fail_in_the_usual_shape(server):
    error_of(server.api.get("/nothing"), 404, "not_found")
    error_of(server.api.delete("/system"), 405, "method_not_allowed")


def test_what_a_sandbox_wrote_is_never_served_as_a_page(server, workspace, put):
    put("page.html", "<script>alert(1)</script>")
    headers = server.api.get(f"/sandboxes/{workspace}/files", params={"path": "page.html"}).headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"].startswith("attachment")
