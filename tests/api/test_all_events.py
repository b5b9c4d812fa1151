from itertools import islice

import pytest

from tests.support.server import STREAM, error_of, sse_events
from tests.support.tokens import bearer, issue


@pytest.fixture
def team(request):
    return {"team": request.node.name}


@pytest.fixture
def member(server, team):
    return bearer(issue(server, label=f"team={team['team']}"))


def test_pages_go_through_each_of_the_callers_logs(server, workspace, team, member):
    own = sorted(server.create(labels=team) for _ in range(2))
    server.change(own[0], env={"A": "1"})
    first = server.call("GET", "/events", params={"limit": 2}, headers=member)
    rest = server.call("GET", "/events", params={"cursor": first["next_cursor"]}, headers=member)
    assert first["items"] == server.events(own[0])
    assert rest == {"items": server.events(own[1]), "next_cursor": None}
    error_of(server.api.get("/events", params={"cursor": "12"}), 400, "invalid_request")


def test_a_stream_has_what_happens_from_now_on_in_the_callers_workspaces(server, workspace, team, member):
    old, doomed = server.create(labels=team), server.create()
    with (
        server.api.stream("GET", "/events", headers=STREAM | member) as theirs,
        server.api.stream("GET", "/events", headers=STREAM) as admins,
    ):
        server.call("DELETE", f"/workspaces/{doomed}")
        server.change(workspace, env={"A": "1"})
        new = server.create(labels=team)
        server.change(old, env={"A": "1"})
        expected = {(new, 1, "workspace.created"), (old, 2, "workspace.changed")}

        def places(response):
            return ((each["workspace_id"], each["seq"], each["type"]) for each in sse_events(response))

        assert set(islice(places(theirs), 2)) == expected
        ours = (each for each in places(admins) if each[0] in (old, new, workspace))
        assert set(islice(ours, 3)) == expected | {(workspace, 2, "workspace.changed")}


def test_a_stream_misses_nothing_of_a_burst(server, team, member):
    own = [server.create(labels=team) for _ in range(25)]
    server.call("PUT", "/profiles/burst", json={"settings": {}})
    for each in own:
        server.change(each, profile="burst")
    with server.api.stream("GET", "/events", headers=STREAM | member) as response:
        server.call("PUT", "/profiles/burst", json={"settings": {"env": {"A": "1"}}})  # one transaction
        assert {each["workspace_id"] for each in islice(sse_events(response), len(own))} == set(own)
    for each in own:
        server.call("DELETE", f"/workspaces/{each}")
    server.call("DELETE", "/profiles/burst")
