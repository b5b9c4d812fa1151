from functools import partial

import pytest

from tests.support.server import STREAM, error_of, sse_events
from tests.support.waiting import wait_for


@pytest.fixture
def spawn(run, workspace):
    """Starts a command in the background, and gives its route."""

    def start(command, **options):
        return f"/sandboxes/{workspace}/processes/{run(command, background=True, **options)['process_id']}"

    return start


def test_input_waiting_and_offsets(server, spawn):
    route = spawn("while read line; do echo got $line; done; exit 4")
    server.api.post(f"{route}/input", content="one\n")
    first = wait_for(lambda: (found := server.api.get(f"{route}/output").json())["stdout"] and found)
    assert (first["stdout"], first["exit_code"]) == ("got one\n", None)

    server.api.post(f"{route}/input", content="two\n", params={"close": True})
    params = {"stdout_offset": first["stdout_offset"], "wait_s": 30}
    rest = server.api.get(f"{route}/output", params=params).json()
    assert (rest["stdout"], rest["exit_code"]) == ("got two\n", 4)
    error_of(server.api.post(f"{route}/input", content="three\n"), 409, "conflict")


def test_a_stalled_or_vanished_reader_delays_neither_the_process_nor_another_reader(server, spawn, sh):
    route = spawn("read; yes | head -c 100M; echo end")
    follow = partial(server.api.stream, "GET", f"{route}/output", headers=STREAM)
    with follow(), follow() as diligent:
        with follow():
            server.api.post(f"{route}/input", content="\n")
        events = list(sse_events(diligent))
        assert sh("echo alive") == "alive\n"
    assert events[-2]["text"].endswith("end\n")
    assert events[-1]["exit_code"] == 0
    accounted = sum(event.get("size", 0) + len(event.get("text", "")) for event in events)
    assert accounted == 100 * 2**20 + 4


def test_a_signal_reaches_the_command(server, spawn):
    route = spawn("trap 'echo caught; exit 7' USR1; echo ready; while :; do read -t 0.05; done")
    wait_for(lambda: server.api.get(f"{route}/output").json()["stdout"])
    server.api.post(f"{route}/signal", json={"signal": "SIGUSR1"})
    output = server.api.get(f"{route}/output", params={"wait_s": 30}).json()
    assert (output["stdout"], output["exit_code"]) == ("ready\ncaught\n", 7)
    error_of(server.api.post(f"{route}/signal", json={}), 409, "conflict")


def test_a_background_command_can_have_a_timeout(server, spawn):
    route = spawn("sleep 600", timeout_s=0.2)
    assert server.api.get(f"{route}/output", params={"wait_s": 30}).json()["timed_out"]


@pytest.mark.fresh
def test_finished_commands_are_forgotten_before_background_ones(server, workspace, spawn, run):
    kept = spawn("echo kept")
    first, *_ = (run("true")["process_id"] for _ in range(70))
    assert server.api.get(f"{kept}/output").json()["stdout"] == "kept\n"
    error_of(server.api.get(f"/sandboxes/{workspace}/processes/{first}"), 404, "not_found")


@pytest.mark.fresh
def test_the_process_tool(server, workspace):
    process = partial(server.tool, workspace, "process")
    assert process(action="list")["text"] == "No process is running."
    started = server.tool(workspace, "exec", command="read name; echo hi $name; sleep 600", background=True)
    its = started["data"]["process_id"]
    assert f"{its} [running] read name" in process(action="list")["text"]
    assert "still running" in process(action="wait", id=its, timeout_s=0.05)["text"]
    assert process(action="input", id=its, text="Ada\n")["ok"]
    wait_for(lambda: "hi Ada" in process(action="output", id=its)["text"])
    assert "hi Ada" not in process(action="output", id=its, stdout_offset=7)["text"]
    assert "killed on request" in process(action="kill", id=its)["text"]
    assert "there is no process" in process(action="output", id="p0")["text"]


@pytest.mark.fresh
def test_the_end_of_a_background_command_is_an_event(server, workspace, run):
    started = run("exit 7", background=True)
    [event] = wait_for(lambda: server.events(workspace, "command.finished"))
    assert (event["process_id"], event["exit_code"]) == (started["process_id"], 7)
