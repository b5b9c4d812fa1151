"""Installing and upgrading.

A version is prepared in a new workspace, on a copy of the data, and has to start there before its record is
written. So a failure at any point costs only that workspace, and the old version goes on as it was.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import anyio

from roost.errors import InvalidRequest, McpServerError, PathNotFound, SetupFailed
from roost.extensions.plugins import records
from roost.extensions.plugins.configuration import Configuration
from roost.extensions.plugins.installed import Installed
from roost.extensions.plugins.line import data_folder
from roost.extensions.plugins.manifest import Manifest
from roost.extensions.plugins.process import Process
from roost.extensions.plugins.records import Record
from roost.schema.base import new_id, now
from roost.schema.commands import Command
from roost.schema.plugins import PluginOptions, PluginOrigin
from roost.schema.settings import Settings
from roost.store.trees import Id
from roost.worker.copies.saving import Occasion, save
from roost.worker.throwaway import discard, set_up
from roost.worker.worker import Worker
from roost.workspaces.heads import Head
from roost.workspaces.ids import PLUGIN_PREFIX
from roost.workspaces.records import Workspaces, patched, stand_in

_SETUP_S = 1800
_HINT = "nothing was installed"


def draft(manifest: Manifest, origin: PluginOrigin, options: PluginOptions, old: Record | None) -> Record:
    """A new plugin can be configured later. One that was running must be able to go on. This blocks."""
    if old and old.manifest.name != manifest.name:
        raise InvalidRequest(
            f"{old.name} is the plugin {old.manifest.name}, and this is {manifest.name}", hint=_HINT
        )
    config, moment = old.config.under(manifest.config) if old else Configuration(), now()
    config.conceal()
    if options.config or (old and not old.unfit):
        config = config.changed(manifest.config, options.config)
    return Record(
        name=options.name or manifest.name,
        workspace_id=new_id(PLUGIN_PREFIX),
        manifest=manifest,
        origin=origin,
        config=config,
        unfit=config.fault(manifest.config),
        enabled=old.enabled if old else True,
        created_at=old.created_at if old else moment,
        updated_at=moment,
    )


class Installer:
    def __init__(self, worker: Worker, workspaces: Workspaces) -> None:
        self._worker = worker
        self._workspaces = workspaces
        self._facilities = worker.copies.facilities

    async def install(self, plugin: Installed, new: Record, tree: Id, options: PluginOptions) -> None:
        """`plugin` has the record `new` afterwards, or else is as it was."""
        old = plugin.record if options.upgrade else None
        before = await self._workspaces.get(old.workspace_id) if old else stand_in(Settings())
        settings = patched(before, {"settings": options.settings}).settings
        try:
            await self._workspaces.create_for_setup(new.workspace_id, new.name, settings, {}, Head(tree))
            await self._set_up(new)
            if old is None:
                if self._facilities.db.is_shared:  # the next steward will have only what the store has
                    async with self._worker.copies.locked(new.workspace_id) as copy:
                        await save(copy, Occasion("flush"))
                await self._put_into_service(plugin, new)
                return
            async with plugin.paused("it was stopped for an upgrade"):
                await self._carry_data(old, new)
                await self._put_into_service(plugin, new)
        except BaseException:
            await discard(self._worker, self._workspaces, new.workspace_id)
            raise
        await discard(self._worker, self._workspaces, old.workspace_id)

    async def _set_up(self, new: Record) -> None:
        async with self._worker.use(new.workspace_id) as sandbox:
            await sandbox.files.mkdir(data_folder(sandbox))
        if setup := new.manifest.setup:
            await set_up(self._worker, new.workspace_id, Command(command=setup, timeout_s=_SETUP_S), _HINT)

    async def _carry_data(self, old: Record, new: Record) -> None:
        async with self._worker.use(old.workspace_id) as source, self._worker.use(new.workspace_id) as target:
            with suppress(PathNotFound):
                async with source.files.pack(data_folder(source)) as archive:
                    await target.files.unpack(data_folder(target), archive)
        await self._worker.stop(new.workspace_id)  # the store must have the data before the old copy goes

    async def _put_into_service(self, plugin: Installed, new: Record) -> None:
        async with _trial(plugin, new) as process:
            new = replace(new, tools=process.listed if process else [])
            with anyio.CancelScope(shield=True):
                seal = self._facilities.planner.vault.seal
                await self._facilities.log.write(partial(records.save, seal=seal, record=new))
                plugin.take_on(new)
                plugin.start(process)
                if process and not new.enabled:
                    await process.stop("it is disabled")


@asynccontextmanager
async def _trial(plugin: Installed, new: Record) -> AsyncIterator[Process | None]:
    """A process that is ready and has what it promised; None if it first needs a configuration."""
    if new.unfit:
        yield None
        return
    process = plugin.launch(new)
    try:
        try:
            await process.connection.ready()
        except McpServerError as error:
            raise SetupFailed(error.message, hint=_HINT) from None
        if process.shortfall:
            raise SetupFailed(process.shortfall, hint=_HINT)
        yield process
    except BaseException:
        await process.stop("it was not installed")
        raise
