import subprocess
import sys

from tests.support.metrics import Scrape

COMMANDS = {"route": "/api/v1/sandboxes/{sandbox}/commands", "method": "POST", "caller": "client"}


def test_requests_are_counted_by_their_templates_and_nothing_of_a_users_shows(server):
    name = "canary-in-metrics"
    workspace = server.create(name=name)
    server.sh(name, "true")
    server.api.get(f"/{name}")
    server.api.request("PURGE", f"/workspaces/{name}")
    server.api.delete(f"/workspaces/{name}")

    scrapes = [*map(Scrape, getattr(server, "servers", [server]))]
    assert sum(each("requests_total", status="200", **COMMANDS) for each in scrapes)
    assert sum(each("request_seconds_sum", **COMMANDS) for each in scrapes)
    assert sum(each("requests_total", route="other", status="404") for each in scrapes)
    assert not [word for word in (name, workspace, "PURGE") for each in scrapes if word in each.text]


def test_no_client_command_imports_the_library():
    script = (
        "import sys, roost.cli.main as cli; cli._app('--help'); print('prometheus_client' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
