"""Snapshots. Each is a runtime, made of a sandbox's workspace and home."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from roost.api.e2b.control import templates
from roost.api.e2b.control.params import Limit, NextToken, Server, tell_of_more
from roost.api.e2b.lifecycle import TIMING
from roost.api.e2b.wire import Wire
from roost.errors import Forbidden
from roost.schema.base import Name, new_id
from roost.schema.runtimes import NewRuntime
from roost.schema.settings import Settings
from roost.workspaces import e2b_snapshots
from roost.workspaces.e2b import Terms
from roost.workspaces.e2b_snapshots import Entry
from roost.workspaces.layers import Layer

router = APIRouter()


class NewSnapshot(Wire):
    name: Annotated[Name, BeforeValidator(lambda name: templates.name_of(str(name)))] | None = None


class Snapshot(Wire):
    snapshot_id: str
    names: list[str]

    @classmethod
    def of(cls, entry: Entry) -> "Snapshot":
        tagged = templates.tagged(entry.runtime)
        return cls(snapshot_id=tagged, names=[tagged] * entry.named)


@router.post("/sandboxes/{sandbox_id}/snapshots", status_code=201)
async def create_snapshot(server: Server, sandbox_id: str, body: NewSnapshot = NewSnapshot()) -> Snapshot:
    record = await server.e2b.lifecycle.find(sandbox_id)
    entry = Entry(body.name or new_id("snapshot"), named=body.name is not None)
    request = NewRuntime(
        name=entry.runtime,
        description=f"A snapshot of sandbox {sandbox_id}",
        settings=_lasting((await server.workspaces.get(sandbox_id)).own_settings, record.terms),
        workspace=sandbox_id,
        home=True,
        replace=await server.db.read(partial(e2b_snapshots.has, runtime=entry.runtime)),
    )
    await server.runtimes.create(request, idempotency_key=None)
    await server.db.write(lambda tx: e2b_snapshots.add(tx, entry, sandbox_id))
    return Snapshot.of(entry)


@router.get("/snapshots")
async def list_snapshots(
    server: Server,
    response: Response,
    sandbox_id: Annotated[str | None, Query(alias="sandboxID")] = None,
    name: str | None = None,
    cursor: NextToken = None,
    limit: Limit = 100,
) -> list[Snapshot]:
    runtime = name and templates.name_of(name)
    page = await server.db.read(
        partial(e2b_snapshots.page, sandbox_id=sandbox_id, runtime=runtime, cursor=cursor, limit=limit)
    )
    tell_of_more(response, page)
    return [Snapshot.of(each) for each in page.items]


@router.delete("/templates/{ref}", status_code=204)
async def delete_snapshot(server: Server, ref: str) -> None:
    name = (await server.runtimes.get(templates.name_of(ref))).name
    if not await server.db.read(partial(e2b_snapshots.has, runtime=name)):
        raise Forbidden(f"{name} is a runtime, not a sandbox's snapshot", hint="use `roost runtime delete`")
    await server.runtimes.delete(name)


def _lasting(own: Layer, terms: Terms) -> Settings:
    """Less what was asked for this one sandbox: its time, its network rules and its volumes."""
    has_rules = terms.internet is not None or bool({"allowOut", "denyOut"} & set(terms.network or ()))
    passing = {*TIMING, *["network"] * has_rules}
    settings = Settings.model_validate({name: value for name, value in own.items() if name not in passing})
    if not terms.volumes:
        return settings
    return settings.model_copy(
        update={"mounts": [each for each in settings.mounts if each.path not in terms.volumes]}
    )
