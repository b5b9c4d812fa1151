"""Sessions, their messages and their runs."""

import base64
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from roost.schema.base import ErrorDetail, Input, Model, NoNul, matching

RunStatus = Literal["queued", "running", "waiting_approval", "completed", "failed", "cancelled"]
RunKind = Literal["message", "compaction", "action"]
StopReason = Literal["max_steps", "timeout", "max_tokens", "output_limit"]
Scope = Literal["shared", "session", "run"]

AgentName = Annotated[str, Field(min_length=1, max_length=200), NoNul]
ModelName = AgentName


class RunLimits(Input):
    """Null is no limit of one's own."""

    max_steps: int | None = Field(None, ge=1, le=100_000)
    """Replies of the model."""
    timeout_s: float | None = Field(None, gt=0, le=30 * 86400)
    """Not counting the waits for approval, nor the time that the server was down."""
    max_tokens: int | None = Field(None, ge=1, le=2**53)
    """In and out together, with those of its subagents."""


def tightest(*limits: RunLimits) -> RunLimits:
    def least(name: str) -> float | None:
        return min((value for each in limits if (value := getattr(each, name)) is not None), default=None)

    return RunLimits().model_copy(update={name: least(name) for name in RunLimits.model_fields})


class NewSession(Input):
    title: Annotated[str, Field(max_length=200), NoNul] | None = None
    agent: AgentName | None = None
    """One that the workspace declares; its default when null."""
    model: ModelName | None = None
    """In place of the agent's: one that the workspace declares, or `provider:name`."""
    scope: Scope = "shared"
    """Whose files: the workspace's, those of a fork for the session's life, or of a new fork for each run."""


class Session(Model):
    id: str
    workspace_id: str
    sandbox_id: str
    """With the scope `run`, each run has its own."""
    title: str | None
    agent: str | None
    """The one that it began with."""
    model: str | None
    scope: Scope
    parent_run_id: str | None
    """Of a subagent's session, the run that delegated to it."""
    created_at: datetime


def _not_blank(text: str) -> str:
    # Providers refuse a history with a blank message in it, so one would spoil its session for good.
    if text.isspace():
        raise ValueError("must not be blank")
    return text


def _is_base64(text: str) -> str:
    try:
        base64.b64decode(text, validate=True)
    except ValueError:
        raise ValueError("must be base64, without line breaks or a data: prefix") from None
    return text


class NewAttachment(Input):
    name: Annotated[
        str, matching(r"(?!\.\.?$)[^/\x00-\x1f]{1,80}", "must be a file's name of up to 80 characters")
    ]
    base64: Annotated[str, AfterValidator(_is_base64)]


def _distinct(attachments: list[NewAttachment]) -> list[NewAttachment]:
    if len({each.name for each in attachments}) < len(attachments):
        raise ValueError("two have the same name")
    return attachments


class NewMessage(Input):
    content: Annotated[str, Field(min_length=1, max_length=1_000_000), AfterValidator(_not_blank)]
    attachments: Annotated[list[NewAttachment], Field(max_length=20), AfterValidator(_distinct)] = []
    """Each becomes a file in the sandbox's home. The model also sees those that are images."""
    when_busy: Literal["queue", "interrupt", "steer"] = "queue"
    """Wait for the earlier runs; cancel them; or join the one that is running, at its next step."""
    limits: RunLimits = RunLimits()
    """They can only narrow the workspace's and the agent's."""


class Accepted(Model):
    run_id: str
    message_id: str


class Usage(Model):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    """Those of the input that the provider had cached."""
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class ToolCall(Model):
    id: str
    name: str
    arguments: str
    """As the model wrote them: JSON, unless it erred."""


class Attachment(Model):
    name: str
    path: str
    size: int


class Message(Model):
    """One entry of a session's history. A run's steps are all but its first."""

    id: str
    run_id: str
    step: int
    """Its place in the run, from 0."""
    role: Literal["user", "assistant", "tool", "system", "summary"]
    """`system` is Roost's own word to the model. A `summary` stands for what came before it."""
    content: str
    attachments: list[Attachment] = []
    image_count: int = 0
    """How many images the model was shown with it. `/runs/{id}/steps/{step}/images` has them."""
    tool_calls: list[ToolCall] = []
    """What an assistant message asks for."""
    tool_call_id: str | None = None
    """Which call a tool message answers."""
    ok: bool | None = None
    """Whether that call succeeded; null while it runs."""
    agent: str | None = None
    model: str | None = None
    """Who wrote a reply or a summary."""
    usage: Usage | None = None
    created_at: datetime


class Todo(Input):
    content: Annotated[str, Field(min_length=1, max_length=500)]
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Run(Model):
    id: str
    session_id: str
    workspace_id: str
    sandbox_id: str
    kind: RunKind
    status: RunStatus
    output: str | None
    """The model's last words, once completed."""
    usage: Usage
    """With that of its subagents."""
    error: ErrorDetail | None
    stop_reason: StopReason | None = None
    """The limit that ended it."""
    warnings: list[str] = []
    """What the run had to do without, such as an `AGENTS.md` that cannot be read."""
    parent_run_id: str | None = None
    """The run that delegated to it."""
    retry_of: str | None = None
    rewound: bool = False
    """It is no longer part of its session's history."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class NewCompaction(Input):
    focus: Annotated[str, Field(max_length=4000)] | None = None
    """What the summary should be sure to keep."""


class NewActionRun(Input):
    input: dict[str, JsonValue] = {}


class Rewind(Input):
    run: str = Field(min_length=1, max_length=100)
    """Go back to just before this one."""
    force: bool = False
    """Also revert the files that someone else has changed meanwhile."""
    dry_run: bool = False
