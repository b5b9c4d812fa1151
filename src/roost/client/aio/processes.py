"""The processes in a sandbox."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from typing import Unpack

import httpx2
from pydantic import ConfigDict, TypeAdapter

from roost.client import wire
from roost.client.aio.handle import AsyncHandle
from roost.client.aio.http import AsyncHttp, Options
from roost.schema.commands import Exited, Process, ProcessEvent, ProcessOutput, SignalName

_EVENT: TypeAdapter[ProcessEvent] = TypeAdapter(ProcessEvent, config=ConfigDict(defer_build=True))


class AsyncProcessHandle(AsyncHandle):
    async def info(self) -> Process:
        return await self._http.call(Process, "GET", self._path)

    async def output(
        self, *, stdout_offset: int = 0, stderr_offset: int = 0, wait_s: float = 0
    ) -> ProcessOutput:
        """What it has printed past the offsets, after waiting up to `wait_s` for it to exit."""
        params = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset, "wait_s": wait_s}
        path = f"{self._path}/output"
        return await self._http.call(ProcessOutput, "GET", path, params=params)

    def follow(
        self, *, stdout_offset: int = 0, stderr_offset: int = 0
    ) -> AbstractAsyncContextManager[AsyncIterator[ProcessEvent]]:
        """Its output past the offsets, until it exits. Leaving the block early leaves it running."""
        params = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        return process_events(self._http, "GET", f"{self._path}/output", params=params)

    async def write(self, data: str | bytes | AsyncIterable[bytes], *, close: bool = False) -> None:
        """Send `data` to its stdin, and with `close` then end-of-file."""
        content = wire.as_bytes(data)
        path = f"{self._path}/input"
        await self._http.send("POST", path, params={"close": close}, content=content)

    async def signal(self, signal: SignalName = "SIGTERM") -> None:
        await self._http.send("POST", f"{self._path}/signal", json={"signal": signal})

    async def kill(self) -> Process:
        """End it and all its descendants."""
        return await self._http.call(Process, "DELETE", self._path)


@asynccontextmanager
async def process_events(
    http: AsyncHttp, method: str, path: str, **options: Unpack[Options]
) -> AsyncIterator[AsyncIterator[ProcessEvent]]:
    async with http.events(method, path, **options) as entries, aclosing(_until_exit(entries)) as events:
        yield events


async def _until_exit(entries: AsyncIterator[httpx2.ServerSentEvent]) -> AsyncGenerator[ProcessEvent, None]:
    exited = False
    async for entry in entries:
        if event := wire.parse_event(_EVENT, entry.data):
            exited = exited or isinstance(event, Exited)
            yield event
    if not exited:
        raise wire.no_exit()
