"""A sandbox, as the control plane describes it."""

from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import JsonValue
from starlette.requests import Request

from roost.api.e2b.wire import Wire
from roost.api.services import Services
from roost.workspaces.e2b import Record

_NEVER = datetime(9999, 1, 1, tzinfo=UTC)


class _Named(Wire):
    sandbox_id: str
    template_id: str
    alias: str
    client_id: str = "roost"
    envd_version: str = "0.6.13"
    """The SDKs go by this in what they dare to send."""


class Opened(_Named):
    envd_access_token: str
    traffic_access_token: str
    domain: str
    processes_lost_at: datetime | None
    """Roost's own: when it last resumed without the processes that it had."""

    @classmethod
    def of(cls, server: Services, record: Record, request: Request) -> Self:
        return cls(
            sandbox_id=record.id,
            template_id=record.template,
            alias=record.template,
            envd_access_token=server.e2b.keys.token("access", record.id),
            traffic_access_token=server.e2b.keys.token("traffic", record.id),
            domain=server.previews.secure_domain_for(request),
            processes_lost_at=record.lost_processes_at,
        )


class Listed(_Named):
    state: Literal["running", "paused"]
    started_at: datetime
    end_at: datetime
    cpu_count: int
    memory_mb: int
    disk_size_mb: int
    paused_retention_seconds: int | None
    expires_at: datetime | None
    metadata: dict[str, str]
    volume_mounts: list[dict[str, str]]

    @classmethod
    def of(cls, server: Services, record: Record) -> Self:
        size = server.e2b.metrics.size(record.settings.limits)
        return cls(
            sandbox_id=record.id,
            template_id=record.template,
            alias=record.template,
            state="paused" if record.pause else "running",
            started_at=record.started_at,
            end_at=record.deadline or _NEVER,
            cpu_count=size.cpu_count,
            memory_mb=size.memory_mb,
            disk_size_mb=size.disk_mb,
            paused_retention_seconds=record.terms.retention_s,
            expires_at=record.expires_at if record.pause else None,
            metadata=record.metadata,
            volume_mounts=[{"name": name, "path": path} for path, name in record.terms.volumes.items()],
        )


def detail(server: Services, record: Record, request: Request) -> dict[str, JsonValue]:
    terms = record.terms
    found = Listed.of(server, record).model_dump(mode="json")
    found |= Opened.of(server, record, request).model_dump(mode="json")
    found["allowInternetAccess"] = terms.internet
    found["lifecycle"] = {
        "autoResume": terms.auto_resume,
        "onTimeout": "pause" if terms.on_timeout else "kill",
    }
    if terms.network is not None:
        found["network"] = terms.network
    if record.pause:
        found["pauseMode"] = "full" if server.e2b.lifecycle.has_its_processes(record) else "filesystem"
    return found
