import os
import signal

from tests.cli.command import finish
from tests.support.relay import Relay
from tests.support.waiting import wait_for


def test_a_file_goes_there_and_back_with_its_executable_bit(roost, server, workspace, tmp_path):
    name = "-数据 'x' #?%20.sh"
    (tmp_path / name).write_bytes(b"#!/bin/sh\necho ran\n#\xff")
    (tmp_path / name).chmod(0o755)
    assert roost.run("cp", f"./{name}", f"{workspace}:bin/") == (0, "", "")
    assert server.sh(workspace, "bin/*") == "ran\n"

    assert roost.run("cp", f"{workspace}:bin/{name}", "back") == (0, "", "")
    assert (tmp_path / "back").read_bytes() == (tmp_path / name).read_bytes()
    assert os.access(tmp_path / "back", os.X_OK)


def test_folders_are_placed_as_cp_places_them(roost, server, workspace, tmp_path):
    (tmp_path / "app/empty").mkdir(parents=True)
    (tmp_path / "app/main.py").write_text("pass")
    roost.out("cp", "app", f"{workspace}:")
    roost.out("cp", "app", f"{workspace}:renamed")
    roost.out("cp", "app/.", f"{workspace}:")
    found = server.sh(workspace, "find . -name main.py | sort").split()
    assert found == ["./app/main.py", "./main.py", "./renamed/main.py"]

    roost.out("cp", f"{workspace}:renamed", ".")
    assert sorted(os.listdir(tmp_path / "renamed")) == ["empty", "main.py"]


def test_what_is_skipped_or_will_not_be_kept_is_said(roost, workspace, tmp_path):
    (tmp_path / "app").mkdir()
    os.mkfifo(tmp_path / "app/pipe")
    status, _, stderr = roost.run("cp", "app", f"{workspace}:/tmp/app")
    assert status == 0
    skipped, warning = stderr.splitlines()
    assert "skipped pipe" in skipped
    assert "/tmp" in warning


def test_a_missing_source_is_named(roost, workspace, tmp_path):
    assert "absent.txt: No such file" in roost.complaint("cp", "absent.txt", f"{workspace}:")
    assert "absent.txt" in roost.complaint("cp", f"{workspace}:absent.txt", "new/copy.txt")
    assert os.listdir(tmp_path) == []


def test_a_download_to_stdout_adds_to_the_file_behind_it(roost, server, workspace, tmp_path):
    server.put(workspace, "a", "second")
    (tmp_path / "log").write_text("first ")
    with (tmp_path / "log").open("a") as log:
        assert roost.start("cp", f"{workspace}:a", "/dev/stdout", stdout=log).wait(30) == 0
    assert (tmp_path / "log").read_text() == "first second"


def test_a_terminal_gets_a_progress_bar_with_the_name_as_text(roost, workspace, tmp_path):
    (tmp_path / "[bold]big").write_bytes(bytes(3_000_000))
    status, shown = roost.on_terminal("cp", "[bold]big", f"{workspace}:")
    assert status == 0
    assert "[bold]big" in shown
    assert "3.0/3.0 MB" in shown


def test_a_download_that_is_terminated_leaves_nothing(roost, server, workspace, tmp_path):
    server.sh(workspace, "head -c 5M /dev/zero > big")
    with Relay(server.url, stall_after=2**20) as relay:
        remote = {"ROOST_URL": relay.url, "ROOST_TOKEN": server.token}
        process = roost.start("cp", f"{workspace}:big", "big", env=remote)
        wait_for(lambda: any(file.stat().st_size for file in tmp_path.iterdir()), "the first bytes")
        process.terminate()
        assert finish(process)[0] == 128 + signal.SIGTERM
    assert os.listdir(tmp_path) == []
