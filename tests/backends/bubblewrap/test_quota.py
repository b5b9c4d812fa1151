"""Every filler here also stops by itself, at a size that this machine can bear."""

import io
import tarfile

import pytest

from tests.support.server import OnASmallDisk, error_of
from tests.support.waiting import wait_for

MB = 2**20
BUSY = "exec nice yes > /dev/null"
FILLER = "for n in $(seq 400); do head -c 2M /dev/zero > {}/part$n || exit; sleep 0.01; done"


def upload(server, workspace, path, content, route=""):
    return server.api.put(f"/sandboxes/{workspace}/files{route}", params={"path": path}, content=content)


@pytest.mark.parametrize("folder", [".", "~", "/tmp"])
def test_a_runaway_writer_is_ended_alone_and_deleting_still_works(server, create, folder):
    workspace = create(limits={"disk_mb": 20})
    logger = server.run(workspace, "while :; do echo line >> log; sleep 0.05; done", background=True)
    result = server.run(workspace, FILLER.format(folder))
    assert "limits.disk_mb is 20" in result["cause"]
    assert server.is_running(workspace, logger)

    blocked = server.run(workspace, "echo more > more")
    assert blocked["exit_code"] != 0
    assert "limits.disk_mb is 20" in blocked["hint"]
    assert "limits.disk_mb is 20" in server.tool(workspace, "write", path="more", content="more")["text"]

    server.sh(workspace, f"rm {folder}/part*")
    assert server.sh(workspace, "echo more > more; cat more") == "more\n"


def test_one_file_cannot_outgrow_the_quota(server, create):
    workspace = create(limits={"disk_mb": 20})
    result = server.run(workspace, "fallocate -l 500M big")
    assert result["exit_code"] != 0
    assert "limits.disk_mb is 20" in result["hint"]


def test_files_that_are_deleted_but_open_count(server, create):
    workspace = create(limits={"disk_mb": 20})
    hide = "for n in $(seq 400); do exec {fd}> f; rm f; head -c 2M /dev/zero >&$fd; sleep 0.01; done"
    assert "limits.disk_mb is 20" in server.run(workspace, hide)["cause"]


def test_commands_that_come_and_go_give_a_writer_no_cover(server, create):
    workspace = create(limits={"disk_mb": 20})
    filler = server.run(workspace, FILLER.format("."), background=True)
    while server.is_running(workspace, filler):
        server.sh(workspace, "true")
    assert "limits.disk_mb is 20" in server.describe(workspace, filler)["cause"]


def test_no_command_is_blamed_for_what_the_host_adds(server, create):
    folder = server.folder()
    workspace = create(attach=folder, limits={"disk_mb": 5})
    busy = server.run(workspace, BUSY, background=True)
    for n in range(10):
        (folder / str(n)).write_bytes(bytes(2 * MB))
        server.sh(workspace, "sleep 0.1")
    assert server.is_running(workspace, busy)
    wait_for(
        lambda: "T" not in server.sh(workspace, f"ps -o stat= -p {server.describe(workspace, busy)['pid']}")
    )


def test_mounts_that_it_does_not_count_take_any_size_and_make_room(server, create, workspace):
    volume = {"type": "volume", "name": workspace, "path": "/data"}
    limited = create(limits={"disk_mb": 20}, mounts=[volume])
    server.sh(limited, "head -c 30M /dev/zero > /data/big")
    server.run(limited, "fallocate -l 25M mine")
    assert server.run(limited, "touch more")["exit_code"] != 0
    assert server.sh(limited, "mv mine /data; stat -c %s /data/*").split() == [str(30 * MB), str(25 * MB)]
    server.sh(limited, "rm /data/*; touch more")


@pytest.mark.slow
def test_too_many_files_end_their_maker_alone(server, create):
    workspace = create(limits={"files": 200})
    busy = server.run(workspace, BUSY, background=True)
    result = server.run(workspace, "for n in $(seq 2000); do mkdir d$n; sleep 0.005; done")
    assert "limits.files is 200" in result["cause"]
    assert server.is_running(workspace, busy)
    assert server.run(workspace, "touch one-more")["exit_code"] != 0
    error_of(upload(server, workspace, "one-more", b""), 507, "no_space")
    server.sh(workspace, "rmdir d*")
    server.put(workspace, "one-more", b"")


def test_an_upload_that_does_not_fit_changes_nothing(server, create):
    workspace = create(limits={"disk_mb": 20})
    server.put(workspace, "file", bytes(15 * MB))
    assert (
        "limits.disk_mb is 20"
        in error_of(upload(server, workspace, "file", bytes(30 * MB)), 507, "no_space")["message"]
    )

    archive, member = io.BytesIO(), tarfile.TarInfo("inflated")
    member.size = 10 * MB
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(member, io.BytesIO(bytes(member.size)))
    error_of(upload(server, workspace, ".", archive.getvalue(), "/archive"), 507, "no_space")
    assert server.sh(workspace, "stat -c '%n %s' *; ls -A | wc -l") == f"file {15 * MB}\n1\n"

    server.put(workspace, "file", bytes(16 * MB))
    usage = server.api.get(f"/sandboxes/{workspace}/environment").json()["usage"]
    assert 16 <= usage["disk_mb"] < 17


@pytest.fixture
def small(tmp_path):
    server = OnASmallDisk(tmp_path / "data", ROOST_RESERVE_MB=150).start()
    yield server
    server.stop()


@pytest.mark.slow
def test_a_filler_without_a_quota_is_kept_off_the_reserve(small):
    filler, other = small.create(), small.create()
    sleeper = small.run(other, "sleep 600", background=True)
    assert "kept for the database" in small.run(filler, FILLER.format("."))["cause"]
    assert small.is_running(other, sleeper)
    error_of(upload(small, other, "file", b"x"), 507, "no_space")
    small.create()
    small.sh(filler, "rm part*")
    small.put(other, "file", b"x")


@pytest.mark.slow
def test_the_database_goes_on_when_something_else_takes_the_last_byte(small):
    workspace = small.create()
    with pytest.raises(OSError, match="No space left"):
        (small.data.path / "stranger").write_bytes(bytes(400 * MB))
    for n in range(30):
        small.create(labels={"n": str(n)})
    assert small.api.delete(f"/workspaces/{workspace}").status_code == 204
