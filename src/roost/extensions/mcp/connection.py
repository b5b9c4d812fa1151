"""Keeping one server running, and calling it.

A server may be slow, crash, or say anything. Whatever it does ends at most one *attempt*: the calls that were
pending fail, none is repeated, and the next attempt follows after a pause that grows.
"""

import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, cast

import anyio
from mcp import Client, MCPError, types
from mcp.client.session import MessageHandlerFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import JsonValue

from roost.errors import McpServerError, RoostError
from roost.extensions.mcp.lines import Dropped, Line, first_of
from roost.extensions.mcp.listing import Listing, read_listing
from roost.extensions.mcp.screen import screened
from roost.masking import mask
from roost.schema.base import printable
from roost.schema.mcp_servers import McpPhase, McpStatus

STDERR_TAIL = 2000

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60
_STEADY_S = 30
"""A server that has served for this long has its earlier failures forgiven."""
_UNASKED_RESTARTS = 5
_WORTH_WAITING_S = 5
_LISTING_S = 60
_CAUSE_S = 1
_MAX_ERROR = 2000
_MARGIN = 16_000
"""More of stderr is read than is shown, so that a secret is masked before it is cut."""
_DOING: dict[McpPhase, str] = {
    "configure": "being configured",
    "launch": "launching",
    "handshake": "in the handshake",
    "list_tools": "listing its tools",
    "serve": "serving",
}


class _TurnedAway(Exception):
    """A remote server no longer knows the session."""


@dataclass
class _Attempt:
    line: Line
    modern: bool = False
    refused: bool = False
    """The server answered the handshake with an error."""
    client: Client | None = None
    ready_at: float | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    calls: set[anyio.CancelScope] = field(default_factory=set)
    relist: anyio.Event = field(default_factory=anyio.Event)
    cause: str | None = None

    def end(self, cause: str) -> None:
        self.cause = self.cause or cause
        self.scope.cancel()


class Connection:
    """One task runs `live`. Any other may `call`."""

    def __init__(
        self,
        title: str,
        new_line: Callable[[], Line],
        *,
        start_s: float,
        offered: Callable[[str], bool] = lambda tool: True,
        on_change: Callable[["Connection"], None] = lambda connection: None,
    ) -> None:
        """`title` names it in messages. `on_change` is told when it has become ready, or has failed."""
        self._title = title
        self._new_line = new_line
        self._start_s = start_s
        self._offered = offered
        self._on_change = on_change
        self.status = McpStatus(state="starting", phase="launch")
        self.listing = Listing()
        """The last that it gave, which stands while it restarts."""
        self._attempt: _Attempt | None = None
        self._resting = False
        self._awaited = 0
        """The last attempt that began because it was wanted, by the number of restarts."""
        self._began_at = self._due_at = time.monotonic()
        self._life = anyio.CancelScope()
        self._changed, self._wanted = anyio.Event(), anyio.Event()

    async def live(self) -> None:
        """Until it is closed or cancelled. It does not raise."""
        failures = 0
        try:
            with self._life:
                while True:
                    attempt = await self._run_in_either_protocol()
                    steady = attempt.ready_at and time.monotonic() - attempt.ready_at > _STEADY_S
                    failures = 1 if steady else failures + 1
                    await self._fail(
                        attempt, min(_FIRST_PAUSE_S * 2 ** min(failures - 1, 10), _LONGEST_PAUSE_S)
                    )
                    await anyio.sleep(max(self._due_at - time.monotonic(), 0))
                    if failures > _UNASKED_RESTARTS:
                        self._resting = not self._wanted.is_set()
                        await self._wanted.wait()
                    self._update(state="starting", phase="launch", restarts=self.status.restarts + 1)
        finally:
            self.close("it was stopped")

    def close(self, reason: str) -> None:
        if self.status.state != "stopped":
            self._life.cancel()
            self._update(state="stopped", phase=None, error=reason)
            self._fail_calls()

    async def settle(self, patience_s: float) -> None:
        """Wait for a start on demand to succeed or fail, but at most `patience_s` from its beginning."""
        self._want()

        def settled() -> bool:
            state, later = self.status.state, self.status.restarts - self._awaited
            return state == "stopped" or later > 0 or (later == 0 and state != "starting")

        await self._until(settled, self._began_at + patience_s - time.monotonic())

    async def ready(self) -> None:
        """Wait for it if it is starting, or is about to. Raises McpServerError."""
        self._want()
        if self.status.state == "failed" and self._due_at - time.monotonic() < _WORTH_WAITING_S:
            restarts = self.status.restarts
            await self._until(lambda: self.status.restarts > restarts or self.status.state == "stopped", None)
        await self._until(lambda: self.status.state != "starting", None)
        if self.status.state != "ready":
            raise self._error()

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, JsonValue],
        *,
        timeout_s: float,
        changing: bool = False,
        meta: Mapping[str, JsonValue] | None = None,
    ) -> types.CallToolResult:
        """Raises McpServerError. What the tool itself reports as a failure is a result."""
        stamp = cast(types.RequestParamsMeta | None, meta)

        async def send(client: Client) -> types.CallToolResult:
            return await client.call_tool(tool, dict(arguments), meta=stamp)

        with suppress(_TurnedAway):  # before anything ran, so this is no repeat
            return await self._request(send, timeout_s, changing)
        try:
            return await self._request(send, timeout_s, changing)
        except _TurnedAway:
            raise self._error() from None

    async def _request(
        self, send: Callable[[Client], Awaitable[types.CallToolResult]], timeout_s: float, changing: bool
    ) -> types.CallToolResult:
        await self.ready()
        attempt, turned_away = self._attempt, False
        assert attempt
        assert attempt.client
        with _pending(attempt, timeout_s), attempt.line.engaged() if changing else nullcontext():
            try:
                return await send(attempt.client)
            except SessionNotFoundError:
                turned_away = True
                attempt.end("it has forgotten the session, as after a restart")
            except ConnectionClosedError:
                await anyio.sleep(_CAUSE_S)  # in which the line may give a better cause
                attempt.end("it closed the connection")
            except Exception as error:  # noqa: BLE001 - a server's words can raise anything in the SDK
                raise McpServerError(
                    f"{self._title} refused the call: {_cause(error, attempt.line)}"
                ) from None
            await anyio.sleep_forever()  # until the attempt's end, which says why
        if turned_away:
            raise _TurnedAway
        if attempt is self._attempt and self.status.state == "ready":
            raise McpServerError(
                f"{self._title} did not answer within {timeout_s:g} s",
                hint="the call may have partly run; its timeout_s sets the limit",
            )
        raise self._error("the call may have partly run, and is not repeated")

    async def stderr(self, size: int = STDERR_TAIL) -> str:
        """Of the attempt under way, or else the last."""
        return (self._attempt and await _tail(self._attempt.line, size)) or self.status.stderr

    def describe(self) -> str:
        """Why it is not ready."""
        status = self.status
        doing = f"while {_DOING[status.phase]}" if status.phase else ""
        if status.state == "starting":
            before = f"; before that, {status.error}" if status.error else ""
            return f"{self._title} is still {_DOING[status.phase or 'launch']}{before}"
        return (
            f"{self._title} {'has ended' if status.state == 'stopped' else f'failed {doing}'}: {status.error}"
        )

    def _want(self) -> None:
        if self._resting:
            self._resting, self._began_at, self._awaited = False, time.monotonic(), self.status.restarts + 1
        self._wanted.set()

    async def _run_in_either_protocol(self) -> _Attempt:
        """The probe for newer protocols kills servers that are built on old SDKs, so it comes second."""
        first = self._attempt = _Attempt(self._new_line())
        await self._run(first)
        if not first.refused:
            return first
        second = self._attempt = _Attempt(self._new_line(), modern=True)
        await self._run(second)
        return first if self.status.phase == "handshake" else second

    async def _run(self, attempt: _Attempt) -> None:
        async def hear(message: object) -> None:
            if isinstance(message, types.ToolListChangedNotification):
                attempt.relist.set()

        attempt.scope.deadline = anyio.current_time() + self._start_s
        try:
            with attempt.scope:
                async with attempt.line.open() as raw, screened(raw) as streams:
                    self._update(phase="handshake")
                    async with self._client(nullcontext(streams), hear, attempt.modern) as attempt.client:
                        await self._serve(attempt, attempt.client)
            attempt.end(f"it gave no answer within {self._start_s:g} s")
        except Exception as error:  # noqa: BLE001 - likewise
            cause = first_of(error)
            answered = isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError)
            attempt.refused = answered and self.status.phase == "handshake"
            attempt.end(_cause(cause, attempt.line))

    def _client(self, transport: Any, hear: MessageHandlerFnT, modern: bool) -> Client:
        return Client(
            transport,
            mode="auto" if modern else "legacy",
            client_info=types.Implementation(name="roost", version="1"),
            message_handler=hear,
            validate_tool_results=False,  # against the server's own schema, which could take any time
            cache=None,
        )

    async def _serve(self, attempt: _Attempt, client: Client) -> None:
        self._update(phase="list_tools")
        self.listing = await read_listing(client, self._offered)
        attempt.scope.deadline, attempt.ready_at = float("inf"), time.monotonic()
        self._update(state="ready", phase="serve", error=None, stderr="")
        self._on_change(self)
        while True:
            await attempt.relist.wait()
            attempt.relist = anyio.Event()
            with anyio.move_on_after(_LISTING_S), suppress(MCPError):
                self.listing = await read_listing(client, self._offered)
            await anyio.sleep(_FIRST_PAUSE_S)

    async def _fail(self, attempt: _Attempt, pause_s: float) -> None:
        stderr = await _tail(attempt.line, STDERR_TAIL)
        self._due_at, self._wanted = time.monotonic() + pause_s, anyio.Event()
        self._update(state="failed", error=attempt.cause, stderr=stderr)
        self._fail_calls()
        self._on_change(self)

    def _fail_calls(self) -> None:
        for call in self._attempt.calls if self._attempt else ():
            call.cancel()

    def _error(self, hint: str | None = None) -> McpServerError:
        said = f"\nThe end of its stderr:\n{self.status.stderr.strip()}" if self.status.stderr.strip() else ""
        wait_s = max(self._due_at - time.monotonic(), 0)
        later = f"it is started again in {wait_s:.0f} s" if self.status.state == "failed" else "try again"
        return McpServerError(self.describe() + said, hint=hint or later)

    def _update(self, **fields: object) -> None:
        if self.status.state != "stopped":
            self.status = self.status.model_copy(update=fields)
            self._changed.set()
            self._changed = anyio.Event()

    async def _until(self, condition: Callable[[], bool], timeout_s: float | None) -> None:
        with anyio.move_on_after(timeout_s):
            while not condition():
                await self._changed.wait()


@contextmanager
def _pending(attempt: _Attempt, timeout_s: float) -> Iterator[None]:
    with anyio.move_on_after(timeout_s) as call:
        attempt.calls.add(call)
        try:
            yield
        finally:
            attempt.calls.discard(call)


async def _tail(line: Line, size: int) -> str:
    return mask(await line.stderr(size + _MARGIN))[-size:]


def _cause(error: Exception, line: Line) -> str:
    if isinstance(error, MCPError):
        cause = "; ".join(filter(None, [line.explain(), error.error.message]))
    elif isinstance(error, Dropped | RoostError):
        cause = str(error)
    else:
        cause = f"its answer makes no sense: {error}"
    return printable(mask(cause)[:_MAX_ERROR])
