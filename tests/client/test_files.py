import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from roost import (
    AsyncClient,
    Client,
    InvalidPath,
    InvalidRequest,
    PathNotFound,
    PreconditionFailed,
    RoostError,
    ServerUnreachable,
)
from tests.support.relay import Relay


@pytest.fixture
def files(sandbox):
    return sandbox.files


def test_write_read_list_move_and_delete(files):
    name = "-数据 a+b&c=#?%41.txt"
    assert files.write(f"in/{name}", "héllo", mode=0o600).created
    files.write(f"in/{name}", iter([b" ", b"\xff"]), append=True)
    assert files.read(f"in/{name}") == "héllo ".encode() + b"\xff"
    assert [(entry.name, entry.mode) for entry in files.list("in")] == [(name, 0o600)]
    with files.stream(f"in/{name}", offset=3) as chunks:
        assert b"".join(chunks) == b"llo \xff"

    assert files.mkdir("out").type == "directory"
    assert files.move("in", "out/moved").path == "/workspace/out/moved"
    files.delete("out", recursive=True)
    with pytest.raises(PathNotFound):
        files.stat("out")


def test_a_guarded_write_never_loses_an_update(files):
    seen = files.write("a", "one")
    files.write("a", "two", if_match=seen.etag)
    for guard in ({"if_match": seen.etag}, {"overwrite": False}):
        with pytest.raises(PreconditionFailed):
            files.write("a", "three", **guard)
    assert files.read("a") == b"two"


def test_a_path_that_cannot_be_sent_is_a_roost_error(files):
    with pytest.raises(RoostError, match="UTF-8"):
        files.read("\udcff")


@pytest.mark.anyio
async def test_a_folder_goes_there_and_back(server, workspace, tmp_path):
    data = random.Random(1).randbytes(3_000_000)
    (tmp_path / "a/empty").mkdir(parents=True)
    (tmp_path / "a/run").write_bytes(data)
    (tmp_path / "a/run").chmod(0o755)
    (tmp_path / "a/link").symlink_to("run")
    os.mkfifo(tmp_path / "a/pipe")
    async with AsyncClient(server.url, server.token) as client:
        sent = await client.sandbox(workspace).files.upload(tmp_path / "a", "there")
        received = await client.sandbox(workspace).files.download("there", tmp_path / "b")
    assert (sent.bytes, sent.skipped, received.bytes) == (len(data), ["pipe"], len(data))
    assert sorted(os.listdir(tmp_path / "b")) == ["empty", "link", "run"]
    assert (tmp_path / "b/link").read_bytes() == data
    assert os.access(tmp_path / "b/run", os.X_OK)


def test_progress_reaches_the_total(files, tmp_path):
    (tmp_path / "big").write_bytes(bytes(3_000_000))
    up, down = [], []
    files.upload(tmp_path / "big", "big", progress=lambda *told: up.append(told))
    files.download("big", tmp_path / "back", progress=lambda *told: down.append(told))
    for reports in (up, down):
        assert len(reports) > 1
        assert reports[-1] == (3_000_000, 3_000_000)


def test_a_download_keeps_the_targets_mode_and_writes_through_a_link(files, tmp_path):
    files.write("new", "new")
    (tmp_path / "private").write_text("old")
    (tmp_path / "private").chmod(0o600)
    (tmp_path / "link").symlink_to("private")
    files.download("new", tmp_path / "link")
    assert (tmp_path / "private").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_a_download_into_a_pipe_does_not_replace_the_pipe(files, tmp_path):
    files.write("a", "through")
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(files.download, "a", tmp_path / "pipe")
        assert (tmp_path / "pipe").read_text() == "through"
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("source", "target"), [("folder/big", "big"), ("folder", ".")])
def test_a_download_that_breaks_changes_nothing(server, sandbox, tmp_path, source, target):
    sandbox.exec("mkdir folder; head -c 3M /dev/zero > folder/big")
    (tmp_path / "big").write_text("old")
    with Relay(server.url, cut_after=2**20) as relay, Client(relay.url, server.token) as flaky:
        flaky_files = flaky.sandbox(sandbox.id).files
        with pytest.raises(ServerUnreachable):
            flaky_files.download(source, tmp_path / target)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"big": "old"}


def test_an_upload_that_breaks_changes_nothing(files):
    def failing():
        yield bytes(2**20)
        raise ZeroDivisionError

    files.write("a", "old")
    with pytest.raises(ZeroDivisionError):
        files.write("a", failing())
    assert files.read("a") == b"old"


def test_a_local_failure_is_a_roost_error(files, tmp_path):
    files.write("folder/a", "a")
    (tmp_path / "file").touch()
    for source, target in [("folder/a", tmp_path), ("folder", tmp_path / "file")]:
        with pytest.raises(InvalidPath, match=str(target)):
            files.download(source, target)


def test_what_cannot_be_sent_is_an_invalid_request(client, sandbox):
    with pytest.raises(InvalidRequest, match="not Unicode"):
        sandbox.files.write("a", "\ud800")
    with pytest.raises(InvalidRequest, match="header"):
        client.workspaces.create(idempotency_key="a\nb")
    assert sandbox.files.write("a", bytearray(b"abc")).size == 3
