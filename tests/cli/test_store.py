import pytest

from tests.cli.command import Roost


@pytest.fixture
def own(start_server):
    return start_server()


@pytest.fixture
def roost(own, tmp_path):
    with Roost(own.data_dir, tmp_path) as command:
        yield command


@pytest.mark.slow
def test_the_store_is_checked_with_a_server_or_without_and_damage_is_mended(roost, own):
    workspace = own.create()
    own.put(workspace, "a", "one")
    own.snapshot(workspace)
    assert roost.out("gc").startswith("freed ")
    assert ["snapshots", "1"] in [line.split() for line in roost.out("usage").splitlines()]
    assert roost.json("check")["ok"]

    own.stop()
    for pack in (own.data.store / "packs").iterdir():
        pack.unlink()
    elsewhere = {"ROOST_DATA_DIR": str(roost.cwd / "other")}
    status, stdout, stderr = roost.run("check", "--data-dir", str(own.data_dir), env=elsewhere)
    assert (status, stdout.startswith("problem: pack "), "--rebuild-index" in stderr) == (1, True, True)
    assert "found no problem" in roost.out("check", "--rebuild-index")
    assert own.data.last_server() is None


def test_a_stop_that_could_not_save_fails(roost, own):
    workspace = own.create()
    own.put(workspace, "a", "one")
    own.snapshot(workspace)
    packs = own.data.store / "packs"
    packs.rename(packs.with_name("away"))
    packs.touch()
    own.put(workspace, "a", "two")

    status, stdout, stderr = roost.run("ws", "stop", workspace)
    assert (status, stdout) == (1, "stopped\n")
    assert "not in the store" in stderr
