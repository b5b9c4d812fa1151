"""A change is put down to its command, however the guest's threads are scheduled."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
