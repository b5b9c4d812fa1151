"""The two things that the async and the sync client do differently, besides HTTP."""

import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def async_sleep(seconds: float) -> None:
    await anyio.sleep(seconds)


def sync_sleep(seconds: float) -> None:
    time.sleep(seconds)


async def async_call(blocking: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    return await anyio.to_thread.run_sync(blocking, *arguments)


def sync_call(blocking: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    return blocking(*arguments)
