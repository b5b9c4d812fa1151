"""A change is put down to its command, however the guest's threads are scheduled."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from roost.guest.lean import readable
from roost.guest.tracker import Tracker
from tests.support.trees import once_saved, who

DAWDLING = [sys.executable, "-P", Path(__file__).parents[2] / "support/dawdling.py"]


def test_a_command_may_write_before_the_guest_has_heard_that_it_started(start_server):
    server = start_server(program=DAWDLING, LATE="keepers.Keepers.start", UNTIL="os.path.exists('/tmp/go')")
    workspace = server.create()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(server.tool, workspace, "exec", command="touch early")
        saved = once_saved(server, workspace, "early")
        (server.data.scratch / workspace / "tmp/go").touch()
    assert call.result()["ok"]
    assert who(saved) == {"early": ("added", ("api", "exec", "touch early"))}


def test_a_command_may_end_long_before_the_guest_wakes_to_its_write(start_server):
    server = start_server(program=DAWDLING, LATE="tracker.readable", UNTIL="time.monotonic() > began + 0.3")
    workspace = server.create()
    server.tool(workspace, "exec", command="true")  # which sets the watches
    server.sh(workspace, command := "sleep 0.3; touch brief")  # by when the guest is dozing
    assert who(once_saved(server, workspace, "brief")) == {"brief": ("added", ("api", None, command))}


def test_the_same_holds_where_the_watches_have_just_been_dropped(monkeypatch):
    changes, dozing, woken = Tracker(), Event(), Event()

    def readable_late(fds, timeout_s):
        dozing.set()
        return woken.wait()

    monkeypatch.setattr("roost.guest.tracker.readable", readable_late)
    monkeypatch.setattr("roost.guest.tracker._DRAIN_S", 0)
    changes.take(watch=True)
    with ThreadPoolExecutor() as pool:
        pool.submit(changes.wait, 0, [])
        dozing.wait()
        changes.stop()
        assert changes.pending()  # as at a command's end
        ended_at = time.time()
        woken.set()
    assert changes.calm_at <= ended_at


def test_asking_what_is_pending_leaves_the_wake_up_to_one_who_is_about_to_doze(tmp_path, monkeypatch):
    changes, found = Tracker(), []

    def overtaken(fds, timeout_s):
        (tmp_path / "new").touch()
        assert changes.pending()
        found.append(readable(fds, 0))
        return found[-1]

    monkeypatch.setattr("roost.guest.tracker.readable", overtaken)
    changes.take(watch=True)
    changes.add(folder := os.open(tmp_path, os.O_RDONLY), b"")
    os.close(folder)
    changes.wait(0, [])
    changes.stop()
    assert [*map(bool, found)] == [True]
