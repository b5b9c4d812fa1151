"""New sandboxes: from a template, or as forks."""

from typing import Annotated, Any, Self

from fastapi import APIRouter, Request
from pydantic import Field, model_validator

from roost.api.e2b.control import templates
from roost.api.e2b.control.network import Network
from roost.api.e2b.control.params import Retention, Server, Timeout
from roost.api.e2b.control.replies import Opened
from roost.api.e2b.failures import not_offered
from roost.api.e2b.lifecycle import WHILE_STARTING
from roost.api.e2b.wire import Wire
from roost.api.rest.params import IdempotencyKey
from roost.api.services import Services
from roost.errors import RoostError
from roost.schema.base import Name, NoNul, Variables
from roost.schema.mounts import MountPath
from roost.schema.settings import Settings
from roost.schema.snapshots import NOW, Fork
from roost.schema.workspaces import NewWorkspace, Workspace
from roost.workspaces import layers
from roost.workspaces.e2b import Terms
from roost.workspaces.layers import Layer
from roost.workspaces.records import stand_in

router = APIRouter()

_OLD_TIMEOUT_S, _TIMEOUT_S = 15, 300

_Text = Annotated[str, Field(max_length=2**16), NoNul]


class _AutoResume(Wire):
    enabled: bool = False


class _VolumeMount(Wire):
    name: Name
    path: MountPath


class NewSandbox(Wire):
    template_id: Annotated[str, Field(max_length=300), NoNul] = "base"
    timeout: Timeout | None = None
    metadata: Annotated[dict[_Text, _Text], Field(max_length=256)] | None = None
    env_vars: Variables | None = None
    cpu_count: int | None = None
    memory_mb: int | None = None
    auto_pause: bool = False
    auto_pause_memory: bool = True
    auto_resume: _AutoResume | None = None
    paused_retention_seconds: Retention = None
    allow_internet_access: bool | None = Field(None, alias="allow_internet_access")
    network: Network | None = None
    volume_mounts: list[_VolumeMount] | None = None
    iam: Any = None
    mcp: Any = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.auto_resume and self.auto_resume.enabled and not self.auto_pause_memory:
            raise ValueError("autoResume needs autoPauseMemory")
        return self

    def check(self) -> None:
        if self.iam:
            raise not_offered("workload identity (iam)")
        if self.mcp is not None:
            raise not_offered("the MCP gateway")
        if self.network:
            self.network.check()

    def terms(self, default_timeout_s: float) -> Terms:
        network = self.network or Network()
        return Terms(
            timeout_s=default_timeout_s if self.timeout is None else self.timeout,
            on_timeout=("processes" if self.auto_pause_memory else "files") if self.auto_pause else None,
            auto_resume=bool(self.auto_resume and self.auto_resume.enabled),
            retention_s=self.paused_retention_seconds,
            public_ports=network.allow_public_traffic is not False,
            host_mask=network.mask_request_host,
            internet=self.allow_internet_access,
            volumes={each.path: each.name for each in self.volume_mounts or ()},
            network=self.network.as_given() if self.network else None,
        )

    def settings_over(self, below: Layer) -> Layer:
        own = dict(WHILE_STARTING)
        if self.env_vars:
            own["env"] = dict(self.env_vars)
        if self.cpu_count or self.memory_mb:
            own["limits"] = {"cpus": self.cpu_count, "memory_mb": self.memory_mb}
        network = self.network or Network()
        if network.has_rules or self.allow_internet_access is False:
            own["network"] = network.setting(self.allow_internet_access)
        if self.volume_mounts:
            mounts = Settings.model_validate(below).mounts
            volumes = [{"type": "volume", **dict(each)} for each in self.volume_mounts]
            own["mounts"] = [*(each.model_dump(mode="json") for each in mounts), *volumes]
        return layers.overlay(below, own)


class NewForks(Wire):
    timeout: Timeout = _OLD_TIMEOUT_S
    count: int = Field(1, ge=1, le=100)


@router.post("/sandboxes", status_code=201)
@router.post("/v2/sandboxes", status_code=201)
async def create_sandbox(
    server: Server, request: Request, body: NewSandbox, idempotency_key: IdempotencyKey = None
) -> Opened:
    body.check()
    terms = body.terms(_TIMEOUT_S if request.scope["path"].startswith("/v2/") else _OLD_TIMEOUT_S)
    for name in terms.volumes.values():
        await server.volumes.get(name)  # or a misspelt name would make a new one
    template = await templates.resolve(server, body.template_id)
    settings = await _with_root(server, layers.combined({}, body.settings_over(template.settings)))
    if template.workspace is None or template.snapshot is None:
        new = NewWorkspace(runtime=template.id, settings=settings)
        workspace = await server.creation.create(new, idempotency_key=idempotency_key)
    else:
        workspace = await server.history.fork(
            template.workspace,
            Fork(snapshot=template.snapshot or NOW, labels={}),
            idempotency_key=idempotency_key,
            settings=settings,
        )
    record = await server.e2b.lifecycle.adopt(workspace.id, template.id, body.metadata or {}, terms)
    return Opened.of(server, record, request)


@router.post("/sandboxes/{sandbox_id}/fork", status_code=201)
async def fork_sandbox(
    server: Server, request: Request, sandbox_id: str, body: NewForks = NewForks()
) -> list[dict[str, object]]:
    source = await server.e2b.lifecycle.find(sandbox_id)
    settings = layers.combined((await server.workspaces.get(sandbox_id)).own_settings, WHILE_STARTING)
    terms = source.terms.model_copy(update={"timeout_s": body.timeout})
    forks: list[Workspace] = []
    for _ in range(body.count):  # the others are forks of the first, so that all show the same moment
        original = forks[0].id if forks else sandbox_id
        forks.append(await server.history.fork(original, Fork(), idempotency_key=None, settings=settings))
    results: list[dict[str, object]] = []
    for fork in forks:
        try:
            record = await server.e2b.lifecycle.adopt(fork.id, source.template, source.metadata, terms)
            results.append({"sandbox": Opened.of(server, record, request)})
        except RoostError as error:
            results.append({"error": {"code": error.status, "message": str(error)}})
    return results


async def _with_root(server: Services, own: Settings) -> Settings:
    """Where the backend offers it, and the template has not decided."""
    effective = await server.db.read(lambda connection: layers.effective(connection, own))
    backend = server.worker.copies.facilities.planner.backend(stand_in(effective))
    if "root" in effective.model_fields_set or "root" not in backend.abilities:
        return own
    return layers.combined(layers.chosen(own), {"root": True})
