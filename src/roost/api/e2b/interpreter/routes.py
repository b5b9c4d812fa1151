"""The routes of a sandbox's port 49999."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Annotated

import anyio
from fastapi import APIRouter, Depends, Request, Response
from starlette.types import Receive, Scope, Send

from roost.api.e2b.control.params import Server
from roost.api.e2b.failures import not_offered, not_running, respond
from roost.api.e2b.interpreter.contexts import Context, Contexts
from roost.api.e2b.interpreter.kernel import Language
from roost.api.e2b.interpreter.messages import Error, Output, as_line
from roost.api.e2b.target import Aimed, Target
from roost.api.rest.streams import cancel_on_disconnect, while_connected
from roost.api.services import Services
from roost.errors import InvalidRequest, RoostError, SandboxLost
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import Model, SandboxPath, Variables

router = APIRouter()

_LANGUAGES: dict[str, Language] = {"python": "python", "bash": "bash"}
_HEADERS = [(b"content-type", b"application/x-ndjson"), (b"x-accel-buffering", b"no")]
_of_running: dict[Sandbox, Contexts] = {}


class _Body(Model, defer_build=False):
    """What a newer SDK adds is ignored."""

    language: str | None = None

    def chosen_language(self) -> Language:
        name = (self.language or "python").strip().lower()
        if name not in _LANGUAGES:
            raise not_offered(f"the language {name[:50]!r}", "use python or bash, or run it as a command")
        return _LANGUAGES[name]


class NewContext(_Body):
    cwd: SandboxPath | None = None


class Cell(_Body):
    code: str
    context_id: str | None = None
    env_vars: Variables | None = None


@asynccontextmanager
async def _use(server: Services, target: Target) -> AsyncIterator[Contexts]:
    async def prepare() -> None:
        await server.packages.provide((await server.worker.workspace(target.record.id)).settings)

    async def forget_at_the_end() -> None:
        try:
            await anyio.sleep_forever()
        finally:
            del _of_running[sandbox]

    async with target.use() as sandbox:
        if sandbox.ending:
            raise SandboxLost("the sandbox was stopped as the call began", hint="try again")
        if sandbox not in _of_running:
            _of_running[sandbox] = Contexts(sandbox, target, prepare)
            sandbox.tasks.start_soon(forget_at_the_end)
        yield _of_running[sandbox]


async def _using(server: Server, target: Aimed) -> AbstractAsyncContextManager[Contexts]:
    return _use(server, target)


Using = Annotated[AbstractAsyncContextManager[Contexts], Depends(_using)]


class _Execution(Response):
    """A cell's outputs, a line each. A client that leaves interrupts it."""

    def __init__(self, using: Using, target: Target, cell: Cell) -> None:
        super().__init__()
        self._using, self._target, self._cell = using, target, cell
        self._answering = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_on_disconnect, receive, tasks.cancel_scope)
            try:
                await self._run(send)
            except RoostError as error:
                if not self._answering:
                    gone = isinstance(error, SandboxLost)
                    await (not_running(self._target.record.id) if gone else respond(error))(
                        scope, receive, send
                    )
                # Otherwise it is left unfinished, upon which the SDKs ask what became of the sandbox.
            tasks.cancel_scope.cancel()

    async def _run(self, send: Send) -> None:
        async def emit(output: Output) -> None:
            await send({"type": "http.response.body", "body": as_line(output), "more_body": True})

        cell = self._cell
        async with self._using as contexts:
            if cell.context_id:
                context = contexts.get(cell.context_id, self._target)
            else:
                context = await contexts.default(cell.chosen_language(), self._target)
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            self._answering = True
            try:
                await context.run(cell.code, cell.env_vars or {}, emit)
            except SandboxLost:
                raise
            except RoostError as error:
                await emit(Error(name=type(error).__name__, value=str(error)))
        await send({"type": "http.response.body"})


def _described(context: Context) -> dict[str, str]:
    return {"id": context.id, "language": context.language, "cwd": context.cwd}


@router.get("/health")
async def health() -> str:
    return "OK"


@router.post("/execute")
async def execute(using: Using, target: Aimed, cell: Cell) -> Response:
    if cell.context_id and cell.language:
        raise InvalidRequest("both a context and a language are given", hint="a context has its language")
    return _Execution(using, target, cell)


@router.post("/contexts")
async def create_context(using: Using, body: NewContext, request: Request) -> dict[str, str]:
    async with using as contexts:
        return _described(
            await while_connected(request, partial(contexts.create, body.chosen_language(), body.cwd))
        )


@router.get("/contexts")
async def list_contexts(using: Using) -> list[dict[str, str]]:
    async with using as contexts:
        return [_described(each) for each in contexts.all()]


@router.delete("/contexts/{context_id}")
async def remove_context(using: Using, target: Aimed, context_id: str) -> None:
    async with using as contexts:
        contexts.remove(contexts.get(context_id, target))


@router.post("/contexts/{context_id}/restart")
async def restart_context(using: Using, target: Aimed, context_id: str, request: Request) -> None:
    async with using as contexts:
        await while_connected(request, contexts.get(context_id, target).restart)
