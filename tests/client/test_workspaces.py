from concurrent.futures import ThreadPoolExecutor

import pytest

from roost import AlreadyExists, Client, InvalidRequest, NotFound, Settings
from roost.api.rest.params import DEFAULT_PAGE
from roost.client.sync import events
from tests.support.relay import Relay


def test_create_change_and_delete(client):
    workspace = client.workspaces.create("项目", labels={"a": "1"}, settings=Settings(env={"X": "y"}))
    assert client.workspace("项目").info() == workspace.info()
    assert client.workspaces.get_or_create("项目").id == workspace.id
    with pytest.raises(AlreadyExists):
        client.workspaces.create("项目")

    changed = workspace.update(labels={"a": None, "b": "2"}, settings={"env": {"Z": "z"}})
    assert (changed.labels, changed.settings.env) == ({"b": "2"}, {"X": "y", "Z": "z"})

    workspace.delete()
    with pytest.raises(NotFound) as raised:
        workspace.info()
    assert raised.value.hint


def test_an_idempotency_key_makes_one_workspace(client):
    assert len({client.workspaces.create(idempotency_key="one workspace").id for _ in range(2)}) == 1


def test_a_list_crosses_pages(client):
    made = [client.workspaces.create(labels={"paged": f"a&b={n % 2}"}).id for n in range(DEFAULT_PAGE + 3)]
    assert [each.id for each in client.workspaces.list(labels={"paged": None})] == made
    assert [each.id for each in client.workspaces.list(labels={"paged": "a&b=1"})] == made[1::2]


def test_callers_who_attach_one_folder_at_once_get_one_workspace(client, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        assert len({each.id for each in pool.map(client.workspaces.attach, [tmp_path] * 6)}) == 1


@pytest.mark.parametrize("suffix", ["?x", "#x", "%", "\udcff", "\n"])
def test_a_name_is_never_read_as_part_of_the_url(client, workspace, suffix):
    with pytest.raises(NotFound):
        client.workspace(workspace + suffix).info()


@pytest.mark.parametrize("name", ["", "..", "a/events"])
def test_a_name_cannot_reach_another_route(client, name):
    with pytest.raises(InvalidRequest):
        client.workspace(name)


def test_events_cross_pages(client, workspace, monkeypatch):
    monkeypatch.setattr(events, "MAX_PAGE", 2)
    handle = client.workspace(workspace)
    for n in range(4):
        handle.update(labels={"n": str(n)})
    assert [event.seq for event in handle.events(after=1)] == [2, 3, 4, 5]


def test_following_ends_with_an_error_when_the_workspace_is_deleted(client, workspace):
    with client.workspace(workspace).follow() as log:
        assert next(log).type == "workspace.created"
        client.workspace(workspace).delete()
        with pytest.raises(NotFound):
            list(log)


def test_following_resumes_even_when_a_connection_breaks_inside_an_event(client, server, workspace):
    for n in range(7):
        client.workspace(workspace).update(labels={"n": str(n)})
    with Relay(server.url, cut_after=900) as relay, Client(relay.url, server.token) as flaky:
        with flaky.workspace(workspace).follow() as log:
            assert [next(log).seq for _ in range(8)] == list(range(1, 9))
        assert relay.requests.count(b"GET ") > 1
