"""The sandbox that a request to one of its ports is for."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from roost.api.e2b.lifecycle import Lifecycle
from roost.sandbox.sandbox import Sandbox
from roost.workspaces.e2b import Record

TARGET = "roost.e2b_target"
"""Its key in a request's scope."""


@dataclass(frozen=True)
class Target:
    """It was running when the request came, and the caller has shown its token."""

    record: Record
    lifecycle: Lifecycle

    def use(self) -> AbstractAsyncContextManager[Sandbox]:
        return self.lifecycle.use(self.record.id)

    @property
    def variables(self) -> dict[str, str]:
        """What programs expect to find, beside the workspace's own."""
        return {
            "E2B_SANDBOX": "true",
            "E2B_SANDBOX_ID": self.record.id,
            "E2B_TEMPLATE_ID": self.record.template,
        }

    @property
    def loss(self) -> str | None:
        """For a message about a process that is missing."""
        if (moment := self.record.lost_processes_at) is None:
            return None
        return f"the sandbox lost its processes in a pause, and resumed without them at {moment:%F %T} UTC"


async def _target(connection: HTTPConnection) -> Target:
    target: Target = connection.scope[TARGET]
    return target


Aimed = Annotated[Target, Depends(_target)]
