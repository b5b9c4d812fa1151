"""A running sandbox."""

from collections.abc import Awaitable, Callable

from anyio.abc import TaskGroup

from roost.sandbox.activity import Activity
from roost.sandbox.files import Files
from roost.sandbox.link import Link
from roost.sandbox.ports import Ports
from roost.sandbox.processes import Processes
from roost.schema.events import Event
from roost.schema.sandboxes import Environment


class Sandbox:
    def __init__(
        self,
        workspace_id: str,
        link: Link,
        environment: Environment,
        emit: Callable[[Event], None],
        tasks: TaskGroup,
    ) -> None:
        self.id = workspace_id
        self.link = link
        self.tasks = tasks
        """They are cancelled when the sandbox ends. None may be added once it is `ending`."""
        self.environment = environment
        self.paths = environment.paths
        self.isolated = environment.enforced["filesystem"]
        self.activity = Activity(environment.paths.workspace)
        self.files = Files(link, workspace_id, emit, self.activity)
        self.ports = Ports(link)
        self.processes = Processes(link, workspace_id, emit, environment, self.activity, tasks)
        self.on_reconfigure: list[Callable[[], Awaitable[None]]] = []
        """Awaited when its workspace's settings have changed. None may raise, nor wait for the guest."""

    @property
    def ending(self) -> bool:
        return self.processes.ending or bool(self.link.ended)
