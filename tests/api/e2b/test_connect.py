"""The protocol beneath the SDKs: what they do not send, and what they would not notice."""

import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest
from e2b.envd.filesystem import filesystem_pb
from e2b.envd.process import process_pb

from roost.api.e2b.envd import filesystem, processes
from roost.api.e2b.envd import messages as m
from roost.api.e2b.envd.framing import frame
from tests.support.e2b import envd
from tests.support.waiting import wait_for

MODELS = {
    "List": (m.Message, m.ListResponse),
    "Connect": (m.ProcessRequest, m.ProcessResponse),
    "Start": (m.StartRequest, m.ProcessResponse),
    "Update": (m.UpdateRequest, m.Message),
    "StreamInput": (m.StreamInputRequest, m.Message),
    "SendInput": (m.SendInputRequest, m.Message),
    "SendSignal": (m.SendSignalRequest, m.Message),
    "CloseStdin": (m.ProcessRequest, m.Message),
    "Stat": (m.PathRequest, m.EntryResponse),
    "MakeDir": (m.PathRequest, m.EntryResponse),
    "Move": (m.MoveRequest, m.EntryResponse),
    "ListDir": (m.ListDirRequest, m.ListDirResponse),
    "Remove": (m.PathRequest, m.Message),
    "WatchDir": (m.WatchRequest, m.WatchDirResponse),
    "CreateWatcher": (m.WatchRequest, m.Watcher),
    "GetWatcherEvents": (m.Watcher, m.WatcherEvents),
    "RemoveWatcher": (m.Watcher, m.Message),
}
LEFT_OUT = {"allowNetworkMounts", "isSymlink"}


def compare(model, described):
    theirs = {field.json_name: field for field in described.fields if field.json_name not in LEFT_OUT}
    ours = {field.alias: field.annotation for field in model.model_fields.values()}
    assert ours.keys() == theirs.keys(), described.type_name
    for name, annotation in ours.items():
        for kind in (annotation, *get_args(annotation)):
            if isinstance(kind, type) and issubclass(kind, m.Message):
                value = theirs[name].value
                compare(kind, getattr(value, "message", None) or value.element)


@pytest.mark.parametrize(("ours", "theirs"), [(processes, process_pb), (filesystem, filesystem_pb)])
def test_methods_and_fields_are_those_of_the_installed_sdk(ours, theirs):
    (service,) = theirs.desc().services
    assert {route.path for route in ours.router.routes} == {
        f"/{service.type_name}/{each.name}" for each in service.methods
    }
    for method in service.methods:
        compare(MODELS[method.name][0], method.input)
        compare(MODELS[method.name][1], method.output)


def framed(*sent):
    return b"".join(frame(json.dumps(each).encode()) for each in sent)


def stream(server, sbx, method, body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Content-Type"] = "application/connect+json"
    rest = envd(server, sbx, "POST", f"/process.Process/{method}", headers=headers, content=body).content
    found = []
    while rest:
        end = 5 + int.from_bytes(rest[1:5])
        assert rest[0] == (2 if end == len(rest) else 0)
        found.append(json.loads(rest[5:end]))
        rest = rest[end:]
    return found


def test_a_tagged_program_takes_streamed_input_and_its_quiet_stream_is_kept_alive(server, sbx):
    start = {"process": {"cmd": "sh", "args": ["-c", 'sleep 1.5; printf %s "$0"; cat', "a b;"]}, "tag": "t"}
    tagged = {"process": {"tag": "t"}}
    pieces = [
        {"data": {"input": {"stdin": base64.b64encode(data).decode()}}} for data in (b"\xfb\xff", b"\0")
    ]

    with ThreadPoolExecutor() as pool:
        started = pool.submit(stream, server, sbx, "Start", framed(start), Keepalive_Ping_Interval="1")
        wait_for(lambda: [each.tag for each in sbx.commands.list()] == ["t"])
        body = framed({"start": tagged}, pieces[0], {"keepalive": {}}, pieces[1])
        assert stream(server, sbx, "StreamInput", iter([body[:7], body[7:]])) == [{}, {}]
        assert envd(server, sbx, "POST", "/process.Process/CloseStdin", json=tagged).json() == {}
    *events, last = (each.get("event") for each in started.result())

    assert last is None
    assert "start" in events[0]
    assert {"keepalive": {}} in events
    output = (base64.b64decode(each["data"]["stdout"], validate=True) for each in events if "data" in each)
    assert b"".join(output) == b"a b;\xfb\xff\0"
    assert events[-1] == {"end": {"exitCode": 0, "exited": True, "status": "exit status 0"}}


def test_bad_calls_get_connects_errors(server, sbx):
    true = {"process": {"cmd": "true"}}
    for body, code in (
        (b"", "invalid_argument"),
        (framed(true)[:-1], "invalid_argument"),
        (framed(true, true), "invalid_argument"),
        (frame(b"{"), "invalid_argument"),
        (framed({"process": {"cmd": "no-such-program"}}), "invalid_argument"),
        (framed({"process": {"cmd": "true", "args": ["\0"]}}), "invalid_argument"),
        (framed({"process": {"cmd": "true", "args": ["x" * 200_000]}}), "out_of_range"),
        (b"\0\xff\xff\xff\xff", "out_of_range"),
    ):
        assert [each["error"]["code"] for each in stream(server, sbx, "Start", body)] == [code], body[:80]
    assert (
        stream(server, sbx, "Start", framed(true), Connect_Timeout_Ms="soon")[0]["error"]["code"]
        == "invalid_argument"
    )

    def signal(**options):
        return envd(server, sbx, "POST", "/process.Process/SendSignal", **options)

    missing = signal(json={"process": {"pid": 1}, "signal": "SIGNAL_SIGKILL"})
    assert (missing.status_code, missing.json()["code"]) == (404, "not_found")
    assert signal(json={"process": {}, "signal": 9}).json()["code"] == "invalid_argument"
    assert signal(content=b"", headers={"Content-Type": "application/proto"}).status_code == 415
    endless = iter([b" " * 2**20] * 17)
    assert signal(content=endless, headers={"Content-Type": "application/json"}).status_code == 413
    assert envd(server, sbx, "GET", "/health").status_code == 204


@pytest.mark.parametrize("keep_memory", [True, False])
def test_a_call_that_a_pause_overtakes_starts_nothing(server, sbx, keep_memory):
    body = framed({"process": {"cmd": "touch", "args": ["/workspace/ran"]}})
    headers = {
        "Host": (place := server.url.removeprefix("http://")),
        "E2b-Sandbox-Id": sbx.sandbox_id,
        "X-Access-Token": sbx._envd_access_token,
        "Content-Type": "application/connect+json",
        "Content-Length": len(body),
        "Expect": "100-continue",
        "Connection": "close",
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(place.split(":"), timeout=60) as client, client.makefile("rb") as answer:
        client.sendall(f"POST /process.Process/Start HTTP/1.1\r\n{head}\r\n".encode())
        assert b"100 Continue" in answer.readline()  # so it has been let in
        sbx.pause(keep_memory=keep_memory)
        client.sendall(body)
        assert b'"code":"unavailable"' in answer.read()

    assert not sbx.connect().files.exists("/workspace/ran")
