"""The parts of the server that routes call."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.types import Scope

from roost.access.vault import Vault
from roost.api.access.visits import Visits
from roost.api.e2b.parts import E2b
from roost.api.previews.access import Previews
from roost.api.routing.hops import HOP
from roost.backends.computers.registry import Computers
from roost.config import Config
from roost.db.database import Database
from roost.engine.engine import Engine
from roost.extensions.kits import Kits
from roost.extensions.mcp.servers import McpServers
from roost.extensions.plugins.knowledge import Knowledge
from roost.extensions.plugins.plugins import Plugins
from roost.extensions.skills.library import Library
from roost.schema.sandboxes import System
from roost.tools.approvals import Approvals
from roost.tools.dispatcher import Dispatcher
from roost.worker.history.history import History
from roost.worker.runtimes.creation import Creation
from roost.worker.runtimes.packages import SharedPackages
from roost.worker.runtimes.runtimes import Runtimes
from roost.worker.volumes import Volumes
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog
from roost.workspaces.profiles import Profiles
from roost.workspaces.records import Workspaces

if TYPE_CHECKING:
    from roost.api.routing.relay import Relay


@dataclass(frozen=True)
class Services:
    config: Config
    db: Database
    workspaces: Workspaces
    log: EventLog
    worker: Worker
    history: History
    dispatcher: Dispatcher
    kits: Kits
    skills: Library
    mcp_servers: McpServers
    plugins: Plugins
    knowledge: Knowledge
    approvals: Approvals
    engine: Engine
    volumes: Volumes
    creation: Creation
    runtimes: Runtimes
    profiles: Profiles
    packages: SharedPackages
    previews: Previews
    e2b: E2b
    visits: Visits
    vault: Vault
    computers: Computers
    system: System
    relay: "Relay | None"
    """In a cluster."""

    def forwarding(self, scope: Scope) -> "Relay | None":
        """None if the request is to be served in this process."""
        return None if HOP in scope else self.relay
