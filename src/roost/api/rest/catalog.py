"""What a workspace declares."""

from fastapi import APIRouter

from roost.api.access.rules import needs
from roost.api.rest.params import Server
from roost.catalog.catalog import read_catalog
from roost.catalog.overview import overview
from roost.extensions.actions import action_tool
from roost.schema.catalog import WorkspaceCatalog
from roost.tools.builtin import BUILTIN

router = APIRouter(prefix="/workspaces/{workspace}", tags=["workspaces"])


@router.get("/catalog")
@needs("read")
async def get_catalog(server: Server, workspace: str) -> WorkspaceCatalog:
    """Show what the workspace's files declare now, and what is wrong with them. This starts its sandbox."""
    record = await server.workspaces.get(workspace)
    async with server.worker.use(record.id) as sandbox:
        catalog = await read_catalog(sandbox)
    tools = [*BUILTIN, *map(action_tool, catalog.offered(None))]
    return overview(catalog, record.settings.hooks, (tool.info for tool in tools))
