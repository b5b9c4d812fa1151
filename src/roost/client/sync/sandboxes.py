# Generated from ../aio/sandboxes.py by scripts/unasync. Do not edit.
"""Sandboxes: where commands and tools execute."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from urllib.parse import quote

from roost.client import wire
from roost.client.sync.desktop import Desktop
from roost.client.sync.files import Files
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http
from roost.client.sync.processes import ProcessHandle, process_events
from roost.client.sync.terminals import Terminal, open_terminal
from roost.schema.base import Page
from roost.schema.catalog import McpServerInfo
from roost.schema.commands import CommandResult, Process, ProcessEvent
from roost.schema.network import NetworkStatus, Port, Preview
from roost.schema.sandboxes import LiveEnvironment, SandboxStatus
from roost.schema.tools import ToolInfo, ToolResult


class SandboxHandle(Handle):
    def __init__(self, http: Http, id: str) -> None:
        super().__init__(http, "/sandboxes", id)
        self.files = Files(http, f"{self._path}/files")
        self.desktop = Desktop(http, f"{self._path}/desktop")

    def info(self) -> SandboxStatus:
        return self._http.call(SandboxStatus, "GET", self._path)

    def start(self) -> SandboxStatus:
        """Start it now. Any use would."""
        return self._http.call(SandboxStatus, "POST", f"{self._path}/start")

    def stop(self) -> SandboxStatus:
        """End its processes. Its files stay, and are in the store unless there is a `checkpoint_error`."""
        return self._http.call(SandboxStatus, "POST", f"{self._path}/stop")

    def evict(self) -> SandboxStatus:
        """Stop it, and leave its files to the store alone. Any use brings them back.

        What root has installed in a container is discarded.
        """
        return self._http.call(SandboxStatus, "DELETE", self._path)

    def abandon(self) -> SandboxStatus:
        """Give up a copy that is out of reach, as on a lost computer, and go on from the last checkpoint."""
        return self._http.call(SandboxStatus, "POST", f"{self._path}/abandon")

    def environment(self) -> LiveEnvironment:
        """What commands find around them: user, mounts, what is writable, tools, limits and their use."""
        return self._http.call(LiveEnvironment, "GET", f"{self._path}/environment")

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

    def terminal(
        self,
        command: str | None = None,
        *,
        cwd: str | None = None,
        process_id: str | None = None,
        offset: int = 0,
        columns: int | None = None,
        rows: int | None = None,
    ) -> AbstractContextManager[Terminal]:
        """Run `command` or a shell on a new terminal, or return to `process_id` past `offset` of its output.

        Leaving the block leaves it running.
        """
        query = wire.given(command=command, cwd=cwd, process=process_id, columns=columns, rows=rows)
        return open_terminal(self._http.endpoint, f"{self._path}/terminal", offset, query)

    def network(self) -> NetworkStatus:
        """Its rules, open connections and overlay. The rules are the workspace's setting `network`."""
        return self._http.call(NetworkStatus, "GET", f"{self._path}/network")

    def connect_overlay(self) -> NetworkStatus:
        """Let it use the overlay that `network.overlay` names. The status says whether that came up."""
        return self._http.call(NetworkStatus, "POST", f"{self._path}/network/connect")

    def disconnect_overlay(self) -> NetworkStatus:
        """Cut its connections through its overlay, and refuse new ones. Other workspaces keep theirs."""
        return self._http.call(NetworkStatus, "POST", f"{self._path}/network/disconnect")

    def ports(self, *, ttl_s: int | None = None) -> Iterator[Port]:
        """The ports on which its commands listen, each with a preview URL that works for `ttl_s`."""
        return self._http.items(Page[Port], f"{self._path}/ports", ttl_s=ttl_s)

    def preview(self, port: int, *, ttl_s: int | None = None) -> Preview:
        """A URL for one port, whether or not anything listens there yet."""
        return self._http.call(Preview, "GET", f"{self._path}/ports/{port:d}", params={"ttl_s": ttl_s})

    def tools(self) -> Iterator[ToolInfo]:
        return self._http.items(Page[ToolInfo], f"{self._path}/tools")

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolResult:
        """Call a tool as a model would. When it cannot do its work, the result is not `ok`."""
        path = f"{self._path}/tools/{wire.segment(name)}"
        return self._http.call(ToolResult, "POST", path, json=arguments)

    def mcp_servers(self) -> Iterator[McpServerInfo]:
        """How each declared or bound MCP server fares. Asking starts none of them."""
        return self._http.items(Page[McpServerInfo], f"{self._path}/mcp-servers")

    def restart_mcp_server(self, name: str) -> McpServerInfo:
        """Start it anew, and wait a little for it. Its pending calls fail."""
        path = f"{self._path}/mcp-servers/{quote(name, safe='')}/restart"  # a file can call it anything
        return self._http.call(McpServerInfo, "POST", path)
