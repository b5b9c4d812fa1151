"""What passes on a terminal's WebSocket as text. Binary messages are the keys and the screen's bytes."""

from typing import Annotated, Literal

from pydantic import Field

from roost.schema.base import Input, SandboxPath
from roost.schema.commands import CommandLine, Exited, Omitted, Started, StreamFailed

SUBPROTOCOL = "roost"

Extent = Annotated[int, Field(ge=1, le=10_000)]


class Attachment(Input):
    """The WebSocket's query."""

    process: str | None = Field(None, max_length=64)
    """A terminal to return to. Without it a new one starts."""
    offset: int = Field(0, ge=0, lt=2**63)
    """How much of that terminal's output the caller has had."""
    command: CommandLine | None = None
    """What a new one runs; a shell when null."""
    cwd: SandboxPath = "."
    columns: Extent | None = None
    rows: Extent | None = None


class Resize(Input):
    type: Literal["resize"] = "resize"
    columns: Extent
    rows: Extent


TerminalNotice = Annotated[Started | Omitted | Exited | StreamFailed, Field(discriminator="type")]
