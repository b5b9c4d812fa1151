"""Tool calls that wait for a person."""

from collections.abc import AsyncIterator

from roost.client import wire
from roost.client.aio.http import AsyncHttp
from roost.schema.approvals import Approval, ApprovalStatus
from roost.schema.base import Page


class AsyncApprovals:
    def __init__(self, http: AsyncHttp) -> None:
        self._http = http

    def list(
        self,
        *,
        status: ApprovalStatus | None = "pending",
        workspace: str | None = None,
        session: str | None = None,
    ) -> AsyncIterator[Approval]:
        """Oldest first. With `status=None`, also those that no longer wait."""
        return self._http.items(
            Page[Approval], "/approvals", status=status, workspace=workspace, session=session
        )

    async def get(self, id: str) -> Approval:
        return await self._http.call(Approval, "GET", f"/approvals/{wire.segment(id)}")

    async def approve(self, id: str, *, reason: str | None = None) -> Approval:
        """A `Conflict` if it was denied, has expired or was cancelled."""
        return await self._decide(id, "approve", reason)

    async def deny(self, id: str, *, reason: str | None = None) -> Approval:
        """The model is told the `reason`, and its run goes on."""
        return await self._decide(id, "deny", reason)

    async def _decide(self, id: str, decision: str, reason: str | None) -> Approval:
        body = wire.given(decision=decision, reason=reason)
        return await self._http.call(Approval, "POST", f"/approvals/{wire.segment(id)}", json=body)
