"""All that touches E2B's SDK."""

import inspect
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import ByteStream

from roost.backends.remote.outpost import Command
from roost.config import Config
from roost.errors import InvalidConfig, SandboxFailed
from roost.loading import loading

if TYPE_CHECKING:
    from e2b import AsyncCommandHandle, AsyncSandbox, SandboxInfo

_SCRIPT_S = 120
_LAST_WORDS = 2000
_PIECES_AHEAD = 16


class Service:
    def __init__(self, config: Config) -> None:
        if config.e2b_api_key is None:
            raise InvalidConfig("the e2b provider has no key", hint="set ROOST_E2B_API_KEY")
        # After `eval "$(roost env)"` these lead to this very server, and no argument overrides some of them.
        for name in [name for name in os.environ if name.startswith("E2B_")]:
            del os.environ[name]
        try:
            with loading():
                import e2b
        except ImportError as error:
            raise InvalidConfig(
                f"the e2b provider needs E2B's SDK: {error}", hint="install Roost with its extra e2b"
            ) from error
        self._sdk = e2b
        self._config = config
        self.url = config.e2b_api_url or f"https://api.{config.e2b_domain}"
        self._options: dict[str, Any] = {
            "api_key": config.e2b_api_key.get_secret_value(),
            "domain": config.e2b_domain,
            "api_url": self.url,
            "sandbox_url": config.e2b_sandbox_url,
            "debug": False,
        }

    async def create(self, labels: dict[str, str]) -> "Machine":
        with _asking(f"create a sandbox at {self.url}"):
            sandbox = await self._sdk.AsyncSandbox.create(
                self._config.e2b_template,
                timeout=self._config.e2b_timeout_s,
                metadata=labels,
                allow_internet_access=False,
                network={"allow_public_traffic": False},
                **self._options,
            )
        return Machine(sandbox)

    async def connect(self, sandbox_id: str) -> "Machine":
        with _asking(f"connect to sandbox {sandbox_id} at {self.url}"):
            timeout = self._config.e2b_timeout_s
            return Machine(await self._sdk.AsyncSandbox.connect(sandbox_id, timeout=timeout, **self._options))

    async def extend(self, sandbox_id: str) -> None:
        with _asking(f"extend sandbox {sandbox_id} at {self.url}"):
            await self._sdk.AsyncSandbox.set_timeout(sandbox_id, self._config.e2b_timeout_s, **self._options)

    async def deadline(self, sandbox_id: str, labels: dict[str, str]) -> datetime | None:
        """None if the sandbox, which had these labels, is gone."""
        with _asking(f"ask about sandbox {sandbox_id} at {self.url}"), suppress(self._sdk.NotFoundException):
            return (await self._sdk.AsyncSandbox.get_info(sandbox_id, **self._options)).end_at
        # Any proxy can say 404. Only the service can give a list that lacks it.
        return next((each.end_at for each in await self.list(labels) if each.sandbox_id == sandbox_id), None)

    async def list(self, labels: dict[str, str]) -> "list[SandboxInfo]":
        found = []
        with _asking(f"list the sandboxes at {self.url}"):
            pages = self._sdk.AsyncSandbox.list(self._sdk.SandboxQuery(metadata=labels), **self._options)
            while pages.has_next:
                found += await pages.next_items()
        return [each for each in found if labels.items() <= each.metadata.items()]

    async def kill(self, sandbox_id: str) -> None:
        with _asking(f"end sandbox {sandbox_id} at {self.url}"):
            await self._sdk.AsyncSandbox.kill(sandbox_id, **self._options)


class Machine:
    """One of the service's sandboxes, as a `Shell`."""

    def __init__(self, sandbox: "AsyncSandbox") -> None:
        self.id = sandbox.sandbox_id
        self._commands = sandbox.commands

    async def run(self, script: str, *, root: bool) -> str:
        with _asking(f"run a command in sandbox {self.id}"):
            result = await self._commands.run(script, timeout=_SCRIPT_S, **_as(root))
        return str(result.stdout)

    @asynccontextmanager
    async def start(self, script: str, *, root: bool) -> AsyncIterator[Command]:
        stdio, options = _Stdio(), _as(root)
        if "retain_output" in inspect.signature(self._commands.run).parameters:
            options["retain_output"] = False
        with _asking(f"start the guest in sandbox {self.id}"):
            stdio.handle = await self._commands.run(
                script,
                background=True,
                stdin=True,
                timeout=0,
                on_stdout=stdio.on_stdout,
                on_stderr=stdio.on_stderr,
                **options,
            )
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(stdio.follow)
                yield Command(stdio, lambda: stdio.last_words.strip())
                tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await stdio.aclose()


class _Stdio(ByteStream):
    handle: "AsyncCommandHandle[Any]"

    def __init__(self) -> None:
        self._arriving, self._arrived = anyio.create_memory_object_stream[bytes](_PIECES_AHEAD)
        self._unread = b""
        self.last_words = ""

    async def on_stdout(self, text: str) -> None:
        self._forget_output()
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._arriving.send(text.encode())

    def on_stderr(self, text: str) -> None:
        self._forget_output()
        self.last_words = (self.last_words + text)[-_LAST_WORDS:]

    async def follow(self) -> None:
        with self._arriving, self._noting_failure():
            await self.handle.wait()

    async def receive(self, max_bytes: int = 2**16) -> bytes:
        while not self._unread:
            self._unread = await self._arrived.receive()
        data, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return data

    async def send(self, item: bytes) -> None:
        with self._noting_failure():
            await self.handle.send_stdin(item)
            return
        # Some of it may have arrived, so it cannot be sent again, and the reader must not wait for an answer.
        self._arriving.close()
        raise anyio.BrokenResourceError

    async def send_eof(self) -> None:
        with self._noting_failure():
            await self.handle.close_stdin()

    async def aclose(self) -> None:
        self._arriving.close()
        self._arrived.close()
        await self.handle.disconnect()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            with _asking("reach the remote sandbox"):
                yield
        except SandboxFailed as error:
            self.last_words = self.last_words or error.message

    def _forget_output(self) -> None:
        """Older SDKs keep all of it, and have no way to be told not to."""
        for name in ("_stdout_chunks", "_stderr_chunks"):
            if kept := getattr(getattr(self, "handle", None), name, None):
                kept.clear()


def _as(root: bool) -> dict[str, Any]:
    return {"user": "root" if root else "user", "cwd": "/"}


@contextmanager
def _asking(to_do: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the SDK lets those of its transports through, and changes its transports
        cause = str(error).strip()[:500] or type(error).__name__
        raise SandboxFailed(
            f"cannot {to_do}: {cause}", hint="check the service, and the server's e2b_* settings"
        ) from error
