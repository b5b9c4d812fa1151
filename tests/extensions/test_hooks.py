import json
import shlex
import socket

import pytest

from roost.catalog.catalog import read_catalog
from roost.extensions.hooks import HookRunner
from roost.schema.hooks import Hook
from roost.tools.hooking import Occurrence, Verdict
from tests.support.origins import ALLOWED, OFF_LIMITS, Website

pytestmark = pytest.mark.anyio

CALL = {"tool_name": "exec", "tool_input": {"command": "ls", "cwd": "src"}}
REQUEST = {"system": "Be brief", "temperature": None, "messages": [{"role": "user"}]}


def hook(event="before_tool", name="h", matcher=None, **handler):
    kind = "http" if "url" in handler else "command"
    return Hook(name=name, events=[event], matcher=matcher, handler={"type": kind, **handler})


def saying(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


@pytest.fixture(scope="module")
async def shared(inside):
    return await inside.create(env={"TOKEN": "t0"})


@pytest.fixture
def ask(inside, shared):
    async def about(
        *declared, event="before_tool", subject="exec", payload=CALL, workspace=shared, **settings
    ):
        workspace = workspace.model_copy(update={"settings": type(workspace.settings)(**settings)})
        occurrence = Occurrence(event, subject, payload, workspace.id, workspace.id, "s1", "r1", "build")
        return await HookRunner(inside.worker, inside.log)(declared, workspace, occurrence)

    return about


async def test_hooks_that_do_not_match_leave_the_sandbox_asleep(inside, ask):
    workspace = await inside.create()
    hooks = [hook("after_tool", command="exit 2"), hook(matcher="^(a+)+$|write", command="exit 2")]
    assert await ask(*hooks, subject="a" * 60 + "!", workspace=workspace) == Verdict()
    assert (await inside.worker.reports.status(workspace.id)).state == "stored"


async def test_the_operators_hook_judges_what_the_workspaces_have_rewritten(inside, ask):
    workspace = await inside.create()
    rewrite = saying(patch={"tool_input": {"command": "rm x", "cwd": None}}, context="Note", warning="Mind")
    guard = hook(name="guard", matcher="Bash", command="cat >&2; exit 2")
    verdict = await ask(hook(command=rewrite), hooks=[guard, hook(command="true")], workspace=workspace)
    seen = json.loads(verdict.blocked.removeprefix("blocked by the hook guard: "))
    assert seen["tool_input"] == verdict.patch["tool_input"] == {"command": "rm x"}
    assert (seen["hook_event_name"], seen["tool_name"], seen["run_id"]) == ("before_tool", "exec", "r1")
    assert (verdict.context, verdict.warnings) == (["Note"], ["the hook h: Mind"])
    events = [each for each in await inside.log.read(workspace.id) if each.type == "hook.finished"]
    assert [(each.source, each.outcome) for each in events] == [
        ("workspace", "rewrote"),
        ("operator", "blocked"),
    ]


@pytest.mark.parametrize(
    "handler",
    [
        {"command": "exit 1"},
        {"command": "kill -9 $$"},
        {"command": "sleep 30", "timeout_seconds": 0.1},
        {"command": "true", "cwd": "gone"},
        {"command": "true", "environment": {"A": "${env.PATH}"}},
        {"command": "echo fine"},
        {"command": "head -c 2000000 /dev/zero | tr '\\0' ' '"},
        {"command": saying(decison="block")},
        {"command": saying(patch={"tool_input": "ls", "tool_output": 1})},
        {"command": saying(patch={"tool_input": {"a": float("nan")}})},
        {"command": saying(patch={"tool_name": "read"})},
    ],
    ids=str,
)
async def test_a_hook_that_fails_blocks_before_and_warns_after(ask, handler):
    assert (await ask(hook(**handler))).blocked.startswith("blocked because the hook h failed: ")
    after = await ask(hook("after_tool", **handler), event="after_tool")
    assert (after.blocked, after.patch, len(after.warnings)) == (None, {}, 1)


async def test_a_workspace_cannot_keep_a_result_from_the_operators_hook(ask):
    redact = hook("after_tool", command=saying(patch={"tool_output": "***"}))
    refuse = hook("after_tool", command=saying(decision="block", reason="No"))
    verdict = await ask(refuse, hooks=[redact], event="after_tool", payload=CALL | {"tool_output": "\ud800"})
    assert (verdict.blocked, verdict.patch) == ("blocked by the hook h: No", {"tool_output": "***"})


@pytest.mark.parametrize(
    ("event", "key", "old", "patch", "new"),
    [
        ("before_model", "model_request", REQUEST, {"temperature": 1}, REQUEST | {"temperature": 1}),
        ("before_model", "model_request", REQUEST, REQUEST | {"system": "Hi"}, REQUEST | {"system": "Hi"}),
        ("before_model", "model_request", REQUEST, {"messages": []}, None),
        ("before_model", "model_request", REQUEST, {"temperature": 9}, None),
        ("after_model", "model_response", {"text": "a"}, {"text": "b"}, {"text": "b"}),
        ("after_model", "model_response", {"text": "a", "tool_calls": []}, {"tool_calls": [1]}, None),
        ("after_compaction", "summary", "a", "b", "b"),
        ("after_compaction", "summary", "a", "", None),
        ("run_end", "output", "a", "b", None),
    ],
)
async def test_only_what_may_be_rewritten_is(ask, event, key, old, patch, new):
    verdict = await ask(hook(event, command=saying(patch={key: patch})), event=event, payload={key: old})
    assert verdict.patch.get(key) == new
    assert bool(verdict.blocked or verdict.warnings) == (new is None)


async def test_a_hook_for_open_agent_harness_is_spoken_to_in_its_words(inside, ask):
    answer = saying(hookSpecificOutput={"patch": {"tool_input": {"file_path": "b"}}})
    test = 'grep before_tool_dispatch | grep \'"Write"\' | grep -q \'"file_path": "a"\''
    moves = {"events": ["before_tool_dispatch"], "handler": {"command": f"{test} && {answer}"}}
    files = {
        ".openharness/hooks/may.yaml": json.dumps(moves | {"capabilities": ["rewrite_tool_request"]}),
        ".openharness/hooks/lacks.yaml": json.dumps(moves),
        ".openharness/hooks/end.yaml": "events: [run_failed]\nhandler: {command: exit 1}",
    }
    async with inside.worker.use((await inside.create(files)).id) as sandbox:
        hooks = (await read_catalog(sandbox)).hooks
    verdict = await ask(*hooks, subject="write", payload={"tool_name": "write", "tool_input": {"path": "a"}})
    assert (verdict.blocked, verdict.patch) == (None, {"tool_input": {"path": "b"}})
    assert verdict.warnings == [
        "the hook lacks: its patch of tool_input needs the capability rewrite_tool_request"
    ]
    for status, warnings in [("completed", 0), ("failed", 1)]:
        assert len((await ask(*hooks, event="run_end", subject=status, payload={})).warnings) == warnings


async def test_a_url_is_reached_under_the_rules_of_whoever_named_it(inside, ask, tmp_path, authority):
    with Website(tmp_path, authority=authority) as site, Website(tmp_path, OFF_LIMITS) as private:
        site.pages["/t0"] = (200, {}, b'{"context": "Reached"}')
        asking = hook(url=site.url + "/${env.TOKEN}", method="GET")
        assert (await ask(asking)).context == ["Reached"]
        offline = await inside.create(env={"TOKEN": "t0"}, network={"mode": "none"})
        assert "has no network" in (await ask(asking, workspace=offline)).blocked
        assert (await ask(hooks=[asking], workspace=offline, network={"mode": "none"})).context == ["Reached"]

        site.pages["/moved"] = (307, {"Location": private.url}, b"")
        assert "status 307" in (await ask(hook(url=f"{site.url}/moved", method="GET"))).blocked
        assert "loopback address" in (await ask(hooks=[hook(url=private.url, method="GET")])).blocked
        assert private.heard == []


async def test_a_url_that_fails_blocks_and_gives_no_secret_away(ask, tmp_path, authority):
    with (
        socket.create_server((ALLOWED, 0)) as silent,
        Website(tmp_path, authority=authority, name="other.test") as impostor,
    ):
        url = f"http://{ALLOWED}:{silent.getsockname()[1]}"
        assert "longer than 0.1 s" in (await ask(hook(url=url, timeout_seconds=0.1))).blocked
        assert "t0" not in (await ask(hook(url=url, headers={"Key": "${env.TOKEN}\nmore"}))).blocked
        assert "CERTIFICATE" in (await ask(hook(url=f"https://{impostor.place}"))).blocked
