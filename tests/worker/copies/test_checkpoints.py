import os
from pathlib import Path

import pytest

from roost.guest.treewire import MAX_ENCLOSED, MAX_ENCLOSED_SIZE
from tests.support.needs import need_root
from tests.support.trees import exported, last_checkpoint, listing, once_saved, who
from tests.support.waiting import wait_for


def after(server, workspace, command):
    """The checkpoint of one call of the exec tool."""
    result = server.tool(workspace, "exec", command=command)
    assert result["ok"], result["text"]
    return server.snapshots(workspace)[-1]


def test_each_tool_call_that_changes_something_has_a_checkpoint_of_its_own(server, workspace, put):
    put("early", "by the API")
    server.tool(workspace, "write", path="src/a", content="1")
    server.tool(workspace, "exec", command="ls; touch /tmp/x; touch y; rm y")
    server.tool(workspace, "read", path="src/a")
    server.tool(workspace, "exec", command="mv src/a b; echo >> early")
    by_exec = ("api", "exec", "mv src/a b; echo >> early")
    assert [who(each) for each in server.snapshots(workspace)] == [
        {"early": ("added", ("api", None, None))},
        {"src/a": ("added", ("api", "write", None))},
        {"b": ("added", by_exec), "early": ("modified", by_exec), "src/a": ("deleted", by_exec)},
    ]
    assert server.snapshots(workspace)[-1]["walked"] is None


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("files/mkdir", {"path": "theirs"}),
        ("files/move", {"source": "first", "destination": "theirs"}),
        ("commands", {"command": "touch theirs"}),
        ("commands", {"command": "touch theirs", "background": True}),
    ],
)
def test_what_came_between_two_calls_is_no_part_of_the_second(server, workspace, route, body):
    after(server, workspace, "touch first")
    server.call("POST", f"/sandboxes/{workspace}/{route}", json=body)
    wait_for(lambda: server.api.get(f"/sandboxes/{workspace}/files/stat?path=theirs").is_success)
    assert [*who(after(server, workspace, "touch second"))] == ["second"]


@pytest.mark.parametrize("then", ["", "until [ -e /tmp/apart ]; do sleep 0.01; done; kill -9 $PPID"])
def test_nor_is_what_a_process_of_the_first_wrote_by_itself_even_one_that_is_no_longer_listed(
    server, workspace, then
):
    # An orphan from the start: a child of the shell would be killed with it once the keeper has gone.
    writer = "touch /tmp/apart; until [ -e /tmp/go ]; do sleep 0.01; done; touch theirs"
    server.tool(workspace, "exec", command=f"touch first; (setsid sh -c '{writer}' &); {then}")
    [tmp] = server.data.scratch.glob(f"{workspace}/tmp")
    (tmp / "go").touch()
    wait_for((server.copy_of(workspace) / "theirs").exists)
    assert [*who(after(server, workspace, "touch second"))] == ["second"]


def test_files_on_either_side_of_what_comes_with_a_walk_are_saved_whole(server, workspace):
    after(server, workspace, "touch first")
    sizes = [0, 1, MAX_ENCLOSED_SIZE // 2, MAX_ENCLOSED_SIZE // 2 + 1, *range(2, MAX_ENCLOSED + 2)]
    command = "".join(f"yes | head -c {size} > {size}; " for size in sizes) + "truncate -s 9000 0-hole"
    saved = exported(server, workspace, after(server, workspace, command)["id"])
    assert saved == {"first": b"", "0-hole": bytes(9000)} | {str(n): (b"y\n" * n)[:n] for n in sizes}


@pytest.mark.slow
def test_what_commands_terminals_and_background_processes_write_is_saved_unasked(
    server, workspace, run, sandbox
):
    run("echo > foreground")
    assert who(once_saved(server, workspace, "foreground"))["foreground"][1] == (
        "api",
        None,
        "echo > foreground",
    )
    started = run(command := "read; echo > background; sleep 600", background=True)
    server.call("POST", f"/sandboxes/{workspace}/processes/{started['process_id']}/input", content="\n")
    assert who(once_saved(server, workspace, "background"))["background"][1:] == (("api", None, command),)
    with sandbox.terminal() as terminal:
        terminal.write("echo > typed\n")
        assert "terminal" in [via for via, *_ in who(once_saved(server, workspace, "typed"))["typed"][1:]]
    assert server.is_running(workspace, started)


def test_an_attached_folder_is_saved_before_anything_runs_and_its_owners_edits_after(
    server, create, tmp_path
):
    (tmp_path / "precious").write_text("mine")
    workspace = create(attach=tmp_path)
    server.sh(workspace, "rm precious")
    assert exported(server, workspace, server.snapshots(workspace)[0]["id"]) == {"precious": b"mine"}
    after(server, workspace, "true")
    (tmp_path / "edited").touch()
    assert who(once_saved(server, workspace, "edited"))["edited"] == ("added", ("outside", None, None))


def test_changes_in_a_renamed_folder_are_found_without_a_walk(server, workspace):
    after(server, workspace, "mkdir -p a/b/c; echo 1 > a/b/c/f")
    for command in (
        "mv a z; echo 2 > z/b/c/f",
        "echo 3 > z/b/c/f",
        "mv z/b b; mkdir -p z/b/c; echo 4 > z/b/c/f; echo 5 > b/c/g",
        "mv b t; mv z b; mv t z; rm z/c/f; echo 6 > b/b/c/f",
    ):
        assert after(server, workspace, command)["walked"] is None
        assert server.snapshot(workspace)["changed"] == 0
    assert last_checkpoint(server, workspace) == {"b/b/c/f": b"6\n", "z/c/g": b"5\n"}


def test_after_an_overflow_it_walks_and_says_so(server, workspace):
    need_root()
    after(server, workspace, "mkdir busy quiet; touch busy/a busy/b; echo 1 > quiet/f")
    guest = server.guest_of(workspace)
    copy, queue = server.copy_of(workspace), int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    guest.suspend()
    try:
        wait_for(lambda: guest.status() == "stopped")
        for number in range(queue + 10):
            os.utime(copy / "busy" / "ab"[number % 2])
        (copy / "quiet/f").write_text("its event is lost")
    finally:
        guest.resume()
    assert "inotify" in wait_for(lambda: server.snapshots(workspace)[1:])[0]["walked"]
    assert last_checkpoint(server, workspace)["quiet/f"] == b"its event is lost"
    assert after(server, workspace, "echo 2 > quiet/f")["walked"] is None
    assert server.snapshot(workspace)["changed"] == 0


def test_a_write_through_one_name_is_saved_under_all(server, workspace):
    after(server, workspace, "mkdir a b; echo 1 > a/f; ln a/f b/f")
    assert who(after(server, workspace, "echo 2 >> b/f")).keys() == {"a/f", "b/f"}


def test_writes_through_memory_are_found_by_the_next_walk(server, workspace, run, sh):
    program = (
        "import mmap, sys; file = open('mapped', 'r+b'); memory = mmap.mmap(file.fileno(), 0)\n"
        "for line in sys.stdin: memory[:1] = line[0].encode(); open('/tmp/' + line[0], 'w')"
    )
    sh("printf 0 > mapped")
    started = run(f'python -c "{program}"', background=True)
    for digit in "123":
        server.call(
            "POST", f"/sandboxes/{workspace}/processes/{started['process_id']}/input", content=f"{digit}\n"
        )
        sh(f"until test -e /tmp/{digit}; do sleep 0.03; done; sleep 0.03")
        assert exported(server, workspace, server.snapshot(workspace)["id"]) == {"mapped": digit.encode()}


@pytest.mark.slow
def test_beyond_the_budget_of_watches_a_workspace_is_walked(start_server):
    server = start_server(ROOST_MAX_WATCHED=1)
    watched, walked = server.create(), server.create()
    for workspace in (watched, walked):
        after(server, workspace, "echo > first")
    assert after(server, watched, "echo > second")["walked"] is None
    assert "max_watched" in after(server, walked, "echo > second")["walked"]
    server.put(walked, "third", "")
    once_saved(server, walked, "third")


@pytest.mark.slow
def test_a_large_file_that_keeps_changing_is_put_off_and_then_saved(server, workspace):
    after(server, workspace, "yes | head -c 200M > large")
    saved = [who(after(server, workspace, f"echo {n} >> large; echo {n} > small")) for n in range(4)]
    assert all("small" in each for each in saved)
    assert not all("large" in each for each in saved)
    stale = next(each for each in server.snapshots(workspace) if each["skipped"])
    assert stale["skipped"] == [{"path": "large", "reason": "postponed"}]
    size = sum(each.stat().st_size for each in server.copy_of(workspace).iterdir())
    wait_for(lambda: server.snapshots(workspace)[-1]["size"] == size, timeout=90)
    assert server.restore(workspace, stale["id"], dry_run=True)["spared"] == ["large"]


@pytest.mark.slow
def test_what_modes_keep_from_the_sandbox_is_saved_all_the_same(site):
    need_root()
    for server in map(site, ("bubblewrap", "ordinary-user")):
        workspace = server.create()
        after(server, workspace, "mkdir shut; echo 1 > shut/in; echo 2 > secret; chmod 0 shut secret")
        assert last_checkpoint(server, workspace) == {"shut/in": b"1\n", "secret": b"2\n"}
        before = listing(server.copy_of(workspace))
        server.evict(workspace)
        assert server.run(workspace, "cat secret")["exit_code"] == 1
        assert listing(server.copy_of(workspace)) == before


@pytest.mark.slow
def test_read_only_folders_are_saved_and_mounts_and_hidden_paths_are_not(start_server):
    server = start_server()
    workspace = server.create()
    server.sh(workspace, "mkdir data; echo 1 > data/in; ln -s real .env")
    mounts = [{"type": "private", "path": ".venv"}, {"type": "memory", "path": "fast", "size_mb": 1}]
    server.change(workspace, read_only=["data"], hidden=[".env"], mounts=mounts)
    (server.copy_of(workspace) / "real").write_bytes(secret := os.urandom(100))
    server.sh(workspace, "echo 1 > .venv/x; echo 1 > fast/x")
    snapshot = server.snapshot(workspace, "guarded")
    assert {each["path"]: each["reason"] for each in snapshot["skipped"]} == {
        ".env": "hidden",
        "real": "hidden",
        ".venv": "mount",
        "fast": "mount",
    }
    (server.copy_of(workspace) / "data/in").write_text("spoilt")
    server.restore(workspace, "guarded")
    assert server.sh(workspace, "cat data/in .venv/x fast/x; ! touch data/in; ! cat real") == "1\n1\n1\n"
    assert ".env is hidden" in server.api.delete(f"/sandboxes/{workspace}").text
    assert (server.copy_of(workspace) / "real").read_bytes() == secret
    assert exported(server, workspace) == {"data/in": b"1\n"}
    assert not any(secret in pack.read_bytes() for pack in server.data.store.glob("packs/*"))


def test_a_tree_too_deep_to_save_is_listed_and_never_evicted(server, workspace, sh):
    sh("for i in $(seq 210); do mkdir d; cd d; done")
    assert [each["reason"] for each in server.snapshot(workspace)["skipped"]] == ["too_deep"]
    assert server.api.delete(f"/sandboxes/{workspace}").status_code == 409


def test_a_broken_stat_index_costs_only_time(server, workspace, sh):
    sh("echo 1 > a")
    server.call("POST", f"/sandboxes/{workspace}/stop")
    server.copy_of(workspace).with_name("index.db").write_bytes(b"nonsense" * 1000)
    after(server, workspace, "echo 2 > b")
    assert last_checkpoint(server, workspace) == {"a": b"1\n", "b": b"2\n"}


@pytest.mark.slow
def test_retention_bounds_the_disk_and_spares_named_snapshots(start_server):
    server = start_server(ROOST_KEEP_CHECKPOINTS=2, ROOST_KEEP_DAYS=0)
    workspace = server.create()
    after(server, workspace, "echo named > blob")
    server.snapshot(workspace, "named")
    for _ in range(30):
        after(server, workspace, "head -c 1M /dev/urandom > blob")
    assert len(server.snapshots(workspace)) < 15
    assert server.collect()["freed_bytes"] > 27 * 2**20
    assert [each["name"] for each in server.snapshots(workspace)] == ["named", None, None]
    assert sum(each.stat().st_size for each in server.data.store.glob("packs/*")) < 2.1 * 2**20
    assert exported(server, workspace, "named") == {"blob": b"named\n"}
    server.check()


def test_a_folder_that_is_too_wide_is_neither_saved_nor_imported_and_loses_nothing(start_server):
    server = start_server(ROOST_MAX_FOLDER_MB=1)
    workspace = server.create()
    links = "for name in {1..300}; do ln -s $(printf %04000d $name) wide/$name; done"
    result = server.tool(workspace, "exec", command=f"mkdir wide; {links}; tar cf /tmp/wide.tar wide")
    error = result["data"]["checkpoint_error"]
    assert (error["message"].startswith("/workspace/wide,"), "max_folder_mb" in error["hint"]) == (True, True)
    assert after(server, workspace, "mkdir other; mv wide/1* other")["entries"] == 2 + 300

    archive = server.api.get(f"/sandboxes/{workspace}/files?path=/tmp/wide.tar").content
    refused = server.api.post(f"/workspaces/{workspace}/import", content=archive)
    assert (refused.status_code, "max_folder_mb" in refused.text) == (413, True)
