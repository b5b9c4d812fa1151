# Generated from ../aio/approvals.py by scripts/unasync. Do not edit.
"""Tool calls that wait for a person."""

from collections.abc import Iterator

from roost.client import wire
from roost.client.sync.http import Http
from roost.schema.approvals import Approval, ApprovalStatus
from roost.schema.base import Page


class Approvals:
    def __init__(self, http: Http) -> None:
        self._http = http

    def list(
        self,
        *,
        status: ApprovalStatus | None = "pending",
        workspace: str | None = None,
        session: str | None = None,
    ) -> Iterator[Approval]:
        """Oldest first. With `status=None`, also those that no longer wait."""
        return self._http.items(
            Page[Approval], "/approvals", status=status, workspace=workspace, session=session
        )

    def get(self, id: str) -> Approval:
        return self._http.call(Approval, "GET", f"/approvals/{wire.segment(id)}")

    def approve(self, id: str, *, reason: str | None = None) -> Approval:
        """A `Conflict` if it was denied, has expired or was cancelled."""
        return self._decide(id, "approve", reason)

    def deny(self, id: str, *, reason: str | None = None) -> Approval:
        """The model is told the `reason`, and its run goes on."""
        return self._decide(id, "deny", reason)

    def _decide(self, id: str, decision: str, reason: str | None) -> Approval:
        body = wire.given(decision=decision, reason=reason)
        return self._http.call(Approval, "POST", f"/approvals/{wire.segment(id)}", json=body)
