"""What a workspace declares."""

from fastapi import APIRouter

from roost.api.access.rules import needs
from roost.api.rest.params import IdempotencyKey, Server
from roost.catalog.catalog import read_catalog
from roost.catalog.overview import overview
from roost.extensions.kits import tools_of
from roost.schema.catalog import WorkspaceCatalog
from roost.schema.sessions import Accepted, NewActionRun

router = APIRouter(prefix="/workspaces/{workspace}", tags=["workspaces"])

_NO_INPUT = NewActionRun()


@router.get("/catalog")
@needs("read")
async def get_catalog(server: Server, workspace: str) -> WorkspaceCatalog:
    """Show what the workspace's files declare now, and what is wrong with them. This starts its sandbox."""
    record = await server.workspaces.get(workspace)
    async with server.worker.use(record.id) as sandbox:
        catalog = await read_catalog(sandbox)
    tools = tools_of(catalog, None)
    return overview(catalog, record.settings.hooks, (tool.info for tool in tools))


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
