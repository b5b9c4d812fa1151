import anyio
import httpx2
import pytest

from roost import AsyncClient, Exited, InvalidRequest, NotFound, Output, RoostError, Started
from tests.support.waiting import eventually, wait_for


def test_a_commands_failure_is_a_result(sandbox):
    result = sandbox.exec("cat; echo $A $PWD >&2; exit 3", stdin="in", env={"A": "a"}, cwd="/tmp")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "in", "a /tmp\n")
    assert sandbox.exec("sleep 600", timeout_s=0.1).timed_out


@pytest.mark.parametrize(
    "arguments", [{"command": ""}, {"command": "\udcff"}, {"command": "ls", "timeout_s": -1}]
)
def test_a_bad_argument_is_an_invalid_request(sandbox, arguments):
    with pytest.raises(InvalidRequest):
        sandbox.exec(**arguments)


def test_a_stream_gives_exact_bytes_between_its_start_and_its_exit(sandbox):
    with sandbox.stream(r"printf 'a\377\r\n\342\200\250'") as events:
        first, *middle, last = events
    assert isinstance(first, Started)
    assert b"".join(event.data for event in middle) == b"a\xff\r\n\xe2\x80\xa8"
    assert isinstance(last, Exited)


def test_leaving_a_stream_ends_its_command(sandbox):
    with sandbox.stream("sleep 600") as events:
        process = sandbox.process(next(events).process_id)
        assert process.info().running
    wait_for(lambda: not process.info().running, "the command to end")


def test_a_stream_whose_sandbox_stops_never_looks_like_success(sandbox):
    with sandbox.stream("sleep 600") as events:
        next(events)
        assert sandbox.stop().state == "stopped"
        try:
            assert list(events)[-1].exit_code
        except RoostError as error:
            assert error.code == "sandbox_lost"  # noqa: PT017


def test_the_callers_own_http_error_passes_through_a_stream_unchanged(sandbox):
    with pytest.raises(httpx2.ConnectError), sandbox.stream("true"):
        raise httpx2.ConnectError("another server")


def test_a_background_process_takes_input_and_is_read_from_an_offset(sandbox):
    process = sandbox.spawn("cat")
    process.write("one ")
    seen = wait_for(lambda: (output := process.output()).stdout and output)
    process.write(iter([b"two", b" three"]), close=True)
    rest = process.output(stdout_offset=seen.stdout_offset, wait_s=30)
    assert (seen.stdout, rest.stdout, rest.exit_code) == ("one ", "two three", 0)
    with process.follow(stdout_offset=4) as events:
        assert "".join(event.text for event in events if isinstance(event, Output)) == "two three"


def test_processes_are_listed_signalled_and_killed(sandbox):
    signalled, killed = sandbox.spawn("sleep 600"), sandbox.spawn("sleep 600")
    assert {process.id for process in sandbox.processes()} == {signalled.id, killed.id}
    signalled.signal("SIGUSR1")
    assert signalled.output(wait_s=30).signal == "SIGUSR1"
    assert not killed.kill().running


def test_tools(sandbox):
    assert "grep" in {tool.name for tool in sandbox.tools()}
    assert sandbox.call_tool("write", {"path": "a.txt", "content": "needle"}).ok
    assert not sandbox.call_tool("read", {"path": "absent"}).ok
    with pytest.raises(NotFound):
        sandbox.call_tool("teleport", {})


@pytest.mark.anyio
async def test_async_calls_run_side_by_side_and_cancelling_one_ends_its_command(server, workspace):
    async def alive():
        return [process async for process in sandbox.processes() if process.running]

    async def none_alive():
        return not await alive()

    async def watch():
        async with sandbox.stream("sleep 600") as events:
            async for _ in events:
                pass

    async with AsyncClient(server.url, server.token) as client:
        sandbox = client.sandbox(workspace)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            await eventually(alive)
            assert (await sandbox.exec("echo meanwhile")).stdout == "meanwhile\n"
            tasks.cancel_scope.cancel()
        await eventually(none_alive)
