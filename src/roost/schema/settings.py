"""A workspace's settings: whatever grants or guards power, and so changes only through the API."""

from typing import Literal

from pydantic import Field

from roost.schema.base import Input, Variables
from roost.schema.limits import Limits
from roost.schema.mounts import Mount, WorkspacePath
from roost.schema.network import Network

BackendName = Literal["bubblewrap", "host"]


class Settings(Input):
    backend: BackendName | None = None
    """How the sandbox is isolated. The server's default when null."""
    limits: Limits = Limits()
    env: Variables = {}
    """Variables for every command. In `PATH`, `$PATH` stands for the sandbox's own."""
    read_only: list[WorkspacePath] = Field([], max_length=64)
    """Files and folders of the workspace that nothing in the sandbox can change, move or delete."""
    hidden: list[WorkspacePath] = Field([], max_length=64)
    """Files and folders of the workspace whose content the sandbox cannot reach."""
    mounts: list[Mount] = Field([], max_length=32)
    network: Network = Network()
    protect_git: bool = True
    """Keep an attached project's `.git/hooks` and `.git/config` read-only, since the host executes them."""
