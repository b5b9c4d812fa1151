import pytest

from tests.support.server import error_of
from tests.support.waiting import wait_for


def put_response(server, workspace, path, content="x"):
    return server.api.put(f"/sandboxes/{workspace}/files", params={"path": path}, content=content)


def host(source, path, **options):
    return {"type": "host", "source": str(source), "path": path, **options}


@pytest.mark.parametrize(
    "attempt",
    [
        "echo x > lib/src/a",
        "touch lib/src/new",
        "rm -rf lib",
        "mv lib/src moved",
        "mv lib moved",
        "chmod 777 lib/src/a",
        "ln lib/src/a hard",
    ],
)
def test_nothing_changes_a_read_only_folder(server, workspace, put, run, sh, attempt):
    put("lib/src/a", "kept")
    server.change(workspace, read_only=["lib/src"])
    assert run(attempt)["exit_code"] != 0
    assert sh("ls lib/src; cat lib/src/a; touch lib/beside") == "a\nkept"


def test_a_refused_write_names_the_setting(server, create):
    workspace = create(read_only=["data"])
    assert (
        "read_only setting"
        in error_of(put_response(server, workspace, "data/a"), 403, "read_only")["message"]
    )
    assert "read_only setting" in server.tool(workspace, "write", path="data/a", content="x")["text"]
    assert "read_only setting" in server.run(workspace, "touch data/a")["hint"]
    server.change(workspace, read_only=None)
    assert put_response(server, workspace, "data/a").is_success


def test_hidden_paths_reach_no_command_tool_or_archive(server, create):
    folder = server.folder({".env": "KEY=swordfish", "keys/a": "swordfish", "open": "plain"})
    workspace = create(folder, hidden=[".env", "keys"])
    tries = "cat .env keys/a; mv .env x; ln .env y; chmod 777 .env keys; rm -rf keys; grep -r . ."
    route = f"/sandboxes/{workspace}/files"
    seen = [
        server.run(workspace, tries)["stdout"],
        server.tool(workspace, "grep", pattern=".")["text"],
        server.api.get(f"{route}/archive").text,
    ]
    assert all("plain" in text and "swordfish" not in text for text in seen)
    assert (
        "hidden"
        in error_of(server.api.get(route, params={"path": ".env"}), 403, "permission_denied")["message"]
    )
    assert (folder / "keys/a").read_text() == "swordfish"


def test_a_protection_returns_after_the_host_replaces_or_first_makes_the_file(server, create):
    folder = server.folder({".env": "old"})
    workspace = create(folder, hidden=[".env", "later"])
    server.sh(workspace, "true")
    (folder / "draft").write_text("swordfish")
    (folder / "draft").replace(folder / ".env")
    (folder / "later").write_text("swordfish")
    assert server.run(workspace, "cat .env later")["stdout"] == ""


def test_a_host_folder_shows_changes_both_ways(server, create):
    shared, fixed = server.folder(), server.folder({"a": "one"})
    workspace = create(mounts=[host(shared, "out", read_only=False), host(fixed, "/mnt/in")])
    assert server.sh(workspace, "cat /mnt/in/a; echo made > out/b") == "one"
    assert ((shared / "b").read_text(), (shared / "b").stat().st_uid) == ("made\n", server.uid)
    (fixed / "a").write_text("two")
    assert server.get(workspace, "/mnt/in/a") == b"two"
    error_of(put_response(server, workspace, "/mnt/in/a"), 403, "read_only")
    assert [event["mount"]["path"] for event in server.events(workspace, "mount.")] == [
        "/workspace/out",
        "/mnt/in",
    ]


def test_no_set_id_program_can_be_left_in_a_host_folder(server, create):
    shared = server.folder()
    server.run(create(mounts=[host(shared, "out", read_only=False)]), "cp /bin/sh out; chmod u+s out/sh")
    assert not (shared / "sh").stat().st_mode & 0o4000


def test_only_folders_beneath_the_operators_roots_are_mounted(server):
    link = server.folder() / "link"
    link.symlink_to(server.base)
    for source in (server.base, server.data_dir, link, server.root / ".."):
        error_of(server.refusal(settings={"mounts": [host(source, "m")]}), 403, "forbidden")
        error_of(server.refusal(attach=str(source)), 403, "forbidden")


@pytest.mark.parametrize("paths", [["/usr/local"], ["/"], ["."], ["/home"], ["a", "a/b"], ["../a"]])
def test_mounts_that_make_no_tree_are_refused(server, paths):
    mounts = [{"type": "memory", "path": path, "size_mb": 1} for path in paths]
    error_of(server.refusal(settings={"mounts": mounts}), 400, "invalid_request")


def test_a_planted_symlink_does_not_lead_a_mount_point_onto_the_host(server, workspace, sh):
    outside = server.folder()
    sh(f"ln -s {outside} trap")
    server.change(workspace, mounts=[{"type": "memory", "path": "trap/m", "size_mb": 1}])
    assert "symlink is in the way" in server.status(workspace)["error"]["message"]
    assert not list(outside.iterdir())


def test_a_memory_mount_has_its_size_and_is_not_kept(server, create):
    workspace = create(mounts=[{"type": "memory", "path": "fast", "size_mb": 1}])
    assert "will not be kept" in server.put(workspace, "fast/a", "x")["warning"]
    assert (
        "1 MB"
        in error_of(put_response(server, workspace, "fast/b", bytes(2**21)), 507, "no_space")["message"]
    )
    assert "1 MB" in server.run(workspace, "head -c 2M /dev/zero > fast/b")["hint"]
    server.api.post(f"/sandboxes/{workspace}/stop")
    assert server.sh(workspace, "ls -A fast") == ""


def test_a_volume_is_shared_and_outlives_its_workspaces(server, create, workspace):
    volume = {"type": "volume", "name": f"v-{workspace}", "path": "/mnt/v"}
    writer, reader = create(mounts=[volume]), create(server.folder(), mounts=[volume | {"read_only": True}])
    server.sh(writer, "echo shared > /mnt/v/a")
    assert server.sh(reader, "cat /mnt/v/a; ! touch /mnt/v/b") == "shared\n"

    route = f"/volumes/{volume['name']}"
    assert sorted(server.api.get(route).json()["workspaces"]) == sorted([writer, reader])
    error_of(server.api.delete(route), 409, "busy")
    server.api.delete(f"/workspaces/{writer}")
    assert server.get(reader, "/mnt/v/a") == b"shared\n"
    server.change(reader, mounts=None)
    assert server.api.delete(route).status_code == 204
    error_of(server.api.get(route), 404, "not_found")


def test_private_mounts_spare_the_hosts_venv_and_leave_no_litter(server, create):
    folder = server.folder({".venv/pyvenv.cfg": "the host's"})
    workspace = create(
        folder, mounts=[{"type": "private", "path": path} for path in (".venv", "node_modules")]
    )
    server.sh(workspace, "uv venv -q && touch node_modules/own")
    server.api.post(f"/sandboxes/{workspace}/stop")
    wait_for(lambda: sorted(path.name for path in folder.rglob("*")) == [".venv", "pyvenv.cfg"])
    assert (folder / ".venv/pyvenv.cfg").read_text() == "the host's"
    assert server.sh(workspace, ".venv/bin/python -c 'print(1)'; ls node_modules") == "1\nown\n"


def test_a_mount_over_a_file_is_refused_before_the_sandbox_is_stopped(server, workspace, run, put):
    put("file", "")
    sleeper = run("sleep 600", background=True)
    patch = {"settings": {"mounts": [{"type": "private", "path": "file"}]}}
    error_of(server.api.patch(f"/workspaces/{workspace}", json=patch), 409, "conflict")
    assert server.is_running(workspace, sleeper)


def test_a_source_that_has_gone_is_a_failed_start_and_no_missing_file(server, create):
    source = server.folder()
    workspace = create(mounts=[{"type": "host", "source": str(source), "path": "/mnt/data"}])
    source.rmdir()
    response = server.api.get(f"/sandboxes/{workspace}/files", params={"path": "any"})
    assert f"no folder {source} to attach or mount" in error_of(response, 503, "sandbox_failed")["message"]
