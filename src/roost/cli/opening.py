"""Opening a session for `roost run` and `roost chat`: on which server, in which workspace."""

import os
from pathlib import Path

from typer import BadParameter

from roost.cli import background, terminal
from roost.cli.connect import connect, local_data
from roost.cli.options import SET_A_MODEL
from roost.cli.progress import Waiting
from roost.client.sync.client import Client
from roost.config import load_config
from roost.errors import Busy, Forbidden, NoModel, RoostError
from roost.schema.sessions import Scope, Session

_DECLARATIONS = (".roost", ".openharness")


def insist_on_one_place(workspace: str | None, attach: Path | None) -> None:
    if workspace is not None and attach is not None:
        raise BadParameter("give --workspace or --attach, not both")


def open_session(
    client: Client,
    workspace: str | None,
    attach: Path | None,
    *,
    agent: str | None,
    model: str | None,
    scope: Scope,
) -> Session:
    """In a new workspace, if given neither one nor a folder."""
    _mention_another_model(client)
    if workspace is not None:
        chosen = client.workspace(workspace)
    else:
        may_have_one = model or (attach and any((attach / name).is_dir() for name in _DECLARATIONS))
        if not may_have_one and client.system().model is None:  # a run would say so, but leave a workspace
            raise NoModel("no model is set", hint=SET_A_MODEL)
        chosen = client.workspaces.create() if attach is None else client.workspaces.attach(attach)
    fresh = workspace is None and attach is None
    try:
        with Waiting(None, chosen.sandbox):
            session = chosen.create_session(agent=agent, model=model, scope=scope).info()
    except RoostError:
        if fresh:
            try:
                chosen.delete()
            except Forbidden:  # the first error is the one that helps
                terminal.note(f"the new workspace {chosen.id} stays, since the token may not delete it")
        raise
    if fresh:
        terminal.note(f"working in the new workspace {chosen.id}")
    return session


def insist_on_our_model() -> None:
    """A background server keeps the environment that it started in, perhaps from before a key was set."""
    data = local_data()
    record = data.running_server() if data else None
    if not (data and record and record.background):
        return
    config = load_config()
    if config.model is None or background.has_model_of(data, record, config) or background.retire(data):
        return
    with connect() as client:
        if (theirs := client.system().model) != config.model:
            raise Busy(
                f"the background server has {theirs or 'no model'}, not {config.model}, and is at work",
                hint=f"try again when it is done, or end it: kill {record.pid}",
            )
    terminal.note(
        "the background server is at work, so it keeps the model's key and URL that it started with"
    )


def _mention_another_model(client: Client) -> None:
    if (ours := os.environ.get("ROOST_MODEL")) and (theirs := client.system().model) != ours:
        terminal.note(
            f"the server at {client.url} has {theirs or 'no model'}; ROOST_MODEL counts where it starts"
        )
