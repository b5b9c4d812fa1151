"""Templates. Each is a runtime, or a workspace's snapshot: `WORKSPACE@SNAPSHOT`."""

from typing import NamedTuple

from fastapi import APIRouter, Response

from roost.api.e2b.control.params import Server
from roost.api.e2b.failures import not_offered
from roost.api.services import Services
from roost.errors import NotFound
from roost.workspaces.ids import houses_a_plugin
from roost.workspaces.layers import Layer
from roost.workspaces.records import missing

router = APIRouter()

_TAG = ":default"
_INSTEAD = "make a runtime: `roost runtime create NAME --setup COMMAND`; its name works as a template"


class Template(NamedTuple):
    id: str
    settings: Layer
    """Those that a sandbox of it begins with."""
    workspace: str | None = None
    snapshot: str | None = None
    """Both are set unless it is the runtime called `id`."""


def name_of(ref: str) -> str:
    return ref.removesuffix(_TAG)


def tagged(name: str) -> str:
    return name + _TAG


async def resolve(server: Services, ref: str) -> Template:
    workspace, at, snapshot = ref.partition("@")
    if at:
        if houses_a_plugin(workspace):
            raise missing(workspace)
        return Template(ref, (await server.workspaces.get(workspace)).own_settings, workspace, snapshot)
    try:
        runtime = await server.runtimes.get(name_of(ref))
    except NotFound:
        raise NotFound(f"template {ref[:100]!r} not found", hint=_INSTEAD) from None
    runtime = await server.packages.equip(runtime)
    return Template(runtime.name, runtime.settings)


@router.get("/templates/aliases/{alias:path}")
async def find_template(server: Server, alias: str) -> dict[str, object]:
    return {"templateID": (await server.runtimes.get(name_of(alias))).name, "public": False}


@router.api_route("/{version}/templates{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
@router.api_route("/templates{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def build_template() -> Response:
    raise not_offered("E2B's API for building, listing and tagging templates", _INSTEAD)
