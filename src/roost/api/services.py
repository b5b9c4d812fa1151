"""The parts of the server that routes call."""

from dataclasses import dataclass

from roost.api.previews.access import Previews
from roost.config import Config
from roost.engine.engine import Engine
from roost.schema.sandboxes import System
from roost.tools.dispatcher import Dispatcher
from roost.worker.volumes import Volumes
from roost.worker.worker import Worker
from roost.workspaces.events import EventLog
from roost.workspaces.records import Workspaces


@dataclass(frozen=True)
class Services:
    config: Config
    workspaces: Workspaces
    log: EventLog
    worker: Worker
    dispatcher: Dispatcher
    engine: Engine
    volumes: Volumes
    previews: Previews
    system: System
