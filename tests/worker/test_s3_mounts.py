import os

import pytest

from tests.support.server import Server, error_of


@pytest.fixture(scope="module")
def server(minio, tmp_path_factory):
    settings = {"ROOST_ALLOWED_BUCKETS": "s3://roost", "ROOST_STORE_URL": "s3://roost/mounts/store"}
    own = Server(tmp_path_factory.mktemp("mounts") / "data", **settings, **minio.variables()).start()
    yield own
    own.stop()
    assert "Traceback" not in own.log, own.log


class Prefix:
    def __init__(self, minio):
        self.url = minio.new_prefix()
        self.client = minio.client(self.url)
        self.mount = {"type": "s3", "url": self.url, "path": "data"}

    def put(self, objects):
        for key, content in objects.items():
            self.client.put(key, content)

    def objects(self):
        keys = [each["path"] for each in self.client.list().collect()]
        return {key: bytes(self.client.get(key).bytes()) for key in keys}


@pytest.fixture
def prefix(minio):
    return Prefix(minio)


def stop(server, workspace):
    assert server.call("POST", f"/sandboxes/{workspace}/stop")["checkpoint_error"] is None


def test_it_is_filled_at_a_start_and_written_back_at_a_flush(server, create, prefix):
    odd, large = "in/文 50% #1*\u202fPM.txt", os.urandom(9 * 2**20)
    prefix.put({"same": b"1", "edit": b"1", "gone": b"1", odd: b"1", "large": large})
    workspace = create(mounts=[prefix.mount])
    assert (server.get(workspace, f"data/{odd}"), server.get(workspace, "data/large")) == (b"1", large)
    server.sh(
        workspace,
        "cd data; printf 2 > edit; rm gone; mv large in/moved; printf 2 >> in/文*; ln -s /etc/passwd link",
    )
    assert prefix.objects()["edit"] == b"1"
    assert server.snapshot(workspace)["skipped"] == [{"path": "data", "reason": "mount"}]
    stop(server, workspace)
    assert prefix.objects() == {"same": b"1", "edit": b"2", odd: b"12", "in/moved": large}
    synced = server.events(workspace, "mount.synced")[-1]
    assert (synced["copied"], synced["deleted"], synced["skipped"]) == (3, 2, ["link"])

    assert "link" in error_of(server.api.delete(f"/sandboxes/{workspace}"), 409, "conflict")["message"]
    server.sh(workspace, "rm data/link")
    stop(server, workspace)

    prefix.client.delete(["same", odd, "in/moved"])
    prefix.put({"edit": b"3", "in": b"now a file", "same/now": b"a folder"})
    assert server.sh(workspace, "cd data; cat edit in same/now") == "3now a filea folder"
    before = prefix.objects()
    server.evict(workspace)
    assert not (server.data.copies / workspace).exists()
    assert (server.get(workspace, "data/edit"), prefix.objects()) == (b"3", before)


def test_what_both_sides_changed_is_kept_twice(server, create, prefix):
    prefix.put({"both": b"0", "deleted": b"0"})
    server.sh(
        workspace := create(mounts=[prefix.mount]),
        "printf ours > data/both; rm data/deleted; printf same > data/new",
    )
    prefix.put({"both": b"theirs", "deleted": b"theirs", "new": b"same"})
    stop(server, workspace)
    found = {key.partition("-")[0]: content for key, content in prefix.objects().items()}
    assert found == {"both": b"theirs", "both.conflict": b"ours", "deleted": b"theirs", "new": b"same"}
    assert sorted(server.events(workspace, "mount.synced")[-1]["conflicts"]) == ["both", "deleted"]
    assert server.get(workspace, "data/both") == b"theirs"


@pytest.mark.parametrize("how", ["crash", "unmount", "delete"])
def test_it_is_written_back_however_its_use_ends(server, prefix, how):
    server.put(workspace := server.create(settings={"mounts": [prefix.mount]}), "data/a", "written")
    if how == "crash":
        server.kill()
        server.start().sh(workspace, "true")
    elif how == "unmount":
        server.change(workspace, mounts=[])
    else:
        server.call("DELETE", f"/workspaces/{workspace}")
    assert prefix.objects() == {"a": b"written"}


def test_a_read_only_one_cannot_be_written(server, create, prefix):
    prefix.put({"a": b"1"})
    assert server.sh(create(mounts=[prefix.mount | {"read_only": True}]), "cat data/a; ! touch data/b") == "1"


@pytest.mark.parametrize(
    ("url", "status", "code"),
    [
        ("s3://roost-other/x", 403, "forbidden"),
        ("s3://roost/mounts", 403, "forbidden"),
        ("s3://roost/mounts/store/packs", 403, "forbidden"),
        ("s3://roost/a/../mounts", 400, "invalid_request"),
    ],
)
def test_only_what_the_operator_allows_is_mounted_and_never_the_store(server, url, status, code):
    error_of(server.refusal(settings={"mounts": [{"type": "s3", "url": url, "path": "data"}]}), status, code)
