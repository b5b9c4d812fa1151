"""What a workspace declares."""

from fastapi import APIRouter

from roost.api.access.rules import needs
from roost.api.rest.params import IdempotencyKey, MayExecute, Server
from roost.extensions.overview import overview
from roost.schema.catalog import WorkspaceCatalog
from roost.schema.sessions import Accepted, NewActionRun

router = APIRouter(prefix="/workspaces/{workspace}", tags=["workspaces"])

_NO_INPUT = NewActionRun()


@router.get("/catalog")
@needs("read")
async def get_catalog(server: Server, workspace: str, may_execute: MayExecute) -> WorkspaceCatalog:
    """Show what the workspace declares and has bound, and what is wrong with it. This starts its sandbox."""
    return overview(*await server.kits.survey(workspace, may_start=may_execute))


@router.post("/actions/{name}/runs", status_code=202)
@needs("execute")
async def run_action(
    server: Server,
    workspace: str,
    name: str,
    idempotency_key: IdempotencyKey = None,
    body: NewActionRun = _NO_INPUT,
) -> Accepted:
    """Run an action without a model, in a session of its own. Approval rules and hooks apply."""
    workspace_id = await server.worker.id_of(workspace)
    return await server.engine.run_action(workspace_id, name, body, idempotency_key=idempotency_key)
