"""Where every call begins."""

from typing import Self

from roost.client.aio.access import AsyncSecrets, AsyncTokens
from roost.client.aio.approvals import AsyncApprovals
from roost.client.aio.computers import AsyncComputers
from roost.client.aio.http import AsyncHttp
from roost.client.aio.mcp_servers import AsyncMcpServers
from roost.client.aio.plugins import AsyncPlugins
from roost.client.aio.profiles import AsyncProfiles
from roost.client.aio.runtimes import AsyncRuntimes
from roost.client.aio.sandboxes import AsyncSandboxHandle
from roost.client.aio.sessions import AsyncRunHandle, AsyncSessionHandle
from roost.client.aio.skills import AsyncSkills
from roost.client.aio.store import AsyncStore
from roost.client.aio.volumes import AsyncVolumes
from roost.client.aio.workers import AsyncWorkers
from roost.client.aio.workspaces import AsyncWorkspaceHandle, AsyncWorkspaces
from roost.client.endpoint import Endpoint
from roost.schema.sandboxes import System


class AsyncClient:
    """A connection to a Roost server.

    Without arguments it uses ROOST_URL and ROOST_TOKEN, or else the server that runs on this machine's data
    folder. A handle only names something on the server: making one sends no request.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._http = AsyncHttp(Endpoint.find(url, token))
        self.workspaces = AsyncWorkspaces(self._http)
        self.approvals = AsyncApprovals(self._http)
        self.volumes = AsyncVolumes(self._http)
        self.tokens = AsyncTokens(self._http)
        self.secrets = AsyncSecrets(self._http)
        self.computers = AsyncComputers(self._http)
        self.runtimes = AsyncRuntimes(self._http)
        self.profiles = AsyncProfiles(self._http)
        self.skills = AsyncSkills(self._http)
        self.mcp_servers = AsyncMcpServers(self._http)
        self.plugins = AsyncPlugins(self._http)
        self.workers = AsyncWorkers(self._http)
        self.store = AsyncStore(self._http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    @property
    def url(self) -> str:
        return self._http.url

    async def system(self, *, examine: bool = False) -> System:
        """With `examine`, it reports on every backend and not only on the default one."""
        return await self._http.call(System, "GET", "/system", params={"examine": examine})

    def workspace(self, id: str) -> AsyncWorkspaceHandle:
        """The workspace with this id or name."""
        return AsyncWorkspaceHandle(self._http, id)

    def sandbox(self, id: str) -> AsyncSandboxHandle:
        """The sandbox of the workspace with this id or name."""
        return AsyncSandboxHandle(self._http, id)

    def session(self, id: str) -> AsyncSessionHandle:
        return AsyncSessionHandle(self._http, id)

    def run(self, id: str) -> AsyncRunHandle:
        return AsyncRunHandle(self._http, id)
