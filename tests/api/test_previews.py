import json
import socket
from urllib.parse import urlsplit

import httpx2
import pytest
import websockets
from websockets.sync.client import connect

from tests.support.server import DIRECT, error_of
from tests.support.waiting import wait_for

# Node has an HTTP server built in, and this much of WebSocket is enough to echo one short message.
APP = """
const server = require("http").createServer((request, response) => {
    let size = 0;
    request.on("data", chunk => size += chunk.length).on("end", () => {
        response.setHeader("Set-Cookie", ["mine=1; Domain=localhost", "roost_preview=stolen"]);
        if (request.url == "/stream") return response.write("first\\n");
        response.end(JSON.stringify({url: request.url, headers: request.headers, size}));
    });
});
server.on("upgrade", (request, socket) => {
    const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    const accept = require("crypto").createHash("sha1").update(key).digest("base64");
    socket.write(["HTTP/1.1 101 OK", "Connection: Upgrade", "Upgrade: websocket",
        "Sec-WebSocket-Protocol: chat", "Sec-WebSocket-Accept: " + accept, "", ""].join("\\r\\n"));
    socket.once("data", frame => {
        const payload = frame.subarray(6).map((byte, at) => byte ^ frame[2 + at % 4]);
        socket.write(Buffer.from([frame[0], payload.length, ...payload, 0x88, 2, 0x0f, 0xa1]));
    });
});
server.listen(8080, process.env.ADDRESS || "127.0.0.1");
"""


class Visitor:
    """Reaches a preview's origin without asking the system to resolve it."""

    def __init__(self, server, preview):
        self.server, self.token = server, preview.token
        self.url = urlsplit(preview.url)

    def options(self, path="/", *, token=True, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"Host": self.url.netloc} | ({"Roost-Preview-Token": self.token} if token else {})
        return {"url": self.server.url + path, "headers": headers, **DIRECT}

    def get(self, path="/", **options):
        return httpx2.get(**self.options(path, **options))

    def websocket(self, query):
        line = socket.create_connection(("127.0.0.1", self.url.port))
        return connect(f"ws://{self.url.netloc}/live?{query}", sock=line, subprotocols=["chat"])


@pytest.fixture
def visitor(server, sandbox):
    sandbox.files.write("app.js", APP)
    sandbox.spawn("node app.js")
    [port] = wait_for(lambda: list(sandbox.ports()), "the app to listen")
    assert (port.port, port.command) == (8080, "node app.js")
    return Visitor(server, port)


def test_a_port_has_an_origin_of_its_own_that_never_leads_to_the_api(visitor, workspace):
    assert visitor.url.hostname == f"8080-{workspace}.localhost"
    assert visitor.get("/api/v1/workspaces?a=%20b").json()["url"] == "/api/v1/workspaces?a=%20b"


def test_any_loopback_address_will_do(server, sandbox):
    sandbox.files.write("app.js", APP)
    sandbox.spawn("node app.js", env={"ADDRESS": "127.0.0.5"})
    [port] = wait_for(lambda: list(sandbox.ports()), "the app to listen")
    assert Visitor(server, port).get().status_code == 200


def test_bodies_stream_both_ways(visitor):
    assert httpx2.post(**visitor.options(), content=iter([bytes(2**20)] * 40)).json()["size"] == 40 * 2**20
    with httpx2.stream("GET", **visitor.options("/stream")) as endless:
        assert next(endless.iter_lines()) == "first"


def test_a_token_opens_one_port_of_one_sandbox_for_a_while(server, visitor, sandbox, client, create):
    error_of(visitor.get(token=False), 401, "unauthorized")
    for other in (sandbox.preview(8081), client.sandbox(create()).preview(8080)):
        error_of(visitor.get(f"/?roost_preview={other.token}", token=False), 401, "unauthorized")
    api = server.api.get("/workspaces", headers={"Authorization": f"Bearer {visitor.token}"})
    error_of(api, 401, "unauthorized")
    brief = Visitor(server, sandbox.preview(8080, ttl_s=1))
    wait_for(lambda: "expired" in brief.get().text)


def test_a_browser_trades_the_token_for_a_cookie_that_the_app_never_sees(visitor):
    first = visitor.get(f"//page?x=1&{visitor.url.query}", token=False, Accept="text/html")
    assert (first.status_code, first.headers["location"]) == (303, "/page?x=1")
    cookie = first.headers["set-cookie"].partition(";")[0]

    page = visitor.get(token=False, Cookie=f"theirs=2; {cookie}")
    assert page.json()["headers"]["cookie"] == "theirs=2"
    assert page.headers.get_list("set-cookie") == ["mine=1"]
    assert visitor.token not in json.dumps(visitor.get(f"/?{visitor.url.query}").json())
    error_of(visitor.get(token=False, Cookie=cookie, Origin="http://80-other.localhost"), 401, "unauthorized")


@pytest.mark.parametrize("message", ["héllo", b"\xff\x00"])
def test_a_websocket_keeps_its_protocol_messages_and_close_code(visitor, message):
    with visitor.websocket(visitor.url.query) as live:
        live.send(message)
        assert (live.subprotocol, live.recv()) == ("chat", message)
        with pytest.raises(websockets.ConnectionClosed) as closed:
            live.recv()
    assert closed.value.rcvd.code == 4001
    with pytest.raises(websockets.InvalidStatus, match="401"):
        visitor.websocket("")


def test_a_closed_port_is_explained_and_the_proxys_is_closed(server, sandbox):
    for port in (9999, 61080):
        error = error_of(Visitor(server, sandbox.preview(port)).get(), 503, "unavailable")
        assert f"port {port}" in error["message"]
