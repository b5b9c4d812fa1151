"""A workspace's limits, on an engine that enforces only some, and applies those to the guest too."""

from roost.backends import allowance
from roost.backends.base import guarantees
from roost.backends.containers.engine import Facts
from roost.config import Config
from roost.schema.limits import Limits, laid_over, stated

RESERVE_THREADS = 8

_GUESTS_OWN = ("disk_mb", "files")
_GUESTS_SHARE = {"memory_mb": 24, "pids": 32}


def enforced(facts: Facts | None) -> dict[str, bool]:
    held = {*_GUESTS_OWN, *(facts.limits if facts else ())}
    return guarantees(True) | {name: name in held for name in (*Limits.model_fields, "io_mbps_cached_writes")}


def for_commands(wanted: Limits, config: Config, facts: Facts) -> Limits:
    return laid_over(wanted, allowance.defaults(config, facts.memory_bytes), enforced(facts))


def with_guest(limits: Limits) -> Limits:
    given = stated(limits)
    return limits.model_copy(
        update={name: given[name] + more for name, more in _GUESTS_SHARE.items() if name in given}
    )
