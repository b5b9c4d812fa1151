"""Reading a workspace's catalog. Every run and tool call does, so an unchanged one costs one round trip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from weakref import WeakKeyDictionary

import anyio

from roost.catalog.actions import Action
from roost.catalog.agents import Agent, Policy
from roost.catalog.assembly import Assembly
from roost.catalog.contents import Catalog
from roost.catalog.models import ModelDefinition
from roost.catalog.sources import Source, gather
from roost.sandbox.sandbox import Sandbox

__all__ = ["Action", "Agent", "Catalog", "ModelDefinition", "Policy", "latest_catalog", "read_catalog"]

_ROUNDS = 3


@dataclass
class _Remembered:
    catalog: Catalog = field(default_factory=Catalog)
    fingerprint: str | None = None
    sources: Sequence[Source] = ()
    named: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    turn: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))


_remembered: WeakKeyDictionary[Sandbox, _Remembered] = WeakKeyDictionary()


async def read_catalog(sandbox: Sandbox) -> Catalog:
    """What the workspace's files declare now. It is the same object for as long as they stay the same."""
    last = _remembered.get(sandbox) or _remembered.setdefault(sandbox, _Remembered())
    # Most calls end here, without waiting for one another.
    if (known := last.fingerprint) and last.env == sandbox.processes.env:
        catalog = last.catalog
        if (await gather(sandbox, last.named, known))[1] is None:
            return catalog
    async with last.turn:
        for _ in range(
            _ROUNDS
        ):  # which files the prompts and the settings name is known only once they are parsed
            if await _refresh(sandbox, last):
                break
        return last.catalog


async def latest_catalog(sandbox: Sandbox) -> Catalog:
    """As anyone last read it in this sandbox."""
    last = _remembered.get(sandbox)
    return last.catalog if last and last.sources else await read_catalog(sandbox)


async def _refresh(sandbox: Sandbox, last: _Remembered) -> bool:
    """Whether the catalog is whole."""
    env, named = dict(sandbox.processes.env), last.named
    fingerprint, fetched = await gather(sandbox, named, last.fingerprint)
    sources = last.sources if fetched is None else fetched
    if (list(sources), env) != (list(last.sources), last.env):
        assembly = Assembly(sources, named, env)
        last.catalog = await anyio.to_thread.run_sync(assembly.catalog, limiter=_parsers())
        last.sources, last.env, last.named = sources, env, assembly.wanted
    whole = list(last.named) == list(named)
    last.fingerprint = fingerprint if whole else None
    return whole


@cache
def _parsers() -> anyio.CapacityLimiter:
    """Workspaces with files that are slow to parse must not take the threads that the database needs."""
    return anyio.CapacityLimiter(4)
