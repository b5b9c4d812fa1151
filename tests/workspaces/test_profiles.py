from uuid import uuid4

import pytest

import roost
from tests.support.server import error_of


@pytest.fixture
def name():
    return f"p{uuid4().hex}"


def test_a_workspace_has_its_own_settings_over_its_profiles(client, name):
    client.profiles.set(name, {"env": {"A": "profile", "B": "profile"}, "read_only": ["a"], "idle_s": 50})
    own = {"profile": name, "env": {"B": "own"}, "read_only": ["b"]}
    workspace = client.workspaces.create(settings=own)
    info = workspace.info()
    assert (info.settings.env, info.settings.read_only) == ({"A": "profile", "B": "own"}, ["b"])
    assert info.own_settings == own

    assert workspace.update(settings={"read_only": None}).settings.read_only == ["a"]
    workspace.update(settings={"idle_s": 50})  # no change in effect, and yet it is its own from now on
    fork = workspace.fork()
    assert client.profiles.set(name, {"env": {"A": "later"}, "idle_s": 60}).workspaces == 2
    for each in client.workspaces.list(profile=name):
        assert (each.settings.env, each.settings.idle_s) == ({"A": "later", "B": "own"}, 50)

    with pytest.raises(roost.Busy):
        client.profiles.delete(name)
    fork.delete()
    assert workspace.update(settings={"profile": None}).settings.env == {"B": "own"}
    client.profiles.delete(name)
    with pytest.raises(roost.InvalidRequest, match="no profile"):
        workspace.update(settings={"profile": name})


def test_a_change_reaches_running_sandboxes_and_restarts_them_only_where_it_must(
    server, client, create, name
):
    client.profiles.set(name, {})
    workspace = create(profile=name)
    server.sh(workspace, "touch /tmp/alive note")
    client.profiles.set(name, {"env": {"A": "1"}, "ttl_s": 600})
    assert server.sh(workspace, "ls /tmp/alive; echo $A") == "/tmp/alive\n1\n"
    assert client.workspace(workspace).info().expires_at

    for _ in range(2):
        client.profiles.set(name, {"env": {"A": "1"}, "read_only": ["note"]})
    server.sh(workspace, "test ! -e /tmp/alive && ! touch note")
    assert client.workspace(workspace).info().expires_at is None
    assert [each.detail for each in client.workspace(workspace).versions()][1:] == [
        f"env, ttl_s (profile {name})",
        f"read_only, ttl_s (profile {name})",
    ]
    assert len(server.events(workspace, "workspace.changed")) == 2
    events = server.events(workspace)
    assert [each["seq"] for each in events] == list(range(1, len(events) + 1))


def test_a_change_that_one_workspace_cannot_take_reaches_none(server, client, create, name, tmp_path):
    def put(**settings):
        return server.api.put(f"/profiles/{name}", json={"settings": settings})

    error_of(put(backend="host"), 403, "forbidden")
    error_of(put(profile="other"), 400, "invalid_request")
    assert put().is_success
    plain, attached = create(profile=name), create(attach=tmp_path, profile=name)
    mount = {"type": "host", "source": str(tmp_path), "path": "/mnt"}
    refusal = error_of(put(mounts=[mount]), 400, "invalid_request")["message"]
    assert client.workspace(attached).info().name in refusal
    assert client.profiles.get(name).settings == {}
    assert client.workspace(plain).info().settings.mounts == []


def test_a_workspace_that_is_broken_already_holds_back_no_other(client, create, name, tmp_path):
    client.profiles.set(name, {})
    (folder := tmp_path / "lost").mkdir()
    broken = create(attach=folder, profile=name)
    folder.rmdir()
    client.profiles.set(name, {"network": {"mode": "none"}})
    assert client.workspace(broken).info().settings.network.mode == "none"
