from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.support.server import alive, error_of
from tests.support.sites import SECRET
from tests.support.waiting import wait_for

pytestmark = pytest.mark.fresh


def test_any_use_starts_one_sandbox_and_asking_starts_none(server, workspace, sh):
    assert server.status(workspace)["state"] == "stored"
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(sh, ["true"] * 5))
    assert server.status(workspace)["state"] == "active"
    assert len(server.events(workspace, "sandbox.")) == 1


@pytest.mark.core
def test_stopping_warns_the_processes_and_keeps_all_but_tmp(server, workspace, run, sh):
    sh('echo w > w; echo h > ~/h; echo t > "$TMPDIR/t"')
    run("trap 'echo saved > s; exit' TERM; touch ready; while :; do read -t 0.05; done", background=True)
    wait_for(lambda: run("test -e ready")["exit_code"] == 0)
    assert server.api.post(f"/sandboxes/{workspace}/stop").json()["state"] == "stopped"
    assert sh('cat w ~/h s; test ! -e "$TMPDIR/t"') == "w\nh\nsaved\n"


@pytest.mark.core
def test_the_servers_variables_stay_out(sh):
    assert not {SECRET, "ROOST_DATA_DIR"} & set(sh("env | tr = '\\n'").split())


def test_deleting_removes_a_copy_whatever_its_modes(server, workspace, sh):
    sh("mkdir -p a/b; touch a/b/c; chmod 0 a/b a .")
    assert server.api.delete(f"/workspaces/{workspace}").status_code == 204
    assert not list(server.data_dir.glob(f"*/{workspace}"))
    assert not list(server.data_dir.glob("copies/.*"))
    error_of(server.api.get(f"/sandboxes/{workspace}"), 404, "not_found")


def test_an_attached_folder_is_used_in_place_and_left_as_it_was(server):
    server.need("attach")
    folder = server.folder({"mine": "host"})
    workspace = server.create(attach=str(folder))
    assert server.sh(workspace, "cat mine; echo made > made") == "host"
    server.put(workspace, "sent", "sent")
    server.api.delete(f"/workspaces/{workspace}")
    assert {path.name: path.stat().st_uid for path in folder.iterdir()} == dict.fromkeys(
        ["mine", "made", "sent"], server.uid
    )


def test_a_killed_guest_is_reported_and_replaced(server, workspace, put, get):
    before = set(server.descendants("roost-guest")) - server.spares()
    put("a", "kept")
    for process in set(server.descendants("roost-guest")) - before:
        with suppress(psutil.NoSuchProcess):  # a maintenance guest, which has just done its work
            process.kill()
    assert wait_for(lambda: server.status(workspace)["error"])["code"] == "sandbox_lost"
    assert get("a") == b"kept"


@pytest.fixture
def doomed(server):
    """A server of the same kind, for the test to end."""
    own = server.twin().start()
    yield own
    own.close()


@pytest.mark.slow
def test_killing_the_server_ends_every_process_and_loses_no_file(doomed):
    workspace = doomed.create()
    doomed.put(workspace, "sent", "sent\n")
    linger = "sh -c 'echo >> $TMPDIR/up; exec sleep 600'"
    doomed.sh(workspace, f"echo made > made; trap '' TERM HUP; (setsid {linger} &); {linger} &")
    wait_for(lambda: doomed.run(workspace, 'cat "$TMPDIR/up"')["stdout"] == "\n\n")
    processes = doomed.descendants()
    assert len(processes) > 2
    doomed.kill()
    wait_for(lambda: not any(map(alive, processes)), "the sandbox's processes to end")
    assert doomed.start().sh(workspace, "cat sent made") == "sent\nmade\n"


def test_a_folder_that_takes_the_attached_ones_place_is_the_one_worked_in(server, create):
    server.need("attach")
    folder = server.folder({"file": "old"})
    workspace = create(attach=folder)
    assert server.sh(workspace, "cat file") == "old"
    folder.rename(folder.with_suffix(".old"))
    error_of(server.api.get(f"/sandboxes/{workspace}/files/list"), 503, "sandbox_failed")
    server.folder({"file": "new"}).rename(folder)
    assert server.sh(workspace, "cat file") == "new"
    folder.rename(folder.with_suffix(".older"))
    server.folder({"file": "newer"}).rename(folder)
    assert server.sh(workspace, "cat file") == "newer"
