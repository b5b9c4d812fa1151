"""Every route, tried on a victim's real things. A new kind of thing fails until `things` has one."""

import re

import httpx2
import pytest
from fastapi.routing import APIWebSocketRoute
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from roost.api.app import _ROUTES
from tests.support import probe
from tests.support.model import ScriptedModel, call
from tests.support.server import STREAM
from tests.support.skills import skill, zipped
from tests.support.tokens import EVERY_PERMISSION, bearer, issue
from tests.support.waiting import wait_for

CANARY = "canary-of-the-victim"
# The routes that name nothing and still answer a scoped token. Each must keep to the caller's own.
OPEN = {
    ("GET", "/api/v1/approvals"),
    ("GET", "/api/v1/events"),
    ("GET", "/api/v1/runtimes"),
    ("GET", "/api/v1/system"),
    ("GET", "/api/v1/workspaces"),
    ("POST", "/api/v1/workspaces"),
}


@pytest.fixture(scope="module")
def server(new_server, tmp_path_factory):
    with ScriptedModel() as model:
        model.script(call("write", path="report", content=CANARY), CANARY)
        own = new_server(tmp_path_factory.mktemp("routes") / "data", **model.environment("anthropic")).start()
        yield own
        own.stop()
    assert "Traceback" not in own.log, own.log


@pytest.fixture(scope="module")
def things(server):
    """The victim's things, by the part of a route that leads up to each."""
    settings = {"artifacts": ["report"], "mounts": [{"type": "volume", "name": "hoard", "path": "/hoard"}]}
    workspace = server.create(name="victim", labels={"team": "victim", "note": CANARY}, settings=settings)
    session = server.call("POST", f"/workspaces/{workspace}/sessions", json={"title": CANARY})["id"]
    run = server.call("POST", f"/sessions/{session}/messages", json={"content": CANARY})["run_id"]
    wait_for(lambda: server.call("GET", f"/runs/{run}")["status"] == "completed")
    server.call("PATCH", f"/workspaces/{workspace}", json={"settings": {"approval": {"default": "ask"}}})
    server.put(workspace, ".roost/actions/tell/ACTION.yaml", b"entry: cat report")
    server.call("POST", f"/workspaces/{workspace}/actions/tell/runs", json={"input": {"word": CANARY}})
    return {
        "approvals": wait_for(lambda: server.call("GET", "/approvals")["items"])[0]["id"],
        "actions": "tell",
        "workspaces": workspace,
        "sandboxes": workspace,
        "sessions": session,
        "runs": run,
        "snapshots": server.snapshot(workspace, CANARY)["id"],
        "artifacts": server.call("GET", f"/workspaces/{workspace}/artifacts")["items"][0]["id"],
        "processes": server.run(workspace, f"sleep 600 # {CANARY}", background=True)["process_id"],
        "tokens": issue(server, name=CANARY, workspaces=[workspace])["id"],
        "secrets": server.call("PUT", "/secrets/hoard", json={"value": "never shown"})["name"],
        "mcp-servers": server.call("PUT", "/mcp-servers/own", json={"command": CANARY})["name"],
        "skills": server.call("POST", "/skills", content=zipped(skill("own", CANARY)))["changed"][0],
        "plugins": probe.install(server, "own", config={"greeting": CANARY}).name,
        "computers": server.call("POST", "/computers", json={"name": "own"})["name"],
        "workers": next((each["id"] for each in server.call("GET", "/workers")["items"]), "worker"),
        "ports": "8000",
        "steps": "0",
        "viewers": "v0",
        "tools": "read",
        "volumes": "hoard",
        "runtimes": server.call("POST", "/runtimes", json={"name": "own", "description": CANARY})["name"],
        "profiles": server.call("PUT", "/profiles/own", json={"settings": {"env": {"A": CANARY}}})["name"],
    }


def routes(server):
    document = httpx2.get(f"{server.url}/openapi.json", trust_env=False, timeout=60).json()
    described = [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]
    every = [route for module in _ROUTES for route in module.router.routes]
    unlisted = [route.path for route in every if not getattr(route, "include_in_schema", True)]
    sockets = [("SOCKET", f"/api/v1{route.path}") for route in every if isinstance(route, APIWebSocketRoute)]
    assert not unlisted
    assert sockets
    assert ("POST", "/api/v1/sandboxes/{sandbox}/mcp") in described
    return described + sockets


def filled(path, things):
    def real(found):
        assert found[1] in things, f"{path}: the victim needs one of the {found[1]}"
        return f"{found[1]}/{things[found[1]]}"

    path = re.sub(r"([\w-]+)/\{\w+\}", real, path)
    assert "{" not in path, path
    return path


def attempt(http, method, path, headers):
    """The status and the body. No test lets a stream begin, so none is read."""
    if method == "SOCKET":
        try:
            connect(
                f"ws://{http.base_url.netloc.decode()}{path}", additional_headers=headers, proxy=None
            ).close()
        except InvalidStatus as refusal:
            return refusal.response.status_code, refusal.response.body.decode()
        return 101, ""
    with http.stream(method, path, headers=headers, json=None if method == "GET" else {}) as response:
        if "event-stream" not in response.headers.get("content-type", ""):
            return response.status_code, response.read().decode()
        return response.status_code, ""


@pytest.fixture
def http(server):
    with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as client:
        yield client


def test_no_route_answers_without_a_token_or_to_a_revoked_one(server, things, http):
    revoked = issue(server, *EVERY_PERMISSION, workspaces=[things["workspaces"]])
    server.call("DELETE", f"/tokens/{revoked['id']}")
    for method, path in routes(server):
        for headers in ({}, bearer(revoked)):
            assert attempt(http, method, filled(path, things), headers)[0] == 401, (method, path)


def test_no_route_lets_a_reader_change_anything_or_anyone_else_read(server, things, http):
    reader, other = (
        bearer(issue(server, *permissions, workspaces=[things["workspaces"]]))
        for permissions in (["read"], sorted({*EVERY_PERMISSION} - {"read"}))
    )
    not_for_readers = ("/api/v1/runtimes", "/api/v1/sandboxes/{sandbox}/ports")
    for method, path in routes(server):
        if path != "/api/v1/system":
            headers = other if method == "GET" and not path.startswith(not_for_readers) else reader
            assert attempt(http, method, filled(path, things), headers)[0] == 403, (method, path)


@pytest.mark.parametrize("scope", ["workspaces", "label"])
def test_no_route_gives_another_workspaces_token_anything(server, things, http, scope):
    own = server.create(labels={"team": "intruder"})
    scopes = {"workspaces": [own], "label": "team=intruder"}
    headers = bearer(issue(server, *EVERY_PERMISSION, **{scope: scopes[scope]}))
    victim = things["workspaces"]
    private = [
        CANARY,
        *(things[kind] for kind in ("workspaces", "sessions", "runs", "artifacts", "tokens", "approvals")),
    ]
    before = server.events(victim)

    by_name = things | {"workspaces": "victim", "sandboxes": "victim"}
    absent = {kind: "0" * len(thing) for kind, thing in things.items()}
    for method, path in routes(server):
        for target in {filled(path, things), filled(path, by_name)}:
            for accept in ({}, STREAM):
                status, said = attempt(http, method, target, headers | accept)
                assert not [each for each in private if each in said and each not in target], (method, target)
                if (method, path) == ("PUT", "/api/v1/workspaces/{name}"):
                    assert status == 409
                elif "{" in path:
                    assert status in (403, 404), (method, target, said)
                    assert status == attempt(http, method, filled(path, absent), headers)[0], (method, target)
                else:
                    assert status in ((200, 201) if (method, path) in OPEN else (403,)), (method, path, said)

    assert server.events(victim) == before
    assert server.status(victim)["state"] == "active"


def test_no_route_reaches_anothers_things_through_a_workspace_of_ones_own(server, things, http):
    own = server.create()
    headers = bearer(issue(server, *EVERY_PERMISSION, workspaces=[own]))
    for method, path in routes(server):
        if re.search(r"\}/(snapshots|artifacts|processes)/\{", path):
            target = filled(path, things | {"workspaces": own, "sandboxes": own})
            assert attempt(http, method, target, headers)[0] in (400, 404), (method, target)
