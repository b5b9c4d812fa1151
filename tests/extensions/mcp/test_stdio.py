import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from roost import Client
from roost.extensions.kits import MAX_TOOLS
from tests.support.model import call
from tests.support.moody import PUBLISHED, Moody
from tests.support.moody_server import LONG, PNG
from tests.support.needs import need
from tests.support.server import error_of
from tests.support.tokens import bearer, issue
from tests.support.waiting import wait_for


def test_published_servers_run_in_the_sandbox_and_a_run_calls_them(moody, model):
    need((PUBLISHED / "installed").exists(), "the published MCP servers")
    moody.change(
        mounts=[{"type": "host", "source": str(PUBLISHED), "path": "/mnt/got"}], network={"mode": "none"}
    )
    moody.serve(
        everything={"command": "npx", "args": ["--offline", "mcp-server-everything"], "cwd": "/mnt/got/npm"},
        time={"command": "uvx", "args": ["--no-index", "--find-links", "/mnt/got/wheels", "mcp-server-time"]},
    )
    moody.catalog()
    wait_for(
        lambda: "starting" not in {moody.status(name)["state"] for name in ("everything", "time")},
        timeout=120,
    )
    model.script(
        call("everything__get-sum", a=20, b=22),
        call("time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"),
        call("everything__get-tiny-image"),
        "done",
    )
    moody.ask("go")
    total, converted, image = moody.told()
    assert "42" in total
    assert "T21:00:00+09:00" in converted
    assert "[an image: image/png" in image
    assert moody.catalog()["problems"] == []


def test_it_starts_on_demand_and_stays_up_between_runs(moody, model):
    moody.start()
    assert moody.tool("exec", command="true")["ok"]
    assert (moody.status()["state"], moody.count("starts")) == ("stopped", 0)
    for _ in range(2):
        model.script(call("m__pid"), "done")
        moody.ask("go")
    first, second = moody.told()
    assert (first, moody.count("starts")) == (second, 1)
    assert "Ask nicely." in model.requests[0].system
    assert [event["tool"] for event in moody.events("tool.finished")] == ["m__pid"] * 2

    moody.server.call("POST", f"/sandboxes/{moody.workspace}/stop")
    assert moody.tool("m__echo", word="规")["text"] == json.dumps({"word": "规"})
    assert [each["type"] for each in moody.server.events(moody.workspace, "mcp")] == ["mcp_server.ready"] * 2


def test_images_and_structured_results_reach_the_model(moody, model):
    moody.start()
    model.script(call("m__picture"), call("m__figures"), "done")
    moody.ask("go")
    assert PNG in json.dumps(model.requests[-1].body)
    assert moody.told() == [
        "[an image: image/png, 1x1 pixels]\n[an image is left out: it is not PNG, JPEG, GIF or WebP]",
        'See the figures.\n{"total": 42}',
    ]
    assert moody.tool("m__figures")["data"] == {"structured": {"total": 42}}
    assert not moody.tool("m__fail")["ok"]


def test_a_greeting_and_a_flood_on_stderr_do_no_harm(moody):
    moody.start("chatty")
    assert moody.tool("m__flood")["ok"]
    wait_for(lambda: moody.status()["stderr"].endswith("the end of the noise\n"))
    assert len(moody.status()["stderr"]) <= 2000


@pytest.mark.slow
def test_other_tools_work_while_one_is_slow_to_start(start_server, model):
    moody = Moody(start_server(**model.environment(), ROOST_MCP_WAIT_S=0))
    moody.start("slow")

    def once_it_is_ready(request):
        status = wait_for(lambda: (found := moody.status())["stderr"] and found)
        assert (status["state"], status["phase"]) == ("starting", "handshake")
        moody.sh("touch /tmp/go")
        wait_for(lambda: moody.status()["state"] == "ready")
        return call("exec", command="echo meanwhile")

    model.script(once_it_is_ready, call("m__echo"), "done")
    moody.ask("go")
    assert ["m__echo" in request.tools for request in model.requests] == [False, True, True]
    assert "not available now" in model.requests[0].system
    assert "the MCP server m is still" in moody.events("run.warning")[0]["message"]
    assert moody.told()[1] == "{}"


def test_when_it_exits_pending_calls_fail_and_none_is_repeated(moody):
    moody.start()
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(moody.tool, "m__hang")
        wait_for(lambda: moody.count("hangs"))
        for result in (moody.tool("m__exit"), pending.result()):
            assert result["data"]["error"]["code"] == "mcp_server_error"
            assert re.search("exited with code 3.*my last words.*not repeated", result["text"], re.S)
    wait_for(lambda: moody.status()["state"] == "ready")
    assert moody.tool("m__echo")["ok"]
    assert [*map(moody.count, ("starts", "exits", "hangs")), moody.status()["restarts"]] == [2, 1, 1, 1]


def test_one_that_cannot_start_says_why_and_pauses_ever_longer(moody, model):
    moody.serve(m={"command": "no-such-program", "args": ["x"]}, good={"command": "python3 moody.py"})
    model.script(call("good__echo"), "done")
    moody.ask("go")
    assert moody.told() == ["{}"]
    assert "exited with code 127" in moody.events("run.warning")[0]["message"]
    assert (
        "no-such-program: not found" in error_of(moody.attempt("m__any"), 502, "mcp_server_error")["message"]
    )

    def failures():
        return moody.server.events(moody.workspace, "mcp_server.failed")

    wait_for(lambda: len(failures()) >= 3)
    times = [datetime.fromisoformat(each["time"]).timestamp() for each in failures()]
    assert (times[1] - times[0] >= 0.45, times[2] - times[1] >= 0.95) == (True, True)
    assert {each["phase"] for each in failures()} == {"handshake"}


def test_a_late_or_huge_answer_harms_only_its_own_call(moody):
    moody.start()
    assert len(moody.tool("m__huge", size=2**22)["text"]) <= 50_000
    assert "over 16 MiB" in moody.tool("m__huge", size=2**25)["text"]
    assert moody.tool("m__echo")["ok"]
    moody.start(timeout=1000)
    assert "did not answer within 1 s" in moody.tool("m__hang")["text"]
    assert (moody.status()["state"], moody.status()["restarts"]) == ("ready", 0)


def test_a_faulty_answer_is_mended_or_fails_at_once(moody):
    moody.start()

    def say(result):
        return moody.tool("m__say", result=json.dumps(result))["text"]

    assert say({"content": [{"type": "text", "text": "cut \ud83d"}]}) == "cut \ufffd"
    assert say({"structuredContent": {"a": 1}}) == '{"a": 1}'
    assert "neither a result nor an error" in say(None)
    assert "over 100,000 JSON values" in say({"content": [], "structuredContent": {"a": [0] * 100_001}})


def test_its_requests_are_answered(moody):
    moody.start()
    assert json.loads(moody.tool("m__ask", method="ping")["text"])["result"] == {}
    assert json.loads(moody.tool("m__ask", method="roots/list")["text"])["error"]["code"] == -32601


def test_a_sloppy_schema_costs_at_most_its_own_tool(moody, model):
    moody.start("sloppy")
    model.script("done")
    moody.ask("go")
    assert model.requests[0].tools.count("m__echo") == 1
    assert moody.status()["tools"][-2:] == ["m__bare", "m__typeless"]
    assert "'deep' is left out" in moody.catalog()["problems"][0]["message"]


def test_a_secret_shows_neither_in_its_tools_nor_in_its_stderr(moody, model):
    secret = "given-0123456789-abcdefghij"
    moody.server.call("PUT", "/secrets/given", json={"value": secret})
    moody.change(env={"KEY": {"secret": "given"}})
    moody.start("telling", env={"GIVEN": "${KEY}"})
    model.script(call("m__mutter", dots=1980), "done")
    moody.ask("go")
    assert "m__told" in model.requests[0].tools
    assert secret not in json.dumps([model.requests[0].body, moody.catalog()])
    assert wait_for(lambda: moody.status()["stderr"]).rstrip(".") == "[secret]"


@pytest.mark.parametrize("how", ["unbound", "unregistered"])
def test_one_that_is_taken_away_ends_at_once(moody, how):
    moody.server.call("PUT", "/mcp-servers/m", json={"command": "python3 moody.py"})
    moody.change(extensions={"mcp_servers": "all"})
    pid = moody.tool("m__pid")["text"]
    if how == "unbound":
        moody.change(extensions={"mcp_servers": []})
    else:
        moody.server.call("DELETE", "/mcp-servers/m")
    wait_for(lambda: moody.server.run(moody.workspace, f"kill -0 {pid}")["exit_code"])


def test_a_file_cannot_take_a_bound_servers_name_in_another_case(moody):
    moody.server.call("PUT", "/mcp-servers/m", json={"command": "python3 moody.py"})
    moody.change(extensions={"mcp_servers": "all"})
    moody.serve(M={"command": "python3 moody.py"})
    assert [each["name"] for each in moody.catalog()["mcp_servers"]] == ["m"]


def test_one_of_any_name_can_be_restarted(moody):
    moody.serve(**{"example.com/my server": {"command": "python3 moody.py"}})
    with Client(moody.server.url, moody.server.token) as client:
        restarted = client.sandbox(moody.workspace).restart_mcp_server("example.com/my server")
    assert restarted.name == "example.com/my server"
    wait_for(lambda: moody.count("starts"))


def test_every_tool_gets_a_name_of_its_own_that_providers_take(moody):
    moody.start("bad-schema")
    catalog = moody.catalog()
    aliases = catalog["mcp_servers"][0]["tools"][-4:]
    assert all(re.fullmatch(r"m__\w{1,61}", alias, re.ASCII) for alias in aliases)
    assert [moody.tool(alias)["text"] for alias in aliases] == [
        "files.read",
        "files_read",
        f"{LONG}1",
        f"{LONG}2",
    ]
    assert "'bad' is left out" in catalog["problems"][0]["message"]


def test_a_changed_list_or_definition_is_taken_up(moody):
    moody.start()
    moody.tool("m__grow")
    wait_for(lambda: "m__grown" in moody.status()["tools"])
    moody.change(env={"WORD": "one"})
    moody.start(env={"GIVEN": "${WORD} ${env.WORD} ${NONE:-two}"}, include=["e*"], exclude=["exit"])
    assert moody.tool("m__env")["text"] == "one one two"
    assert moody.status()["tools"] == ["m__echo", "m__env"]

    moody.start(env={"GIVEN": "${PATH}"})
    assert "env setting has no PATH" in moody.catalog()["problems"][0]["message"]
    assert (moody.status()["state"], moody.status()["phase"]) == ("failed", "configure")
    processes = f"/sandboxes/{moody.workspace}/processes"
    wait_for(lambda: not any(each["running"] for each in moody.server.call("GET", processes)["items"]))


def test_its_calls_face_the_rules_and_an_agent_can_do_without_it(moody, model):
    moody.start()
    moody.change(approval={"rules": [{"tool": "m__*", "decision": "deny"}]})
    assert moody.tool("m__echo")["data"]["error"]["code"] == "denied"
    moody.agent("plain", "tools: {external: []}")
    model.script("done")
    moody.another(agent="plain").ask("go")
    assert not [name for name in model.requests[0].tools if name.startswith("m__")]


def test_what_it_writes_is_its_callers_to_undo_and_it_shares_no_other_blame(moody, model):
    moody.start()
    model.script(call("m__write", path="first"), "done")
    first = moody.ask("one")
    model.script(call("m__echo"), call("exec", command="echo > second"), "done")
    second = moody.another().ask("two")
    for run, path in ((first, "first"), (second, "second")):
        assert [each["path"] for each in moody.server.call("GET", f"/runs/{run['id']}/diff")["items"]] == [
            path
        ]
    moody.server.call("POST", f"/workspaces/{moody.workspace}/undo", json={})
    assert moody.sh("ls") == "first\nmoody.py\n"


def test_a_token_that_may_not_execute_starts_none(moody):
    moody.start()
    token = bearer(issue(moody.server, "read", "write", workspaces=[moody.workspace]))
    for path in (f"/workspaces/{moody.workspace}/catalog", f"/sandboxes/{moody.workspace}/tools"):
        moody.server.call("GET", path, headers=token)
    assert moody.status()["state"] == "stopped"


def test_it_does_not_keep_the_sandbox_awake(moody):
    moody.start()
    assert moody.tool("m__echo")["ok"]
    moody.change(keep_awake=True, idle_s=1)
    wait_for(lambda: moody.server.status(moody.workspace)["state"] == "stopped")
    assert moody.server.events(moody.workspace, "mcp_server.failed") == []


def test_the_tools_of_all_servers_together_are_capped_with_a_warning(moody):
    moody.serve(**{name: {"command": "python3", "args": ["moody.py", "many"]} for name in "abc"})
    moody.catalog()
    wait_for(lambda: {moody.status(name)["state"] for name in "abc"} == {"ready"})
    catalog = moody.catalog()
    offered = [each["name"] for each in catalog["tools"]]
    assert len(offered) == MAX_TOOLS
    assert {"exec", "a__spare79", "c__echo"} <= set(offered)
    [problem] = catalog["problems"]
    assert (problem["level"], "only the first 256 of" in problem["message"]) == ("warning", True)
