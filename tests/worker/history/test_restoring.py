import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import error_of
from tests.support.trees import exported, listing, tar_of, texts
from tests.support.waiting import wait_for


def diff(server, workspace, **query):
    page = server.call("GET", f"/workspaces/{workspace}/diff", params=query)
    return {each["path"]: each for each in page["items"]}


def post(server, workspace, route, **options):
    return server.api.post(f"/workspaces/{workspace}/{route}", **options)


def test_a_restore_touches_only_what_differs_and_can_itself_be_taken_back(server, workspace, sh, run):
    sh("mkdir d; echo 1 > d/same; echo 1 > d/changed; echo 1 > gone; echo 1 > mode")
    server.snapshot(workspace, "one")
    sleeper, untouched = run("sleep 600", background=True), sh("stat -c '%i %z' d/same; stat -c %i d mode")
    sh("echo 2 > d/changed; rm gone; echo 2 > new; chmod 700 mode")
    later = listing(server.copy_of(workspace))

    preview = server.restore(workspace, "one", dry_run=True)
    assert listing(server.copy_of(workspace)) == later
    done = server.restore(workspace, "one")
    assert (done["added"], done["modified"], done["deleted"], done["files"]) == (1, 2, 1, preview["files"])
    assert sh("stat -c '%i %z' d/same; stat -c %i d mode") == untouched
    assert diff(server, workspace) == {}
    assert server.is_running(workspace, sleeper)

    server.restore(workspace, done["safety_snapshot_id"])
    assert listing(server.copy_of(workspace)) == later


def test_some_paths_are_restored_and_the_rest_stays(server, workspace, sh):
    sh(r"mkdir -p a/b c; for f in a/b/f a/g c/h $'\xff'; do echo old > $f; done")
    server.snapshot(workspace, "one")
    sh(r"rm -r a; echo new > c/h; echo new > c/i; echo new > $'\xff'; echo new > j")
    server.restore(workspace, "one", paths=["/workspace/a/b/f", "c/", r"\xff"])
    expected = {"a/b/f": "old\n", "c/h": "old\n", os.fsdecode(b"\xff"): "old\n", "j": "new\n"}
    assert texts(server.copy_of(workspace)) == expected


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ({"snapshot": "other"}, 404, "not_found"),
        ({"snapshot": "one", "paths": ["typo"]}, 404, "path_not_found"),
        ({"snapshot": "one", "paths": ["../etc"]}, 400, "invalid_path"),
        ({"snapshot": "one", "paths": []}, 400, "invalid_request"),
    ],
)
def test_a_bad_restore_changes_nothing(server, workspace, sh, body, status, code):
    server.snapshot(workspace, "one")
    sh("touch kept")
    error_of(post(server, workspace, "restore", json=body), status, code)
    assert sh("ls -A") == "kept\n"


def test_a_stored_workspace_is_restored_without_a_copy(server, workspace, sh):
    sh("echo 1 > a")
    server.snapshot(workspace, "one")
    sh("echo 2 > a")
    server.evict(workspace)
    server.restore(workspace, "one")
    assert server.status(workspace)["state"] == "stored"
    assert sh("cat a") == "1\n"


def test_a_restore_never_writes_through_a_symlink(site):
    server = site("host")
    workspace, outside = server.create(), server.folder({"f": "canary"})
    server.sh(workspace, "mkdir d; echo inside > d/f")
    server.snapshot(workspace, "one")
    server.sh(workspace, f"rm -r d; ln -s {outside} d")
    server.restore(workspace, "one", paths=["d/f"])
    assert (texts(outside), server.sh(workspace, "cat d/f")) == ({"f": "canary"}, "inside\n")


def test_in_an_attached_folder_deletions_are_previewed_and_git_is_left_alone(server, create, tmp_path):
    for name in (".git/HEAD", "file"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("old")
    workspace = create(attach=tmp_path)
    server.snapshot(workspace, "one")
    for name in (".git/HEAD", "file", "notes", "clone/.git/HEAD"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text("new")
    before = listing(tmp_path)
    assert (
        "notes"
        in error_of(post(server, workspace, "restore", json={"snapshot": "one"}), 409, "conflict")["message"]
    )
    error_of(post(server, workspace, "import?mode=replace", content=tar_of({"x": b""})), 409, "conflict")
    assert server.evict(workspace)["state"] == "stopped"
    assert listing(tmp_path) == before
    assert server.restore(workspace, "one", allow_deletions=True)["spared"] == [".git", "clone/.git"]
    assert texts(tmp_path) == {".git/HEAD": "new", "clone/.git/HEAD": "new", "file": "old"}
    assert sorted(os.listdir(tmp_path)) == [".git", "clone", "file"]
    server.snapshot(workspace, "two")
    server.sh(workspace, "rm -r clone")
    server.restore(workspace, "two")
    assert texts(tmp_path / "clone") == {".git/HEAD": "new"}


@pytest.mark.parametrize("attached", [False, True], ids=["an upload", "the owner's edit"])
@pytest.mark.slow
def test_a_write_that_comes_while_a_restore_stages_its_files_is_not_lost(server, create, tmp_path, attached):
    workspace = create(attach=tmp_path if attached else None)
    folder = tmp_path if attached else server.copy_of(workspace)
    server.sh(workspace, "echo old > a; yes | head -c 200M > large")
    server.snapshot(workspace, "one")
    server.sh(workspace, "echo new > a; rm large")

    def late():
        yield b"la"
        wait_for(lambda: restoring and (any(folder.glob(".roost-*")) or restoring[0].done()))
        yield b"te"

    with ThreadPoolExecutor(2) as pool:
        restoring = []
        writing = pool.submit(
            lambda: (
                (folder / "a").write_bytes(b"".join(late()))
                if attached
                else server.put(workspace, "a", late())
            )
        )
        server.sh(workspace, "true")
        restoring.append(pool.submit(server.restore, workspace, "one"))
        writing.result(), restoring[0].result()
    safeties = [each["id"] for each in server.snapshots(workspace) if each["reason"] == "safety"]
    assert b"late" in [
        server.get(workspace, "a"),
        *(exported(server, workspace, each)["a"] for each in safeties),
    ]


def test_what_a_hidden_symlink_led_to_in_an_earlier_snapshot_stays_out_of_sight(server, workspace, sh):
    sh("mkdir real; echo secret > real/env; ln -s real in; ln -s /workspace/in/env .env; touch other")
    server.snapshot(workspace, "before")
    server.change(workspace, hidden=[".env"])
    assert exported(server, workspace, "before") == {"other": b""}
    assert "secret" not in str(diff(server, workspace, **{"from": "before"}))
    fork = post(server, workspace, "fork", json={"snapshot": "before"}).json()["id"]
    assert server.sh(fork, "ls real") == ""


def test_names_are_unique_and_a_repeated_request_makes_one_snapshot(server, workspace):
    repeat = {"json": {"name": "v1"}, "headers": {"Idempotency-Key": "k"}}
    first, second = (post(server, workspace, "snapshots", **repeat) for _ in range(2))
    assert (first.status_code, first.json()) == (201, second.json())
    error_of(post(server, workspace, "snapshots", json={"name": "v1"}), 409, "already_exists")
    error_of(post(server, workspace, "snapshots", json={"name": "now"}), 400, "invalid_request")
    server.call("DELETE", f"/workspaces/{workspace}/snapshots/v1")
    assert server.snapshots(workspace) == []


@pytest.mark.slow
def test_a_fork_stores_nothing_and_outlives_its_parent(start_server):
    server = start_server()
    parent = server.create(labels={"team": "a"}, settings={"env": {"A": "b"}, "ttl_s": 3600})
    server.sh(parent, "head -c 2M /dev/urandom > data; echo 1 > file; echo home > ~/h")
    server.snapshot(parent, "one")
    data, usage = server.get(parent, "data"), server.call("GET", "/system/store")
    early = post(server, parent, "fork", json={"snapshot": "one", "name": "early"})
    assert (early.status_code, server.call("GET", "/system/store")["bytes"]) == (201, usage["bytes"])
    assert (
        early.json().items() >= {"forked_from": parent, "labels": {"team": "a"}, "expires_at": None}.items()
    )
    server.sh(parent, "echo 2 > file")
    late = post(server, parent, "fork").json()["id"]
    server.call("DELETE", f"/workspaces/{parent}")
    server.collect()
    assert [server.sh(each, "cat file ~/h; echo $A") for each in ("early", late)] == [
        "1\nhome\nb\n",
        "2\nhome\nb\n",
    ]
    assert server.get("early", "data") == data


def test_a_diff_compares_any_two_states(server, workspace, sh):
    sh(r"printf 'a\r\nb\r\n' > text; printf '\0\1' > binary; echo x > gone; echo x > touched; echo x > mode")
    server.snapshot(workspace, "one")
    sh(r"printf 'a\r\nc' > text; printf '\0\2' > binary; rm gone; touch touched; chmod +x mode; mkdir empty")
    server.snapshot(workspace, "two")
    sh("mkdir d; echo x > d/later")
    found = diff(server, workspace, **{"from": "one", "to": "two"})
    assert {path: each["change"] for path, each in found.items()} == {
        "binary": "modified",
        "empty": "added",
        "gone": "deleted",
        "mode": "modified",
        "text": "modified",
    }
    assert found["text"]["patch"].endswith("@@\n a\r\n-b\r\n+c\n\\ No newline at end of file\n")
    assert (found["binary"]["patch"], found["mode"]["new_mode"]) == (None, 0o755)
    assert (found["mode"]["patch"], found["text"]["recoded"]) == ("", False)
    assert list(diff(server, workspace)) == ["d/later"]
    assert list(diff(server, workspace, path="d", **{"from": "one"})) == ["d/later"]

    paths, query = [], {"from": "one", "limit": 2}
    while (page := server.call("GET", f"/workspaces/{workspace}/diff", params=query))["next_cursor"]:
        paths, query = paths + page["items"], query | {"cursor": page["next_cursor"]}
    assert paths + page["items"] == list(diff(server, workspace, **{"from": "one"}).values())


def test_a_diff_says_when_a_patch_cannot_apply(server, workspace, sh, put):
    sh("ln -s a swap")
    put("legacy", "这是第一行中文\n".encode("gbk"))
    server.snapshot(workspace)
    sh("rm swap; echo a > swap")
    put("legacy", "这是另外一行中文\n".encode("gbk"))
    found = diff(server, workspace)
    assert (found["swap"]["old_type"], found["swap"]["type"]) == ("symlink", "file")
    assert (found["legacy"]["recoded"], found["legacy"]["patch"][-10:]) == (True, "+这是另外一行中文\n")


@pytest.mark.parametrize("form", ["tar", "tar.gz", "tar.zst", "zip"])
def test_an_export_imports_into_another_workspace(server, workspace, sh, create, form):
    sh("mkdir -p d/empty; echo 1 > d/f; chmod 750 d/f; ln -s d/f link")
    archive, other = server.api.get(f"/workspaces/{workspace}/export", params={"format": form}), create()
    assert f".{form}" in archive.headers["content-disposition"]
    assert post(server, other, "import", content=archive.content).json()["format"] == form
    shape = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat link"
    assert server.sh(other, shape) == sh(shape)


def test_an_import_merges_or_replaces(server, workspace, sh):
    sh("mkdir d; echo old > d/a; echo old > d/b")
    post(server, workspace, "import", content=tar_of({"d/a": b"new", "c": b"new"})).raise_for_status()
    assert texts(server.copy_of(workspace)) == {"d/a": "new", "d/b": "old\n", "c": "new"}
    replaced = post(server, workspace, "import?mode=replace", content=tar_of({"only": b"one"})).json()
    assert sh("ls -A") == "only\n"
    assert exported(server, workspace, replaced["safety_snapshot_id"]).keys() == {"d/a", "d/b", "c"}


def test_a_bad_archive_is_refused_before_anything_changes(start_server):
    server = start_server(ROOST_IMPORT_MAX_MB=8, ROOST_IMPORT_MAX_ENTRIES=50)
    workspace = server.create(settings={"limits": {"disk_mb": 2}})
    server.sh(workspace, "echo kept > a")
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(20 * 2**20))
    before = listing(server.copy_of(workspace))
    for content, status, code in (
        (tar_of({"a": b"new", "../out": b""}), 400, "invalid_request"),
        (tar_of({"a": b"new", "b": bytes(9999)})[:2000], 400, "invalid_request"),
        (b"", 400, "invalid_request"),
        (bomb.getvalue(), 413, "too_large"),
        (tar_of({str(n): b"" for n in range(51)}), 413, "too_large"),
        (tar_of({"a": b"x" * 3 * 2**20}), 507, "no_space"),
    ):
        error_of(post(server, workspace, "import?mode=replace", content=content), status, code)
    assert listing(server.copy_of(workspace)) == before
    assert len(server.call("GET", f"/workspaces/{workspace}/versions")["items"]) == 1


def test_versions_tell_when_and_why_the_environment_changed(server, workspace):
    server.change(workspace, env={"KEY": "secret"})
    server.call("PATCH", f"/workspaces/{workspace}", json={"labels": {"no": "version"}})
    named = server.snapshot(workspace, "one")
    post(server, workspace, "import", content=tar_of({"a": b""}))
    server.restore(workspace, "one")
    versions = server.call("GET", f"/workspaces/{workspace}/versions")["items"]
    assert [(each["number"], each["reason"], each["detail"]) for each in versions] == [
        (1, "created", ""),
        (2, "settings", "env"),
        (3, "snapshot", "one"),
        (4, "import", "merge of a tar with 1 entries"),
        (5, "restore", "snapshot one"),
    ]
    assert versions[2]["snapshot_id"] == named["id"]
