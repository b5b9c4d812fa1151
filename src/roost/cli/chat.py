"""`roost chat`."""

import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Abort, BadParameter, Exit, Option, Typer

from roost.cli import opening, terminal
from roost.cli.connect import connect
from roost.cli.conversation import COMMANDS, Conversation
from roost.cli.options import Agent, Attach, Model, SessionScope, WorkIn
from roost.errors import RoostError

app = Typer()


@app.command()
def chat(
    workspace: WorkIn = None,
    attach: Attach = None,
    session: Annotated[str | None, Option(metavar="ID", help="Go on with this conversation.")] = None,
    agent: Agent = None,
    model: Model = None,
    scope: SessionScope = "shared",
) -> None:
    """Talk with the agent. Ctrl-C cancels a run, Ctrl-D leaves, and /help lists the commands."""
    opening.insist_on_one_place(workspace, attach)
    if session is not None and (attach or agent or model or scope != "shared"):
        raise BadParameter("a session keeps its workspace, agent, model and scope", param_hint="--session")

    opening.insist_on_our_model()
    with connect() as client:
        if session is None:
            opened = opening.open_session(client, workspace, attach, agent=agent, model=model, scope=scope)
        else:
            opened = client.session(session).info()
            if workspace is not None and client.workspace(workspace).info().id != opened.workspace_id:
                raise BadParameter(f"it is not in the workspace {workspace}", param_hint="--session")
        conversation = Conversation(opened)
        on_terminal = bool(sys.stdin and sys.stdin.isatty())
        if on_terminal:
            conversation.introduce(client)
        if session is not None:
            conversation.catch_up(client)
    try:
        status = _talk(conversation) if on_terminal else _read(conversation)
    finally:
        terminal.note(f"to go on: roost chat --session {conversation.session.id}")
    raise Exit(status)


def _talk(conversation: Conversation) -> int:
    from roost.cli.prompt import typed  # slow, and `roost --help` loads this module

    for line in typed(COMMANDS):
        try:
            conversation.take(line)
        except RoostError as error:
            terminal.note(str(error))
        except (KeyboardInterrupt, Abort):
            print(file=sys.stderr)
        except Exit:  # a question was answered with no
            pass
        if conversation.over:
            break
    return 0


def _read(conversation: Conversation) -> int:
    """A script's later lines build on the earlier, so it stops at the first that goes wrong."""
    for line in _piped():
        if (status := conversation.take(line)) or conversation.over:
            return status
    return 0


def _piped() -> Iterator[str]:
    for line in sys.stdin.buffer if sys.stdin else ():
        if text := line.decode("utf-8-sig", errors="replace").rstrip():
            yield text
