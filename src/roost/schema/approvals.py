"""Which tool calls need a person's word, and the calls that wait for one."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from roost.schema.base import Input, Model, NoNul, matching

Ruling = Literal["allow", "ask", "deny"]
ApprovalStatus = Literal["pending", "approved", "denied", "expired", "cancelled"]


class Rule(Input):
    tool: Annotated[str, matching(r"[\w*?-]{1,64}", "must be a tool's name, in which * stands for anything")]
    match: (
        Annotated[
            str,
            Field(min_length=1, max_length=1000),
            matching(r"[^{\0]*\S[^{\0]*", "must not be blank, nor hold {"),
        ]
        | None
    ) = None
    """A pattern for the call's command, path or URL."""
    computer: (
        Annotated[
            str, matching(r"[\w.*?-]{1,63}", "must be a computer's name, in which * stands for anything")
        ]
        | None
    ) = None
    """It is only for calls on these computers. No other rule allows a change there."""
    decision: Ruling


class ApprovalPolicy(Input):
    default: Ruling = "allow"
    timeout_s: float | None = Field(None, gt=0, le=3650 * 86400)
    """A call that has waited this long is denied. Null is never."""
    rules: list[Rule] = Field([], max_length=500)
    """Their order does not count: the most specific that fits decides, and among equals the strictest."""


class Approval(Model):
    id: str
    workspace_id: str
    sandbox_id: str
    session_id: str | None
    run_id: str | None
    """For a subagent's call, the run that the user began."""
    via: Literal["run", "api", "mcp"]
    call_id: str
    tool: str
    arguments: dict[str, JsonValue]
    """Exactly what will be executed."""
    diff: str | None
    """What a `write` or an `edit` would do to the file as it was when the call came."""
    cause: str
    """Why it has to ask."""
    status: ApprovalStatus
    reason: str | None = None
    """As given with the decision."""
    created_at: datetime
    expires_at: datetime | None
    decided_at: datetime | None = None


class Decision(Input):
    decision: Literal["approve", "deny"]
    reason: Annotated[str, Field(max_length=4000), NoNul] | None = None
    """With a denial, the model is told it."""
