import io
import os
import subprocess
import tarfile

import pytest

from tests.support.needs import need_program


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/kept").write_text("kept\n")
    return tmp_path / "project"


def test_a_snapshot_tells_who_changed_what_and_a_restore_tells_the_way_back(roost, workspace, sh, get):
    sh("echo one > a; mkfifo pipe")
    _, created, stderr = roost.run("snapshot", "create", workspace, "first")
    assert stderr == "roost: skipped pipe: it is a socket, a pipe or a device\n"
    sh("echo two > a")

    report = roost.out("snapshot", "restore", workspace, "first")
    assert report.startswith("modified  a\nrestore of first: 1 modified\n")
    assert get("a") == b"one\n"
    roost.out(*report.partition("to go back: roost ")[2].split())
    assert get("a") == b"two\n"

    rows = roost.out("snapshot", "list", workspace).splitlines()
    [checkpoint] = [row.split()[0] for row in rows if "`echo two > a`" in row]
    shown = roost.out("snapshot", "show", workspace, checkpoint).splitlines()
    assert any(row.startswith("modified  a ") and "`echo two > a`" in row for row in shown)
    assert "misspelt" in roost.complaint("snapshot", "delete", workspace, "first", "misspelt")
    assert [each["id"] for each in roost.json("snapshot", "list", workspace, "--named")] == [created.strip()]


def test_an_undo_without_a_run_says_how_to_go_back(roost, workspace):
    assert "`roost snapshot restore`" in roost.complaint("undo", workspace)


@pytest.mark.slow
def test_in_an_attached_folder_a_restore_deletes_only_by_consent(roost, server, create, folder):
    workspace = create(attach=folder)
    server.snapshot(workspace, "first")
    (folder / "mine").touch()
    restore = ("snapshot", "restore", workspace, "first")

    status, _, stderr = roost.run(*restore)
    assert (status, stderr.splitlines()[0]) == (1, "deleted   mine")
    assert "--yes" in stderr
    assert roost.on_terminal(*restore, typed=b"n\n")[0] == 1
    assert (folder / "mine").exists()
    assert roost.on_terminal(*restore, typed=b"y\n")[0] == 0
    assert os.listdir(folder) == ["kept"]


def test_in_an_attached_folder_an_import_from_a_pipe_deletes_only_with_yes(roost, create, folder):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("new"))
    command = ("ws", "import", create(attach=folder), "-")

    roost.out(*command, input=archive.getvalue())
    assert roost.run(*command, "--replace", input=archive.getvalue())[0] == 1
    assert sorted(os.listdir(folder)) == ["kept", "new"]
    assert roost.json(*command, "--replace", "--yes", input=archive.getvalue())["deleted"] == 1
    assert os.listdir(folder) == ["new"]


def test_a_piped_diff_applies_and_one_on_a_terminal_steers_nothing(roost, server, workspace, sh, tmp_path):
    need_program("git")
    need_program("patch")
    before = r"printf 'a\r\nb\r\n' > dos; echo x > gone; echo x > 'a mode'; ln -s dos link"
    after = r"""printf 'a\r\nc\r\n' > dos; rm gone; chmod +x 'a mode'; ln -sf new link
        printf '\033[2J' > new; chmod +x new; echo x > 'odd "名"'; touch void"""
    facts = "stat -c '%A %N' *; cat *"
    sh(before)
    server.snapshot(workspace, "first")
    sh(after + r"; printf '\0\1' > binary; mkdir empty")

    _, patch, stderr = roost.run("diff", workspace)
    assert "comparing snapshot first" in stderr
    assert {line.split()[1] for line in patch.splitlines() if line[:1] == "#"} >= {"binary", "empty"}
    assert "`#` lines" in stderr

    def outcome(name, script):
        (tmp_path / name).mkdir()
        script = f"set -e; {before}; {{ {script}; }} >&2; {facts}"
        env = roost.env | {"GIT_CEILING_DIRECTORIES": str(tmp_path)}
        return subprocess.check_output(
            ["bash", "-c", script], cwd=tmp_path / name, input=patch.encode(), env=env
        )

    assert outcome("git", "git apply") == outcome("patch", "patch -p1") == outcome("wanted", after)

    status, shown = roost.on_terminal("diff", workspace, "first", "--path", "new")
    assert status == 0
    assert "\x1b[32m+\\x1b[2J" in shown
    assert roost.out("diff", workspace, "now", "first", "--name-only", "--path", "gone") == "added     gone\n"


@pytest.mark.slow
def test_a_fork_is_exported_evicted_and_imported(roost, server, workspace, put, tmp_path):
    put("a", "one")
    fork = roost.out("ws", "fork", workspace).strip()
    assert "fork of" in roost.out("ws", "versions", fork)
    roost.out("ws", "export", fork, "out.tgz")
    piped = roost.out("ws", "export", fork, "-").encode(errors="surrogateescape")
    with tarfile.open(fileobj=io.BytesIO(piped), mode="r:") as tar:
        assert tar.getnames() == ["a"]
    status, shown = roost.on_terminal("ws", "export", fork, "-")
    assert (status, "not written to a terminal" in shown) == (2, True)

    put("a", "two")
    assert roost.out("ws", "evict", workspace) == "stored\n"
    assert "from a tar.gz: 1 modified" in roost.out("ws", "import", workspace, "out.tgz")
    assert server.get(workspace, "a") == b"one"


@pytest.mark.slow
def test_a_deleted_workspaces_artifact_is_fetched_by_path_and_replaces_nothing_unasked(
    roost, server, tmp_path
):
    workspace = server.create(name="bygone", settings={"artifacts": ["out"]})
    server.put(workspace, "out/report", "done")
    server.call("DELETE", f"/workspaces/{workspace}")

    artifact, path = roost.out("artifact", "list", "bygone").splitlines()[1].split()[:2]
    roost.out("artifact", "download", "bygone", path)
    assert (tmp_path / "report").read_text() == "done"
    assert "exists" in roost.complaint("artifact", "download", "bygone", artifact)
    assert roost.out("artifact", "download", workspace, artifact, "-") == "done"
    roost.out("artifact", "delete", "bygone", artifact)
    assert server.api.get("/workspaces/bygone/artifacts").status_code == 404
