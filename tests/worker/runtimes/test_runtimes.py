from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

import roost
from tests.support.server import error_of
from tests.support.tokens import issue
from tests.support.waiting import wait_for


@pytest.fixture
def name(server):
    yield (made := f"r{uuid4().hex}")
    server.api.delete(f"/runtimes/{made}")


def test_data_has_read_only_inputs_and_keeps_its_output(server, client):
    assert {"blank", "coding", "data"} <= {each.name for each in client.runtimes.list()}
    workspace = client.workspaces.create(runtime="data", settings={"idle_s": 50})
    server.sh(workspace.id, "! touch data/x && mkdir output/deep && touch output/deep/a scratch")
    assert (workspace.info().runtime, workspace.info().settings.idle_s) == ("data", 50)
    assert next(workspace.versions()).detail == "runtime data"
    assert {each.path for each in workspace.diff()} == {"output/deep/a", "scratch"}
    workspace.delete()
    assert [each.path for each in workspace.artifacts.list()] == ["output/deep/a"]
    with pytest.raises(roost.Conflict, match="built in"):
        client.runtimes.delete("data")


@pytest.mark.slow
def test_setup_runs_once_and_its_work_outlasts_collections(start_server, tmp_path):
    server = start_server()
    (tmp_path / "files").mkdir()
    (tmp_path / "files/seed").write_text("seed\n")
    settings = {"env": {"A": "1", "B": "1"}, "read_only": ["in"], "artifacts": ["seed"]}
    with roost.Client(server.url, server.token) as client:
        setup = "mkdir in; cp seed in/; echo $A >> ~/once"
        client.runtimes.upload("own", tmp_path / "files", setup=setup, settings=settings, description="é")
        server.collect()
        before = client.store.usage()
        assert (before.copies, before.artifacts, list(client.workspaces.list())) == (0, 0, [])
        workspace = client.workspaces.create(runtime="own", settings={"env": {"B": "2"}})
        assert client.store.usage().bytes == before.bytes
        client.runtimes.delete("own")
    server.collect()
    assert server.sh(workspace.id, "cat in/seed ~/once; echo $A$B; ! touch in/x") == "seed\n1\n12\n"
    server.check()


def test_a_runtime_from_a_snapshot_has_the_home_only_on_request(server, client, workspace, sh, name):
    sh("echo then > note; touch ~/key")
    server.snapshot(workspace, "then")
    sh("echo now > note")
    made = [
        client.runtimes.create(name, workspace=workspace, snapshot="then", idempotency_key=name) for _ in "12"
    ]
    assert made[0] == made[1]
    assert server.sh(server.create(runtime=name), "cat note; test ! -e ~/key") == "then\n"
    with pytest.raises(roost.AlreadyExists):
        client.runtimes.create(name)
    client.runtimes.create(name, workspace=workspace, home=True, replace=True)
    assert server.sh(server.create(runtime=name), "cat note ~/key") == "now\n"


def test_what_cannot_be_made_leaves_nothing(server, client, name, tmp_path):
    copies = server.copies()
    with pytest.raises(roost.SetupFailed, match="exited with 3\nsaid\ncomplained"):
        client.runtimes.create(name, setup="echo said; echo complained >&2; exit 3")
    with pytest.raises(roost.SetupFailed):
        client.runtimes.create(name, setup="sleep 60", setup_timeout_s=0.1)
    with pytest.raises(roost.InvalidRequest):
        client.runtimes.upload(name, b"no archive")
    with pytest.raises(roost.Forbidden):
        client.runtimes.create(name, settings={"backend": "host"})
    assert server.copies() <= copies
    error_of(server.refusal(runtime=name), 404, "not_found")
    error_of(server.refusal(runtime="coding", attach=str(tmp_path)), 400, "invalid_request")
    error_of(server.refusal(spec={}, attach=str(tmp_path)), 400, "invalid_request")


def test_setup_has_the_runtimes_profile_and_secrets_and_keeps_them_in_use(server, client, name):
    server.call("PUT", f"/secrets/{name}", json={"value": "for-the-index"})
    client.profiles.set(name, {"env": {"A": "1"}})
    settings = {"profile": name, "env": {"KEY": {"secret": name}}}
    client.runtimes.create(name, settings=settings, setup='test "$A$KEY" = 1for-the-index')
    assert name in error_of(server.api.delete(f"/secrets/{name}"), 409, "conflict")["message"]
    with pytest.raises(roost.Busy, match="runtimes"):
        client.profiles.delete(name)


@pytest.mark.slow
def test_a_crash_during_setup_leaves_nothing(start_server):
    server = start_server()
    with ThreadPoolExecutor() as pool:
        pool.submit(server.api.post, "/runtimes", json={"name": "own", "setup": "touch begun; sleep 60"})
        [begun] = wait_for(lambda: list(server.data.copies.glob("*/workspace/begun")), "the setup to begin")
        assert server.call("GET", "/workspaces")["items"] == []
        server.kill()
    server.start()
    wait_for(lambda: server.api.get(f"/workspaces/{begun.parts[-3]}").status_code == 404, "its deletion")
    assert not list(server.data.copies.iterdir())
    error_of(server.api.get("/runtimes/own"), 404, "not_found")


def test_a_repeat_gets_the_first_workspace_even_if_the_runtime_has_gone(client, name):
    def both():
        given = {"runtime": name, "spec": {"memory": "once"}}
        made = client.workspaces.create(idempotency_key=name, **given)
        return made.id, client.workspaces.get_or_create(name, **given).id

    client.runtimes.create(name)
    with ThreadPoolExecutor() as pool:
        [first] = set(pool.map(lambda _: both(), range(4)))
    client.runtimes.delete(name)
    assert both() == first


def test_codings_agents_load_and_only_build_can_change_files(server):
    catalog = server.call("GET", f"/workspaces/{server.create(runtime='coding')}/catalog")
    assert (catalog["problems"], catalog["default_agent"]) == ([], "build")
    agents = {each["name"]: each for each in catalog["agents"]}
    changing = {"exec", "process", "write", "edit"}
    assert [name for name in agents if changing & {*agents[name]["tools"]} or agents[name]["actions"]] == [
        "build"
    ]
    assert (agents["build"]["switch"], agents["plan"]["switch"]) == (["plan"], ["build"])
    assert agents["build"]["subagents"] == agents["plan"]["subagents"] == ["explore"]


def test_a_scoped_token_gains_from_a_runtime_only_what_the_admin_has_shared(server, client, name):
    client.profiles.set(name, {"network": {"mode": "none"}, "env": {"A": "1"}})
    issued = issue(server, "create", "read", label=f"of={name}", settings={"profile": name})
    with pytest.raises(roost.Busy, match="tokens"):
        client.profiles.delete(name)
    with roost.Client(server.url, issued["token"]) as scoped:
        client.runtimes.create(name, settings={"env": {"B": "2"}})
        assert name not in [each.name for each in scoped.runtimes.list()]
        with pytest.raises(roost.NotFound):
            scoped.workspaces.create(runtime=name)

        client.runtimes.create(name, settings={"env": {"B": "2"}}, shared=True, replace=True)
        fork = scoped.workspaces.create(runtime=name).fork().fork()
        assert fork.info().settings.env == {"A": "1", "B": "2"}

        client.runtimes.create(name, settings={"env": {"A": "1", "B": "2"}}, shared=True, replace=True)
        scoped.workspaces.create(runtime=name)
        client.runtimes.create(name, settings={"env": {"A": "2"}}, shared=True, replace=True)
        with pytest.raises(roost.Forbidden, match="env"):
            scoped.workspaces.create(runtime=name)

        client.runtimes.create(name, settings={"network": {"mode": "public"}}, shared=True, replace=True)
        with pytest.raises(roost.Forbidden, match="network"):
            scoped.workspaces.get_or_create(name, runtime=name)

    client.runtimes.create(name, settings={"profile": name}, shared=True, replace=True)
    other = issue(server, "create", label=f"of={name}", settings={"network": {"mode": "allowlist"}})
    with roost.Client(server.url, other["token"]) as scoped, pytest.raises(roost.Forbidden, match="network"):
        scoped.workspaces.create(runtime=name)
