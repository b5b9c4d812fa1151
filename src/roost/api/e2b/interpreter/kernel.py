"""One kernel, from its start to its end.

A task of the sandbox's does all the talking, so that a caller who leaves never leaves half a line behind.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import anyio
from anyio.streams.memory import MemoryObjectSendStream

from roost.api.e2b.interpreter.messages import MAX_LINE, Mark, Output, parse
from roost.errors import Conflict, RoostError, SandboxLost, Unsupported
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service, open_service

Language = Literal["python", "bash"]
Emit = Callable[[Output], Awaitable[None]]

_SOURCES = {
    f"ROOST_{name}": (Path(__file__).with_name("inside") / file).read_text("utf-8")
    for name, file in (("BRIDGE", "bridge.py"), ("KERNEL", "launch.py"))
}
# The current folder comes off the path, or a user's `json.py` would be taken for Python's.
_BOOT = 'import os, sys; sys.path = list(filter(None, sys.path)); exec(os.environ.pop("ROOST_BRIDGE"))'
_STDERR_SHOWN = 2000


class Died(Exception):
    def __init__(self, fate: str, *, in_the_cell: bool) -> None:
        self.fate = fate
        self.in_the_cell = in_the_cell


@dataclass
class _Cell:
    request: bytes
    outputs: MemoryObjectSendStream[Output]
    abandoned: anyio.Event = field(default_factory=anyio.Event)
    accepted: bool = False
    finished: bool = False


class Kernel:
    def __init__(self, sandbox: Sandbox, language: Language, cwd: str, env: Mapping[str, str]) -> None:
        if sandbox.ending:
            raise SandboxLost("the sandbox was stopped as the call began", hint="try again")
        self._submit, self._cells = anyio.create_memory_object_stream[_Cell]()
        self._scope = anyio.CancelScope()
        self._settled, self._over = anyio.Event(), anyio.Event()
        self._started = False
        self._fate: RoostError = Conflict("it was ended")
        self._unread = bytearray()
        sandbox.tasks.start_soon(self._live, sandbox, language, cwd, env)

    async def ready(self) -> None:
        """Raises if it could not start."""
        await self._settled.wait()
        if not self._started:
            raise type(self._fate)(f"the kernel did not start: {self._fate.message}", hint=self._fate.hint)

    async def run(self, code: str, env: Mapping[str, str], emit: Emit) -> None:
        """Cancelling this interrupts the cell. Raises Died."""
        sink, outputs = anyio.create_memory_object_stream[Output]()
        cell = _Cell(_line(type="run", code=code, env=env), sink)
        try:
            with sink, outputs, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._submit.send(cell)
                async for output in outputs:
                    await emit(output)
        finally:
            cell.abandoned.set()
        if not cell.finished:
            await self._over.wait()
            raise Died(str(self._fate), in_the_cell=cell.accepted)

    def end(self) -> None:
        self._scope.cancel()

    async def _live(self, sandbox: Sandbox, language: Language, cwd: str, env: Mapping[str, str]) -> None:
        command = f"exec python3 -c '{_BOOT}' {language} {MAX_LINE}"
        try:
            with self._scope, self._cells, self._submit:
                async with open_service(
                    sandbox, command, cwd=cwd, env={**env, **_SOURCES}, pauses=True
                ) as bridge:
                    await self._await_start(bridge)
                    async for cell in self._cells:
                        with cell.outputs, bridge.engaged():
                            await self._see_through(bridge, cell)
        except RoostError as error:
            self._fate = error
        finally:
            self._settled.set()
            self._over.set()

    async def _await_start(self, bridge: Service) -> None:
        while (message := await self._next(bridge)).type != "ready":
            if message.type == "no_ipykernel":
                raise Unsupported(
                    "this sandbox's Python has no ipykernel",
                    hint="use the template code-interpreter-v1, or run `pip install ipykernel` in it",
                )
        self._started = True
        self._settled.set()

    async def _see_through(self, bridge: Service, cell: _Cell) -> None:
        async def ask() -> None:
            with suppress(anyio.BrokenResourceError, RoostError):  # the reader finds out why
                await bridge.send(cell.request)
                await cell.abandoned.wait()
                await bridge.send(_line(type="interrupt"))

        failure: RoostError | None = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask)
            try:
                await self._relay(bridge, cell)
            except RoostError as error:  # raised outside, or it would come out wrapped in a group
                failure = error
            tasks.cancel_scope.cancel()
        if failure:
            raise failure

    async def _relay(self, bridge: Service, cell: _Cell) -> None:
        while (message := await self._next(bridge)).type != "end":
            if isinstance(message, Mark):
                cell.accepted = True
            else:
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # its caller has left
                    await cell.outputs.send(message)
        cell.finished = True

    async def _next(self, bridge: Service) -> Output | Mark:
        await anyio.lowlevel.checkpoint()
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) > MAX_LINE:
                raise Conflict(f"it sent a message of over {MAX_LINE >> 20} MiB")
            if (chunk := await bridge.receive()) is None:
                raise await self._ending(bridge)
            self._unread += chunk
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return parse(line)

    async def _ending(self, bridge: Service) -> RoostError:
        report = await bridge.report(_STDERR_SHOWN)
        fate = report.cause or (
            f"it got {report.signal}" if report.signal else f"it exited with code {report.exit_code}"
        )
        return Conflict(fate if self._started else f"{fate}\n{report.stderr}".strip(), hint=report.hint)


def _line(**request: object) -> bytes:
    return json.dumps(request).encode() + b"\n"
