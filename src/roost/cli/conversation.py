"""What `roost chat` does with a line: send it to the agent, or obey it as a command."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from roost.cli import changes, patches, terminal, watching
from roost.cli.connect import connect
from roost.cli.progress import Waiting
from roost.cli.transcript import Transcript
from roost.client import attachments
from roost.client.sync.client import Client
from roost.client.sync.sessions import RunHandle
from roost.errors import Conflict, InvalidRequest, PathNotFound
from roost.schema.sessions import Run, Session
from roost.schema.snapshots import Rewound

COMMANDS = {
    "/undo [force]": "take back the last run: its files and its part of the conversation",
    "/diff": "show the latest changes that a run made",
    "/retry": "go on with a run that failed or was cancelled",
    "/compact [FOCUS]": "replace the conversation so far with a summary",
    "/attach PATH": "send a local file with the next message",
    "/new": "begin a new conversation in this workspace",
    "/help": "show this",
    "/exit": "leave",
}
_KEYS = {
    "Alt-Enter": "begin a new line; pasted text keeps its lines",
    "Ctrl-C": "cancel the run, or clear the line",
    "Ctrl-D": "leave",
}
_COMMAND = re.compile(r"(/[a-z]+)(?:\s+(.*))?", re.DOTALL)
_RECALLED, _RECALLED_LENGTH = 4, 500
_NAMED = 20


class Conversation:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.over = False
        self._attachments: dict[str, Path] = {}
        self._seq = 0

    def introduce(self, client: Client) -> None:
        session, workspace = self.session, client.workspace(self.session.workspace_id).info()
        facts = [
            workspace.attach or f"workspace {workspace.name}",
            session.agent and f"agent {session.agent}",
            session.model and f"model {session.model}",
            session.scope != "shared" and f"a private fork for each {session.scope}",
        ]
        terminal.note(f"{', '.join(each for each in facts if each)}; /help lists the commands, Ctrl-D leaves")

    def catch_up(self, client: Client) -> None:
        """Recall the last words, and stay with the runs that have not ended."""
        unfinished = [run.id for run in self._runs(client) if run.finished_at is None]
        said = [
            each
            for each in client.session(self.session.id).messages()
            if each.content
            and (each.role == "user" or (each.role == "assistant" and each.run_id not in unfinished))
        ]
        for each in said[-_RECALLED:]:
            text = terminal.clipped(terminal.one_line(" ".join(each.content.split())), _RECALLED_LENGTH)
            line = f"{'you' if each.role == 'user' else 'agent'}: {text}"
            print(terminal.styled(line, sys.stderr, dim=True), file=sys.stderr)
        for run_id in unfinished:
            self._seq = 0  # it was queued before the previous one ended
            self._watch(client, lambda: client.run(run_id))  # noqa: B023 - it is called at once

    def take(self, line: str) -> int:
        """Returns the code with which `roost run` would exit."""
        command = _COMMAND.fullmatch(line.rstrip())
        name, argument = (command[1], command[2] or "") if command else (None, line.strip())
        match name, argument:
            case "/exit" | "/quit", "":
                self.over = True
            case "/help", _:
                terminal.print_table((COMMANDS | _KEYS).items())
            case "/attach", path if path:
                self._attach(path)
            case _:
                with connect() as client:  # anew, since a background server exits while a person thinks
                    return self._ask(client, name, argument)
        return 0

    def _ask(self, client: Client, command: str | None, argument: str) -> int:
        session = client.session(self.session.id)
        match command, argument:
            case None, _:
                files, self._attachments = self._attachments, {}
                return self._watch(client, lambda: session.send(argument, attachments=files))
            case "/compact", _:
                return self._watch(client, lambda: session.compact(argument or None))
            case "/retry", "":
                return self._watch(client, client.run(self._last(client, "retry").id).retry)
            case "/undo", "" | "force":
                self._undo(client, force=bool(argument))
            case "/diff", "":
                self._diff(client)
            case "/new", "":
                self._begin_anew(client)
            case _:
                raise _misuse(command or "")
        return 0

    def _watch(self, client: Client, begin: Callable[[], RunHandle]) -> int:
        waiting = Waiting("working", client.sandbox(self.session.sandbox_id))
        watch = watching.Watch(client, Transcript().show, waiting, self._seq)
        ended = watch.to_the_end(begin)
        self._seq = watch.seq
        watching.sum_up(client.run(ended.id), "/diff" if self.session.scope == "run" else "/diff, or /undo")
        if ended.status == "failed":
            terminal.note("/retry goes on from there")
        return watching.exit_code(ended)

    def _undo(self, client: Client, *, force: bool) -> None:
        last, sandbox_id = self._last(client, "undo"), self.session.sandbox_id

        def rewind(*, dry_run: bool) -> Rewound:
            with Waiting("comparing" if dry_run else "undoing", client.sandbox(sandbox_id)):
                return client.session(self.session.id).rewind(last.id, force=force, dry_run=dry_run)

        planned = rewind(dry_run=True)
        if planned.conflicts and not force:
            named = ", ".join(planned.conflicts[:_NAMED] + ["…"] * (len(planned.conflicts) > _NAMED))
            raise Conflict(
                f"someone else has changed {named}, so nothing was undone",
                hint="`/undo force` reverts those too",
            )
        if sys.stdin.isatty() and (folder := client.workspace(sandbox_id).info().attach):
            changes.agree_to_deletions(folder, lambda: planned)
        what = "the last run" if last.kind == "message" else f"the {last.kind}"
        changes.report(sandbox_id, rewind(dry_run=False), f"took back {what}", dry_run=False, json=False)

    def _diff(self, client: Client) -> None:
        for run in reversed(self._runs(client)):
            differences = client.run(run.id).diff()
            if first := next(differences, None):
                for each in chain([first], differences):
                    patches.show(each, for_people=True)
                return
        terminal.note("no run of this conversation has changed a file")

    def _attach(self, typed: str) -> None:
        path = _local_file(typed)
        wanted = self._attachments | {path.name: path}
        attachments.encoded(wanted)  # better refused now than with the message
        self._attachments = wanted
        terminal.note(f"the next message takes along {', '.join(wanted)}")

    def _begin_anew(self, client: Client) -> None:
        old = self.session
        workspace = client.workspace(old.workspace_id)
        with Waiting(None, workspace.sandbox):
            self.session = workspace.create_session(agent=old.agent, model=old.model, scope=old.scope).info()
        self._attachments = {}
        terminal.note(f"a new conversation; to go back: roost chat --session {old.id}")

    def _runs(self, client: Client) -> list[Run]:
        return [run for run in client.session(self.session.id).runs() if not run.rewound]

    def _last(self, client: Client, verb: str) -> Run:
        if runs := self._runs(client):
            return runs[-1]
        raise Conflict(f"this conversation has no run to {verb}")


def _local_file(typed: str) -> Path:
    """A terminal quotes the path of a file that is dropped on it."""
    try:
        unquoted = shlex.split(typed)
    except ValueError:
        unquoted = []
    for spelling in [typed, *unquoted] if len(unquoted) == 1 else [typed]:
        if os.path.isfile(path := os.path.expanduser(spelling)):
            return Path(path)
    raise PathNotFound(f"{typed} is not a file on this machine")


def _misuse(command: str) -> InvalidRequest:
    usages = {usage.split()[0]: usage for usage in COMMANDS}
    if command in usages:
        return InvalidRequest(f"usage: {usages[command]}")
    near = get_close_matches(command, usages, n=1)
    hint = f"did you mean {near[0]}?" if near else "/help lists them; to send it as it is, begin with a space"
    return InvalidRequest(f"there is no command {command}", hint=hint)
