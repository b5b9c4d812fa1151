import json

import anyio
import pytest

from roost.config import Config
from roost.engine.budget import Budget, Stop
from roost.schema.sessions import RunLimits, Usage
from roost.worker.roster import Roster
from tests.support.model import Failure, Reply, call, once, together
from tests.support.waiting import wait_for

LOOK = call("glob", pattern="*")


def test_the_narrowest_limit_on_steps_holds(chat, model):
    chat.change(runs={"max_steps": 3})
    model.script(*[LOOK] * 20)
    for front, asked, steps in (
        ("", 50, 3),
        ("policy: {max_steps: 2}", 50, 2),
        ("policy: {max_steps: 9}", 1, 1),
    ):
        chat.agent("default", front or "description: plain")
        before = len(model.requests)
        run = chat.ask("Loop", "failed", limits={"max_steps": asked})
        assert (run["stop_reason"], run["error"]["code"]) == ("max_steps", "limit_reached")
        assert len(model.requests) - before == steps
    assert chat.events("run.finished")[-1]["stop_reason"] == "max_steps"


def test_a_timeout_ends_the_command_and_the_session_goes_on(chat, model):
    model.script("Ready.", call("exec", command="sleep 600"), prompt="Work")
    chat.ask("Work")
    assert chat.ask("Work", "failed", limits={"timeout_s": 1})["stop_reason"] == "timeout"
    wait_for(lambda: chat.server.run(chat.workspace, "pgrep -x sleep")["exit_code"] == 1)
    model.script("Here.")
    chat.ask("Hello")


def test_an_agents_limit_on_a_tool_ends_only_the_call(chat, model):
    chat.agent("default", "policy: {tool_timeout_seconds: 0.2}")
    model.script(call("exec", command="sleep 600"), "Too slow.")
    chat.ask("Work")
    assert "stopped after 0.2 s" in chat.told()[0]


def test_rate_limits_are_waited_out(chat, model):
    model.script(once(Failure(429)), once(Failure(503)), "Here.")
    assert chat.ask("Hello")["output"] == "Here."
    assert [event["attempt"] for event in chat.events("run.retrying")] == [1, 2]
    assert len(model.requests) == 3


def test_a_retry_goes_on_from_the_failure_and_repeats_no_command(chat, model):
    model.script(call("exec", command="echo ran >> log"), once(Failure(401)), "Done.")
    failed = chat.ask("Work", "failed")["id"]
    route, key = f"/runs/{failed}/retry", {"Idempotency-Key": "k"}
    accepted = chat.server.call("POST", route, headers=key)
    assert chat.wait(accepted["run_id"])["retry_of"] == failed
    assert model.requests[-1].turns == model.requests[-2].turns
    assert chat.sh("cat log") == "ran\n"
    assert chat.server.call("POST", route, headers=key) == accepted
    for run in (failed, accepted["run_id"]):
        assert chat.server.api.post(f"/runs/{run}/retry").status_code == 409


def test_a_retry_after_a_cut_answer_asks_for_the_rest(chat, model):
    model.script(Reply("The first half", out_of_tokens=True), "and the second.")
    run = chat.ask("Explain", "failed")
    assert run["stop_reason"] == "output_limit"
    assert (
        chat.wait(chat.server.call("POST", f"/runs/{run['id']}/retry")["run_id"])["output"]
        == "and the second."
    )


def test_reads_run_side_by_side_and_never_beside_a_write(chat, model):
    read = call("read", path="a")
    model.script(together(read, read, call("write", path="a", content="new"), read), "Done.")
    chat.sh("echo old > a")
    # Each of the first two gets past this hook only once the other has reached it.
    meet = "touch /tmp/here.$$; until [ $(ls /tmp/here.* | wc -l) -ge 2 ]; do sleep 0.01; done"
    chat.declare(
        "hooks/meet.yaml",
        json.dumps({"events": ["before_tool"], "handler": {"type": "command", "command": meet}}),
    )
    chat.ask("Work")
    assert ["old" in text for text in chat.told()] == [True, True, False, False]
    assert "new" in chat.told()[3]


@pytest.mark.parametrize("api", ["anthropic"])
def test_the_prompt_is_marked_for_caching_and_stays_the_same(chat, model):
    model.script(LOOK, "One.", "Two.")
    chat.ask("First")
    chat.ask("Second")
    assert all("cache_control" in json.dumps(request.body) for request in model.requests)
    assert len({(request.system, tuple(request.tools)) for request in model.requests}) == 1


@pytest.mark.anyio
async def test_the_clock_stands_while_a_subagent_waits_for_a_person():
    roster = Roster(Config())
    parent = Budget(roster, "w", None, usage=Usage(), active_s=0)
    child = Budget(roster, "w", parent, usage=Usage(), active_s=0)
    with parent.working(), child.working(), child.waiting():
        spent = parent.active_s
        parent.hold_to(RunLimits(timeout_s=1e-9))
        await anyio.sleep(0.01)
        assert parent.active_s == spent
    child.hold_to(RunLimits(timeout_s=1e-9))
    with pytest.raises(Stop, match="stopped after"), child.working():
        await anyio.sleep_forever()
