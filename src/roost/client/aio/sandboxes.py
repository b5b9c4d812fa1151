"""Sandboxes: where commands and tools execute."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from urllib.parse import quote

from roost.client import wire
from roost.client.aio.desktop import AsyncDesktop
from roost.client.aio.files import AsyncFiles
from roost.client.aio.handle import AsyncHandle
from roost.client.aio.http import AsyncHttp
from roost.client.aio.processes import AsyncProcessHandle, process_events
from roost.client.aio.terminals import AsyncTerminal, open_terminal
from roost.schema.base import Page
from roost.schema.catalog import McpServerInfo
from roost.schema.commands import CommandResult, Process, ProcessEvent
from roost.schema.network import NetworkStatus, Port, Preview
from roost.schema.sandboxes import LiveEnvironment, SandboxStatus
from roost.schema.tools import ToolInfo, ToolResult


class AsyncSandboxHandle(AsyncHandle):
    def __init__(self, http: AsyncHttp, id: str) -> None:
        super().__init__(http, "/sandboxes", id)
        self.files = AsyncFiles(http, f"{self._path}/files")
        self.desktop = AsyncDesktop(http, f"{self._path}/desktop")

    async def info(self) -> SandboxStatus:
        return await self._http.call(SandboxStatus, "GET", self._path)

    async def start(self) -> SandboxStatus:
        """Start it now. Any use would."""
        return await self._http.call(SandboxStatus, "POST", f"{self._path}/start")

    async def stop(self) -> SandboxStatus:
        """End its processes. Its files stay, and are in the store unless there is a `checkpoint_error`."""
        return await self._http.call(SandboxStatus, "POST", f"{self._path}/stop")

    async def evict(self) -> SandboxStatus:
        """Stop it, and leave its files to the store alone. Any use brings them back.

        What root has installed in a container is discarded.
        """
        return await self._http.call(SandboxStatus, "DELETE", self._path)

    async def abandon(self) -> SandboxStatus:
        """Give up a copy that is out of reach, as on a lost computer, and go on from the last checkpoint."""
        return await self._http.call(SandboxStatus, "POST", f"{self._path}/abandon")

    async def environment(self) -> LiveEnvironment:
        """What commands find around them: user, mounts, what is writable, tools, limits and their use."""
        return await self._http.call(LiveEnvironment, "GET", f"{self._path}/environment")

    async def exec(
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
        return await self._http.call(CommandResult, "POST", path, json=body)

    def stream(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        stdin_open: bool = False,
        timeout_s: float | None = None,
    ) -> AbstractAsyncContextManager[AsyncIterator[ProcessEvent]]:
        """Run a command and get all of its output as it comes. Leaving the block early ends the command."""
        body = wire.given(
            command=command, cwd=cwd, env=env, stdin=stdin, stdin_open=stdin_open, timeout_s=timeout_s
        )
        return process_events(self._http, "POST", f"{self._path}/commands", json=body)

    async def spawn(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        timeout_s: float | None = None,
    ) -> AsyncProcessHandle:
        """Start a command in the background."""
        body = wire.given(
            command=command, cwd=cwd, env=env, stdin=stdin, timeout_s=timeout_s, background=True
        )
        started = await self._http.call(CommandResult, "POST", f"{self._path}/commands", json=body)
        return self.process(started.process_id)

    def process(self, id: str) -> AsyncProcessHandle:
        return AsyncProcessHandle(self._http, f"{self._path}/processes", id)

    def processes(self) -> AsyncIterator[Process]:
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
    ) -> AbstractAsyncContextManager[AsyncTerminal]:
        """Run `command` or a shell on a new terminal, or return to `process_id` past `offset` of its output.

        Leaving the block leaves it running.
        """
        query = wire.given(command=command, cwd=cwd, process=process_id, columns=columns, rows=rows)
        return open_terminal(self._http.endpoint, f"{self._path}/terminal", offset, query)

    async def network(self) -> NetworkStatus:
        """Its rules, open connections and overlay. The rules are the workspace's setting `network`."""
        return await self._http.call(NetworkStatus, "GET", f"{self._path}/network")

    async def connect_overlay(self) -> NetworkStatus:
        """Let it use the overlay that `network.overlay` names. The status says whether that came up."""
        return await self._http.call(NetworkStatus, "POST", f"{self._path}/network/connect")

    async def disconnect_overlay(self) -> NetworkStatus:
        """Cut its connections through its overlay, and refuse new ones. Other workspaces keep theirs."""
        return await self._http.call(NetworkStatus, "POST", f"{self._path}/network/disconnect")

    def ports(self, *, ttl_s: int | None = None) -> AsyncIterator[Port]:
        """The ports on which its commands listen, each with a preview URL that works for `ttl_s`."""
        return self._http.items(Page[Port], f"{self._path}/ports", ttl_s=ttl_s)

    async def preview(self, port: int, *, ttl_s: int | None = None) -> Preview:
        """A URL for one port, whether or not anything listens there yet."""
        return await self._http.call(Preview, "GET", f"{self._path}/ports/{port:d}", params={"ttl_s": ttl_s})

    def tools(self) -> AsyncIterator[ToolInfo]:
        return self._http.items(Page[ToolInfo], f"{self._path}/tools")

    async def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolResult:
        """Call a tool as a model would. When it cannot do its work, the result is not `ok`."""
        path = f"{self._path}/tools/{wire.segment(name)}"
        return await self._http.call(ToolResult, "POST", path, json=arguments)

    def mcp_servers(self) -> AsyncIterator[McpServerInfo]:
        """How each declared or bound MCP server fares. Asking starts none of them."""
        return self._http.items(Page[McpServerInfo], f"{self._path}/mcp-servers")

    async def restart_mcp_server(self, name: str) -> McpServerInfo:
        """Start it anew, and wait a little for it. Its pending calls fail."""
        path = f"{self._path}/mcp-servers/{quote(name, safe='')}/restart"  # a file can call it anything
        return await self._http.call(McpServerInfo, "POST", path)
