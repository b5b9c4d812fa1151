# Generated from ../aio/commands.py by scripts/unasync. Do not edit.
"""The part of a sandbox's handle that runs commands.

Defining the models of the whole client takes longer than all else in `roost exec`, which loads only this.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from roost.client import wire
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.client.sync.processes import ProcessHandle, process_events
from roost.schema.base import Page
from roost.schema.commands import CommandResult, Process, ProcessEvent

if TYPE_CHECKING:
    from roost.schema.sandboxes import SandboxStatus


class Commands(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/sandboxes", id)

    def info(self) -> "SandboxStatus":
        from roost.schema.sandboxes import SandboxStatus

        return self._http.call(SandboxStatus, "GET", self._path)

    def exec(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        timeout_s: float | None = None,
    ) -> CommandResult:
        """Run a bash command to its end. Its failure or timeout is a result, not an error."""
        body = wire.given(command=command, cwd=cwd, env=env, stdin=stdin, timeout_s=timeout_s)
        path = f"{self._path}/commands"
        return self._http.call(CommandResult, "POST", path, json=body)

    def stream(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        stdin_open: bool = False,
        timeout_s: float | None = None,
    ) -> AbstractContextManager[Iterator[ProcessEvent]]:
        """Run a command and get all of its output as it comes. Leaving the block early ends the command."""
        body = wire.given(
            command=command, cwd=cwd, env=env, stdin=stdin, stdin_open=stdin_open, timeout_s=timeout_s
        )
        return process_events(self._http, "POST", f"{self._path}/commands", json=body)

    def spawn(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        timeout_s: float | None = None,
    ) -> ProcessHandle:
        """Start a command in the background."""
        body = wire.given(
            command=command, cwd=cwd, env=env, stdin=stdin, timeout_s=timeout_s, background=True
        )
        started = self._http.call(CommandResult, "POST", f"{self._path}/commands", json=body)
        return self.process(started.process_id)

    def process(self, id: str) -> ProcessHandle:
        return ProcessHandle(self._http, f"{self._path}/processes", id)

    def processes(self) -> Iterator[Process]:
        return self._http.items(Page[Process], f"{self._path}/processes")
