import secrets

import pytest
from e2b import NotFoundException, Volume, VolumeException

from tests.support.e2b import call


@pytest.fixture
def new_volume():
    made = []

    def create():
        made.append(Volume.create(f"v{secrets.token_hex(4)}"))
        return made[-1]

    yield create
    for each in made:
        Volume.destroy(each.volume_id)


def test_a_volume_is_shared_with_sandboxes_and_outlives_them(server, new_volume, make):
    volume = new_volume()
    assert volume.write_file("/in/给.sh", "echo $1 > /mnt/v/out", mode=0o750).mode == 0o750
    sandbox = make(volume_mounts={"/mnt/v": volume})
    sandbox.commands.run("/mnt/v/in/给.sh hello")
    assert sandbox.get_info().volume_mounts == [{"name": volume.name, "path": "/mnt/v"}]
    with pytest.raises(VolumeException, match="is mounted by"):
        Volume.destroy(volume.volume_id)
    sandbox.kill()

    assert Volume.connect(volume.volume_id).read_file("out") == "hello\n"
    assert [each.path for each in volume.list("/", depth=2)] == ["/in", "/in/给.sh", "/out"]
    assert volume.name in [each.name for each in Volume.list()]
    assert server.call("GET", f"/volumes/{volume.name}")["workspaces"] == []
    assert Volume.destroy(volume.volume_id)
    assert not Volume.destroy(volume.volume_id)


def test_nothing_is_replaced_without_force(new_volume):
    volume = new_volume()
    volume.write_file("/note", "first")
    with pytest.raises(VolumeException, match="already exists"):
        volume.write_file("/note", "second")
    with pytest.raises(NotFoundException):
        volume.make_dir("/a/b")
    assert volume.read_file("/note") == "first"

    assert volume.write_file("/note", "second", force=True).size == 6
    assert volume.make_dir("/a/b", force=True, mode=0o700).mode == 0o700
    assert volume.update_metadata("/note", mode=0o600).mode == 0o600
    volume.remove("/a")
    assert not volume.exists("/a")


def test_a_token_opens_only_its_own_volume(server, new_volume):
    mine, other = new_volume(), new_volume()
    other.write_file("/canary", "theirs")

    def get(path, /, **params):
        return call(
            server, "GET", path, key=False, params=params, headers={"Authorization": f"Bearer {mine.token}"}
        )

    assert get(f"/volumecontent/{other.name}/file", path="/canary").status_code == 401
    assert get(f"/volumes/{other.name}").status_code == 401
    for path in (f"../{other.name}/canary", "../etc/hosts"):
        assert get(f"/volumecontent/{mine.name}/file", path=path).status_code == 404


def test_a_token_does_not_open_a_later_volume_of_the_same_name(server, new_volume):
    old = new_volume()
    assert Volume.connect(old.name).token == old.token
    server.call("DELETE", f"/volumes/{old.name}")
    new = Volume.create(old.name)

    def status(name, token):
        return call(
            server, "GET", f"/volumecontent/{name}/dir?path=/", headers={"X-API-Key": token}
        ).status_code

    assert (status(new.name, old.token), status(new.name, new.token)) == (401, 200)
    assert status("%00", new.token) == status("x" * 300, new.token) == 401


def test_a_download_ends_only_once_the_volume_is_free(server, new_volume):
    volume = new_volume()
    volume.write_file("/note", "text")

    assert call(server, "GET", f"/volumecontent/{volume.name}/file?path=note").text == "text"
    assert server.call("GET", f"/volumes/{volume.name}")["workspaces"] == []
