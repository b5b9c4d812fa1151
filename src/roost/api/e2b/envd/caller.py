"""Who a request to envd acts as, and where."""

import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from roost.api.e2b.target import Target
from roost.errors import NotFound, RoostError, SandboxLost, Unauthorized
from roost.sandbox.sandbox import Sandbox

_HOMES = {"": "~", "user": "~", "root": "/root"}


@dataclass(frozen=True)
class Caller:
    target: Target
    user: str
    """Empty for the default one."""

    def __post_init__(self) -> None:
        if self.user not in _HOMES:
            raise Unauthorized(
                f"there is no user {self.user[:100]!r}", hint="a sandbox has `user` and `root`"
            )

    @property
    def is_root(self) -> bool:
        return self.user == "root"

    def locate(self, path: str) -> str:
        """E2B's relative paths start at the home, and Roost's at the workspace."""
        if path == "~" or path.startswith("~/"):
            path = path[1:].lstrip("/")
        return posixpath.join(_HOMES[self.user], path) if path else _HOMES[self.user]

    @asynccontextmanager
    async def use(self) -> AsyncIterator[Sandbox]:
        """Whatever fails because the sandbox has gone, or is going, fails with SandboxLost."""
        sandbox = None
        try:
            async with self.target.use() as sandbox:
                yield sandbox
        except RoostError as error:
            if sandbox.ending if sandbox else isinstance(error, NotFound):
                raise ended() from error
            raise


def ended() -> SandboxLost:
    # Given the words "was not found", the SDKs would not ask /health what has become of it.
    return SandboxLost("the sandbox ended before the call did")
