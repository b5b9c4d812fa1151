"""The skills that are installed on the server."""

from fastapi import APIRouter
from starlette.requests import Request

from roost.api.bodies import archive_in
from roost.api.rest.params import RAW_BODY, Server
from roost.api.rest.streams import while_connected
from roost.schema.base import Page
from roost.schema.packages import GitSource
from roost.schema.skills import InstalledSkills, Skill, SkillChange

router = APIRouter(prefix="/skills", tags=["extensions"])


@router.post("", openapi_extra=RAW_BODY)
async def upload_skills(server: Server, request: Request) -> InstalledSkills:
    """Install the skills in a zip, tar, tar.gz or tar.zst: all of them, or none."""
    return await server.skills.unpack(archive_in(request, server.config))


@router.post("/clone")
async def clone_skills(server: Server, request: Request, body: GitSource) -> InstalledSkills:
    """Install the skills in a git repository: all of them, or none. It is cloned in a sandbox."""
    return await while_connected(request, lambda: server.skills.clone(body))


@router.get("")
async def list_skills(server: Server) -> Page[Skill]:
    """List the installed skills, by name. A workspace has one once its `extensions` bind it."""
    return Page(items=server.skills.every())


@router.get("/{name}")
async def get_skill(server: Server, name: str) -> Skill:
    """Show an installed skill and its versions."""
    return server.skills.get(name)


@router.patch("/{name}")
async def change_skill(server: Server, name: str, body: SkillChange) -> Skill:
    """Give workspaces another of a skill's versions."""
    return await server.skills.use(name, body.version)


@router.delete("/{name}", status_code=204)
async def delete_skill(server: Server, name: str) -> None:
    """Remove a skill and its versions. Workspaces that bind it by name get a problem in their catalog."""
    await server.skills.delete(name)
