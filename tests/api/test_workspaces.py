import json
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from tests.support.server import STREAM, error_of, sse_events


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        b"\xff",
        '{"name": "a/b"}',
        '{"name": "w0123456789abcdef"}',
        '{"nmae": "a"}',
        '{"labels": {"a": "\\ud800"}}',
        '{"attach": "relative"}',
        '{"settings": {"backend": "vapour"}}',
        '{"settings": {"env": {"A=B": "c"}}}',
        '{"settings": {"read_only": ["/etc"]}}',
        '{"settings": {"hidden": ["*.pem"]}}',
        "[" * 100_000,
    ],
    ids=lambda body: repr(body[:40]),
)
def test_a_bad_workspace_is_refused_and_not_made(server, body):
    before = server.api.get("/workspaces", params={"limit": 1000}).json()
    error_of(server.api.post("/workspaces", content=body), 400, "invalid_request")
    assert server.api.get("/workspaces", params={"limit": 1000}).json() == before


@pytest.mark.parametrize(
    "body",
    [{}, {"command": ""}, {"command": "a\0"}, {"command": "x" * 200_000}, {"command": "a", "timeout_s": -1}],
    ids=range(5),
)
def test_a_bad_command_starts_nothing(server, workspace, body):
    error_of(server.api.post(f"/sandboxes/{workspace}/commands", json=body), 400, "invalid_request")
    assert server.status(workspace)["state"] == "stored"


def test_simultaneous_puts_make_one_workspace(server, workspace):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(server.api.put, [f"/workspaces/named-{workspace}"] * 8))
    assert sorted(answer.status_code for answer in answers) == [*[200] * 7, 201]
    assert len({answer.json()["id"] for answer in answers}) == 1
    error_of(server.refusal(name=f"named-{workspace}"), 409, "already_exists")


def test_an_idempotency_key_is_bound_to_its_request(server, workspace):
    headers = {"Idempotency-Key": workspace}
    assert server.api.post("/workspaces", json={}, headers=headers).status_code == 201
    error_of(server.api.post("/workspaces", json={"labels": {"a": "b"}}, headers=headers), 409, "conflict")


def test_a_name_stands_for_the_id_until_it_is_changed(server, workspace, sh):
    sh("echo here > a")
    for name in ("first", "second"):
        server.api.patch(f"/workspaces/{workspace}", json={"name": f"{name}-{workspace}"})
        assert server.sh(f"{name}-{workspace}", "cat a") == "here\n"
    error_of(server.api.get(f"/sandboxes/first-{workspace}/processes"), 404, "not_found")


def test_a_patch_applies_whole_or_not_at_all(server, workspace):
    route = f"/workspaces/{workspace}"
    before = server.api.get(route).json()
    for bad in ({"settings": {"mounts": "none"}}, {"attach": "/"}, {"id": "other"}):
        error_of(server.api.patch(route, json={"labels": {"a": "b"}, **bad}), 400, "invalid_request")
    assert server.api.get(route).json() == before


def test_a_workspace_is_named_after_its_attached_folder_where_it_can_be(server, create, tmp_path):
    def name_for(path):
        (tmp_path / path).mkdir(parents=True)
        workspace = create(attach=tmp_path / path)
        return server.call("GET", f"/workspaces/{workspace}")["name"].replace(workspace, "its id")

    assert name_for("a/web-shop") == "web-shop"
    for unfit in ("b/web-shop", "two words", ".dotted", "w0123456789abcdef"):
        assert name_for(unfit) == "its id"


def test_attachments_may_not_overlap(server, create, tmp_path):
    (tmp_path / "inner").mkdir()
    create(tmp_path)
    error_of(server.refusal(attach=str(tmp_path / "inner")), 409, "already_exists")
    error_of(server.refusal(attach=str(tmp_path / "absent")), 404, "path_not_found")


def test_events_are_numbered_without_gaps_and_a_stream_resumes(server, workspace, sh):
    sh("true")
    server.api.post(f"/sandboxes/{workspace}/stop")
    log = server.events(workspace)
    assert [(event["seq"], event["type"]) for event in log] == list(
        enumerate(["workspace.created", "sandbox.started", "command.finished", "sandbox.stopped"], 1)
    )
    headers = STREAM | {"Last-Event-ID": "2"}
    with server.api.stream("GET", f"/workspaces/{workspace}/events", headers=headers) as response:
        server.change(workspace, env={"A": "1"})
        *old, new = islice(sse_events(response), 3)
    assert (old, new["type"]) == (log[2:], "workspace.changed")


def test_variables_never_reach_the_event_log(server, create):
    workspace = create(env={"KEY": "swordfish"})
    server.sh(workspace, "true", env={"OTHER": "swordfish"})
    assert "swordfish" not in json.dumps(server.events(workspace))


def test_events_are_paged_like_any_list(server, workspace, sh):
    sh("true")
    route = f"/workspaces/{workspace}/events"
    cursor = server.api.get(route, params={"limit": 2}).json()["next_cursor"]
    assert server.api.get(route, params={"cursor": cursor}).json()["items"][0]["seq"] == 3


def test_a_misspelt_filter_is_refused(server):
    assert "label" in error_of(server.api.get("/workspaces?lable=x"), 400, "invalid_request")["hint"]


def test_variables_with_which_no_command_could_start_are_refused(server):
    env = {f"V{n}": "x" * 30_000 for n in range(100)}
    assert "together" in error_of(server.refusal(settings={"env": env}), 400, "invalid_request")["message"]
