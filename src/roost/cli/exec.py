"""`roost exec`, which starts without httpx and pydantic. `roost.client.lean` says why."""

import os
import re
import sys
import threading
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer
from typer.core import TyperCommand

from roost.cli import streams, terminal
from roost.cli.connect import find_or_start
from roost.cli.options import Cwd, WorkspaceArgument, command_line
from roost.cli.progress import Waiting
from roost.client import wire
from roost.client.lean.events import Started
from roost.client.lean.sandbox import LeanProcess, LeanSandbox
from roost.errors import Conflict, NotFound, RoostError

app = Typer()

_TAKEN_AS_PARSED = {"workspace", "command", "cwd", "env", "background"}
_PLAIN_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


class _Unchecked(TyperCommand):
    """Typer imports pydantic to check what it has parsed. Text and a plain number need no check."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, rest, _ = self.make_parser(ctx).parse_args(list(args))
        timeout = given.pop("timeout", "0")
        if given["command"] and given.keys() <= _TAKEN_AS_PARSED and _PLAIN_NUMBER.fullmatch(timeout):
            ctx.params = {**given, "timeout": float(timeout)}
            return rest
        return super().parse_args(ctx, args)  # for `--help`, and whatever may be a mistake


@app.command("exec", cls=_Unchecked)
def execute(
    workspace: WorkspaceArgument,
    command: Annotated[
        list[str], Argument(metavar="-- COMMAND", help="A program and its arguments, or one line for bash.")
    ],
    cwd: Cwd = None,
    env: Annotated[
        list[str] | None, Option("--env", "-e", metavar="NAME[=VALUE]", help="A variable; yours if no value.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="End it after this long; 0 is never.")] = 0,
    background: Annotated[
        bool, Option("--background", "-b", help="Only start it, and print its id.")
    ] = False,
) -> None:
    """Run a command in a workspace, and exit as it does."""
    variables = dict(map(_variable, env or []))
    request = wire.given(command=command_line(command), cwd=cwd, env=variables, timeout_s=timeout)
    try:
        sandbox = LeanSandbox(find_or_start(), workspace)
        if background:
            with Waiting(None, sandbox):
                process = sandbox.spawn(request)
            print(process.id)
            return
        piped = _stdin_is_piped()
        stream = sandbox.stream({**request, "stdin_open": piped})
        with Waiting(None, sandbox) as waiting, stream as events:
            first = next(events)
            waiting.end()
            if isinstance(first, Started) and piped:
                threading.Thread(target=_feed, args=[sandbox.process(first.process_id)], daemon=True).start()
            raise Exit(streams.show(events))
    except RoostError as error:
        terminal.note(str(error))
        raise Exit(streams.ROOST_FAILED) from error


def _stdin_is_piped() -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return False
    return not os.path.samestat(os.fstat(0), os.stat(os.devnull))


def _feed(process: LeanProcess) -> None:
    try:
        streams.forward_stdin(process, close=True)
    except (Conflict, NotFound):
        pass  # like `head`, it has read all that it wants
    except (RoostError, OSError) as error:
        # It must neither wait for ever nor take a part of its input for the whole.
        terminal.note(f"cannot forward stdin: {error}")
        with suppress(RoostError):
            process.kill()


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals and name not in os.environ:
        raise BadParameter(f"{name} is not set here; write {name}=VALUE", param_hint="--env")
    return name, value if equals else os.environ[name]
