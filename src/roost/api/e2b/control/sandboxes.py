"""Sandboxes."""

from fastapi import APIRouter, Request

from roost.api.e2b.control import templates
from roost.api.e2b.control.params import Server
from roost.api.e2b.lifecycle import WHILE_RUNNING
from roost.api.e2b.wire import Wire
from roost.api.services import Services
from roost.schema.settings import Settings
from roost.schema.workspaces import NewWorkspace
from roost.workspaces import layers
from roost.workspaces.e2b import Record, Terms

router = APIRouter()


class NewSandbox(Wire):
    template_id: str = "base"
    timeout: float = 300
    env_vars: dict[str, str] = {}
    metadata: dict[str, str] = {}
    memory: bool = True


def _reply(server: Services, record: Record, request: Request) -> dict[str, str]:
    return {
        "sandboxID": record.id,
        "templateID": record.template,
        "clientID": "roost",
        "envdVersion": "0.6.13",
        "envdAccessToken": server.e2b_keys.token("access", record.id),
        "trafficAccessToken": server.e2b_keys.token("traffic", record.id),
        "domain": server.previews.domain_for(request),
    }


@router.post("/sandboxes", status_code=201)
@router.post("/v2/sandboxes", status_code=201)
async def create(server: Server, body: NewSandbox, request: Request) -> dict[str, str]:
    template = await templates.resolve(server, body.template_id)
    backend = server.worker.copies.facilities.planner.backends[server.config.backend]
    own: layers.Layer = WHILE_RUNNING | {
        "ttl_s": 600,
        "env": dict(body.env_vars),
        "root": "root" in backend.abilities,
    }
    settings = Settings.model_validate(layers.overlay(template.settings, own))
    workspace = await server.creation.create(NewWorkspace(runtime=template.runtime, settings=settings))
    record = await server.e2b.adopt(workspace.id, template.id, body.metadata, Terms(timeout_s=body.timeout))
    return _reply(server, record, request)


@router.post("/sandboxes/{sandbox_id}/connect")
@router.post("/v2/sandboxes/{sandbox_id}/connect")
async def connect(server: Server, sandbox_id: str, body: NewSandbox, request: Request) -> dict[str, str]:
    return _reply(server, (await server.e2b.connect(sandbox_id, body.timeout))[0], request)


@router.post("/sandboxes/{sandbox_id}/timeout", status_code=204)
async def set_timeout(server: Server, sandbox_id: str, body: NewSandbox) -> None:
    await server.e2b.set_timeout(sandbox_id, body.timeout)


@router.post("/sandboxes/{sandbox_id}/pause", status_code=204)
async def pause(server: Server, sandbox_id: str, body: NewSandbox | None = None) -> None:
    await server.e2b.pause(sandbox_id, "files" if body and not body.memory else "processes")


@router.delete("/sandboxes/{sandbox_id}", status_code=204)
async def kill(server: Server, sandbox_id: str) -> None:
    await server.e2b.kill(sandbox_id)
