"""Operations on commands and their processes."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import errno
import os
import time

from . import threads
from .channels import Closed
from .crew import in_thread
from .faults import Fault
from .process import Process, newborn_suspect, send_output
from .stdio import Stdio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channels import Channel
    from .keepers import Job
    from .lean import Json
    from .state import Guest


def run(
    guest: Guest,
    channel: Channel,
    *,
    process_id: str,
    command: str,
    path: str,
    env: list[dict[str, str]],
    has_input: bool,
    stdin_open: bool,
    timeout_s: float | None,
    background: bool,
    live: bool,
) -> None:
    """Run `command` in `path`. If `live`, send all output as it comes; else, at exit, what is kept."""
    given = b"".join(channel.chunks()) if has_input else b""
    stdio = Stdio.pipes(with_input=has_input or stdin_open)
    facts = {"id": process_id, "command": command[:2000], "background": background}
    process = launch(guest, facts, ["-c", command], path, guest.environment(*env), stdio, timeout_s)
    try:
        if has_input:
            stdio.turn.acquire()
            in_thread(_feed, stdio, given, not stdin_open)
        if background:
            channel.finish(process.progress())
        else:
            channel.on_close(process.cancel)
            if live:
                channel.tell({})
    except Closed:
        pass
    attend(guest, process, None if background else channel, live=live)


def launch(
    guest: Guest,
    facts: Json,
    arguments: list[str],
    path: str,
    env: dict[str, str],
    stdio: Stdio,
    timeout_s: float | None,
    *,
    root: bool = False,
    program: str | None = None,
) -> Process:
    """Start `program`, or else the shell, with `arguments`. The caller must `attend` the process."""
    facts = {**facts, "terminal": bool(stdio.terminal)}
    try:
        guest.processes.expect(newborn_suspect(facts))
        cwd = guest.tree.locate(path)
        if cwd != guest.tree.root:
            guest.tree.resolve(cwd)
        argv = [program or guest.shell, *arguments]
        if root:
            argv, env = guest.as_root(argv, env)
        job = _start(guest, argv, cwd, env, stdio, root)
    except BaseException:
        guest.processes.give_up(facts["id"])
        stdio.close()
        raise
    finally:
        stdio.close_theirs()
    logs = os.path.join(guest.tree.tmp, ".roost")
    process = Process({**facts, "cwd": cwd}, job, stdio, logs, timeout_s, guest.stamp)
    guest.processes.add(process)
    guest.warden.started()
    return process


def attend(guest: Guest, process: Process, starter: Channel | None = None, *, live: bool = False) -> None:
    """Gather the process's output for as long as anything of it lives, and answer `starter` at its exit."""
    process.run_to_exit(starter if live else None, guest.warden.remark)
    answered = threads.Event()
    if starter and process.running:  # what it left running must not wait for the answer to be read
        in_thread(_answer, guest, process, starter, live, answered)
    elif starter:
        _answer(guest, process, starter, live, answered)
    process.run_to_finish()
    guest.processes.forget_some()
    if starter:
        answered.wait()  # or returning would close the channel with an empty result


def follow(guest: Guest, channel: Channel, *, process_id: str, offsets: list[int]) -> Json:
    """Send output from `offsets` as it comes, until the command exits. The process never waits for this."""
    process = watched(guest, channel, process_id)
    channel.tell({})
    while True:
        with process.changed:
            process.changed.wait_for(
                lambda: (
                    channel.closed
                    or process.ending
                    or any(output.size > offset for output, offset in zip(process.outputs, offsets))
                )
            )
        if channel.closed:
            raise Closed
        progress = _send_since(process, channel, offsets)
        if "exit_code" in progress:
            return progress


def output(guest: Guest, channel: Channel, *, process_id: str, offsets: list[int], wait_s: float) -> Json:
    """Wait for the command's exit, then send what there is from `offsets`."""
    process = watched(guest, channel, process_id)
    with process.changed:
        process.changed.wait_for(lambda: process.ending or channel.closed, wait_s)
    return _send_since(process, channel, offsets)


def wait(guest: Guest, channel: Channel, *, process_id: str) -> Json:
    process = watched(guest, channel, process_id)
    with process.changed:
        process.changed.wait_for(lambda: process.ending or channel.closed)
        return process.progress()


def describe(guest: Guest, channel: Channel, *, process_id: str) -> Json:
    return guest.processes.get(process_id).describe()


def describe_all(guest: Guest, channel: Channel) -> None:
    for process in guest.processes.all():
        channel.tell(process.describe())


def write(guest: Guest, channel: Channel, *, process_id: str, close: bool) -> None:
    process = guest.processes.get(process_id)
    stdio = process.stdio
    with stdio.turn:
        for chunk in channel.chunks():
            process.typed_at = time.time()
            while chunk and not channel.closed:
                chunk = chunk[stdio.write(chunk, 0.5) :]
        if close:
            stdio.close_input()


def signal(guest: Guest, channel: Channel, *, process_id: str, name: str) -> None:
    process = guest.processes.get(process_id)
    if not process.running:
        raise Fault("conflict", f"process {process_id} has already ended", "its output can still be read")
    if name == "SIGKILL":
        process.end("it was sent SIGKILL on request", grace_s=0)
    else:
        process.job.signal(getattr(_signal, name))


def kill(guest: Guest, channel: Channel, *, process_id: str) -> Json:
    process = guest.processes.get(process_id)
    if process.running:
        process.end("it was killed on request")
        with process.changed:
            process.changed.wait_for(lambda: not process.running, 5)
    return process.describe()


def end_largest(guest: Guest, channel: Channel, *, cause: str) -> None:
    if process := guest.processes.largest():
        process.end(cause, grace_s=0)


def end_all(guest: Guest, channel: Channel, *, cause: str, grace_s: float) -> None:
    """Give every process the chance to save its work before the sandbox stops."""
    import threading

    endings = [
        threading.Thread(target=process.end, args=[cause], kwargs={"grace_s": grace_s}, daemon=True)
        for process in guest.processes.running()
    ]
    for ending in endings:
        ending.start()
    deadline = time.monotonic() + grace_s + 1
    for ending in endings:
        ending.join(max(deadline - time.monotonic(), 0))


def _start(guest: Guest, argv: list[str], cwd: str, env: dict[str, str], stdio: Stdio, root: bool) -> Job:
    # A restraint is for good, and a terminal outlives the lack of room.
    restraint = None if stdio.terminal else guest.quota.restraint()
    try:
        return guest.keepers.start(
            argv, cwd, env, stdio.theirs, stdio.terminal, guest.quota.max_file, restraint, root
        )
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise Fault("too_large", "the command and its variables are too long", "use a file") from error
        if error.errno in (errno.EAGAIN, errno.ENOMEM):
            largest = guest.processes.largest()
            raise Fault(
                "busy",
                "the sandbox is at its limit of processes (limits.pids) or of memory",
                f"process {largest.id} has the most; killing it still works" if largest else "try again",
            ) from error
        raise


def _feed(stdio: Stdio, data: bytes, close: bool) -> None:
    try:
        offset = 0
        while offset < len(data):
            offset += stdio.write(data[offset : offset + 65536], 5)
    except Fault:
        pass  # a command need not read its input
    finally:
        if close:
            stdio.close_input()
        stdio.turn.release()


def _answer(guest: Guest, process: Process, starter: Channel, live: bool, answered: threads.Event) -> None:
    try:
        progress = process.progress() if live else _send_since(process, starter, [0, 0])
        starter.finish({**progress, "changes": guest.has_changes()})
    except Closed:
        pass
    finally:
        answered.set()


def watched(guest: Guest, channel: Channel, process_id: str) -> Process:
    process = guest.processes.get(process_id)

    def wake() -> None:
        with process.changed:
            process.changed.notify_all()

    channel.on_close(wake)
    return process


def _send_since(process: Process, channel: Channel, offsets: list[int]) -> Json:
    """Send what is kept from `offsets`, and advance them. Returns the progress at that same moment."""
    with process.changed:
        progress = process.progress()
        pending = [output.since(offset) for output, offset in zip(process.outputs, offsets)]
    for stream, pieces in enumerate(pending):
        for offset, data in pieces:
            send_output(channel, stream, offset, data)
            offsets[stream] = offset + len(data)
    return progress
