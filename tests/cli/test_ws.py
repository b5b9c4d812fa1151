import json
import signal

import pytest

from tests.cli.command import finish, read_until


def test_a_workspaces_life(roost, server):
    created = roost.out("ws", "create", "生活", "--set", "labels.life=1", "--set", "env.PORT=8080").strip()
    assert server.sh(created, "echo $PORT") == "8080\n"

    changed = roost.json("ws", "set", "生活", "name=afterlife", "labels.life=null", "labels.after=2")
    assert (changed["id"], changed["labels"]) == (created, {"after": "2"})
    shown = dict(line.split(None, 1) for line in roost.out("ws", "show", "afterlife").splitlines())
    assert (shown["id"], shown["settings.env.PORT"]) == (created, "8080")

    assert roost.out("ws", "stop", "afterlife") == "stopped\n"
    assert roost.out("ws", "start", "afterlife") == "active\n"
    assert roost.out("ws", "delete", "afterlife") == ""
    assert server.api.get(f"/workspaces/{created}").status_code == 404


def test_a_list_is_filtered_and_shows_labels_as_text(roost, server):
    hostile = "[red]x[/red]\x1b[2J\n\u202e"
    listed = server.create(name="listed", labels={"shelf": hostile})
    server.create(name="unlisted")
    header, row = roost.out("ws", "list", "-l", "shelf").splitlines()
    assert row.split()[:3] == ["listed", listed, "stored"]
    assert row[header.index("LABELS") :].startswith(r"shelf=[red]x[/red]\x1b[2J\n\u202e")
    assert [each["labels"] for each in roost.json("ws", "list", "-l", f"shelf={hostile}")] == [
        {"shelf": hostile}
    ]


def test_a_bad_change_changes_nothing(roost, server, workspace):
    assert "colour" in roost.complaint("ws", "set", workspace, "labels.a=1", "colour=false")
    assert "protect_git" in roost.complaint("ws", "set", workspace, "labels.a=1", "protect_gti=0", status=2)
    assert "misspelt" in roost.complaint("ws", "delete", workspace, "misspelt")
    assert server.api.get(f"/workspaces/{workspace}").json()["labels"] == {}


def test_on_a_terminal_delete_asks_first(roost, server, workspace):
    assert roost.on_terminal("ws", "delete", workspace, typed=b"n\n")[0] == 1
    assert server.api.get(f"/workspaces/{workspace}").status_code == 200
    assert roost.on_terminal("ws", "delete", workspace, typed=b"y\n")[0] == 0
    assert server.api.get(f"/workspaces/{workspace}").status_code == 404


@pytest.mark.slow
def test_events_are_listed_and_followed(roost, server, workspace):
    assert roost.out("events", workspace).split()[3:] == ["workspace.created", f'name="{workspace}"']

    process = roost.start("events", workspace, "-f", "--after", "1", "--json")
    server.api.patch(f"/workspaces/{workspace}", json={"labels": {"a": "b"}})
    event = json.loads(read_until(process.stdout, "\n"))
    assert (event["seq"], event["type"]) == (2, "workspace.changed")
    process.send_signal(signal.SIGINT)
    assert finish(process) == (130, "", "")
