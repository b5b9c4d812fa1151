"""What carries the messages to one server, for one attempt at talking to it."""

from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol

from mcp.shared._stream_protocols import ReadStream, WriteStream
from mcp.shared.message import SessionMessage

MAX_MESSAGE = 16 * 2**20
OVERSIZED = f"it sent a message of over {MAX_MESSAGE // 2**20} MiB"
CHATTER_S = 0.001
"""The pause after each message or stray line, so that a flood slows only the server that sends it."""

Streams = tuple[ReadStream[SessionMessage | Exception], WriteStream[SessionMessage]]


class Dropped(Exception):
    """Why a line is of no more use, in words that hold none of its definition's secrets."""


class Line(Protocol):
    def open(self) -> AbstractAsyncContextManager[Streams]:
        """When the server ends or misbehaves, this cancels the block, and raises Dropped among a group."""

    def engaged(self) -> AbstractContextManager[None]:
        """Entered for a call that may change the workspace's files."""

    def explain(self) -> str | None:
        """Why the last request was refused, if the line knows better than the protocol does."""

    async def stderr(self, size: int) -> str:
        """The end of what the server has logged. It does not raise."""


def first_of(error: Exception) -> Exception:
    """What went wrong, from within the groups that tasks have put around it."""
    while isinstance(error, ExceptionGroup):
        error = (error.subgroup(Dropped) or error).exceptions[0]
    return error
