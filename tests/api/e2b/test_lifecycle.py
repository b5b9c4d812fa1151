from datetime import UTC, datetime, timedelta, timezone

import pytest
from e2b import AsyncSandbox, NotFoundException, Sandbox, SandboxQuery, SandboxState

from tests.support.e2b import call
from tests.support.waiting import wait_for

PAUSES = {"on_timeout": "pause"}
COUNTER = "while true; do echo >> /tmp/ticks; sleep 0.02; done"


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.now(UTC)).total_seconds()


def kept(server, sandbox, event):
    return [each["processes_kept"] for each in server.events(sandbox.sandbox_id, f"sandbox.{event}")]


def test_a_sandbox_is_a_workspace_with_history_until_it_is_killed(server, make):
    sandbox = make(envs={"GREETING": "hello"})
    sandbox.commands.run("echo $GREETING > /workspace/note")

    assert server.get(sandbox.sandbox_id, "note") == b"hello\n"
    changes = server.call("GET", f"/workspaces/{sandbox.sandbox_id}/diff")["items"]
    assert [each["path"] for each in changes] == ["note"]
    assert sandbox.kill()
    assert server.api.get(f"/workspaces/{sandbox.sandbox_id}").status_code == 404
    assert not sandbox.is_running()
    assert not sandbox.kill()


def test_other_workspaces_are_no_sandboxes(server, workspace):
    assert not Sandbox.kill(workspace)
    with pytest.raises(NotFoundException):
        Sandbox.connect(workspace)
    assert workspace not in [each.sandbox_id for each in Sandbox.list().next_items()]
    assert server.call("GET", f"/workspaces/{workspace}")["expires_at"] is None


def test_a_timeout_can_shorten_and_a_connect_only_lengthens(server, make):
    sandbox = make(timeout=1000)
    sandbox.connect(timeout=10)
    assert 900 < seconds_left(sandbox) <= 1000
    sandbox.connect(timeout=2000)
    assert 1900 < seconds_left(sandbox) <= 2000

    sandbox.set_timeout(1)
    wait_for(lambda: server.api.get(f"/workspaces/{sandbox.sandbox_id}").status_code == 404, "its deletion")
    with pytest.raises(NotFoundException):
        sandbox.get_info()


def test_roost_can_lift_the_deadline(server, sbx):
    server.change(sbx.sandbox_id, ttl_s=None)
    sbx.connect()

    assert sbx.get_info().end_at > datetime.now(UTC) + timedelta(days=36500)


@pytest.mark.slow
def test_a_pause_freezes_processes_and_their_timeouts(server, sbx):
    counter = sbx.commands.run(COUNTER, background=True, timeout=0)
    wait_for(lambda: sbx.files.exists("/tmp/ticks"), "the first tick")
    timed = server.run(sbx.sandbox_id, "sleep 100", background=True, timeout_s=3)

    assert sbx.pause()
    assert not sbx.pause()
    assert not sbx.is_running()
    assert sbx.get_info().state == SandboxState.PAUSED
    assert server.call("GET", f"/workspaces/{sbx.sandbox_id}")["expires_at"] is None
    ticks = server.get(sbx.sandbox_id, "/tmp/ticks")
    server.snapshot(sbx.sandbox_id)  # it freezes and thaws too
    server.sh(sbx.sandbox_id, "sleep 3")
    assert server.get(sbx.sandbox_id, "/tmp/ticks") == ticks
    assert server.is_running(sbx.sandbox_id, timed)

    sbx.connect()
    assert counter.pid in [each.pid for each in sbx.commands.list()]
    wait_for(lambda: len(sbx.files.read("/tmp/ticks")) > len(ticks), "more ticks")
    wait_for(lambda: not server.is_running(sbx.sandbox_id, timed), "the timeout")
    assert kept(server, sbx, "resumed") == [True]


@pytest.mark.parametrize("how", ["without memory", "evicted"])
def test_a_resume_that_lost_its_processes_says_so(server, sbx, how):
    sbx.files.write("note", "kept")
    pid = sbx.commands.run("sleep 100", background=True).pid
    sbx.pause(keep_memory=how != "without memory")
    if how == "evicted":
        server.evict(sbx.sandbox_id)

    assert call(server, "GET", f"/sandboxes/{sbx.sandbox_id}").json()["pauseMode"] == "filesystem"
    resumed = call(server, "POST", f"/v2/sandboxes/{sbx.sandbox_id}/connect", json={})
    assert resumed.status_code == 201
    assert resumed.json()["processesLostAt"]
    assert kept(server, sbx, "resumed") == [False]
    assert sbx.files.read("note") == "kept"
    with pytest.raises(NotFoundException, match="lost its processes"):
        sbx.commands.connect(pid)


def test_it_pauses_at_its_deadline_and_traffic_wakes_it_if_it_may(server, make):
    waking, sleeping = make(lifecycle=PAUSES | {"auto_resume": True}), make(lifecycle=PAUSES)
    for each in (waking, sleeping):
        each.set_timeout(1)
    for each in (waking, sleeping):
        wait_for(lambda each=each: each.get_info().state == SandboxState.PAUSED, "the pause")

    stranger = {"E2b-Sandbox-Id": waking.sandbox_id, "X-Access-Token": "wrong"}
    assert call(server, "GET", "/health", headers=stranger).status_code == 401
    assert waking.get_info().state == SandboxState.PAUSED
    assert waking.commands.run("echo awake").stdout == "awake\n"
    assert seconds_left(waking) > 200
    assert not sleeping.is_running()


def test_a_paused_sandbox_is_deleted_after_its_retention(server, sbx):
    path = f"/sandboxes/{sbx.sandbox_id}"
    assert call(server, "PUT", f"{path}/paused-retention", json={"pausedRetentionSeconds": 3600}).is_success
    assert call(server, "GET", path).json()["expiresAt"] is None
    sbx.pause()
    assert call(server, "GET", path).json()["expiresAt"]

    call(server, "PUT", f"{path}/paused-retention", json={"pausedRetentionSeconds": 1})
    wait_for(lambda: server.api.get(f"/workspaces/{sbx.sandbox_id}").status_code == 404, "its deletion")


@pytest.mark.slow
def test_deadlines_and_tokens_hold_across_a_crash(start_server, point_at):
    server = point_at(start_server())
    due, paused = Sandbox.create(lifecycle=PAUSES), Sandbox.create()
    paused.files.write("note", "kept")
    paused.pause()
    due.set_timeout(2)
    server.kill()
    point_at(server.start())

    wait_for(lambda: Sandbox.get_info(due.sandbox_id).state == SandboxState.PAUSED, "the pause")
    again = Sandbox.connect(paused.sandbox_id)
    assert again._envd_access_token == paused._envd_access_token
    assert again.files.read("note") == "kept"
    assert kept(server, paused, "resumed") == [False]


def test_lists_filter_by_any_metadata_and_come_in_pages(server, make):
    metadata = {'a key "with" $.dots&more': "100% = 一百 +"}
    first, second, third = (make(metadata=metadata).sandbox_id for _ in range(3))
    make(metadata={'a key "with" $.dots&more': "other"})
    Sandbox.pause(second)

    def pages(*, order=None, limit=None, **query):
        paginator = Sandbox.list(SandboxQuery(metadata=metadata, **query), limit=limit, order=order)
        while paginator.has_next:
            yield [each.sandbox_id for each in paginator.next_items()]

    assert list(pages(limit=2)) == [[third, second], [first]]
    assert list(pages(limit=2, order="asc")) == [[first, second], [third]]
    assert list(pages(state=[SandboxState.PAUSED])) == [[second]]
    assert list(pages(started_after=Sandbox.get_info(third).started_at)) == [[third]]
    long_ago = datetime.min.replace(tzinfo=timezone(timedelta(hours=10)))
    assert (
        call(server, "GET", "/v2/sandboxes", params={"startedAfter": long_ago.isoformat()}).status_code == 400
    )
    assert list(pages(template="data")) == [[]]
    assert Sandbox.get_info(first).metadata == metadata


def test_a_repeated_creation_makes_one_sandbox(server):
    made = [
        call(server, "POST", "/sandboxes", json={}, headers={"Idempotency-Key": "once"}) for _ in range(2)
    ]

    assert made[0].json() == made[1].json()
    assert Sandbox.kill(made[0].json()["sandboxID"])


def test_metrics_follow_what_is_used(sbx):
    before = sbx.get_metrics()[-1]
    sbx.commands.run("head -c 20000000 /dev/zero > big")
    after = sbx.get_metrics()[-1]

    assert 19e6 < after.disk_used - before.disk_used < 22e6
    assert after.mem_used <= after.mem_total
    assert sbx.get_metrics(end=datetime.now(UTC) - timedelta(hours=1)) == []


@pytest.mark.anyio
async def test_the_async_sdk_goes_through_a_life():
    sandbox = await AsyncSandbox.create(timeout=60)
    await sandbox.files.write("note", "kept")
    assert await sandbox.pause()
    await sandbox.connect()
    [fork] = await sandbox.fork()

    assert (await fork.commands.run("cat note")).stdout == "kept"
    assert await fork.kill()
    assert await sandbox.kill()
