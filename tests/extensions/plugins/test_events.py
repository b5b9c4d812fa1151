import sqlite3
import threading
from contextlib import closing, suppress

import pytest

from roost import ServerUnreachable
from tests.support import probe
from tests.support.chat import Chat
from tests.support.model import call
from tests.support.waiting import wait_for


def write(server, workspace, *names):
    for name in names:
        server.put(workspace, name, b"")


def test_killing_a_plugin_mid_stream_loses_no_event(host, client):
    probe.install(host)
    workspace = probe.binding(host)
    write(host, workspace, "a", "hang", "b", "c")
    assert probe.heard(host, workspace, until="hang") == ["workspace.created", "a", "hang"]

    probe.process(host).kill()
    write(host, workspace, "d")
    assert probe.heard(host, workspace, until="d") == [
        "workspace.created",
        "a",
        "hang",
        "hang",
        "b",
        "c",
        "d",
    ]
    assert client.plugins.get("probe").restarts == 1


def test_a_stuck_plugin_delays_no_run_no_other_plugin_and_no_other_workspace(host, client, model):
    probe.install(host)
    probe.install(host, "easy", config={"picky": False})
    held, other = probe.binding(host, "probe", "easy"), probe.binding(host)
    write(host, held, "refuse", "after")
    assert "not this one" in wait_for(lambda: client.plugins.get("probe").delivery_error)
    write(host, other, "hang")
    probe.heard(host, other, until="hang")
    model.script(call("write", path="by-a-run", content=""), "done")
    Chat(host, other).ask("go")
    probe.heard(host, held, until="after", plugin="easy")
    assert probe.heard(host, held, until="workspace.created") == ["workspace.created"]
    assert client.plugins.get("probe").held_up == 1

    client.plugins.update("probe", config={"picky": False})
    assert probe.heard(host, held, until="after") == ["workspace.created", "refuse", "after"]


def test_a_plugin_hears_what_happens_while_it_is_bound_and_forgets_a_deleted_workspace(host, client):
    host.call("PUT", "/profiles/team", json={"settings": {}})
    early, late, never = probe.binding(host), host.create(settings={"profile": "team"}), host.create()
    write(host, early, "before the install")
    probe.install(host)
    write(host, never, "private")
    write(host, late, "before the binding")
    client.plugins.update("probe", enabled=False)
    host.call("PUT", "/profiles/team", json={"settings": {"extensions": {"plugins": "all"}}})
    write(host, late, "while disabled")
    client.plugins.update("probe", enabled=True)
    probe.heard(host, late, until="while disabled")

    host.change(late, extensions={"plugins": []})
    write(host, late, "while unbound")
    host.change(late, extensions=None)
    write(host, late, "bound again")
    probe.heard(host, late, until="bound again")
    host.change(late, extensions={"plugins": []})
    for workspace in (never, late):
        client.workspace(workspace).delete()

    assert probe.heard(host, late, until="forgotten", through=early) == [
        "while disabled",
        "bound again",
        "forgotten",
    ]
    assert {where for where, _ in probe.tell(host, early)["journal"]} == {late}


def test_calls_that_hang_in_many_workspaces_hold_up_no_other(host, client):
    probe.install(host, manifest={"events": ["workspace.created"]}, config={"greeting": "hang"})
    held = [probe.binding(host) for _ in range(10)]
    for workspace in held:
        probe.heard(host, workspace, until="hang", through=held[0])


def test_a_deleted_workspaces_last_events_still_arrive_but_are_not_kept_for_good(host, client):
    probe.install(host)
    gone, refused, witness = (probe.binding(host) for _ in range(3))
    client.plugins.update("probe", enabled=False)
    write(host, gone, "a", "b")
    write(host, refused, "refuse", "after")
    for workspace in (gone, refused):
        client.workspace(workspace).delete()
    client.plugins.update("probe", enabled=True)
    assert probe.heard(host, gone, until="forgotten", through=witness)[-3:] == ["a", "b", "forgotten"]
    assert "not this one" in wait_for(lambda: client.plugins.get("probe").delivery_error)

    with closing(sqlite3.connect(host.data.database, timeout=60, isolation_level=None)) as db:
        db.execute("UPDATE plugin_cursors SET deleted_at = '2000-01-01 00:00:00' WHERE deleted_at NOTNULL")
        assert "after" not in probe.heard(host, refused, until="forgotten", through=witness)
        wait_for(lambda: not db.execute("SELECT * FROM plugin_backlog").fetchall())


@pytest.mark.slow
def test_killing_the_server_loses_no_event_and_leaves_nothing_of_an_upgrade(start_server):
    """With room for one sandbox, which the plugin must not take."""
    server = start_server(ROOST_MAX_ACTIVE=1)
    probe.install(server, config={"key": "key-of-the-probe"})
    workspace, homes = probe.binding(server), probe.homes(server)
    write(server, workspace, "hang", "a")
    probe.heard(server, workspace, until="hang")
    server.events(workspace)  # which makes them durable

    def upgrade():
        with suppress(ServerUnreachable):
            probe.install(server, manifest={"version": "2", "setup": "touch begun; sleep 600"}, upgrade=True)

    (upgrading := threading.Thread(target=upgrade)).start()
    wait_for(lambda: list(server.data.copies.glob("plugin*/workspace/begun")))
    server.kill()
    upgrading.join()
    server.start()

    assert probe.heard(server, workspace, until="a") == ["workspace.created", "hang", "hang", "a"]
    assert probe.tell(server, workspace)["config"]["key"] == "[secret]"
    assert server.call("GET", "/plugins/probe")["version"] == "1"
    wait_for(lambda: probe.homes(server) == homes, "the janitor")
    server.stop()
    assert server.process.returncode == 0
    assert "Traceback" not in server.log, server.log
