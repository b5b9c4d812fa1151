import json

import pytest

from tests.cli.command import read_until


def test_folders_are_made_moved_listed_and_deleted(roost, workspace, put):
    roost.out("files", "mkdir", workspace, "a/空 b")
    put("a/-file", "12345")
    roost.out("files", "move", workspace, "a", "moved")
    assert [
        line.split(maxsplit=4)[4] for line in roost.out("files", "list", workspace, "moved").splitlines()
    ] == [
        "-file",
        "空 b/",
    ]
    assert roost.json("files", "stat", workspace, "moved/-file")["size"] == 5
    assert "recursive" in roost.complaint("files", "delete", workspace, "moved")
    roost.out("files", "delete", workspace, "moved", "-r")
    assert roost.json("files", "list", workspace) == []


def test_changes_are_printed_as_they_happen(roost, workspace, put):
    watching = roost.start("files", "watch", workspace, "--json")
    read_until(watching.stderr, "watching")
    put("new", "")
    change = json.loads(read_until(watching.stdout, "\n"))
    assert (change["action"], change["path"]) == ("created", "/workspace/new")


@pytest.mark.slow
def test_a_volume_is_deleted_only_once_nothing_mounts_it(roost, server, create):
    workspace = create(mounts=[{"type": "volume", "name": "cli-cache", "path": "/cache"}])
    server.sh(workspace, "touch /cache/file")
    assert f"cli-cache {workspace}" in " ".join(roost.out("volume", "list").split())
    assert workspace in roost.complaint("volume", "delete", "cli-cache")
    server.change(workspace, mounts=[])
    roost.out("volume", "delete", "cli-cache")
    assert "cli-cache" not in [volume["name"] for volume in roost.json("volume", "list")]
