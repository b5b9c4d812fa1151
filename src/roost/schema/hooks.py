"""Hooks: commands and URLs that are asked before and after the steps of an agent's work."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from roost.schema.base import Input, SandboxPath, Variables, matching
from roost.schema.commands import CommandLine
from roost.schema.regexes import searcher

HookEvent = Literal[
    "before_tool",
    "after_tool",
    "before_model",
    "after_model",
    "before_compaction",
    "after_compaction",
    "run_end",
]
HookSource = Literal["workspace", "operator"]

DEFAULT_TIMEOUT_S = 30

_Timeout = Annotated[float, Field(gt=0, le=3600)]
_HeaderName = Annotated[str, matching(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}", "is not a header's name")]


def fits(matcher: str | None, subject: str) -> bool:
    return matcher in (None, "", "*") or searcher(f"(?i){matcher}")(subject)


def _usable(matcher: str) -> str:
    fits(matcher, "")
    return matcher


def _a_url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://", "${env.")):
        raise ValueError("must start with http:// or https://")
    return url


class CommandHandler(Input):
    type: Literal["command"]
    command: CommandLine
    """Run in the sandbox by `bash -c`, with the occurrence as JSON on stdin."""
    cwd: SandboxPath = "."
    environment: Variables = {}
    timeout_seconds: _Timeout = DEFAULT_TIMEOUT_S


class HttpHandler(Input):
    type: Literal["http"]
    url: Annotated[str, Field(max_length=4096), AfterValidator(_a_url)]
    """Is sent the occurrence as JSON. Here and in `headers`, `${env.NAME}` is a variable of the workspace."""
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: dict[_HeaderName, Annotated[str, Field(max_length=8192)]] = Field({}, max_length=32)
    timeout_seconds: _Timeout = DEFAULT_TIMEOUT_S


class Hook(Input):
    name: Annotated[str, matching(r"[^\x00-\x1f]{1,100}", "must be one line of up to 100 characters")]
    description: str = Field("", max_length=2000)
    events: list[HookEvent] = Field(min_length=1, max_length=16)
    matcher: Annotated[str, AfterValidator(_usable)] | None = None
    """A regular expression, sought in any case in the tool's or model's name, the trigger or the status."""
    handler: Annotated[CommandHandler | HttpHandler, Field(discriminator="type")]
