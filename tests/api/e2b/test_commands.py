import asyncio
import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    Sandbox,
    SandboxException,
    TimeoutException,
)

from tests.support.sites import EVERY
from tests.support.slow import slow_but_first
from tests.support.waiting import eventually, wait_for


def out(sandbox, command, **options):
    return sandbox.commands.run(command, **options).stdout.strip()


def pids(sandbox):
    return [each.pid for each in sandbox.commands.list()]


def test_a_command_runs_as_on_e2b_and_shows_in_roost(server, make):
    sbx = make(envs={"A": "the sandbox's", "B": "the sandbox's"})
    said = out(sbx, 'echo "$PWD $USER $E2B_SANDBOX_ID $A $B"; cat', envs={"B": "é"})
    assert said == f"/home/user user {sbx.sandbox_id} the sandbox's é"
    assert out(sbx, "mkdir sub; (sleep 0.1; echo late) &") == "late"
    assert out(sbx, "pwd", cwd="sub", user="user") == "/home/user/sub"
    with pytest.raises(CommandExitException) as failed:
        sbx.commands.run(command := "echo no >&2; echo > /workspace/made; exit 3")
    assert (failed.value.exit_code, failed.value.stderr, failed.value.error) == (3, "no\n", "exit status 3")
    with pytest.raises(InvalidArgumentException, match="nowhere does not exist"):
        sbx.commands.run("true", cwd="nowhere")
    with pytest.raises(AuthenticationException, match="no user 'nobody'"):
        sbx.commands.run("true", user="nobody")

    assert command in [
        each["command"] for each in server.call("GET", f"/sandboxes/{sbx.sandbox_id}/processes")["items"]
    ]
    wait_for(
        lambda: (
            (command, 3) in [(e["command"], e["exit_code"]) for e in server.events(sbx.sandbox_id, "command")]
        )
    )

    def blamed():
        return [
            snapshot["actors"][place]["command"]
            for snapshot in server.snapshots(sbx.sandbox_id)
            for file in snapshot["files"]
            if file["path"] == "made"
            for place in file["by"]
        ]

    assert command in wait_for(blamed, "a checkpoint")


def test_root_is_root_where_the_sandbox_has_it(server, sbx):
    if server.call("GET", f"/workspaces/{sbx.sandbox_id}")["settings"]["root"]:
        assert sbx.files.write("mine", "1", user="root").path == "/root/mine"
        assert out(sbx, "id -u; pwd; cat mine", user="root").split() == ["0", "/root", "1"]
    else:
        with pytest.raises(SandboxException, match="has no root"):
            sbx.commands.run("true", user="root", cwd="/tmp")


def test_every_reader_gets_all_output_however_late_it_reads(sbx):
    first = sbx.commands.run("read; seq 2000000", background=True, stdin=True)
    second = sbx.commands.connect(first.pid)
    first.send_stdin("\n")
    expected = "".join(f"{number}\n" for number in range(1, 2000001))

    wait_for(
        lambda: out(sbx, "ps -o state= -C seq || echo gone") in ("S", "gone"), "it to wait for its readers"
    )
    with ThreadPoolExecutor() as pool:
        assert [each.stdout == expected for each in pool.map(lambda it: it.wait(), (first, second))] == [
            True
        ] * 2
    assert sbx.commands.connect(first.pid).wait().exit_code == 0


def test_a_process_outlives_its_client_and_a_pause_but_not_its_deadline(sbx):
    reader = sbx.commands.run("sha256sum", background=True, stdin=True, envs={"A": "1"}, cwd="/tmp")
    reader.disconnect()
    sbx.pause()
    sbx.connect()
    (listed,) = sbx.commands.list()
    assert (listed.pid, listed.args[-1], listed.envs, listed.cwd) == (
        reader.pid,
        "sha256sum",
        {"A": "1"},
        "/tmp",
    )
    again = sbx.commands.connect(reader.pid)
    sbx.commands.send_stdin(reader.pid, data := bytes(range(256)) * 4000)
    sbx.commands.close_stdin(reader.pid)
    assert again.wait().stdout.split()[0] == hashlib.sha256(data).hexdigest()

    with pytest.raises(TimeoutException):
        sbx.commands.run("sleep 600", timeout=0.3)
    wait_for(lambda: not pids(sbx), "the deadline to end it")


def test_a_kill_is_for_the_one_pid(sbx):
    parent = sbx.commands.run("sleep 600 >/dev/null 2>&1 & echo $$ $!; wait", background=True)
    own, child = next(iter(parent))[0].split()
    assert int(own) == parent.pid
    with pytest.raises(SandboxException, match="`stdin` set to true"):
        parent.send_stdin("x")
    assert parent.kill()
    with pytest.raises(CommandExitException) as killed:
        sbx.commands.connect(parent.pid).wait()
    assert killed.value.exit_code == -1
    assert killed.value.error.startswith("signal: killed")
    assert not parent.kill()
    sbx.commands.run(f"kill -0 {child}")


def test_the_loss_of_a_sandbox_or_of_its_processes_is_told(sbx):
    boot_id = sbx.files.read("/proc/sys/kernel/random/boot_id")
    assert out(sbx, "cat /proc/sys/kernel/random/boot_id") == boot_id.strip()
    lost = sbx.commands.run("sleep 600", background=True)
    sbx.pause(keep_memory=False)
    with pytest.raises(TimeoutException):
        lost.wait()
    sbx.connect()
    assert sbx.files.read("/proc/sys/kernel/random/boot_id") != boot_id
    with pytest.raises(NotFoundException, match="lost its processes"):
        sbx.commands.connect(lost.pid)

    running = sbx.commands.run("trap 'exit 0' TERM; sleep 600 & wait", background=True)
    sbx.kill()
    with pytest.raises(TimeoutException, match="killed or reached its end of life"):
        running.wait()
    assert not sbx.is_running()


def test_a_terminal_is_typed_at_and_resized(sbx):
    async def session():
        sandbox, screen = await AsyncSandbox.connect(sbx.sandbox_id), bytearray()

        async def shows(text):
            return text in screen

        terminal = await sandbox.pty.create(PtySize(rows=24, cols=80), on_data=screen.extend)
        await sandbox.pty.send_stdin(terminal.pid, b"stty size; printf '\\377%s\\n' $TERM\n")
        await eventually(lambda: shows(b"24 80\r\n\xffxterm-256color"))
        await sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=100))
        await sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
        assert (await terminal.wait()).exit_code == 0
        assert b"30 100" in screen

    asyncio.run(session())


@pytest.mark.parametrize("kind", slow_but_first(EVERY))
@pytest.mark.slow
def test_commands_files_and_watches_work_on_every_backend(site, kind, point_at):
    point_at(site(kind))
    with Sandbox.create() as sbx:
        assert sbx.files.make_dir("in")
        watch = sbx.files.watch_dir("in")
        written = sbx.files.write("in/a", "text")
        assert out(sbx, "cat in/a; cp in/a b; echo; echo $HOME/in/a").split() == ["text", written.path]
        assert sbx.files.read("/home/roost/b" if kind == "e2b" else "/home/user/b") == "text"
        assert [each.name for each in sbx.files.list("in")] == ["a"]
        assert {event.name for event in watch.get_new_events()} == {"a"}
