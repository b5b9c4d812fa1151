"""Sessions, their messages and their runs."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from roost.schema.base import ErrorDetail, Input, Model, NoNul

RunStatus = Literal["queued", "running", "completed", "failed", "cancelled"]


class NewSession(Input):
    title: Annotated[str, Field(max_length=200), NoNul] | None = None


class Session(Model):
    id: str
    workspace_id: str
    sandbox_id: str
    title: str | None
    created_at: datetime


def _not_blank(text: str) -> str:
    # Providers refuse a history with a blank message in it, so one would spoil its session for good.
    if text.isspace():
        raise ValueError("must not be blank")
    return text


class NewMessage(Input):
    content: Annotated[str, Field(min_length=1, max_length=1_000_000), AfterValidator(_not_blank)]
    when_busy: Literal["queue"] = "queue"


class Accepted(Model):
    run_id: str
    message_id: str


class Usage(Model):
    input_tokens: int = 0
    output_tokens: int = 0


class ToolCall(Model):
    id: str
    name: str
    arguments: str
    """As the model wrote them: JSON, unless it erred."""


class Message(Model):
    """One entry of a session's history. A run's steps are its assistant and tool messages."""

    id: str
    run_id: str
    role: Literal["user", "assistant", "tool"]
    content: str
    tool_calls: list[ToolCall] = []
    """What an assistant message asks for."""
    tool_call_id: str | None = None
    """Which call a tool message answers."""
    ok: bool | None = None
    """Whether that call succeeded; null while it runs."""
    usage: Usage | None = None
    created_at: datetime


class Run(Model):
    id: str
    session_id: str
    workspace_id: str
    sandbox_id: str
    status: RunStatus
    output: str | None
    """The model's last words, once completed."""
    usage: Usage
    error: ErrorDetail | None
    warnings: list[str] = []
    """What the run had to do without, such as an `AGENTS.md` that cannot be read."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
