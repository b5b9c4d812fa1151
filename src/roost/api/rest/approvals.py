"""Tool calls that wait for a person."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query

from roost.access.grants import within
from roost.api.access.rules import NO_WORKSPACE, needs, row_in
from roost.api.rest.params import DEFAULT_PAGE, Caller, Cursor, Limit, Server
from roost.db.tables import approvals, workspaces
from roost.schema.approvals import Approval, ApprovalStatus, Decision
from roost.schema.base import Name, Page

router = APIRouter(prefix="/approvals", tags=["approvals"])

_APPROVAL = row_in(approvals, "approval_id", "approval")


@router.get("")
@needs("read", of=NO_WORKSPACE)
async def list_approvals(
    server: Server,
    caller: Caller,
    status: ApprovalStatus | None = None,
    workspace: Annotated[Name | None, Query(description="An id or a name.")] = None,
    session: Name | None = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE,
) -> Page[Approval]:
    """List the calls that have had to ask, oldest first."""
    wanted = [within(caller, approvals.c.workspace_id)]
    if status:
        wanted.append(approvals.c.status == status)
    if workspace:
        named = (workspaces.c.id == workspace) | (workspaces.c.name == workspace)
        wanted.append(approvals.c.workspace_id.in_(sa.select(workspaces.c.id).where(named)))
    if session:
        wanted.append(approvals.c.session_id == session)
    return await server.approvals.page(*wanted, cursor=cursor, limit=limit)


@router.get("/{approval_id}")
@needs("read", of=_APPROVAL)
async def get_approval(server: Server, approval_id: str) -> Approval:
    """Show the exact call."""
    return await server.approvals.get(approval_id)


@router.post("/{approval_id}")
@needs("approve", of=_APPROVAL)
async def decide_approval(server: Server, approval_id: str, body: Decision) -> Approval:
    """Approve or deny a call that waits. Saying the same again does no harm."""
    return await server.approvals.decide(approval_id, body)
