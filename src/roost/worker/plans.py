"""From a workspace's record to the sandbox that it should have."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from roost.access.vault import Vault
from roost.backends.base import Backend, RemoteBackend, SandboxPlan
from roost.backends.cdi.registry import Registry
from roost.backends.storage import holds_packages
from roost.config import Config
from roost.errors import Conflict, Forbidden, InvalidRequest, Unsupported
from roost.guest.tree import beneath
from roost.schema.mounts import PACKAGES_VOLUME, HostMount, Mount, S3Mount, VolumeMount
from roost.schema.settings import Settings
from roost.schema.workspaces import Workspace
from roost.worker.volumes import require_volumes
from roost.workspaces.hostpaths import host_folder, overlap

_ABILITIES = ("image", "devices")
_LIVE = {
    "profile",
    "computers",
    "env",
    "network",
    "idle_s",
    "keep_awake",
    "ttl_s",
    "artifacts",
    "extensions",
    "hooks",
    "approval",
    "models",
    "runs",
}


class Planner:
    def __init__(self, config: Config, backends: Mapping[str, Backend], vault: Vault) -> None:
        self._config = config
        self.backends = backends
        self.vault = vault

    def backend(self, workspace: Workspace) -> Backend:
        return self.named(workspace.settings.backend or self._config.backend)

    def named(self, name: str) -> Backend:
        if name not in self.backends:
            raise Unsupported(
                f"this server has no {name} backend", hint=f"give the server its {name}_* settings"
            )
        return self.backends[name]

    def on_disk(self, workspace: Workspace) -> Backend:
        """The backend for a copy on the worker's disk, which the workspace's own may not be able to reach."""
        for name in filter(None, (workspace.settings.backend, self._config.backend)):
            if (backend := self.backends.get(name)) and not isinstance(backend, RemoteBackend):
                return backend
        if (usual := self.named("bubblewrap")).examine().usable:
            return usual
        return self.named("host" if self._config.allow_host_backend else "docker")

    def sketch(self, workspace: Workspace) -> SandboxPlan:
        """The plan as it is stored, unchecked: enough to describe a sandbox, not to start one."""
        return SandboxPlan(
            workspace.id, workspace.settings, Path(workspace.attach) if workspace.attach else None
        )

    def plan(self, workspace: Workspace) -> SandboxPlan:
        """Check the settings against the host and the operator's rules as they are now. This blocks."""
        backend, attach = self.backend(workspace), self.maintenance(workspace).attach
        self.vault.resolve(workspace.settings.env)
        if (overlay := workspace.settings.network.overlay) and overlay not in self._config.overlays:
            offered = ", ".join(self._config.overlays) or "none"
            raise InvalidRequest(
                f"there is no overlay {overlay!r}; the server has {offered}",
                hint="its operator declares them with the setting overlays",
            )
        mounts = [self._mount(mount, attach) for mount in workspace.settings.mounts]
        if len(urls := [each.url for each in mounts if isinstance(each, S3Mount)]) > len(set(urls)):
            raise InvalidRequest("an S3 prefix is mounted twice", hint="mount it once, and make a symlink")
        plan = SandboxPlan(workspace.id, workspace.settings.model_copy(update={"mounts": mounts}), attach)
        if lacked := [
            name for name in _ABILITIES if getattr(plan.settings, name) and name not in backend.abilities
        ]:
            able = [each.name for each in self.backends.values() if lacked[0] in each.abilities]
            raise Unsupported(
                f"the {backend.name} backend cannot honour {lacked[0]}",
                hint=f"leave that out, or give the workspace one of the backends {', '.join(able)}",
            )
        if plan.settings.devices:
            plan = replace(plan, devices=Registry(self._config).resolve(plan.settings.devices))
        if plan.settings.computer and backend.name != "computer":
            raise Unsupported(
                f"the {backend.name} backend cannot honour computer",
                hint="give backend=computer with it, or take it out with computer=null",
            )
        backend.vet(plan)
        return plan

    def maintenance(self, workspace: Workspace) -> SandboxPlan:
        """The same for a maintenance guest, which needs none of the mounts."""
        if workspace.settings.backend == "host" and not (
            self._config.allow_host_backend or self._config.backend == "host"
        ):
            raise Forbidden(
                "the operator has not allowed the host backend, which gives a workspace the whole machine",
                hint="serve with --backend host, or set allow_host_backend",
            )
        attach = self._attachment(workspace.attach) if workspace.attach else None
        return SandboxPlan(workspace.id, Settings(image=workspace.settings.image), attach, maintenance=True)

    def vet(self, workspace: Workspace) -> None:
        self.plan(workspace)

    def _check_prefix(self, url: str) -> None:
        allowed, store = self._config.allowed_buckets, (self._config.store_url or "none").rstrip("/")
        if not any(beneath(url, each) for each in allowed):
            raise Forbidden(
                f"{url} is not beneath a prefix that is allowed ({', '.join(allowed) or 'none yet'})",
                hint="add it to allowed_buckets in roost.toml, or to ROOST_ALLOWED_BUCKETS",
            )
        if beneath(url, store) or beneath(store, url):
            raise Forbidden(f"{url} overlaps Roost's own store", hint="mount another prefix")

    def _attachment(self, stored: str) -> Path:
        folder = host_folder(stored, self._config, by_operator=True)
        if folder != Path(stored):
            raise Conflict(f"the attached folder {stored} now leads to another place", hint="attach it anew")
        return folder

    def _mount(self, mount: Mount, attach: Path | None) -> Mount:
        if isinstance(mount, S3Mount):
            self._check_prefix(mount.url)
        if isinstance(mount, VolumeMount) and not holds_packages(mount.name):
            require_volumes(self._config)
        if isinstance(mount, VolumeMount) and mount.name == PACKAGES_VOLUME and not mount.read_only:
            raise Forbidden(
                f"other sandboxes run what is in the volume {mount.name}", hint="mount it read-only"
            )
        if not isinstance(mount, HostMount):
            return mount
        source = host_folder(mount.source, self._config)
        if attach and overlap(source, attach):
            raise InvalidRequest(
                f"{mount.source} overlaps the attached folder, and would bypass its protected paths",
                hint="mount a folder outside it",
            )
        return mount.model_copy(update={"source": str(source)})


def needs_restart(old: Settings, new: Settings) -> bool:
    return any(getattr(old, name) != getattr(new, name) for name in Settings.model_fields.keys() - _LIVE)
