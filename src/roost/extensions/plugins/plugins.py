"""The server's plugins. Every step of a run looks, so they are kept in memory."""

import importlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import anyio
from anyio.abc import TaskGroup

from roost.catalog.shapes import suggestion
from roost.db.database import Transaction
from roost.errors import AlreadyExists, NotFound
from roost.extensions.packages import Package, Packages
from roost.extensions.plugins import backlog, cursors, records
from roost.extensions.plugins.manifest import find_plugin
from roost.extensions.plugins.peers import Peers
from roost.extensions.plugins.sources import Source, source_of
from roost.schema.base import now
from roost.schema.events import Event, WorkspaceChanged, WorkspaceCreated
from roost.schema.extensions import bound
from roost.schema.plugins import NewPlugin, Plugin, PluginChanges, PluginOptions, PluginOrigin
from roost.schema.workspaces import Workspace
from roost.worker.throwaway import discard
from roost.worker.worker import Worker
from roost.workspaces.records import Workspaces

if TYPE_CHECKING:
    from roost.extensions.plugins.installed import Installed


class Plugins:
    def __init__(self, worker: Worker, workspaces: Workspaces, peers: Peers | None, tasks: TaskGroup) -> None:
        self._worker = worker
        self._workspaces = workspaces
        self._peers = peers
        self._tasks = tasks
        self._facilities = worker.copies.facilities
        self._seal = self._facilities.planner.vault.seal
        self.packages = Packages(worker, workspaces)
        self.all: dict[str, Installed] = {}
        # Installing, changing and removing a plugin take turns.
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._hosting = False
        self._reading = anyio.Lock()
        if self._facilities.db.is_shared:  # where another process may install one at any moment
            self._facilities.log.observer = self._observe
            self._facilities.db.listen("events", self._hear)

    async def refresh(self) -> None:
        """Take on what the steward has changed, unless this is the steward."""
        async with self._reading:
            if self._hosting:
                return
            if found := await self._facilities.db.read(partial(records.every, self._seal)):
                await self._prepare()
            for name in self.all.keys() - {record.name for record in found}:
                del self.all[name]
            for record in found:
                if record.name not in self.all:
                    self.all[record.name] = self._host(record)
                elif record != self.all[record.name].record:
                    self.all[record.name].take_on(record)

    async def resume(self) -> None:
        """Run them here."""
        await self.refresh()
        async with self._reading:
            self._hosting = True
        for plugin in self.all.values():
            plugin.start()

    async def suspend(self) -> None:
        """Another worker is to run them."""
        async with anyio.create_task_group() as tasks:
            for plugin in self.all.values():
                tasks.start_soon(plugin.stop, "it moved to another worker")
        self._hosting = False

    def get(self, name: str) -> "Installed":
        if found := self.all.get(name):
            return found
        raise NotFound(
            f"there is no plugin {name[:80]!r}{suggestion(name, self.all)}",
            hint="`roost plugin list` shows those that are installed",
        )

    def bound_by(self, workspace: Workspace) -> list["Installed"]:
        return [self.all[name] for name in bound(workspace.settings.extensions.plugins, self.all)]

    async def install(self, request: NewPlugin) -> Plugin:
        old = self.get(request.name).record if request.upgrade and request.name else None
        return await self._install(source_of(self.packages, request, old), request)

    async def install_upload(self, package: Package, options: PluginOptions) -> Plugin:
        return await self._install((nullcontext(package), PluginOrigin(kind="archive")), options)

    async def change(self, name: str, changes: PluginChanges) -> Plugin:
        """It is started anew even if nothing changes, which is the cure for one that is stuck."""
        async with self._turn(name):
            plugin = self.get(name)
            new = replace(plugin.record, updated_at=now())
            if changes.enabled is not None:
                new = replace(new, enabled=changes.enabled)
            if changes.config:
                config = await anyio.to_thread.run_sync(
                    new.config.changed, new.manifest.config, changes.config
                )
                new = replace(new, config=config, unfit=None)
            with anyio.CancelScope(shield=True):
                await self._worker.change(new.workspace_id, {"settings": changes.settings})
                async with plugin.paused("it was restarted on request" if new.enabled else "it was disabled"):
                    await self._facilities.db.write(partial(records.save, seal=self._seal, record=new))
                    plugin.take_on(new)
        await plugin.settle()
        return await plugin.describe()

    async def remove(self, name: str) -> None:
        async with self._turn(name):
            plugin = self.get(name)
            with anyio.CancelScope(shield=True):
                await self._facilities.db.write(partial(records.delete, name=name))
                del self.all[name]
                plugin.take_on(replace(plugin.record, enabled=False))
                await plugin.stop("it was removed")
                await discard(self._worker, self._workspaces, plugin.record.workspace_id)

    async def _install(self, source: Source, options: PluginOptions) -> Plugin:
        await self._prepare()
        from roost.extensions.plugins.installer import Installer, draft

        fetched, origin = source
        async with fetched as package:
            tree, manifest = await self._facilities.in_thread(
                find_plugin, self._facilities.store, package.tree
            )
            origin = origin.model_copy(update={"commit": package.commit})
            async with self._turn(name := options.name or manifest.name):
                if name in self.all and not options.upgrade:
                    raise AlreadyExists(
                        f"the plugin {name} is installed already", hint="upgrade it, or choose another name"
                    )
                old = self.get(name) if options.upgrade else None
                new = await anyio.to_thread.run_sync(
                    draft, manifest, origin, options, old.record if old else None
                )
                plugin = old or self._host(new)
                await Installer(self._worker, self._workspaces).install(plugin, new, tree, options)
                self.all[name] = plugin
                return await plugin.describe()

    async def _prepare(self) -> None:
        """A server without plugins neither imports the SDK, which takes half a second, nor reads along."""
        await anyio.to_thread.run_sync(importlib.import_module, "roost.extensions.plugins.installer")
        self._facilities.log.observer = self._observe

    def _host(self, record: records.Record) -> "Installed":
        from roost.extensions.plugins.installed import Installed

        return Installed(self._worker, self._workspaces, self._peers, self._tasks, record)

    def _turn(self, name: str) -> anyio.Lock:
        return self._turns.setdefault(name, anyio.Lock())

    def _observe(self, tx: Transaction, workspace_id: str, events: Sequence[Event] | None) -> None:
        if events is None:
            backlog.set_aside(tx, workspace_id)
        for event in events or ():
            if isinstance(event, WorkspaceCreated | WorkspaceChanged):
                cursors.rebind(tx, workspace_id, event.seq)
        tx.after_commit(partial(self._spread, workspace_id, events))

    def _spread(self, workspace_id: str, events: Sequence[Event] | None) -> None:
        for plugin in self.all.values():
            heard = plugin.record.manifest.event_types
            if plugin.courier and (events is None or any(each.type in heard for each in events)):
                plugin.courier.nudge(workspace_id)

    def _hear(self, workspace_id: str | None) -> None:
        for plugin in self.all.values():
            if plugin.courier:
                plugin.courier.hint(workspace_id)


@asynccontextmanager
async def open_plugins(worker: Worker, workspaces: Workspaces, peers: Peers | None) -> AsyncIterator[Plugins]:
    async with anyio.create_task_group() as tasks:
        yield Plugins(worker, workspaces, peers, tasks)
        tasks.cancel_scope.cancel()
