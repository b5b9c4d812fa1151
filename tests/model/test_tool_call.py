"""A real model, through a real server. It is far too small to do real work: this tests the wiring."""

from tests.support.waiting import wait_for


def test_a_real_model_runs_a_command_in_its_sandbox(start_server, model_url):
    server = start_server(ROOST_MODEL="openai-compatible:smollm2", ROOST_MODEL_URL=model_url)
    workspace = server.create()
    session = server.api.post(f"/workspaces/{workspace}/sessions", json={}).json()["id"]

    task = {"content": "Run the command: touch feather.txt"}
    server.api.post(f"/sessions/{session}/messages", json=task).raise_for_status()
    [run] = wait_for(lambda: server.events(workspace, "run.finished"), "the run to end", timeout=150)

    assert run["status"] == "completed", run
    assert run["output"]
    assert run["usage"]["output_tokens"] > 0
    started, finished = server.events(workspace, "tool.")
    assert (started["tool"], started["via"], finished["ok"]) == ("exec", "run", True)
    assert server.sh(workspace, "ls") == "feather.txt\n"
