"""Putting a question to a hook's command or URL."""

from collections.abc import Mapping

import anyio
import httpx2
from pydantic import ValidationError

from roost.catalog.shapes import expand
from roost.errors import RoostError
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import explain
from roost.schema.commands import Command
from roost.schema.hooks import CommandHandler, HttpHandler
from roost.worker.egress.client import http_client, refusal
from roost.worker.egress.outlet import Outlet

MAX_ANSWER = 2**20
_REFUSAL = 2
"""The exit code with which a command blocks."""
_MAX_SAID = 2000


class Failed(Exception):
    """The hook gave no usable answer."""


class Refused(Exception):
    """The hook blocks, for this reason."""


def cause_of(error: ValueError) -> str:
    """Without the values, which pydantic would quote and which may be secret."""
    return explain(error.errors()) if isinstance(error, ValidationError) else str(error)


async def ask_command(handler: CommandHandler, sandbox: Sandbox, question: str) -> str:
    try:
        env = {name: expand(value, sandbox.processes.env) for name, value in handler.environment.items()}
        command = Command(
            command=handler.command,
            cwd=handler.cwd,
            env=env,
            stdin=question,
            timeout_s=handler.timeout_seconds,
        )
    except ValueError as error:
        raise Failed(cause_of(error)) from None
    result = await sandbox.processes.run(command, limit=MAX_ANSWER)
    said = result.stderr.strip()[-_MAX_SAID:]
    if result.timed_out:
        raise Failed(f"it took longer than {handler.timeout_seconds:g} s")
    if result.exit_code == _REFUSAL:
        raise Refused(said)
    if result.exit_code != 0:
        raise Failed(f"it exited with code {result.exit_code}" + (f": {said}" if said else ""))
    if result.stdout_offset > MAX_ANSWER:
        raise Failed(f"its answer is over {MAX_ANSWER:,} bytes")
    return result.stdout


async def ask_url(handler: HttpHandler, outlet: Outlet, env: Mapping[str, str], question: str) -> str:
    try:
        url = expand(handler.url, env)
        given = {name: expand(value, env).strip().encode() for name, value in handler.headers.items()}
    except ValueError as error:
        raise Failed(str(error)) from None
    headers = httpx2.Headers([(name.encode(), value) for name, value in given.items()])
    headers.setdefault("Content-Type", "application/json")
    headers["Accept-Encoding"] = "identity"  # a compressed answer could unpack to any size
    await anyio.to_thread.run_sync(lambda: outlet.dialer.tls)
    try:
        with anyio.fail_after(handler.timeout_seconds):
            async with (
                http_client(outlet, timeout=None) as client,
                client.stream(handler.method, url, headers=headers, content=question.encode()) as response,
            ):
                return await _body(response)
    except TimeoutError:
        raise Failed(f"it took longer than {handler.timeout_seconds:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise Failed(trouble(error)) from None


async def _body(response: httpx2.Response) -> str:
    if not response.is_success:
        raise Failed(f"it answered with status {response.status_code}")
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_ANSWER:
            raise Failed(f"its answer is over {MAX_ANSWER:,} bytes")
    return body.decode(errors="replace")


def trouble(error: Exception) -> str:
    if isinstance(found := refusal(error), RoostError):
        return str(found)
    if isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError):
        return str(error)[:_MAX_SAID] or "the connection broke"
    return "its URL or one of its headers is not valid"  # the library would quote it, secrets and all
