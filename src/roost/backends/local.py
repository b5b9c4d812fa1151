"""The backends that this machine has."""

from collections.abc import Callable

from roost.backends import host
from roost.backends.base import Backend
from roost.backends.bubblewrap import probe
from roost.backends.bubblewrap.backend import Bubblewrap
from roost.backends.bubblewrap.bwrap import Bwrap
from roost.backends.containers import backend as containers
from roost.backends.containers.apple.engine import Apple
from roost.backends.containers.containerd.engine import Containerd
from roost.backends.containers.docker.engine import Docker
from roost.backends.containers.engine import Engine
from roost.backends.e2b import backend as e2b
from roost.backends.jails import record
from roost.backends.jails.identity import Identities
from roost.backends.jails.limits import Limiter
from roost.backends.kubernetes import diagnosis as kubernetes
from roost.backends.kubernetes.backend import Kubernetes
from roost.backends.mounting import mountpoints
from roost.backends.nsjail import backend as nsjail
from roost.backends.programs import find_programs
from roost.backends.storage import Storage, remove
from roost.backends.toolkit import ensure_toolkit
from roost.config import Config
from roost.schema.sandboxes import BackendReport, report_on

_ON_THE_HOST = ("bubblewrap", "nsjail", "host")


def open_backends(config: Config, storage: Storage) -> dict[str, Backend]:
    """Get the data folder ready for sandboxes. This blocks, and is for the holder of the folder's lock."""
    toolkit = ensure_toolkit(config, find_programs(config))
    engines = [containers.Containers(engine, config, storage, toolkit) for engine in _engines(config)]
    for each in engines:
        each.clear()
    clear_leftovers(storage)
    limiter = Limiter(config)
    limiter.cgroups.clear()
    backends: list[Backend] = [
        Bubblewrap(config, storage, toolkit, limiter),
        nsjail.Nsjail(config, storage, toolkit, limiter),
        *engines,
        host.Host(config, storage, toolkit),
    ]
    if _uses_e2b(config):
        backends.append(e2b.E2b(config))
    if _uses_kubernetes(config):
        backends.append(Kubernetes(config))
    return {backend.name: backend for backend in backends}


def clear_leftovers(storage: Storage) -> None:
    for leftover in storage.leftovers():
        record.kill_survivor(leftover)
        mountpoints.clear(leftover)
        remove(leftover)


def settle(config: Config, is_usable: Callable[[str], bool]) -> Config:
    """If no backend is named and bubblewrap cannot run, Docker is chosen, which isolates no less."""
    if "backend" in config.model_fields_set or is_usable(config.backend) or not is_usable("docker"):
        return config
    return config.model_copy(update={"backend": "docker"})


def examine(config: Config) -> list[BackendReport]:
    """Try each, changing nothing. The default one's report covers the host's programs, if it uses them."""
    tools, limiter = find_programs(config).checks(), Limiter(config)
    local = [
        report_on(
            report.name,
            report.checks + (tools if report.name == config.backend and report.name in _ON_THE_HOST else []),
        )
        for report in (
            probe.examine(Bwrap.find(), limiter, Identities(config.sandbox_uid).default),
            nsjail.examine(limiter),
            *map(containers.examine, _engines(config)),
            host.examine(),
        )
    ]
    remote = [(e2b.examine, _uses_e2b), (kubernetes.examine, _uses_kubernetes)]
    return [*local, *(report(config) for report, is_used in remote if is_used(config))]


def _engines(config: Config) -> list[Engine]:
    return [Docker(config), Containerd(config), Apple(config)]


def _uses_e2b(config: Config) -> bool:
    return config.provider == "e2b" or config.e2b_api_key is not None


def _uses_kubernetes(config: Config) -> bool:
    named = config.model_fields_set & {"kubernetes_config", "kubernetes_namespace"}
    return config.backend == "kubernetes" or bool(named)
