"""What the tools `browser` and `computer` share."""

import base64
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import anyio.to_thread

from roost.desktop.desktop import Desktop
from roost.errors import Unavailable
from roost.schema.base import Input
from roost.schema.tools import Image
from roost.tools import images

HOLDING = "While a person has taken control, your input waits."

_HELD = "A person had control, and this waited for them. Check that it still did what you meant."


def check_arguments(arguments: Input, action: str, takes: Mapping[str, str]) -> None:
    """`takes` names each action's arguments; those with a `?` are optional."""
    names = takes[action].split()
    given = {name for name in arguments.model_fields_set - {"action"} if getattr(arguments, name) is not None}
    if missing := [name for name in names if not name.endswith("?") and name not in given]:
        raise ValueError(f"{action} needs {' and '.join(missing)}")
    # Some models fill in every field, so one that has its default passes.
    fields = type(arguments).model_fields
    stray = given - {name.removesuffix("?") for name in names}
    if stray := {name for name in stray if getattr(arguments, name) not in (fields[name].default, "", [])}:
        raise ValueError(f"{action} takes no {min(stray)}, only {', '.join(names) or 'its name'}")


def synopsis(takes: Mapping[str, str]) -> str:
    return ", ".join(f"{action}({', '.join(names.split())})" for action, names in takes.items())


@asynccontextmanager
async def turn_at(desktop: Desktop, *, is_input: bool) -> AsyncIterator[list[str]]:
    """Gives the first notes for the result."""
    if not is_input:
        yield ["A person has control now."] if desktop.audience.controlled_since else []
        return
    async with desktop.audience.agents_turn() as held:
        yield [_HELD] if held else []


async def screenshot(png: bytes) -> Image:
    if images.media_type_of(png[:32]) != "image/png":
        raise Unavailable("the screenshot is not an image", hint="try again")
    await anyio.to_thread.run_sync(images.measure, "the screenshot", png, "image/png")
    return Image(media_type="image/png", base64=base64.b64encode(png).decode())
