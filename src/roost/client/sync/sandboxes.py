# Generated from ../aio/sandboxes.py by scripts/unasync. Do not edit.
"""Sandboxes: where commands and tools execute."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

from roost.client import wire
from roost.client.endpoint import NO_DEADLINE
from roost.client.sync.files import Files
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.client.sync.processes import ProcessHandle, process_events
from roost.schema.base import Page
from roost.schema.commands import CommandResult, Process, ProcessEvent
from roost.schema.sandboxes import SandboxStatus
from roost.schema.tools import ToolInfo, ToolResult


class SandboxHandle(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/sandboxes", id)
        self.files = Files(http, f"{self._path}/files")

    def info(self) -> SandboxStatus:
        return self._http.call(SandboxStatus, "GET", self._path)

    def start(self) -> SandboxStatus:
        """Start it now. Any use would."""
        return self._http.call(SandboxStatus, "POST", f"{self._path}/start")

    def stop(self) -> SandboxStatus:
        """End its processes. Its files stay."""
        return self._http.call(SandboxStatus, "POST", f"{self._path}/stop")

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
        return self._http.call(CommandResult, "POST", path, json=body, timeout=NO_DEADLINE)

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

    def tools(self) -> Iterator[ToolInfo]:
        return self._http.items(Page[ToolInfo], f"{self._path}/tools")

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolResult:
        """Call a tool as a model would. When it cannot do its work, the result is not `ok`."""
        path = f"{self._path}/tools/{wire.segment(name)}"
        return self._http.call(ToolResult, "POST", path, json=arguments, timeout=NO_DEADLINE)
