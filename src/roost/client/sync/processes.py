# Generated from ../aio/processes.py by scripts/unasync. Do not edit.
"""The processes in a sandbox."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Unpack

import httpx2
from pydantic import ConfigDict, TypeAdapter

from roost.client import wire
from roost.client.sync.handle import Handle
from roost.client.sync.http import Http, Options
from roost.schema.commands import Exited, Process, ProcessEvent, ProcessOutput, SignalName

_EVENT: TypeAdapter[ProcessEvent] = TypeAdapter(ProcessEvent, config=ConfigDict(defer_build=True))


class ProcessHandle(Handle):
    def info(self) -> Process:
        return self._http.call(Process, "GET", self._path)

    def output(self, *, stdout_offset: int = 0, stderr_offset: int = 0, wait_s: float = 0) -> ProcessOutput:
        """What it has printed past the offsets, after waiting up to `wait_s` for it to exit."""
        params = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset, "wait_s": wait_s}
        path = f"{self._path}/output"
        return self._http.call(ProcessOutput, "GET", path, params=params)

    def follow(
        self, *, stdout_offset: int = 0, stderr_offset: int = 0
    ) -> AbstractContextManager[Iterator[ProcessEvent]]:
        """Its output past the offsets, until it exits. Leaving the block early leaves it running."""
        params = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        return process_events(self._http, "GET", f"{self._path}/output", params=params)

    def write(self, data: str | bytes | Iterable[bytes], *, close: bool = False) -> None:
        """Send `data` to its stdin, and with `close` then end-of-file."""
        content = wire.as_bytes(data)
        path = f"{self._path}/input"
        self._http.send("POST", path, params={"close": close}, content=content)

    def signal(self, signal: SignalName = "SIGTERM") -> None:
        self._http.send("POST", f"{self._path}/signal", json={"signal": signal})

    def kill(self) -> Process:
        """End it and all its descendants."""
        return self._http.call(Process, "DELETE", self._path)


@contextmanager
def process_events(
    http: Http, method: str, path: str, **options: Unpack[Options]
) -> Iterator[Iterator[ProcessEvent]]:
    with http.events(method, path, **options) as entries, closing(_until_exit(entries)) as events:
        yield events


def _until_exit(entries: Iterator[httpx2.ServerSentEvent]) -> Generator[ProcessEvent, None]:
    exited = False
    for entry in entries:
        if event := wire.parse_event(_EVENT, entry.data):
            exited = exited or isinstance(event, Exited)
            yield event
    if not exited:
        raise wire.no_exit()
