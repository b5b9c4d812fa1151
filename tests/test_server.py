import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.cli.command import Roost, running
from tests.support.server import error_of
from tests.support.waiting import wait_for


def test_a_restart_keeps_workspaces_files_and_the_token(start_server):
    server = start_server()
    workspace, token = server.create(name="kept"), server.token
    server.run(workspace, "trap 'echo saved > a; exit' TERM; touch ready; sleep 600 & wait", background=True)
    with ThreadPoolExecutor(1) as pool:
        cut = pool.submit(server.api.post, f"/sandboxes/{workspace}/commands", json={"command": "sleep 601"})
        wait_for(lambda: "sleep 601" in running(server, workspace))
        server.sh(workspace, "until test -e ready; do sleep 0.02; done")
        server.process.terminate()
        error_of(cut.result(), 503, "unavailable")
    server.stop()
    assert server.process.returncode == 0
    assert "Traceback" not in server.log

    server.start()
    assert (server.token, server.sh("kept", "cat a")) == (token, "saved\n")
    modes = {name: (server.data_dir / name).stat().st_mode & 0o777 for name in (".", "token", "server.json")}
    assert modes == {".": 0o700, "token": 0o600, "server.json": 0o600}


@pytest.mark.slow
def test_a_taken_data_folder_or_port_and_a_missing_bubblewrap_are_one_line(server, tmp_path):
    with Roost(server.data_dir, tmp_path) as roost:
        assert server.url in roost.complaint("serve")
        elsewhere = ["serve", "--data-dir", tmp_path / "data"]
        assert "--port" in roost.complaint(*elsewhere, "--port", str(urlsplit(server.url).port))
        assert "install the package bubblewrap" in roost.complaint(*elsewhere, env={"PATH": str(tmp_path)})


@pytest.mark.slow
def test_the_slowest_libraries_are_not_imported_before_they_are_needed():
    script = "import sys, roost.server; print(*sys.modules)"
    assert not {"mcp", "pydantic_ai", "psycopg"} & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
