"""From the operator's settings to overlays."""

import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager

import anyio

from roost.config import Config, Socks5Overlay, WireGuardOverlay
from roost.errors import RoostError
from roost.schema.network import OverlayInfo
from roost.schema.sandboxes import Check, OverlayReport
from roost.worker.egress.overlays import tunnel, wgquick
from roost.worker.egress.overlays.base import Overlay
from roost.worker.egress.overlays.socks5 import Socks5

logger = logging.getLogger(__name__)

Declared = WireGuardOverlay | Socks5Overlay


@asynccontextmanager
async def open_overlays(declared: Mapping[str, Declared]) -> AsyncIterator[dict[str, Overlay]]:
    """A bad file is InvalidConfig: without its routes, they could not be kept off the machine's network."""
    overlays = {name: _overlay(name, settings) for name, settings in declared.items()}
    async with anyio.create_task_group() as tasks:
        for overlay in overlays.values():
            tasks.start_soon(overlay.run)
        yield overlays
        tasks.cancel_scope.cancel()


async def examine(config: Config) -> list[OverlayReport]:
    """No tunnel is started, since that would take the key's place from a server that is running."""
    return [await _examine(name, settings) for name, settings in config.overlays.items()]


def _overlay(name: str, settings: Declared) -> Overlay:
    if isinstance(settings, Socks5Overlay):
        return Socks5(name, settings)
    interface = wgquick.read(settings.file)
    for remark in interface.ignored:
        logger.warning("%s: %s", settings.file, remark)
    return _wireguard(name, interface)


def _wireguard(name: str, interface: wgquick.Interface) -> Overlay:
    from roost.worker.egress.overlays.wireguard import WireGuard  # most servers do without its imports

    return WireGuard(name, interface)


async def _examine(name: str, settings: Declared) -> OverlayReport:
    if isinstance(settings, Socks5Overlay):
        status = await Socks5(name, settings).status()
        check = Check(name="proxy", status="ok", detail=f"{settings.proxy} answers")
        if status.error:
            check = Check(name="proxy", status="failed", detail=status.error.message, fix="start that proxy")
        return OverlayReport(**status.model_dump(include=set(OverlayInfo.model_fields)), checks=[check])
    try:
        interface = await anyio.to_thread.run_sync(wgquick.read, settings.file)
    except RoostError as error:
        return OverlayReport(name=name, provider="wireguard", checks=[_failed("file", error)])
    checks = await anyio.to_thread.run_sync(lambda: list(_checks(settings, interface)))
    return OverlayReport(**dict(_wireguard(name, interface).extent.described()), checks=checks)


def _checks(settings: WireGuardOverlay, interface: wgquick.Interface) -> Iterator[Check]:
    yield Check(name="file", status="ok", detail=str(settings.file))
    for remark in interface.ignored:
        yield Check(name="file", status="warning", detail=remark)
    try:
        tunnel.try_out()
    except RoostError as error:
        yield _failed("tunnel", error)
    else:
        yield Check(name="tunnel", status="ok", detail="wireguard-go can have a network namespace of its own")


def _failed(name: str, error: RoostError) -> Check:
    return Check(name=name, status="failed", detail=error.message, fix=error.hint)
