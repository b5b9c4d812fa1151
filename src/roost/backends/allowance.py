"""How much a sandbox gets, whatever enforces that."""

from roost.backends.base import SandboxPlan
from roost.config import Config
from roost.errors import InvalidRequest
from roost.schema.limits import Limits, stated
from roost.schema.mounts import MemoryMount

_USUAL_PIDS = 4096
_SHARED_MEMORY_MB = 1024


def defaults(config: Config, machine_bytes: int) -> Limits:
    half_mb = machine_bytes // 2**21
    return Limits.model_validate({"memory_mb": half_mb, "pids": _USUAL_PIDS} | stated(config.default_limits))


def shared_memory_mb(limits: Limits) -> int:
    return min(_SHARED_MEMORY_MB, (limits.memory_mb or 4 * _SHARED_MEMORY_MB) // 4)


def vet_memory_mounts(plan: SandboxPlan, limits: Limits) -> None:
    """Files in memory cannot be killed, so with enough of them not even `rm` could start."""
    held = sum(each.size_mb for each in plan.settings.mounts if isinstance(each, MemoryMount))
    if limits.memory_mb and held > limits.memory_mb // 2:
        raise InvalidRequest(
            f"memory mounts of {held} MB would take over half of limits.memory_mb ({limits.memory_mb})",
            hint="make them smaller, or raise that limit",
        )
