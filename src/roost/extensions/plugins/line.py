"""The way to a plugin's command, and what it has written to stderr."""

import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

from roost.extensions.mcp.lines import Streams
from roost.extensions.mcp.stdio import StdioLine
from roost.extensions.plugins.records import Record
from roost.masking import mask
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import now
from roost.worker.worker import Worker

_STARTS_KEPT = 10
_STDERR_KEPT = 64_000


def data_folder(sandbox: Sandbox) -> str:
    """In the home, since the workspace's checkpoints could catch a database between two writes."""
    return f"{sandbox.paths.home}/data"


class PluginLine:
    """It starts the sandbox too, so the connection recovers from the loss of that as from any failure."""

    def __init__(self, worker: Worker, record: Record) -> None:
        self._worker = worker
        self._record = record
        self._stdio: StdioLine | None = None
        self._began_at = now()
        self._said = ""
        self.ending: str | None = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        manifest = self._record.manifest
        async with self._worker.use(self._record.workspace_id) as sandbox:
            config = json.dumps(self._record.config.for_the_plugin(manifest.config))
            env = {"PLUGIN_CONFIG": config, "PLUGIN_DATA": data_folder(sandbox)}
            self._stdio = StdioLine(sandbox, manifest.command, None, env)
            async with self._stdio.open() as streams:
                yield streams

    def engaged(self) -> AbstractContextManager[None]:
        return nullcontext()

    def explain(self) -> None:
        return None

    async def stderr(self, size: int) -> str:
        if self._stdio and not self.ending:
            self._said = mask(await self._stdio.stderr(_STDERR_KEPT)) or self._said
        return self._said[-size:]

    async def transcript(self) -> str:
        opening = (
            f"--- version {self._record.manifest.version} started at {self._began_at:%Y-%m-%dT%H:%M:%SZ}"
        )
        parts = opening, (await self.stderr(_STDERR_KEPT)).rstrip(), self.ending and f"--- {self.ending}"
        return "".join(f"{part}\n" for part in parts if part)


class Logbook:
    """A plugin's latest starts, whatever its version was."""

    def __init__(self) -> None:
        self.lines: deque[PluginLine] = deque(maxlen=_STARTS_KEPT)

    async def text(self) -> str:
        return mask("".join([await line.transcript() for line in list(self.lines)]))
