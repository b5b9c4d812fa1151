"""`roost exec`."""

import os
import select
import shlex
import sys
import threading
import time
from contextlib import suppress
from typing import Annotated, assert_never

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import terminal
from roost.cli.connect import connect
from roost.cli.options import WorkspaceArgument
from roost.client.sync.processes import ProcessHandle
from roost.errors import Conflict, NotFound, RoostError
from roost.schema.commands import Exited, Omitted, Output, Started

app = Typer()

# As timeout(1) has them.
TIMED_OUT = 124
ROOST_FAILED = 125

_BATCH_BYTES = 2**22
_BATCH_S = 0.01


@app.command("exec")
def execute(
    workspace: WorkspaceArgument,
    command: Annotated[
        list[str], Argument(metavar="-- COMMAND", help="A program and its arguments, or one line for bash.")
    ],
    cwd: Annotated[str | None, Option(metavar="DIR", help="Where it starts. [default: /workspace]")] = None,
    env: Annotated[
        list[str] | None, Option("--env", "-e", metavar="NAME[=VALUE]", help="A variable; yours if no value.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="End it after this long; 0 is never.")] = 0,
) -> None:
    """Run a command in a workspace, and exit as it does."""
    line = command[0] if len(command) == 1 else shlex.join(command)
    variables = dict(map(_variable, env or []))
    try:
        raise Exit(_relay(workspace, line, cwd, variables, timeout))
    except RoostError as error:
        terminal.note(str(error))
        raise Exit(ROOST_FAILED) from error


def _relay(workspace: str, line: str, cwd: str | None, env: dict[str, str], timeout_s: float) -> int:
    piped = _stdin_is_piped()
    status = ROOST_FAILED
    # The client is never closed: the thread that forwards stdin may be using it until this process ends.
    sandbox = connect().sandbox(workspace)
    with sandbox.stream(line, cwd=cwd, env=env, stdin_open=piped, timeout_s=timeout_s) as events:
        for event in events:
            match event:
                case Started():
                    if piped:
                        process = sandbox.process(event.process_id)
                        threading.Thread(target=_forward_stdin, args=[process], daemon=True).start()
                case Output():
                    stream = sys.stdout.buffer if event.stream == "stdout" else sys.stderr.buffer
                    stream.write(event.data)
                    stream.flush()
                case Omitted():
                    terminal.note(f"{event.size} bytes of {event.stream} were lost")
                case Exited():
                    status = _report(event)
                case _:
                    assert_never(event)
    return status


def _report(ending: Exited) -> int:
    for remark in filter(None, [ending.cause, ending.hint]):
        terminal.note(remark)
    if ending.timed_out:
        return TIMED_OUT
    return ROOST_FAILED if ending.exit_code is None else ending.exit_code


def _stdin_is_piped() -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return False
    return not os.path.samestat(os.fstat(0), os.stat(os.devnull))


def _forward_stdin(process: ProcessHandle) -> None:
    try:
        while chunk := _read_stdin():
            process.write(chunk)
        process.write(b"", close=True)
    except (Conflict, NotFound):
        pass  # like `head`, it has read all that it wants
    except (RoostError, OSError) as error:
        # It must neither wait for ever nor take a part of its input for the whole.
        terminal.note(f"cannot forward stdin: {error}")
        with suppress(RoostError):
            process.kill()


def _read_stdin() -> bytes:
    """What stdin gives in a short while. A pipe gives 64 KiB at a time, which is too little for a request."""
    select.select([0], [], [])
    batch = bytearray()
    deadline = time.monotonic() + _BATCH_S
    while chunk := os.read(0, _BATCH_BYTES):
        batch += chunk
        left = deadline - time.monotonic()
        if len(batch) >= _BATCH_BYTES or left <= 0 or not select.select([0], [], [], left)[0]:
            break
    return bytes(batch)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals and name not in os.environ:
        raise BadParameter(f"{name} is not set here; write {name}=VALUE", param_hint="--env")
    return name, value if equals else os.environ[name]
