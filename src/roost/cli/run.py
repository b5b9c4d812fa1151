"""`roost run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from roost.cli import opening, watching
from roost.cli.connect import connect
from roost.cli.options import Agent, Attach, Json, Model, SessionScope, WorkIn
from roost.cli.transcript import Transcript
from roost.client import wire
from roost.schema.sessions import Session

app = Typer()


@app.command()
def run(
    task: Annotated[str, Argument(metavar="TASK", help="What the agent should do.")],
    workspace: WorkIn = None,
    attach: Attach = None,
    agent: Agent = None,
    model: Model = None,
    scope: SessionScope = "shared",
    files: Annotated[
        list[Path] | None,
        Option(
            "--file",
            "-f",
            metavar="PATH",
            exists=True,
            dir_okay=False,
            help="Send it along; may be repeated.",
        ),
    ] = None,
    max_steps: Annotated[int | None, Option(metavar="N", min=1, help="Replies of the model.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", min=1, help="In and out together.")] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Not counting the waits for approval.")
    ] = None,
    json: Json = False,
) -> None:
    """Have the agent do a task, and watch it work. Ctrl-C cancels the run."""
    opening.insist_on_one_place(workspace, attach)
    if not task.strip():
        raise BadParameter("it is empty", param_hint="TASK")
    if timeout is not None and not timeout > 0:
        raise BadParameter("it must be over 0", param_hint="--timeout")
    limits = wire.given(max_steps=max_steps, max_tokens=max_tokens, timeout_s=timeout)

    opening.insist_on_our_model()
    with connect() as client:
        session = opening.open_session(client, workspace, attach, agent=agent, model=model, scope=scope)
        show = watching.json_lines() if json else Transcript().show
        watch = watching.Watch(client, show, watching.quiet_wait(client, session.sandbox_id, json=json))
        ended = watch.to_the_end(
            lambda: client.session(session.id).send(task, attachments=files or (), limits=limits)
        )
        watching.sum_up(client.run(ended.id), _advice(session, ended.id))
        raise Exit(watching.exit_code(ended))


def _advice(session: Session, run_id: str) -> str:
    diff = f"`roost diff {session.workspace_id} --run {run_id}`"
    if session.scope == "shared":
        return f"{diff}, or `roost undo {session.workspace_id} --run {run_id}`"
    return f"{diff}; they are in a fork, " + (
        session.sandbox_id if session.scope == "session" else "now gone"
    )
