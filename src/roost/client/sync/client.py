# Generated from ../aio/client.py by scripts/unasync. Do not edit.
"""Where every call begins."""

from typing import Self

from roost.client.endpoint import Endpoint
from roost.client.sync.access import Secrets, Tokens
from roost.client.sync.approvals import Approvals
from roost.client.sync.computers import Computers
from roost.client.sync.http import Http
from roost.client.sync.mcp_servers import McpServers
from roost.client.sync.plugins import Plugins
from roost.client.sync.profiles import Profiles
from roost.client.sync.runtimes import Runtimes
from roost.client.sync.sandboxes import SandboxHandle
from roost.client.sync.sessions import RunHandle, SessionHandle
from roost.client.sync.skills import Skills
from roost.client.sync.store import Store
from roost.client.sync.volumes import Volumes
from roost.client.sync.workers import Workers
from roost.client.sync.workspaces import WorkspaceHandle, Workspaces
from roost.schema.sandboxes import System


class Client:
    """A connection to a Roost server.

    Without arguments it uses ROOST_URL and ROOST_TOKEN, or else the server that runs on this machine's data
    folder. A handle only names something on the server: making one sends no request.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._http = Http(Endpoint.find(url, token))
        self.workspaces = Workspaces(self._http)
        self.approvals = Approvals(self._http)
        self.volumes = Volumes(self._http)
        self.tokens = Tokens(self._http)
        self.secrets = Secrets(self._http)
        self.computers = Computers(self._http)
        self.runtimes = Runtimes(self._http)
        self.profiles = Profiles(self._http)
        self.skills = Skills(self._http)
        self.mcp_servers = McpServers(self._http)
        self.plugins = Plugins(self._http)
        self.workers = Workers(self._http)
        self.store = Store(self._http)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    @property
    def url(self) -> str:
        return self._http.url

    def system(self, *, examine: bool = False) -> System:
        """With `examine`, it reports on every backend and not only on the default one."""
        return self._http.call(System, "GET", "/system", params={"examine": examine})

    def workspace(self, id: str) -> WorkspaceHandle:
        """The workspace with this id or name."""
        return WorkspaceHandle(self._http, id)

    def sandbox(self, id: str) -> SandboxHandle:
        """The sandbox of the workspace with this id or name."""
        return SandboxHandle(self._http, id)

    def session(self, id: str) -> SessionHandle:
        return SessionHandle(self._http, id)

    def run(self, id: str) -> RunHandle:
        return RunHandle(self._http, id)
