"""What an operator sees of a cluster, and that a client sees nothing of its database's habits."""

import json
import re

import pytest

from tests.cli.command import Roost
from tests.support.chat import Chat
from tests.support.cluster import Cluster
from tests.support.metrics import Scrape
from tests.support.minio import BUCKET
from tests.support.model import call
from tests.support.server import error_of
from tests.support.tokens import bearer, issue
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres, minio, scripted):
    english = postgres.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    english = re.sub(r"@([^/]+)", r"@\1,\1", english)  # as for a primary and its standby
    variables = {"ROOST_DATABASE_URL": english, "ROOST_LOG_FORMAT": "json", "ROOST_MAX_ACTIVE": 4}
    variables |= scripted.environment("anthropic")
    own = Cluster(tmp_path_factory.mktemp("operating"), postgres, minio, servers=1, workers=1, **variables)
    yield own.start()
    own.close()


@pytest.fixture(params=["server", "cluster"])
def either(request):
    return request.getfixturevalue(request.param)


def test_names_are_listed_and_paged_by_code_point(either):
    names = ["Zulu_order", "_order", "alpha_order"]
    for name in names:
        either.call("PUT", f"/profiles/{name}", json={"settings": {}})
        either.call("PUT", f"/secrets/{name}", json={"value": "never shown"})
    for kind in ("profiles", "secrets"):
        assert [
            each["name"] for each in either.call("GET", f"/{kind}")["items"] if each["name"] in names
        ] == names
    later = [each["name"] for each in either.call("GET", "/profiles", params={"cursor": names[1]})["items"]]
    assert [each for each in later if each in names] == names[2:]
    for name in names:
        either.call("DELETE", f"/profiles/{name}")
        either.call("DELETE", f"/secrets/{name}")


@pytest.mark.parametrize("name", ["équipe", "a.b/0", "7"])
def test_any_label_filters_and_scopes(either, name):
    workspace = either.create(labels={name: "12"})
    scoped = bearer(issue(either, label=f"{name}=12"))
    for options in ({"params": {"label": name}}, {"params": {"label": f"{name}=12"}}, {"headers": scoped}):
        assert [each["id"] for each in either.call("GET", "/workspaces", **options)["items"]] == [workspace]
    either.call("DELETE", f"/workspaces/{workspace}")


def test_a_nul_in_one_setting_hides_no_other(either):
    hook = {
        "name": "odd",
        "description": "\0",
        "events": ["after_tool"],
        "handler": {"type": "command", "command": ":"},
    }
    settings = {"hooks": [hook], "profile": "nul", "env": {"A": {"secret": "nul"}}}
    either.call("PUT", "/secrets/nul", json={"value": "never shown"})
    either.call("PUT", "/profiles/nul", json={"settings": {}})
    workspace = either.create(settings=settings)
    token = issue(either, "create", label="nul=1", settings=settings)
    assert either.call("GET", f"/workspaces/{workspace}")["settings"]["hooks"][0]["description"] == "\0"
    either.call("DELETE", f"/workspaces/{workspace}")
    error_of(either.api.delete("/secrets/nul"), 409, "conflict")
    error_of(either.api.delete("/profiles/nul"), 409, "busy")
    for path in (f"/tokens/{token['id']}", "/secrets/nul", "/profiles/nul"):
        either.call("DELETE", path)


@pytest.mark.slow
def test_no_command_starts_a_server_of_its_own_beside_a_cluster(cluster, tmp_path):
    with Roost(tmp_path / "data", tmp_path) as roost:
        roost.env |= {name: str(value) for name, value in cluster.variables.items()}
        assert "ROOST_URL" in roost.complaint("ws", "list")
        status, report, _ = roost.run("doctor", "--json", env={"ROOST_STORE_URL": "s3://absent/roost"})
        assert (status, [each["status"] for each in json.loads(report)["cluster"]]) == (1, ["ok", "failed"])
        assert not roost.data.last_server()
    with Roost(cluster.workers["worker0"].data_dir, tmp_path) as roost:
        assert "a worker runs on" in roost.complaint("ws", "list")


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("TOKEN", "other", "have another token"),
        ("SECRET_KEY", "other" * 8, "have another secret_key"),
        ("STORE_URL", f"s3://{BUCKET}/other", "is not the one"),
    ],
)
@pytest.mark.slow
def test_a_process_whose_settings_differ_says_so_and_ends(cluster, tmp_path, setting, value, words):
    variables = {name: str(each) for name, each in cluster.variables.items()} | {f"ROOST_{setting}": value}
    with Roost(tmp_path / "data", tmp_path) as roost:
        assert words in roost.complaint(
            "serve", "--no-worker", "--port", "0", env=variables | {"ROOST_LOG_FORMAT": "text"}
        )


@pytest.mark.slow
def test_work_and_then_a_drain_show_in_commands_metrics_and_logs(cluster, model, tmp_path):
    server, worker = cluster.processes
    model.script(call("write", path="report", content="text"), "Done.")
    (chat := Chat(cluster)).ask("Write it.")
    wait_for(lambda: not Scrape(worker)("runs"), "the run's job to end")

    of_server, of_worker = Scrape(server), Scrape(worker)
    route = {"route": "/api/v1/sessions/{session_id}/messages", "status": "202"}
    assert of_server("requests_total", caller="client", **route) == 1
    assert of_worker("requests_total", caller="server", **route) == 1
    assert (of_server("controller"), of_server("workers", state="ready"), of_server("workers")) == (1, 1, 1)
    assert "roost_worker_load" not in of_server.text
    assert [of_worker(name) for name in ("sandboxes", "sandboxes_max", "worker_load")] == [1, 4, 0.25]
    assert of_worker("runs_finished_total", status="completed") == 1
    assert of_worker("checkpoints_total", outcome="saved")
    assert of_worker("transaction_seconds_count", kind="write")
    assert of_worker("leases")

    with Roost(cluster.data_dir, tmp_path) as roost:
        assert roost.out("ws", "start", chat.workspace) == "active on worker0\n"
        assert roost.out("workers", "list").splitlines()[1].split()[:2] == ["worker0", "ready"]
        assert "no worker 'nobody'" in roost.complaint("workers", "drain", "nobody")
        assert roost.out("workers", "drain", "worker0", "--wait") == "drained\n"
        assert ["workspaces", "0"] in [*map(str.split, roost.out("workers", "show", "worker0").splitlines())]
    assert Scrape(worker)("leases") == Scrape(worker)("sandboxes") == 0

    wait_for(lambda: "is drained" in worker.log, "the worker to say so")
    lines = [*map(json.loads, worker.log.splitlines())]
    assert {each["worker"] for each in lines} == {"worker0"}
    assert [each["address"] for each in lines if "joined its cluster" in each["message"]] == [worker.url]
    for moment in ("has joined, for", "is draining", f"handed over the lease {chat.workspace}", "is drained"):
        assert [each["level"] for each in lines if moment in each["message"]] == ["info"]
    assert "this server is now the controller" in [
        json.loads(each)["message"] for each in server.log.splitlines()
    ]
