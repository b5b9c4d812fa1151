"""How much a sandbox may use, and how much it does. A megabyte is 2**20 bytes."""

from pydantic import Field

from roost.schema.base import Input, Model


class Limits(Input):
    """Each is for all of a sandbox's commands together. The server's default applies to one that is null."""

    cpus: float | None = Field(None, ge=0.01, le=4096)
    memory_mb: int | None = Field(None, ge=16, le=2**30)
    pids: int | None = Field(None, ge=16, le=2**22)
    """Processes and threads."""
    disk_mb: int | None = Field(None, ge=1, le=2**30)
    """For the workspace, the home, /tmp and private mounts."""
    files: int | None = Field(None, ge=1, le=2**40)
    """Files, folders and links in those same places."""
    io_mbps: int | None = Field(None, ge=1, le=2**20)
    """Megabytes a second, for reading the workspace's disk and again for writing it."""


def stated(limits: Limits) -> dict[str, float]:
    return {name: value for name, value in limits if value is not None}


def laid_over(limits: Limits, defaults: Limits, enforced: dict[str, bool]) -> Limits:
    """These limits, and those of the defaults that can be enforced."""
    usual = {name: value for name, value in stated(defaults).items() if enforced[name]}
    return Limits.model_validate(usual | stated(limits))


class ResourceUsage(Model):
    """What is null is not known."""

    cpu_s: float | None = None
    """Since the sandbox started."""
    memory_mb: float | None = None
    """With the files that it has cached."""
    pids: int | None = None
    disk_mb: float | None = None
    files: int | None = None
    free_disk_mb: float | None = None
    """What the server's disk has left, less the operator's reserve."""
