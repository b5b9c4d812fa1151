from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from secrets import token_hex
from urllib.parse import urlsplit

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.server import STREAM, error_of, sse_events
from tests.support.tokens import EVERY_PERMISSION, bearer, issue
from tests.support.waiting import wait_for


@pytest.fixture
def holder(server):
    """Makes a token, and gives a client that sends it: `holder("read", workspaces=[id])`."""
    with ExitStack() as clients:

        def of(*permissions, **body):
            issued = issue(server, *permissions, **body)
            options = {"headers": bearer(issued), "trust_env": False, "timeout": 30}
            api = clients.enter_context(httpx2.Client(base_url=server.api.base_url, **options))
            api.issued = issued
            return api

        yield of


@pytest.fixture
def team():
    return token_hex(4)


@pytest.fixture(params=["workspaces", "label"])
def scope(request, server, workspace, team):
    """A scope of either kind that covers `workspace` alone."""
    server.call("PATCH", f"/workspaces/{workspace}", json={"name": team, "labels": {"team": team}})
    return {"workspaces": [team]} if request.param == "workspaces" else {"label": f"team={team}"}


def listed(api):
    return [each["id"] for each in api.get("/workspaces").json()["items"]]


def test_a_token_is_shown_once_and_ends_when_revoked(server, holder, workspace):
    api = holder(workspaces=[workspace], name="ci")
    assert api.issued["token"] not in server.api.get("/tokens", params={"limit": 1000}).text
    assert server.call("GET", f"/tokens/{api.issued['id']}")["workspaces"] == listed(api) == [workspace]
    server.call("DELETE", f"/tokens/{api.issued['id']}")
    error_of(api.get("/workspaces"), 401, "unauthorized")


@pytest.mark.parametrize(
    "body",
    [{}, {"label": "a=b", "workspaces": []}, {"label": "a"}, {"label": "a=b", "settings": {"idle_s": 1}}],
)
def test_a_token_needs_exactly_one_scope_and_settings_need_create(server, body):
    error_of(server.api.post("/tokens", json={"permissions": ["read"], **body}), 400, "invalid_request")


@pytest.mark.parametrize("settings", [{"profile": "absent"}, {"env": {"KEY": {"secret": "absent"}}}])
def test_a_token_is_refused_settings_that_no_workspace_could_have(server, settings):
    body = {"permissions": ["create"], "label": "a=b", "settings": settings}
    assert "absent" in error_of(server.api.post("/tokens", json=body), 400, "invalid_request")["message"]


def test_each_permission_opens_its_own_routes_only(holder, workspace):
    attempts = {
        "read": lambda api: api.get(f"/sandboxes/{workspace}/files/list"),
        "write": lambda api: api.put(f"/sandboxes/{workspace}/files?path=a", content="a"),
        "execute": lambda api: api.post(f"/sandboxes/{workspace}/commands", json={"command": "true"}),
        "create": lambda api: api.post("/workspaces"),
    }
    for permission in EVERY_PERMISSION:
        api = holder(permission, workspaces=[workspace])
        for needed, attempt in attempts.items():
            assert attempt(api).status_code in ((200, 201) if needed == permission else (403,))


def test_anothers_workspace_is_as_if_absent(server, holder, scope, workspace, team):
    api, name = holder(**scope), token_hex(4)
    absent = error_of(api.get(f"/sandboxes/{name}"), 404, "not_found")
    server.create(name=name)
    assert error_of(api.get(f"/sandboxes/{name}"), 404, "not_found") == absent
    assert listed(api) == [api.get(f"/sandboxes/{team}").json()["id"]] == [workspace]


def test_a_token_cannot_widen_its_powers(holder, workspace, tmp_path):
    api = holder(*EVERY_PERMISSION, workspaces=[workspace])
    wider = [{"labels": {"team": "other"}}, {"settings": {"idle_s": 0}}, {"attach": str(tmp_path)}]
    for response in [
        *(api.patch(f"/workspaces/{workspace}", json=body) for body in wider),
        *(api.post("/workspaces", json=body) for body in wider),
        *(api.put("/workspaces/wider", json=body) for body in wider),
        api.post(f"/workspaces/{workspace}/fork", json=wider[0]),
        api.put(f"/sandboxes/{workspace}/network", json={}),
        api.post("/tokens", json={"permissions": ["read"], "label": "team=other"}),
        api.get("/secrets"),
    ]:
        error_of(response, 403, "forbidden")


def test_what_it_creates_is_in_its_scope_with_its_settings(holder, scope, workspace, team):
    api = holder(*EVERY_PERMISSION, **scope, settings={"network": {"mode": "none"}, "ttl_s": 3600})
    made = [api.post("/workspaces").json(), api.put(f"/workspaces/{team}-2").json()]
    made.append(api.post(f"/workspaces/{team}-2/fork").json())
    assert listed(api) == [workspace, *(each["id"] for each in made)]
    for each in made:
        assert each["settings"]["network"]["mode"] == "none"
        assert each["expires_at"]
    assert api.put(f"/workspaces/{team}-2").json()["id"] == made[1]["id"]
    assert "network" in error_of(api.post(f"/workspaces/{workspace}/fork"), 403, "forbidden")["message"]


def test_neither_a_name_nor_an_idempotency_key_leads_to_anothers_workspace(server, holder, scope):
    key, name = {"Idempotency-Key": token_hex(4)}, token_hex(4)
    callers = [server.api, holder("create", workspaces=[]), api := holder("create", "read", **scope)]
    made = [each.post("/workspaces", headers=key).json()["id"] for each in callers]
    assert len(set(made)) == 3
    assert api.post("/workspaces", headers=key).json()["id"] == made[2]

    other = server.create(name=name)
    assert other not in str(error_of(api.put(f"/workspaces/{name}"), 409, "already_exists"))
    assert other not in listed(api)


def test_a_deleted_workspaces_artifacts_stay_with_its_tokens(server, holder, scope, workspace, team, put):
    api, strangers = holder(**scope), [holder(label="team=other"), holder(workspaces=[])]
    server.change(workspace, artifacts=["report"])
    put("report", "figures")
    server.call("DELETE", f"/workspaces/{workspace}")
    [artifact] = api.get(f"/workspaces/{team}/artifacts").json()["items"]
    assert api.get(f"/workspaces/{team}/artifacts/{artifact['id']}").text == "figures"
    for stranger in strangers:
        error_of(stranger.get(f"/workspaces/{team}/artifacts"), 404, "not_found")

    server.create(name=team)
    error_of(api.get(f"/workspaces/{team}"), 404, "not_found")


def test_revoking_cuts_streams_sockets_commands_and_previews(server, holder, workspace, sh):
    api, sandbox = holder("read", "execute", workspaces=[workspace]), f"/sandboxes/{workspace}"
    sh("mkfifo begun; python -m http.server 8080 >/dev/null 2>&1 &")
    preview = api.get(f"{sandbox}/ports/8080").json()

    def visit(token=preview["token"]):
        headers = {"Host": urlsplit(preview["url"]).netloc, "Roost-Preview-Token": token}
        return server.api.get(f"{server.url}/", headers=headers).status_code

    wait_for(lambda: visit() == 200)
    terminal = f"ws{server.url.removeprefix('http')}/api/v1{sandbox}/terminal"
    with (
        ThreadPoolExecutor() as threads,
        api.stream("GET", f"/workspaces/{workspace}/events", headers=STREAM) as events,
        connect(terminal, additional_headers=bearer(api.issued), proxy=None) as socket,
    ):
        command = threads.submit(api.post, f"{sandbox}/commands", json={"command": "echo > begun; sleep 601"})
        sh("cat begun")
        server.call("DELETE", f"/tokens/{api.issued['id']}")

        assert list(sse_events(events))[-1]["error"]["code"] == "unauthorized"
        error_of(command.result(), 401, "unauthorized")
        with pytest.raises(ConnectionClosed, match="1008"):
            list(socket)
    assert visit() == visit(preview["token"].rpartition(".")[0]) == 401
    wait_for(lambda: "601" not in sh("ps -eo args | grep ^sleep || true"), "the command to end")


def test_a_token_that_expires_while_it_is_made_is_no_fault_of_the_admins(holder, workspace):
    api = holder(workspaces=[workspace], ttl_s=1e-9)
    assert "expired" in error_of(api.get("/workspaces"), 401, "unauthorized")["message"]


def test_a_stream_ends_when_its_token_expires(holder, workspace):
    api = holder(workspaces=[workspace], ttl_s=1)
    with api.stream("GET", f"/workspaces/{workspace}/events", headers=STREAM) as events:
        events.read()
    assert "expired" in error_of(api.get("/workspaces"), 401, "unauthorized")["message"]


def test_a_stream_ends_when_its_workspace_loses_the_label(server, holder, team):
    workspace, api = server.create(labels={"team": team}), holder(label=f"team={team}")
    with api.stream("GET", f"/workspaces/{workspace}/events", headers=STREAM) as events:
        server.call("PATCH", f"/workspaces/{workspace}", json={"labels": {"team": None}})
        assert list(sse_events(events))[-1]["error"]["code"] == "unauthorized"
    assert listed(api) == []
