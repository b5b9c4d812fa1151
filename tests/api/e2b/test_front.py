from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from tests.support.e2b import call, variables
from tests.support.server import DIRECT
from tests.support.tokens import issue
from tests.support.waiting import wait_for

ECHO = """
from http.server import *
class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(self.headers).lower().encode())
HTTPServer(("127.0.0.1", 8000), Echo).serve_forever()
"""


def at_port(server, sandbox, port, path="/", method="GET", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return call(server, method, path, key=False, headers={"Host": sandbox.get_host(port), **headers})


def serve_echo(server, sandbox, **headers):
    sandbox.files.write("echo.py", ECHO)
    sandbox.commands.run("python3 echo.py", background=True)
    wait_for(lambda: at_port(server, sandbox, 8000, **headers).is_success, "the port to open")


def fetch(url, method="GET", *, files=None, **changes):
    query = dict(parse_qsl(urlsplit(url).query)) | changes
    params = {name: value for name, value in query.items() if value is not None}
    return httpx2.request(method, url.partition("?")[0], params=params, files=files, **DIRECT)


def test_the_control_plane_takes_only_the_admins_keys(server, sbx):
    key = variables(server)["E2B_API_KEY"]
    scoped = issue(server, "read", "execute", workspaces=[sbx.sandbox_id])["token"]

    assert call(server, "GET", "/v2/sandboxes", key=False, headers={"X-API-Key": key}).is_success
    for wrong in ("", key[:-1], sbx._envd_access_token, sbx.traffic_access_token, scoped):
        assert (
            call(server, "GET", "/v2/sandboxes", key=False, headers={"X-API-Key": wrong}).status_code == 401
        )
    assert server.api.get("/workspaces", headers={"Authorization": f"Bearer {key}"}).status_code == 401
    assert call(server, "GET", "/v2/sandboxes", headers={"Host": "rebound.example"}).status_code == 403


@pytest.mark.parametrize("routed_by", ["host", "header"])
def test_a_token_opens_only_its_own_sandbox(server, make, routed_by):
    mine, other = make(), make()

    def status(port, path, method="GET", **headers):
        if routed_by == "host":
            return at_port(server, mine, port, path, method, **headers).status_code
        routing = {"E2b-Sandbox-Id": mine.sandbox_id, "E2b-Sandbox-Port": str(port)}
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return call(server, method, path, key=False, headers=routing | named).status_code

    assert status(49983, "/health", X_Access_Token=mine._envd_access_token) == 204
    theirs = {
        "X_Access_Token": other._envd_access_token,
        "E2b_Traffic_Access_Token": other.traffic_access_token,
    }
    for headers in ({}, theirs):
        assert status(49983, "/files?path=/etc/hosts", **headers) == 401
        assert status(49983, "/process.Process/List", "POST", **headers) == 401
        assert status(49999, "/contexts", **headers) == 401
    assert status(49983, "/health", E2b_Traffic_Access_Token=mine.traffic_access_token) == 401
    assert status(49983, "/files?" + urlsplit(other.download_url("/etc/hosts")).query) == 401


def test_a_signed_url_opens_one_file_one_way_until_it_expires(server, sbx):
    sbx.files.write("shared", "for all")
    sbx.files.write("secret", "for none")
    download, upload = sbx.download_url("shared", use_signature_expiration=600), sbx.upload_url("inbox")

    answer = fetch(download)
    assert answer.text == "for all"
    assert answer.headers["content-disposition"].startswith("attachment")
    for change in ({"path": "secret"}, {"username": "root"}, {"signature_expiration": None}):
        assert fetch(download, **change).status_code == 401
    assert fetch(download, "POST", files={"file": ("shared", b"x")}).status_code == 401
    assert fetch(upload).status_code == 401
    assert fetch(upload, "POST", files={"file": ("secret", b"x")}, path=None).status_code == 401
    twice = httpx2.get(download.replace("?", "?path=secret&"), **DIRECT)
    assert "for none" not in twice.text
    routing = {"E2b-Sandbox-Id": sbx.sandbox_id}
    assert (
        call(server, "POST", "/process.Process/List?" + urlsplit(upload).query, headers=routing).status_code
        == 401
    )

    assert fetch(upload, "POST", files={"file": ("secret", b"sent")}).is_success
    assert (sbx.files.read("inbox"), sbx.files.read("secret")) == ("sent", "for none")
    expired = fetch(sbx.download_url("shared", use_signature_expiration=-5))
    assert expired.json() == {"code": 401, "message": "signature is already expired"}
    sbx.kill()
    assert fetch(download).status_code == 401


@pytest.mark.parametrize("routed_by", ["host", "signature"])
def test_any_page_may_use_a_signed_url_and_nothing_else(server, sbx, routed_by):
    page = {"Origin": "https://app.example"}
    host = {"Host": sbx.get_host(49983)} if routed_by == "host" else {}
    upload = "/files?" + urlsplit(sbx.upload_url("inbox")).query

    def ask(method, path, headers=(), **options):
        answer = call(server, method, path, key=False, headers=page | host | dict(headers), **options)
        return answer.status_code, answer.headers.get("access-control-allow-origin")

    assert ask("OPTIONS", upload, {"Access-Control-Request-Method": "POST"}) == (200, "*")
    assert ask("POST", upload, files={"file": ("inbox", b"sent")}) == (200, "*")
    assert ask("GET", upload) == (401, "*")
    assert ask("GET", upload, {"Host": sbx.get_host(8000)}) == (502, None)
    own = {"E2b-Sandbox-Id": sbx.sandbox_id, "X-Access-Token": sbx._envd_access_token}
    assert ask("GET", "/files?path=inbox", own) == (200, None)


def test_ports_are_public_while_the_sandbox_runs(server, sbx, workspace):
    closed = at_port(server, sbx, 8000)
    assert closed.status_code == 502
    assert "port is not open" in closed.text
    serve_echo(server, sbx)

    sbx.pause()
    assert at_port(server, sbx, 8000).json()["message"] == "The sandbox was not found"
    sbx.connect()
    assert f"host: {sbx.get_host(8000)}" in at_port(server, sbx, 8000, "/api/v1/workspaces").text
    host = sbx.get_host(8000).replace(sbx.sandbox_id, workspace)
    assert call(server, "GET", "/", headers={"Host": host}).status_code == 401


def test_private_ports_want_the_traffic_token_and_never_see_it(server, make):
    sandbox = make(network={"allow_public_traffic": False, "mask_request_host": "inside:${PORT}"})
    token = {"E2b_Traffic_Access_Token": sandbox.traffic_access_token}
    serve_echo(server, sandbox, **token)

    assert at_port(server, sandbox, 8000).status_code == 403
    assert (
        at_port(server, sandbox, 8000, E2b_Traffic_Access_Token=make().traffic_access_token).status_code
        == 403
    )
    seen = at_port(server, sandbox, 8000, **token).text
    assert "host: inside:8000" in seen
    assert sandbox.traffic_access_token not in seen
