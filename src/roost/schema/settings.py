"""A workspace's settings: whatever grants or guards power, and so changes only through the API."""

from typing import Literal

from roost.schema.base import Input, Variables

BackendName = Literal["bubblewrap", "host"]


class Settings(Input):
    backend: BackendName | None = None
    """How the sandbox is isolated. The server's default when null."""
    env: Variables = {}
    """Variables for every command. In `PATH`, `$PATH` stands for the sandbox's own."""
    protect_git: bool = True
    """Keep an attached project's `.git/hooks` and `.git/config` read-only, since the host executes them."""
