"""Fetching a URL from inside a sandbox."""

import anyio
from pydantic import Field

from roost.errors import Unavailable
from roost.sandbox.sandbox import Sandbox
from roost.schema.base import Model

TIME_S = 60


class Fetched(Model):
    url: str = Field(max_length=2**17)
    """After redirects."""
    status: int
    content_type: str = Field(max_length=1000)
    cut: bool


async def fetch(sandbox: Sandbox, url: str, *, limit: int) -> tuple[Fetched, bytes]:
    """The response, and the first `limit` bytes of its body."""
    body = bytearray()
    with (
        anyio.move_on_after(TIME_S),
        sandbox.link.open("fetch.get", None, url=url, env=sandbox.processes.env, limit=limit) as channel,
    ):
        async for chunk in channel.chunks():
            body += chunk
            if len(body) > limit:
                raise channel.broken("sent more than was asked for")
        return await channel.result(Fetched), bytes(body)
    raise Unavailable(f"{url} took longer than {TIME_S} s", hint="download it with curl in the background")
