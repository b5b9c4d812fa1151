"""Sandboxes that exist."""

from functools import partial
from typing import Annotated, Literal
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, JsonValue

from roost.api.e2b.control import replies, templates
from roost.api.e2b.control.network import Egress
from roost.api.e2b.control.params import Limit, Moment, NextToken, Retention, Server, Timeout, tell_of_more
from roost.api.e2b.control.replies import Listed, Opened
from roost.api.e2b.metrics import Metric
from roost.api.e2b.wire import Wire
from roost.errors import Conflict
from roost.schema.base import MAX_PAGE
from roost.workspaces import e2b

router = APIRouter()


class Connecting(Wire):
    timeout: Timeout = 300
    memory: bool = True
    cpu_count: int | None = None
    memory_mb: int | None = None


class NewTimeout(Wire):
    timeout: Timeout


class Refresh(Wire):
    duration: Timeout = 15


class Pausing(Wire):
    memory: bool = True


class NewRetention(Wire):
    paused_retention_seconds: Retention


@router.get("/v2/sandboxes")
async def list_sandboxes(
    server: Server,
    response: Response,
    metadata: str = "",
    state: Annotated[
        list[Annotated[str, Field(pattern="^(running|paused)(,(running|paused))*$")]], Query()
    ] = [],
    order: Literal["asc", "desc"] = "desc",
    since: Annotated[Moment | None, Query(alias="startedAfter")] = None,
    template: str | None = None,
    cursor: NextToken = None,
    limit: Limit = 100,
) -> list[Listed]:
    states = {word for each in state for word in each.split(",")}
    query = partial(
        e2b.page,
        metadata={unquote(key): unquote(value) for key, value in parse_qsl(metadata, keep_blank_values=True)},
        paused="paused" in states if len(states) == 1 else None,
        template=template and templates.name_of(template),
        since=since,
        newest_first=order == "desc",
        cursor=cursor,
        limit=limit,
    )
    tell_of_more(response, page := await server.db.read(query))
    return [Listed.of(server, each) for each in page.items]


@router.get("/sandboxes")
async def list_running_sandboxes(server: Server, response: Response, metadata: str = "") -> list[Listed]:
    return await list_sandboxes(server, response, metadata, ["running"], limit=MAX_PAGE)


@router.get("/sandboxes/{sandbox_id}")
async def get_sandbox(server: Server, request: Request, sandbox_id: str) -> dict[str, JsonValue]:
    return replies.detail(server, await server.e2b.lifecycle.find(sandbox_id), request)


@router.delete("/sandboxes/{sandbox_id}", status_code=204)
async def kill_sandbox(server: Server, sandbox_id: str) -> None:
    await server.e2b.lifecycle.kill(sandbox_id)


@router.post("/sandboxes/{sandbox_id}/connect")
@router.post("/v2/sandboxes/{sandbox_id}/connect")
async def connect_to_sandbox(
    server: Server, request: Request, response: Response, sandbox_id: str, body: Connecting = Connecting()
) -> Opened:
    limits = {"cpus": body.cpu_count, "memory_mb": body.memory_mb}
    record, resumed = await server.e2b.lifecycle.connect(
        sandbox_id,
        body.timeout,
        memory=body.memory,
        limits={name: each for name, each in limits.items() if each},
    )
    response.status_code = 201 if resumed else 200
    return Opened.of(server, record, request)


@router.post("/sandboxes/{sandbox_id}/resume")
async def resume_sandbox(
    server: Server, request: Request, response: Response, sandbox_id: str, body: Connecting = Connecting()
) -> Opened:
    if not (await server.e2b.lifecycle.find(sandbox_id)).pause:
        raise Conflict(f"sandbox {sandbox_id} is already running", hint="connect to it")
    return await connect_to_sandbox(server, request, response, sandbox_id, body)


@router.post("/sandboxes/{sandbox_id}/pause", status_code=204)
async def pause_sandbox(server: Server, sandbox_id: str, body: Pausing = Pausing()) -> None:
    await server.e2b.lifecycle.pause(sandbox_id, "processes" if body.memory else "files")


@router.post("/sandboxes/{sandbox_id}/timeout", status_code=204)
async def set_timeout(server: Server, sandbox_id: str, body: NewTimeout) -> None:
    await server.e2b.lifecycle.set_timeout(sandbox_id, body.timeout)


@router.post("/sandboxes/{sandbox_id}/refreshes", status_code=204)
async def refresh_sandbox(server: Server, sandbox_id: str, body: Refresh = Refresh()) -> None:
    await server.e2b.lifecycle.set_timeout(sandbox_id, body.duration, at_least=True)


@router.put("/sandboxes/{sandbox_id}/paused-retention", status_code=204)
async def set_retention(server: Server, sandbox_id: str, body: NewRetention) -> None:
    await server.e2b.lifecycle.amend(sandbox_id, {}, retention_s=body.paused_retention_seconds)


@router.put("/sandboxes/{sandbox_id}/network", status_code=204)
async def replace_network_rules(server: Server, sandbox_id: str, body: Egress) -> None:
    before = (await server.e2b.lifecycle.find(sandbox_id)).terms.network or {}
    ingress = {name: value for name, value in before.items() if name not in ("allowOut", "denyOut")}
    await server.e2b.lifecycle.amend(
        sandbox_id,
        {"network": body.setting(body.allow_internet_access)},
        internet=body.allow_internet_access,
        network=ingress | body.as_given(),
    )


@router.get("/sandboxes/{sandbox_id}/metrics")
async def get_metrics(
    server: Server, sandbox_id: str, start: int = 0, end: int | None = None
) -> list[Metric]:
    found = await server.e2b.metrics.of(await server.e2b.lifecycle.find(sandbox_id))
    return [
        each for each in found if start <= each.timestamp_unix and (end is None or each.timestamp_unix <= end)
    ]
