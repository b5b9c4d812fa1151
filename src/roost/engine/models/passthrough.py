"""Sparing OpenAI's SDK a walk over the whole history with each request.

It goes through every argument beside its type annotations, in case a key needs renaming or a file reading.
Messages and tools have neither, and late in a run that walk takes longer than all else in a step. What is
given as `extra_body` goes out as it is.
"""

from collections.abc import Awaitable, Callable
from typing import Any

Create = Callable[..., Awaitable[object]]

_BULKY = ("messages", "input", "tools")


def pass_bulk_through(client: Any) -> None:
    """Another SDK's client is left alone."""
    if type(client).__module__.partition(".")[0] == "openai":
        for resource in (client.chat.completions, client.responses):
            resource.create = _passing(resource.create)


def _passing(create: Create) -> Create:
    async def passing(*, extra_body: dict[str, object] | None = None, **arguments: object) -> object:
        bulk = {name: arguments[name] for name in _BULKY if isinstance(arguments.get(name), list)}
        return await create(**arguments | dict.fromkeys(bulk, ()), extra_body=bulk | (extra_body or {}))

    return passing
