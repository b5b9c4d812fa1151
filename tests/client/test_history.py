import os
import zipfile

import pytest

from roost import AsyncClient, Client, Corrupt, InvalidRequest, NotFound, ServerUnreachable
from roost.client.sync import http
from tests.support.relay import Relay


@pytest.fixture
def handle(client, workspace, put):
    put("a.txt", "one\n")
    return client.workspace(workspace)


def test_a_snapshot_is_compared_restored_forked_and_deleted(handle, put, get):
    first = handle.snapshots.create("first")
    assert list(handle.snapshots.list(checkpoints=False)) == [first] == [handle.snapshots.get("first")]
    put("a.txt", "two\n")
    put("b.txt", "new\n")
    assert [each.path for each in handle.diff()] == ["a.txt", "b.txt"]
    assert [
        (each.change, each.patch) for each in handle.diff("now", "first", paths="b.txt", patches=False)
    ] == [("deleted", None)]

    restored = handle.restore("first", paths=["a.txt"])
    assert (get("a.txt"), get("b.txt")) == (b"one\n", b"new\n")
    fork = handle.fork(snapshot=restored.safety_snapshot_id)
    assert fork.sandbox.files.read("a.txt") == b"two\n"
    assert fork.sandbox.evict().state == "stored"
    assert [each.reason for each in handle.versions()] == ["created", "snapshot", "restore"]

    handle.snapshots.delete("first")
    with pytest.raises(NotFound):
        handle.snapshots.get(first.id)


def test_no_paths_are_never_taken_for_all_of_them(handle):
    with pytest.raises(InvalidRequest):
        handle.restore(handle.snapshots.create().id, paths=[])


def test_an_archive_has_the_format_of_its_name_and_goes_back_in(handle, client, create, tmp_path):
    told = []
    size = handle.export_archive(tmp_path / "a.ZIP", progress=lambda done, total: told.append(done))
    assert told[-1] == size
    assert zipfile.ZipFile(tmp_path / "a.ZIP").read("a.txt") == b"one\n"
    with pytest.raises(InvalidRequest, match="format"):
        handle.export_archive(tmp_path / "a.tar.xz")

    other = client.workspace(create())
    assert other.import_archive((tmp_path / "a.ZIP").read_bytes(), dry_run=True).added == 1
    assert other.import_archive(tmp_path / "a.ZIP").added == 1


@pytest.mark.anyio
async def test_an_archive_streams_from_one_workspace_into_another(server, handle, create):
    async with AsyncClient(server.url, server.token) as client:
        async with client.workspace(handle.id).stream_archive(format="tar.zst") as chunks:
            imported = await client.workspace(create()).import_archive(chunks)
        assert (imported.format, imported.added) == ("tar.zst", 1)


def test_an_export_that_breaks_leaves_the_old_file(server, workspace, put, tmp_path):
    put("big", os.urandom(500_000))
    (tmp_path / "out.tar").write_text("old")
    with (
        Relay(server.url, cut_after=200_000) as relay,
        Client(relay.url, server.token) as flaky,
        pytest.raises(ServerUnreachable),
    ):
        flaky.workspace(workspace).export_archive(tmp_path / "out.tar")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_artifact_outlives_its_workspace_and_is_kept_only_if_it_matches(handle, tmp_path, monkeypatch):
    handle.update(settings={"artifacts": ["*.txt"]})
    handle.delete()
    [artifact] = handle.artifacts.list()
    assert handle.artifacts.download(artifact.id, tmp_path / "good") == 4

    monkeypatch.setattr(http.Http, "chunks", lambda self, response: iter([b"eno\n"]))
    with pytest.raises(Corrupt):
        handle.artifacts.download(artifact.id, tmp_path / "bad")
    assert os.listdir(tmp_path) == ["good"]


def test_only_a_stream_that_has_begun_is_given_up_for_silence(sandbox, monkeypatch):
    monkeypatch.setattr(http, "SILENCE_S", 0.001)
    with sandbox.stream("sleep 600") as events, pytest.raises(ServerUnreachable):
        list(events)
    assert sandbox.exec("sleep 0.1").exit_code == 0
